"""`catalog.information_schema`, and `system.information_schema` for every catalog at once."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from freshness_assets.commands.dml.identity import IdentitySequence
from freshness_assets.commands.metastore import all_schemas, all_tables, volumes_in
from freshness_assets.commands.results import Result, tabulate
from freshness_assets.definitions import types as t
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import DefinitionError, FreshnessError, SourceLocation, did_you_mean
from freshness_assets.refresh.schemas import InferredCatalog, Unknown
from freshness_assets.secrets import without_credentials
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.field_metadata import DECLARED_TYPE
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse

_Rows = Iterator[tuple[object, ...]]
_Chosen = Callable[[str], bool]
"""Whether a catalog's contents are listed."""

_NAME = "table_catalog STRING, table_schema STRING, table_name STRING"
_TYPE_NAMES = {"TINYINT": "BYTE", "SMALLINT": "SHORT", "BIGINT": "LONG", "VOID": "NULL"}


def information_table(graph: Graph, name: TableName, origin: SourceLocation | None) -> Result:
    if name.table not in _TABLES:
        hint = did_you_mean(name.table, _TABLES) or f"\nIt has {', '.join(_TABLES)}."
        raise DefinitionError(f"information_schema.{name.table} is not supported.{hint}", origin)
    columns, rows = _TABLES[name.table]
    return tabulate(columns, rows(graph, lambda catalog: name.catalog in ("system", catalog)))


def _names(graph: Graph, chosen: _Chosen) -> list[TableName]:
    return sorted(n for n in all_tables(graph) if n.catalog != "system" and chosen(n.catalog))


def _stored(graph: Graph, name: TableName) -> Snapshot | None:
    """One table that cannot be read does not hide the others."""
    with suppress(FreshnessError):
        return Warehouse.of(graph.settings).latest(name)
    return None


def _catalogs(graph: Graph, _: _Chosen) -> _Rows:
    return ((name, None) for name in sorted({catalog for catalog, _ in all_schemas(graph)}))


def _schemata(graph: Graph, chosen: _Chosen) -> _Rows:
    return ((*place, None) for place in sorted(all_schemas(graph)) if chosen(place[0]))


def _volumes(graph: Graph, chosen: _Chosen) -> _Rows:
    for catalog, schema in sorted(place for place in all_schemas(graph) if chosen(place[0])):
        for volume in volumes_in(graph, catalog, schema):
            yield catalog, schema, volume, "MANAGED", f"/Volumes/{catalog}/{schema}/{volume}"


def _tables(graph: Graph, chosen: _Chosen) -> _Rows:
    for name in _names(graph, chosen):
        dataset, table = graph.datasets.get(name), _stored(graph, name)
        kind = "EXTERNAL" if str(name) in graph.settings.tables else "MANAGED"
        comment = dataset.comment if dataset else table and table.comment
        stored = ("DELTA", str(table.location), table.timestamp) if table else (None,) * 3
        head = (*name.parts, dataset.kind.upper() if dataset else kind)
        yield *head, "NO" if dataset else "YES", comment or None, *stored


def _views(graph: Graph, chosen: _Chosen) -> _Rows:
    for name in _names(graph, chosen):
        if (dataset := graph.datasets.get(name)) and dataset.query:
            yield (
                *name.parts,
                without_credentials(dataset.query.text),
                "YES" if dataset.stored else "NO",
            )


def _columns(graph: Graph, chosen: _Chosen) -> _Rows:
    inferred = InferredCatalog(graph, reads_data=True)
    for name in _names(graph, chosen):
        table = _stored(graph, name)
        schema, partitions = (table.schema, table.partition_columns) if table else ((), ())
        if table is None and name in graph.datasets:
            with suppress(Unknown, FreshnessError):
                schema = inferred.schema(name, graph.datasets[name].origin)
        metadata = table.field_metadata if isinstance(table, DeltaSnapshot) else {}
        for position, column in enumerate(schema):
            kind = column.type
            sizes = (kind.precision, kind.scale) if isinstance(kind, t.DecimalType) else (None,) * 2
            partition = partitions.index(column.name) if column.name in partitions else None
            head = (*name.parts, column.name, position, "YES" if column.nullable else "NO")
            noted = metadata.get(column.name, {})
            typed = (noted.get(DECLARED_TYPE, str(kind)), _type_name(kind), *sizes)
            yield *head, *typed, partition, column.comment, *_filled_by(noted)


def _filled_by(noted: Mapping[str, object]) -> Iterator[object]:
    yield noted.get(protocol.DEFAULT)
    if identity := IdentitySequence.of(noted):
        how = "BY DEFAULT" if identity.allows_explicit else "ALWAYS"
        yield from ("YES", how, str(identity.start), str(identity.step))
    else:
        yield from ("NO", None, None, None)
    yield from ("YES", formula) if (formula := noted.get(protocol.GENERATION)) else ("NO", None)


def _routines(graph: Graph, chosen: _Chosen) -> _Rows:
    for name, function in sorted(graph.functions.items()):
        if name.catalog != "system" and chosen(name.catalog):
            returns = function.returns and _type_name(function.returns)
            kind = "TABLE_TYPE" if function.returns_table else returns
            yield *name.parts, "FUNCTION", kind, "SQL", function.body.text


def _type_name(data_type: t.DataType) -> str:
    """Unity Catalog's, which has no parameters."""
    plain = str(data_type).split("<")[0].split("(")[0].split()[0].upper()
    return _TYPE_NAMES.get(plain, plain)


_TABLES: dict[str, tuple[str, Callable[[Graph, _Chosen], _Rows]]] = {
    "catalogs": ("catalog_name STRING, comment STRING", _catalogs),
    "schemata": ("catalog_name STRING, schema_name STRING, comment STRING", _schemata),
    "tables": (
        f"{_NAME}, table_type STRING, is_insertable_into STRING, comment STRING, "
        "data_source_format STRING, storage_path STRING, last_altered TIMESTAMP",
        _tables,
    ),
    "columns": (
        f"{_NAME}, column_name STRING, ordinal_position INT, is_nullable STRING, "
        "full_data_type STRING, data_type STRING, numeric_precision INT, numeric_scale INT, "
        "partition_index INT, comment STRING, column_default STRING, is_identity STRING, "
        "identity_generation STRING, identity_start STRING, identity_increment STRING, "
        "is_generated STRING, generation_expression STRING",
        _columns,
    ),
    "views": (f"{_NAME}, view_definition STRING, is_materialized STRING", _views),
    "routines": (
        "routine_catalog STRING, routine_schema STRING, routine_name STRING, routine_type STRING, "
        "data_type STRING, routine_body STRING, routine_definition STRING",
        _routines,
    ),
    "volumes": (
        "volume_catalog STRING, volume_schema STRING, volume_name STRING, volume_type STRING, "
        "storage_location STRING",
        _volumes,
    ),
}
