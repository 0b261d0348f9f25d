"""Reads checkpoints: single, multi-part, and v2 with sidecars."""

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from freshness_assets.libraries import pq, pyarrow
from freshness_assets.storage.location import ListedFile, Location
from freshness_assets.tables.delta.actions import Action, data_file, deletion_vector, parse_lines
from freshness_assets.tables.errors import DamagedLog
from freshness_assets.tables.snapshot import DataFile

_FILE_FIELDS = ["add.path", "add.size", "add.partitionValues", "add.stats", "add.deletionVector"]


class Checkpoint:
    """Holds the bytes, so that the long list of files is decoded only if someone asks for it."""

    def __init__(self, folder: Location, parts: Sequence[ListedFile]) -> None:
        self._parts = [_fetched(folder / part.path) for part in parts]
        sidecars = [unquote(sidecar["path"]) for sidecar in self.actions("sidecar")]
        self._parts += [
            _fetched(folder / "_sidecars" / path.rpartition("/")[2]) for path in sidecars
        ]

    def actions(self, kind: str) -> Iterator[Action]:
        """The actions of one kind. Maps may come as lists of pairs."""
        for source, content in self._parts:
            if source.name.endswith(".json"):
                yield from _lines(source, content, kind)
            elif kind in (table := _decoded(source, content, [kind])).column_names:
                yield from filter(None, table[kind].drop_null().to_pylist())

    def action_count(self) -> int:
        """Those in its Parquet files, which hold all of a large table's."""
        parquet = (part for part in self._parts if not part[0].name.endswith(".json"))
        return sum(_decoded(*part, []).num_rows for part in parquet)

    def files(self) -> dict[DataFile, DataFile]:
        files: list[DataFile] = []
        for source, content in self._parts:
            if source.name.endswith(".json"):
                files += map(data_file, _lines(source, content, "add"))
            elif (table := _decoded(source, content, _FILE_FIELDS)).num_columns:
                files += _data_files(table.drop_null().flatten())
        return dict(zip(files, files, strict=True))


def _lines(source: Location, content: bytes, kind: str) -> Iterator[Action]:
    return (line[kind] for line in parse_lines(content, source) if line.get(kind))


def _data_files(adds: "pyarrow.Table") -> Iterator[DataFile]:
    """A column at a time, which is several times quicker than a dictionary for each row."""
    absent: list[Any] = [None] * adds.num_rows
    present = [name for name in adds.column_names if adds[name].null_count < adds.num_rows]
    paths, sizes, partitions, stats, vectors = (
        adds[name].to_pylist() if name in present else absent for name in _FILE_FIELDS
    )
    values = [dict(pairs) if pairs else {} for pairs in partitions]
    found = [vector and deletion_vector(vector) for vector in vectors]
    return map(DataFile, map(unquote, paths), sizes, values, stats, found, paths)


def _fetched(source: Location) -> tuple[Location, bytes]:
    try:
        return source, source.read()
    except FileNotFoundError:
        raise DamagedLog.at(source, "is missing") from None


def _decoded(source: Location, content: bytes, columns: list[str]) -> "pyarrow.Table":
    try:
        file = pq.ParquetFile(pyarrow.BufferReader(content))
        return file.read(columns, use_threads=False)
    except (pyarrow.ArrowException, OSError):
        raise DamagedLog.at(source, "is not a valid Parquet file") from None
