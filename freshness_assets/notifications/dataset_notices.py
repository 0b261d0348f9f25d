"""Notices about datasets and their sources."""

import logging
from collections.abc import Mapping
from typing import Literal

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.database import HistoryUnavailable
from freshness_assets.history.log import History
from freshness_assets.notifications.delivery import Notice, deliver

AlertKind = Literal["max_age", "target_lag", "dropped_batch"]
Conditions = Mapping[tuple[TableName, AlertKind], str | None]
"""What is wrong with each thing that was looked at, or None if it is in order."""

_SUBJECTS = {
    "refresh_failed": "The refresh of {} failed",
    "trigger_failed": "The trigger of {} cannot be evaluated",
    "lag_breached": "{} is later than its target lag",
    "lag_recovered": "{} has recovered, and is within its target lag",
    "max_age_exceeded": "{} is older than its max_age",
    "max_age_recovered": "{} has recovered, and is within its max_age",
    "batch_dropped": "An expectation of {} dropped a whole batch",
    "batch_recovered": "{} has recovered, and rows pass its expectations again",
}
_EVENTS = {
    "target_lag": ("lag_breached", "lag_recovered"),
    "max_age": ("max_age_exceeded", "max_age_recovered"),
    "dropped_batch": ("batch_dropped", "batch_recovered"),
}

_log = logging.getLogger(__name__)


def recipients(graph: Graph, name: TableName) -> tuple[str, ...]:
    """The project's `notify` list, and those of the pipelines that define or read the table."""
    owners = [name] if name in graph.datasets else graph.children(name)
    pipelines = (graph.pipelines.get(graph.datasets[owner].pipeline or "") for owner in owners)
    return (*graph.settings.notify, *(to for p in pipelines if p for to in p.alerts.on_failure))


def notify(graph: Graph, name: TableName, event: str, message: str) -> None:
    """Every call sends."""
    fields = {"dataset": str(name)}
    notice = Notice(f"datasets.{event}", _SUBJECTS[event].format(name), message, fields)
    deliver(graph.settings, notice, recipients(graph, name))


def claim_news(graph: Graph, conditions: Conditions) -> list[tuple[TableName, str, str]]:
    """Arguments for `notify`: the alerts that began or ended, each given to one process once."""
    watched = {
        f"{kind}:{name}": (name, kind, fault)
        for (name, kind), fault in conditions.items()
        if recipients(graph, name)
    }
    history, key = History.of(graph.settings), "alerts"

    def changed(raised: set[str]) -> set[str]:
        return {alert for alert, (*_, fault) in watched.items() if bool(fault) != (alert in raised)}

    try:
        if not watched or not changed(set(history.state(key) or ())):
            return []
        with history.exclusive():
            news = changed(raised := set(history.state(key) or ()))
            history.set_state(key, sorted(raised ^ news))
    except HistoryUnavailable as error:
        _log.warning("Alerts are not sent. %s", error)
        return []
    found = (watched[alert] for alert in sorted(news))
    return [(name, _EVENTS[kind][not fault], fault or "") for name, kind, fault in found]


def announce(graph: Graph, conditions: Conditions) -> None:
    for news in claim_news(graph, conditions):
        notify(graph, *news)
