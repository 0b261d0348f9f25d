"""What a repair keeps of a job's last run, so that only its failed tasks run again."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from graphlib import TopologicalSorter
from json import dumps
from typing import Any

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.jobs import Job
from freshness_assets.history.entries import JobRun, TaskRun
from freshness_assets.history.job_runs import live_runs
from freshness_assets.history.log import History
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.secrets import redacted
from freshness_assets.workflows.events import TaskResult
from freshness_assets.workflows.triggers import Request


@dataclass(frozen=True)
class Repair:
    """Tasks see the run id, trigger, start time and parameters of the run that first failed."""

    request: Request
    started_at: float
    parameters: Mapping[str, str]
    count: int
    kept: Mapping[str, TaskResult]
    iterations: Mapping[str, Sequence[str]]
    """By for-each task that failed, those of its `TaskResult`."""


def last_run(graph: Graph, job: Job) -> JobRun | None:
    """The latest under this target that has ended, and was not skipped."""
    history = History.of(graph.settings)
    live_runs(history, job.key)
    runs = history.entries(JobRun, job.key, limit=100)
    return next((run for run in runs if run.ended_at and run.result_state != "SKIPPED"), None)


def plan_repair(graph: Graph, job: Job) -> Repair | None:
    """None if every task ended well. What depends on a task that runs again does so too."""
    history = History.of(graph.settings)
    if live_runs(history, job.key):
        raise FreshnessError(f"{job.key} is running.\nRepair it once that run has ended.")
    if (run := last_run(graph, job)) is None:
        raise DefinitionError(f"{job.key} has no run to repair.\nRun it without --repair.")
    results = _results(history, run)
    parents = {task.key: {parent.task_key for parent in task.depends_on} for task in job.tasks}
    kept: dict[str, TaskResult] = {}
    for key in TopologicalSorter(parents).static_order():
        if key in results and not results[key].failed and parents[key] <= kept.keys():
            kept[key] = results[key]
    return None if kept.keys() == parents.keys() else _repair(job, run, results, kept)


def plan_reexecution(
    graph: Graph, job: Job, dagster_run_id: str, chosen: Collection[str]
) -> tuple[Repair | None, set[str]]:
    """To run `chosen` again after that Dagster run: the repair, and the tasks to run.

    A task that they depend on runs too if it failed, or if its values were not stored.
    """
    history, again = History.of(graph.settings), set(chosen)
    runs = history.entries(JobRun, job.key)
    if (run := next((r for r in runs if r.cause.run_id == dagster_run_id), None)) is None:
        return None, again
    results, needed = _results(history, run), set(chosen)
    for task in reversed(job.tasks):
        if task.key in needed:
            needed.update(parent.task_key for parent in task.depends_on)
    again |= {key for key in needed & results.keys() if results[key].failed}
    kept = {key: r for key, r in results.items() if key not in again and not r.failed}
    return _repair(job, run, results, kept), again


def _results(history: History, run: JobRun) -> dict[str, TaskResult]:
    results = {key: TaskResult(**kept) for key, kept in run.details.get("kept", {}).items()}
    for task in reversed(history.entries(TaskRun, run.id)):
        state, reusable = task.result_state or "ERROR", task.details.get("result")
        ended = TaskResult(state, task.message, run_id=task.id, attempts=task.attempt + 1)
        results[task.task_key] = TaskResult(**reusable) if reusable else ended
    return results


def _repair(
    job: Job, run: JobRun, results: Mapping[str, TaskResult], kept: Mapping[str, TaskResult]
) -> Repair:
    iterations = {
        task.key: results[task.key].iterations
        for task in job.tasks
        if task.key in results and all(parent.task_key in kept for parent in task.depends_on)
    }
    cause = Request(run.id, run.cause.trigger_type, run.cause.detail, run.started_at)
    return Repair(
        Request(**run.details.get("request", vars(cause))),
        run.details.get("first_started_at", run.started_at),
        run.parameters,
        run.details.get("repair_count", 0) + 1,
        kept,
        iterations,
    )


def task_details(result: TaskResult) -> dict[str, Any]:
    """What a task's run logs for a repair. A task whose values hold a secret runs again."""
    if not (result.values or result.output or result.outcome or result.iterations):
        return {}
    text = dumps(stored := asdict(result), ensure_ascii=False, default=str)
    return {"result": stored if redacted(text) == text else asdict(TaskResult("ERROR"))}
