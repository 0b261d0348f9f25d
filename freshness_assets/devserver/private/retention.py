"""Keeps Dagster's storage bounded, which it has no setting for."""

import os
from pathlib import Path

import dagster as dg
import sqlalchemy as db
from dagster._core.storage.event_log import schema as events
from dagster._core.storage.runs import schema as runs
from dagster._core.storage.schedules import schema as ticks

from freshness_assets.devserver.private.run_logs import RunLogFiles
from freshness_assets.devserver.private.storage import (
    PooledEventLogStorage,
    PooledRunStorage,
    PooledScheduleStorage,
)

KEPT_RUNS = 2000
KEPT_RECORDS = 500
_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
_NEWEST_SNAPSHOTS = 50


def prune(instance: dg.DagsterInstance, runs: int = KEPT_RUNS, records: int = KEPT_RECORDS) -> None:
    """Keep the newest `runs`, each asset's last run, and `records` ticks or events of each kind."""
    finished = instance.get_run_ids(dg.RunsFilter(statuses=_FINISHED))
    if len(finished) > runs:
        latest = (asset.asset_entry.last_materialization for asset in instance.get_asset_records())
        for run_id in set(finished[runs:]) - {event.run_id for event in latest if event}:
            instance.delete_run(run_id)
            instance.compute_log_manager.delete_logs(prefix=[run_id])
    _trim_records(instance, records)


def _trim_records(instance: dg.DagsterInstance, kept: int) -> None:
    """Delete what deleting runs leaves behind, keeping the `kept` newest rows of each series."""
    event_log, schedules = instance.event_log_storage, instance.schedule_storage
    run_storage = instance.run_storage
    if isinstance(event_log, PooledEventLogStorage):
        log, tags = events.SqlEventLogStorageTable, events.AssetEventTagsTable
        checks = events.AssetCheckExecutionsTable
        with event_log.index_connection() as connection:
            connection.execute(
                _all_but_newest(log, kept, "asset_key", "dagster_event_type", run_id="")
            )
            connection.execute(tags.delete().where(tags.c.event_id.not_in(db.select(log.c.id))))
            connection.execute(_all_but_newest(checks, kept, "asset_key", "check_name"))
    if isinstance(schedules, PooledScheduleStorage):
        with schedules.connect() as connection:
            connection.execute(_all_but_newest(ticks.JobTickTable, kept, "selector_id", "status"))
            evaluations = ticks.AssetDaemonAssetEvaluationsTable
            connection.execute(_all_but_newest(evaluations, kept, "asset_key"))
    if isinstance(logs := instance.compute_log_manager, RunLogFiles):
        for sensor in Path(logs._base_dir, "__repository__").glob("*"):
            files = sorted(sensor.iterdir(), key=os.path.getmtime)
            for tick_log in files[:-kept]:
                tick_log.unlink()
    if isinstance(run_storage, PooledRunStorage):
        _delete_unused_snapshots(run_storage)


def _all_but_newest(table: db.Table, kept: int, *series: str, **only: str) -> db.Delete:
    rank = db.func.row_number().over(
        partition_by=[table.c[column] for column in series], order_by=table.c.id.desc()
    )
    ranked = db.select(table.c.id, rank.label("rank")).filter_by(**only).subquery()
    return table.delete().where(table.c.id.in_(db.select(ranked.c.id).where(ranked.c.rank > kept)))


def _delete_unused_snapshots(storage: PooledRunStorage) -> None:
    """Delete the descriptions of jobs and plans that only deleted runs referred to."""
    snapshots = runs.SnapshotsTable
    with storage.connect() as connection:
        stored = connection.execute(db.select(snapshots.c.snapshot_id).order_by(snapshots.c.id))
        # The newest may belong to runs that are being created.
        candidates = set(stored.scalars().all()[:-_NEWEST_SNAPSHOTS])
    kept_runs = storage.get_runs()
    jobs = {run.job_snapshot_id for run in kept_runs if run.job_snapshot_id}
    candidates -= jobs | {run.execution_plan_snapshot_id for run in kept_runs}
    for job in jobs if candidates else ():
        if storage.has_job_snapshot(job) and (
            subset := storage.get_job_snapshot(job).lineage_snapshot
        ):
            candidates.discard(subset.parent_snapshot_id)
    with storage.connect() as connection:
        for unused in candidates:
            connection.execute(snapshots.delete().where(snapshots.c.snapshot_id == unused))
