"""The line of a user's code that made a plan or an expression."""

import inspect
import os
import sysconfig
from pathlib import Path

from freshness_assets.problems import SourceLocation

Place = tuple[str, int]
"""A file's full path, and a line."""

_LIBRARIES = (
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
    f"{Path(__file__).parents[1]}{os.sep}",
    "<",
)


def is_users(filename: str) -> bool:
    return not filename.startswith(_LIBRARIES) and f"{os.sep}site-packages{os.sep}" not in filename


def caller() -> Place | None:
    frame = inspect.currentframe()
    while frame and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


def location(place: Place | None, root: Path) -> SourceLocation:
    if place is None:
        return SourceLocation("")
    return SourceLocation(Path(os.path.relpath(place[0], root)).as_posix(), place[1])
