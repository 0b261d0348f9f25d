"""Running a job once: its tasks in dependency order, with their retries, all in the event log."""

import threading
import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from graphlib import TopologicalSorter
from itertools import count
from typing import TypeVar

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.job_tasks import Alerts, Task, UnrunnableTask
from freshness_assets.definitions.jobs import Job
from freshness_assets.history import job_runs
from freshness_assets.history.database import HistoryUnavailable
from freshness_assets.history.entries import Cause, Execution, JobRun, TaskRun
from freshness_assets.history.log import History
from freshness_assets.notifications.job_notices import (
    notify_of_run,
    notify_of_slowness,
    notify_of_task,
)
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.workflows.actions import TaskAttempt
from freshness_assets.workflows.admission import admit
from freshness_assets.workflows.events import Emit, Event, Listener, TaskResult
from freshness_assets.workflows.repair import Repair, task_details
from freshness_assets.workflows.run_if import held_back
from freshness_assets.workflows.stopping import Stop
from freshness_assets.workflows.triggers import Request
from freshness_assets.workflows.values import DynamicValues

_Run = TypeVar("_Run", bound=Execution)

_PARALLEL_TASKS = 32
_CONTINUOUS_RETRIES = 3
_SHORTEST_RETRY_SECONDS = 0.1
_STOPPED = {"TIMED_OUT": "It ran out of time.", "CANCELLED": "It was cancelled."}
_TERMINATION_CODES = {
    "SUCCEEDED": "SUCCESS",
    "CANCELLED": "CANCELLED",
    "EXCLUDED": "SKIPPED",
    "UPSTREAM_FAILED": "SKIPPED",
    "SKIPPED": "MAX_CONCURRENT_RUNS_EXCEEDED",
}


@dataclass(frozen=True)
class JobResult:
    run: JobRun
    tasks: Mapping[str, TaskResult]


