"""What starts a dataset's refresh. Jobs share the two kinds of schedule."""

from dataclasses import dataclass
from datetime import timedelta

from freshness_assets.problems import SourceLocation


@dataclass(frozen=True)
class OnUpdate:
    """Refresh when a source changes, with starts at least `at_most_every` apart."""

    at_most_every: timedelta
    origin: SourceLocation


@dataclass(frozen=True)
class Cron:
    """A Quartz expression in an IANA time zone."""

    expression: str
    time_zone: str
    origin: SourceLocation


@dataclass(frozen=True)
class Every:
    interval: timedelta
    origin: SourceLocation


DatasetTrigger = OnUpdate | Cron | Every
