"""`system.lakeflow`: jobs, pipelines, and the timelines of their runs."""

import time
from collections.abc import Iterator

from freshness_assets.commands.results import Result
from freshness_assets.commands.system_tables.workspace import (
    Row,
    last_edit,
    pipeline_id,
    workspace_table,
)
from freshness_assets.definitions.durations import largest_whole_unit
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.job_triggers import FileArrival, JobTrigger, TableUpdate
from freshness_assets.definitions.jobs import Job, job_id
from freshness_assets.definitions.triggers import Cron, Every
from freshness_assets.history.entries import (
    HistoryEntry,
    JobRun,
    PipelineUpdate,
    RefreshResult,
    TaskRun,
)
from freshness_assets.history.job_runs import live_runs
from freshness_assets.history.log import History
from freshness_assets.scheduling.datasets import moment
from freshness_assets.status.pauses import as_served

_HOUR = 3600
_PERIOD = "period_start_time TIMESTAMP, period_end_time TIMESTAMP"
_COMPUTE = "ARRAY<STRUCT<type: STRING, cluster_id: STRING, warehouse_id: STRING>>"
_TIMERS = "min_time_between_triggers_seconds: BIGINT, wait_after_last_change_seconds: BIGINT"
_TRIGGER = f"""STRUCT<
    file_arrival: STRUCT<url: STRING, {_TIMERS}>,
    periodic: STRUCT<interval: BIGINT, units: STRING>,
    table_update: STRUCT<table_names: ARRAY<STRING>, condition: STRING, {_TIMERS}>,
    schedule: STRUCT<quartz_cron_expression: STRING, timezone_id: STRING>,
    continuous: STRUCT<enabled: BOOLEAN>, paused: BOOLEAN>"""
_TERMINATIONS = {"SUCCESS": "SUCCESS", "WORKER_LOST": "INTERNAL_ERROR"}
_RUN_STATES = {"EXCLUDED": "SKIPPED", "UPSTREAM_FAILED": "BLOCKED"}
_UPDATE_STATES = {"SUCCEEDED": "COMPLETED", "CANCELLED": "CANCELED", "TIMED_OUT": "CANCELED"}


def jobs(graph: Graph) -> Result:
    columns = f"""job_id STRING, name STRING, description STRING, creator_id STRING,
        tags MAP<STRING, STRING>, change_time TIMESTAMP, delete_time TIMESTAMP, run_as STRING,
        trigger {_TRIGGER}, trigger_type STRING, triggers ARRAY<{_TRIGGER}>,
        run_as_user_name STRING, creator_user_name STRING, paused BOOLEAN, timeout_seconds BIGINT,
        health_rules ARRAY<STRUCT<metric: STRING, operator: STRING, value: BIGINT>>,
        deployment STRUCT<kind: STRING, metadata_file_path: STRING>, create_time TIMESTAMP"""
    return workspace_table(graph, columns, (_job(graph, job) for job in graph.jobs.values()))


def pipelines(graph: Graph) -> Result:
    columns = """pipeline_id STRING, pipeline_type STRING, name STRING, created_by STRING,
        run_as STRING, tags MAP<STRING, STRING>, settings STRUCT<continuous: BOOLEAN>,
        change_time TIMESTAMP, delete_time TIMESTAMP, create_time TIMESTAMP"""
    rows = (
        {
            "pipeline_id": pipeline.key,
            "pipeline_type": "ETL_PIPELINE",
            "name": pipeline.name,
            "settings": {"continuous": pipeline.continuous},
            "change_time": last_edit(graph, pipeline.origin),
        }
        for pipeline in graph.pipelines.values()
    )
    return workspace_table(graph, columns, rows)


def job_run_timeline(graph: Graph) -> Result:
    columns = f"""job_id STRING, run_id STRING, {_PERIOD}, trigger_type STRING, run_type STRING,
        run_name STRING, compute_ids ARRAY<STRING>, result_state STRING, termination_code STRING,
        job_parameters MAP<STRING, STRING>, source_task_run_id STRING, root_task_run_id STRING,
        compute {_COMPUTE}, termination_type STRING, setup_duration_seconds BIGINT,
        queue_duration_seconds BIGINT, run_duration_seconds BIGINT,
        cleanup_duration_seconds BIGINT, execution_duration_seconds BIGINT"""
    rows: list[Row] = []
    for run in _settled_history(graph).entries(JobRun):
        row = {
            "job_id": job_id(run.subject),
            "run_id": run.id,
            "trigger_type": run.cause.trigger_type,
            "run_type": "JOB_RUN",
            "run_name": run.name or run.subject,
            "compute_ids": [run.worker],
            "job_parameters": run.parameters,
        }
        waits = {
            "queue_duration_seconds": round(run.queued_seconds),
            "run_duration_seconds": round(_seconds(run) + run.queued_seconds),
        }
        rows += _slices(run, row, {**_ending(run), **waits})
    return workspace_table(graph, columns, rows)


def job_task_run_timeline(graph: Graph) -> Result:
    columns = f"""job_id STRING, run_id STRING, job_run_id STRING, parent_run_id STRING, {_PERIOD},
        task_key STRING, compute_ids ARRAY<STRING>, result_state STRING, termination_code STRING,
        compute {_COMPUTE}, termination_type STRING, task_parameters MAP<STRING, STRING>,
        setup_duration_seconds BIGINT, cleanup_duration_seconds BIGINT,
        execution_duration_seconds BIGINT"""
    rows: list[Row] = []
    for run in _settled_history(graph).entries(TaskRun):
        row = {
            "job_id": job_id(run.job),
            "run_id": run.id,
            "job_run_id": run.subject,
            "parent_run_id": run.subject,
            "task_key": run.task_key,
            "compute_ids": [run.worker],
            "task_parameters": run.parameters,
        }
        rows += _slices(run, row, _ending(run))
    return workspace_table(graph, columns, rows)


