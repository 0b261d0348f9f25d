"""One view's operators during one refresh, and the private state that they share with the next."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from freshness_assets.compiler.plan import Aggregate, Node, Scan
from freshness_assets.compiler.traversal import scalars_of, stored_kind, walk
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.duck.text import Sql
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.incremental.change import Side
from freshness_assets.refresh.incremental.circuit import Circuit
from freshness_assets.refresh.incremental.determinism import patchable_parts, view_nondeterminism
from freshness_assets.refresh.incremental.indexes import OWN_TABLE, is_scattered
from freshness_assets.refresh.incremental.keys import plain_column
from freshness_assets.refresh.incremental.lookup import TableReader, is_hashable
from freshness_assets.refresh.incremental.operator import Operator, operators_of
from freshness_assets.refresh.incremental.rules.materialized import MaterializedInView
from freshness_assets.refresh.incremental.rules.source import SourceTable
from freshness_assets.refresh.incremental.source_changes import SourceChanges
from freshness_assets.refresh.incremental.source_copy import SourceCopy
from freshness_assets.refresh.incremental.stamps import unstamped
from freshness_assets.refresh.incremental.trees import render_around
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.planning import ViewPlan

STATE_FORMAT = 2


class Maintenance:
    """With `since`, the source versions and state of the last refresh; without, from nothing."""

    def __init__(
        self,
        work: Workspace,
        dataset: Dataset,
        plan: ViewPlan,
        catalog: ProjectCatalog,
        target: TableReader | None = None,
        since: tuple[Mapping[TableName, int], Mapping[str, Any]] | None = None,
    ) -> None:
        self.work, self.plan, self._catalog = work, plan, catalog
        self._versions, state = since or ({}, {})
        self._copies: Mapping[str, Any] = state.get("copies", {})
        self.unstamped = unstamped(plan, dataset.keep_dropped_rows)
        node = self.unstamped.node
        self.nondeterminism = view_nondeterminism(plan, node)
        self._changes: dict[TableName, SourceChanges] = {}
        self.sources: list[SourceTable] = []
        saved = state["stores"] if since else None
        self.circuit = Circuit(work, self._source, saved, counts_distinct=True)
        if self.nondeterminism or any(rule.action == "drop" for rule in plan.checks.rules):
            self.parts = {part: self.circuit.operator(part) for part in patchable_parts(node)}
        else:
            view = target and replace(target, columns=node.columns)
            self.parts = {node: self.circuit.view(node, view)}

    @property
    def root(self) -> Operator:
        """It gives the view's columns but for stamps. Only a plan that is deterministic has one."""
        return self.parts[self.unstamped.node]

    @property
    def keeps_stamps(self) -> bool:
        """Whether a patch leaves the stamps of unchanged rows as they are."""
        return bool(self.unstamped.stamps) and not self.nondeterminism

    def rows(self) -> Sql:
        """All the view's new rows, before its expectations."""
        given = {node: part.rows(Side.NEW) for node, part in self.parts.items()}
        rows = render_around(self.unstamped.node, given, self._catalog.rows)
        return self.unstamped.stamped(rows)

    def anticipate(self) -> None:
        """Ask for the indexes that the first scattered change would otherwise miss."""
        if not self.work.indexes.anticipates:
            return
        for operator in (found for part in self.parts.values() for found in operators_of(part)):
            for source, key in operator.lookups():
                source.anticipate(key)
        if self.nondeterminism:
            return
        indexes, columns = self.work.indexes, self.root.columns
        names = [column.name for column in columns]
        if self.root.is_updated and is_scattered(columns):
            indexes.anticipate(OWN_TABLE, None, names, [c.name for c in self.unstamped.stamps])
        if isinstance(self.root, MaterializedInView):
            read = [c for c in map(plain_column, self.root.key) if c and is_hashable(c.type)]
            if is_scattered(read):
                indexes.anticipate(OWN_TABLE, None, sorted({c.name for c in read}), names)

    def withdraw_requests(self) -> None:
        """Leave unbuilt the indexes and copies that this refresh's lookups asked for."""
        self.work.indexes.withdraw_requests()
        for source in self.sources:
            source.withdraw_requests()

    def save(self) -> tuple[dict[str, Any], tuple[str, ...]]:
        stores, files = self.circuit.save()
        copies = {s.label: s for source in self.sources if (s := source.updated_copy())}
        state = {
            "format": STATE_FORMAT,
            "plan": fingerprint(self.plan),
            "stores": stores,
            "copies": {label: store.to_json() for label, store in copies.items()},
        }
        return state, (*files, *(path for store in copies.values() for path in store.paths))

    def _source(self, node: Node) -> Operator | None:
        if not isinstance(node, Scan) or not isinstance(node.source, TableName):
            return None
        label = f"copy {len(self.sources)}"
        copy = SourceCopy.unwritten(self.work, node.columns, label)
        if label in self._copies and copy.store.fits(self._copies[label]):
            copy = SourceCopy(copy.store.loaded(self._copies[label]))
        find = partial(self._changes_of, node.source)
        is_cdc = _is_fed_by_cdc(self._catalog.graph, node.source)
        self.sources.append(SourceTable(self.work, node, find, copy, is_cdc))
        return self.sources[-1]

    def _changes_of(self, name: TableName) -> SourceChanges:
        if name not in self._changes:
            snapshot = self._catalog.snapshot(name)
            version = self._versions.get(name, snapshot.version)
            self._changes[name] = SourceChanges.since(snapshot, version)
        return self._changes[name]


def _is_fed_by_cdc(graph: Graph, name: TableName) -> bool | None:
    """Whether it is an AUTO CDC table or reads one. None if it is no dataset."""
    if name not in graph.datasets:
        return None
    near = (graph.datasets.get(table) for table in (name, *graph.parents(name)))
    return any(flow.cdc for dataset in near if dataset for flow in dataset.flows)


def check_format(state: Mapping[str, Any], name: TableName) -> None:
    if state.get("format", 0) > STATE_FORMAT:
        raise FreshnessError(
            f"{name} has private state of format {state['format']}, and this release reads "
            f"format {STATE_FORMAT}.\nUpgrade freshness-assets."
        )


@lru_cache(maxsize=1024)
def fingerprint(plan: ViewPlan) -> str:
    """One definition may get another plan: from a new release, or from rows that Python read."""
    signature = [
        (
            stored_kind(node),
            [column.id for column in node.columns],
            [scalar.sql for scalar in scalars_of(node)],
            [setting for setting in vars(node).values() if isinstance(setting, str | int)],
        )
        for node in walk(plan.node)
    ]
    calls = (
        c for node in walk(plan.node) if isinstance(node, Aggregate) for c in node.aggregations
    )
    # Format 1 kept other stores for these.
    differs = plan.stamps or any(call.distinct for call in calls)
    return hashlib.sha256(
        repr([STATE_FORMAT, signature] if differs else signature).encode()
    ).hexdigest()[:16]
