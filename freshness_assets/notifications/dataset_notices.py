"""Notices about datasets."""

from typing import Literal

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.notifications.delivery import Notice, deliver

_SUBJECTS = {
    "refresh_failed": "The refresh of {} failed",
    "lag_breached": "{} is later than its target lag",
    "trigger_failed": "The trigger of {} cannot be evaluated",
}


def notify(
    graph: Graph,
    name: TableName,
    event: Literal["refresh_failed", "lag_breached", "trigger_failed"],
    message: str,
) -> None:
    """Tell the project's `notify` list and the dataset's pipeline. Every call sends."""
    dataset = graph.datasets.get(name)
    pipeline = graph.pipelines.get(dataset.pipeline or "") if dataset else None
    recipients = (*graph.settings.notify, *(pipeline.alerts.on_failure if pipeline else ()))
    fields = {"dataset": str(name)}
    notice = Notice(f"datasets.{event}", _SUBJECTS[event].format(name), message, fields)
    deliver(graph.settings, notice, recipients)
