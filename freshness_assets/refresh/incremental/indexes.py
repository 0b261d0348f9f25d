"""A dataset's indexes from key to row: over its own table, its stores and its sources.

An index describes Parquet files, which never change, and not a version of a table. A lookup keeps
the rows of those files that the snapshot still has, less their deletion vectors, and scans the
files that no run holds. So an index may be behind, ahead or lost, and still give no wrong row.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

import numpy
import pyarrow

from freshness_assets.compiler.plan import Column
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.libraries import DuckConnection
from freshness_assets.refresh.incremental import sizes
from freshness_assets.refresh.incremental.index import HASH, Index, named_columns
from freshness_assets.refresh.incremental.index_runs import Hashes, RunLost
from freshness_assets.refresh.incremental.index_writing import IndexWriter
from freshness_assets.storage.location import Location
from freshness_assets.tables import scan
from freshness_assets.tables.deletion_vectors import deleted_rows
from freshness_assets.tables.snapshot import DataFile, Snapshot

OWN_TABLE = "table"
"""The label of the dataset's own table."""
STORE_PREFIX = "state: "
"""How the labels of its stores begin."""
_FILE, _ROW = identifier(scan.FILE), identifier(scan.ROW)


@dataclass(frozen=True)
class Indexed:
    """What an index gave, and the files that are left to scan."""

    rows: Sql | None
    """`HASH`, `scan.FILE`, `scan.ROW` and the index's columns. Other keys may be among them.

    Keep them before filtering by other columns, which DuckDB would leave to Arrow's rules.
    """
    others: Sequence[DataFile]


