"""Scalar, EXISTS and IN subqueries."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import tree
from freshness_assets.compiler.plan import Node, Scalar, reference
from freshness_assets.compiler.resolution import queries
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import common_type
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
    return binder.pending.subquery(node, "in", tuple(map(cast, probe, types)))


def correlated(binder: Binder) -> Environment:
    """For a query that may read the columns which `binder` sees."""
    return replace(binder.env, outer=binder.lookup)


def _check_width(node: Node, width: int) -> None:
    if len(node.columns) != width:
        raise DefinitionError(
            f"This subquery must return {width} column{'s' * (width > 1)}, not {len(node.columns)}."
        )
