"""Whether a task runs, given how those that it depends on ended."""

from collections.abc import Mapping

from freshness_assets.definitions.job_tasks import RunIf, Task
from freshness_assets.workflows.events import TaskResult


def held_back(task: Task, results: Mapping[str, TaskResult]) -> TaskResult | None:
    """None if the task is to run. An excluded parent counts as a success, unless all are."""
    if task.disabled:
        return TaskResult("EXCLUDED", "It is disabled.")
    if not task.depends_on:
        return None
    parents = [(parent, results[parent.task_key]) for parent in task.depends_on]
    failed = [parent.task_key for parent, result in parents if result.failed]
    other_branch = [
        parent.task_key
        for parent, result in parents
        if parent.outcome and not result.failed and result.outcome != parent.outcome
    ]
    if all(p.task_key in other_branch or result.state == "EXCLUDED" for p, result in parents):
        return TaskResult("EXCLUDED", "It is on a branch that was not taken.")
    all_failed = len(failed) == len(parents)
    match task.run_if:
        case RunIf.ALL_SUCCESS | RunIf.NONE_FAILED if failed:
            return TaskResult("UPSTREAM_FAILED", f"{failed[0]} did not succeed.")
        case RunIf.AT_LEAST_ONE_SUCCESS if all_failed:
            return TaskResult("UPSTREAM_FAILED", "Nothing that it depends on succeeded.")
        case RunIf.ALL_SUCCESS if other_branch:
            return TaskResult("EXCLUDED", f"{other_branch[0]} had the other outcome.")
        case RunIf.AT_LEAST_ONE_FAILED if not failed:
            return TaskResult("EXCLUDED", "Nothing that it depends on failed.")
        case RunIf.ALL_FAILED if not all_failed:
            return TaskResult("EXCLUDED", "Not everything that it depends on failed.")
    return None
