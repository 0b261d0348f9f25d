"""Which files to write again, so that they stay few and live, and no row is rewritten often."""

from collections import defaultdict
from collections.abc import Iterable

from freshness_assets.tables.removal import deleted_share
from freshness_assets.tables.snapshot import DataFile

FILE_SIZE = 16 << 20
"""Smaller than is usual in Delta: without deletion vectors, deleting a row rewrites its file."""

FILES_TO_COMPACT = 16
_SMALLEST_LEVEL = 64 << 10
_WORN = 0.2
_MOST_TO_PURGE = 4


def files_to_compact(files: Iterable[DataFile]) -> list[DataFile]:
    """The small files of which there are too many of about one size, in one partition."""
    levels: dict[object, list[DataFile]] = defaultdict(list)
    for file in files:
        if file.size < FILE_SIZE // 2:
            levels[_level(file.size), tuple(file.partition_values.items())].append(file)
    return [file for level in levels.values() if len(level) >= FILES_TO_COMPACT for file in level]


def _level(size: int) -> int:
    """Each compaction level holds files eight times the size of the one before."""
    return ((size // _SMALLEST_LEVEL).bit_length() + 2) // 3


def files_to_purge(files: Iterable[DataFile]) -> list[DataFile]:
    """A few of those with many deleted rows. Scattered deletes wear all files out at once."""
    worn = [file for file in files if deleted_share(file) >= _WORN]
    return sorted(worn, key=deleted_share, reverse=True)[:_MOST_TO_PURGE]
