"""The steps that aggregate and reshape."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.frame_tree import rewritten
from freshness_assets.compiler.plan import extend, reference
from freshness_assets.compiler.resolution import (
    aggregations,
    expressions,
    naming,
    pivots,
    selects,
    stars,
)
from freshness_assets.compiler.resolution.dataframes import names, projections
from freshness_assets.compiler.resolution.dataframes.references import (
    resolved,
    select_list,
    settled,
)
from freshness_assets.compiler.resolution.dataframes.state import FrameColumn, Planned, PlannedFrame
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.scopes import PlannedRelation, Resolved, Scope
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_FOLLOW_ROW_ORDER = (
    *("first", "first_value", "any_value", "last", "last_value"),
    *("collect_list", "array_agg", "listagg", "string_agg"),
)


def select(step: frame_tree.SelectStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    if any(map(aggregations.has_aggregate, step.items)):
        return aggregate(frame_tree.AggregateStep(step.at, (), step.items), frame, env)
    return projections.project(frame, _shown(step.items, frame, env), step.at, env)


def aggregate(
    step: frame_tree.AggregateStep, frame: PlannedFrame, env: Environment
) -> PlannedFrame:
    frame = _with_copies_apart(frame, env) if step.sets else frame
    at, keys = step.at, _written_out(step.keys, frame, env)
    values = [_in_order(v, frame) for v in _shown((*step.values, *step.unshown), frame, env)]
    grouped = [_as_key(key, position) for position, key in enumerate(keys)]
    sets = tuple(tuple(grouped[n] for n in chosen) for chosen in step.sets) if step.sets else None
    group = tree.GroupBy(at, tuple(grouped), sets)
    query = tree.Select(at, (*keys, *values), Planned(at, frame.relation), group=group)
    node = selects.plan_select(query, None, env)
    entries = [FrameColumn(column.name, reference(column)) for column in node.columns]
    entries[: len(keys)] = _as_keys(keys, entries, frame)
    width = len(entries) - len(step.unshown)
    return PlannedFrame(node, tuple(entries[:width]), (tuple(entries[width:]),), marks=frame.marks)


def pivot(step: frame_tree.PivotStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    """SQL's PIVOT groups by the columns that it does not name, so it is shown only the keys."""

    def pinned(node: tree.Syntax) -> tree.Syntax | None:
        return resolved(node, frame.scope) if isinstance(node, tree.Name) else None

    keys = _written_out(step.keys, frame, env)
    values = tuple(
        rewritten(_in_order(_named(value), frame), pinned)
        for value in _shown(step.values, frame, env)
    )
    column = rewritten(settled(step.column, frame), pinned)
    keyed = projections.project(frame, keys, step.at, env)
    source = PlannedRelation(keyed.node, Scope(tuple(keyed.visible)))
    syntax = tree.Pivot(step.at, Planned(step.at, source), values, (column,), step.labels)
    result = PlannedFrame.of(pivots.plan_pivot(syntax, source, env))
    entries = (*_as_keys(keys, result.entries, frame), *result.entries[len(keys) :])
    return replace(result, entries=entries, marks=frame.marks)


def unpivot(step: frame_tree.UnpivotStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    at, keys = step.at, _written_out(step.keys, frame, env)
    if step.values is None:
        kept = {naming.column_name(key).lower() for key in keys}
        values: list[tree.Expression] = [
            entry.syntax(at) for entry in frame.visible if entry.name.lower() not in kept
        ]
    else:
        values = _written_out(step.values, frame, env)
    if not values:
        raise DefinitionError("unpivot needs at least one column of values.")
    rows = tuple(
        tree.Call(
            at,
            ("struct",),
            (
                tree.Aliased(at, tree.Literal(at, naming.column_name(v), t.STRING), ("label",)),
                tree.Aliased(at, naming.unaliased(v), ("value",)),
            ),
        )
        for v in values
    )
    made = tree.Call(at, ("inline",), (tree.Call(at, ("array",), rows),))
    named = tree.Aliased(at, made, (step.label_name, step.value_name))
    return projections.project(frame, [*keys, named], at, env)


def _with_copies_apart(frame: PlannedFrame, env: Environment) -> PlannedFrame:
    """A grouping set may hold a column and leave out its copy, so each needs a value of its own."""
    entries, added = list(frame.entries), {}
    for position, entry in enumerate(frame.entries):
        if not entry.hidden and any(e.value == entry.value for e in frame.entries[:position]):
            column = env.column(entry.name, entry.value.type)
            added[column], entries[position] = entry.value, replace(entry, value=reference(column))
    return (
        replace(frame, node=extend(frame.node, added), entries=tuple(entries)) if added else frame
    )


def _shown(
    items: Sequence[tree.Expression], frame: PlannedFrame, env: Environment
) -> list[tree.Expression]:
    binder = expressions.Binder(env, frame.scope, "this step")
    return [names.named(item, binder) for item in select_list(items, frame)]


def _written_out(
    items: Sequence[tree.Expression], frame: PlannedFrame, env: Environment
) -> list[tree.Expression]:
    return stars.expanded(_shown(items, frame, env), expressions.Binder(env, frame.scope, "keys"))


def _as_key(item: tree.Expression, position: int) -> tree.Expression:
    """In GROUP BY a number is a position, so a constant key is given by its own."""
    key = naming.unaliased(item)
    return tree.Literal(key.at, position + 1, t.INT) if isinstance(key, tree.Literal) else key


def _as_keys(
    keys: Sequence[tree.Expression], outputs: Sequence[FrameColumn], frame: PlannedFrame
) -> list[FrameColumn]:
    """A column that is grouped by keeps its table's alias, and stays the column of its frames."""
    found = []
    for key, output in zip(keys, outputs, strict=False):
        source = resolved(key, frame.scope) if isinstance(key, tree.Name) else key
        if isinstance(source, Resolved):
            output = replace(frame.passed_on(output.name, source.value), value=output.value)
        found.append(output)
    return found


def _named(item: tree.Expression) -> tree.Aliased:
    if isinstance(item, tree.Aliased):
        return item
    return tree.Aliased(item.at, item, (naming.column_name(item),))


def _in_order(item: tree.Expression, frame: PlannedFrame) -> tree.Expression:
    """After `orderBy`, `first` and `collect_list` see the rows in that order."""

    def change(node: tree.Syntax) -> tree.Syntax | None:
        if isinstance(node, tree.Relation):
            return node
        if not isinstance(node, tree.Call) or node.name not in _FOLLOW_ROW_ORDER:
            return None
        if node.over or node.within_group or node.distinct:
            return None
        return replace(frame_tree.SortedCall(**vars(node)), within_group=frame.orderings(node.at))

    ordered = rewritten(item, change) if frame.order else item
    return item if ordered == item else replace(_named(item), value=naming.unaliased(ordered))
