"""GROUP BY with `count(DISTINCT x)`, which counts the rows of a stored `DISTINCT key, x`.

count_new(g) = count_old(g) + |pairs that came to g| - |pairs that left g|
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from freshness_assets.compiler.plan import Aggregate, Aggregation, Column, Scalar
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Side
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.rules.aggregate import Merged
from freshness_assets.refresh.incremental.rules.partials import ADDED, REMOVED, STORED, States
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.workspace import Workspace


class DistinctCounts(Merged):
    """`pairs` has an operator for each of `pair_nodes`."""

    method = "merges the changed rows into stored partial states and distinct values"

    def __init__(
        self,
        work: Workspace,
        node: Aggregate,
        source: Operator,
        states: States,
        previous: Store,
        pairs: Sequence[Operator],
    ) -> None:
        super().__init__(work, node, source, states, previous)
        self.pairs = dict(zip(states.distinct, pairs, strict=True))

    def _build(self) -> Store:
        """The pairs are stored anyway, and counting them spares finding them twice."""
        parts = [self._gather(self.source.rows(Side.NEW), ADDED)]
        for column, pairs in self.pairs.items():
            parts.append(self._counted(column, pairs, pairs.rows(Side.NEW)))
        signed = bags.union(self._signed(part, STORED) for part in parts)
        assert signed
        return self.previous.replaced(None, self._repair(self._merge(signed), may_be_stale=False))

    def _deltas(self) -> Iterator[Sql]:
        yield from super()._deltas()
        for column, pairs in self.pairs.items():
            for rows, sign in ((pairs.change.added, ADDED), (pairs.change.removed, REMOVED)):
                if rows:
                    yield self._signed(self._counted(column, pairs, rows), sign)

    def _counted(self, state: Column, pairs: Operator, rows: Sql | None) -> Sql:
        """Rows of states, in which all but `state` are NULL and so change nothing."""
        *key, value = pairs.columns
        values = [sql("{} AS {}", a.id, b.id) for a, b in zip(key, self.key_columns, strict=True)]
        for column in self.states.columns:
            count = sql("count({})", value.id) if column == state else sql("NULL")
            values.append(sql("{} AS {}", cast(count, column.type), column.id))
        rows = bags.or_empty(rows, pairs.columns)
        return sql("SELECT {} FROM ({}) GROUP BY {}", joined(values), rows, self._positions)


@lru_cache(maxsize=256)
def pair_nodes(node: Aggregate, states: States) -> list[Aggregate]:
    """For each distinct count, the DISTINCT of the group's key and the counted value."""
    nodes = []
    for call in states.distinct.values():
        key = (*node.keys, _counted_value(call))
        columns = (Column(sql("pair_{}", n), f"pair_{n}", v.type) for n, v in enumerate(key))
        nodes.append(Aggregate(tuple(columns), node.input, key, ()))
    return nodes


def _counted_value(call: Aggregation) -> Scalar:
    [value] = call.arguments
    if call.where is None:
        return value
    chosen = sql("(CASE WHEN {} THEN {} END)", call.where.sql, value.sql)
    return Scalar(chosen, value.type, value.reads | call.where.reads)
