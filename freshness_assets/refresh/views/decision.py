"""Chooses between patching a view and recomputing it, by its policy, its plan and the cost."""

from dataclasses import dataclass

from freshness_assets.definitions.datasets import RefreshPolicy
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.hashes import definition_hash
from freshness_assets.refresh.incremental import cost
from freshness_assets.refresh.incremental.errors import CannotPatch
from freshness_assets.refresh.incremental.maintenance import Maintenance, check_format, fingerprint
from freshness_assets.refresh.incremental.retraction import own_table
from freshness_assets.refresh.incremental.timings import Timings
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.planning import ViewPlan
from freshness_assets.refresh.remote.choice import ENGINE_REASON
from freshness_assets.tables.errors import HistoryLost

TIMINGS_KEY = "timings"
FULL_POLICY_REASON = "its REFRESH POLICY is FULL"
PYTHON_REASON = "it is a Python function, whose steps cannot be seen"


@dataclass(frozen=True)
class Patch:
    maintenance: Maintenance
    reason: str


@dataclass(frozen=True)
class Recompute:
    reason: str
    forced: bool = False
    """It is an existing view that cannot be patched, which INCREMENTAL STRICT refuses."""


def decide(attempt: RefreshAttempt, plan: ViewPlan) -> Patch | Recompute:
    dataset, record, target = attempt.dataset, attempt.record, attempt.target
    if record and not attempt.full:
        check_format(record.state, dataset.name)
    if attempt.recompute or not record or not target:
        return Recompute(attempt.recompute or "first build", forced=_has_fallen_behind(attempt))
    if dataset.policy is RefreshPolicy.FULL:
        return Recompute(FULL_POLICY_REASON)
    if dataset.python:
        return Recompute(PYTHON_REASON, forced=True)
    if dataset.engine:
        return Recompute(ENGINE_REASON, forced=True)
    if record.state.get("plan") != fingerprint(plan):
        return Recompute("its private state has to be set up for this policy or release")
    versions = {name: source.version for name, source in record.sources.items()}
    work = Workspace.of(attempt)
    try:
        table, since = own_table(attempt, target, ()), (versions, record.state)
        maintenance = Maintenance(work, dataset, plan, attempt.catalog, table, since)
        if maintenance.nondeterminism and not maintenance.circuit.stored:
            return Recompute(maintenance.nondeterminism, forced=True)
        sources = maintenance.sources
        # A recompute would give new stamps to rows that did not change.
        if dataset.policy is not RefreshPolicy.AUTO or maintenance.keeps_stamps:
            return Patch(maintenance, cost.describe(sources))
        has_readers = bool(attempt.graph.children(dataset.name))
        choice = cost.measured(sources, timings_of(attempt), has_readers)
        choice = choice or cost.estimated(sources, maintenance.parts.values(), target)
    except (HistoryLost, CannotPatch) as error:
        return Recompute(setback(error), forced=True)
    return Patch(maintenance, choice.reason) if choice.patch else Recompute(choice.reason)


def timings_of(attempt: RefreshAttempt) -> Timings:
    """Those of another definition, or from before a full refresh, say nothing."""
    record = None if attempt.recompute else attempt.record
    return Timings.of(record.state.get(TIMINGS_KEY) if record else None)


def setback(error: FreshnessError) -> str:
    """An error that stopped a patch, as the reason for a recompute."""
    cause = error.problem.phrase
    cause = cause[0].lower() + cause[1:]
    return f"history that it needs is gone: {cause}" if isinstance(error, HistoryLost) else cause


def refusal(attempt: RefreshAttempt, recompute: Recompute) -> FreshnessError | None:
    dataset = attempt.dataset
    if not recompute.forced or dataset.policy is not RefreshPolicy.INCREMENTAL_STRICT:
        return None
    return FreshnessError(
        f"{dataset.name} has REFRESH POLICY INCREMENTAL STRICT and cannot be refreshed "
        f"incrementally: {recompute.reason}.\nRun `freshness refresh --full {dataset.name}`, or "
        "allow recomputes with REFRESH POLICY INCREMENTAL.",
        dataset.origin,
    )


def _has_fallen_behind(attempt: RefreshAttempt) -> bool:
    """A first build, an edit and a full refresh are asked for. Other recomputes are not."""
    if attempt.full or attempt.target is None:
        return False
    current = definition_hash(attempt.graph, attempt.dataset.name)
    return attempt.record is None or attempt.record.definition == current
