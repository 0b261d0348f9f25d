"""Refreshes a materialized view: by a patch where that is possible and worth it, or whole."""

import time
from dataclasses import replace

from freshness_assets.compiler.render import render
from freshness_assets.definitions.datasets import Dataset, RefreshPolicy
from freshness_assets.definitions.graph import Graph
from freshness_assets.duck.text import Sql, sql
from freshness_assets.refresh.attempt import RefreshAttempt, Write
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.connection import QueryFailed, explaining_errors
from freshness_assets.refresh.incremental import cost
from freshness_assets.refresh.incremental.clustering import CLUSTER_KEY, cluster_columns
from freshness_assets.refresh.incremental.errors import CannotPatch
from freshness_assets.refresh.incremental.maintenance import Maintenance
from freshness_assets.refresh.incremental.source_changes import withdraw_exact_change
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.planning import ViewPlan, plan_rows, plan_view
from freshness_assets.refresh.remote.compute import compute_on_engine
from freshness_assets.refresh.views.decision import (
    TIMINGS_KEY,
    Patch,
    Recompute,
    decide,
    refusal,
    setback,
    timings_of,
)
from freshness_assets.refresh.views.overwrite import overwrite
from freshness_assets.refresh.views.patch import patch
from freshness_assets.refresh.views.python_body import python_rows
from freshness_assets.tables.errors import HistoryLost


def compute(attempt: RefreshAttempt) -> Write:
    plan = _plan(attempt.graph, attempt.dataset, attempt.catalog)
    clock = time.perf_counter()
    decision = decide(attempt, plan)
    outcome = (
        _try_patch(attempt, plan, decision, clock) if isinstance(decision, Patch) else decision
    )
    if isinstance(decision, Patch) and isinstance(outcome, Recompute):
        withdraw_exact_change(attempt)
    write = _recompute(attempt, plan, outcome) if isinstance(outcome, Recompute) else outcome
    names = [column.name for column in cluster_columns(attempt.dataset, plan.node)]
    return replace(write, state={**write.state, CLUSTER_KEY: names})


def view_rows(graph: Graph, dataset: Dataset, catalog: ProjectCatalog) -> tuple[ViewPlan, Sql]:
    """The rows that the view should hold, straight from its query and no stored state."""
    plan = _plan(graph, dataset, catalog)
    return plan, sql(
        "SELECT * FROM ({}) WHERE {}", render(plan.node, catalog.rows), plan.checks.kept
    )


def _plan(graph: Graph, dataset: Dataset, catalog: ProjectCatalog) -> ViewPlan:
    if dataset.python:
        return plan_rows(python_rows(dataset, catalog), dataset, catalog)
    return plan_view(graph, dataset, catalog)


def _try_patch(
    attempt: RefreshAttempt, plan: ViewPlan, decision: Patch, clock: float
) -> Write | Recompute:
    """Whether a row fails the query can depend on the order of evaluation, so where a patch
    fails on one, the query as it was written has the last word.
    """
    try:
        with explaining_errors(attempt.dataset.origin):
            return _patch(attempt, plan, decision, clock)
    except (HistoryLost, CannotPatch) as error:
        return Recompute(setback(error), forced=True)
    except QueryFailed as error:
        if attempt.dataset.policy is RefreshPolicy.INCREMENTAL_STRICT:
            raise
        return Recompute(f"patching it failed: {error.problem.message.splitlines()[0]}")


def _patch(attempt: RefreshAttempt, plan: ViewPlan, decision: Patch, clock: float) -> Write:
    """`clock` is when the work on it began."""
    maintenance, reason = decision.maintenance, decision.reason
    work = maintenance.work
    if maintenance.nondeterminism:
        write = replace(overwrite(attempt, plan, work, maintenance.rows()), strategy="partial")
        reason += f"; its last steps were recomputed, because {maintenance.nondeterminism}"
    else:
        write = patch(attempt, maintenance)
    if cost.is_mostly_writing(maintenance.sources, write.added):
        maintenance.withdraw_requests()
    state, files = maintenance.save()
    timings, seconds = timings_of(attempt), time.perf_counter() - clock
    if work.indexes.postponable:
        if timings.index_pays(seconds):
            timings = replace(timings, scanning=0)
        else:
            timings = replace(timings, scanning=timings.scanning + seconds)
            work.indexes.postpone()
    # One that lacked an index says nothing of the next, which will have it.
    if not work.indexes.missed:
        changed = cost.changed_rows(maintenance.sources)
        timings = timings.after_patch(changed, seconds)
    state[TIMINGS_KEY] = vars(timings)
    if work.recomputed:
        write = replace(write, strategy="partial")
        reason += f"; recomputed from all its rows: {', '.join(dict.fromkeys(work.recomputed))}"
    return replace(write, reason=reason, state=state, state_files=files)


def _recompute(attempt: RefreshAttempt, plan: ViewPlan, recompute: Recompute) -> Write:
    if refused := refusal(attempt, recompute):
        raise refused
    work = Workspace.of(attempt)
    if attempt.dataset.engine:
        return replace(compute_on_engine(attempt, plan, work), reason=recompute.reason)
    if attempt.dataset.python or attempt.dataset.policy is RefreshPolicy.FULL:
        rows = render(plan.node, attempt.catalog.rows)
        return replace(overwrite(attempt, plan, work, rows), reason=recompute.reason)
    clock = time.perf_counter()
    maintenance = Maintenance(work, attempt.dataset, plan, attempt.catalog)
    write = overwrite(attempt, plan, work, maintenance.rows())
    scanned = cost.source_rows(maintenance.sources)
    timings = timings_of(attempt).after_recompute(scanned, time.perf_counter() - clock)
    maintenance.anticipate()
    state, files = maintenance.save()
    state[TIMINGS_KEY] = vars(timings)
    return replace(write, reason=recompute.reason, state=state, state_files=files)
