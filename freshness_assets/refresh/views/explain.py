"""How a materialized view is kept up to date, and what its next refresh would do."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from freshness_assets.definitions.datasets import Dataset, RefreshPolicy
from freshness_assets.definitions.graph import Graph
from freshness_assets.history.entries import Strategy
from freshness_assets.refresh.attempt import RefreshAttempt, marks_deletes
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.connection import explaining_errors, open_engine
from freshness_assets.refresh.dataset import recompute_reason
from freshness_assets.refresh.due import Standing
from freshness_assets.refresh.incremental.indexes import Indexes
from freshness_assets.refresh.incremental.maintenance import Maintenance
from freshness_assets.refresh.incremental.operator import Operator, operators_of
from freshness_assets.refresh.incremental.sizes import table_rows
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.planning import plan_view
from freshness_assets.refresh.remote.choice import ENGINE_REASON
from freshness_assets.refresh.views.decision import (
    FULL_POLICY_REASON,
    PYTHON_REASON,
    Patch,
    decide,
    refusal,
)
from freshness_assets.tables.delta.protocol import DELETION_VECTORS
from freshness_assets.tables.warehouse import Warehouse

_RECENT_COMMITS = 20
_ROWS_WORTH_MARKING = 5_000


@dataclass(frozen=True)
class Explanation:
    """`strategy` is what a small change to a source gets. `steps` is the plan, indented."""

    strategy: Strategy
    reason: str
    steps: tuple[str, ...] = ()

    @property
    def incremental(self) -> bool:
        return self.strategy != "full"

    def __str__(self) -> str:
        can = "can" if self.incremental else "cannot"
        lines = [
            "== Incremental Update Eligibility ==",
            f"The materialized view {can} be incrementally refreshed.",
            f"Strategy: {self.strategy} ({self.reason})",
        ]
        return "\n".join([*lines, "", "== Plan ==", *self.steps] if self.steps else lines)


def explain(graph: Graph, dataset: Dataset, catalog: ProjectCatalog | None = None) -> Explanation:
    """For a materialized view, which need not be in the graph. It reads no rows."""
    if dataset.python:
        return Explanation("full", PYTHON_REASON)
    catalog = catalog or ProjectCatalog(graph)
    plan = plan_view(graph, dataset, catalog)
    if dataset.policy is RefreshPolicy.FULL:
        return Explanation("full", FULL_POLICY_REASON)
    if dataset.engine:
        return Explanation("full", ENGINE_REASON)
    private = Warehouse.of(graph.settings).private(dataset.name)
    work = Workspace(catalog.connection, private, Indexes(catalog.connection, private))
    return _explained(Maintenance(work, dataset, plan, catalog))


def forecast(graph: Graph, dataset: Dataset, standing: Standing) -> Explanation:
    """The choice that a refresh of a view that is due would make, on its sources as they are.

    It writes nothing, and raises if the view's policy refuses the choice.
    """
    now, recompute = datetime.now(UTC), recompute_reason(standing, full=False, asked=True)
    with explaining_errors(dataset.origin), open_engine(graph.settings, now) as connection:
        catalog = ProjectCatalog(graph, None, connection, settle_seconds=0)
        attempt = RefreshAttempt(
            graph=graph,
            dataset=dataset,
            connection=connection,
            catalog=catalog,
            now=now,
            token=0,
            location=Warehouse.of(graph.settings).location(dataset.name),
            sources={n: catalog.snapshot(n, dataset.origin) for n in graph.parents(dataset.name)},
            target=standing.target,
            record=standing.record,
            recompute=recompute,
            full=False,
            settle=False,
        )
        if dataset.python:
            return Explanation("full", recompute or PYTHON_REASON)
        decision = decide(attempt, plan_view(graph, dataset, catalog))
        if isinstance(decision, Patch):
            return Explanation(_explained(decision.maintenance).strategy, decision.reason)
        if refused := refusal(attempt, decision):
            raise refused
        return Explanation("full", decision.reason)


def advice(graph: Graph, dataset: Dataset) -> str | None:
    """Says so if deletion vectors would spare a view or a streaming table much writing."""
    table = Warehouse.of(graph.settings).own(dataset.name)
    is_recomputed = dataset.python or dataset.engine or dataset.policy is RefreshPolicy.FULL
    if table is None or is_recomputed or marks_deletes(graph.settings, dataset, table):
        return None
    commits = islice(table.history(), _RECENT_COMMITS)
    loses_rows = any(f.cdc for f in dataset.flows) or any(commit.removed for commit in commits)
    if not loses_rows or table_rows(table) < _ROWS_WORTH_MARKING:
        return None
    return (
        "Deletion vectors would help: updating or deleting a row now rewrites its whole file. If "
        "your Delta readers support them, set `deletion_vectors: true` in freshness.yml, or "
        f"{DELETION_VECTORS} in TBLPROPERTIES."
    )


def _explained(maintenance: Maintenance) -> Explanation:
    parts, nondeterminism = maintenance.parts.values(), maintenance.nondeterminism
    if nondeterminism and not maintenance.circuit.stored:
        return Explanation("full", nondeterminism)
    steps = tuple(line for part in parts for line in _lines(part, 1 if nondeterminism else 0))
    if nondeterminism:
        reason = f"its last steps are recomputed, because {nondeterminism}"
        return Explanation("partial", reason, ("last steps: recomputed", *steps))
    if whole := [op.label for part in parts for op in operators_of(part) if op.recomputes_whole]:
        names = ", ".join(dict.fromkeys(whole))
        return Explanation("partial", f"recomputed from all its rows: {names}", steps)
    return Explanation("incremental", "every operator has a change rule", steps)


def _lines(operator: Operator, depth: int) -> Iterator[str]:
    """Every query has projections all over, which say nothing."""
    if operator.label != "projection":
        yield f"{'  ' * depth}{operator.label}: {operator.method}"
        depth += 1
    for source in operator.inputs:
        yield from _lines(source, depth)
