"""Jobs and pipelines."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from freshness_assets.definitions.job_tasks import Alerts, ForEachTask, PipelineTask, Task
from freshness_assets.definitions.job_triggers import Continuous, JobTrigger
from freshness_assets.problems import Problem, SourceLocation


@dataclass(frozen=True)
class Pipeline:
    key: str
    name: str
    origin: SourceLocation
    files: tuple[str, ...] = ()
    """Its SQL libraries, relative to the project's folder."""
    catalog: str | None = None
    schema: str | None = None
    configuration: Mapping[str, str] = field(default_factory=dict)
    continuous: bool = False
    alerts: Alerts = field(default_factory=Alerts)
    unrunnable: tuple[Problem, ...] = ()
    """The libraries that are missing or need Databricks, so that no update can be complete."""
    python_files: tuple[str, ...] = ()
    root_path: str | None = None
    """The folder that its Python imports from."""


@dataclass(frozen=True)
class Job:
    """`tasks` are in dependency order."""

    key: str
    name: str
    origin: SourceLocation
    tasks: tuple[Task, ...] = ()
    triggers: tuple[JobTrigger, ...] = ()
    parameters: Mapping[str, str] = field(default_factory=dict)
    description: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    timeout: timedelta | None = None
    max_concurrent_runs: int = 1
    queue: bool = True
    alerts: Alerts = field(default_factory=Alerts)
    fault: Problem | None = None
    """Why the job can be listed but not run."""

    @property
    def id(self) -> str:
        return job_id(self.key)

    @property
    def trigger_type(self) -> str | None:
        """As `system.lakeflow.jobs` spells it; None for a job that is only run by hand."""
        if len(self.triggers) > 1:
            return "MULTIPLE"
        return self.triggers[0].type if self.triggers else None

    @property
    def paused(self) -> bool:
        return bool(self.triggers) and all(trigger.paused for trigger in self.triggers)

    @property
    def continuous(self) -> Continuous | None:
        return next((t.rule for t in self.triggers if isinstance(t.rule, Continuous)), None)

    @property
    def all_tasks(self) -> tuple[Task, ...]:
        """The tasks, and those that for-each tasks repeat."""
        nested = (task.action.task for task in self.tasks if isinstance(task.action, ForEachTask))
        return (*self.tasks, *nested)


def runnable_jobs(jobs: Mapping[str, Job], pipelines: Mapping[str, Pipeline]) -> dict[str, Job]:
    """The jobs, and one for each pipeline. A continuous one that no job runs starts itself."""
    actions = (task.action for job in jobs.values() for task in job.all_tasks)
    in_a_job = {action.pipeline for action in actions if isinstance(action, PipelineTask)}
    found = dict(jobs)
    for key, pipeline in pipelines.items():
        origin = pipeline.origin
        alone = pipeline.continuous and key not in in_a_job
        triggers = (JobTrigger(Continuous(False, origin)),) if alone else ()
        tasks = (Task("update", PipelineTask(key), origin),)
        key = f"{key}_pipeline" if key in jobs else key
        found.setdefault(key, Job(key, pipeline.name, origin, tasks, triggers))
    return found


def job_id(key: str) -> str:
    """A number, as on Databricks, that lasts as long as the key does."""
    return str(zlib.crc32(key.encode()))
