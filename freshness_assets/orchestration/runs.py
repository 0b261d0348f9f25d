"""Which assets Dagster's runs are about to refresh. A run whose worker has died holds none."""

import json
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import dagster as dg
import psutil

_Status = dg.DagsterRunStatus
WORKING = [_Status.STARTING, _Status.STARTED, _Status.CANCELING]
SHUTDOWN_TAG = "freshness/stopped_with_server"
_UNFINISHED = [_Status.QUEUED, _Status.NOT_STARTED, *WORKING]
_ALL_ASSETS_JOB = "__ASSET_JOB"
_CODE_SERVER_TAG = ".dagster/grpc_info"
_START_SECONDS = 180
_START_SECONDS_BEFORE_RESTART = 20


def keys_under_way(instance: dg.DagsterInstance, keys: Collection[dg.AssetKey]) -> set[dg.AssetKey]:
    """Those of `keys` that an unfinished run has yet to refresh."""
    pending = set()
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        if (selected := selected_keys(record.dagster_run, keys)) and is_alive(instance, record):
            pending |= selected - materialized_keys(instance, record.dagster_run)
    return pending


def is_alive(instance: dg.DagsterInstance, record: dg.RunRecord) -> bool:
    """Whether an unfinished run can still finish. One that surely cannot is marked as failed.

    Dagster's standard launcher never notices that a worker was killed with its server.
    """
    run = record.dagster_run
    if run.status == _Status.NOT_STARTED:
        return not _overdue(record)
    if run.status == _Status.QUEUED or not _launched_here(run):
        return True
    worker = _worker(instance, run)
    if _is_running(*worker) if worker else not _overdue(record):
        return True
    current = instance.get_run_by_id(run.run_id)
    if current and not current.is_finished:
        instance.report_run_failed(current, "The run's worker process is gone.")
    return False


def note_shutdown(instance: dg.DagsterInstance, run_id: str) -> None:
    """Make a run that is about to be interrupted end as canceled, and not as failed."""
    run = instance.get_run_by_id(run_id)
    if run and not run.is_finished and run.status != _Status.CANCELING:
        instance.add_run_tags(run_id, {SHUTDOWN_TAG: "true"})
        instance.report_run_canceling(run, "The server is stopping.")


@contextmanager
def canceled_on_interrupt(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Dagster stops by interrupting its workers, and would call their runs failed."""
    try:
        yield
    except dg.DagsterExecutionInterruptedError:
        note_shutdown(instance, run_id)
        raise


def selected_keys(run: dg.DagsterRun, keys: Collection[dg.AssetKey]) -> set[dg.AssetKey]:
    if run.asset_selection:
        return {key for key in run.asset_selection if key in keys}
    return set(keys) if run.job_name == _ALL_ASSETS_JOB and not run.asset_check_selection else set()


def materialized_keys(instance: dg.DagsterInstance, run: dg.DagsterRun) -> set[dg.AssetKey | None]:
    if run.status not in (_Status.STARTED, _Status.FAILURE):
        return set()
    kind = dg.DagsterEventType.ASSET_MATERIALIZATION
    return {r.asset_key for r in instance.get_records_for_run(run.run_id, of_type=kind).records}


def _launched_here(run: dg.DagsterRun) -> bool:
    """The standard launcher starts workers beside the code server, where sensors run too."""
    server = json.loads(run.tags.get(_CODE_SERVER_TAG, "{}"))
    return bool(server.get("socket")) or server.get("host") in ("localhost", "127.0.0.1")


def _worker(instance: dg.DagsterInstance, run: dg.DagsterRun) -> tuple[int, float] | None:
    """The id of the run's process, and a time at which that was running."""
    kind = dg.DagsterEventType.ENGINE_EVENT
    for record in instance.get_records_for_run(run.run_id, of_type=kind, limit=10).records:
        event = record.event_log_entry.dagster_event
        if event and (pid := event.engine_event_data.metadata.get("pid")):
            return int(str(pid.value)), record.timestamp
    return None


def _is_running(pid: int, seen_at: float) -> bool:
    try:
        process = psutil.Process(pid)
        reused = process.create_time() > seen_at + 2
        return not reused and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _overdue(record: dg.RunRecord) -> bool:
    launched = record.update_timestamp.timestamp()
    restarted = launched < psutil.Process().create_time()
    return time.time() - launched > (_START_SECONDS_BEFORE_RESTART if restarted else _START_SECONDS)
