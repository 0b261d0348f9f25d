"""Calls of aggregate functions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.functions import collated
from freshness_assets.compiler.functions.comparisons import in_spark_order
from freshness_assets.compiler.library import aggregates
from freshness_assets.compiler.plan import Aggregation, Scalar, SortKey, Volatility
from freshness_assets.compiler.reducers import ReducedRows
from freshness_assets.compiler.resolution import stars
from freshness_assets.compiler.scalars import registry
from freshness_assets.compiler.scalars.kinds import (
    is_collated,
    is_natively_ordered,
    is_orderable,
)
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder


def bind_aggregate(call: tree.Call, binder: Binder) -> Scalar:
    if aggregates()[call.name].window_only:
        raise DefinitionError(f"{call.name} is a window function.\nAdd OVER (ORDER BY …).")
    outside = [binder.is_outer(n) for n in outside_subqueries(call) if isinstance(n, tree.Name)]
    if any(outside):
        return _of_enclosing_query(call, binder, is_mixed=not all(outside))
    if binder.grouping is None:
        advice = "\nPut the condition in HAVING." if binder.clause == "WHERE" else ""
        raise DefinitionError(f"The aggregate {call.name} cannot stand in {binder.clause}.{advice}")
    inner = replace(binder.over_rows(f"the arguments of {call.name}"), variables={}, lambdas=0)
    aggregation = reduction(
        call, inner, ReducedRows(binder.env.context, where=binder.grouping.only)
    )
    if binder.env.is_strict and Volatility.RANDOM in aggregation.value.volatility:
        raise DefinitionError(
            f"The aggregate {call.name} cannot take a random value.\nCompute that in a subquery."
        )
    return binder.grouping.aggregated(aggregation)


def _of_enclosing_query(call: tree.Call, binder: Binder, is_mixed: bool) -> Scalar:
    """A subquery in HAVING may use the aggregates of the groups that it is testing."""
    outer = binder.env.outer
    if is_mixed or outer is None or outer.clause != "HAVING":
        others = "together with its own" if is_mixed else "only"
        raise DefinitionError(
            f"{call.name} reads columns of the enclosing query {others}.\n"
            "Aggregate the columns of each query in that query."
        )
    return outer.bind(call)


def reduction(call: tree.Call, binder: Binder, rows: ReducedRows) -> Aggregation:
    """The call over `rows`, narrowed and ordered by the call's own modifiers."""
    reducer = aggregates()[call.name]
    takes_order = "within_group" in reducer.modifiers or isinstance(call, frame_tree.SortedCall)
    written = {
        "DISTINCT": call.distinct and "distinct" not in reducer.modifiers,
        "WITHIN GROUP": call.within_group and not takes_order,
        "IGNORE NULLS": call.ignore_nulls is not None and "nulls" not in reducer.modifiers,
        "FILTER": call.where and reducer.window_only,
    }
    for modifier in filter(written.get, written):
        raise DefinitionError(f"{call.name} does not take {modifier}.")
    if call.where:
        rows = rows.only(replace(binder, clause="FILTER").condition(call.where))
    order = tuple(sort_key(key, binder.bind(key.value)) for key in call.within_group)
    rows = replace(rows, distinct=call.distinct, order=order, ignore_nulls=call.ignore_nulls)
    given = [binder.bind(node) for node in _arguments(call, binder)]
    if call.distinct and any(binder.bind(key.value) != given[0] for key in call.within_group):
        raise DefinitionError(f"With DISTINCT, {call.name} can be ordered only by its argument.")
    if any(is_collated(value.type) for value in given):
        guarded = [rows.guarded(value) for value in given]
        if value := collated.reduce_collated(reducer, rows, guarded):
            return Aggregation(
                value, f"collated {reducer.name}", (*guarded,), rows.distinct, rows.where
            )
    elif reducer.name == "mode" and any(
        is_collated(binder.bind(k.value).type) for k in call.within_group
    ):
        raise DefinitionError("mode is not supported for collated strings.")
    values = registry.bind(call.name, reducer.parameters, given, rows.context)
    if rows.where:
        values = [rows.guarded(value) if isinstance(value, Scalar) else value for value in values]
    arguments = tuple(value for value in values if isinstance(value, Scalar))
    value = reducer.body(rows, *values)
    # Partial states are kept with DuckDB's own sum, min and max, which these do not follow.
    is_plain = is_natively_ordered(value.type) and not isinstance(value.type, t.IntervalType)
    name = reducer.name if is_plain and len(arguments) < 2 else f"{reducer.name} of {value.type}"
    return Aggregation(value, name, arguments, rows.distinct, rows.where)


def sort_key(ordering: tree.Ordering, value: Scalar) -> SortKey:
    require_orderable(value, "sort by", ordering)
    return SortKey(in_spark_order(value), ordering.descending, ordering.nulls_first)


def require_orderable(value: Scalar, verb: str, node: tree.Syntax) -> Scalar:
    if not is_orderable(value.type):
        raise DefinitionError(
            f"It is not possible to {verb} a value of type {str(value.type).upper()}.\n"
            "Use to_json(…) of it, or its parts.",
            node.at,
        )
    return value


def outside_subqueries(root: tree.Syntax) -> Iterator[tree.Syntax]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += node.probe if isinstance(node, tree.Subquery) else node.children()


def has_aggregate(root: tree.Syntax) -> bool:
    return any(
        isinstance(node, tree.Call) and not node.over and _is_aggregate(node.name)
        for node in outside_subqueries(root)
    )


def _is_aggregate(name: str) -> bool:
    return name in aggregates() or name in ("grouping", "grouping_id")


def _arguments(call: tree.Call, binder: Binder) -> list[tree.Expression]:
    if call.name != "count" or call.distinct:
        return stars.expanded(call.arguments, binder)
    match call.arguments:
        case ():
            raise DefinitionError("count needs an argument.\nWrite count(*).")
        case (tree.Star(qualifier=(), excluded=()),) | (tree.Literal(value=int()),):
            return []
        case (tree.Star(),):
            raise DefinitionError("count(table.*) is ambiguous.\nWrite count(*) or count(column).")
    return stars.expanded(call.arguments, binder)
