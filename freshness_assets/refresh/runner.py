"""Refreshes datasets in order over one pinned moment of their sources, and logs each outcome."""

import os
import random
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from threading import Lock

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import Cause, RefreshResult
from freshness_assets.notifications.dataset_notices import announce
from freshness_assets.problems import DefinitionError, MissingTable
from freshness_assets.refresh.dataset import Refreshed, refresh_once
from freshness_assets.refresh.due import landed_fingerprint
from freshness_assets.refresh.hashes import definition_hash
from freshness_assets.refresh.outcomes import as_failed, as_succeeded, log_refresh
from freshness_assets.refresh.record import RecordLost, read_record
from freshness_assets.refresh.side_by_side import side_by_side
from freshness_assets.tables.errors import CommitConflict, HistoryLost
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.timeline import rewound_since
from freshness_assets.tables.warehouse import Warehouse

ALLOW_BREAKING_VARIABLE = "FRESHNESS_ALLOW_BREAKING"

# Each lost race means that someone else's commit landed, so this bounds only a flood of them.
_MOST_RACES = 100
_SENSED = ("TABLE", "FILE_ARRIVAL", "CONTINUOUS", "TARGET_LAG")


class Run:
    """Pins each source when first read, so that both arms of a diamond see the same moment.

    Use one for one pass over some datasets. Threads may refresh different datasets through it.
    A full refresh replaces a table that someone else wrote only if the dataset is in `named`,
    and drops rows that it cannot read again only with `allow_data_loss`. An edit that breaks a
    reader is committed only with `allow_breaking`.
    """

    def __init__(
        self,
        graph: Graph,
        cause: Cause | None = None,
        named: Collection[TableName] = (),
        allow_data_loss: bool = False,
        allow_breaking: bool = False,
    ) -> None:
        self._allow_breaking = allow_breaking or os.environ.get(ALLOW_BREAKING_VARIABLE) == "1"
        self._named, self._allow_data_loss = named, allow_data_loss
        self.graph = graph
        self.cause = cause or Cause()
        self._warehouse = Warehouse.of(graph.settings)
        self._lock = Lock()
        self._pinned: dict[TableName, Snapshot] = {}
        self._failed: dict[TableName, TableName] = {}

    def refresh(
        self, name: TableName, full: bool = False, cause: Cause | None = None
    ) -> RefreshResult:
        """A failure is a result, not an exception, and holds back what reads the dataset."""
        clock = time.perf_counter()
        result = RefreshResult(
            subject=str(name),
            started_at=time.time(),
            cause=cause or self.cause,
            outcome="failed",
            full=full,
        )
        culprit = self._culprit(name)
        if culprit and culprit != name:
            result = replace(result, outcome="skipped", reason=f"upstream, {culprit} failed")
        else:
            result = self._try(name, result)
        with self._lock:
            self._failed.pop(name, None)
            if not result.succeeded:
                self._failed[name] = culprit or name
        seconds = result.seconds + time.perf_counter() - clock
        result = replace(result, seconds=seconds, ended_at=time.time())
        log_refresh(self.graph, name, result)
        return result

    def refresh_all(
        self, names: Iterable[TableName], full: bool = False
    ) -> Iterator[RefreshResult]:
        """`names` are in dependency order. Independent ones are refreshed side by side."""
        return side_by_side(self.graph, list(names), lambda name: self.refresh(name, full))

    def _culprit(self, name: TableName) -> TableName | None:
        for parent in self.graph.parents(name):
            if parent in self.graph.broken:
                return parent
            if parent in self._failed:
                return self._failed[parent]
        return None

    def _try(self, name: TableName, result: RefreshResult) -> RefreshResult:
        sources: dict[TableName, Snapshot] = {}
        try:
            if problem := self.graph.broken.get(name):
                raise DefinitionError(problem.message, problem.origin)
            result = replace(result, definition=definition_hash(self.graph, name))
            done = self._race(self.graph.datasets[name], sources, result)
            result = as_succeeded(result, self._drained(name, sources, result, done))
            if done.write:
                announce(self.graph, {(name, "dropped_batch"): done.record.dropped_batch or None})
        except Exception as error:
            result = as_failed(result, error)
            if name in self.graph.datasets:
                result = replace(result, files=landed_fingerprint(self.graph, name))
        return replace(result, sources={str(n): source.version for n, source in sources.items()})

    def _drained(
        self,
        name: TableName,
        sources: dict[TableName, Snapshot],
        result: RefreshResult,
        done: Refreshed,
    ) -> Refreshed:
        """`done`, and as many further batches as there was a backlog for when it began."""
        for number in range(done.write.batches_left if done.write else 0):
            later = self._race(self.graph.datasets[name], sources, result)
            if not (done.write and later.write):
                break
            write = replace(
                later.write,
                reason=f"{later.write.reason}, after {number + 1:,} earlier batches",
                rows_added=done.write.rows_added + later.write.rows_added,
                rows_removed=done.write.rows_removed + later.write.rows_removed,
            )
            done = replace(done, table=later.table, record=later.record, write=write)
            if not write.batches_left:
                break
        return done

    def _race(
        self, dataset: Dataset, sources: dict[TableName, Snapshot], result: RefreshResult
    ) -> Refreshed:
        asked = result.cause.trigger_type not in _SENSED or result.cause.job is not None
        named = dataset.name in self._named
        for lost in range(_MOST_RACES):
            self._warehouse.require_own(dataset.name, may_be_deferred=True)
            target = self._warehouse.own(dataset.name)
            sources.update(self._pin(dataset, target))
            try:
                if not result.full:
                    target = after_rewinds(self.graph, target, sources, result.cause)
                done = refresh_once(
                    self.graph,
                    dataset,
                    target,
                    sources,
                    full=result.full,
                    asked=asked,
                    named=named,
                    allow_data_loss=self._allow_data_loss,
                    allow_breaking=self._allow_breaking,
                )
            except CommitConflict:
                time.sleep(random.uniform(0, 0.005 * lost))
            except HistoryLost:
                # Files of a pinned version may have been removed since by someone else's upkeep.
                if not self._unpin_moved(sources) and self._warehouse.own(dataset.name) is target:
                    raise
            else:
                with self._lock:
                    self._pinned[dataset.name] = done.table
                return done
        raise CommitConflict(
            f"{dataset.name} was written by someone else {_MOST_RACES} times in a row.\n"
            "Stop the other writer, and refresh again."
        )

    def _pin(self, dataset: Dataset, target: Snapshot | None) -> dict[TableName, Snapshot]:
        """A pin is renewed if a racing refresh has read past it, or a rewind has undone it."""
        recorded = {}
        with suppress(RecordLost):
            recorded = dict(record.sources) if (record := read_record(target)) else {}
        sources = {}
        for name in self.graph.parents(dataset.name):
            with self._lock:
                pinned, seen = self._pinned.get(name), recorded.get(name)
                latest = self._warehouse.latest(name)
                if (
                    pinned is None
                    or (seen and (seen.id != pinned.id or seen.version > pinned.version))
                    or (latest and rewound_since(latest, pinned.version))
                ):
                    pinned = latest
                if pinned is None:
                    raise MissingTable(str(name), name in self.graph.datasets, dataset.origin)
                sources[name] = self._pinned[name] = pinned
        return sources

    def _unpin_moved(self, sources: dict[TableName, Snapshot]) -> bool:
        moved = [n for n, pinned in sources.items() if self._warehouse.latest(n) is not pinned]
        with self._lock:
            for name in moved:
                self._pinned.pop(name, None)
        return bool(moved)


def refresh_datasets(
    graph: Graph,
    names: Iterable[TableName],
    full: bool = False,
    cause: Cause | None = None,
    named: Collection[TableName] = (),
    allow_data_loss: bool = False,
    allow_breaking: bool = False,
) -> list[RefreshResult]:
    """`names` are in dependency order, as `Graph.select` gives them."""
    run = Run(graph, cause, named, allow_data_loss, allow_breaking)
    return list(run.refresh_all(names, full))


def after_rewinds(
    graph: Graph, target: Snapshot | None, sources: Mapping[TableName, Snapshot], cause: Cause
) -> Snapshot | None:
    """The table, taken back first if it holds what a rewind of one of its sources has undone."""
    if target is None or not _read_before_a_rewind(target, sources):
        return target
    from freshness_assets.refresh.rewind.runner import follow_sources

    return follow_sources(graph, target, sources, cause)


def _read_before_a_rewind(target: Snapshot, sources: Mapping[TableName, Snapshot]) -> bool:
    with suppress(RecordLost):
        recorded = record.sources if (record := read_record(target)) else {}
        return any(
            rewound_since(sources[name], seen.version)
            for name, seen in recorded.items()
            if name in sources
        )
    return False
