"""Refreshes, as `event_log()` shows them and as plain tables under `system.freshness`."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from freshness_assets.commands.results import Result, tabulate
from freshness_assets.commands.system_tables.workspace import Row, pipeline_id
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import PipelineUpdate, RefreshResult
from freshness_assets.history.log import History
from freshness_assets.problems import DefinitionError, SourceLocation, did_you_mean
from freshness_assets.scheduling.datasets import moment

_TECHNIQUES = {
    "none": "NO_OP",
    "full": "FULL_RECOMPUTE",
    "incremental": "ROW_BASED",
    "partial": "PARTIAL_RECOMPUTE",
}
_FLOW_STATES = {"failed": "FAILED", "skipped": "SKIPPED"}
_EVENT_COLUMNS = """id STRING, sequence BIGINT,
    origin STRUCT<pipeline_id: STRING, pipeline_name: STRING, update_id: STRING,
                  flow_name: STRING, dataset_name: STRING, host: STRING>,
    timestamp TIMESTAMP, message STRING, level STRING, maturity_level STRING,
    error STRUCT<fatal: BOOLEAN, exceptions: ARRAY<STRUCT<message: STRING>>>,
    details STRING, event_type STRING"""


def refreshes(graph: Graph) -> Result:
    columns = """refresh_id STRING, dataset STRING, started_at TIMESTAMP, seconds DOUBLE,
        outcome STRING, strategy STRING, reason STRING, trigger_type STRING, trigger_detail STRING,
        rows_added BIGINT, rows_removed BIGINT, row_count BIGINT, version BIGINT,
        lag_seconds DOUBLE, sources MAP<STRING, BIGINT>, job STRING, job_run_id STRING,
        run_id STRING, worker STRING"""
    rows = (
        {**vars(refresh), **asdict(refresh.cause), **_identity(refresh)}
        | {"trigger_detail": refresh.cause.detail}
        for refresh in History.of(graph.settings).entries(RefreshResult)
    )
    return tabulate(columns, rows)


def expectations(graph: Graph) -> Result:
    columns = """refresh_id STRING, dataset STRING, started_at TIMESTAMP, name STRING,
        action STRING, passed BIGINT, failed BIGINT"""
    rows = (
        {**_identity(refresh), **vars(count)}
        for refresh in History.of(graph.settings).entries(RefreshResult)
        for count in refresh.expectations
        if refresh.strategy != "none" or refresh.outcome == "failed"
    )
    return tabulate(columns, rows)


def event_log(graph: Graph, of: TableName | str, origin: SourceLocation) -> Result:
    """The events of one dataset, or of a pipeline and its datasets."""
    history = History.of(graph.settings)
    events: list[Row] = []
    if isinstance(of, TableName):
        names = [of]
    else:
        key = next((p.key for p in graph.pipelines.values() if of in (p.key, p.name)), of)
        names = [name for name in graph.order if pipeline_id(graph, str(name)) == key]
        if not names and key not in graph.pipelines:
            advice = did_you_mean(of, graph.pipelines) or "\nFor a dataset, write TABLE(name)."
            raise DefinitionError(f'The project has no pipeline "{of}".{advice}', origin)
        events += [e for run in history.entries(PipelineUpdate, key) for e in _update_events(run)]
    for name in names:
        entries = history.entries(RefreshResult, str(name))
        if not entries and name not in graph.order and name not in graph.broken:
            hint = did_you_mean(str(name), map(str, graph.order))
            message = f"{name} is not a materialized view or a streaming table of this project."
            raise DefinitionError(message + hint, origin)
        events += [event for refresh in entries for event in _refresh_events(graph, refresh)]
    events.sort(key=lambda event: str(event["timestamp"]))
    return tabulate(_EVENT_COLUMNS, ({**e, "sequence": n} for n, e in enumerate(events)))


def technique(refresh: RefreshResult) -> str:
    return _TECHNIQUES[refresh.strategy]


def _identity(refresh: RefreshResult) -> Row:
    started = moment(refresh.started_at)
    return {"refresh_id": refresh.id, "dataset": refresh.dataset, "started_at": started}


def _event(entry_id: str, kind: str, at: float, message: str, origin: Row, details: Row) -> Row:
    failed = "FAILED" in (details.get("status"), details.get("state"))
    return {
        "id": f"{entry_id}-{kind}",
        "origin": origin,
        "timestamp": moment(at),
        "message": message,
        "level": "ERROR" if failed else "WARN" if details.get("status") == "SKIPPED" else "INFO",
        "maturity_level": "STABLE",
        "error": {"fatal": True, "exceptions": [{"message": message}]} if failed else None,
        "details": json.dumps({kind: details}),
        "event_type": kind,
    }


def _update_events(update: PipelineUpdate) -> Iterator[Row]:
    origin = {"pipeline_id": update.subject, "update_id": update.id, "host": update.worker}
    started = {"cause": update.cause.trigger_type, "full_refresh": update.full_refresh}
    yield _event(update.id, "create_update", update.started_at, "Update started.", origin, started)
    if update.ended_at:
        state = "COMPLETED" if update.result_state == "SUCCEEDED" else update.result_state
        message = f"Update is {state}. {update.message}".strip()
        ended = {"state": state}
        yield _event(update.id, "update_progress", update.ended_at, message, origin, ended)


def _refresh_events(graph: Graph, refresh: RefreshResult) -> Iterator[Row]:
    name, cause = refresh.dataset, refresh.cause
    key = pipeline_id(graph, name)
    origin = {
        "pipeline_id": key,
        "pipeline_name": graph.pipelines[key].name if key in graph.pipelines else key,
        "update_id": cause.update_id or refresh.id,
        "flow_name": name,
        "dataset_name": name,
        "host": refresh.worker,
    }
    start, end = refresh.started_at, refresh.ended_at or refresh.started_at
    if cause.update_id is None:
        message = f"Update started by {cause.trigger_type}. {cause.detail}".strip()
        started = {"cause": cause.trigger_type, "full_refresh": refresh.full}
        yield _event(refresh.id, "create_update", start, message, origin, started)
    if refresh.succeeded:
        chosen = {"maintenance_type": f"MAINTENANCE_TYPE_{technique(refresh)}", "is_chosen": True}
        plan = {"technique_information": [chosen], "reason": refresh.reason}
        message = f"Flow '{name}' has been planned to be executed as {technique(refresh)}."
        yield _event(refresh.id, "planning_information", start, message, origin, plan)
    status = _FLOW_STATES.get(refresh.outcome, "COMPLETED")
    dataset = graph.datasets.get(TableName.parse(name))
    metrics = _metrics(refresh, streaming=bool(dataset and dataset.flows))
    progress = {"status": status, **(metrics if refresh.strategy != "none" else {})}
    message = f"Flow '{name}' has {status}: {refresh.reason}"
    yield _event(refresh.id, "flow_progress", end, message, origin, progress)


def _dropped(refresh: RefreshResult, streaming: bool) -> int:
    """A row may break several rules, so this is the rows checked less the rows kept."""
    drops = [count for count in refresh.expectations if count.action == "drop"]
    if not drops:
        return 0
    kept = refresh.rows_added if streaming else refresh.row_count or 0
    failures = [count.failed for count in drops]
    return min(max(drops[0].passed + drops[0].failed - kept, *failures), sum(failures))


def _metrics(refresh: RefreshResult, streaming: bool) -> Row:
    counts = [
        {
            "name": count.name,
            "dataset": refresh.dataset,
            "passed_records": count.passed,
            "failed_records": count.failed,
        }
        for count in refresh.expectations
    ]
    quality = {"dropped_records": _dropped(refresh, streaming), "expectations": counts}
    return {
        "metrics": {
            "num_output_rows": refresh.rows_added,
            "num_deleted_rows": refresh.rows_removed,
        },
        **({"data_quality": quality} if counts else {}),
    }
