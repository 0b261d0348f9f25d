"""What the next refresh will make of the definitions that were edited since the last one."""

from collections.abc import Mapping
from functools import lru_cache

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.refresh.preview.plan import PlannedRefresh
from freshness_assets.status.overview import Overview


def planned_edits(survey: Overview) -> Mapping[TableName, PlannedRefresh]:
    """The plan for each edited dataset, and for those downstream that it would touch."""
    edited = frozenset(
        name
        for name, facts in survey.facts.items()
        if facts.staleness
        and (facts.staleness.kind == "edited" or _replaces_deferred(survey, name))
    )
    return _planned(survey.graph, edited) if edited else {}


def _replaces_deferred(survey: Overview, name: TableName) -> bool:
    staleness = survey.facts[name].staleness
    return survey.graph.deferred is not None and staleness is not None and staleness.kind == "new"


@lru_cache(maxsize=1)
def _planned(graph: Graph, edited: frozenset[TableName]) -> Mapping[TableName, PlannedRefresh]:
    """Kept, because `status --live` asks every second."""
    # Imported late: without an edit, a status needs neither DuckDB nor the compiler's functions.
    from freshness_assets.refresh.preview.planner import plan_refresh

    reached = edited | graph.downstream(edited)
    planned = plan_refresh(graph, reached)
    return {
        name: each for name, each in planned.items() if name in reached and each.action != "none"
    }