def pipeline_update_timeline(graph: Graph) -> Result:
    columns = f"""pipeline_id STRING, update_id STRING, update_type STRING, request_id STRING,
        run_as_user_name STRING, trigger_type STRING,
        trigger_details STRUCT<job_task: STRUCT<job_id: STRING, job_task_run_id: STRING>>,
        result_state STRING, compute STRUCT<type: STRING, cluster_id: STRING>, {_PERIOD},
        refresh_selection ARRAY<STRING>, full_refresh_selection ARRAY<STRING>,
        reset_checkpoint_selection ARRAY<STRING>"""
    history = _settled_history(graph)
    rows: list[Row] = []
    for update in history.entries(PipelineUpdate):
        row = {
            **_update(update, update.subject, update.full_refresh),
            "refresh_selection": update.refresh_selection,
            "full_refresh_selection": update.full_refresh_selection,
        }
        state = _UPDATE_STATES.get(update.result_state or "", update.result_state)
        rows += _slices(update, row, {"result_state": state})
    for refresh in history.entries(RefreshResult):
        if refresh.cause.update_id is None and refresh.outcome != "skipped":
            selection = "full_refresh_selection" if refresh.full else "refresh_selection"
            row = {
                **_update(refresh, pipeline_id(graph, refresh.dataset), refresh.full),
                selection: [refresh.dataset],
            }
            state = "COMPLETED" if refresh.succeeded else "FAILED"
            rows += _slices(refresh, row, {"result_state": state})
    return workspace_table(graph, columns, rows)


def _settled_history(graph: Graph) -> History:
    """A run whose process has died is closed first, or it would seem to go on for ever."""
    history = History.of(graph.settings)
    for job in {run.subject for run in history.entries(JobRun, unfinished=True)}:
        live_runs(history, job)
    return history


def _job(graph: Graph, job: Job) -> Row:
    job = as_served(graph.settings, job, time.time())
    triggers = [{**_rule(trigger), "paused": trigger.paused} for trigger in job.triggers]
    slow = job.alerts.slow_after
    health = {"metric": "RUN_DURATION_SECONDS", "operator": "GREATER_THAN"}
    return {
        "job_id": job.id,
        "name": job.name,
        "description": job.description,
        "tags": dict(job.tags),
        "change_time": last_edit(graph, job.origin),
        "trigger": triggers[0] if len(triggers) == 1 else None,
        "trigger_type": job.trigger_type,
        "triggers": triggers,
        "paused": job.paused,
        "timeout_seconds": int(job.timeout.total_seconds()) if job.timeout else 0,
        "health_rules": [{**health, "value": int(slow.total_seconds())}] if slow else [],
        "deployment": {"kind": "BUNDLE", "metadata_file_path": job.origin.file},
    }


def _rule(trigger: JobTrigger) -> Row:
    rule = trigger.rule
    if isinstance(rule, Cron):
        fields = {"quartz_cron_expression": rule.expression, "timezone_id": rule.time_zone}
        return {"schedule": fields}
    if isinstance(rule, Every):
        count, unit = largest_whole_unit(rule.interval)
        return {"periodic": {"interval": count, "units": unit.upper() + "S"}}
    if not isinstance(rule, FileArrival | TableUpdate):
        return {"continuous": {"enabled": True}}
    timers = {
        "min_time_between_triggers_seconds": int(rule.timers.min_time_between.total_seconds()),
        "wait_after_last_change_seconds": int(rule.timers.wait_after_last_change.total_seconds()),
    }
    if isinstance(rule, FileArrival):
        return {"file_arrival": {"url": rule.url, **timers}}
    names = [str(table) for table in rule.tables]
    return {"table_update": {"table_names": names, "condition": rule.condition, **timers}}


def _update(entry: HistoryEntry, pipeline: str, full: bool) -> Row:
    cause = entry.cause
    by_hand = cause.trigger_type == "ONETIME"
    task_run = entry.details.get("job_task_run_id") if isinstance(entry, PipelineUpdate) else None
    task = cause.job and {"job_id": job_id(cause.job), "job_task_run_id": task_run}
    return {
        "pipeline_id": pipeline,
        "update_id": entry.id,
        "update_type": "FULL_REFRESH" if full else "REFRESH",
        "request_id": cause.run_id or entry.id,
        "trigger_type": "JOB_TASK" if task else "USER_ACTION" if by_hand else cause.trigger_type,
        "trigger_details": {"job_task": task or None},
        "compute": {"type": "WORKER", "cluster_id": entry.worker},
    }


def _seconds(entry: HistoryEntry) -> float:
    return max((entry.ended_at or entry.started_at) - entry.started_at, 0)


def _ending(run: JobRun | TaskRun) -> Row:
    return {
        "result_state": _RUN_STATES.get(run.result_state or "", run.result_state),
        "termination_code": run.termination_code,
        "termination_type": _TERMINATIONS.get(run.termination_code or "", "CLIENT_ERROR"),
        "setup_duration_seconds": 0,
        "cleanup_duration_seconds": 0,
        "execution_duration_seconds": round(_seconds(run)),
    }


def _slices(entry: HistoryEntry, row: Row, ending: Row) -> Iterator[Row]:
    """A row for each hour of a run. Only the last one of a finished run has its `ending`."""
    start = entry.started_at
    end = max(entry.ended_at or time.time(), start)
    while True:
        stop = min(start + _HOUR, end)
        period = {"period_start_time": moment(start), "period_end_time": moment(stop)}
        yield {**row, **period, **(ending if stop == end and entry.ended_at else {})}
        if stop == end:
            return
        start = stop
