"""The files that a project's Python has read as it loaded, whose edits call for a new load."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

Stamp = tuple[int, int] | None

_first_seen: dict[Path, dict[str, Stamp]] = defaultdict(dict)


def note(root: Path, paths: Iterable[str]) -> None:
    for path in paths:
        _first_seen[root].setdefault(path, _stamp(path))


def edits(root: Path) -> list[tuple[str, Stamp]]:
    """Those that have changed since they were first read, so that a load alone changes nothing."""
    stamps = ((path, first, _stamp(path)) for path, first in list(_first_seen[root].items()))
    return [(path, now) for path, first, now in stamps if now != first]


def _stamp(path: str) -> Stamp:
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return facts.st_mtime_ns, facts.st_size
