"""Scalar, EXISTS and IN subqueries."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import tree
from freshness_assets.compiler.plan import Node, Scalar, reference
from freshness_assets.compiler.resolution import queries
from freshness_assets.compiler.resolution.environment import Environment, located
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import common_type
from freshness_assets.compiler.scalars.collations import comparison_key
from freshness_assets.compiler.scalars.kinds import is_collated
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.traversal import outer_reads
from freshness_assets.problems import DefinitionError

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder


def bind_subquery(subquery: tree.Subquery, binder: Binder) -> Scalar:
    if subquery.kind == "table":
        raise DefinitionError("TABLE(…) can only be the argument of event_log().")
    if binder.pending is None or binder.lambdas:
        place = "a lambda function" if binder.lambdas else binder.clause
        raise DefinitionError(f"A subquery cannot stand in {place}.\nJoin with it instead.")
    node = queries.plan_query(subquery.query, correlated(binder))
    is_sort_key = binder.clause == "ORDER BY" and binder.env.is_strict
    if is_sort_key and (subquery.kind != "scalar" or _is_correlated(node, binder)):
        raise DefinitionError(
            "ORDER BY takes no IN, EXISTS or correlated subquery.\n"
            "Put it in the select list, and order by its alias."
        )
    if subquery.kind == "exists":
        return binder.pending.subquery(node, "exists")
    _check_width(node, len(subquery.probe) or 1)
    if subquery.kind == "scalar":
        return binder.pending.subquery(node, "scalar")
    probe = [binder.bind(value) for value in subquery.probe]
    types = [common_type([v.type, c.type]) for v, c in zip(probe, node.columns, strict=True)]
    for value, column in zip(probe, node.columns, strict=True):
        binder.call("=", value, reference(column))  # Raises if they cannot be compared.
    node = queries.widened(node, types, binder.env)
    probe = list(map(cast, probe, types))
    if any(map(is_collated, types)):
        pairs = zip(node.columns, types, strict=True)
        keys = [comparison_key(cast(reference(column), wanted)) for column, wanted in pairs]
        node = queries.projected(node, [column.name for column in node.columns], keys, binder.env)
    return binder.pending.subquery(node, "in", tuple(map(comparison_key, probe)))


def tests_membership(node: tree.Expression) -> bool:
    """Whether it is `x IN (query)`, or holds one under nothing but AND, OR and NOT."""
    if isinstance(node, tree.Operation):
        return node.operator in ("and", "or", "not") and any(map(tests_membership, node.operands))
    return isinstance(node, tree.Subquery) and node.kind == "in"


def bind_logic(
    node: tree.Expression, binder: Binder, *, filters: bool, negated: bool = False
) -> Scalar:
    """In Spark, IN and NOT IN of a query are never NULL: where in doubt, both are false.

    That makes no difference to an expression that only `filters` rows. In ON they can be NULL.
    """
    if not tests_membership(node):
        return binder.bind(node)
    if key := binder.grouping and binder.grouping.key_for(node, binder):
        return key
    try:
        if isinstance(node, tree.Subquery):
            found = bind_subquery(node, binder)
            is_plain = filters or binder.clause == "ON"
            return found if is_plain else binder.call("coalesce", found, constant(negated))
        assert isinstance(node, tree.Operation)
        negated ^= node.operator == "not"
        parts = (bind_logic(o, binder, filters=filters, negated=negated) for o in node.operands)
        return binder.call(node.operator, *parts)
    except DefinitionError as error:
        raise located(error, node.at) from None


def correlated(binder: Binder) -> Environment:
    """For a query that may read the columns which `binder` sees."""
    return replace(binder.env, outer=binder)


def _is_correlated(node: Node, binder: Binder) -> bool:
    return bool(outer_reads(node)) and not binder.in_function


def _check_width(node: Node, width: int) -> None:
    if len(node.columns) != width:
        raise DefinitionError(
            f"This subquery must return {width} column{'s' * (width > 1)}, not {len(node.columns)}."
        )
