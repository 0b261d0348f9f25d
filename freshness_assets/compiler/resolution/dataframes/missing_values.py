"""`fillna`, `dropna` and `replace`. To the first two, NaN is as missing as NULL."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.compiler import frame_tree, plan, tree
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.resolution import expressions
from freshness_assets.compiler.resolution.dataframes import projections
from freshness_assets.compiler.resolution.dataframes.state import FrameColumn, PlannedFrame
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.scopes import ScopeColumn
from freshness_assets.compiler.scalars.casts import written_cast
from freshness_assets.compiler.scalars.expressions import build, derived
from freshness_assets.compiler.scalars.kinds import is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import joined, sql
from freshness_assets.problems import DefinitionError


def fill(step: frame_tree.FillStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    binder = expressions.Binder(env, frame.scope, "fillna")
    given = [binder.bind(value) for value in step.values]
    if step.by_name:
        fillers = dict(zip(_columns(step.columns, frame, binder), given, strict=True))
    else:
        chosen = _columns(step.columns, frame, binder)
        fillers = {each: given[0] for each in chosen if _same_kind(each.value.type, given[0].type)}

    def filled(entry: FrameColumn) -> FrameColumn:
        value = entry.value
        filler = written_cast(fillers[entry], value.type, False)
        template = "CASE WHEN {} THEN {} ELSE {} END"
        return FrameColumn(entry.name, build(value.type, template, _present(value), value, filler))

    shown = [filled(entry) if entry in fillers else entry for entry in frame.visible]
    return projections.computed(frame, shown, env)


def drop(step: frame_tree.DropNullsStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    binder = expressions.Binder(env, frame.scope, "dropna")
    conditions = [_present(value) for value in _chosen(step.columns, frame, binder)]
    if step.least is not None:
        count = joined((sql("CAST({} AS INTEGER)", each.sql) for each in conditions), " + ")
        conditions = [derived(sql("({} >= {})", count, step.least), t.BOOLEAN, conditions)]
    return replace(frame, node=plan.Filter(frame.node.columns, frame.node, tuple(conditions)))


def substitute(step: frame_tree.ReplaceStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    binder = expressions.Binder(env, frame.scope, "replace")
    pairs = [(binder.bind(old), binder.bind(new)) for old, new in step.pairs]
    chosen = _columns(step.columns, frame, binder)

    def replaced(entry: FrameColumn) -> FrameColumn:
        value = entry.value
        if not pairs or entry not in chosen or not _same_kind(value.type, pairs[0][0].type):
            return entry
        branches = [
            part
            for old, new in pairs
            for part in (binder.call("=", value, old), written_cast(new, value.type, False))
        ]
        return FrameColumn(entry.name, binder.call("case", *branches, value))

    return projections.computed(frame, list(map(replaced, frame.visible)), env)


def _chosen(
    names: Sequence[tree.Name], frame: PlannedFrame, binder: expressions.Binder
) -> list[Scalar]:
    if _means_all(names):
        return [entry.value for entry in frame.visible]
    return [binder.bind(name) for name in names]


def _columns(
    names: Sequence[tree.Name], frame: PlannedFrame, binder: expressions.Binder
) -> Sequence[ScopeColumn]:
    """Not their values, since a column and a copy of it have the same."""
    if _means_all(names):
        return frame.visible
    columns = []
    for name in names:
        binder.bind(name)
        found = binder.scope.find(name)
        if found is None or found[1]:
            raise DefinitionError(
                f'{binder.clause} takes whole columns, and "{".".join(name.parts)}" is none.\n'
                "Use withField."
            )
        columns.append(found[0])
    return columns


def _means_all(names: Sequence[tree.Name]) -> bool:
    return not names or [name.parts for name in names] == [("*",)]


def _same_kind(column: t.DataType, value: t.DataType) -> bool:
    return column == value or (is_numeric(column) and is_numeric(value))


def _present(value: Scalar) -> Scalar:
    if value.type in t.FLOATING:
        return build(t.BOOLEAN, "isnan({}) IS FALSE", value)
    return build(t.BOOLEAN, "{} IS NOT NULL", value)
