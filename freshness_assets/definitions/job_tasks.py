"""The tasks of a job. Paths are relative to the project's folder, and text may hold `{{…}}`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum

from freshness_assets.problems import SourceLocation


class RunIf(StrEnum):
    ALL_SUCCESS = "ALL_SUCCESS"
    AT_LEAST_ONE_SUCCESS = "AT_LEAST_ONE_SUCCESS"
    NONE_FAILED = "NONE_FAILED"
    ALL_DONE = "ALL_DONE"
    AT_LEAST_ONE_FAILED = "AT_LEAST_ONE_FAILED"
    ALL_FAILED = "ALL_FAILED"


@dataclass(frozen=True)
class Alerts:
    """Who hears of what. A recipient is an email address, a webhook's id or its URL."""

    on_start: tuple[str, ...] = field(default=(), repr=False)
    on_success: tuple[str, ...] = field(default=(), repr=False)
    on_failure: tuple[str, ...] = field(default=(), repr=False)
    on_slow: tuple[str, ...] = field(default=(), repr=False)
    slow_after: timedelta | None = None
    for_skipped: bool = True
    for_cancelled: bool = True


@dataclass(frozen=True)
class PipelineTask:
    pipeline: str
    full_refresh: str = "false"
    refresh_selection: tuple[str, ...] = ()
    full_refresh_selection: tuple[str, ...] = ()


@dataclass(frozen=True)
class SqlTask:
    path: str
    parameters: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class NotebookTask:
    path: str
    parameters: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PythonTask:
    path: str
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class RunJobTask:
    job: str
    parameters: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ConditionTask:
    left: str
    op: str
    right: str


@dataclass(frozen=True)
class ForEachTask:
    inputs: str
    task: "Task"
    concurrency: int = 1


@dataclass(frozen=True)
class InertTask:
    """A task that only updates a dashboard. It succeeds, and says that it did nothing."""

    warning: str


@dataclass(frozen=True)
class UnrunnableTask:
    """A task that only Databricks can run. It fails with `reason` when its turn comes."""

    reason: str


Action = (
    PipelineTask
    | SqlTask
    | NotebookTask
    | PythonTask
    | RunJobTask
    | ConditionTask
    | ForEachTask
    | InertTask
    | UnrunnableTask
)


@dataclass(frozen=True)
class Dependency:
    task_key: str
    outcome: str | None = None


@dataclass(frozen=True)
class Task:
    """`max_retries` of -1 is without end. `retry_interval` counts from an attempt's start."""

    key: str
    action: Action
    origin: SourceLocation
    depends_on: tuple[Dependency, ...] = ()
    run_if: RunIf = RunIf.ALL_SUCCESS
    description: str | None = None
    disabled: bool = False
    timeout: timedelta | None = None
    max_retries: int = 0
    retry_interval: timedelta = timedelta(0)
    retry_on_timeout: bool = False
    alerts: Alerts = field(default_factory=Alerts)
