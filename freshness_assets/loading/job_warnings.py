"""Warnings about jobs that load, but would never start, notify no one or miss a parameter."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.job_tasks import Alerts, RunJobTask
from freshness_assets.definitions.job_triggers import TableUpdate, TriggerRule
from freshness_assets.definitions.jobs import Job
from freshness_assets.definitions.triggers import Cron
from freshness_assets.loading.source_warnings import similar_table
from freshness_assets.notifications.delivery import missing_setting
from freshness_assets.problems import FreshnessError, Problem, SourceLocation, did_you_mean
from freshness_assets.refresh.schemas import InferredCatalog
from freshness_assets.scheduling import quartz


def check_jobs(catalog: InferredCatalog) -> Iterator[Problem]:
    graph = catalog.graph
    for job in graph.jobs.values():
        for trigger in job.triggers:
            yield from _check_rule(catalog, trigger.rule)
        yield from _check_passed_parameters(graph, job)
        yield from _check_alerts(graph, job.origin, job.alerts, *(t.alerts for t in job.all_tasks))
    for pipeline in graph.pipelines.values():
        yield from _check_alerts(graph, pipeline.origin, pipeline.alerts)
    for dataset in graph.datasets.values():
        if isinstance(dataset.trigger, Cron):
            yield from _check_rule(catalog, dataset.trigger)


def _check_rule(catalog: InferredCatalog, rule: TriggerRule) -> Iterator[Problem]:
    if isinstance(rule, Cron) and quartz.next_fire(rule, datetime.now(UTC)) is None:
        message = f'"{rule.expression}" names no time in the future.\nCheck its day and year.'
        yield Problem(message, rule.origin, "warning")
    if not isinstance(rule, TableUpdate):
        return
    graph = catalog.graph
    known = {*graph.datasets, *graph.broken, *graph.sources}
    for name in (name for name in rule.tables if name not in known):
        with suppress(FreshnessError):
            if not catalog.is_remote(name) and catalog.stored(name) is None:
                advice = similar_table(name, known) or "\nThe job will start once it has rows."
                message = f"The trigger's table {name} does not exist yet.{advice}"
                yield Problem(message, rule.origin, "warning")


def _check_passed_parameters(graph: Graph, job: Job) -> Iterator[Problem]:
    for task in job.all_tasks:
        if isinstance(task.action, RunJobTask) and (child := graph.jobs.get(task.action.job)):
            for name in task.action.parameters.keys() - child.parameters.keys():
                if hint := did_you_mean(name, child.parameters):
                    message = f'The job "{child.key}" declares no parameter "{name}".{hint}'
                    yield Problem(message, task.origin, "warning")


def _check_alerts(graph: Graph, origin: SourceLocation, *alerts: Alerts) -> Iterator[Problem]:
    for each in alerts:
        for recipient in (*each.on_start, *each.on_success, *each.on_failure, *each.on_slow):
            if advice := missing_setting(graph.settings, recipient):
                yield Problem(f"{recipient} cannot be notified: {advice}", origin, "warning")
