"""`window()` and `session_window()`, which add a column of that name before grouping."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import tree
from freshness_assets.compiler.event_time import event_times, is_event_time
from freshness_assets.compiler.functions import time_windows
from freshness_assets.compiler.plan import Filter, Node, Scalar, TimeWindow, extend, reference
from freshness_assets.compiler.resolution import aggregations, generation, grouping
from freshness_assets.compiler.resolution.environment import located
from freshness_assets.compiler.resolution.scopes import (
    PlannedRelation,
    Resolved,
    Scope,
    ScopeColumn,
)
from freshness_assets.compiler.scalars import registry
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder


def with_time_window(
    select: tree.Select, source: PlannedRelation, binder: Binder
) -> PlannedRelation:
    """The rows whose time is not NULL, each with the span or spans that it falls in."""
    roots = [*select.items, *filter(None, [select.group])]
    written = [call for root in roots for call in _windows_in(root)]
    if not written:
        return source
    call = written[0]
    try:
        if len({(c.name, *map(binder.bind, c.arguments)) for c in written}) > 1:
            raise DefinitionError("A query can group by only one window of time.")
        node = _with_spans(call, select, source.node, binder)
    except DefinitionError as error:
        raise located(error, call.at) from None
    others = tuple(entry for entry in source.scope.entries if entry.name.lower() != call.name)
    window = ScopeColumn(call.name, reference(node.columns[-1]), hidden="metadata")
    return PlannedRelation(node, Scope((*others, window)))


def _windows_in(root: tree.Syntax) -> list[tree.Call]:
    nodes = aggregations.outside_subqueries(root)
    return [n for n in nodes if isinstance(n, tree.Call) and n.name in time_windows.PARAMETERS]


def _with_spans(call: tree.Call, select: tree.Select, node: Node, binder: Binder) -> Node:
    given = [binder.bind(argument) for argument in call.arguments]
    if given and isinstance(given[0].type, t.StructType):
        given[0] = time_windows.last_instant(given[0])
    parameters = time_windows.PARAMETERS[call.name]
    time, *lengths = registry.bind(call.name, parameters, given, binder.env.context)
    assert isinstance(time, Scalar) and binder.pending
    node = binder.pending.provide(node, [time])
    node = Filter(node.columns, node, (binder.call("isnotnull", time),))
    if call.name == "window":
        keys, row_end, spans = [], None, time_windows.spans(time, lengths)
    else:
        keys, row_end = _other_keys(select, call, binder), time_windows.later(time, lengths)
        spans = _sessions(time, lengths, keys, call, binder)
    rows: Node
    if isinstance(spans.type, t.ArrayType):
        rows = generation.Generation.of_rows(spans, binder.env).over(node, binder.pending)
    else:
        rows = binder.pending.provide(node, [spans])
        rows = extend(rows, {binder.env.column(call.name, spans.type): spans})
    if not is_event_time(time, event_times(node)):
        return rows
    passed, made = tuple(map(reference, rows.columns)), frozenset(rows.columns) - set(node.columns)
    return TimeWindow(rows.columns, rows, passed, rows.columns[-1], made, row_end, tuple(keys))


def _other_keys(select: tree.Select, call: tree.Call, binder: Binder) -> list[Scalar]:
    group = select.group
    if group is None or group.sets or call not in group.keys:
        raise DefinitionError("session_window() must be one of the keys listed in GROUP BY.")
    others = replace(group, keys=tuple(key for key in group.keys if key != call))
    return grouping.Grouping.of(others, select.items, binder).values


def _sessions(
    time: Scalar, gap: Sequence[object], keys: Sequence[Scalar], call: tree.Call, binder: Binder
) -> Scalar:
    """A row opens a session if the one before is more than the gap away. Sessions are numbered."""
    at, binder = call.at, replace(binder, windows={})

    def over(name: str, value: Scalar, partition: Sequence[Scalar], *order: Scalar) -> Scalar:
        spec = tree.WindowSpec(
            at,
            partition=tuple(Resolved(at, "", key) for key in partition),
            order=tuple(tree.Ordering(at, Resolved(at, "", key), False, True) for key in order),
        )
        return binder.bind(tree.Call(at, (name,), (Resolved(at, "", value),), over=spec))

    previous_end = over("lag", time_windows.later(time, gap), keys, time)
    session = [*keys, over("count_if", binder.call(">", time, previous_end), keys, time)]
    end = time_windows.later(over("max", time, session), gap)
    return time_windows.span(over("min", time, session), end)
