"""Which runs of a job are under way. One whose process has died is closed, and blocks nothing."""

import os
import socket
import time
from dataclasses import replace
from typing import Any

from freshness_assets.history.entries import JobRun, PipelineUpdate, TaskRun
from freshness_assets.history.log import History
from freshness_assets.libraries import psutil

WORKER_LOST = "WORKER_LOST"
HEARTBEAT_SECONDS = 10
_SILENCE_SECONDS = 120


def this_process() -> dict[str, Any]:
    """Kept in a run's `details` under "process"."""
    return {"host": socket.gethostname(), "pid": os.getpid(), "age": _started(os.getpid())}


def beat(history: History, run: JobRun, alive: bool = True) -> None:
    """Lets other machines, which cannot see the process, know that it lives."""
    history.set_state(f"job_heartbeat:{run.id}", time.time() if alive else None)


def live_runs(history: History, job: str) -> list[JobRun]:
    """The job's running and queued runs, oldest first."""
    live = []
    for run in history.entries(JobRun, job, unfinished=True):
        if _is_alive(history, run):
            live.append(run)
        else:
            _close_orphan(history, run)
    return sorted(live, key=lambda run: (run.started_at, run.id))


def close_parts(history: History, run_id: str, state: str, message: str) -> None:
    """End the task runs and pipeline updates that a killed process left open."""
    ending: dict[str, Any] = {"ended_at": time.time(), "message": message}
    for task in history.entries(TaskRun, run_id, unfinished=True):
        history.put(replace(task, result_state=state, **ending))
    for update in history.entries(PipelineUpdate, unfinished=True):
        if update.cause.job_run_id == run_id:
            history.put(replace(update, result_state="CANCELED", **ending))


def _close_orphan(history: History, run: JobRun) -> None:
    with history.exclusive():
        if (current := history.get(JobRun, run.id)) and current.ended_at is None:
            message = "The run's process ended before the run did."
            close_parts(history, run.id, "ERROR", message)
            beat(history, run, alive=False)
            ended = replace(current, ended_at=time.time(), message=message)
            history.put(replace(ended, result_state="ERROR", termination_code=WORKER_LOST))


def _is_alive(history: History, run: JobRun) -> bool:
    process = run.details.get("process", {})
    if process.get("host") == socket.gethostname():
        age = _started(process["pid"])
        return age is not None and abs(age - process["age"]) < 2
    last = history.state(f"job_heartbeat:{run.id}") or run.started_at
    return abs(time.time() - last) < _SILENCE_SECONDS


def _started(pid: int) -> float | None:
    """Seconds from boot, which tell a reused id apart and survive a jump of the clock."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return process.create_time() - psutil.boot_time()
    except psutil.Error:
        return None
