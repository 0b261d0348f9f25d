"""Why a dataset is due."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Staleness:
    """What a refresh of a dataset would take in now. Times are seconds since the epoch."""

    kind: Literal["new", "edited", "described", "outside", "source", "files", "clock", "unreadable"]
    reason: str
    since: float | None = None
    """When the oldest change reached one of the dataset's own sources."""
    origin: float | None = None
    """When that change was first made, through every layer."""
    recompute: str | None = None
    """Why a materialized view cannot be patched, if the log alone shows that."""
    ready_at: float | None = None
    """When landed files will have settled."""
    blocked: bool = False
    """No refresh can succeed until what `reason` names has changed."""

    @property
    def trigger_type(self) -> str:
        types = {"files": "FILE_ARRIVAL", "clock": "CLOCK"}
        return "DEFINITION" if self.from_definition else types.get(self.kind, "TABLE")

    @property
    def from_definition(self) -> bool:
        return self.kind in ("new", "edited", "described")


def earliest(times: Iterable[float | None]) -> float | None:
    return min((moment for moment in times if moment is not None), default=None)
