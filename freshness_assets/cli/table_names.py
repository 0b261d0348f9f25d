"""The table that a command's argument names."""

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.tables.warehouse import Warehouse


def table_named(graph: Graph, text: str) -> TableName:
    """It may be one that no definition mentions, such as a table that a job fills."""
    name = TableName.parse(text, graph.settings.catalog, graph.settings.schema)
    return name if Warehouse.of(graph.settings).latest(name) else graph.resolve(text)
