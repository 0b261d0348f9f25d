"""The tables, schemas and volumes that there are, be they defined or merely stored."""

from freshness_assets.commands.context import TEMPORARY
from freshness_assets.commands.system_tables import SYSTEM_TABLES
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.storage.paths import resolve, warehouse_location
from freshness_assets.tables.warehouse import Warehouse


def all_tables(graph: Graph) -> set[TableName]:
    """With the script's temporary views, and without pipelines' private datasets."""
    private = (name for name, found in graph.datasets.items() if found.private)
    hidden = {name for name in private if name.parts[:2] != TEMPORARY}
    stored, system = Warehouse.of(graph.settings).names(), map(TableName.parse, SYSTEM_TABLES)
    return {*graph.datasets, *graph.broken, *stored, *system} - hidden


def all_schemas(graph: Graph) -> set[tuple[str, str]]:
    settings = graph.settings
    names = (*all_tables(graph), *graph.datasets, *graph.functions)
    found = {(settings.catalog, settings.schema), *((name.catalog, name.schema) for name in names)}
    for root in (warehouse_location(settings), resolve(settings, "/Volumes")):
        catalogs = (name for name in root.folders() if not name.startswith("."))
        found |= {(c, schema) for c in catalogs for schema in (root / c).folders()}
    return found - {TEMPORARY}


def volumes_in(graph: Graph, catalog: str, schema: str) -> list[str]:
    return sorted(resolve(graph.settings, f"/Volumes/{catalog}/{schema}").folders())
