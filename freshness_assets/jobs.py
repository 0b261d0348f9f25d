"""Jobs, pipelines and materialized views in Python, for the files that `freshness.yml` names.

The names are those of `databricks.sdk.service.jobs`, whose own objects work here too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any, Literal, TypeVar

from freshness_assets.definitions.job_tasks import RunIf as RunIf
from freshness_assets.definitions.jobs import job_id
from freshness_assets.loading.python.declarations import (
    Block,
    DeclaredExpectation,
    DeclaredView,
    current,
    to_node,
)
from freshness_assets.loading.python.polars_views import EXPECTATIONS_ATTRIBUTE

_Function = TypeVar("_Function", bound=Callable[..., Any])


class PauseStatus(StrEnum):
    PAUSED = "PAUSED"
    UNPAUSED = "UNPAUSED"


class Condition(StrEnum):
    ANY_UPDATED = "ANY_UPDATED"
    ALL_UPDATED = "ALL_UPDATED"


class PeriodicTriggerConfigurationTimeUnit(StrEnum):
    MINUTES = "MINUTES"
    HOURS = "HOURS"
    DAYS = "DAYS"
    WEEKS = "WEEKS"


class ConditionTaskOp(StrEnum):
    EQUAL_TO = "EQUAL_TO"
    NOT_EQUAL = "NOT_EQUAL"
    GREATER_THAN = "GREATER_THAN"
    GREATER_THAN_OR_EQUAL = "GREATER_THAN_OR_EQUAL"
    LESS_THAN = "LESS_THAN"
    LESS_THAN_OR_EQUAL = "LESS_THAN_OR_EQUAL"


class Source(StrEnum):
    WORKSPACE = "WORKSPACE"
    GIT = "GIT"


# One class serves them all: where a block stands in the job decides which keys it may have.
JobSettings = JobParameterDefinition = QueueSettings = Block
JobEmailNotifications = JobNotificationSettings = WebhookNotifications = Webhook = Block
TriggerSettings = TriggerConfiguration = CronSchedule = Continuous = OnUpdate = Block
Periodic = PeriodicTriggerConfiguration = Block
FileArrivalTriggerConfiguration = TableUpdateTriggerConfiguration = Block
Task = TaskDependency = PipelineTask = SqlTask = SqlTaskFile = NotebookTask = Block
SparkPythonTask = RunJobTask = ConditionTask = ForEachTask = Block


@dataclass(frozen=True)
class CreatedJob:
    job_id: int


@dataclass(frozen=True)
class CreatedPipeline:
    pipeline_id: str


class _Jobs:
    def create(self, *, name: str, **settings: Any) -> CreatedJob:
        """Define a job, whose key is its name."""
        declared = current()
        declared.jobs.append(to_node({"name": name, **settings}, name, declared.here()))
        return CreatedJob(int(job_id(name)))


class _Pipelines:
    def create(self, *, name: str, **settings: Any) -> CreatedPipeline:
        """Define a pipeline, whose key is its name."""
        declared = current()
        declared.pipelines.append(to_node({"name": name, **settings}, name, declared.here()))
        return CreatedPipeline(name)


class WorkspaceClient:
    """Stands in for Databricks' client. It adds to the project, and connects to nothing."""

    def __init__(self) -> None:
        self.jobs = _Jobs()
        self.pipelines = _Pipelines()


def materialized_view(
    name: str | None = None,
    *,
    inputs: Sequence[str],
    trigger: object = None,
    comment: str | None = None,
    partition_cols: Sequence[str] = (),
    target_lag: timedelta | None = None,
    max_age: timedelta | None = None,
) -> Callable[[_Function], _Function]:
    """Define a view as a function from Polars frames, one for each of `inputs`, to a frame.

    `trigger` is `OnUpdate(at_most_every=…)`, a `CronSchedule` or a `Periodic`.
    """
    declared = current()
    options = {
        "name": name,
        "inputs": inputs,
        "trigger": trigger,
        "comment": comment,
        "partition_cols": partition_cols,
        "target_lag": target_lag,
        "max_age": max_age,
    }
    node = to_node(options, "materialized_view", declared.here())

    def declare(function: _Function) -> _Function:
        declared.views.append(DeclaredView(function, node))
        return function

    return declare


def expect(name: str, condition: str) -> Callable[[_Function], _Function]:
    """Count the view's rows for which the SQL condition is not true."""
    return _expectation(name, condition, "warn")


def expect_or_drop(name: str, condition: str) -> Callable[[_Function], _Function]:
    """Leave out the view's rows for which the SQL condition is not true."""
    return _expectation(name, condition, "drop")


def expect_or_fail(name: str, condition: str) -> Callable[[_Function], _Function]:
    """Fail the refresh if the SQL condition is not true of every row."""
    return _expectation(name, condition, "fail")


def _expectation(
    name: str, condition: str, action: Literal["warn", "drop", "fail"]
) -> Callable[[_Function], _Function]:
    rule = DeclaredExpectation(name, condition, action, current().here())

    def attach(function: _Function) -> _Function:
        below = getattr(function, EXPECTATIONS_ATTRIBUTE, ())
        setattr(function, EXPECTATIONS_ATTRIBUTE, (rule, *below))
        return function

    return attach
