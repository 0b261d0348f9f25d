"""Reads a table's rows by key: from an index, or skipping the files that cannot hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from freshness_assets.compiler.plan import Column
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, all_of, any_of, identifier, literal, sql
from freshness_assets.refresh.incremental import bags, sizes
from freshness_assets.refresh.incremental.indexes import Indexed, is_scattered
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.tables import scan
from freshness_assets.tables.pruning import Between, bounds, is_prunable, prune
from freshness_assets.tables.snapshot import DataFile, Snapshot

_MANY_TIMES_FEW = 100
_FEWEST_NUMBERS = 25
_MOST_CLUSTERED_COLUMNS = 3
_MOST_RANGES_IN_SQL = 8
_ANY_ROW = sql("TRUE")
_FILE, _ROW = identifier(scan.FILE), identifier(scan.ROW)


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
    label: str | None = None
    """What its indexes go by. Without one it has none, as suits files that are soon rewritten."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(column.name for column in self.columns))

    def rows(self, keys: Keys | None = None, positions: bool = False) -> Sql | None:
        """With `positions` it also has `scan.FILE`, a place in `snapshot.files`, and `scan.ROW`."""
        if keys is None:
            return self.read(Found(self.snapshot.files), positions)
        if indexed := self._indexed(keys):
            rest = self.read(self.find(keys, indexed.others), positions)
            held = indexed.rows and self._selected(indexed.rows, _FILE if positions else None)
            return self.work.keep(keys.matching(bags.union([held, rest])))
        found = self.find(keys)
        if self.label and (key := self.key_to_index(keys, found)):
            self.work.indexes.request(self.label, self.snapshot, key, self.names)
        return keys.matching(self.read(found, positions))

    def read(self, found: Found, positions: bool = False) -> Sql | None:
        if not found.files:
            return None
        rows = scan.rows(self.work.connection, self.snapshot, self.names, found.files, positions)
        place = self._place_of(found.files) if positions else None
        rows = self._selected(rows, place)
        if found.condition is _ANY_ROW:
            return rows
        return sql("SELECT * FROM ({}) WHERE {}", rows, found.condition)

    def find(self, keys: Keys, among: Sequence[DataFile] | None = None) -> Found:
        files = self.snapshot.files if among is None else among
        # What an index leaves is recent, and too little to be worth a query.
        if not files or sizes.reading_cost(files) < sizes.FEW_ROWS * (1 if among is None else 4):
            return Found(files)
        columns = self._key_columns(keys)
        ranges = {n: [extent] for n, extent in keys.set.extents.items() if n in columns}
        for position, wanted in ranges.items():
            files = self._holding(files, columns[position], wanted)
        for position in list(ranges)[:_MOST_CLUSTERED_COLUMNS]:
            if sizes.row_total(files) < _MANY_TIMES_FEW * sizes.FEW_ROWS:
                break
            clusters = keys.set.clusters(position)
            files = self._holding(files, columns[position], clusters)
            if len(clusters) <= _MOST_RANGES_IN_SQL:
                ranges[position] = clusters
        tested = list(ranges.items())[:_MOST_CLUSTERED_COLUMNS]
        return Found(files, all_of(_within(columns[n].id, wanted) for n, wanted in tested))

    def key_to_index(self, keys: Keys, found: Found) -> list[str]:
        """The columns by which an index would spare most of this scan, judging by a sample."""
        columns = self._hashable_columns(keys)
        own = keys.through({column.id: column for column in columns.values()})
        if not (own and self.work.indexes.available):
            return []
        if not sizes.is_worth_indexing(found.files, self.snapshot):
            return []
        # Numbers are scanned several times as fast as text.
        is_text = is_scattered(list(columns.values()))
        if not is_text and sizes.row_total(found.files) < _FEWEST_NUMBERS * sizes.FEW_ROWS:
            return []
        sample = sql("FROM ({}) LIMIT {}", self.read(Found(found.files)) or 0, sizes.SAMPLE_ROWS)
        [(count,)] = self.work.fetch(sql("SELECT count(*) FROM ({})", own.matching(sample) or 0))
        if count * sizes.scanned_to_a_looked_up_row(is_text) > sizes.SAMPLE_ROWS:
            return []
        return sorted({column.name for column in columns.values()})

    def anticipate(self, key: Sequence[Column]) -> None:
        """Say that rows will be looked up by these columns."""
        key = [column for column in key if is_hashable(column.type)]
        if self.label and is_scattered(key):
            names = sorted({column.name for column in key})
            self.work.indexes.anticipate(self.label, self.snapshot, names, self.names)

    def _indexed(self, keys: Keys) -> Indexed | None:
        indexes = self.work.indexes
        known = indexes.of(self.label, self.snapshot, self.names) if self.label else []
        by_name = {column.name: (n, column) for n, column in self._hashable_columns(keys).items()}
        for index in known:
            if by_name.keys() >= set(index.key):
                key = tuple((by_name[name][0], by_name[name][1].type) for name in index.key)
                return indexes.look_up(index, self.snapshot, keys.set.hashes(key))
        return None

    def _key_columns(self, keys: Keys) -> Mapping[int, Column]:
        own = keys.through({column.id: column for column in self.columns})
        return {n: v.column for n, v in own.values.items() if v.column} if own else {}

    def _hashable_columns(self, keys: Keys) -> Mapping[int, Column]:
        return {
            position: column
            for position, column in self._key_columns(keys).items()
            if is_hashable(column.type) and is_hashable(keys.set.types[position])
        }

    def _selected(self, named: Sql, place: Sql | None) -> Sql:
        values = [sql("{} AS {}", identifier(column.name), column.id) for column in self.columns]
        values += [sql("{} AS {}", place, _FILE), _ROW] if place else []
        return sql("SELECT {} FROM ({})", bags.listed(values), named)

    def _place_of(self, files: Sequence[DataFile]) -> Sql:
        """A row's file in the snapshot, from its file among these."""
        if files is self.snapshot.files:
            return _FILE
        places = {file: place for place, file in enumerate(self.snapshot.files)}
        return sql("{}[{} + 1]", literal([places[file] for file in files]), _FILE)

    def _holding(
        self, files: Sequence[DataFile], column: Column, ranges: Sequence[Between]
    ) -> list[DataFile]:
        if ranges[0].low is None:  # The keys are all NULL.
            return [file for file in files if bounds(self.snapshot, file, column.name).nulls]
        held = {id(f) for part in ranges for f in prune(self.snapshot, {column.name: part}, files)}
        return [file for file in files if id(file) in held]


def is_hashable(data_type: t.DataType) -> bool:
    """Whether equal values are sure to have one hash."""
    return is_prunable(data_type) or data_type == t.BINARY


def _within(column: Sql, ranges: Sequence[Between]) -> Sql:
    tests = [
        sql("{} BETWEEN {} AND {}", column, literal(part.low), literal(part.high))
        for part in ranges
        if part.low is not None
    ]
    return any_of([*tests, sql("{} IS NULL", column)] if ranges[0].nulls else tests)
