"""Sets of keys by which rows are looked up, and the ranges that let files be skipped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from freshness_assets.compiler.plan import Column, Scalar, reference
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, all_of, joined, literal, sql
from freshness_assets.duck.types import cast, type_sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.index_runs import Hashes
from freshness_assets.refresh.incremental.once import once
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.tables.pruning import Between, is_prunable

_BUCKETS = 64
_TIMES = (t.DATE, t.TIMESTAMP, t.TIMESTAMP_NTZ)


class KeySet:
    """Rows of key values, with repeats. With no columns it stands for every key."""

    def __init__(self, work: Workspace, rows: Sql, types: Sequence[t.DataType]) -> None:
        self.work, self.rows, self.types = work, rows, types
        self._clusters: dict[int, list[Between]] = {}
        self._hashes: dict[object, Hashes] = {}

    @classmethod
    def of(cls, work: Workspace, parts: Sequence[tuple[Sql, Sequence[Scalar]]]) -> "KeySet":
        """The values of each key in its rows, which are read often and should be kept ones."""
        selects = (
            sql(
                "SELECT {} FROM ({})",
                bags.listed(sql("{} AS {}", v.sql, key_name(n)) for n, v in enumerate(key)),
                rows,
            )
            for rows, key in parts
        )
        return cls(work, joined(selects, " UNION ALL "), [value.type for value in parts[0][1]])

    def on(self, values: Sequence[Scalar]) -> "Keys | None":
        """The demand that `values` be one of these keys; None if every row meets it."""
        return Keys(self, dict(enumerate(values))) if values else None

    @once
    def extents(self) -> dict[int, Between]:
        """One range to a column, for those columns that statistics can be trusted on."""
        positions = [n for n, kind in enumerate(self.types) if is_prunable(kind)]
        measure = "min({0}), max({0}), count({0}) < count(*)"
        measures = bags.listed(sql(measure, key_name(n)) for n in positions)
        found = (
            self.work.fetch(sql("SELECT {} FROM ({})", measures, self.rows)) if positions else []
        )
        extents = {n: Between(*found[0][3 * i : 3 * i + 3]) for i, n in enumerate(positions)}
        return {n: e for n, e in extents.items() if _is_usable(e, self.types[n])}

    @once
    def distinct_counts(self) -> tuple[int, ...]:
        counts = (sql("approx_count_distinct({})", key_name(n)) for n in range(len(self.types)))
        return self.work.fetch(sql("SELECT {} FROM ({})", joined(counts), self.rows))[0]

    def hashes(self, key: tuple[tuple[int, t.DataType], ...]) -> Hashes:
        """Of the columns at these positions, as an index has them for columns of these types."""
        if key not in self._hashes:
            values = [
                Column(sql("TRY_CAST({} AS {})", key_name(position), type_sql(kind)), "", kind)
                for position, kind in key
            ]
            self._hashes[key] = self.work.hashes(self.rows, values)
        return self._hashes[key]

    def comparison(self, position: int) -> Sql:
        """DuckDB pushes more into a scan for `=`, which will do if no key is NULL."""
        extent = vars(self).get("extents", {}).get(position)
        return sql("=") if extent and not extent.nulls else sql("IS NOT DISTINCT FROM")

    def clusters(self, position: int) -> list[Between]:
        """Ranges that leave out the wide gaps in a column's extent, as between old and new ids."""
        if position not in self._clusters:
            self._clusters[position] = self._find_clusters(position) or [self.extents[position]]
        return self._clusters[position]

    def _find_clusters(self, position: int) -> list[Between]:
        extent, kind, key = self.extents[position], self.types[position], key_name(position)
        if extent.low == extent.high:
            return []
        present = sql("(SELECT {0} FROM ({1}) WHERE {0} IS NOT NULL)", key, self.rows)
        if kind not in (*t.INTEGRAL, *_TIMES):
            few = self.work.fetch(sql("SELECT DISTINCT * FROM {} LIMIT {}", present, _BUCKETS + 1))
            return [Between(v, v, extent.nulls) for (v,) in few] if len(few) <= _BUCKETS else []
        place = sql("epoch({})" if kind in _TIMES else "CAST({} AS DOUBLE)", key)
        span = extent.high - extent.low
        width = (span.total_seconds() if kind in _TIMES else span) / _BUCKETS
        query = sql(
            "SELECT floor({0} / {1}) AS bucket, min({2}), max({2}) FROM {3}"
            " GROUP BY bucket ORDER BY bucket",
            *(place, literal(float(max(width, 1))), key, present),
        )
        ranges: list[Between] = []
        last = None
        for bucket, low, high in self.work.fetch(query):
            ranges.append(
                Between(ranges.pop().low if last == bucket - 1 else low, high, extent.nulls)
            )
            last = bucket
        return ranges


@dataclass(frozen=True)
class Keys:
    """Picks the rows in which each of `values` equals the key set's column at its position.

    NULL equals NULL here. For a join on `=` that finds a few rows too many, which is harmless.
    """

    set: KeySet
    values: Mapping[int, Scalar]

    def through(self, columns: Mapping[Sql, Column]) -> "Keys | None":
        """The part that is on plain columns with these ids, moved to the columns they map to."""
        moved = {
            position: reference(columns[column.id])
            for position, value in self.values.items()
            if (column := plain_column(value)) and column.id in columns
        }
        return Keys(self.set, moved) if moved else None

    def moved(self, old: bags.Columns, new: bags.Columns) -> "Keys | None":
        return self.through({a.id: b for a, b in zip(old, new, strict=True)})

    def matching(self, rows: Sql | None) -> Sql | None:
        return rows and sql("SELECT * FROM ({}) SEMI JOIN ({}) ON {}", rows, *self._join)

    def others(self, rows: Sql | None) -> Sql | None:
        return rows and sql("SELECT * FROM ({}) ANTI JOIN ({}) ON {}", rows, *self._join)

    @property
    def _join(self) -> tuple[Sql, Sql]:
        tests = (
            sql("{} {} {}", value.sql, self.set.comparison(n), key_name(n))
            for n, value in self.values.items()
        )
        return self.set.rows, all_of(tests)


def key_name(position: int) -> Sql:
    return sql("key_{}", position)


def plain_column(value: Scalar) -> Column | None:
    """The column that a value is, or is a widened copy of."""
    if value.column or len(value.reads) != 1:
        return value.column
    [column] = value.reads
    if column.type not in t.INTEGRAL or value.type not in t.INTEGRAL:
        return None
    widened = t.INTEGRAL.index(column.type) <= t.INTEGRAL.index(value.type)
    return column if widened and value.sql == cast(column.id, value.type) else None


def _is_usable(extent: Between, kind: t.DataType) -> bool:
    """DuckDB hands over dates that Python cannot hold as text, or as the first or last date."""
    ends: tuple[Any, ...] = () if extent.low is None else (extent.low, extent.high)
    return kind not in _TIMES or all(1 < getattr(end, "year", 0) < 9999 for end in ends)
