"""What keeps a part of a plan from being patched: its rows can change while no table does."""

from freshness_assets.compiler.plan import Node, Scan, Sort, Volatility
from freshness_assets.compiler.traversal import own_volatility, walk
from freshness_assets.definitions.queries import FileRead
from freshness_assets.refresh.incremental.trees import (
    frontier,
    is_limit,
    stands_alone,
)
from freshness_assets.refresh.planning import ViewPlan


def nondeterminism(node: Node) -> str | None:
    """Today's date is none: a view that reads it is recomputed when the date changes."""
    return next(filter(None, map(own_nondeterminism, walk(node))), None)


def view_nondeterminism(plan: ViewPlan, node: Node) -> str | None:
    """`node` gives the view's rows, with or without their stamps."""
    if plan.checks.volatility & (Volatility.TIME | Volatility.RANDOM):
        return "an expectation reads the current time or is not deterministic"
    return nondeterminism(node)


def patchable_parts(node: Node) -> list[Node]:
    return frontier(node, lambda part: not nondeterminism(part) and stands_alone(part))


def own_nondeterminism(node: Node) -> str | None:
    volatility = own_volatility(node)
    if Volatility.RANDOM in volatility:
        return "its query is not deterministic"
    if Volatility.TIME in volatility:
        return "its query reads the current time"
    if isinstance(node, Scan) and isinstance(node.source, FileRead):
        return "it reads files, which keep no log of their changes"
    if isinstance(node, Sort) and is_limit(node) and not node.keys and stands_alone(node):
        return "LIMIT without ORDER BY is not deterministic"
    return None
