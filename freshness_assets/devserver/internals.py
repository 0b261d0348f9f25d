"""Every use of Dagster's private API. If this cannot be imported, `freshness dev` does without.

It removes four waits from each run: the start of a process, a new SQLite connection for every
event, two helper processes for the logs, and the sensor daemon's five-second loop.
"""

import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import dagster as dg
import sqlalchemy as db
from dagster._core.execution.compute_logs import redirect_to_file
from dagster._core.launcher.base import LaunchRunContext
from dagster._core.run_coordinator import DefaultRunCoordinator as DefaultRunCoordinator
from dagster._core.storage.compute_log_manager import CapturedLogContext
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage
from dagster._core.storage.event_log import schema as events
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._core.storage.local_compute_log_manager import LocalComputeLogManager
from dagster._core.storage.runs import SqliteRunStorage
from dagster._core.storage.runs import schema as runs
from dagster._core.storage.schedules import SqliteScheduleStorage
from dagster._core.storage.schedules import schema as ticks
from dagster._core.storage.tags import GRPC_INFO_TAG
from dagster._grpc.impl import core_execute_run
from dagster._utils.hosted_user_process import recon_job_from_origin
from dagster._utils.interrupts import capture_interrupts

from freshness_assets.devserver import messages
from freshness_assets.devserver.environment import DevEnvironment
from freshness_assets.orchestration.requester import WAITS_TAG

_SENSOR_LOOP_SECONDS = 1.0
_NEWEST_SNAPSHOTS = 50


class WarmRunLauncher(dg.DefaultRunLauncher):
    """Sends runs to the pool of warm workers, or if none answers, to a new process as usual."""

    def launch_run(self, context: LaunchRunContext) -> None:
        if not self._ask_pool("launch", context.dagster_run.run_id):
            super().launch_run(context)

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.is_finished or GRPC_INFO_TAG in run.tags:
            return super().terminate(run_id)
        self._instance.report_run_canceling(run)
        if not self._ask_pool("cancel", run_id):
            close_run(self._instance, run_id, "No worker had the run.")
        return True

    @staticmethod
    def _ask_pool(*request: str) -> bool:
        try:
            return messages.send(DevEnvironment.inherited().pool_socket, *request)
        except KeyError:
            return False


def execute_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """Execute a launched run in this process. SIGINT cancels it."""
    run = instance.get_run_by_id(run_id)
    if run is None or run.job_code_origin is None:
        return
    job = recon_job_from_origin(run.job_code_origin).get_subset(
        op_selection=run.resolved_op_selection,
        asset_selection=run.asset_selection,
        asset_check_selection=run.asset_check_selection,
    )
    # Dagster has put whatever it raises in the run's log.
    with capture_interrupts(), suppress(Exception, dg.DagsterExecutionInterruptedError):
        for _ in core_execute_run(job, run, instance, inject_env_vars=False):
            pass


def close_run(instance: dg.DagsterInstance, run_id: str, message: str) -> None:
    """End a run that no worker has, unless it has ended."""
    run = instance.get_run_by_id(run_id)
    if run is None or run.is_finished:
        return
    if run.status == dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceled(run, message)
    else:
        instance.report_run_failed(run, message)


def hasten_sensors() -> None:
    """In the daemon, start the next tick of a sensor that waits as soon as its last one ends."""
    from dagster._daemon import daemon, sensor

    too_soon, iterate = sensor.is_under_min_interval, sensor.execute_sensor_iteration
    tick_ended = threading.Event()
    failing: set[str] = set()

    def is_under_min_interval(state: Any, remote: Any, *rest: Any, **options: Any) -> bool:
        hastened = WAITS_TAG in remote.tags and remote.selector_id not in failing
        return not hastened and too_soon(state, remote, *rest, **options)

    def follow(key: str, tick: Future[Any]) -> None:
        def ended(_: Future[Any]) -> None:
            if tick.exception() or any(tick.result()):
                failing.add(key)
            else:
                failing.discard(key)
                tick_ended.set()

        tick.add_done_callback(ended)

    def loop(context: Any, logger: Any, shutdown: threading.Event, **options: Any) -> Any:
        running: dict[str, Future[Any]] = {}
        while not shutdown.is_set():
            tick_ended.clear()
            before = dict(running)
            try:
                yield from iterate(context, logger, sensor_tick_futures=running, **options)
            except Exception:
                logger.exception("The sensor daemon caught an error")
            for key, tick in running.items() - before.items():
                follow(key, tick)
            tick_ended.wait(_SENSOR_LOOP_SECONDS)
            yield None

    sensor.is_under_min_interval = is_under_min_interval  # type: ignore[assignment]
    daemon.execute_sensor_iteration_loop = loop  # type: ignore[assignment]


