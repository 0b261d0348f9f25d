"""Runs a query. Only its translation reaches DuckDB, so it can do nothing but read."""

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.results import Result
from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.render import render
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.types import Field
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.connection import explaining_errors


def run_query(query: Query, catalog: QueryCatalog) -> Result:
    if query.streams:
        raise DefinitionError(
            "Only a streaming table can read a STREAM.\nRemove STREAM to see all the rows.",
            query.origin,
        )
    with explaining_errors(query.origin), catalog.connection as connection:
        node = analyze(query, catalog)
        rows = connection.sql(render(node, catalog.rows)).to_arrow_table()
    schema = tuple(Field(column.name, column.type) for column in node.columns)
    return Result(schema, rows.rename_columns([column.name for column in schema]))
