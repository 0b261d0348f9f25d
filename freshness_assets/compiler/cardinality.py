"""How many rows an operator can give at most, whatever its sources hold."""

from dataclasses import replace
from math import inf

from freshness_assets.compiler import plan
from freshness_assets.compiler.plan import Node
from freshness_assets.compiler.traversal import with_inputs
from freshness_assets.duck.text import sql


def max_rows(node: Node) -> float:
    """Infinite where the plan sets no bound."""
    match node:
        case plan.Aggregate():
            sets = (node.keys,) if node.grouping_sets is None else node.grouping_sets
            return sum(max_rows(node.input) if keys else 1 for keys in sets)
        case plan.Sort():
            after_offset = max(max_rows(node.input) - node.offset, 0)
            return after_offset if node.limit is None else min(after_offset, node.limit)
        case plan.Join(kind="semi" | "anti") | plan.SetOperation():
            return max_rows(node.left)
        case plan.Join():
            return _joined(node.left, node.right) + (node.kind == "full" and max_rows(node.right))
        case plan.Apply(kind="lateral" | "lateral_outer"):
            return _joined(node.input, node.subquery)
        case plan.Projection() | plan.Filter() | plan.Window() | plan.Apply():
            return max_rows(node.input)
        case plan.UnionAll():
            return sum(map(max_rows, node.branches))
        case plan.Values(columns=(column,)) if node.select == sql("SELECT TRUE AS {}", column.id):
            return 1  # A query without FROM.
    return inf


def _joined(left: Node, right: Node) -> float:
    """A side without rows counts as one row, as an outer join pads it."""
    return max(max_rows(left), 1) * max(max_rows(right), 1)


def without_idle_limits(node: Node) -> Node:
    """The same rows, without each LIMIT that has no more rows below it than it lets through."""
    inputs = tuple(map(without_idle_limits, node.inputs))
    if inputs != node.inputs:
        node = with_inputs(node, inputs)
    if isinstance(node, plan.Sort) and node.limit is not None:
        return replace(node, limit=None) if max_rows(node.input) <= node.limit else node
    return node
