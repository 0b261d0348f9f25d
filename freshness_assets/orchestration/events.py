"""Tells Dagster what happened outside its runs: commits, landed files, refreshes and breaches."""

import json
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

import dagster as dg

from freshness_assets.definitions.datasets import Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.database import HistoryUnavailable
from freshness_assets.history.entries import RefreshResult
from freshness_assets.history.log import History
from freshness_assets.notifications.dataset_notices import claim_news, notify
from freshness_assets.orchestration import checks, metadata
from freshness_assets.orchestration.file_problems import by_file, present_problems, problem_events
from freshness_assets.orchestration.names import problems_key
from freshness_assets.orchestration.source_checks import existence_check
from freshness_assets.orchestration.specs import Specs
from freshness_assets.orchestration.waits import wait_marks, wait_observation
from freshness_assets.problems import FreshnessError, Problem
from freshness_assets.refresh.due import first_change
from freshness_assets.refresh.record import read_record
from freshness_assets.status.alerts import lateness
from freshness_assets.status.overview import Overview
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse

Event = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation

_FORMAT = 1
# Describing a table reads some of its rows, and requests wait while a tick does that.
_DESCRIBING_SECONDS = 0.5
_LONG_BACKLOG = 50
_MOST_EVENTS = 200


@dataclass(frozen=True)
class Told:
    """The sensor's cursor. Losing it repeats some events, and loses no refresh."""

    log_position: int | None = None
    versions: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    """Each source's id and version."""
    landings: Mapping[str, str] = field(default_factory=dict)
    """The files that were last seen waiting for each dataset."""
    backlog: tuple[str, ...] = ()
    """Datasets whose latest refresh Dagster has yet to hear of."""
    broken: Mapping[str, str] = field(default_factory=dict)
    late: tuple[str, ...] = ()
    unreadable: tuple[str, ...] = ()
    streams: Mapping[str, int] = field(default_factory=dict)
    """Each streaming table's version."""
    exists: Mapping[str, bool] = field(default_factory=dict)
    waits: Mapping[str, str] = field(default_factory=dict)
    problems: Mapping[str, str | None] = field(default_factory=dict)
    """By file."""

    @classmethod
    def decode(cls, cursor: str | None) -> "Told":
        try:
            stored = json.loads(cursor or "")
            if (found := stored.pop("format")) > _FORMAT:
                raise FreshnessError(
                    f"The sensor's cursor has format {found}, and this release reads {_FORMAT}.\n"
                    "Upgrade freshness-assets, or clear the cursor."
                )
            stored |= {key: tuple(value) for key, value in stored.items() if type(value) is list}
            return cls(**stored)
        except (ValueError, KeyError, TypeError, AttributeError):
            return cls()

    def encode(self) -> str:
        return json.dumps({"format": _FORMAT, **asdict(self)})


