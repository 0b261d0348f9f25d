"""Turns the triggers' decisions into runs to request, for the datasets of one sensor."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.orchestration.batches import divide
from freshness_assets.orchestration.causes import RECOVERY, latest_refreshes
from freshness_assets.orchestration.failures import ShownFailures
from freshness_assets.orchestration.interruptions import Interruptions
from freshness_assets.orchestration.live import LiveProject
from freshness_assets.orchestration.runs import keys_under_way
from freshness_assets.scheduling.decision import Fire

if TYPE_CHECKING:
    from freshness_assets.status.overview import Overview

WAITS_TAG = "freshness/waits"
"""On a sensor whose tick waits for a change, so that the next can start when it ends."""
_LISTED_REASONS = 20
_SLOW_SECONDS = 2.0
_FUTILE_PAUSE_SECONDS = 30
_RECHECK_RUNS_SECONDS = 0.25
_WAIT_AFTER_EDIT_SECONDS = 1.0


@dataclass(frozen=True)
class Round:
    survey: "Overview"
    runs: list[list[TableName]] = field(default_factory=list)
    held: Mapping[TableName, str] = field(default_factory=dict)
    """The datasets that are due and that Dagster's own runs hold back, and how."""

    def reason(self, name: TableName) -> str:
        """Why the dataset runs or waits, in the words of `freshness why`."""
        if name not in self.survey.outlooks and name not in self.survey.graph.broken:
            return "it is no longer defined"
        decision = str(self.survey.decide(name))
        return f"{decision}; {self.held[name]}" if name in self.held else decision

    def summary(self, names: Iterable[TableName]) -> str:
        """A skip reason: what each of them that is not fresh waits for."""
        outlooks = self.survey.outlooks
        waiting = [n for n in names if n not in outlooks or outlooks[n].oldest is not None]
        lines = [f"{name}: {self.reason(name)}" for name in waiting[:_LISTED_REASONS]]
        if len(waiting) > _LISTED_REASONS:
            lines.append(f"and {len(waiting) - _LISTED_REASONS} more; see `freshness status`")
        return "\n".join(lines) or "no source has changed"


class Requester:
    """Each dataset belongs to one requester, so that one change starts one run."""

    def __init__(self, project: LiveProject, keys: Mapping[TableName, dg.AssetKey]) -> None:
        self.project = project
        self.keys = keys
        self._key_set = frozenset(keys.values())
        self._interruptions = Interruptions(keys)
        self._failures = ShownFailures(keys)
        self._upstream_starts: dict[TableName, dict[TableName, float | None]] = {}

    def rounds(self, context: dg.SensorEvaluationContext, seconds: float) -> Iterator[Round]:
        """The present round at once, then the present round after each pause, for that long."""
        started = checked = time.monotonic()
        self.project.graph()
        current = self.decide(context.instance, self.project.glance(at_once=True))
        while True:
            yield current
            limit = min(seconds, _WAIT_AFTER_EDIT_SECONDS) if self.project.edited else seconds
            if time.monotonic() - started >= limit:
                return
            self.project.pause()
            survey = self.project.glance()
            recheck = current.held and time.monotonic() - checked > _RECHECK_RUNS_SECONDS
            if survey is not current.survey or recheck:
                current, checked = self.decide(context.instance, survey), time.monotonic()
                if current.runs and not _is_switched_on(context):
                    yield Round(survey)
                    return

    def decide(self, instance: dg.DagsterInstance, survey: "Overview") -> Round:
        if not any(o.fire and name in self.keys for name, o in survey.outlooks.items()):
            self._upstream_starts.clear()
            return self._recover(instance, survey)
        under_way = keys_under_way(instance, self._key_set)
        paused = self._interruptions.paused(instance, survey.graph)
        # A run may have ended since the survey, which would make its datasets seem due and free.
        if survey.now.timestamp() <= time.time():
            survey = self.project.glance(at_once=True)
        due = [name for name, o in survey.outlooks.items() if o.fire and name in self.keys]
        held = {name: "its last run was cut short" for name in due if name in paused}
        held |= {name: "its last run found nothing to do" for name in due if _futile(survey, name)}
        held |= {name: "a run is under way" for name in due if self.keys[name] in under_way}
        is_slow = cache(partial(_is_slow, survey.graph))
        after: dict[TableName, list[TableName]] = {}
        for name in (name for name in due if name not in held):
            firing = [p for p in survey.graph.parents(name) if _fires(survey, p)]
            apart = is_slow(name) and _has_cousins(survey.graph, name, after)
            if not survey.outlooks[name].follows:
                after[name] = []
            elif all(parent in after for parent in firing) and not apart:
                after[name] = firing
            elif self._has_given_way(survey, name, firing):
                after[name] = []
        waiting = set(due) - held.keys()
        self._upstream_starts = {n: s for n, s in self._upstream_starts.items() if n in waiting}
        return Round(survey, divide(after, is_slow), held)

    def _recover(self, instance: dg.DagsterInstance, survey: "Overview") -> Round:
        """A run for what is fresh and shown as failed, as after an edit that was taken back."""
        fresh = {name for name, outlook in survey.outlooks.items() if outlook.oldest is None}
        if not self._failures.among(instance, fresh):
            return Round(survey)
        under_way = keys_under_way(instance, self._key_set)
        # Asked again, since a run may have materialized some in between.
        names = self._failures.among(instance, fresh)
        names -= self._interruptions.paused(instance, survey.graph)
        names = {name for name in names if not _failed_to_recover(survey.graph, name)}
        run = sorted(name for name in names if self.keys[name] not in under_way)
        return Round(survey, [run] if run else [])

    def _has_given_way(self, survey: "Overview", name: TableName, firing: list[TableName]) -> bool:
        """A busy upstream is always due again, so a dataset lets it go first only once."""
        facts = survey.facts[name]
        if facts.staleness is None or facts.missing:
            return False
        starts = {table: survey.facts[table].last_start for table in (name, *firing)}
        earlier = self._upstream_starts.setdefault(name, starts)
        if earlier[name] != starts[name]:
            earlier = self._upstream_starts[name] = starts
        return all(earlier.setdefault(p, starts[p]) != starts[p] for p in firing)


def _fires(survey: "Overview", name: TableName) -> bool:
    return name in survey.outlooks and survey.outlooks[name].fire is not None


def _has_cousins(graph: Graph, name: TableName, chosen: Mapping[TableName, object]) -> bool:
    return any(
        len(graph.children(above)) > 1 for above in graph.upstream([name]) if above in chosen
    )


def _is_slow(graph: Graph, name: TableName) -> bool:
    return any(result.seconds > _SLOW_SECONDS for result in latest_refreshes(graph, name, 2))


def _failed_to_recover(graph: Graph, name: TableName) -> bool:
    latest = latest_refreshes(graph, name, 1)
    return any(not last.succeeded and last.cause.detail == RECOVERY.detail for last in latest)


def _futile(survey: "Overview", name: TableName) -> bool:
    """Whether a run for this very reason has just left the dataset due, and would again."""
    decision = survey.decide(name)
    return isinstance(decision, Fire) and any(
        (last.outcome, last.strategy, last.cause.detail) == ("unchanged", "none", decision.reason)
        and 0 <= time.time() - last.started_at < _FUTILE_PAUSE_SECONDS
        for last in latest_refreshes(survey.graph, name, 1)
    )


def _is_switched_on(context: dg.SensorEvaluationContext) -> bool:
    """A tick that began before the user stopped its sensor must not start a run after."""
    states = context.instance.all_instigator_state()
    own = [state for state in states if state.name == context.sensor_name]
    return not own or any(state.is_running for state in own)
