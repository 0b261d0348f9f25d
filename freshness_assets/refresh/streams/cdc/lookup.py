"""Finding the rows of some keys without reading those of all the others."""

from collections.abc import Sequence
from dataclasses import dataclass

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, all_of, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.staging import fetch
from freshness_assets.tables.pruning import Between, OneOf

_LISTED_IN_SQL = 50
_LISTED_FOR_FILES = 10_000
_RANGED = (*t.INTEGRAL, t.STRING)


@dataclass(frozen=True)
class KeyRange:
    """The values that one key column has in a batch."""

    type: t.DataType
    condition: Between | OneOf

    def test(self, column: Sql) -> Sql:
        """Lets DuckDB skip row groups. It may be true for other values too."""
        if isinstance(self.condition, Between):
            low, high, nulls = self.condition.low, self.condition.high, self.condition.nulls
        elif None in (values := self.condition.values) or not values:
            return sql("TRUE")
        elif len(values) <= _LISTED_IN_SQL:
            return sql("{} IN ({})", column, joined(map(self._constant, values)))
        else:
            low, high, nulls = min(values), max(values), False
        within = sql("{} BETWEEN {} AND {}", column, self._constant(low), self._constant(high))
        return sql("TRUE") if nulls else within

    def _constant(self, value: object) -> Sql:
        return cast(literal(value), self.type)


def key_range(
    attempt: RefreshAttempt, rows: Sql, column: Sql, data_type: t.DataType
) -> KeyRange | None:
    if data_type not in _RANGED:
        return None
    query = sql("SELECT DISTINCT {} FROM ({}) LIMIT {}", column, rows, _LISTED_FOR_FILES + 1)
    values = [value for (value,) in fetch(attempt, query)]
    if len(values) <= _LISTED_FOR_FILES:
        return KeyRange(data_type, OneOf(values))
    query = sql("SELECT min({0}), max({0}), count({0}) < count(*) FROM ({1})", column, rows)
    return KeyRange(data_type, Between(*fetch(attempt, query)[0]))


def same(left: Sequence[Sql], right: Sequence[Sql]) -> Sql:
    """The join condition between `a` and `b`. A NULL in a key is a value like any other."""
    pairs = zip(left, right, strict=True)
    return all_of(sql("a.{} IS NOT DISTINCT FROM b.{}", one, other) for one, other in pairs)