def run_daemon(arguments: Sequence[str]) -> None:
    from dagster._daemon.cli import cli

    cli(["run", *arguments], obj={})


class RunLogFiles(LocalComputeLogManager):
    """Keeps a run's stdout and stderr for the UI, without copying them to the terminal."""

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Mapping[str, Any]) -> Self:
        return cls(inst_data=inst_data, **config_value)

    @contextmanager
    def capture_logs(self, log_key: Sequence[str]) -> Iterator[CapturedLogContext]:
        out, err = (self.get_captured_local_path(log_key, kind) for kind in ("out", "err"))
        os.makedirs(os.path.dirname(out), exist_ok=True)
        with redirect_to_file(sys.stdout, out), redirect_to_file(sys.stderr, err):
            yield CapturedLogContext(log_key)
        open(self.complete_artifact_path(log_key), "w").close()


@cache
def _engine(url: str) -> db.Engine:
    engine = db.create_engine(url, max_overflow=-1, connect_args={"timeout": 30})

    @db.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # A power cut may then lose the last events, but cannot damage the file.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA journal_size_limit = 8000000")

    @db.event.listens_for(engine, "after_cursor_execute")
    def remember(connection: db.Connection, cursor: Any, *_: Any) -> None:
        connection.info.setdefault("cursors", []).append(cursor)

    @db.event.listens_for(engine, "checkin")
    def release(connection: Any, record: Any) -> None:
        # A cursor left half read would show the connection's next user an old snapshot.
        for cursor in record.info.pop("cursors", ()) if connection else ():
            cursor.close()

    return engine


class PooledRunStorage(SqliteRunStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(_prepared(SqliteRunStorage, config_value["base_dir"]), inst_data)

    def connect(self) -> Any:
        return _engine(self._conn_string).begin()


class PooledScheduleStorage(SqliteScheduleStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(_prepared(SqliteScheduleStorage, config_value["base_dir"]), inst_data)

    def connect(self) -> Any:
        return _engine(self._conn_string).begin()


@cache
def _prepared(storage: Any, folder: str) -> str:
    """The database's URL. Its schema is checked once, though every tick opens the instance."""
    return str(storage.from_local(folder)._conn_string)


class PooledEventLogStorage(ConsolidatedSqliteEventLogStorage):
    """One database for all runs, where the default makes a 140 KB file for each."""

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._watcher: SqlPollingEventWatcher | None = None
        self._asset_columns: dict[str, bool] = {}
        super().__init__(base_dir, inst_data)

    def _connect(self) -> Any:
        return _engine(self._conn_string).begin()

    def has_table(self, table_name: str) -> bool:
        return db.inspect(_engine(self._conn_string)).has_table(table_name)

    # Asked several times for every event, and answered by reading the table's schema.
    def _has_asset_key_col_on_connection(self, conn: Any, column_name: str) -> bool:
        if column_name not in self._asset_columns:
            self._asset_columns[column_name] = super()._has_asset_key_col_on_connection(
                conn, column_name
            )
        return self._asset_columns[column_name]

    # The inherited watch waits for the main file to change, but events go to its write-ahead log.
    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._watcher = self._watcher or SqlPollingEventWatcher(self)
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        if self._watcher:
            self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        if self._watcher:
            self._watcher.close()


def delete_run_logs(instance: dg.DagsterInstance, run_id: str) -> None:
    instance.compute_log_manager.delete_logs(prefix=[run_id])


def trim_records(instance: dg.DagsterInstance, kept: int) -> None:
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