class Indexes:
    """Those of one refresh. With `anticipates`, some are built before a lookup has missed them."""

    def __init__(
        self,
        connection: DuckConnection,
        private: Location,
        saved: Sequence[Mapping[str, Any]] = (),
        anticipates: bool = False,
    ) -> None:
        self._connection, self._folder = connection, private.local
        self.anticipates = anticipates and self.available
        self.written: list[str] = []
        self.postponable: set[tuple[str, tuple[str, ...]]] = set()
        """The new indexes that were requested on keys without text, which are quick to scan."""
        self._missed = False
        self._indexes = {(i.label, i.key): i for i in map(Index.from_json, saved) if self.available}
        self._in_use: dict[tuple[str, tuple[str, ...]], Snapshot | None] = {}
        self._guessed: set[tuple[str, tuple[str, ...]]] = set()

    @property
    def available(self) -> bool:
        """A request to an object store for each row would be slower than a scan."""
        return self._folder is not None

    @property
    def missed(self) -> bool:
        """Whether a lookup scanned much that the next one will find in an index."""
        return self._missed or bool(self.postponable)

    def of(self, label: str, snapshot: Snapshot, columns: Collection[str]) -> list[Index]:
        """The table's indexes that hold `columns`, those with the longest keys first."""
        found = (
            index.signed(snapshot)
            for index in self._indexes.values()
            if index.label == label and {*columns} <= {*index.columns} and index.fits(snapshot)
        )
        return sorted((i for i in found if i.runs), key=lambda index: -len(index.key))

    def look_up(self, index: Index, snapshot: Snapshot, hashes: Hashes) -> Indexed:
        assert self._folder
        numbers = {file.path: number for number, file in enumerate(snapshot.files)}
        parts, held, lost = [], set[str](), []
        is_text = is_scattered(named_columns(snapshot, index.key))
        for run in index.runs:
            if numbers.keys().isdisjoint(run.files):
                continue
            try:
                rows = run.take(self._folder, hashes, sizes.most_to_look_up(run.rows, is_text))
            except RunLost:
                lost.append(run)
                continue
            if rows is not None:
                held.update(run.files)
                places = [numbers.get(path, -1) for path in run.files]
                parts.append(_renumbered(rows, places))
        index = replace(index, runs=tuple(run for run in index.runs if run not in lost))
        self._use(index, snapshot)
        others = [file for file in snapshot.files if file.path not in held]
        self._missed |= bool(lost)
        return Indexed(self._offered(index, snapshot, parts) if parts else None, others)

    def request(
        self, label: str, snapshot: Snapshot, key: Sequence[str], columns: Sequence[str]
    ) -> None:
        """Have `save` build the index that a lookup has just missed."""
        name = label, tuple(key)
        is_new = name not in self._indexes or name in self.postponable
        if is_new and not is_scattered(named_columns(snapshot, key)):
            self.postponable.add(name)
        else:
            self._missed = True
        self._add(label, snapshot, key, columns)

    def postpone(self) -> None:
        """Leave the `postponable` indexes unbuilt."""
        self._indexes = {n: i for n, i in self._indexes.items() if n not in self.postponable}
        self.postponable.clear()

    def withdraw_requests(self) -> None:
        """Build no index that does not exist yet."""
        self._indexes = {name: index for name, index in self._indexes.items() if index.runs}
        self.postponable.clear()
        self._missed = False

    def anticipate(
        self, label: str, snapshot: Snapshot | None, key: Sequence[str], columns: Sequence[str]
    ) -> None:
        """The same for a lookup to come, if the table is large and the key's values are many."""
        if self.anticipates:
            self._guessed.add((label, tuple(key)))
            self._add(label, snapshot, key, columns)

    def forget(self, label: str) -> None:
        self._indexes = {name: i for name, i in self._indexes.items() if i.label != label}

    def save(self, table: Snapshot, state_files: Collection[str]) -> list[dict[str, Any]]:
        """Bring those in use up to date. The arguments are what this refresh leaves."""
        saved, stored = [], {path.rpartition("/")[2] for path in state_files}
        for name, index in self._indexes.items():
            snapshot = table if index.label == OWN_TABLE else self._in_use.get(name)
            if snapshot and not index.fits(snapshot):
                continue
            if snapshot:
                paths = {file.path for file in snapshot.files}
                runs = (r for r in index.signed(snapshot).runs if not paths.isdisjoint(r.files))
                index = replace(index.signed(snapshot), runs=tuple(runs))
            if self._folder and snapshot and name in self._in_use:
                writer = IndexWriter(self._connection, self._folder, self.written)
                index = writer.extended(index, snapshot, name in self._guessed)
            if index.label.startswith(STORE_PREFIX):
                runs = (run for run in index.runs if not stored.isdisjoint(run.files))
                index = replace(index, runs=tuple(runs))
            if index.runs:
                saved.append(index.to_json())
        return saved

    def _add(
        self, label: str, snapshot: Snapshot | None, key: Sequence[str], columns: Sequence[str]
    ) -> None:
        index = self._indexes.get((label, tuple(key))) or Index(label, tuple(key), ())
        wanted = tuple(dict.fromkeys([*index.columns, *columns]))
        self._use(replace(index, columns=wanted), snapshot)

    def _use(self, index: Index, snapshot: Snapshot | None) -> None:
        name = index.label, index.key
        self._indexes[name] = index
        earlier = self._in_use.get(name)
        if not (earlier and snapshot and earlier.version > snapshot.version):
            self._in_use[name] = snapshot

    def _offered(
        self, index: Index, snapshot: Snapshot, parts: Sequence[pyarrow.RecordBatch]
    ) -> Sql | None:
        # A run's timestamps name the time zone that the project had when it was written.
        first = parts[0].schema
        alike = [part if part.schema == first else part.cast(first) for part in parts]
        rows = _live(pyarrow.concat_batches(alike), snapshot)
        if not len(rows):
            return None
        name = f"indexed_{uuid4().hex}"
        values = (
            sql("{} AS {}", cast(sql("c{}", n), column.type), column.id)
            for n, column in enumerate(named_columns(snapshot, index.columns))
        )
        self._connection.register(name, pyarrow.Table.from_batches([rows]))
        return sql("SELECT {} FROM {}", joined([HASH, _FILE, _ROW, *values]), identifier(name))


def is_scattered(key: Sequence[Column | t.Field]) -> bool:
    """Whether changes are likely to hit a key's values at random, as they do hashes and UUIDs."""
    return any(column.type in (t.STRING, t.BINARY) for column in key)


def _renumbered(rows: pyarrow.RecordBatch, places: Sequence[int]) -> pyarrow.RecordBatch:
    """With each file's place in the snapshot, or -1, for its place in the run."""
    files = numpy.array(places, numpy.int32)[rows.column(1).to_numpy()]
    return rows.set_column(1, scan.FILE, pyarrow.array(files))


def _live(rows: pyarrow.RecordBatch, snapshot: Snapshot) -> pyarrow.RecordBatch:
    files, numbers = rows.column(1).to_numpy(), rows.column(2).to_numpy()
    live = files >= 0
    for place in numpy.unique(files[live]).tolist():
        if deleted := deleted_rows(snapshot, snapshot.files[place]):
            here = numpy.flatnonzero(files == place)
            live[here] = [number not in deleted for number in numbers[here].tolist()]
    return rows.filter(pyarrow.array(live))
