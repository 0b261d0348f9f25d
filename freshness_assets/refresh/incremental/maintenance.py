"""One view's operators during one refresh, and the private state that they share with the next."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

from freshness_assets.compiler.plan import Node, Scan
from freshness_assets.compiler.traversal import scalars_of, stored_kind, walk
from freshness_assets.definitions.names import TableName
from freshness_assets.duck.text import Sql
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.incremental.change import Side
from freshness_assets.refresh.incremental.circuit import Circuit
from freshness_assets.refresh.incremental.determinism import patchable_parts, view_nondeterminism
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.rules.source import SourceTable
from freshness_assets.refresh.incremental.source_changes import SourceChanges
from freshness_assets.refresh.incremental.trees import render_around
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.planning import ViewPlan
from freshness_assets.tables.snapshot import Snapshot

STATE_FORMAT = 1


class Maintenance:
    """With `since`, the source versions and state of the last refresh; without, from nothing."""

    def __init__(
        self,
        work: Workspace,
        plan: ViewPlan,
        catalog: ProjectCatalog,
        target: Snapshot | None = None,
        since: tuple[Mapping[TableName, int], Mapping[str, Any]] | None = None,
    ) -> None:
        self.work, self.plan, self._catalog = work, plan, catalog
        self._versions, state = since or ({}, {})
        self.obstacle = view_nondeterminism(plan)
        self._changes: dict[TableName, SourceChanges] = {}
        self.sources: list[SourceTable] = []
        self.circuit = Circuit(work, self._source, state["stores"] if since else None)
        if self.obstacle or any(rule.action == "drop" for rule in plan.checks.rules):
            self.parts = {part: self.circuit.operator(part) for part in patchable_parts(plan.node)}
        else:
            self.parts = {plan.node: self.circuit.view(plan.node, target)}

    @property
    def root(self) -> Operator:
        """Only a plan without an obstacle has one."""
        return self.parts[self.plan.node]

    def rows(self) -> Sql:
        """All the view's new rows, before its expectations."""
        given = {node: part.rows(Side.NEW) for node, part in self.parts.items()}
        return render_around(self.plan.node, given, self._catalog.rows)

    def save(self) -> tuple[dict[str, Any], tuple[str, ...]]:
        stores, files = self.circuit.save()
        return {"format": STATE_FORMAT, "plan": fingerprint(self.plan), "stores": stores}, files

    def _source(self, node: Node) -> Operator | None:
        if not isinstance(node, Scan) or not isinstance(node.source, TableName):
            return None
        self.sources.append(SourceTable(self.work, node, partial(self._changes_of, node.source)))
        return self.sources[-1]

    def _changes_of(self, name: TableName) -> SourceChanges:
        if name not in self._changes:
            snapshot = self._catalog.snapshot(name)
            version = self._versions.get(name, snapshot.version)
            self._changes[name] = SourceChanges.since(snapshot, version)
        return self._changes[name]


def check_format(state: Mapping[str, Any], name: TableName) -> None:
    if state.get("format", 0) > STATE_FORMAT:
        raise FreshnessError(
            f"{name} has private state of format {state['format']}, and this release reads "
            f"format {STATE_FORMAT}.\nUpgrade freshness-assets."
        )


@lru_cache(maxsize=1024)
def fingerprint(plan: ViewPlan) -> str:
    """One definition may get another plan: from a new release, or from rows that Python read."""
    outline = [
        (
            stored_kind(node),
            [column.id for column in node.columns],
            [scalar.sql for scalar in scalars_of(node)],
            [setting for setting in vars(node).values() if isinstance(setting, str | int)],
        )
        for node in walk(plan.node)
    ]
    return hashlib.sha256(repr(outline).encode()).hexdigest()[:16]
