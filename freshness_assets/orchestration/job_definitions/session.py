"""A job's run inside a Dagster run: the runner works in a thread, and ops wait for their tasks."""

import json
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.history.entries import new_id
from freshness_assets.orchestration.job_definitions.sensors import REQUEST_TAG
from freshness_assets.workflows.events import Event, TaskResult
from freshness_assets.workflows.run_if import held_back
from freshness_assets.workflows.runner import JobRunner
from freshness_assets.workflows.triggers import Request

_WAKE_SECONDS = 0.5
_PAUSE_CHECK_SECONDS = 3
_CANCEL_SECONDS = 4


class JobSession:
    def __init__(
        self, runner: JobRunner, shown: Iterable[str], is_paused: Callable[[], bool]
    ) -> None:
        """`shown` are the tasks that have an op in this run."""
        self._awaited = set(shown)
        self._events: queue.SimpleQueue[tuple[str, Event]] = queue.SimpleQueue()
        self._runner = replace(runner, listener=lambda key, event: self._events.put((key, event)))
        self._is_paused = is_paused
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.results: dict[str, TaskResult] = {}
        self.paused = False
        self._thread.start()

    @property
    def graph(self) -> Graph:
        return self._runner.graph

    def was_last(self, task_key: str) -> bool:
        """Note that the task's op has run, and say whether every other has too, or is skipped."""
        self._awaited.discard(task_key)
        return self._awaited <= self.excluded()

    def excluded(self) -> set[str]:
        """The tasks that will not run, as far as the results so far decide that."""
        known = dict(self.results)
        for task in self._runner.job.tasks:
            decided = task.disabled or all(parent.task_key in known for parent in task.depends_on)
            if task.key not in known and decided and (held := held_back(task, known)):
                known[task.key] = held
        return {key for key, result in known.items() if result.state == "EXCLUDED"}

    def follow(self, task_key: str | None) -> Iterator[tuple[str, Event]]:
        """Every task's events until that one has ended, or with None until the run has."""
        checked = time.monotonic()
        while task_key not in self.results and (
            self._thread.is_alive() or not self._events.empty()
        ):
            if time.monotonic() - checked > _PAUSE_CHECK_SECONDS:
                checked = time.monotonic()
                if self._runner.request.trigger_type == "CONTINUOUS" and self._is_paused():
                    self.paused = True
                    self._runner.stop.cancel()
            try:
                key, event = self._events.get(timeout=_WAKE_SECONDS)
            except queue.Empty:
                continue
            if isinstance(event, TaskResult):
                self.results.setdefault(key, event)
                if not key:
                    self._thread.join()
            else:
                yield key, event

    def cancel(self) -> None:
        self._runner.stop.cancel()
        self._thread.join(_CANCEL_SECONDS)

    def _run(self) -> None:
        """The job's own result comes last, under the key ""."""
        try:
            run = self._runner.run().run
            ending = TaskResult(run.result_state or "ERROR", run.message)
        except Exception as error:
            ending = TaskResult("ERROR", str(error))
        self._events.put(("", ending))


def request_of(run: dg.DagsterRun) -> Request:
    """A re-execution keeps the trigger's values, and is a run of its own."""
    if REQUEST_TAG not in run.tags:
        return Request(reason="it was launched in Dagster")
    request = Request(**json.loads(run.tags[REQUEST_TAG]))
    if run.parent_run_id:
        reason = "it was run again in Dagster"
        return replace(request, run_id=new_id(), trigger_type="ONETIME_RETRY", reason=reason)
    return request
