"""Letting a task's own Python open `/Volumes/…`, as it can on Databricks."""

import builtins
import io
import os
from collections.abc import Callable
from functools import wraps
from typing import Any

from freshness_assets.definitions.settings import Settings
from freshness_assets.storage.paths import resolve

_PREFIX = "/Volumes/"
_OF_ONE_PATH = ("stat", "lstat", "listdir", "scandir", "mkdir", "rmdir", "remove", "unlink")
_ALSO_OF_ONE_PATH = ("open", "access", "chmod", "utime")
_OF_TWO_PATHS = ("rename", "replace")


def mount_volumes(settings: Settings) -> None:
    """For the rest of this process. Libraries that open files in native code are not reached."""
    folder = resolve(settings, settings.volumes).local
    if folder is None or str(folder).startswith(_PREFIX):
        return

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


def _with_paths(function: Callable[..., Any], count: int, local: Callable[[Any], Any]) -> Any:
    @wraps(function)
    def mapped(*arguments: Any, **options: Any) -> Any:
        return function(*map(local, arguments[:count]), *arguments[count:], **options)

    # Built-in functions do not bind when a library keeps one on a class, and nor may this.
    return staticmethod(mapped)
