"""Calls with OVER."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import tree
from freshness_assets.compiler.library import aggregates
from freshness_assets.compiler.parsing.calls import ROW_ID
from freshness_assets.compiler.plan import Scalar, SortKey, Volatility
from freshness_assets.compiler.reducers import ReducedRows
from freshness_assets.compiler.render import sort_key
from freshness_assets.compiler.resolution import aggregations, window_frames
from freshness_assets.compiler.scalars.collations import comparison_key
from freshness_assets.compiler.scalars.expressions import derived, volatile
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import joined, sql
from freshness_assets.problems import DefinitionError, did_you_mean

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder

_OF_WHOLE_PARTITIONS = ("median", "percentile_cont", "percentile_disc")


def bind_window(call: tree.Call, binder: Binder) -> Scalar:
    if binder.windows is None or binder.pending is None:
        advice = "\nPut the condition in QUALIFY." if binder.clause in ("WHERE", "HAVING") else ""
        raise DefinitionError(f"A window function cannot stand in {binder.clause}.{advice}")
    assert call.over
    spec, reducer = _complete(call.over, binder), aggregates()[call.name]
    if reducer.window_only and not spec.order and call.name != ROW_ID:
        raise DefinitionError(f"{call.name} needs an order.\nWrite OVER (ORDER BY …).")
    if spec.frame and not reducer.framed and not _is_running(spec.frame):
        raise DefinitionError(f"{call.name} takes no ROWS or RANGE frame.")
    is_listed = reducer.name == "listagg" and call.within_group
    is_whole = (call.name in _OF_WHOLE_PARTITIONS and binder.env.is_strict) or is_listed
    if (spec.order or spec.frame) and is_whole:
        raise DefinitionError(f"This {call.name} takes only PARTITION BY in its OVER (…).")
    if reducer.name == "listagg" and call.distinct:
        raise DefinitionError(f"{call.name} takes no DISTINCT together with OVER.")
    inner = replace(binder, variables={}, lambdas=0)
    pending = binder.pending

    def key_of(node: tree.Expression) -> Scalar:
        """DuckDB takes no random expression here."""
        value = inner.bind(node)
        return pending.computed(value) if Volatility.RANDOM in value.volatility else value

    partition = tuple(
        comparison_key(aggregations.require_orderable(key_of(node), "partition by", node))
        for node in spec.partition
    )
    order = [aggregations.sort_key(key, key_of(key.value)) for key in spec.order]
    over = _over(partition, order, spec.frame if reducer.framed else None, inner)
    value = aggregations.reduction(call, inner, ReducedRows(binder.env.context, over=over)).value
    return pending.windowed(value, partition)


def _complete(spec: tree.WindowSpec, binder: Binder) -> tree.WindowSpec:
    named = dict(binder.windows or {})
    while spec.base:
        if spec.base not in named:
            hint = did_you_mean(spec.base, named) or "\nDefine it in a WINDOW clause."
            raise DefinitionError(f'There is no window "{spec.base}".{hint}')
        base = named.pop(spec.base)
        if spec.partition or (spec.order and base.order) or (spec.frame and base.frame):
            raise DefinitionError(f'A window built on "{spec.base}" can only add what that lacks.')
        spec = replace(base, order=spec.order or base.order, frame=spec.frame or base.frame)
    return spec


def _is_running(frame: tree.Frame) -> bool:
    return frame.start == tree.Bound(frame.at, "preceding") and frame.end.side == "current"


def _over(
    partition: tuple[Scalar, ...], order: list[SortKey], frame: tree.Frame | None, binder: Binder
) -> Scalar:
    clauses = []
    if frame:
        frame_text, order = window_frames.frame_sql(
            frame, order, replace(binder, clause="A window's frame")
        )
    if partition:
        clauses.append(sql("PARTITION BY {}", joined(value.sql for value in partition)))
    if order:
        clauses.append(sql("ORDER BY {}", joined(map(sort_key, order))))
    if frame:
        clauses.append(frame_text)
    over = derived(joined(clauses, " "), t.VOID, [*partition, *(key.value for key in order)])
    return volatile(over, Volatility.ROW_ORDER) if frame and _splits_ties(frame) else over


def _splits_ties(frame: tree.Frame) -> bool:
    bounds = (frame.start, frame.end)
    return frame.unit == "rows" and any(b.offset or b.side == "current" for b in bounds)
