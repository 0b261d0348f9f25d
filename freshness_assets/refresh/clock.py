"""How a plan's rows depend on the time at which they are computed."""

from freshness_assets.compiler.plan import (
    Apply,
    Column,
    Node,
    Projection,
    Scalar,
    SetOperation,
    UnionAll,
    Volatility,
)
from freshness_assets.compiler.traversal import scalars_of, walk
from freshness_assets.refresh.record import Clock


def split_stamps(root: Node) -> tuple[Volatility, frozenset[Column]]:
    """What the plan's rows depend on, and apart from that, its output columns that are stamps.

    A stamp is a value like `current_timestamp()` that is only carried to the output. It says when
    a row was computed, so the passing of time does not make it wrong.
    """
    volatility = Volatility.NONE
    stamps: set[Column] = set()
    for node in reversed(list(walk(root))):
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
        elif isinstance(node, Apply | SetOperation):
            compared = (node.subquery,) if isinstance(node, Apply) else node.inputs
            if any(stamps.intersection(child.columns) for child in compared):
                volatility |= Volatility.TIME
        for value in scalars_of(node):
            if not any(value is other for other in carried):
                volatility |= value.volatility
                volatility |= Volatility.TIME if value.reads & stamps else Volatility.NONE
    return volatility, frozenset(stamps.intersection(root.columns))


def clock_of(volatility: Volatility) -> Clock:
    if Volatility.TIME in volatility:
        return "time"
    return "date" if Volatility.DATE in volatility else "none"


def _is_stamp(value: Scalar) -> bool:
    return (
        value.volatility == Volatility.TIME
        and not value.reads
        and str(value.type).startswith("timestamp")
    )
