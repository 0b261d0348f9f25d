"""What the event log holds. Times are seconds since the epoch, and names are plain strings."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal
from uuid import uuid4

Outcome = Literal["refreshed", "unchanged", "failed", "skipped"]
Strategy = Literal["incremental", "partial", "full", "none"]


def new_id() -> str:
    return uuid4().hex


@dataclass(frozen=True)
class Cause:
    """What started a refresh or a run."""

    trigger_type: str = "ONETIME"
    """ONETIME, TABLE, FILE_ARRIVAL, CRON, PERIODIC, CONTINUOUS, RUN_JOB_TASK, TARGET_LAG,
    DEFINITION (new or edited), CLOCK or RETRY_ON_FAILURE."""
    detail: str = ""
    run_id: str | None = None
    """Dagster's, if it runs there."""
    job: str | None = None
    job_run_id: str | None = None
    update_id: str | None = None
    """The pipeline update that it is part of."""


@dataclass(frozen=True)
class ExpectationCount:
    name: str
    action: str
    passed: int
    failed: int
    samples: tuple[dict[str, Any], ...] = ()
    """A few of the failing rows."""


@dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    """Putting an entry again under its id replaces it. Fields may be added only with a default."""

    kind: ClassVar[str]
    subject: str
    id: str = field(default_factory=new_id)
    started_at: float
    ended_at: float | None = None
    cause: Cause = Cause()
    worker: str = ""


@dataclass(frozen=True, kw_only=True)
class RefreshResult(HistoryEntry):
    """One refresh of the dataset `subject`."""

    kind: ClassVar[str] = "refresh"
    outcome: Outcome
    strategy: Strategy = "none"
    reason: str = ""
    """Why that strategy, or the error."""
    seconds: float = 0.0
    full: bool = False
    expectations: tuple[ExpectationCount, ...] = ()
    rows_added: int = 0
    rows_removed: int = 0
    row_count: int | None = None
    version: int | None = None
    """The table's Delta version afterwards."""
    data_version: str | None = None
    """Changes only when the table's rows or columns do."""
    lag_seconds: float = 0.0
    """How long the oldest source commit that it took in had waited, through every layer."""
    definition: str = ""
    sources: dict[str, int] = field(default_factory=dict)
    """The version of each source that it read."""
    files: str = ""
    """After a failure, the fingerprint of the files that were there."""
    exit_status: int = 0
    """2 if the definition is at fault, 1 for any other failure."""
    retryable: bool = False
    """Whether the same inputs might succeed on another try."""
    breaks_readers: bool = False
    """The failure is the refusal of an edit, which an edit to one of its readers may lift."""

    @property
    def dataset(self) -> str:
        return self.subject

    @property
    def succeeded(self) -> bool:
        return self.outcome in ("refreshed", "unchanged")


@dataclass(frozen=True, kw_only=True)
class Execution(HistoryEntry):
    """Work that is put once when it starts and again when it ends."""

    result_state: str | None = None
    termination_code: str | None = None
    message: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class JobRun(Execution):
    """A run of the job whose key is `subject`."""

    kind: ClassVar[str] = "job_run"
    name: str = ""
    queued_seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class TaskRun(Execution):
    """One attempt at a task. `subject` is the id of its job's run."""

    kind: ClassVar[str] = "task_run"
    job: str
    task_key: str
    attempt: int = 0


@dataclass(frozen=True, kw_only=True)
class PipelineUpdate(Execution):
    """An update of the pipeline whose key is `subject`."""

    kind: ClassVar[str] = "pipeline_update"
    full_refresh: bool = False
    refresh_selection: tuple[str, ...] = ()
    full_refresh_selection: tuple[str, ...] = ()
