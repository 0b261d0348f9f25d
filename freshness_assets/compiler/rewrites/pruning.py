"""Drops the columns that nothing reads, down to the scans. Every node keeps at least one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch
from typing import TypeVar

from freshness_assets.compiler import plan
from freshness_assets.compiler.plan import Column, Node
from freshness_assets.compiler.scalars.kinds import is_atomic
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.traversal import outer_reads, reads_of, scalars_of, with_inputs
from freshness_assets.definitions import types as t

Needed = frozenset[Column]
T = TypeVar("T")


def prune_columns(root: Node) -> Node:
    return _pruned(root, frozenset(root.columns))


@singledispatch
def _pruned(node: Node, needed: Needed) -> Node:
    """An operator whose rows depend on every column of its inputs."""
    return with_inputs(node, [prune_columns(child) for child in node.inputs])


@_pruned.register
def _(node: plan.Scan, needed: Needed) -> Node:
    kept = tuple(column for column in node.columns if column in needed)
    return replace(node, columns=kept or (min(node.columns, key=_width),))


@_pruned.register
def _(node: plan.Projection, needed: Needed) -> Node:
    if isinstance(node, plan.Shared):
        return replace(node, input=prune_columns(node.input))  # Alike for all its readers.
    columns, values = _kept(node.columns, node.values, needed)
    if not columns:
        placeholder = Column(node.columns[-1].id, node.columns[-1].name, t.BOOLEAN)
        columns, values = (placeholder,), (constant(True),)
    below = _pruned(node.input, reads_of(values))
    is_identity = columns == tuple(value.column for value in values)
    return below if is_identity else plan.Projection(columns, below, values)


@_pruned.register
def _(node: plan.Watermark, needed: Needed) -> Node:
    return _passing(node, needed | {node.time})


@_pruned.register
def _(node: plan.TimeWindow, needed: Needed) -> Node:
    read = reads_of([*node.session_keys, *filter(None, [node.row_end])])
    return _passing(node, needed | read | {node.window})


@_pruned.register
def _(node: plan.Filter, needed: Needed) -> Node:
    below = _pruned(node.input, needed | reads_of(node.conditions))
    return replace(node, columns=below.columns, input=below)


@_pruned.register
def _(node: plan.Sort, needed: Needed) -> Node:
    below = _pruned(node.input, needed | reads_of(scalars_of(node)))
    kept = tuple(column for column in node.columns if column in needed)
    return replace(node, columns=kept or below.columns[:1], input=below)


@_pruned.register
def _(node: plan.Generate, needed: Needed) -> Node:
    below = _pruned(node.input, needed | node.rows.reads)
    passed = tuple(column for column in below.columns if column in needed)
    made = node.columns[-len(plan.row_fields(node.rows)) :]
    return replace(node, columns=(*passed, *made), input=below)


@_pruned.register
def _(node: plan.Join, needed: Needed) -> Node:
    left, right = (_pruned(side, needed | reads_of(node.conditions)) for side in node.inputs)
    columns = left.columns if node.kind in ("semi", "anti") else (*left.columns, *right.columns)
    return replace(node, columns=columns, left=left, right=right)


@_pruned.register
def _(node: plan.Apply, needed: Needed) -> Node:
    if node.kind in ("lateral", "lateral_outer"):
        subquery = _pruned(node.subquery, needed)
        added = subquery.columns
    elif node.columns[-1] in needed:
        wanted = () if node.kind == "exists" else node.subquery.columns
        subquery, added = _pruned(node.subquery, frozenset(wanted)), node.columns[-1:]
    else:
        return _pruned(node.input, needed)
    below = _pruned(node.input, needed | reads_of(node.probe) | outer_reads(subquery))
    return replace(node, columns=(*below.columns, *added), input=below, subquery=subquery)


@_pruned.register
def _(node: plan.Aggregate, needed: Needed) -> Node:
    start, end = len(node.keys), len(node.keys) + len(node.aggregations)
    columns, aggregations = _kept(node.columns[start:end], node.aggregations, needed)
    if not node.keys and not columns:
        columns, aggregations = node.columns[start:end][:1], node.aggregations[:1]
    node = replace(
        node,
        columns=(*node.columns[:start], *columns, *node.columns[end:]),
        aggregations=aggregations,
    )
    return replace(node, input=_pruned(node.input, reads_of(scalars_of(node))))


@_pruned.register
def _(node: plan.Window, needed: Needed) -> Node:
    columns, functions = _kept(node.columns[-len(node.functions) :], node.functions, needed)
    time = node.time.reads if isinstance(node, plan.FirstSeen) and node.time else frozenset()
    below = _pruned(node.input, needed | time | reads_of(functions))
    if not functions:
        return below
    return replace(node, columns=(*below.columns, *columns), input=below, functions=functions)


@_pruned.register
def _(node: plan.UnionAll, needed: Needed) -> Node:
    positions = [n for n, column in enumerate(node.columns) if column in needed]
    positions = positions or [node.columns.index(min(node.columns, key=_width))]
    branches = []
    for branch in node.branches:
        columns = tuple(branch.columns[n] for n in positions)
        below = _pruned(branch, frozenset(columns))
        if below.columns != columns:
            below = plan.Projection(columns, below, tuple(map(plan.reference, columns)))
        branches.append(below)
    return plan.UnionAll(tuple(node.columns[n] for n in positions), tuple(branches))


def _passing(node: plan.Projection, needed: Needed) -> Node:
    """A projection that only marks its rows, and so must stay."""
    columns, values = _kept(node.columns, node.values, needed)
    return replace(
        node, columns=columns, values=values, input=_pruned(node.input, frozenset(columns))
    )


def _kept(
    columns: Sequence[Column], values: Sequence[T], needed: Needed
) -> tuple[tuple[Column, ...], tuple[T, ...]]:
    positions = [n for n, column in enumerate(columns) if column in needed]
    return tuple(columns[n] for n in positions), tuple(values[n] for n in positions)


def _width(column: Column) -> int:
    """A rank for choosing a column that is only there to count rows."""
    return 2 if not is_atomic(column.type) else int(column.type in (t.STRING, t.BINARY, t.VARIANT))
