"""Reads a table's rows by key, skipping the files and row groups that cannot hold them."""

from collections.abc import Sequence
from dataclasses import dataclass

from freshness_assets.compiler.plan import Column
from freshness_assets.duck.text import Sql, all_of, any_of, identifier, literal, sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.tables import scan
from freshness_assets.tables.pruning import Between, bounds, prune
from freshness_assets.tables.snapshot import DataFile, Snapshot

FEW_ROWS = 20_000
"""Reading this many rows is quicker than working out which of them are needed."""

_FILE_OVERHEAD_ROWS = 2_000
_BYTES_PER_ROW = 20
_MANY_TIMES_FEW = 100
_MOST_CLUSTERED_COLUMNS = 3
_MOST_RANGES_IN_SQL = 8
_ANY_ROW = sql("TRUE")


@dataclass(frozen=True)
class Found:
    """Where the rows with some keys may be: in `files`, and meeting `condition`."""

    files: Sequence[DataFile]
    condition: Sql = _ANY_ROW


@dataclass(frozen=True)
class TableReader:
    """A snapshot as a bag of `columns`, which have the table's names for them."""

    work: Workspace
    snapshot: Snapshot
    columns: tuple[Column, ...]

    def rows(self, keys: Keys | None = None) -> Sql | None:
        if keys is None:
            return self.read(Found(self.snapshot.files))
        return keys.matching(self.read(self.find(keys)))

    def read(self, found: Found, positions: bool = False) -> Sql | None:
        """With `positions` it also has the columns `scan.FILE` and `scan.ROW`."""
        if not found.files:
            return None
        names = list(dict.fromkeys(column.name for column in self.columns))
        rows = scan.rows(self.work.connection, self.snapshot, names, found.files, positions)
        values = [sql("{} AS {}", identifier(column.name), column.id) for column in self.columns]
        values += [identifier(scan.FILE), identifier(scan.ROW)] if positions else []
        return sql(
            "SELECT * FROM (SELECT {} FROM ({})) WHERE {}",
            bags.listed(values),
            rows,
            found.condition,
        )

    def find(self, keys: Keys) -> Found:
        files: Sequence[DataFile] = self.snapshot.files
        if reading_cost(self.snapshot) < FEW_ROWS:
            return Found(files)
        own = keys.through({column.id: column for column in self.columns})
        columns = {n: v.column for n, v in own.values.items() if v.column} if own else {}
        ranges = {n: [extent] for n, extent in keys.set.extents.items() if n in columns}
        for position, wanted in ranges.items():
            files = self._holding(files, columns[position], wanted)
        for position in list(ranges)[:_MOST_CLUSTERED_COLUMNS]:
            if sum(map(row_count, files)) < _MANY_TIMES_FEW * FEW_ROWS:
                break
            clusters = keys.set.clusters(position)
            files = self._holding(files, columns[position], clusters)
            if len(clusters) <= _MOST_RANGES_IN_SQL:
                ranges[position] = clusters
        tested = list(ranges.items())[:_MOST_CLUSTERED_COLUMNS]
        return Found(files, all_of(_within(columns[n].id, wanted) for n, wanted in tested))

    def _holding(
        self, files: Sequence[DataFile], column: Column, ranges: Sequence[Between]
    ) -> list[DataFile]:
        if ranges[0].low is None:  # The keys are all NULL.
            return [file for file in files if bounds(self.snapshot, file, column.name).nulls]
        held = {id(f) for part in ranges for f in prune(self.snapshot, {column.name: part}, files)}
        return [file for file in files if id(file) in held]


def row_count(file: DataFile) -> int:
    """An estimate, if the file has no statistics."""
    return file.size // _BYTES_PER_ROW + 1 if file.row_count is None else file.row_count


def table_rows(snapshot: Snapshot) -> int:
    known = snapshot.row_count
    return sum(map(row_count, snapshot.files)) if known is None else known


def reading_cost(snapshot: Snapshot) -> int:
    """In rows, counting the work of opening each file."""
    return table_rows(snapshot) + _FILE_OVERHEAD_ROWS * len(snapshot.files)


def _within(column: Sql, ranges: Sequence[Between]) -> Sql:
    tests = [
        sql("{} BETWEEN {} AND {}", column, literal(part.low), literal(part.high))
        for part in ranges
        if part.low is not None
    ]
    return any_of([*tests, sql("{} IS NULL", column)] if ranges[0].nulls else tests)
