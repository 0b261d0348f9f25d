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
from freshness_assets.compiler.resolution import aggregations
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import common_type
from freshness_assets.compiler.scalars.constants import fold
from freshness_assets.compiler.scalars.expressions import derived, volatile
from freshness_assets.compiler.scalars.kinds import DATETIMES, is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.problems import DefinitionError, did_you_mean

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder

_SIDES = {"preceding": sql("PRECEDING"), "following": sql("FOLLOWING")}
_OPPOSITES = {"preceding": "following", "following": "preceding"}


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
    inner = replace(binder, variables={}, lambdas=0)
    pending = binder.pending

    def key_of(node: tree.Expression) -> Scalar:
        """DuckDB takes no random expression here."""
        value = inner.bind(node)
        return pending.computed(value) if Volatility.RANDOM in value.volatility else value

    partition = tuple(
        aggregations.require_orderable(key_of(node), "partition by", node)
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
        frame_text, order = _frame(frame, order, replace(binder, clause="A window's frame"))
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


def _frame(frame: tree.Frame, order: list[SortKey], binder: Binder) -> tuple[Sql, list[SortKey]]:
    start, end = frame.start, frame.end
    if start == tree.Bound(frame.at, "following") or end == tree.Bound(frame.at, "preceding"):
        raise DefinitionError("This frame ends before it starts.", frame.at)
    if frame.unit == "rows":
        ends = [_rows_bound(bound, binder) for bound in (start, end)]
        return sql("ROWS BETWEEN {} AND {}", *ends), order
    offsets = [binder.bind(bound.offset) if bound.offset else None for bound in (start, end)]
    if any(offsets):
        order, offsets = _range_operands(order, offsets, binder)
    ends = [
        _bound(b.side, o.sql if o else None) for b, o in zip((start, end), offsets, strict=True)
    ]
    return sql("RANGE BETWEEN {} AND {}", *ends), order


def _rows_bound(bound: tree.Bound, binder: Binder) -> Sql:
    if bound.offset is None:
        return _bound(bound.side, None)
    rows = binder.whole_number(bound.offset)
    return _bound(_OPPOSITES[bound.side] if rows < 0 else bound.side, sql("{}", abs(rows)))


def _bound(side: str, offset: Sql | None) -> Sql:
    if side == "current":
        return sql("CURRENT ROW")
    return sql("{} {}", offset or sql("UNBOUNDED"), _SIDES[side])


def _range_operands(
    order: list[SortKey], offsets: list[Scalar | None], binder: Binder
) -> tuple[list[SortKey], list[Scalar | None]]:
    """The sort key and the offsets, in types that DuckDB adds as Spark does."""
    if len(order) != 1:
        raise DefinitionError("A RANGE frame with an offset needs exactly one ORDER BY expression.")
    key, given = order[0], [offset for offset in offsets if offset]
    if not all(fold(offset, binder.env.context.time_zone) for offset in given):
        raise DefinitionError("The offsets of a frame must be constants.")
    kind = key.value.type
    if is_numeric(kind) and all(is_numeric(offset.type) for offset in given):
        wide = t.BIGINT if kind in t.INTEGRAL else common_type([kind, *(o.type for o in given)])
        return [replace(key, value=cast(key.value, wide))], [o and cast(o, wide) for o in offsets]
    for offset in given:
        is_days = kind == t.DATE and offset.type == t.INT
        if not is_days and not (kind in DATETIMES and isinstance(offset.type, t.IntervalType)):
            raise DefinitionError(
                f"A RANGE frame cannot add {str(offset.type).upper()} to {str(kind).upper()}."
            )
    return order, offsets
