"""Moves conditions down into joins and towards the scans.

These are moves that Spark makes too, and conditions that end up together keep their order, so
an expression meets no row that would have been kept from it on Databricks.
"""

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.compiler.event_time import watermarks_in
from freshness_assets.compiler.plan import (
    Apply,
    Filter,
    Generate,
    Join,
    Node,
    Projection,
    Scalar,
    Volatility,
    Watermark,
)
from freshness_assets.compiler.rewrites.semi_joins import as_join
from freshness_assets.compiler.traversal import with_inputs


def push_conditions(node: Node, conditions: Sequence[Scalar] = ()) -> Node:
    """`node` filtered by `conditions`. The columns of a join may change their order."""
    match node:
        case Filter() if not any(map(_is_random, node.conditions)):
            return push_conditions(node.input, [*node.conditions, *conditions])
        case Join(kind="inner") if not any(map(_is_random, node.conditions)):
            return _inner_joins(node, conditions)
        case Join():
            return _other_join(node, conditions)
        case Watermark():
            # A row that is filtered out by another column does not move the watermark.
            below = [c for c in _split(conditions, node)[0] if node.time not in c.reads]
            above = [condition for condition in conditions if condition not in below]
            return _filtered(replace(node, input=push_conditions(node.input, below)), above)
        case Projection() if conditions and type(node) is Projection and watermarks_in(node):
            below, above = _split(conditions, node.input)
            return _filtered(replace(node, input=push_conditions(node.input, below)), above)
        case Apply() | Generate():
            below, above = _split(conditions, node.input)
            inputs = [push_conditions(node.input, below), *map(push_conditions, node.inputs[1:])]
            return _filtered_or_joined(with_inputs(node, inputs), above)
    return _filtered(with_inputs(node, [push_conditions(n) for n in node.inputs]), conditions)


def _inner_joins(root: Join, conditions: Sequence[Scalar]) -> Node:
    """Joins each table as soon as an equality ties it to those before, whatever FROM's order."""
    tables: list[Node] = []
    node: Node = root
    while isinstance(node, Join) and node.kind == "inner":
        if any(map(_is_random, node.conditions)):
            break
        tables.insert(0, node.right)
        conditions, node = [*node.conditions, *conditions], node.left
    own, conditions = _split(conditions, node)
    result = push_conditions(node, own)
    while tables:
        table = next((n for n in tables if _are_tied(result, n, conditions)), tables[0])
        tables.remove(table)
        own, conditions = _split(conditions, table)
        columns = (*result.columns, *table.columns)
        join = Join(columns, result, push_conditions(table, own), "inner", ())
        own, conditions = _split(conditions, join)
        result = replace(join, conditions=tuple(own))
    return _filtered(result, conditions)


def _other_join(join: Join, conditions: Sequence[Scalar]) -> Node:
    left: Sequence[Scalar] = ()
    right: Sequence[Scalar] = ()
    on: Sequence[Scalar] = join.conditions
    if join.kind in ("left", "semi", "anti"):
        left, conditions = _split(conditions, join.left)
        right, on = _split(on, join.right)
    inputs = push_conditions(join.left, left), push_conditions(join.right, right)
    return _filtered(replace(with_inputs(join, inputs), conditions=tuple(on)), conditions)


def _split(conditions: Sequence[Scalar], part: Node) -> tuple[list[Scalar], list[Scalar]]:
    """Those that read only columns of `part`, and the rest.

    A condition on an enclosing query's columns stays where it is, above the joins.
    """
    available = frozenset(part.columns)
    movable: list[Scalar] = []
    rest: list[Scalar] = []
    for condition in conditions:
        moves = condition.reads <= available and not _is_random(condition)
        (movable if moves else rest).append(condition)
    return movable, rest


def _are_tied(left: Node, right: Node, conditions: Sequence[Scalar]) -> bool:
    ours, theirs = frozenset(left.columns), frozenset(right.columns)
    sides = [condition.equality for condition in conditions if condition.equality]
    return any(
        a.reads and b.reads and a.reads <= ours and b.reads <= theirs
        for pair in sides
        for a, b in (pair, pair[::-1])
    )


def _filtered_or_joined(node: Apply | Generate, conditions: Sequence[Scalar]) -> Node:
    for condition in conditions:
        if isinstance(node, Apply) and (join := as_join(node, condition)):
            return _filtered(join, [other for other in conditions if other is not condition])
    return _filtered(node, conditions)


def _filtered(node: Node, conditions: Sequence[Scalar]) -> Node:
    return Filter(node.columns, node, tuple(conditions)) if conditions else node


def _is_random(condition: Scalar) -> bool:
    return Volatility.RANDOM in condition.volatility
