"""What somebody should hear of though nothing failed: quiet tables, missed lags, lost batches."""

from dataclasses import dataclass
from datetime import timedelta

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.notifications.dataset_notices import (
    AlertKind,
    Conditions,
    announce,
    recipients,
)
from freshness_assets.scheduling.decision import format_duration
from freshness_assets.status.monitor import Monitor
from freshness_assets.status.overview import Overview


@dataclass(frozen=True)
class Alert:
    name: TableName
    kind: AlertKind
    message: str


def lateness(overview: Overview) -> Conditions:
    """Each `max_age` and target lag that can be judged now."""
    found: dict[tuple[TableName, AlertKind], str | None] = {}
    for name, changed_at in overview.last_changes.items():
        age, limit = overview.now - changed_at, overview.graph.max_ages[name]
        fault = f"It has not changed for {format_duration(age)}, and its max_age is "
        found[name, "max_age"] = f"{fault}{format_duration(limit)}." if age >= limit else None
    for name in overview.facts:
        if (target := overview.graph.datasets[name].target_lag) is not None:
            status = overview.status(name)
            fault = (
                f"A change has waited {format_duration(timedelta(seconds=status.lag_seconds))}, "
                f"and its target lag is {format_duration(target)}."
            )
            found[name, "target_lag"] = fault if status.breached else None
    return found


def alerts(overview: Overview) -> list[Alert]:
    late = [Alert(name, kind, fault) for (name, kind), fault in lateness(overview).items() if fault]
    dropped = ((name, facts.dropped_batch) for name, facts in overview.facts.items())
    return late + [Alert(name, "dropped_batch", fault) for name, fault in dropped if fault]


def look_and_announce(graph: Graph) -> None:
    """Notify of lateness where no sensor does. It costs nothing unless somebody would be told."""
    promised = (name for name in graph.order if graph.datasets[name].target_lag is not None)
    if any(recipients(graph, name) for name in (*graph.max_ages, *promised)):
        announce(graph, lateness(Monitor(graph).survey()))
