"""Letting a task's own Python open `/Volumes/…`, as it can on Databricks."""

import builtins
import io
import os
import sys
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

from freshness_assets.definitions.settings import Settings
from freshness_assets.storage.local import LocalLocation
from freshness_assets.storage.paths import resolve
from freshness_assets.tables.deferred_folders import DeferredFolders
from freshness_assets.tables.ownership import OtherTarget
from freshness_assets.tables.warehouse import Warehouse

_PREFIX = "/Volumes/"
_OF_ONE_PATH = ("stat", "lstat", "listdir", "scandir", "mkdir", "rmdir", "remove", "unlink")
_ALSO_OF_ONE_PATH = ("open", "access", "chmod", "utime")
_OF_TWO_PATHS = ("rename", "replace")
_CHANGES = {"open": 1, "os.truncate": 1, "os.remove": 1, "os.rename": 2, "shutil.rmtree": 1}
"""Audit events, with how many of their first arguments are paths that change."""
_WRITING = os.O_WRONLY | os.O_RDWR


def mount_volumes(settings: Settings) -> None:
    """For the rest of this process. Libraries that open files in native code are not reached."""
    folder = resolve(settings, settings.volumes).local
    local = _redirect_to(folder) if folder and not str(folder).startswith(_PREFIX) else str
    if settings.deferred:
        sys.addaudithook(partial(_refuse_change, Warehouse.of(settings).deferred_folders, local))


def _redirect_to(folder: Path) -> Callable[[Any], Any]:
    """Makes Python's file functions map their paths, and gives that mapping."""

    def local(path: Any) -> Any:
        text = os.fspath(path) if isinstance(path, str | os.PathLike) else None
        if isinstance(text, str) and f"{text}/".startswith(_PREFIX):
            # On macOS, /Volumes also holds the machine's real disks.
            top = text[len(_PREFIX) :].partition("/")[0]
            if not top or top not in disks:
                return f"{folder}/{text[len(_PREFIX) :]}"
        return path

    disks = os.listdir(_PREFIX) if os.path.isdir(_PREFIX) else []
    builtins.open = io.open = _with_paths(io.open, 1, local)
    for names, count in (((*_OF_ONE_PATH, *_ALSO_OF_ONE_PATH), 1), (_OF_TWO_PATHS, 2)):
        for name in names:
            setattr(os, name, _with_paths(getattr(os, name), count, local))
    return local


def _refuse_change(
    folders: DeferredFolders, local: Callable[[Any], Any], event: str, arguments: tuple[Any, ...]
) -> None:
    """Keeps a target's Python from changing the files of one that it defers to."""
    if event not in _CHANGES or (event == "open" and not arguments[2] & _WRITING):
        return
    if event == "os.remove" and arguments[1] != -1:
        return  # A name within an open folder, as `rmtree` gives once it has been let through.
    for path in (path for path in arguments[: _CHANGES[event]] if not isinstance(path, int)):
        written = os.fsdecode(path)
        try:
            folders.require_outside(LocalLocation(os.path.abspath(local(written))), written)
        except OtherTarget as error:
            raise PermissionError(str(error)) from None


def _with_paths(function: Callable[..., Any], count: int, local: Callable[[Any], Any]) -> Any:
    @wraps(function)
    def mapped(*arguments: Any, **options: Any) -> Any:
        return function(*map(local, arguments[:count]), *arguments[count:], **options)

    # Built-in functions do not bind when a library keeps one on a class, and nor may this.
    return staticmethod(mapped)
