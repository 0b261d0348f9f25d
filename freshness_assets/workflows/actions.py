"""One attempt at a task, of whatever type."""

import hashlib
import json
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any

from freshness_assets.definitions import job_tasks as kinds
from freshness_assets.definitions.graph import Graph
from freshness_assets.history.entries import Cause
from freshness_assets.problems import FreshnessError
from freshness_assets.workflows.events import Emit, TaskResult
from freshness_assets.workflows.perform import perform
from freshness_assets.workflows.processes import perform_apart
from freshness_assets.workflows.stopping import Stop
from freshness_assets.workflows.values import DynamicValues
from freshness_assets.workflows.work import TaskWork

_ORDERINGS = {
    "GREATER_THAN": operator.gt,
    "GREATER_THAN_OR_EQUAL": operator.ge,
    "LESS_THAN": operator.lt,
    "LESS_THAN_OR_EQUAL": operator.le,
}


@dataclass(frozen=True)
class TaskAttempt:
    graph: Graph
    values: DynamicValues
    cause: Cause
    stop: Stop
    emit: Emit
    run_task: Callable[[kinds.Task, DynamicValues, Stop, Emit], TaskResult]
    run_job: Callable[[str, Mapping[str, str], Stop, Emit], TaskResult]
    iterations: Sequence[str] = ()
    """Those of an earlier attempt's `TaskResult`, which do not run again."""

    def run(self, action: kinds.Action) -> TaskResult:
        try:
            return self._run(action)
        except FreshnessError as error:
            return TaskResult("FAILED", str(error))

    def _run(self, action: kinds.Action) -> TaskResult:
        values = self.values
        match action:
            case kinds.UnrunnableTask():
                return TaskResult("FAILED", action.reason)
            case kinds.InertTask():
                return TaskResult("SUCCEEDED", action.warning)
            case kinds.ConditionTask():
                holds = _compare(values.fill(action.left), action.op, values.fill(action.right))
                outcome = str(holds).lower()
                return TaskResult("SUCCEEDED", f"The condition is {outcome}.", outcome=outcome)
            case kinds.ForEachTask():
                return self._for_each(action)
            case kinds.RunJobTask():
                return self.run_job(action.job, self._parameters(action), self.stop, self.emit)
        work = self._work(action)
        # Users' code is kept out of this process, and only a process can be ended on time.
        if self.stop.has_deadline or isinstance(action, kinds.NotebookTask | kinds.PythonTask):
            return perform_apart(work, self.stop, self.emit)
        return perform(work, self.stop, self.emit)

    def _work(
        self, action: kinds.PipelineTask | kinds.SqlTask | kinds.NotebookTask | kinds.PythonTask
    ) -> TaskWork:
        values, parameters = self.values, dict(self.values.parameters)
        if isinstance(action, kinds.PythonTask):
            action = replace(action, arguments=tuple(map(values.fill, action.arguments)))
        elif isinstance(action, kinds.PipelineTask):
            action = kinds.PipelineTask(
                action.pipeline,
                values.fill(action.full_refresh),
                tuple(map(values.fill, action.refresh_selection)),
                tuple(map(values.fill, action.full_refresh_selection)),
            )
        else:
            parameters = self._parameters(action)
        return TaskWork(
            self.graph.settings,
            self.graph.target,
            action,
            self.cause,
            values.task_run_id,
            parameters,
            {key: result.values for key, result in dict(values.results).items()},
            continuous=bool(values.job.continuous),
        )

    def _parameters(
        self, action: kinds.SqlTask | kinds.NotebookTask | kinds.RunJobTask
    ) -> dict[str, str]:
        return {**self.values.fill_all(action.parameters), **self.values.parameters}

    def _for_each(self, action: kinds.ForEachTask) -> TaskResult:
        text = self.values.fill(action.inputs)
        try:
            items = json.loads(text)
        except ValueError:
            items = None
        if not isinstance(items, list):
            raise FreshnessError(
                f'The inputs are not a JSON list: {text[:100]}\nWrite them like ["a", "b"].'
            )

        def iterate(item: Any) -> TaskResult:
            if self.stop.state:
                return TaskResult(self.stop.state)
            return self.run_task(
                action.task, replace(self.values, input=(item,)), self.stop, self.emit
            )

        earlier, done, waiting = Counter(self.iterations), [], []
        for item in items:
            if earlier[digest := _digest(item)]:
                earlier[digest] -= 1
                done.append(digest)
            else:
                waiting.append(item)
        with ThreadPoolExecutor(action.concurrency) as pool:
            results = list(pool.map(iterate, waiting))
        failed = [result for result in results if result.failed]
        done += (_digest(i) for i, r in zip(waiting, results, strict=True) if not r.failed)
        if not failed:
            return TaskResult("SUCCEEDED", f"{len(items)} iterations succeeded.")
        message = f"{len(failed)} of {len(items)} iterations failed. The first: {failed[0].message}"
        return TaskResult(self.stop.state or "FAILED", message, iterations=done)


def _digest(item: Any) -> str:
    """An input may hold a secret, so the history has only this."""
    return hashlib.sha256(json.dumps(item, sort_keys=True).encode()).hexdigest()[:16]


def _compare(left: str, op: str, right: str) -> bool:
    """Equality compares text, and the others compare numbers."""
    if op not in _ORDERINGS:
        return (left == right) == (op == "EQUAL_TO")
    try:
        return _ORDERINGS[op](Decimal(left), Decimal(right))
    except InvalidOperation:
        raise FreshnessError(
            f'{op} compares numbers, and was given "{left[:50]}" and "{right[:50]}".\n'
            "Use EQUAL_TO or NOT_EQUAL for text."
        ) from None
