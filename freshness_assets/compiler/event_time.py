"""Which columns of a stream a watermark governs, and which operators it lets finish."""

from collections.abc import Container

from freshness_assets.compiler import plan
from freshness_assets.compiler.functions.subscripts import member
from freshness_assets.compiler.functions.time_windows import last_instant
from freshness_assets.compiler.plan import Column, Node, Scalar, reference
from freshness_assets.compiler.traversal import walk
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, sql


def watermarks_in(root: Node) -> list[plan.Watermark]:
    return [node for node in walk(root) if isinstance(node, plan.Watermark)]


def event_times(root: Node) -> frozenset[Column]:
    """The watermarked column, its copies, and the windows of time that are made from it."""
    times: set[Column] = set()
    for node in reversed(list(walk(root))):
        match node:
            case plan.Watermark():
                times.add(node.time)
            case plan.TimeWindow():
                times.add(node.window)
            case plan.Projection(values=values) | plan.Aggregate(keys=values, grouping_sets=None):
                pairs = zip(node.columns, values, strict=False) if times else ()
                times.update([column for column, value in pairs if is_event_time(value, times)])
            case plan.UnionAll():
                sides = (zip(node.columns, b.columns, strict=True) for b in node.branches)
                times.update([column for side in sides for column, own in side if own in times])
    return frozenset(times.intersection(root.columns))


def is_event_time(value: Scalar, times: Container[Column]) -> bool:
    windows = (c for c in value.reads if c in times and isinstance(c.type, t.StructType))
    return value.column in times or any(value == last_instant(reference(c)) for c in windows)


def closing_key(node: Node) -> int | None:
    """The position of the key by which a watermark ends the groups of an aggregate."""
    if not isinstance(node, plan.Aggregate) or node.grouping_sets is not None:
        return None
    times = event_times(node.input)
    found = [n for n, key in enumerate(node.keys) if is_event_time(key, times)]
    return min(found, key=lambda n: not isinstance(node.keys[n].type, t.StructType), default=None)


def session_input(node: Node) -> Node | None:
    """If `node` gives each row its session, the rows before that is computed."""
    if not isinstance(node, plan.TimeWindow) or node.row_end is None:
        return None
    below = node.input
    while not node.made.isdisjoint(below.columns):
        below = below.inputs[0]
    return below


def micros(time: Scalar) -> Sql:
    """The instant that is compared with a watermark. That of a window is its end."""
    instant = member(time, "end") if isinstance(time.type, t.StructType) else time
    return sql("epoch_us({})", instant.sql)
