"""Sets a view's `current_timestamp()` columns aside, so that its other columns can be patched.

A row gets its stamps when it is written, and keeps them for as long as the rest of it stays.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from freshness_assets.compiler.plan import Column, Node, Projection, Recursion, Scalar, Volatility
from freshness_assets.compiler.traversal import walk, with_inputs
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.refresh.clock import Origins, stamp_origins
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.planning import ViewPlan


@dataclass(frozen=True)
class Unstamped:
    node: Node
    """The view's plan without the columns in `stamps`."""
    stamps: Mapping[Column, Scalar]
    columns: tuple[Column, ...]
    """All the view's."""

    def stamped(self, rows: Sql) -> Sql:
        """Rows of `node` as rows of the view."""
        if not self.stamps:
            return rows
        values = (
            sql("{} AS {}", self.stamps[column].sql, column.id)
            if column in self.stamps
            else column.id
            for column in self.columns
        )
        return sql("SELECT {} FROM ({})", joined(values), rows)


@lru_cache(maxsize=1024)
def unstamped(plan: ViewPlan, keeps_dropped_rows: bool) -> Unstamped:
    """The plan as it is, unless it has stamps and nothing else reads them."""
    root = plan.node
    rest = tuple(column for column in root.columns if column not in plan.stamps)
    is_read = keeps_dropped_rows or plan.stamps & plan.checks.reads
    recurs = any(isinstance(node, Recursion) for node in walk(root))
    if not plan.stamps or not rest or is_read or recurs or Volatility.TIME in plan.volatility:
        return Unstamped(root, {}, root.columns)
    origins: Origins = {}
    stamps = {}
    for column in plan.stamps:
        found = stamp_origins(root, column)
        origins |= found
        stamps[column] = next(iter(found.values()))
    node = Projection(rest, _blanked(root, origins), bags.references(rest))
    return Unstamped(node, stamps, root.columns)


def _blanked(node: Node, origins: Origins) -> Node:
    node = with_inputs(node, [_blanked(source, origins) for source in node.inputs])
    if not isinstance(node, Projection):
        return node
    values = (
        Scalar(cast(sql("NULL"), column.type), column.type) if column in origins else value
        for column, value in zip(node.columns, node.values, strict=True)
    )
    return replace(node, values=tuple(values))
