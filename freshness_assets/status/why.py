"""Why a dataset last ran, and why it is not running now."""

from datetime import timedelta

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.triggers import Cron, Every, OnUpdate
from freshness_assets.history.entries import RefreshResult
from freshness_assets.history.log import History
from freshness_assets.status.monitor import Monitor
from freshness_assets.status.survey import Survey
from freshness_assets.triggers.datasets import moment
from freshness_assets.triggers.decision import iso, spoken

_SEARCHED_REFRESHES = 200


def explain_dataset(graph: Graph, name: TableName) -> list[str]:
    if problem := graph.broken.get(name):
        return [f"{name} cannot run, because its definition is broken.", str(problem)]
    survey, dataset = Monitor(graph).survey(), graph.datasets.get(name)
    if dataset is None or not dataset.stored:
        what = "a plain view" if dataset else "a source, written outside this project"
        readers = [n for n in graph.order if name in graph.datasets[n].reads]
        return [f"{name} is {what}, so it never runs.", *(_brief(survey, n) for n in readers)]
    status = survey.status(name)
    headline = f"{name} is {status.state}"
    if status.lag_seconds:
        waited = spoken(timedelta(seconds=status.lag_seconds))
        headline += f": a change made {waited} ago has not reached it"
    lines = [
        f"{headline}{', which is over its target lag' if status.breached else ''}.",
        f"Trigger: {_trigger(dataset)}",
        *_last_refresh(graph, name, survey),
        f"Now: {status.waiting_for or survey.decide(name)}",
    ]
    above = graph.upstream([name])
    stale = [n for n in graph.order if n in above and survey.outlooks[n].oldest is not None]
    return [*lines, *(["Stale upstream:"] if stale else []), *(_brief(survey, n) for n in stale)]


def _brief(survey: Survey, name: TableName) -> str:
    status = survey.status(name)
    return f"  {name} is {status.state}: {status.waiting_for or survey.decide(name)}"


def _trigger(dataset: Dataset) -> str:
    parts = []
    match dataset.trigger:
        case OnUpdate(throttle):
            parts.append("on update" + (f", at most every {spoken(throttle)}" if throttle else ""))
        case Cron(expression, time_zone):
            parts.append(f"cron '{expression}' in {time_zone}")
        case Every(interval):
            parts.append(f"every {spoken(interval)}")
    if dataset.target_lag is not None:
        parts.append(f"target lag of {spoken(dataset.target_lag)}")
    return "; ".join(parts) or "manual"


def _last_refresh(graph: Graph, name: TableName, survey: Survey) -> list[str]:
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
