"""`WATERMARK … DELAY OF` and `withWatermark`."""

from __future__ import annotations

from dataclasses import replace

from freshness_assets.compiler import plan, tree
from freshness_assets.compiler.plan import Node, Scalar, reference
from freshness_assets.compiler.resolution import expressions, from_clause
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.scopes import PlannedRelation, Scope, ScopeColumn
from freshness_assets.compiler.scalars import intervals
from freshness_assets.compiler.traversal import walk
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_MONTH = 31 * intervals.MICROS["day"]
"""As Spark counts it in a delay."""


def plan_watermark(clause: tree.WatermarkClause, env: Environment) -> PlannedRelation:
    source = from_clause.plan_source(clause.input, env)
    node, entries = source.node, source.scope.entries
    time = expressions.Binder(env, source.scope, "WATERMARK").bind(clause.time)
    if clause.name:
        node = plan.extend(node, {env.column(clause.name, time.type): time})
        time = reference(node.columns[-1])
        entries = (*entries, ScopeColumn(clause.name, time, entries[0].qualifier))
    elif time.column is None:
        raise DefinitionError("A computed event time needs a name.\nWrite AS name before DELAY OF.")
    return replace(source, node=watermarked(node, time, clause.delay, env), scope=Scope(entries))


def watermarked(node: Node, time: Scalar, delay: tree.Expression, env: Environment) -> Node:
    """Rows that are not a stream have no watermark, and pass as they are."""
    is_window = isinstance(time.type, t.StructType) and [
        (field.name, field.type) for field in time.type.fields
    ] == [("start", t.TIMESTAMP), ("end", t.TIMESTAMP)]
    if time.column is None or not (is_window or time.type in (t.TIMESTAMP, t.TIMESTAMP_NTZ)):
        raise DefinitionError(
            f"A watermark needs a TIMESTAMP column, and this is {time.type}.\nCast it first."
        )
    length = _length(expressions.Binder(env, Scope(), "a watermark's delay").bind(delay))
    if not any(isinstance(below, plan.Scan) and below.streaming for below in walk(node)):
        return node
    passed = tuple(map(reference, node.columns))
    return plan.Watermark(node.columns, node, passed, time.column, length)


def _length(delay: Scalar) -> int:
    value, length = delay.constant and delay.constant.value, -1
    if delay.type == t.STRING and isinstance(value, str):
        sizes = intervals.MICROS | {unit: n * _MONTH for unit, n in intervals.MONTHS.items()}
        length = sum(int(amount * sizes[unit]) for amount, unit in intervals.parse_amounts(value))
    elif isinstance(delay.type, t.IntervalType) and isinstance(value, int):
        length = value * _MONTH if intervals.is_year_month(delay.type) else value
    if length < 0:
        raise DefinitionError(
            "A watermark's delay is a constant interval that is not negative.\n"
            "Write it as in INTERVAL 10 MINUTES."
        )
    return length
