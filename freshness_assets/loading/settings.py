"""Reads `freshness.yml`. Any fault in it stops everything, as it says where the data is."""

import os
import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from freshness_assets.definitions.durations import parse_duration, parse_positive_duration
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.bundle.documents import read_document
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.scheduling.quartz import find_zone
from freshness_assets.storage.paths import ICEBERG_SCHEME, resolve

SETTINGS_FILES = ("freshness.yml", "freshness.yaml")
SETTINGS_FOLDER: ContextVar[Path | None] = ContextVar("settings_folder", default=None)
"""Where to read the file from, if not from the project's folder."""
_MEMORY = re.compile(r"(\d{1,15}(?:\.\d+)?)\s*([KMGT])(i?)B?", re.IGNORECASE)


def read_settings(root: Path) -> Settings:
    """As much as is needed to find the project's files, before its target is known."""
    document = read_settings_file(root)
    targets = document["targets"].mapping()
    scopes = (document, *targets.values())
    folders = [scope[key].text().strip() for scope in scopes for key in ("warehouse", "volumes")]
    settings = Settings(
        root,
        locations=document["locations"].text_mapping(),
        declared_targets=tuple(targets),
        data_folders=tuple(filter(None, folders)),
    )
    return replace(settings, python=_python_files(document["python"]))


def read_settings_file(root: Path) -> ConfigNode:
    """With the keys of every target checked, and no value read yet."""
    root = SETTINGS_FOLDER.get() or root
    files = [file for file in SETTINGS_FILES if (root / file).exists()]
    if len(files) > 1:
        raise DefinitionError(f"{files[0]} exists too.\nKeep one.", SourceLocation(files[1]))
    if not files:
        return ConfigNode(None, SourceLocation(SETTINGS_FILES[0]))
    document = replace(read_document(root, files[0]), name=files[0])
    for target in document.only((*_READERS, "python", "targets"))["targets"].mapping().values():
        target.only((*_READERS, "default", "defer"))
    return document


def with_values(settings: Settings, document: ConfigNode) -> Settings:
    """`document` has one target's overrides merged in, and its references filled."""
    settings = replace(settings, history_url=os.environ.get("FRESHNESS_HISTORY_URL") or None)
    for key, read in _READERS.items():
        if document[key]:
            settings = replace(settings, **{key: read(document[key], settings)})
    return settings


def _location(node: ConfigNode, settings: Settings) -> str:
    path = node.text().strip()
    if not path:
        raise node.error(f'"{node.name}" has no path.\nGive a folder or a URL.')
    try:
        if not path.startswith(ICEBERG_SCHEME):
            resolve(settings, path)
    except DefinitionError as error:
        raise node.error(error.problem.message) from None
    return path


def _name_part(node: ConfigNode, _: Settings) -> str:
    return TableName.resolve((node.text().strip(),), "_", "_", node.origin).table


def _time_zone(node: ConfigNode, _: Settings) -> str:
    zone = find_zone(node.text(), node.origin)
    name = getattr(zone, "key", None)
    if name is None and str(zone) != "UTC":
        raise node.error('The time zone needs its IANA name, such as "Europe/Paris".')
    return name or "UTC"


def _memory_limit(node: ConfigNode, _: Settings) -> str:
    match = _MEMORY.fullmatch(node.text().strip())
    if not match or not float(match[1]):
        raise node.error('"memory_limit" should be a size with its unit, such as 4GB or 512MB.')
    return f"{match[1]}{match[2].upper()}{match[3].lower()}B"


def _throttle(node: ConfigNode, _: Settings) -> timedelta:
    return timedelta(0) if node.text() == "0" else parse_duration(node.text(), node.origin)


def _duration(node: ConfigNode, _: Settings) -> timedelta:
    return parse_positive_duration(node.text(), node.origin)


def _python_files(node: ConfigNode) -> tuple[str, ...]:
    for item in node.sequence():
        if "${" in item.text():
            raise item.error('"python" is the same for every target.\nRemove the ${…}.')
        if not item.text().endswith(".py"):
            raise item.error(f'"{item.text()}" is not a .py file.\nList files, not modules.')
    return node.texts()


def _by_table(node: ConfigNode, settings: Settings) -> dict[TableName, ConfigNode]:
    found: dict[TableName, ConfigNode] = {}
    for key, child in node.mapping().items():
        name = TableName.parse(key, settings.catalog, settings.schema, child.origin)
        if found.setdefault(name, child) is not child:
            raise child.error(f"{name} is already on line {found[name].origin.line}.\nKeep one.")
    return found


def _tables(node: ConfigNode, settings: Settings) -> dict[str, str]:
    return {str(name): _location(at, settings) for name, at in _by_table(node, settings).items()}


def _max_age(node: ConfigNode, settings: Settings) -> dict[TableName, timedelta]:
    return {name: _duration(age, settings) for name, age in _by_table(node, settings).items()}


def _locations(node: ConfigNode, settings: Settings) -> dict[str, str]:
    return {prefix: _location(child, settings) for prefix, child in node.mapping().items()}


# In the order in which they are read: later keys depend on earlier ones.
_READERS: dict[str, Callable[[ConfigNode, Settings], Any]] = {
    "catalog": _name_part,
    "schema": _name_part,
    "locations": _locations,
    "warehouse": _location,
    "volumes": _location,
    "tables": _tables,
    "time_zone": _time_zone,
    "default_trigger": lambda node, _: node.choice(("manual", "on_update")),
    "default_at_most_every": _throttle,
    "memory_limit": _memory_limit,
    "deletion_vectors": lambda node, _: node.boolean(),
    "parameters": lambda node, _: node.text_mapping(),
    "max_age": _max_age,
    "file_retention": _duration,
    "history_retention": _duration,
    "history_url": lambda node, settings: settings.history_url or node.text(),
    "engines": lambda node, _: node.text_mapping(),
    "notify": lambda node, _: node.texts(),
    "webhooks": lambda node, _: node.text_mapping(),
    "smtp_url": lambda node, _: node.text(),
}
