"""What starts a job."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.triggers import Cron, Every
from freshness_assets.problems import SourceLocation


@dataclass(frozen=True)
class Timers:
    """`min_time_between` counts from the end of the last run, and each change resets the wait."""

    min_time_between: timedelta = timedelta(0)
    wait_after_last_change: timedelta = timedelta(0)


@dataclass(frozen=True)
class TableUpdate:
    tables: tuple[TableName, ...]
    condition: Literal["ANY_UPDATED", "ALL_UPDATED"]
    timers: Timers
    origin: SourceLocation


@dataclass(frozen=True)
class FileArrival:
    url: str
    timers: Timers
    origin: SourceLocation


@dataclass(frozen=True)
class Continuous:
    retry_tasks: bool
    origin: SourceLocation


TriggerRule = Cron | Every | TableUpdate | FileArrival | Continuous

_TYPES = {
    Cron: "CRON",
    Every: "PERIODIC",
    TableUpdate: "TABLE",
    FileArrival: "FILE_ARRIVAL",
    Continuous: "CONTINUOUS",
}


@dataclass(frozen=True)
class JobTrigger:
    rule: TriggerRule
    paused: bool = False
    pause_reason: str = ""
    """Which setting made it paused, or kept it unpaused."""
    paused_by_mode: bool = False

    @property
    def type(self) -> str:
        return _TYPES[type(self.rule)]
