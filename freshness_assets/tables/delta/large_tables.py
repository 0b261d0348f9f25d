"""A large table's files as deltalake lists them, which is several times quicker than our reader.

It gives statistics and partition values only as typed values. A commit that names a file again
needs the log's own text, so our reader still supplies those, when something first asks for them.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from freshness_assets.libraries import deltalake, pyarrow
from freshness_assets.tables.snapshot import DataFile

# Below this, importing deltalake costs more than it saves.
_FEWEST_FILES = 20_000
_BYTES_OF_AN_ACTION = 150

_Files = Mapping[DataFile, DataFile]


class _SummarisedFile(DataFile):
    """Known by its path, size and row count. `logged` reads the rest, for the whole table."""

    logged: Callable[[], _Files]
    # A frozen dataclass's way of setting its fields would take most of the time of a first open.
    __setattr__ = object.__setattr__

    @cached_property
    def partition_values(self) -> Mapping[str, str | None]:
        return self.logged()[self].partition_values

    @cached_property
    def stats_json(self) -> str | None:
        return self.logged()[self].stats_json


def is_large(checkpoint_actions: int, later_bytes: int) -> bool:
    """An estimate, from a checkpoint and the size of the entries after it."""
    return checkpoint_actions + later_bytes // _BYTES_OF_AN_ACTION >= _FEWEST_FILES


def listed_files(
    table: "deltalake.DeltaTable", logged: Callable[[], _Files]
) -> dict[DataFile, DataFile]:
    """Oldest first. The table must have no deletion vectors, which the list leaves out."""
    wanted = ["path", "size_bytes", "num_records", "modification_time"]
    adds = pyarrow.table(table.get_add_actions().select(wanted)).sort_by("modification_time")
    files: dict[DataFile, DataFile] = {}
    for path, size, rows in zip(*(adds[name].to_pylist() for name in wanted[:3]), strict=True):
        file: Any = object.__new__(_SummarisedFile)
        file.path = unquote(path) if "%" in path else path
        file.size, file.logged_path, file.row_count, file.logged = size, path, rows, logged
        files[file] = file
    return files
