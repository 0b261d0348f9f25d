"""How a plan's rows depend on the time at which they are computed."""

from collections.abc import Iterator

from freshness_assets.compiler.plan import (
    Apply,
    Column,
    Join,
    Node,
    Projection,
    Recursion,
    Scalar,
    SetOperation,
    UnionAll,
    Volatility,
)
from freshness_assets.compiler.traversal import scalars_of
from freshness_assets.refresh.record import Clock

Origins = dict[Column, Scalar]


def split_stamps(root: Node) -> tuple[Volatility, frozenset[Column]]:
    """What the plan's rows depend on, and apart from that, its output columns that are stamps.

    A stamp is a value like `current_timestamp()` that is only carried to the output. It says when
    a row was computed, so the passing of time does not make it wrong. A column that holds
    anything else in some rows says more than that, and a plan with such a column has no stamps.
    """
    volatility = Volatility.NONE
    stamps: set[Column] = set()
    for node in _inputs_first(root):
        volatility |= getattr(node, "volatility", Volatility.NONE)
        carried: list[Scalar] = []
        if isinstance(node, Projection):
            for column, value in zip(node.columns, node.values, strict=True):
                if value.column in stamps or _is_stamp(value):
                    stamps.add(column)
                    carried.append(value)
        elif isinstance(node, UnionAll):
            for branch in node.branches:
                pairs = zip(node.columns, branch.columns, strict=True)
                stamps.update(ours for ours, theirs in pairs if theirs in stamps)
        elif isinstance(node, Apply | SetOperation | Recursion):
            compared = (node.subquery,) if isinstance(node, Apply) else node.inputs
            if any(stamps.intersection(child.columns) for child in compared):
                volatility |= Volatility.TIME
        for value in scalars_of(node):
            if not any(value is other for other in carried):
                volatility |= value.volatility
                volatility |= Volatility.TIME if value.reads & stamps else Volatility.NONE
    found = frozenset(stamps.intersection(root.columns))
    return volatility, found if all(stamp_origins(root, c) for c in found) else frozenset()


def stamp_origins(node: Node, column: Column) -> Origins:
    """The projections' columns where a stamp is made. Empty unless all rows get the same one."""
    position = node.columns.index(column)
    if isinstance(node, Projection):
        value = node.values[position]
        if value.column and value.column in node.input.columns:
            return stamp_origins(node.input, value.column)
        return {column: value} if _is_stamp(value) else {}
    if isinstance(node, UnionAll):
        parts = [stamp_origins(branch, branch.columns[position]) for branch in node.branches]
        origins = {made: value for part in parts for made, value in part.items()}
        return origins if all(parts) and len({v.sql for v in origins.values()}) == 1 else {}
    # An outer join gives NULL for the columns of a side that has no partner.
    kind = node.kind if isinstance(node, Join) else None
    sources = () if kind == "full" else node.inputs[: 2 if kind == "inner" else 1]
    return next((stamp_origins(s, column) for s in sources if column in s.columns), {})


def clock_of(volatility: Volatility) -> Clock:
    if Volatility.TIME in volatility:
        return "time"
    return "date" if Volatility.DATE in volatility else "none"


def _inputs_first(node: Node) -> Iterator[Node]:
    """Each operator after all whose columns it may read: a subquery after the rows around it."""
    for source in node.inputs:
        yield from _inputs_first(source)
    yield node


def _is_stamp(value: Scalar) -> bool:
    return (
        value.volatility == Volatility.TIME
        and not value.reads
        and str(value.type).startswith("timestamp")
    )
