"""Which small files to merge, so that they stay few and no row is rewritten often."""

from collections import defaultdict
from collections.abc import Iterable

from freshness_assets.tables.snapshot import DataFile

FILE_SIZE = 16 << 20
"""Deleting one row rewrites its whole file, so files are smaller than is usual in Delta."""

FILES_TO_A_TIER = 16
_SMALLEST_TIER = 64 << 10


def files_to_compact(files: Iterable[DataFile]) -> list[DataFile]:
    """The small files of which there are too many of about one size, in one partition."""
    tiers: dict[object, list[DataFile]] = defaultdict(list)
    for file in files:
        if file.size < FILE_SIZE // 2:
            tiers[_tier(file.size), tuple(file.partition_values.items())].append(file)
    return [file for tier in tiers.values() if len(tier) >= FILES_TO_A_TIER for file in tier]


def _tier(size: int) -> int:
    """Each holds files eight times the size of the one before."""
    return ((size // _SMALLEST_TIER).bit_length() + 2) // 3
