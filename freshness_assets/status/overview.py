"""The state of every dataset at one moment."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import Cause
from freshness_assets.scheduling.datasets import Facts
from freshness_assets.scheduling.decision import Decision, Wait
from freshness_assets.scheduling.outlook import Outlook


@dataclass(frozen=True)
class Status:
    name: TableName
    state: Literal["fresh", "stale", "failed", "missing"]
    lag_seconds: float
    """The age of the oldest source commit that has not reached the table, through every layer."""
    waiting_for: str | None
    next_run: datetime | None = None
    breached: bool = False
    """Its lag is over its target lag."""


@dataclass(frozen=True)
class Overview:
    graph: Graph
    now: datetime
    facts: Mapping[TableName, Facts]
    outlooks: Mapping[TableName, Outlook]
    next_time: datetime | None
    """When the passing of time will next change an answer."""
    last_changes: Mapping[TableName, datetime] = field(default_factory=dict)
    """When rows last changed in each table that has a `max_age` and can be read."""

    def decide(self, name: TableName) -> Decision:
        """Whether to start a run for this dataset. One that follows an upstream waits."""
        if problem := self.graph.broken.get(name):
            return Wait(f"its definition is broken: {str(problem).splitlines()[0]}")
        return self.outlooks[name].decision

    def to_run(self, names: Iterable[TableName] | None = None) -> list[TableName]:
        """Those of `names` that fire and the datasets that follow them, in dependency order."""
        starters = set(self.outlooks if names is None else names)
        chosen: dict[TableName, None] = {}
        for name, outlook in self.outlooks.items():
            if outlook.follows:
                if any(parent in chosen for parent in self.graph.parents(name)):
                    chosen[name] = None
            elif outlook.fire and name in starters:
                chosen[name] = None
        return list(chosen)

    def cause(self, name: TableName, run_id: str | None = None) -> Cause | None:
        """What to log as having started the dataset's refresh, if it is to run."""
        fire = self.outlooks[name].fire if name in self.outlooks else None
        return Cause(fire.trigger_type, fire.reason, run_id) if fire else None

    def deferred_to(self, name: TableName) -> str | None:
        """The target whose table stands in for the dataset."""
        return self.facts[name].deferred_to if name in self.facts else None

    def status(self, name: TableName) -> Status:
        decision = self.decide(name)
        if name in self.graph.broken:
            return Status(name, "failed", 0, str(decision))
        facts, oldest = self.facts[name], self.outlooks[name].oldest
        if oldest is None:
            return Status(name, "fresh", 0, None)
        lag = max(self.now.timestamp() - oldest, 0)
        target = self.graph.datasets[name].target_lag
        kind = facts.staleness.kind if facts.staleness else None
        failed = facts.failure or kind == "unreadable"
        return Status(
            name,
            "failed" if failed else "missing" if kind == "new" else "stale",
            round(lag, 3),
            str(decision) if isinstance(decision, Wait) else f"{decision}, so it is due now",
            decision.until if isinstance(decision, Wait) else self.now,
            target is not None and lag > target.total_seconds(),
        )
