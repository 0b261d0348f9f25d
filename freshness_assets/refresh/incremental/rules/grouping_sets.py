"""GROUPING SETS, ROLLUP and CUBE, as the UNION ALL of one plain aggregate to a set."""

from functools import lru_cache

from freshness_assets.compiler.plan import Aggregate, Node, Projection, Scalar, UnionAll, reference
from freshness_assets.duck.text import literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.refresh.incremental.bags import references


@lru_cache(maxsize=256)
def expanded(node: Aggregate) -> Node:
    return UnionAll(node.columns, tuple(_branch(node, s) for s in node.grouping_sets or ()))


def _branch(node: Aggregate, grouped: tuple[int, ...]) -> Node:
    count = len(node.keys)
    keys, results, marker = node.columns[:count], node.columns[count:-1], node.columns[-1]
    positions = sorted(set(grouped))
    bits = sum(1 << (count - 1 - n) for n in range(count) if n not in positions)
    # The set's number is a key too, so that an empty input gives no row even for the set ().
    number = Scalar(cast(literal(bits), marker.type), marker.type)
    aggregate = Aggregate(
        (*(keys[n] for n in positions), marker, *results),
        node.input,
        (*(node.keys[n] for n in positions), number),
        node.aggregations,
    )
    values = (
        reference(column) if n in positions else Scalar(cast(sql("NULL"), column.type), column.type)
        for n, column in enumerate(keys)
    )
    return Projection(node.columns, aggregate, (*values, *references(results), reference(marker)))
