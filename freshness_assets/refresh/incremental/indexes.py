"""A dataset's indexes from key to row: over its own table, its stores and its sources.

An index describes Parquet files, which never change, and not a version of a table. A lookup keeps
the rows of those files that the snapshot still has, less their deletion vectors, and scans the
files that no run holds. So an index may be behind, ahead or lost, and still give no wrong row.
Runs merge as those of a log-structured merge tree do.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import duckdb
import numpy
import pyarrow

from freshness_assets.compiler.plan import Column
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.incremental import bags, sizes
from freshness_assets.refresh.incremental.index_runs import Hashes, IndexRun, RunLost, RunWriter
from freshness_assets.storage.location import Location
from freshness_assets.tables import scan
from freshness_assets.tables.deletion_vectors import deleted_rows
from freshness_assets.tables.snapshot import DataFile, Snapshot

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

OWN_TABLE = "table"
"""The label of the dataset's own table."""
STORE_PREFIX = "state: "
"""How the labels of its stores begin."""
HASH = sql("__freshness_hash")
_FILE, _ROW = identifier(scan.FILE), identifier(scan.ROW)
_MOST_RUN_ROWS = 32_000_000
# Writing a run then takes at most a quarter as much memory as DuckDB may.
_LIMIT_BYTES_TO_A_ROW = 64
_THREADS = 3
_ROWS_TO_A_TASK = 500_000
_BATCH_ROWS = 16_384
_GROWTH = 4
_FEWEST_KEYS = 1000
_log = logging.getLogger("freshness_assets")


