"""Reads checkpoints: single, multi-part, and v2 with sidecars."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING
from urllib.parse import unquote

from freshness_assets.storage.location import ListedFile, Location
from freshness_assets.tables.delta.actions import Action, data_file, parse_lines
from freshness_assets.tables.errors import DamagedLog
from freshness_assets.tables.snapshot import DataFile

if TYPE_CHECKING:
    import pyarrow

_FILE_FIELDS = ("path", "size", "partitionValues", "stats", "deletionVector")


class Checkpoint:
    """Holds the bytes, so that the long list of files is decoded only if someone asks for it."""

    def __init__(self, folder: Location, parts: Sequence[ListedFile]) -> None:
        self._parts = [_fetched(folder / part.path) for part in parts]
        sidecars = [unquote(sidecar["path"]) for sidecar in self.actions("sidecar")]
        self._parts += [
            _fetched(folder / "_sidecars" / path.rpartition("/")[2]) for path in sidecars
        ]

    def actions(self, kind: str, fields: Sequence[str] = ()) -> Iterator[Action]:
        """The actions of one kind. Maps may come as lists of pairs."""
        columns = [f"{kind}.{name}" for name in fields] or [kind]
        for source, content in self._parts:
            if source.name.endswith(".json"):
                yield from (line[kind] for line in parse_lines(content, source) if line.get(kind))
                continue
            table = _decoded(source, content, columns)
            if kind in table.column_names:
                yield from filter(None, table[kind].drop_null().to_pylist())

    def files(self) -> dict[DataFile, DataFile]:
        return {file: file for file in map(data_file, self.actions("add", _FILE_FIELDS))}


def _fetched(source: Location) -> tuple[Location, bytes]:
    try:
        return source, source.read()
    except FileNotFoundError:
        raise DamagedLog.at(source, "is missing") from None


def _decoded(source: Location, content: bytes, columns: list[str]) -> "pyarrow.Table":
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        return file.read(columns, use_threads=False)
    except (pyarrow.ArrowException, OSError):
        raise DamagedLog.at(source, "is not a valid Parquet file") from None
