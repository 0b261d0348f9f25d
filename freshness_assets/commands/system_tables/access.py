"""`system.access`: lineage, with a row for each edge that the definitions have now."""

import hashlib

from freshness_assets.commands.results import Result
from freshness_assets.commands.system_tables.workspace import (
    Row,
    last_edit,
    pipeline_id,
    workspace_table,
)
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.jobs import job_id
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.history.entries import RefreshResult
from freshness_assets.history.log import History
from freshness_assets.scheduling.datasets import moment
from freshness_assets.status.lineage import Lineage, watched_tables

_ENTITY = """metastore_id STRING, entity_type STRING, entity_id STRING, entity_run_id STRING,
    entity_metadata STRUCT<job_info: STRUCT<job_id: STRING, job_run_id: STRING>,
        dlt_pipeline_info: STRUCT<dlt_pipeline_id: STRING, dlt_update_id: STRING>>"""
_SIDE = """{0}_table_full_name STRING, {0}_table_catalog STRING, {0}_table_schema STRING,
    {0}_table_name STRING, {0}_path STRING, {0}_type STRING"""
_EVENT = """created_by STRING, event_time TIMESTAMP, event_date DATE, record_id STRING,
    event_id STRING, statement_id STRING, direct_access BOOLEAN"""


def table_lineage(graph: Graph) -> Result:
    columns = f"{_ENTITY}, {_SIDE.format('source')}, {_SIDE.format('target')}, {_EVENT}"
    rows = []
    for name, dataset in graph.datasets.items():
        event, inputs = _event(graph, dataset), graph.inputs(name)
        tables = sorted({*dataset.reads, *inputs.tables})
        sources: list[TableName | FileRead] = [*tables, *inputs.outside_tables]
        for source in sources:
            direct = {"direct_access": source in (*dataset.reads, *dataset.files, *dataset.topics)}
            rows.append(_record(event, _side(graph, "source", source), direct))
    for job in graph.jobs.values():
        edited = last_edit(graph, job.origin)
        event = {
            "entity_type": "JOB",
            "entity_id": job.id,
            "entity_metadata": {"job_info": {"job_id": job.id}},
            "event_time": edited,
            "event_date": edited.date(),
            "direct_access": True,
        }
        rows += [_record(event, _side(graph, "source", name)) for name in watched_tables(job)]
    return workspace_table(graph, columns, rows)


def column_lineage(graph: Graph) -> Result:
    columns = f"""{_ENTITY}, {_SIDE.format("source")}, source_column_name STRING,
        {_SIDE.format("target")}, target_column_name STRING, {_EVENT}"""
    lineage, rows = Lineage(graph), []
    for name, dataset in graph.datasets.items():
        event, stored = _event(graph, dataset), lineage.stored_sources(name)
        for column, sources in lineage.columns(name).items():
            for table, source in dict.fromkeys((*sources, *stored[column])):
                edge = {
                    "source_column_name": source,
                    "target_column_name": column,
                    "direct_access": (table, source) in sources,
                }
                rows.append(_record(event, _side(graph, "source", table), edge))
    return workspace_table(graph, columns, rows)


def _record(*parts: Row) -> Row:
    row = {key: value for part in parts for key, value in part.items()}
    return {**row, "metastore_id": "local", "record_id": _digest(row)}


def _digest(row: Row) -> str:
    return hashlib.sha256(repr(row).encode()).hexdigest()[:32]


def _side(graph: Graph, side: str, name: TableName | FileRead) -> Row:
    if isinstance(name, FileRead) or name.path:
        return {f"{side}_path": name.path, f"{side}_type": "PATH"}
    dataset = graph.datasets.get(name)
    return {
        f"{side}_table_full_name": str(name),
        f"{side}_table_catalog": name.catalog,
        f"{side}_table_schema": name.schema,
        f"{side}_table_name": name.table,
        f"{side}_type": dataset.kind.upper() if dataset else "TABLE",
    }


def _event(graph: Graph, dataset: Dataset) -> Row:
    """The dataset's latest refresh or, without one, the last edit of its definition."""
    latest = History.of(graph.settings).entries(RefreshResult, str(dataset.name), limit=1)
    at = moment(latest[0].started_at) if latest else last_edit(graph, dataset.origin)
    event = {**_side(graph, "target", dataset.name), "event_time": at, "event_date": at.date()}
    event["event_id"] = latest[0].id if latest else _digest(event)
    if not dataset.stored:
        return event
    pipeline = pipeline_id(graph, str(dataset.name))
    update = (latest[0].cause.update_id or latest[0].id) if latest else None
    metadata = {"dlt_pipeline_info": {"dlt_pipeline_id": pipeline, "dlt_update_id": update}}
    if latest and (job := latest[0].cause.job):
        metadata["job_info"] = {"job_id": job_id(job), "job_run_id": latest[0].cause.job_run_id}
    return event | {
        "entity_type": "PIPELINE",
        "entity_id": pipeline,
        "entity_run_id": update,
        "entity_metadata": metadata,
    }
