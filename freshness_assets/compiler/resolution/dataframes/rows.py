"""The steps that choose and order rows."""

from __future__ import annotations

from dataclasses import replace

from freshness_assets.compiler import frame_tree, plan, tree
from freshness_assets.compiler.event_time import event_times, watermarks_in
from freshness_assets.compiler.plan import Volatility
from freshness_assets.compiler.resolution import (
    aggregations,
    expressions,
    naming,
    queries,
    selects,
    watermarks,
)
from freshness_assets.compiler.resolution.dataframes.references import settled
from freshness_assets.compiler.resolution.dataframes.state import Planned, PlannedFrame
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.pending import Pending
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError


def output(frame: PlannedFrame, env: Environment) -> plan.Node:
    """A node whose columns are exactly the frame's."""
    if not frame.visible:
        raise DefinitionError("This DataFrame has no columns.")
    names, values = zip(*((entry.name, entry.value) for entry in frame.visible), strict=True)
    return queries.projected(frame.node, names, values, env)


def sorted_output(frame: PlannedFrame, env: Environment) -> plan.Node:
    if not frame.order or not frame.visible or isinstance(frame.node, plan.Sort):
        return output(frame, env)
    names = [*(entry.name for entry in frame.visible), *("" for _ in frame.order)]
    values = [*(entry.value for entry in frame.visible), *(key.value for key in frame.order)]
    node, width = queries.projected(frame.node, names, values, env), len(frame.visible)
    pairs = zip(frame.order, node.columns[width:], strict=True)
    keys = tuple(replace(key, value=plan.reference(column)) for key, column in pairs)
    return plan.Sort(node.columns[:width], node, keys)


def filter_rows(step: frame_tree.FilterStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    pending = Pending(env)
    binder = expressions.Binder(env, frame.scope, "filter", pending)
    conditions = binder.conditions(settled(step.condition, frame, looks_back=True))
    return replace(frame, node=selects.filtered(frame.node, conditions, pending))


def sort(step: frame_tree.SortStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    if frame.is_stream:
        raise DefinitionError("A stream cannot be sorted.\nSort in a materialized view over it.")
    pending = Pending(env)
    binder = expressions.Binder(env, frame.scope, "sort", pending, windows={})
    keys = []
    for ordering in settled(step.order, frame, looks_back=True):
        position = naming.ordinal(ordering.value, len(frame.visible), "orderBy")
        value = binder.bind(ordering.value) if position is None else frame.visible[position].value
        if Volatility.RANDOM in value.volatility:
            value = pending.computed(value)
        if not value.constant:
            keys.append(aggregations.sort_key(ordering, value))
    node = pending.provide(frame.node, [key.value for key in keys])
    if isinstance(node, plan.Sort):
        node = plan.extend(node, {})  # The order of a limit below is no longer the frame's.
    return replace(frame, node=node, order=tuple(keys))


def limit(step: frame_tree.LimitStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    if min(step.limit or 0, step.offset) < 0:
        raise DefinitionError("limit and offset cannot be negative.")
    node = frame.node
    if isinstance(node, plan.Sort) and node.limit is None and not step.offset:
        return replace(frame, node=replace(node, limit=step.limit))
    return replace(frame, node=plan.Sort(node.columns, node, frame.order, step.limit, step.offset))


def watermark(
    step: frame_tree.WatermarkStep, frame: PlannedFrame, env: Environment
) -> PlannedFrame:
    time = expressions.Binder(env, frame.scope, "withWatermark").bind(step.time)
    return replace(frame, node=watermarks.watermarked(frame.node, time, step.delay, env))


def deduplicate(
    step: frame_tree.DeduplicateStep, frame: PlannedFrame, env: Environment
) -> PlannedFrame:
    """Of the rows with one key, the first stays: by the frame's order, if it has one."""
    keys = frame.visible
    if step.keys is not None:
        keys = [entry for name in step.keys for entry in frame.named(name)]
    times, within = event_times(frame.node), None
    time = next((e.value for e in (*keys, *frame.visible) if e.value.column in times), None)
    if isinstance(step, frame_tree.DeduplicateWithinWatermarkStep):
        if time is None:
            raise DefinitionError(
                "dropDuplicatesWithinWatermark needs a stream that has its event time column.\n"
                "Call withWatermark before it, or use dropDuplicates."
            )
        within = max(mark.delay for mark in watermarks_in(frame.node))
    if set(keys) == set(frame.visible) and not frame.is_stream:
        return _distinct(step, frame, env)
    at, pending = step.at, Pending(env)
    any_order = tree.Ordering(at, tree.Literal(at, True, t.BOOLEAN), False, True)
    spec = tree.WindowSpec(
        at, None, tuple(key.syntax(at) for key in keys), frame.orderings(at) or (any_order,)
    )
    binder = expressions.Binder(env, frame.scope, "dropDuplicates", pending, windows={})
    number = binder.bind(tree.Call(at, ("row_number",), over=spec))
    window = pending.provide(frame.node, [number])
    assert isinstance(window, plan.Window)
    node = plan.FirstSeen(window.columns, window.input, window.partition, window.functions)
    node = replace(node, time=time, within=within)
    is_first = binder.call("=", number, constant(1))
    return replace(frame, node=plan.Filter(node.columns, node, (is_first,)))


def _distinct(step: frame_tree.Step, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    """The order lasts if it is by columns that do."""
    if any(entry.hidden == "join_key" for entry in frame.entries):
        result = _distinct_with_join_keys(step, frame, env)
    else:
        result = frame.continued_by(queries.distinct(output(frame, env), step, env))
    renewed = {old.value: new.value for old, new in zip(frame.visible, result.visible, strict=True)}
    if all(key.value in renewed for key in frame.order):
        order = tuple(replace(key, value=renewed[key.value]) for key in frame.order)
        return replace(result, order=order)
    return result


def _distinct_with_join_keys(
    step: frame_tree.Step, frame: PlannedFrame, env: Environment
) -> PlannedFrame:
    """The other side's copy of a join's key can still be read. If it is not, pruning drops it."""
    at, copies = step.at, [entry for entry in frame.entries if entry.hidden == "join_key"]
    keys = tuple(entry.syntax(at) for entry in frame.visible)
    kept = (tree.Call(at, ("max",), (entry.syntax(at),)) for entry in copies)
    source, group = Planned(at, frame.relation), tree.GroupBy(at, keys)
    node = selects.plan_select(tree.Select(at, (*keys, *kept), source, group=group), None, env)
    pairs = zip((*frame.visible, *copies), node.columns, strict=True)
    entries = tuple(replace(entry, value=plan.reference(column)) for entry, column in pairs)
    return PlannedFrame(node, entries, marks=frame.marks)
