"""The two answers of every trigger. Sensors act on them, and `why` prints them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


@dataclass(frozen=True)
class Fire:
    reason: str
    trigger_type: str
    """As `history.entries.Cause` spells it."""

    def __str__(self) -> str:
        return self.reason


@dataclass(frozen=True)
class Wait:
    reason: str
    until: datetime | None = None
    """When time alone will change the answer."""

    def __str__(self) -> str:
        return f"{self.reason}; next run at {iso(self.until)}" if self.until else self.reason


Decision = Fire | Wait


def iso(moment: datetime) -> str:
    """ISO 8601 in UTC, to the second."""
    return moment.astimezone(UTC).replace(microsecond=0, tzinfo=None).isoformat() + "Z"


def format_duration(duration: timedelta) -> str:
    """A duration in its two largest units: "1 minute 30 seconds"."""
    seconds = duration.total_seconds()
    if seconds < 60:
        return "1 second" if round(seconds, 1) == 1 else f"{round(seconds, 1):g} seconds"
    left, words = round(seconds), []
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        count, left = divmod(left, size)
        if count:
            words.append(f"{count} {unit}{'s' if count > 1 else ''}")
    return " ".join(words[:2])