class Reporter:
    """Gathers one tick's events, and moves the cursor past them."""

    def __init__(self, context: dg.SensorEvaluationContext, specs: Specs, shown: Graph) -> None:
        self.told = Told.decode(context.cursor)
        self._instance = context.instance
        self._specs = specs
        self._shown = shown
        self._events: dict[object, Event] = {}

    def __bool__(self) -> bool:
        return bool(self._events)

    def observe(self, survey: Overview, fault: Problem | None) -> None:
        """`fault` is what keeps the files from loading, if the survey is of earlier ones."""
        self._observe_sources(survey.graph)
        self._observe_absences(survey.graph)
        self._observe_rewinds(survey.graph)
        self._observe_folders(survey)
        with suppress(HistoryUnavailable):
            self._observe_refreshes(survey.graph)
        self._observe_definitions(survey.graph)
        self._observe_problems(survey, fault)
        self._observe_waits(survey)
        self._observe_promises(survey)

    def finish(self, survey: Overview, *, hurried: bool) -> list[Event]:
        """The events, sources first. Call it once, when the tick ends."""
        events, backlog = list(self._events.values()), list(self.told.backlog)
        until = time.monotonic() + (0 if hurried else _DESCRIBING_SECONDS)
        while backlog:
            with suppress(FreshnessError):
                events += self._latest_refresh(
                    survey, TableName.parse(backlog[0]), brief=len(backlog) > _LONG_BACKLOG
                )
            del backlog[0]
            if time.monotonic() > until or len(events) >= _MOST_EVENTS:
                break
        self.told = replace(self.told, backlog=tuple(backlog))
        return events

    def _observe_sources(self, graph: Graph) -> None:
        versions, warehouse = {}, Warehouse.of(graph.settings)
        for name in self._shown_sources():
            earlier = self.told.versions.get(str(name))
            if earlier:
                versions[str(name)] = earlier
            with suppress(FreshnessError):
                if (table := warehouse.latest(name)) is None:
                    continue
                if _has_changed(table, earlier):
                    self._events[name] = dg.AssetMaterialization(
                        self._specs.key(name),
                        metadata=metadata.table_metadata(table),
                        tags={metadata.DATA_VERSION_TAG: f"{table.id}:{table.version}"},
                    )
                versions[str(name)] = table.id, table.version
        self.told = replace(self.told, versions=versions)

    def _observe_absences(self, graph: Graph) -> None:
        exists, warehouse = {}, Warehouse.of(graph.settings)
        for name in self._specs.absent:
            with suppress(FreshnessError):
                found = exists[str(name)] = warehouse.latest(name) is not None
                if found != self.told.exists.get(str(name)):
                    self._events[name, "exists"] = existence_check(self._specs, name, exists=found)
        self.told = replace(self.told, exists=exists)

    def _observe_rewinds(self, graph: Graph) -> None:
        """A rewind changes a streaming table's rows, and is no refresh in the event log."""
        versions, warehouse = {}, Warehouse.of(graph.settings)
        for name, dataset in self._shown.datasets.items():
            with suppress(FreshnessError):
                if dataset.kind is Kind.STREAMING_TABLE and (table := warehouse.latest(name)):
                    versions[str(name)] = table.version
                    moved = self.told.streams.get(str(name), table.version) != table.version
                    if moved and next(table.history()).operation == "RESTORE":
                        self._events[name] = metadata.table_event(
                            graph, table, self._specs.key, "It was rewound."
                        )
        self.told = replace(self.told, streams=versions)

    def _shown_sources(self) -> list[TableName]:
        shown = self._shown
        return [n for n in self._specs.tables if n not in shown.datasets and n not in shown.broken]

    def _observe_folders(self, survey: Overview) -> None:
        """From what the survey found waiting, since listing a large folder again is slow."""
        landings = dict(self.told.landings)
        for name, facts in survey.facts.items() if self._specs.folders else ():
            stale = facts.staleness
            if stale is None or stale.kind not in ("new", "files"):
                continue
            reads = [r for r in survey.graph.inputs(name).files if r in self._specs.folders]
            landing = f"{stale.reason} at {stale.since}"
            if reads and landing != landings.get(str(name)):
                landings[str(name)] = landing
                words = stale.reason if stale.kind == "files" else "first seen"
                for key in map(self._specs.key, reads):
                    self._events[key] = dg.AssetMaterialization(
                        key,
                        metadata={"files": dg.MetadataValue.text(words)},
                        tags={metadata.DATA_VERSION_TAG: str(survey.now.timestamp())},
                    )
        self.told = replace(self.told, landings=landings)

    def _observe_refreshes(self, graph: Graph) -> None:
        history = History.of(graph.settings)
        position = history.position()
        if position == self.told.log_position:
            return
        if self.told.log_position is None:
            unheard = self._never_shown(graph)
        else:
            results = reversed(history.entries(RefreshResult, after=self.told.log_position))
            unheard = [result.dataset for result in results if _is_unheard(result)]
        backlog = tuple(dict.fromkeys((*self.told.backlog, *unheard)))
        self.told = replace(self.told, log_position=position, backlog=backlog)

    def _never_shown(self, graph: Graph) -> list[str]:
        """The tables that were built before this Dagster instance first looked."""
        keys = {name: self._specs.key(name) for name in self._shown.order}
        shown = self._instance.get_latest_materialization_events(list(keys.values()))
        warehouse, built = Warehouse.of(graph.settings), []
        for name in (name for name, key in keys.items() if not shown.get(key)):
            with suppress(FreshnessError):
                built += [str(name)] if warehouse.latest(name) else []
        return built

    def _latest_refresh(self, survey: Overview, name: TableName, *, brief: bool) -> Iterator[Event]:
        graph, key = survey.graph, self._specs.key(name)
        if name not in survey.facts or name not in self._shown.datasets:
            return
        recent = History.of(graph.settings).entries(RefreshResult, str(name), limit=5)
        worked = (r for r in recent if r.outcome == "failed" or r.strategy != "none")
        result = next(worked, None)
        table = Warehouse.of(graph.settings).latest(name)
        record = read_record(table)
        if result and result.succeeded:
            if not (result.cause.job and result.cause.run_id):
                yield metadata.materialization(graph, result, self._specs.key, brief=brief)
        elif table and record and not self._instance.get_latest_materialization_event(key):
            yield metadata.table_event(graph, table, self._specs.key, brief=brief)
        dataset = self._shown.datasets[name]
        counts = result.expectations if result else record.checked.counts if record else ()
        yield from checks.expectation_checks(dataset, key, counts)
        if dataset.target_lag is not None:
            yield checks.lag_check(dataset, key, survey.status(name))

    def _observe_definitions(self, graph: Graph) -> None:
        broken = {str(name): str(graph.broken.get(name)) for name in self._shown.broken}
        for name in self._shown.broken:
            if broken[str(name)] != self.told.broken.get(str(name)):
                self._events[name] = checks.definition_check(
                    self._specs.key(name), graph.broken.get(name)
                )
        self.told = replace(self.told, broken=broken)

    def _observe_problems(self, survey: Overview, fault: Problem | None) -> None:
        problems = present_problems(survey, self._shown, fault, self._specs.absent)
        defined = by_file(self._shown.stray_errors)
        for file in problems.keys() | self.told.problems.keys():
            key, text = problems_key(self._specs.project_name, file), problems.get(file)
            if text is None and file not in defined:
                self._events = {k: e for k, e in self._events.items() if e.asset_key != key}
                self._instance.wipe_assets([key])
            elif text != self.told.problems.get(file):
                self._events[key], self._events[key, "check"] = problem_events(key, text)
        # A mended file stays noted, as None, until a reload lets its asset be removed.
        self.told = replace(self.told, problems=dict.fromkeys(defined) | problems)

    def _observe_waits(self, survey: Overview) -> None:
        marks, waits = wait_marks(survey), {}
        for name in (name for name in self._shown.order if name in survey.outlooks):
            earlier = self.told.waits.get(str(name))
            # One that is about to run is told of when that has ended.
            mark = earlier if survey.outlooks[name].fire else marks.get(name)
            if mark != earlier:
                self._events[name, "wait"] = wait_observation(survey, name, self._specs.key(name))
            if mark:
                waits[str(name)] = mark
        self.told = replace(self.told, waits=waits)

    def _observe_promises(self, survey: Overview) -> None:
        late, unreadable = [], []
        for name, facts in survey.facts.items():
            dataset = self._shown.datasets.get(name)
            if facts.staleness and facts.staleness.kind == "unreadable":
                unreadable.append(str(name))
                if str(name) not in self.told.unreadable:
                    _notify(survey.graph, name, "trigger_failed", facts.staleness.reason)
            if dataset is None or dataset.target_lag is None:
                continue
            status = survey.status(name)
            late += [str(name)] if status.breached else []
            if status.breached != (str(name) in self.told.late):
                check = checks.lag_check(dataset, self._specs.key(name), status)
                self._events[name, status.breached] = check
        for news in claim_news(survey.graph, lateness(survey)):
            _notify(survey.graph, *news)
        self.told = replace(self.told, late=tuple(late), unreadable=tuple(unreadable))


def _has_changed(table: Snapshot, earlier: tuple[str, int] | None) -> bool:
    """Compaction is no news, and must not make a producer that has gone quiet look alive."""
    if earlier is None or earlier[0] != table.id or earlier[1] > table.version:
        return True
    try:
        return first_change(table, earlier[1]) is not None
    except FreshnessError:
        return True


def _is_unheard(result: RefreshResult) -> bool:
    """An asset's step reports all of its own events, and a job's step its materializations."""
    did_something = result.strategy != "none" or result.outcome == "failed"
    return did_something and (result.cause.run_id is None or result.cause.job is not None)


def _notify(graph: Graph, name: TableName, event: str, message: str) -> None:
    # A recipient that does not answer must not hold up the requests of this tick.
    threading.Thread(target=notify, args=(graph, name, event, message)).start()
