"""The steps that take a second frame: joins and set operations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.compiler import frame_tree, plan, tree
from freshness_assets.compiler.resolution import expressions, joins, queries, subqueries
from freshness_assets.compiler.resolution.dataframes import chains, projections, values
from freshness_assets.compiler.resolution.dataframes.references import settled, with_outer_names
from freshness_assets.compiler.resolution.dataframes.state import FrameColumn, Planned, PlannedFrame
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError


def join(step: frame_tree.JoinStep, left: PlannedFrame, env: Environment) -> PlannedFrame:
    if step.lateral:
        inner = subqueries.correlated(expressions.Binder(env, left.scope, "lateralJoin"))
        right = chains.plan_chain(with_outer_names(step.right, left), inner)
    else:
        right = chains.plan_chain(step.right, env)
    marks = left.marks | right.marks
    both = PlannedFrame(left.node, (*left.entries, *right.entries), marks=marks)
    clause = tree.JoinClause(
        step.at,
        Planned(step.at, left.relation),
        Planned(step.at, right.relation),
        kind=step.kind,
        on=settled(step.on, both),
        using=step.using,
        lateral=step.lateral,
    )
    return replace(PlannedFrame.of(joins.plan_join(clause, env)), marks=marks)


def combine(step: frame_tree.SetStep, left: PlannedFrame, env: Environment) -> PlannedFrame:
    right = chains.plan_chain(step.right, env)
    if step.by_name:
        shape = _merged(_fields(left), _fields(right), step.allow_missing)
        left, right = (_shaped(side, shape, env) for side in (left, right))
    sides = (PlannedFrame(side.node, tuple(side.visible)) for side in (left, right))
    branches = tuple(Planned(step.at, side.relation) for side in sides)
    node = queries.plan_query(
        tree.Compound(step.at, step.kind, step.keep_duplicates, branches), env
    )
    return left.continued_by(_flattened(node))


def _flattened(node: plan.Node) -> plan.Node:
    """A union made in a loop is one operator, however many branches it has."""
    if (
        not isinstance(node, plan.UnionAll)
        or type(first := node.branches[0]) is not plan.Projection
    ):
        return node
    inner = first.input
    if isinstance(inner, plan.UnionAll) and first.values == tuple(
        map(plan.reference, inner.columns)
    ):
        return replace(node, branches=(*inner.branches, *node.branches[1:]))
    return node


def _fields(frame: PlannedFrame) -> list[t.Field]:
    fields = [t.Field(entry.name, entry.value.type) for entry in frame.visible]
    names = [field.name.lower() for field in fields]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise DefinitionError(f'unionByName finds two columns named "{repeated[0]}".\nDrop one.')
    return fields


def _merged(ours: Sequence[t.Field], theirs: Sequence[t.Field], allow_missing: bool) -> t.Schema:
    """Our fields, then those that only they have, at every depth."""
    others = {field.name.lower(): field for field in theirs}
    lone = {field.name.lower() for field in ours}.symmetric_difference(others)
    if lone and not allow_missing:
        raise DefinitionError(
            f"Only one side of unionByName has {', '.join(sorted(lone))}.\n"
            "Pass allowMissingColumns=True to fill the other with NULL."
        )

    def merged_type(a: t.DataType, b: t.DataType) -> t.DataType:
        if isinstance(a, t.StructType) and isinstance(b, t.StructType):
            return t.StructType(_merged(a.fields, b.fields, allow_missing))
        if isinstance(a, t.ArrayType) and isinstance(b, t.ArrayType):
            return t.ArrayType(merged_type(a.element, b.element))
        return a

    first = [
        t.Field(field.name, merged_type(field.type, others.pop(field.name.lower(), field).type))
        for field in ours
    ]
    return (*first, *others.values())


def _shaped(frame: PlannedFrame, shape: t.Schema, env: Environment) -> PlannedFrame:
    present = {entry.name.lower(): entry for entry in frame.visible}
    shown = [
        replace(entry, value=values.by_name(entry.value, field.type))
        if (entry := present.get(field.name.lower()))
        else FrameColumn(field.name, constant(None, field.type))
        for field in shape
    ]
    return projections.computed(frame, shown, env)
