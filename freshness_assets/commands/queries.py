"""Runs a query. Only its translation reaches DuckDB, so it can do nothing but read."""

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.results import Result
from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.leaving import plain_plan
from freshness_assets.compiler.plan import Node, Projection, reference
from freshness_assets.compiler.render import render
from freshness_assets.compiler.scalars.expressions import build, fail
from freshness_assets.compiler.scalars.intervals import CALENDAR
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.types import Field
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.connection import explaining_errors


def run_query(query: Query, catalog: QueryCatalog, keep_tags: bool = False) -> Result:
    """With `keep_tags`, a VARIANT is fit only to be put into SQL again, with its types whole."""
    if query.streams:
        raise DefinitionError(
            "Only a streaming table can read a STREAM.\nRemove STREAM to see all the rows.",
            query.origin,
        )
    with explaining_errors(query.origin), catalog.connection as connection:
        node = analyze(query, catalog)
        node = node if keep_tags else plain_plan(node)
        rows = connection.sql(render(_fit_for_arrow(node), catalog.rows)).to_arrow_table()
    schema = tuple(Field(column.name, column.type) for column in node.columns)
    return Result(schema, rows.rename_columns([column.name for column in schema]))


def _fit_for_arrow(node: Node) -> Node:
    """Arrow counts an interval's hours in nanoseconds, and DuckDB lets that overflow."""
    if all(column.type != CALENDAR for column in node.columns):
        return node
    failure = fail("An interval of over 2,562,047 hours cannot be returned. Cast it to STRING.")
    template = "CASE WHEN abs(hour({0})) >= 2562047 THEN {1} ELSE {0} END"
    values = (
        build(CALENDAR, template, value, failure) if value.type == CALENDAR else value
        for value in map(reference, node.columns)
    )
    return Projection(node.columns, node, tuple(values))
