"""Works out each dataset's next refresh, on the tables that those upstream of it will leave.

Logs and definitions tell most of it. An edit whose effect they cannot tell is rehearsed, and for a
diff every refresh is.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.types import Schema
from freshness_assets.problems import FreshnessError, MissingTable
from freshness_assets.refresh.comparison import RowDifference
from freshness_assets.refresh.dataset import protect_rows, recompute_reason
from freshness_assets.refresh.due import Standing, feeding_tables, find_standing, is_edited
from freshness_assets.refresh.preview.plan import Action, PlannedRefresh, column_changes
from freshness_assets.refresh.preview.rehearsal import Rehearsal, Rehearsed
from freshness_assets.refresh.proposed import ProposedCatalog
from freshness_assets.refresh.readers import (
    require_readers_fit,
    streaming_readers,
)
from freshness_assets.refresh.schemas import Unknown
from freshness_assets.refresh.views.explain import explain, forecast
from freshness_assets.storage.flushing import throwaway_folder
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.warehouse import Warehouse


def plan_refresh(
    graph: Graph, chosen: Collection[TableName], diff: bool = False, allow_breaking: bool = False
) -> dict[TableName, PlannedRefresh]:
    """The plan for `chosen` and all that they read, in dependency order.

    A table upstream that is read from a deferred target stays as it is, and is not in the plan.
    """
    wanted = {*chosen, *(n for n in graph.upstream(chosen) if not _is_deferred(graph, n))}
    with throwaway_folder() as folder:
        planner = _Planner(graph, folder, diff, allow_breaking)
        for name in graph.select(()):
            if name in wanted:
                planner.add(name)
    return planner.planned


def _is_deferred(graph: Graph, name: TableName) -> bool:
    if graph.deferred and name in graph.datasets:
        with suppress(FreshnessError):
            warehouse = Warehouse.of(graph.settings)
            return warehouse.own(name) is None and warehouse.latest(name) is not None
    return False


class _Planner:
    def __init__(self, graph: Graph, folder: Path, diff: bool, allow_breaking: bool) -> None:
        self._graph, self._diff, self._allow_breaking = graph, diff, allow_breaking
        self._warehouse = Warehouse.of(graph.settings)
        self._catalog = ProposedCatalog(graph)
        self._rehearsal = Rehearsal(graph, folder, allow_breaking)
        self._culprits: dict[TableName, TableName] = {}
        self.planned: dict[TableName, PlannedRefresh] = {}

    def add(self, name: TableName) -> None:
        """After every dataset that it reads."""
        parents = self._graph.parents(name)
        if problem := self._graph.broken.get(name):
            planned = PlannedRefresh(name, "fail", str(problem), exit_status=2)
        elif culprit := next((self._culprits[p] for p in parents if p in self._culprits), None):
            planned = PlannedRefresh(name, "skip", f"upstream, {culprit} fails")
            self._culprits[name] = culprit
        else:
            planned = self._try(self._graph.datasets[name])
        if planned.action == "fail":
            self._culprits[name] = name
        if self._diff and planned.action in ("none", "describe"):
            planned = replace(planned, difference=RowDifference())
        self._catalog.assume(name, planned.schema)
        self.planned[name] = planned

    def _try(self, dataset: Dataset) -> PlannedRefresh:
        changes: list[str] = []
        try:
            planned = self._plan(dataset, changes)
        except FreshnessError as error:
            planned = PlannedRefresh(
                dataset.name, "fail", str(error), exit_status=error.exit_status
            )
        reshapes = planned.reshapes or bool(changes)
        return replace(planned, notes=(*planned.notes, *changes), reshapes=reshapes)

    def _plan(self, dataset: Dataset, changes: list[str]) -> PlannedRefresh:
        """Leaves in `changes` what happens to its columns, even if it then raises."""
        graph, name = self._graph, dataset.name
        standing, table = self._standing(dataset), self._warehouse.latest(name)
        own = standing.staleness
        recompute = recompute_reason(standing, full=False, asked=True)
        coming = [p for p in feeding_tables(graph, dataset) if self._changes(p)]
        looks = any(flow.snapshots for flow in dataset.flows)
        if (
            table
            and not (recompute or coming or looks)
            and (own is None or own.kind == "described")
        ):
            cause = own.reason if own else "no source has changed"
            return PlannedRefresh(name, "describe" if own else "none", cause, schema=table.schema)

        edited = table is not None and is_edited(graph, table)
        is_stream = dataset.kind is Kind.STREAMING_TABLE
        reshaped = [
            p for p in graph.parents(name) if p in self.planned and self.planned[p].reshapes
        ]
        opaque = is_stream or dataset.python is not None
        carries_on = is_stream and standing.target is not None
        rehearsed, schema = None, None
        if table and standing.target and opaque and not (edited or reshaped):
            schema = table.schema
        elif not (table and opaque and edited):
            schema = self._infer(dataset)
        changes += column_changes(table.schema, schema) if table and schema else ()
        if table and schema and edited and not self._allow_breaking:
            require_readers_fit(graph, table, schema, cleared=False)
        planned = self._foreseen(dataset, standing, recompute, coming, reshaped)
        # Only the view's own refresh shows whether it will lose rows, which stops the stream.
        streams_view = carries_on and any(
            graph.datasets[parent].kind is Kind.MATERIALIZED_VIEW for parent in coming
        )
        if (
            self._diff
            or streams_view
            or (looks and not coming)
            or (own and own.blocked)
            or (carries_on and (reshaped or self._may_stop(dataset, standing)))
            or (edited and (opaque or streaming_readers(graph, name)))
        ):
            rehearsed = self._rehearse(name, needs_rows=streams_view)
            schema = rehearsed.after.schema
            changes[:] = column_changes(table.schema, schema) if table else ()
        planned = replace(planned, schema=schema)
        if rehearsed and self._diff:
            planned = replace(planned, difference=self._rehearsal.difference(rehearsed))
        if rehearsed and rehearsed.write is None and not (own or (coming and not self._diff)):
            return replace(planned, action="none", cause="no source has changed")
        return planned

    def _standing(self, dataset: Dataset) -> Standing:
        """Raises what a refresh would before it computes anything."""
        graph, name, sources = self._graph, dataset.name, {}
        self._warehouse.require_own(name, may_be_deferred=True)
        for parent in graph.parents(name):
            if table := self._warehouse.latest(parent):
                sources[parent] = table
                if parent in graph.datasets and parent not in self.planned:
                    self._catalog.assume(parent, table.schema)
            elif parent not in self.planned:
                raise MissingTable(str(parent), parent in graph.datasets, dataset.origin)
        target, now = self._warehouse.own(name), datetime.now(UTC)
        standing = find_standing(graph, dataset, target, sources, now, thorough=True)
        protect_rows(dataset, standing, full=False, named=False)
        return standing

    def _changes(self, name: TableName) -> bool:
        planned = self.planned.get(name)
        return planned is not None and (planned.changes_rows or planned.reshapes)

    def _may_stop(self, dataset: Dataset, standing: Standing) -> bool:
        """Whether a table that the stream reads has done more than gain rows since it was read."""
        read = standing.record.sources if standing.record else {}
        for name in read.keys() & set(feeding_tables(self._graph, dataset)):
            source, seen = self._warehouse.latest(name), read[name]
            if source is None or source.id != seen.id or source.version < seen.version:
                return True
            try:
                if any(c.removed or c.changes_metadata for c in source.commits_after(seen.version)):
                    return True
            except HistoryLost:
                return True
        return False

    def _infer(self, dataset: Dataset) -> Schema | None:
        """That a Polars function fails on no rows says nothing about what it does with some."""
        typed = self._catalog.typed(dataset.name)
        if not isinstance(typed, FreshnessError):
            return typed
        if dataset.python:
            return None
        raise typed

    def _foreseen(
        self,
        dataset: Dataset,
        standing: Standing,
        recompute: str | None,
        coming: list[TableName],
        reshaped: list[TableName],
    ) -> PlannedRefresh:
        name, own = dataset.name, standing.staleness
        if standing.target is None:
            unbuilt = next((p for p in coming if self._warehouse.latest(p) is None), None)
            cause = f"{unbuilt} has to be built first" if unbuilt else "first build"
            return PlannedRefresh(name, "full", cause, reshapes=True)
        causes = [own.reason] if own else [recompute] if recompute else []
        causes += [f"{parent} changes first" for parent in coming]
        action: Action = "full"
        if dataset.kind is Kind.STREAMING_TABLE:
            was_stream = standing.record is not None and standing.record.kind == dataset.kind
            action = "incremental" if was_stream else "full"
            is_current = standing.record and not standing.record.is_of_earlier_release
            has_rows = was_stream and standing.target.files
            if is_current and has_rows and is_edited(self._graph, standing.target):
                note = (
                    "the edit applies to new rows only: old rows keep the old logic until "
                    f"`freshness refresh --full {name}`"
                )
                return PlannedRefresh(name, action, "; ".join(causes), (note,))
        elif not coming:
            alone = forecast(self._graph, dataset, standing)
            return PlannedRefresh(name, alone.strategy, alone.reason)
        elif not (recompute or reshaped):
            with suppress(Unknown):
                action = explain(self._graph, dataset, self._catalog).strategy
        return PlannedRefresh(name, action, "; ".join(causes) or "it has a new snapshot")

    def _rehearse(self, name: TableName, needs_rows: bool) -> Rehearsed:
        """Upstreams are rehearsed first if their columns change, or it `needs_rows` that do."""
        if not self._diff:
            above = self._graph.upstream([name])
            for earlier in self.planned.values():
                matters = earlier.reshapes or (needs_rows and earlier.changes_rows)
                if earlier.name in above and matters:
                    self._rehearsal.refresh(earlier.name)
        return self._rehearsal.refresh(name)
