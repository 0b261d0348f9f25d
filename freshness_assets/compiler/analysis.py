"""A query and the schemas that it reads, to a typed plan."""

from collections.abc import Sequence

from freshness_assets.compiler.parser import bounded_depth
from freshness_assets.compiler.plan import Column, Node, Scalar, reference
from freshness_assets.compiler.references import calls_in, expression_of, syntax_of
from freshness_assets.compiler.resolution import calls, queries
from freshness_assets.compiler.resolution.environment import Catalog, Environment
from freshness_assets.compiler.resolution.expressions import Binder
from freshness_assets.compiler.resolution.scopes import Scope, ScopeColumn
from freshness_assets.compiler.rewrites.first_rows import mark_first_rows
from freshness_assets.compiler.rewrites.pruning import prune_columns
from freshness_assets.compiler.rewrites.pushdown import push_conditions
from freshness_assets.definitions.queries import Query
from freshness_assets.problems import Problem

__all__ = ["Catalog", "analyze", "analyze_expression", "unknown_functions"]


def analyze(query: Query, catalog: Catalog) -> Node:
    """The plan's columns are the query's, in order and under Spark's names for them."""
    with bounded_depth(query.origin):
        syntax = syntax_of(query)
        root = queries.plan_query(syntax, Environment.of(query, catalog))
        return mark_first_rows(prune_columns(push_conditions(root)))


def analyze_expression(query: Query, columns: Sequence[Column], catalog: Catalog) -> Scalar:
    """An expression over one row of `columns`: it has no subquery, aggregate or window."""
    scope = Scope(tuple(ScopeColumn(column.name, reference(column)) for column in columns))
    binder = Binder(Environment.of(query, catalog), scope, "this expression")
    with bounded_depth(query.origin):
        return binder.bind(expression_of(query))


def unknown_functions(query: Query, is_expression: bool = False) -> list[Problem]:
    """The calls that `analyze` would refuse by name, found without any schema."""
    known = ("secret",) if query.topics else ()
    return [
        Problem(calls.unknown(call, query).problem.message, call.at)
        for call in calls_in(query, is_expression=is_expression)
        if not calls.is_built_in(call.name) and call.parts not in query.functions
        if call.name not in known
    ]