@dataclass(frozen=True)
class Index:
    label: str
    """Tells the table from the others that the dataset reads."""
    key: tuple[str, ...]
    columns: tuple[str, ...]
    """Those whose values it holds."""
    signature: str = ""
    """What the hashes and values depend on. Runs that were written under another are useless."""
    runs: tuple[IndexRun, ...] = ()

    def signed(self, snapshot: Snapshot) -> "Index":
        """The same index for the table's present columns."""
        layout = snapshot.layout
        positions = map(layout.position, (*self.key, *self.columns))
        types = (f"{layout.stored[n].name} {layout.schema[n].type}" for n in positions)
        signature = ", ".join([f"DuckDB {duckdb.__version__}", *types])
        return self if signature == self.signature else replace(self, signature=signature, runs=())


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
        connection: "DuckDBPyConnection",
        private: Location,
        saved: Sequence[Mapping[str, Any]] = (),
        anticipates: bool = False,
    ) -> None:
        self._connection, self._folder = connection, private.local
        self.anticipates = anticipates and self.available
        self.written: list[str] = []
        self.missed = False
        """Whether a lookup scanned much that the next one will find in an index."""
        self._indexes = {(i.label, i.key): i for i in map(_from_json, saved) if self.available}
        self._in_use: dict[tuple[str, tuple[str, ...]], Snapshot | None] = {}
        self._guessed: set[tuple[str, tuple[str, ...]]] = set()

    @property
    def available(self) -> bool:
        """A request to an object store for each row would be slower than a scan."""
        return self._folder is not None

    def of(self, label: str, snapshot: Snapshot, columns: Collection[str]) -> list[Index]:
        """The table's indexes that hold `columns`, those with the longest keys first."""
        found = (
            index.signed(snapshot)
            for index in self._indexes.values()
            if index.label == label and {*columns} <= {*index.columns} and _fits(index, snapshot)
        )
        return sorted((i for i in found if i.runs), key=lambda index: -len(index.key))

    def look_up(self, index: Index, snapshot: Snapshot, hashes: Hashes) -> Indexed:
        assert self._folder
        numbers = {file.path: number for number, file in enumerate(snapshot.files)}
        parts, held, lost = [], set[str](), []
        for run in index.runs:
            if numbers.keys().isdisjoint(run.files):
                continue
            try:
                rows = run.take(self._folder, hashes, sizes.most_to_look_up(run.rows))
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
        self.missed |= bool(lost)
        return Indexed(self._offered(index, snapshot, parts) if parts else None, others)

    def request(
        self, label: str, snapshot: Snapshot, key: Sequence[str], columns: Sequence[str]
    ) -> None:
        """Have `save` build the index that a lookup has just missed."""
        self.missed = True
        self._add(label, snapshot, key, columns)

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
            if snapshot and not _fits(index, snapshot):
                continue
            if snapshot:
                paths = {file.path for file in snapshot.files}
                runs = (r for r in index.signed(snapshot).runs if not paths.isdisjoint(r.files))
                index = replace(index.signed(snapshot), runs=tuple(runs))
            if snapshot and name in self._in_use:
                index = self._extended(index, snapshot, name in self._guessed)
            if index.label.startswith(STORE_PREFIX):
                runs = (run for run in index.runs if not stored.isdisjoint(run.files))
                index = replace(index, runs=tuple(runs))
            if index.runs:
                saved.append({**vars(index), "runs": [vars(run) for run in index.runs]})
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
        rows = _live(pyarrow.concat_batches(parts), snapshot)
        if not len(rows):
            return None
        name = f"indexed_{uuid4().hex}"
        values = (
            sql("{} AS {}", cast(sql("c{}", n), column.type), column.id)
            for n, column in enumerate(named_columns(snapshot, index.columns))
        )
        self._connection.register(name, pyarrow.Table.from_batches([rows]))
        return sql("SELECT {} FROM {}", joined([HASH, _FILE, _ROW, *values]), identifier(name))

    def _extended(self, index: Index, snapshot: Snapshot, guessed: bool) -> Index:
        """With runs for the files that had none. A refresh does not fail for want of them."""
        fresh = _unindexed(index, snapshot)
        if not sizes.row_total(fresh) or sizes.reading_cost(fresh) < 2 * sizes.FEW_ROWS:
            return index
        limit = "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
        [(memory,)] = self._connection.execute(limit).fetchall()
        most = min(memory // _LIMIT_BYTES_TO_A_ROW, _MOST_RUN_ROWS)
        by_path, kept = {file.path: file for file in snapshot.files}, list(index.runs)
        while kept and kept[-1].rows < min(sizes.row_total(fresh) * _GROWTH, most // 2):
            fresh += [by_path[path] for path in kept.pop().files if path in by_path]
        try:
            if guessed and not self._has_many_keys(index, snapshot):
                return index
            runs = [self._write(index, snapshot, files) for files in _grouped(fresh, most)]
        except duckdb.InterruptException:
            raise
        except (duckdb.Error, OSError, pyarrow.ArrowException, FreshnessError) as error:
            _log.warning("An index of %s is put off: %s", snapshot.name, error)
            return index
        return replace(index, runs=tuple(sorted([*kept, *runs], key=lambda run: -run.rows)))

    def _has_many_keys(self, index: Index, snapshot: Snapshot) -> bool:
        if not sizes.is_worth_indexing(snapshot.files, snapshot):
            return False
        query = sql(
            "SELECT approx_count_distinct({}) FROM (FROM ({}) LIMIT {})",
            bags.row_hash(named_columns(snapshot, index.key)),
            *(scan.rows(self._connection, snapshot, index.key), sizes.SAMPLE_ROWS),
        )
        [(count,)] = self._connection.execute(query).fetchall()
        return bool(count >= min(_FEWEST_KEYS, sizes.FEW_ROWS))

    def _write(self, index: Index, snapshot: Snapshot, files: Sequence[DataFile]) -> IndexRun:
        """Packing rows keeps only one core busy, so several threads share the files."""
        assert self._folder
        [(zone,)] = self._connection.execute("SELECT current_setting('TimeZone')").fetchall()
        groups = _grouped(files, _ROWS_TO_A_TASK)
        firsts = accumulate(map(len, groups), initial=0)

        def add(group: Sequence[DataFile], first: int) -> None:
            with self._connection.cursor() as connection:
                connection.execute(sql("SET TimeZone = {}", literal(zone)))
                rows = _entries(connection, index, snapshot, group, first)
                for batch in connection.sql(rows).to_arrow_reader(_BATCH_ROWS):
                    writer.add(batch)

        with RunWriter.open(self._folder) as writer, ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(add, groups, firsts))
            run = writer.finish([file.path for file in files])
        self.written.append(run.path)
        return run


def _entries(
    connection: "DuckDBPyConnection",
    index: Index,
    snapshot: Snapshot,
    files: Sequence[DataFile],
    first: int,
) -> Sql:
    """The rows of a run for some of its files, which begin at its `first`."""
    whole = [replace(file, deletion_vector=None) for file in files]
    names = list(dict.fromkeys([*index.key, *index.columns]))
    values = [
        sql("{} AS {}", bags.row_hash(named_columns(snapshot, index.key)), HASH),
        sql("{0} + {1} AS {0}", _FILE, first),
        sql("{0}::UINTEGER AS {0}", _ROW),
        *(sql("{} AS c{}", identifier(name), n) for n, name in enumerate(index.columns)),
    ]
    rows = scan.rows(connection, snapshot, names, whole, positions=True)
    return sql("SELECT {} FROM ({})", joined(values), rows)


def named_columns(snapshot: Snapshot, names: Sequence[str]) -> list[Column]:
    """The table's columns, with their names for ids."""
    fields = (snapshot.schema[snapshot.layout.position(name)] for name in names)
    return [Column(identifier(n), n, field.type) for n, field in zip(names, fields, strict=True)]


def is_scattered(key: Sequence[Column | t.Field]) -> bool:
    """Whether changes are likely to hit a key's values at random, as they do hashes and UUIDs."""
    return any(column.type in (t.STRING, t.BINARY) for column in key)


def _from_json(saved: Mapping[str, Any]) -> Index:
    runs = tuple(IndexRun(**run) for run in saved["runs"])
    key, columns = tuple(saved["key"]), tuple(saved["columns"])
    return Index(saved["label"], key, columns, saved["signature"], runs)


def _fits(index: Index, snapshot: Snapshot) -> bool:
    names = {field.name.lower() for field in snapshot.schema}
    return all(name.lower() in names for name in (*index.key, *index.columns))


def _unindexed(index: Index, snapshot: Snapshot) -> list[DataFile]:
    held = {path for run in index.runs for path in run.files}
    return [file for file in snapshot.files if file.path not in held]


def _grouped(files: Sequence[DataFile], most_rows: int) -> list[list[DataFile]]:
    groups: list[list[DataFile]] = []
    rows = 0
    for file in files:
        if (rows := rows + sizes.row_count(file)) > most_rows or not groups:
            groups.append([])
            rows = sizes.row_count(file)
        groups[-1].append(file)
    return groups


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
