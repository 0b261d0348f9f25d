"""Which versions and checkpoints a log's folder holds."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from freshness_assets.storage.location import ListedFile, Location

POINTER = "_last_checkpoint"

_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(
    r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|\.([0-9a-f-]{36}))?\.(?:parquet|json)"
)


@dataclass(frozen=True)
class Listing:
    """`checkpoints` holds the parts of each complete checkpoint."""

    commits: dict[int, ListedFile]
    checkpoints: dict[int, list[ListedFile]]

    @property
    def newest(self) -> int | None:
        return max((*self.commits, *self.checkpoints), default=None)


def list_log(folder: Location, start: int = 0) -> Listing:
    commits: dict[int, ListedFile] = {}
    parts: dict[tuple[int, int, str], list[ListedFile]] = defaultdict(list)
    for entry in folder.entries(after=f"{start:020d}"):
        if commit := _COMMIT.fullmatch(entry.path):
            commits[int(commit[1])] = entry
        elif part := _CHECKPOINT.fullmatch(entry.path):
            parts[int(part[1]), int(part[2] or 1), part[3] or ""].append(entry)
    checkpoints = {
        version: sorted(found)
        for (version, expected, _), found in parts.items()
        if len(found) == expected
    }
    return Listing(commits, checkpoints)


def list_recent(folder: Location, version: int | None = None) -> Listing:
    """From the last checkpoint on, if that is enough to reach `version`; else the whole log."""
    start = 0
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        start = int(json.loads((folder / POINTER).read())["version"])
    if start and (version is None or start <= version):
        listing = list_log(folder, start)
        if start in listing.checkpoints:
            return listing
    return list_log(folder)
