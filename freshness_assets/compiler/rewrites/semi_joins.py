"""Turns `WHERE x IN (…)` and `WHERE [NOT] EXISTS (…)` into joins, which DuckDB can reorder."""

from freshness_assets.compiler.library import call
from freshness_assets.compiler.plan import (
    Apply,
    Filter,
    Join,
    Node,
    Projection,
    Scalar,
    Volatility,
    extend,
    reference,
)
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import FunctionContext
from freshness_assets.compiler.traversal import outer_reads, reads_of


def as_join(node: Apply, condition: Scalar) -> Node | None:
    """The node's rows for which `condition` holds, if that only tests the subquery."""
    if node.kind not in ("exists", "in") or condition.reads != {node.columns[-1]}:
        return None
    is_negated = condition.column is None
    if is_negated:
        # NOT IN is no anti join: one NULL in the subquery leaves no row.
        negation = call("not", [reference(node.columns[-1])], FunctionContext())
        if node.kind == "in" or condition.sql != negation.sql:
            return None
    right, on = _correlation(node.subquery) if node.kind == "exists" else _membership(node)
    is_local = reads_of(on) <= {*node.input.columns, *right.columns} and not outer_reads(right)
    if not is_local or not any(c.equality for c in on):
        return None
    if any(Volatility.RANDOM in c.volatility for c in on):
        return None
    join = Join(node.input.columns, node.input, right, "anti" if is_negated else "semi", tuple(on))
    return extend(join, {node.columns[-1]: constant(not is_negated)})


def _membership(node: Apply) -> tuple[Node, list[Scalar]]:
    pairs = zip(node.probe, node.subquery.columns, strict=True)
    return node.subquery, [
        call("=", [value, reference(c)], FunctionContext()) for value, c in pairs
    ]


def _correlation(subquery: Node) -> tuple[Node, list[Scalar]]:
    """The subquery's rows, and the conditions that tie them to the enclosing query."""
    while isinstance(subquery, Projection):
        subquery = subquery.input
    if not isinstance(subquery, Filter):
        return subquery, []
    return subquery.input, list(subquery.conditions)
