"""The partial states from which `count`, `sum`, `avg`, `min` and `max` can be finished."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from freshness_assets.compiler.functions.aggregates import finish_average, finish_sum
from freshness_assets.compiler.plan import Aggregate, Aggregation, Column
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, sql
from freshness_assets.duck.types import cast

SIGN = sql("origin")
"""Says which of these a row of states was gathered from."""
REMOVED, STORED, ADDED = -1, 0, 1

LARGE_GROUP = 1000
"""A smaller group that loses a floating-point value is always added up afresh."""
_MOST_SUBTRACTIONS = 4096


@dataclass(frozen=True)
class Partial:
    column: Column
    gather: Sql
    """An aggregate over input rows."""
    merge: Sql
    """An aggregate over rows of states."""
    only_from: int | None = None
    """If set, it is zero unless the rows are of this kind."""

    def gathered(self, sign: int) -> Sql:
        return self._named(self.gather if self.only_from in (None, sign) else sql("0"))

    @property
    def merged(self) -> Sql:
        return self._named(self.merge)

    def _named(self, value: Sql) -> Sql:
        return sql("{} AS {}", cast(value, self.column.type), self.column.id)


class States:
    """The partials of one operator. Calls that need the same one share it."""

    def __init__(self, counts_distinct: bool) -> None:
        self._counts_distinct = counts_distinct
        self.distinct: dict[Column, Aggregation] = {}
        """The states that count distinct values, which changed rows alone cannot update."""
        self._partials: dict[Sql, Partial] = {}
        self.results: list[Sql] = []
        """Each call's value, from a row of states."""
        self.stale: list[Sql] = []
        """Aggregates over rows of states, which are true if merging them gives a wrong state."""
        self.rounds = False
        """Whether removing a row and adding it back can leave a trace."""
        self.has_rows = sql("{} > 0", _total(self._sum(sql("count(*)"), t.BIGINT)))

    @property
    def partials(self) -> list[Partial]:
        return list(self._partials.values())

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(partial.column for partial in self.partials)

    def earlier_columns(self, types: Sequence[str]) -> list[Column] | None:
        """Which columns were stored with these types, before their arguments were widened.

        Only a floating-point sum is followed by its wear. None if they cannot be these states.
        """
        found: list[Column] = []
        for partial in self.partials:
            was_exact = types[len(found) - 1 : len(found)] != [str(t.DOUBLE)]
            if not (partial.only_from == REMOVED and was_exact):
                found.append(partial.column)
        return found if len(found) == len(types) else None

    def add(self, call: Aggregation) -> bool:
        """False if the call has no partial state."""
        value = call.value
        if call.function in ("min", "bool_and", "max", "bool_or") and _is_ordered(value.type):
            self.results.append(self._extreme(call))
        elif call.distinct:
            if not (self._counts_distinct and call.function == "count" and _is_plain(call)):
                return False
            state = self._name(value.sql)
            self._keep(value.sql, t.BIGINT, _total(state), only_from=STORED)
            self.distinct[self._partials[value.sql].column] = call
            self.results.append(state)
        elif call.function in ("count", "count_if"):
            self.results.append(self._sum(value.sql, t.BIGINT))
        elif call.function in ("sum", "avg") and _total_type(call.arguments[0].type):
            self.results.append(self._sum_or_average(call))
        else:
            return False
        return True

    def _extreme(self, call: Aggregation) -> Sql:
        greatest = call.function in ("max", "bool_or")
        function, reaches = (sql("max"), sql(">=")) if greatest else (sql("min"), sql("<="))
        state = self._name(call.value.sql)

        def among(signs: Sql) -> Sql:
            return sql("{}({}) FILTER ({} {})", function, state, SIGN, signs)

        lost, stored, gained = (among(sql("= {}", sign)) for sign in (REMOVED, STORED, ADDED))
        self._keep(call.value.sql, call.value.type, among(sql("<> {}", REMOVED)))
        stale = "{0} {r} {1} AND ({2} {r} {1}) IS NOT TRUE"
        self.stale.append(sql(stale, lost, stored, gained, r=reaches))
        return state

    def _sum_or_average(self, call: Aggregation) -> Sql:
        [argument] = call.arguments
        where = sql(" FILTER (WHERE {})", call.where.sql) if call.where else sql("")
        total_type = _total_type(argument.type)
        assert total_type
        count = self._sum(sql("count({}){}", argument.sql, where), t.BIGINT)
        total = self._sum(sql("sum({}){}", argument.sql, where), total_type)
        if total_type == t.DOUBLE:
            self._limit_drift(sql("sum(abs({})){}", argument.sql, where), total, count)
        elif argument.type in t.INTEGRAL:
            total = sql("CAST({} AS HUGEINT)", total)
        total = sql("(CASE WHEN {} > 0 THEN {} END)", count, total)
        if call.function == "sum":
            return finish_sum(total, call.value.type)
        return finish_average(total, count, argument.type, call.value.type)

    def _limit_drift(self, magnitude: Sql, total: Sql, count: Sql) -> None:
        """Adding to a floating-point sum is one more order of adding it up, as good as any.

        Subtracting leaves behind the rounding of what is gone. `wear` bounds that: it is the
        magnitude of all that was subtracted, and a little for each time. A sum that is no longer
        above it is added up afresh, and so is one that holds NaN or an infinity.
        """
        self.rounds = True
        wear = self._name(magnitude)
        subtracts = sql("sum({}) FILTER ({} = {}) > 0", count, SIGN, REMOVED)
        worn = sql(
            "(coalesce(sum({}), 0) + CASE WHEN {} THEN abs({}) / {} ELSE 0 END)",
            *(wear, subtracts, _total(total), _MOST_SUBTRACTIONS),
        )
        self._keep(magnitude, t.DOUBLE, worn, only_from=REMOVED)
        self.stale.append(
            sql(
                "{} AND ({} < {} OR NOT isfinite({total}) OR {} > abs({total}))",
                *(subtracts, _total(count), LARGE_GROUP, worn),
                total=_total(total),
            )
        )

    def _sum(self, gather: Sql, data_type: t.DataType) -> Sql:
        state = self._name(gather)
        self._keep(gather, data_type, _total(state))
        return state

    def _name(self, gather: Sql) -> Sql:
        known = self._partials.get(gather)
        return known.column.id if known else sql("state_{}", len(self._partials))

    def _keep(
        self, gather: Sql, data_type: t.DataType, merge: Sql, only_from: int | None = None
    ) -> None:
        name = self._name(gather)
        self._partials[gather] = Partial(Column(name, name, data_type), gather, merge, only_from)


@lru_cache(maxsize=1024)
def states_of(node: Aggregate, counts_distinct: bool = False) -> States | None:
    """None if any of the operator's calls has no partial state."""
    states = States(counts_distinct)
    return states if all(states.add(call) for call in node.aggregations) else None


def _total(state: Sql) -> Sql:
    return sql("sum(CASE WHEN {0} = {1} THEN -{2} ELSE {2} END)", SIGN, REMOVED, state)


def _total_type(argument: t.DataType) -> t.DataType | None:
    if isinstance(argument, t.DecimalType):
        return t.DecimalType(38, argument.scale)
    if argument in t.INTEGRAL:
        return t.DecimalType(38, 0)
    return t.DOUBLE if argument in t.FLOATING else None


def _is_plain(call: Aggregation) -> bool:
    """Whether it has one argument, whose values GROUP BY and DISTINCT tell apart alike."""
    return len(call.arguments) == 1 and _is_ordered(call.arguments[0].type)


def _is_ordered(data_type: t.DataType) -> bool:
    """Whether DuckDB is sure to order its values as Spark does."""
    return isinstance(data_type, t.Primitive | t.DecimalType)