@dataclass(frozen=True)
class JobRunner:
    """For one run. The listener hears what concerns the whole job under the key ""."""

    graph: Graph
    job: Job
    request: Request = field(default_factory=Request)
    parameters: Mapping[str, str] = field(default_factory=dict)
    listener: Listener = lambda key, event: None
    stop: Stop = field(default_factory=Stop)
    dagster_run_id: str | None = None
    only: Collection[str] | None = None
    """The tasks to run, if not all. The others count as having succeeded."""
    repair: Repair | None = None

    def run(self) -> JobResult:
        if self.job.fault:
            raise DefinitionError(self.job.fault.message, self.job.fault.origin)
        values = DynamicValues(self.job, self.request, time.time())
        started_at, earlier = values.started_at, {}
        if repair := self.repair:
            values = DynamicValues(
                self.job, repair.request, repair.started_at, repair_count=repair.count
            )
            earlier = dict(repair.parameters)
        parameters = {**values.fill_all(self.job.parameters), **earlier, **self.parameters}
        run = JobRun(
            subject=self.job.key,
            id=self.request.run_id,
            name=self.job.name,
            started_at=started_at,
            cause=self._cause,
            parameters=parameters,
            details={
                "process": job_runs.this_process(),
                "request": vars(values.request),
                "first_started_at": values.started_at,
                "repair_count": values.repair_count,
                "kept": {key: asdict(kept) for key, kept in repair.kept.items()} if repair else {},
            },
        )
        results: dict[str, TaskResult] = {}
        ending = TaskResult("ERROR", "The run did not finish.")
        try:
            with self._beating(run):
                run = admit(self._history, self.job, run, self.stop, partial(self.listener, ""))
                if run.result_state:
                    ending = TaskResult(run.result_state, run.message)
                    results = {task.key: ending for task in self.job.tasks}
                else:
                    notify_of_run(self.graph.settings, self.job, run)
                    with self._watching_duration(self.job.alerts, run):
                        ending = self._run_tasks(replace(values, parameters=parameters), results)
        finally:
            job_runs.close_parts(self._history, run.id, "CANCELLED", "Its process was ended.")
            self._history.put(run := _ended(run, ending))
            notify_of_run(self.graph.settings, self.job, run)
        return JobResult(run, {task.key: results[task.key] for task in self.job.tasks})

    @property
    def _history(self) -> History:
        return History.of(self.graph.settings)

    @property
    def _cause(self) -> Cause:
        asked = self.request
        return Cause(
            asked.trigger_type, asked.reason, self.dagster_run_id, self.job.key, asked.run_id
        )

    def _run_tasks(self, values: DynamicValues, results: dict[str, TaskResult]) -> TaskResult:
        """The tasks that nothing depends on decide how the job ends."""
        stop, values = Stop(self.stop, self.job.timeout), replace(values, results=results)
        tasks = {task.key: task for task in self.job.tasks}
        parents = {key: {p.task_key for p in task.depends_on} for key, task in tasks.items()}
        order = TopologicalSorter(parents)
        order.prepare()
        running: dict[Future[TaskResult], str] = {}
        with ThreadPoolExecutor(_PARALLEL_TASKS) as pool:
            while order.is_active():
                for key in order.get_ready():
                    running[pool.submit(self._take_turn, tasks[key], values, stop)] = key
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    key = running.pop(future)
                    results[key] = future.result()
                    self.listener(key, results[key])
                    order.done(key)
        leaves = tasks.keys() - set().union(*parents.values())
        if not any(results[key].failed for key in leaves):
            return TaskResult("SUCCEEDED")
        if stop.state:
            return TaskResult(stop.state, _STOPPED[stop.state])
        key, first = next((key, result) for key, result in results.items() if result.failed)
        return TaskResult("FAILED", f"The task {key} did not succeed. {first.message}")

    def _take_turn(self, task: Task, values: DynamicValues, stop: Stop) -> TaskResult:
        if self.repair and task.key in self.repair.kept:
            return replace(self.repair.kept[task.key], message="It is kept from the last run.")
        if self.only is not None and task.key not in self.only:
            return TaskResult("SUCCEEDED", "It was not selected.")
        held = TaskResult("CANCELLED", "The run ended before its turn.") if stop.state else None
        if held := held or held_back(task, values.results):
            self._history.put(_ended(self._task_run(task, 0), held))
            return held
        return self._run_task(task, values, stop, partial(self.listener, task.key))

    def _run_task(self, task: Task, values: DynamicValues, stop: Stop, emit: Emit) -> TaskResult:
        iterations = self.repair.iterations.get(task.key, ()) if self.repair else ()
        for attempt in count():
            run, began = self._task_run(task, attempt), time.monotonic()
            self._history.put(run)
            if not attempt:
                notify_of_task(self.graph.settings, self.job, task.alerts, run)
            filled = replace(values, task=task, task_run_id=run.id, attempt=attempt)
            timed = Stop(stop, task.timeout)
            with self._watching_duration(task.alerts, run):
                result = TaskAttempt(
                    self.graph,
                    filled,
                    self._cause,
                    timed,
                    emit,
                    self._run_task,
                    self._run_job,
                    iterations,
                ).run(task.action)
            iterations = result.iterations
            message = result.message or _STOPPED.get(result.state, "")
            result = replace(result, message=message, run_id=run.id, attempts=attempt + 1)
            self._history.put(run := _ended(run, result))
            pause = self._retry_pause(task, result, time.monotonic() - began)
            if pause is None or not stop.sleep(pause):
                break
            emit(f"Attempt {attempt + 1} did not succeed, so the task runs again. {message}")
        notify_of_task(self.graph.settings, self.job, task.alerts, run)
        return result

    def _retry_pause(self, task: Task, result: TaskResult, seconds: float) -> float | None:
        retried = ("FAILED", "TIMED_OUT") if task.retry_on_timeout else ("FAILED",)
        if result.state not in retried or isinstance(task.action, UnrunnableTask):
            return None
        if task.max_retries < 0 or result.attempts <= task.max_retries:
            return max(task.retry_interval.total_seconds() - seconds, _SHORTEST_RETRY_SECONDS)
        always = self.job.continuous and self.job.continuous.retry_tasks
        return 2.0**result.attempts if always and result.attempts <= _CONTINUOUS_RETRIES else None

    def _run_job(
        self, key: str, parameters: Mapping[str, str], stop: Stop, emit: Emit
    ) -> TaskResult:
        if key not in self.graph.jobs:
            raise FreshnessError(f'The job "{key}" did not load.\nRun `freshness check`.')

        def relay(task_key: str, event: Event) -> None:
            emit(f"{key}.{task_key}: {event.state}" if isinstance(event, TaskResult) else event)

        request = Request(trigger_type="RUN_JOB_TASK", reason=f"the job {self.job.key} ran it")
        job = self.graph.jobs[key]
        run = (
            JobRunner(self.graph, job, request, parameters, relay, stop, self.dagster_run_id)
            .run()
            .run
        )
        state = "SUCCEEDED" if run.result_state == "SUCCEEDED" else stop.state or "FAILED"
        return TaskResult(state, run.message)

    def _task_run(self, task: Task, attempt: int) -> TaskRun:
        return TaskRun(
            subject=self.request.run_id,
            started_at=time.time(),
            cause=self._cause,
            job=self.job.key,
            task_key=task.key,
            attempt=attempt,
            parameters=dict(getattr(task.action, "parameters", {})),
        )

    @contextmanager
    def _beating(self, run: JobRun) -> Iterator[None]:
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(job_runs.HEARTBEAT_SECONDS):
                with suppress(HistoryUnavailable):
                    job_runs.beat(self._history, run)

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            job_runs.beat(self._history, run, alive=False)

    @contextmanager
    def _watching_duration(self, alerts: Alerts, run: Execution) -> Iterator[None]:
        seconds = alerts.slow_after.total_seconds() if alerts.slow_after else 0
        timer = threading.Timer(
            seconds, notify_of_slowness, (self.graph.settings, self.job, alerts, run)
        )
        if seconds:
            timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _ended(run: _Run, result: TaskResult) -> _Run:
    return replace(
        run,
        ended_at=time.time(),
        result_state=result.state,
        termination_code=_TERMINATION_CODES.get(result.state, "RUN_EXECUTION_ERROR"),
        message=result.message,
        details=run.details | task_details(result),
    )
