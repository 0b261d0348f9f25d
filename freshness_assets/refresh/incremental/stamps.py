"""Sets a view's `current_timestamp()` columns aside, so that its other columns can be patched.

A row gets its stamps when it is written, and keeps them for as long as the rest of it stays.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from freshness_assets.compiler.plan import (
    Column,
    Join,
    Node,
    Projection,
    Recursion,
    Scalar,
    UnionAll,
    Volatility,
)
from freshness_assets.compiler.traversal import walk, with_inputs
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.planning import ViewPlan

_Origins = dict[Column, Scalar]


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
    """The plan as it is, unless each stamp has one value in all rows, and nothing else reads it."""
    root = plan.node
    rest = tuple(column for column in root.columns if column not in plan.stamps)
    is_read = keeps_dropped_rows or plan.stamps & plan.checks.reads
    recurs = any(isinstance(node, Recursion) for node in walk(root))
    if not plan.stamps or not rest or is_read or recurs or Volatility.TIME in plan.volatility:
        return Unstamped(root, {}, root.columns)
    origins: _Origins = {}
    stamps = {}
    for column in plan.stamps:
        found = _origins(root, column)
        if not found or len({value.sql for value in found.values()}) > 1:
            return Unstamped(root, {}, root.columns)
        origins |= found
        stamps[column] = next(iter(found.values()))
    node = Projection(rest, _blanked(root, origins), bags.references(rest))
    return Unstamped(node, stamps, root.columns)


def _origins(node: Node, column: Column) -> _Origins | None:
    """The projections' columns where a stamp is made. None if some rows have another value."""
    position = node.columns.index(column)
    if isinstance(node, Projection):
        value = node.values[position]
        if value.column:
            return (
                _origins(node.input, value.column) if value.column in node.input.columns else None
            )
        return {column: value} if value.volatility == Volatility.TIME and not value.reads else None
    if isinstance(node, UnionAll):
        parts = [_origins(branch, branch.columns[position]) for branch in node.branches]
        return {c: v for part in parts if part for c, v in part.items()} if all(parts) else None
    # An outer join gives NULL for the columns of a side that has no partner.
    kind = node.kind if isinstance(node, Join) else None
    sources = () if kind == "full" else node.inputs[: 2 if kind == "inner" else 1]
    return next((_origins(s, column) for s in sources if column in s.columns), None)


def _blanked(node: Node, origins: _Origins) -> Node:
    node = with_inputs(node, [_blanked(source, origins) for source in node.inputs])
    if not isinstance(node, Projection):
        return node
    values = (
        Scalar(cast(sql("NULL"), column.type), column.type) if column in origins else value
        for column, value in zip(node.columns, node.values, strict=True)
    )
    return replace(node, values=tuple(values))
