"""Where the paths and table names that users write really are."""

import hashlib
import os
import re

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.problems import DefinitionError
from freshness_assets.storage.local import LocalLocation
from freshness_assets.storage.location import Location
from freshness_assets.storage.overlay import OverlayLocation

ICEBERG_SCHEME = "iceberg://"

_URL = re.compile(r"([A-Za-z][\w+.-]+)://(.*)", re.DOTALL)
_VOLUME = re.compile(r"(?:dbfs:)?/Volumes(?:/(.*))?", re.DOTALL)
_SYNONYMS = {"s3a": "s3", "s3n": "s3", "gcs": "gs"}
_SECRET = re.compile(
    r"^[^/:@]+:(?!\d+(/|$))[^@]*@|[?&](sig|signature|token|x-amz-[\w-]+)=", re.IGNORECASE
)


def resolve(settings: Settings, path: str) -> Location:
    """A path as SQL or YAML gives it, after `locations`, `/Volumes` and the project's folder."""
    path = _redirected(settings, path)
    volume = _VOLUME.fullmatch(path)
    if volume is None:
        return _from_root(settings, path)
    parts = [part for part in (volume[1] or "").split("/") if part not in ("", ".")]
    if ".." in parts:
        raise DefinitionError(f'"{path}" could leave its volume.\nWrite the path without "..".')
    volumes = _from_root(settings, _redirected(settings, settings.volumes))
    return volumes / "/".join(parts) if parts else volumes


def table_location(settings: Settings, name: TableName) -> Location:
    """The folder of a Delta table."""
    elsewhere = name.path or settings.tables.get(str(name))
    if elsewhere:
        folder = resolve(settings, elsewhere)
    else:
        folder = warehouse_location(settings) / "/".join(name.parts)
    if settings.scratch:
        return OverlayLocation(str(settings.scratch / _digest(folder.url)), folder)
    return folder


def warehouse_location(settings: Settings) -> Location:
    return _from_root(settings, _redirected(settings, settings.warehouse))


def locate(url: str) -> Location:
    """The location of a URL or an absolute path, with no settings applied."""
    match = _URL.fullmatch(url)
    if match is None or match[1].lower() == "file":
        path = match[2].removeprefix("localhost") if match else url.removeprefix("file:")
        return LocalLocation(os.path.normpath(path))
    scheme, rest = match[1].lower(), match[2].rstrip("/")
    if _SECRET.search(rest):
        raise DefinitionError(
            f"A {scheme}:// location holds credentials, which would end up in logs.\n"
            "Take them out, and set the store's usual environment variables."
        )
    # Imported late, so that a project on local disks never loads obstore or fsspec.
    from freshness_assets.storage.remote import RemoteLocation

    return RemoteLocation(f"{_SYNONYMS.get(scheme, scheme)}://{rest}")


def _digest(path: str) -> str:
    return hashlib.sha256(path.encode(errors="replace")).hexdigest()[:32]


def _redirected(settings: Settings, path: str) -> str:
    """Apply the longest entry of `locations` that covers whole parts of the path."""
    for prefix in sorted(settings.locations, key=len, reverse=True):
        stem = prefix.removesuffix("/")
        if path == stem or path.startswith(stem + "/"):
            return settings.locations[prefix].removesuffix("/") + path[len(stem) :]
    return path


def _from_root(settings: Settings, path: str) -> Location:
    if settings.sealed:
        return LocalLocation(str(settings.root / _digest(path)))
    if "\0" in path:
        raise DefinitionError(f"The path {path!r} holds a NUL character.")
    if path.startswith("dbfs:"):
        raise DefinitionError(
            f'"{path}" exists only on Databricks.\n'
            'Map it to a folder under `locations` in freshness.yml, such as "dbfs:/": ./dbfs/'
        )
    if _URL.match(path) or path.startswith("file:/"):
        return locate(path)
    return LocalLocation(os.path.abspath(settings.root / os.path.expanduser(path)))
