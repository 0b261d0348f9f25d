"""What tasks report while they run, and how they end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from freshness_assets.history.entries import RefreshResult


@dataclass(frozen=True)
class TaskResult:
    state: str
    """SUCCEEDED, FAILED, TIMED_OUT, CANCELLED, SKIPPED, UPSTREAM_FAILED or EXCLUDED."""
    message: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)
    """What it set with `dbutils.jobs.taskValues`."""
    output: Mapping[str, Any] = field(default_factory=dict)
    """The rows of a SQL task's last query."""
    outcome: str | None = None
    """A condition's "true" or "false"."""
    run_id: str = ""
    attempts: int = 0
    iterations: Sequence[str] = ()
    """If a for-each task failed, a digest of each input that succeeded."""

    @property
    def failed(self) -> bool:
        return self.state not in ("SUCCEEDED", "EXCLUDED", "SKIPPED")


Event = str | RefreshResult | TaskResult
"""A line of output, a refresh, or the task's end."""
Emit = Callable[[Event], None]
Listener = Callable[[str, Event], None]
"""Given the task's key too. It is called from the tasks' threads."""


def describe(event: Event) -> str:
    if isinstance(event, RefreshResult):
        return f"{event.dataset}: {event.outcome} in {event.seconds:.2f} s ({event.reason})"
    return event if isinstance(event, str) else f"{event.state}. {event.message}".strip()
