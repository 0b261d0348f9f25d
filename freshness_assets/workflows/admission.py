"""Keeping a job within `max_concurrent_runs`, across every process that shares the event log."""

import time
from dataclasses import replace

from freshness_assets.definitions.jobs import Job
from freshness_assets.history.entries import JobRun
from freshness_assets.history.job_runs import live_runs
from freshness_assets.history.log import History
from freshness_assets.workflows.events import Emit
from freshness_assets.workflows.stopping import Stop
from freshness_assets.workflows.triggers import QUEUE_SECONDS

_POLL_SECONDS = 0.2


def admit(history: History, job: Job, run: JobRun, stop: Stop, emit: Emit) -> JobRun:
    """Log the run, and wait for its turn. It comes back with a `result_state` if it has none."""
    limit, began = job.max_concurrent_runs, time.monotonic()
    # A run that stands for changes must not be skipped, or they would be lost.
    may_wait = job.queue or run.cause.trigger_type in ("TABLE", "FILE_ARRIVAL")
    may_wait = may_wait and bool(limit) and not job.continuous
    queued = False
    while True:
        waited = time.monotonic() - began if queued else 0.0
        with history.exclusive():
            if _ahead_of(run, live_runs(history, job.key)) < limit:
                history.put(run := replace(run, queued_seconds=waited))
                return run
            if not may_wait or waited > QUEUE_SECONDS:
                message = f"The run was skipped because max_concurrent_runs is {limit}."
                return replace(run, result_state="SKIPPED", message=message, queued_seconds=waited)
            if not queued:
                history.put(replace(run, details={**run.details, "queued": True}))
        if not queued:
            emit(f"Queued, because max_concurrent_runs is {limit}.")
        queued = True
        if not stop.sleep(_POLL_SECONDS):
            return replace(run, result_state=stop.state, queued_seconds=waited)


def _ahead_of(run: JobRun, live: list[JobRun]) -> int:
    """Those that are running, and those that were queued earlier."""
    return sum(
        not other.details.get("queued") or (other.started_at, other.id) < (run.started_at, run.id)
        for other in live
        if other.id != run.id
    )
