"""Why a dataset last ran, and why it is not running now."""

from datetime import timedelta

from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.triggers import Cron, Every, OnUpdate
from freshness_assets.history.entries import RefreshResult
from freshness_assets.history.log import History
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.record import read_record
from freshness_assets.refresh.streams.pending import passed_over
from freshness_assets.scheduling.datasets import moment
from freshness_assets.scheduling.decision import format_duration, iso
from freshness_assets.status.alerts import alerts
from freshness_assets.status.edits import planned_edits
from freshness_assets.status.monitor import Monitor
from freshness_assets.status.overview import Overview
from freshness_assets.tables.warehouse import Warehouse

_SEARCHED_REFRESHES = 200
_LISTED_FILES = 10


def explain_dataset(graph: Graph, name: TableName) -> list[str]:
    if problem := graph.broken.get(name):
        return [f"{name} cannot run, because its definition is broken.", str(problem)]
    survey, dataset = Monitor(graph).survey(), graph.datasets.get(name)
    if dataset is None or not dataset.stored:
        what = "a plain view" if dataset else "a source, written outside this project"
        readers = [n for n in graph.order if name in graph.datasets[n].reads]
        briefs = (_brief(survey, reader) for reader in readers)
        return [f"{name} is {what}, so it never runs.", *_alerts(graph, survey, name), *briefs]
    status = survey.status(name)
    headline = _state(name, status.state)
    if target := survey.deferred_to(name):
        headline += f", and read from {target} until it is built here"
    if status.lag_seconds:
        waited = format_duration(timedelta(seconds=status.lag_seconds))
        headline += f": a change made {waited} ago has not reached it"
    lines = [
        f"{headline}{', which is over its target lag' if status.breached else ''}.",
        f"Trigger: {_trigger(dataset)}",
        *_last_refresh(graph, name, survey),
        f"Now: {status.waiting_for or survey.decide(name)}",
        *([f"Next refresh: {edit}"] if (edit := planned_edits(survey).get(name)) else []),
        *_alerts(graph, survey, name),
        *files_left_out(graph, name),
    ]
    above = graph.upstream([name])
    stale = [n for n in graph.order if n in above and survey.outlooks[n].oldest is not None]
    return [*lines, *(["Stale upstream:"] if stale else []), *(_brief(survey, n) for n in stale)]


def _alerts(graph: Graph, survey: Overview, name: TableName) -> list[str]:
    """Its own, and those upstream, which keep rows from it too."""
    concerned = {name, *graph.upstream([name])}
    return [f"Alert on {a.name}: {a.message}" for a in alerts(survey) if a.name in concerned]


def _state(name: TableName, state: str) -> str:
    return f"{name} has failed" if state == "failed" else f"{name} is {state}"


def files_left_out(graph: Graph, name: TableName) -> list[str]:
    """The landed files whose content is not in a streaming table, and will not be."""
    dataset = graph.datasets.get(name)
    if dataset is None or dataset.kind is not Kind.STREAMING_TABLE or not graph.inputs(name).files:
        return []
    try:
        notes = passed_over(graph, dataset, read_record(Warehouse.of(graph.settings).own(name)))
    except FreshnessError:
        # The dataset's own status gives this fault.
        return []
    more = len(notes) - _LISTED_FILES
    return notes[:_LISTED_FILES] + ([f"… and {more:,} more files."] if more > 0 else [])


def _brief(survey: Overview, name: TableName) -> str:
    status = survey.status(name)
    return f"  {_state(name, status.state)}: {status.waiting_for or survey.decide(name)}"


def _trigger(dataset: Dataset) -> str:
    parts = []
    match dataset.trigger:
        case OnUpdate(throttle):
            parts.append(
                "on update" + (f", at most every {format_duration(throttle)}" if throttle else "")
            )
        case Cron(expression, time_zone):
            parts.append(f"cron '{expression}' in {time_zone}")
        case Every(interval):
            parts.append(f"every {format_duration(interval)}")
    if dataset.target_lag is not None:
        parts.append(f"target lag of {format_duration(dataset.target_lag)}")
    return "; ".join(parts) or "manual"


def _last_refresh(graph: Graph, name: TableName, survey: Overview) -> list[str]:
    results = History.of(graph.settings).entries(
        RefreshResult, str(name), limit=_SEARCHED_REFRESHES
    )
    worked = (r for r in results if r.strategy != "none" or r.outcome == "failed")
    last = next(worked, None)
    if last is None:
        started = survey.facts[name].last_start
        return [f"Last refresh: {iso(moment(started)) if started else 'none'}"]
    cause = last.cause
    by = ", ".join(filter(None, [cause.job and f"job {cause.job}", cause.detail]))
    how = last.reason if last.outcome == "failed" else f"{last.strategy}: {last.reason}"
    return [
        f"Last refresh: {iso(moment(last.started_at))}, started by {cause.trigger_type}"
        + (f" ({by})" if by else ""),
        f"  {last.outcome}, {how}",
    ]
