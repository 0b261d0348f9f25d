"""What the UI shows of a table after a refresh: its shape, a few rows, lineage and figures."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from weakref import WeakKeyDictionary

import dagster as dg
import duckdb

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.triggers import OnUpdate
from freshness_assets.duck import variant_tags
from freshness_assets.duck.text import identifier, joined, sql
from freshness_assets.history.entries import RefreshResult
from freshness_assets.orchestration import markdown
from freshness_assets.orchestration.names import folder_key
from freshness_assets.orchestration.specs import table_column
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.connection import open_engine
from freshness_assets.refresh.record import read_record
from freshness_assets.scheduling.datasets import moment
from freshness_assets.scheduling.decision import format_duration, iso
from freshness_assets.status.lineage import column_sources
from freshness_assets.tables import scan
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse

Metadata = dict[str, dg.MetadataValue]
KeyOf = Callable[[TableName], dg.AssetKey]

DATA_VERSION_TAG = "dagster/data_version"
_PREVIEW_ROWS = 5
_PREVIEW_COLUMNS = 50
_PREVIEW_CHARACTERS = 100

_lineages: WeakKeyDictionary[Graph, dict[TableName, tuple[object, Metadata]]] = WeakKeyDictionary()


def materialization(
    graph: Graph, result: RefreshResult, key_of: KeyOf, *, brief: bool = False
) -> dg.AssetMaterialization:
    """The event for a successful refresh that was not an asset's own step."""
    return dg.AssetMaterialization(
        key_of(TableName.parse(result.dataset)),
        description=markdown.text(result.cause.detail) or None,
        metadata=refresh_metadata(graph, result, key_of, brief=brief),
        tags={DATA_VERSION_TAG: result.data_version} if result.data_version else None,
    )


def table_event(
    graph: Graph, table: Snapshot, key_of: KeyOf, description: str = "", *, brief: bool = False
) -> dg.AssetMaterialization:
    """The event for a dataset's present rows, where no logged refresh accounts for them."""
    record = read_record(table)
    return dg.AssetMaterialization(
        key_of(table.name),
        description=description or None,
        metadata=dataset_metadata(graph, table, key_of, brief=brief),
        tags={DATA_VERSION_TAG: f"{table.id}:{record.data_version if record else table.version}"},
    )


def refresh_metadata(
    graph: Graph, result: RefreshResult, key_of: KeyOf, *, brief: bool = False
) -> Metadata:
    """Numbers keep one type from run to run, which lets the UI plot them."""
    value = dg.MetadataValue
    metadata: Metadata = {
        "outcome": value.text(result.outcome),
        "strategy": value.text(result.strategy),
        "reason": value.text(result.reason),
        "trigger_type": value.text(result.cause.trigger_type),
        "cause": value.text(result.cause.detail),
        "rows_added": value.int(result.rows_added),
        "rows_removed": value.int(result.rows_removed),
        "rows_changed": value.int(result.rows_added + result.rows_removed),
        "duration_seconds": value.float(round(float(result.seconds), 3)),
        "lag_seconds": value.float(round(float(result.lag_seconds), 3)),
        "source_versions": value.json(result.sources),
    }
    name = TableName.parse(result.dataset)
    # The rows are committed. What only describes them must not fail the refresh now.
    with suppress(FreshnessError, duckdb.Error):
        if table := Warehouse.of(graph.settings).latest(name):
            described = dataset_metadata(graph, table, key_of, brief=brief)
            # The UI lists entries in order, and how long changes wait goes first.
            metadata = _throttle(graph, table) | metadata | described
    if result.version is not None:
        metadata["delta_version"] = value.int(result.version)
    if result.row_count is not None:
        metadata["dagster/row_count"] = value.int(result.row_count)
    return metadata


def dataset_metadata(graph: Graph, table: Snapshot, key_of: KeyOf, *, brief: bool) -> Metadata:
    """`brief` leaves out the preview and the lineage, which take most of the time."""
    metadata = _throttle(graph, table) | table_metadata(table)
    if brief:
        return metadata
    with suppress(FreshnessError, duckdb.Error):
        metadata["preview"] = dg.MetadataValue.md(_preview(graph, table))
    with suppress(FreshnessError, duckdb.Error):
        metadata |= _lineage(graph, table, key_of)
    return metadata


def table_metadata(table: Snapshot) -> Metadata:
    columns = [table_column(field.name, str(field.type), field.comment) for field in table.schema]
    metadata: Metadata = {
        "dagster/column_schema": dg.MetadataValue.table_schema(dg.TableSchema(columns)),
        "delta_version": dg.MetadataValue.int(table.version),
        "committed_at": dg.MetadataValue.timestamp(table.timestamp),
    }
    if table.row_count is not None:
        metadata["dagster/row_count"] = dg.MetadataValue.int(table.row_count)
    return metadata


def _throttle(graph: Graph, table: Snapshot) -> Metadata:
    """An asset's overview shows its last materialization, and none of the later observations."""
    dataset = graph.datasets.get(table.name)
    trigger = dataset.trigger if dataset else None
    if not (isinstance(trigger, OnUpdate) and trigger.at_most_every):
        return {}
    if (record := read_record(table)) is None:
        return {}
    until = iso(moment(record.started_at) + trigger.at_most_every)
    gap = format_duration(trigger.at_most_every)
    words = f"Changes wait until {until}, because it refreshes at most every {gap}."
    return {"waits": dg.MetadataValue.text(words)}


def _preview(graph: Graph, table: Snapshot) -> str:
    names = [field.name for field in table.schema[:_PREVIEW_COLUMNS]]
    texts = (variant_tags.shown(identifier(f.name), f.type) for f in table.schema[: len(names)])
    shown = joined(sql("left({}, {})", text, _PREVIEW_CHARACTERS) for text in texts)
    with open_engine(graph.settings) as connection:
        rows = scan.rows(connection, table, names, table.files[-_PREVIEW_ROWS:])
        query = sql("SELECT {} FROM ({}) LIMIT {}", shown, rows, _PREVIEW_ROWS)
        return markdown.table(names, connection.execute(query).fetchall())


def _lineage(graph: Graph, table: Snapshot, key_of: KeyOf) -> Metadata:
    known = _lineages.setdefault(graph, {})
    if table.name not in known or known[table.name][0] != table.schema:
        known[table.name] = (
            table.schema,
            _lineage_metadata(column_sources(graph, table.name), key_of),
        )
    return known[table.name][1]


def _lineage_metadata(
    sources: Mapping[str, list[tuple[TableName | FileRead, str]]], key_of: KeyOf
) -> Metadata:
    if not sources:
        return {}
    deps = {
        column: [
            dg.TableColumnDep(folder_key(s) if isinstance(s, FileRead) else key_of(s), origin)
            for s, origin in origins
        ]
        for column, origins in sources.items()
    }
    readable = markdown.table(
        ["Column", "Comes from"],
        (
            (column, ", ".join(".".join([*d.asset_key.path, d.column_name]) for d in origins))
            for column, origins in deps.items()
        ),
    )
    return {
        "dagster/column_lineage": dg.MetadataValue.column_lineage(dg.TableColumnLineage(deps)),
        # Only Dagster+ draws the entry above.
        "column_lineage": dg.MetadataValue.md(readable),
    }
