"""A table at one version, and the commits that led to it, whatever its format."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from freshness_assets.definitions import types as t
from freshness_assets.definitions.names import TableName
from freshness_assets.storage.location import Location
from freshness_assets.storage.paths import locate

_ABSOLUTE = re.compile(r"/|file:/|[A-Za-z][\w+.-]+://")
_BYTES_PER_ROW = 20


@dataclass(frozen=True)
class DeletionVector:
    """Where to find the numbers of a file's deleted rows."""

    storage: str
    reference: str
    offset: int | None
    size: int = field(compare=False)
    cardinality: int = field(compare=False)


@dataclass(frozen=True, eq=False)
class DataFile:
    """A Parquet file less its deleted rows. `path` is not escaped, and usually relative."""

    path: str
    size: int
    partition_values: Mapping[str, str | None] = field(default_factory=dict)
    """As the log spells them, by the columns' stored names."""
    stats_json: str | None = field(default=None, repr=False)
    deletion_vector: DeletionVector | None = None
    logged_path: str | None = field(default=None, repr=False)
    """The path as its writer escaped it. Removing it under another spelling would do nothing."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DataFile):
            return NotImplemented
        return self.path == other.path and self.deletion_vector == other.deletion_vector

    def __hash__(self) -> int:
        return hash(self.path)

    @cached_property
    def stats(self) -> Mapping[str, Any]:
        try:
            stats = json.loads(self.stats_json or "{}", parse_float=Decimal)
        except ValueError:
            return {}
        return stats if isinstance(stats, dict) else {}

    @cached_property
    def derived(self) -> dict[object, Any]:
        """What has been worked out about the file, kept for as long as it is."""
        return {}

    @cached_property
    def row_count(self) -> int | None:
        stored = self.stats.get("numRecords")
        deleted = self.deletion_vector.cardinality if self.deletion_vector else 0
        return None if stored is None else int(stored) - deleted

    @property
    def estimated_rows(self) -> int:
        """The row count, or a guess from the size if the file has no statistics."""
        return self.size // _BYTES_PER_ROW + 1 if self.row_count is None else self.row_count


@dataclass(frozen=True)
class Commit:
    """`added` and `removed` changed the table's rows; `moved_in` and `moved_out` did not."""

    version: int
    parent: int
    """The version before it. An Iceberg table's versions may skip numbers."""
    timestamp: datetime
    operation: str
    added: tuple[DataFile, ...] = ()
    removed: tuple[DataFile, ...] = ()
    change_files: tuple[DataFile, ...] = ()
    moved_in: tuple[DataFile, ...] = ()
    moved_out: tuple[DataFile, ...] = ()
    changes_metadata: bool = False
    info: Mapping[str, Any] = field(default_factory=dict)
    transactions: Mapping[str, int] = field(default_factory=dict)

    @property
    def changes_data(self) -> bool:
        return bool(self.added or self.removed or self.change_files)


class StoredField(NamedTuple):
    """What the Parquet files call a column or a part of one.

    `children` are a struct's fields, an array's element, or a map's key and value.
    """

    name: str
    id: int | None = None
    children: tuple["StoredField", ...] = ()
    aliases: tuple[str, ...] = ()
    """The names that it may have in files without ids."""


def parts_of(data_type: t.DataType) -> t.Schema:
    """What a nested type is made of, in the order of `StoredField.children`."""
    match data_type:
        case t.StructType(fields):
            return fields
        case t.ArrayType(element):
            return (t.Field("element", element),)
        case t.MapType(key, value):
            return t.Field("key", key), t.Field("value", value)
    return ()


@dataclass(frozen=True)
class PhysicalLayout:
    """How a schema lies in the files. `stored` has one entry for each column."""

    schema: t.Schema
    stored: tuple[StoredField, ...]
    partition_columns: tuple[str, ...] = ()
    by_id: bool = False
    required: frozenset[tuple[str, ...]] = frozenset()
    """The paths, by the names of `parts_of`, of the columns and their parts that are NOT NULL."""
    collations: Mapping[str, str] = field(default_factory=dict, compare=False)
    """For each column with strings that are not compared by their bytes, the collation."""

    @cached_property
    def fingerprint(self) -> str:
        columns = [(column.name, str(column.type)) for column in self.schema]
        return hashlib.sha256(json.dumps([columns, self.stored]).encode()).hexdigest()[:16]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name.lower(): position for position, column in enumerate(self.schema)}

    def position(self, column: str) -> int:
        return self._positions[column.lower()]


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot(ABC):
    """Never changes. A table that is dropped and made again has a new `id`."""

    name: TableName
    location: Location
    id: str
    version: int
    timestamp: datetime
    layout: PhysicalLayout
    properties: Mapping[str, str]
    comment: str | None
    transactions: Mapping[str, int]

    def __repr__(self) -> str:
        return f"<{self.name} at version {self.version}>"

    @property
    def schema(self) -> t.Schema:
        return self.layout.schema

    @property
    def schema_fingerprint(self) -> str:
        """Also changes when a column is dropped and added again, which empties it."""
        return self.layout.fingerprint

    @property
    def partition_columns(self) -> tuple[str, ...]:
        return self.layout.partition_columns

    @cached_property
    def files(self) -> tuple[DataFile, ...]:
        return tuple(self.live_files.values())

    @cached_property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @cached_property
    def row_count(self) -> int | None:
        """None if a file has no statistics."""
        counts = [file.row_count for file in self.files]
        return None if None in counts else sum(filter(None, counts))

    def locate(self, path: str) -> Location:
        """Where a path from the log leads."""
        return locate(path) if _ABSOLUTE.match(path) else self.location / path

    def commit(self, version: int) -> Commit:
        """The commit that made an earlier version, or `HistoryLost`."""
        return self.at(version).commits_after(version - 1)[-1]

    @property
    @abstractmethod
    def live_files(self) -> Mapping[DataFile, DataFile]:
        """Each file by itself, so that a bare mention of one finds its size and statistics."""

    @abstractmethod
    def at(self, version: int) -> "Snapshot":
        """The same table at an earlier version, or `HistoryLost`."""

    @abstractmethod
    def commits_after(self, version: int) -> tuple[Commit, ...]:
        """The commits from `version` (excluded) to this one, oldest first, or `HistoryLost`."""

    @abstractmethod
    def history(self) -> Iterator[Commit]:
        """The commits from this one backwards, as far as the log reaches."""
