"""A task with its dynamic values filled in, as it is handed to the process that does it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.job_tasks import NotebookTask, PipelineTask, PythonTask, SqlTask
from freshness_assets.definitions.settings import Settings
from freshness_assets.history.entries import Cause


@dataclass(frozen=True)
class TaskWork:
    settings: Settings
    target: str | None
    action: PipelineTask | SqlTask | NotebookTask | PythonTask
    cause: Cause
    task_run_id: str = ""
    parameters: Mapping[str, str] = field(default_factory=dict)
    """The task's own, overridden by the job's."""
    task_values: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What each finished task has set."""
    continuous: bool = False

    def load_graph(self) -> Graph:
        """As the files are now, since an earlier task may have created a dataset."""
        from freshness_assets.loading import load_graph

        return load_graph(self.settings.root, self.target)
