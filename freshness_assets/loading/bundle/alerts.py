"""Reading whom a job, a task or a pipeline notifies."""

from datetime import timedelta

from freshness_assets.definitions.job_tasks import Alerts
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.reading import BundleReader

_EVENTS = ("on_start", "on_success", "on_failure", "on_duration_warning_threshold_exceeded")
_CLOUD_EVENTS = ("on_streaming_backlog_exceeded", "on_maintenance_start", "on_maintenance_complete")
_NO_SKIPPED = "no_alert_for_skipped_runs"
_NO_CANCELLED = "no_alert_for_canceled_runs"
_PIPELINE_FAILURES = ("on-update-failure", "on-update-fatal-failure", "on-flow-failure")
_PIPELINE_SUCCESS = "on-update-success"


def read_alerts(reading: BundleReader, owner: ConfigNode) -> Alerts:
    emails = reading.keys(owner["email_notifications"], (*_EVENTS, _NO_SKIPPED), _CLOUD_EVENTS)
    webhooks = reading.keys(owner["webhook_notifications"], _EVENTS, _CLOUD_EVENTS)
    options = owner["notification_settings"]
    reading.keys(options, (_NO_SKIPPED, _NO_CANCELLED, "alert_on_last_attempt"))
    on_start, on_success, on_failure, on_slow = (
        (*_addresses(emails[event]), *(_webhook(reading, w) for w in webhooks[event].sequence()))
        for event in _EVENTS
    )
    return Alerts(
        on_start,
        on_success,
        on_failure,
        on_slow,
        slow_after=_duration_limit(reading, owner["health"]),
        for_skipped=not (options[_NO_SKIPPED].boolean() or emails[_NO_SKIPPED].boolean()),
        for_cancelled=not options[_NO_CANCELLED].boolean(),
    )


def read_pipeline_alerts(reading: BundleReader, notifications: ConfigNode) -> Alerts:
    on_success: list[str] = []
    on_failure: list[str] = []
    for entry in notifications.sequence():
        reading.keys(entry, ("alerts", "email_recipients"))
        choices = (_PIPELINE_SUCCESS, *_PIPELINE_FAILURES)
        for alert in entry["alerts"].sequence():
            told = on_success if alert.choice(choices) == _PIPELINE_SUCCESS else on_failure
            told.extend(_addresses(entry["email_recipients"]))
    return Alerts(on_success=tuple(on_success), on_failure=tuple(on_failure))


def _addresses(node: ConfigNode) -> list[str]:
    return [address for address in node.texts() if address]


def _webhook(reading: BundleReader, node: ConfigNode) -> str:
    destination = node.only(("id",)).required("id")
    if "://" in destination.text():
        reading.extension(
            "Databricks takes the id of a notification destination, not a URL.\n"
            "Give the id here, and its URL under `webhooks` in freshness.yml.",
            destination.origin,
        )
    return destination.text()


def _duration_limit(reading: BundleReader, health: ConfigNode) -> timedelta | None:
    limit = None
    for rule in reading.keys(health, ("rules",))["rules"].sequence():
        metric = rule.only(("metric", "op", "value")).required("metric")
        if metric.text().startswith("STREAMING_BACKLOG_"):
            reading.cloud_only(metric.text(), metric.origin)
        else:
            metric.choice(("RUN_DURATION_SECONDS",))
            rule["op"].choice(("GREATER_THAN",))
            limit = timedelta(seconds=rule.required("value").integer())
    return limit
