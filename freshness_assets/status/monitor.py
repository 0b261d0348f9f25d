"""Gathers the facts that the triggers decide on. It reads logs and listings, never rows."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import takewhile
from threading import RLock

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.triggers import Cron, Every
from freshness_assets.history.database import HistoryUnavailable
from freshness_assets.history.entries import RefreshResult
from freshness_assets.history.log import History
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.due import (
    Standing,
    feeding_tables,
    find_standing,
    landed_fingerprint,
    next_midnight,
)
from freshness_assets.refresh.hashes import definition_hash
from freshness_assets.scheduling.datasets import Facts, Failure, moment
from freshness_assets.scheduling.outlook import look_ahead, next_change
from freshness_assets.scheduling.staleness import Staleness, earliest
from freshness_assets.status.overview import Overview
from freshness_assets.tables.evolution import RESHAPED
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse

# `has_news` does not probe the project's own tables, so an outside write to one waits this long.
_FULL_SURVEY_SECONDS = 15
_RECENT_REFRESHES = 12

Probe = Snapshot | FreshnessError | None


@dataclass(frozen=True)
class _Seen:
    """A standing, which holds for as long as the same snapshots do."""

    probes: tuple[Probe, ...]
    standing: Standing
    stale_at: float | None


class Monitor:
    """Keep one for as long as its graph: it remembers what has not changed. Thread-safe."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._warehouse = Warehouse.of(graph.settings)
        self._history = History.of(graph.settings)
        self._feeders = {n: feeding_tables(graph, graph.datasets[n]) for n in graph.order}
        unread = graph.max_ages.keys() - graph.datasets.keys() - set(graph.sources)
        self._sources = (*graph.sources, *unread)
        self._changed: dict[TableName, tuple[Snapshot, datetime]] = {}
        self._file_readers = [name for name in graph.order if graph.inputs(name).outside_tables]
        promised = [name for name in graph.order if graph.datasets[name].target_lag is not None]
        self._timed = {*promised, *graph.upstream(promised)}
        self._deferred = Monitor(graph.deferred) if graph.deferred else None
        self._stand_ins: set[TableName] = set()
        self._lock = RLock()
        self._seen: dict[TableName, _Seen] = {}
        self._probes: dict[TableName, Probe] = {}
        self._recent: dict[TableName, list[RefreshResult]] = {}
        self._scheduled_since: dict[TableName, float] = {}
        self._position = -1
        self._loaded_at = datetime.now(UTC).timestamp()
        self._last: Overview | None = None

    def has_news(self) -> bool:
        """Whether a survey might differ from the last one. It costs a probe of each source."""
        with self._lock:
            last, now = self._last, datetime.now(UTC)
            if last is None or not 0 <= (now - last.now).total_seconds() < _FULL_SURVEY_SECONDS:
                return True
            if (last.next_time and last.next_time <= now) or self._log_position() != self._position:
                return True
            sources = (*self._sources, *self._stand_ins)
            if not all(_same(self._probe(name), self._probes.get(name)) for name in sources):
                return True
            return any(
                self._standing(name, now).staleness != last.facts[name].staleness
                for name in self._file_readers
            )

    def survey(self, now: datetime | None = None) -> Overview:
        with self._lock:
            if (position := self._log_position()) != self._position:
                self._recent.clear()
                self._position = position
            # Readers before what they read, so that none seems ahead of its source.
            tables = (*reversed(self.graph.order), *self._sources)
            self._probes = {name: self._probe(name) for name in tables}
            now = now or datetime.now(UTC)
            facts = {name: self._facts(name, now) for name in self.graph.order}
            outlooks = look_ahead(self.graph, self._feeders, facts, now.timestamp())
            timers = [next_change(outlooks), *(seen.stale_at for seen in self._seen.values())]
            for name in self._timed.intersection(outlooks):
                target, oldest = self.graph.datasets[name].target_lag, outlooks[name].oldest
                if target is not None and oldest is not None:
                    timers.append(oldest + target.total_seconds())
            changes = self._last_changes()
            timers += [(at + self.graph.max_ages[name]).timestamp() for name, at in changes.items()]
            soonest = earliest(t for t in timers if t is not None and t > now.timestamp())
            next_time = None if soonest is None else moment(soonest)
            self._last = Overview(self.graph, now, facts, outlooks, next_time, changes)
            return self._last

    def _last_changes(self) -> dict[TableName, datetime]:
        changes = {}
        for name in self.graph.max_ages:
            if isinstance(table := self._probes.get(name), Snapshot):
                with suppress(FreshnessError):
                    if name not in self._changed or self._changed[name][0] is not table:
                        self._changed[name] = table, _last_change(table)
                    changes[name] = self._changed[name][1]
        return changes

    def _probe(self, name: TableName) -> Probe:
        try:
            return self._warehouse.latest(name)
        except FreshnessError as error:
            return error

    def _log_position(self) -> int:
        try:
            return self._history.position()
        except HistoryUnavailable:
            return 0

    def _facts(self, name: TableName, now: datetime) -> Facts:
        standing = self._standing(name, now)
        dataset = self.graph.datasets[name]
        facts = Facts(
            standing.staleness,
            last_start=standing.record.started_at if standing.record else None,
            scheduled_since=self._schedule_start(dataset, now),
            dropped_batch=standing.record.dropped_batch if standing.record else "",
        )
        if self._deferred and name in self._stand_ins:
            return replace(facts, deferred_to=self._deferred.graph.target)
        if name in self._timed:
            computed = (r.seconds for r in self._results(name) if r.succeeded)
            facts = replace(facts, seconds=max(computed, default=0))
        if standing.staleness is None:
            return facts
        missing = tuple(p for p in self.graph.parents(name) if self._probes.get(p) is None)
        return replace(facts, missing=missing, failure=self._failure(name))

    def _standing(self, name: TableName, now: datetime) -> Standing:
        if self._deferred and (deferred := self._deferred_standing(self._deferred, name, now)):
            self._stand_ins.add(name)
            return deferred
        self._stand_ins.discard(name)
        parents = self.graph.parents(name)
        probes = tuple(self._probes.get(table) for table in (name, *parents))
        seen = self._seen.get(name)
        if (
            seen
            and all(map(_same, probes, seen.probes))
            and (seen.stale_at is None or now.timestamp() < seen.stale_at)
            and not self.graph.inputs(name).outside_tables
        ):
            return seen.standing
        try:
            for probe in probes:
                if isinstance(probe, FreshnessError):
                    raise probe.with_traceback(None)
            tables = zip((name, *parents), probes, strict=True)
            snapshots = {table: probe for table, probe in tables if isinstance(probe, Snapshot)}
            target = snapshots.pop(name, None)
            if target and target.location != self._warehouse.location(name):
                target = None
            standing = find_standing(self.graph, self.graph.datasets[name], target, snapshots, now)
        except FreshnessError as error:
            self._seen.pop(name, None)
            return Standing(None, None, Staleness("unreadable", str(error).splitlines()[0]))
        record, stale_at = standing.record, None
        if record:
            stale_at = next_midnight(record, self.graph.settings.time_zone)
        if gone := [p for p in parents if p not in snapshots and record and not standing.staleness]:
            standing = replace(standing, staleness=Staleness("source", f"{gone[0]} is gone"))
        self._seen[name] = _Seen(probes, standing, stale_at)
        return standing

    def _deferred_standing(
        self, other: "Monitor", name: TableName, now: datetime
    ) -> Standing | None:
        """That of the other target's table, while nothing here makes the dataset differ from it."""
        there = self.graph.settings.deferred_names.get(name, name)
        if there not in other._feeders or not isinstance(self._probes.get(name), Snapshot):
            return None
        theirs = {table: other._probe(table) for table in (there, *other.graph.parents(there))}
        ours = (self._probes.get(table) for table in (name, *self.graph.parents(name)))
        if _folders(ours) != _folders(theirs.values()):
            return None
        other._probes.update(theirs)
        standing = other._standing(there, now)
        return None if standing.staleness and standing.staleness.from_definition else standing

    def _results(self, name: TableName) -> list[RefreshResult]:
        if name not in self._recent:
            self._recent[name] = []
            with suppress(HistoryUnavailable):
                found = self._history.entries(RefreshResult, str(name), limit=_RECENT_REFRESHES)
                self._recent[name] = [result for result in found if result.outcome != "skipped"]
        return self._recent[name]

    def _failure(self, name: TableName) -> Failure | None:
        failures = list(takewhile(lambda result: not result.succeeded, self._results(name)))
        if not failures:
            return None
        last = failures[0]
        probes = {str(parent): self._probes.get(parent) for parent in self.graph.parents(name)}
        versions = {n: probe.version for n, probe in probes.items() if isinstance(probe, Snapshot)}
        edited = last.definition not in ("", definition_hash(self.graph, name))
        changed = edited or (bool(last.sources) and last.sources != versions)
        changed |= bool(last.files) and last.files != landed_fingerprint(self.graph, name)
        changed |= last.breaks_readers and last.started_at < self._loaded_at
        ended_at = last.ended_at or last.started_at
        return Failure(last.reason, ended_at, len(failures), changed, edited)

    def _schedule_start(self, dataset: Dataset, now: datetime) -> float:
        schedule = dataset.trigger
        if not isinstance(schedule, Cron | Every):
            return 0.0
        if dataset.name not in self._scheduled_since:
            key = f"schedule:{dataset.name}"
            text = str(schedule.interval) if isinstance(schedule, Every) else schedule.expression
            zone = schedule.time_zone if isinstance(schedule, Cron) else ""
            state = {"schedule": [text, zone], "since": now.timestamp()}
            with suppress(HistoryUnavailable), self._history.exclusive():
                stored = self._history.state(key)
                if stored and stored["schedule"] == state["schedule"]:
                    state = stored
                self._history.set_state(key, state)
            self._scheduled_since[dataset.name] = state["since"]  # type: ignore[assignment]
        return self._scheduled_since[dataset.name]


def _last_change(table: Snapshot) -> datetime:
    """Files that are only written again do not count. Failing a change, it is the oldest commit."""
    changed_at = table.timestamp
    for commit in table.history():
        changed_at = commit.timestamp
        if commit.changes_data and RESHAPED not in commit.info:
            break
    return changed_at


def _folders(probes: Iterable[Probe]) -> set[str]:
    return {probe.location.url for probe in probes if isinstance(probe, Snapshot)}


def _same(one: Probe, other: Probe) -> bool:
    return one is other or (isinstance(one, FreshnessError) and str(one) == str(other))
