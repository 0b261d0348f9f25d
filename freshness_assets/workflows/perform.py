"""Doing one task's work in this process."""

import os
import traceback

from freshness_assets.definitions.job_tasks import PipelineTask, SqlTask
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.storage.text import read_text
from freshness_assets.workflows.events import Emit, TaskResult
from freshness_assets.workflows.stopping import Stop
from freshness_assets.workflows.work import TaskWork


def perform(work: TaskWork, stop: Stop, emit: Emit) -> TaskResult:
    """Each kind is imported only when needed, so that a plain script starts at once."""
    action = work.action
    try:
        if isinstance(action, PipelineTask):
            from freshness_assets.workflows.pipelines import update_pipeline

            return update_pipeline(work.load_graph(), action, work, stop, emit)
        if not os.path.isfile(work.settings.root / action.path):
            raise FreshnessError(f"{action.path} does not exist.\nAdd it, or correct the task.")
        if isinstance(action, SqlTask):
            return _run_sql(action, work, emit)
        from freshness_assets.workflows.notebooks.running import run_script

        return run_script(action, work, emit)
    except FreshnessError as error:
        return TaskResult("FAILED", str(error))
    except Exception as error:
        return TaskResult("FAILED", "".join(traceback.format_exception_only(error)).strip())


def _run_sql(task: SqlTask, work: TaskWork, emit: Emit) -> TaskResult:
    from freshness_assets.workflows.sql import TaskSql, as_output, as_text

    text = read_text(work.settings.root / task.path, task.path)
    rows = TaskSql(work, emit).run(text, SourceLocation(task.path))
    if rows is not None:
        emit(as_text(rows))
    return TaskResult("SUCCEEDED", output=as_output(rows))
