"""The refreshes of one Dagster run, as far as they happen in this process."""

import time
from collections import deque
from collections.abc import Collection, Iterable

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import RefreshResult
from freshness_assets.orchestration.causes import cause_of, latest_refreshes
from freshness_assets.refresh.runner import Run

_QUICK_SECONDS = 0.5
_AHEAD_SECONDS = 1.0


class Cascade:
    """Shares one pinned moment of the sources among steps, and lets quick datasets go ahead.

    Recording a step takes Dagster several times as long as a small refresh takes. So a step goes
    on to refresh the quick datasets of `ahead`, and their own steps only report the results.
    """

    def __init__(
        self, graph: Graph, run: dg.DagsterRun, options: Collection[str], ahead: Iterable[TableName]
    ) -> None:
        self.graph = graph
        self.run = run
        self._refreshes = Run(
            graph,
            allow_data_loss="allow_data_loss" in options,
            allow_breaking="allow_breaking" in options,
        )
        self._full = "full_refresh" in options
        self._ahead = deque(ahead)
        self._has_failed = False
        self._tried: set[TableName] = set()
        self._unreported: dict[TableName, RefreshResult] = {}

    def result(self, name: TableName) -> RefreshResult:
        if name in self._unreported:
            return self._unreported.pop(name)
        result = self._refresh(name)
        self._go_ahead()
        return result

    def _go_ahead(self) -> None:
        until = time.monotonic() + _AHEAD_SECONDS
        while self._ahead and time.monotonic() < until:
            name = self._ahead[0]
            if name not in self._tried:
                if not _is_quick(self.graph, name) or self._has_failed:
                    return
                self._unreported[name] = self._refresh(name)
            self._ahead.popleft()

    def _refresh(self, name: TableName) -> RefreshResult:
        self._tried.add(name)
        result = self._refreshes.refresh(name, self._full, cause_of(self.graph, name, self.run))
        self._has_failed |= not result.succeeded
        return result


def _is_quick(graph: Graph, name: TableName) -> bool:
    recent = latest_refreshes(graph, name, 1)
    return any(last.succeeded and last.seconds < _QUICK_SECONDS for last in recent)
