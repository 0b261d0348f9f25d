"""What sensors and steps, which may be on different machines, share through the event log."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.database import HistoryUnavailable
from freshness_assets.history.entries import Cause, RefreshResult
from freshness_assets.history.log import History

if TYPE_CHECKING:
    from freshness_assets.status.overview import Overview

AUTOMATIC_TAG = "freshness/automatic"
CAUSE_TAG = "freshness/cause"
RECOVERY = Cause("RETRY_ON_FAILURE", "its last run failed, and it is up to date")
"""Why a fresh dataset is requested: so that the UI stops showing it as failed."""
_TAGGED_CAUSES = 3


def cause_tag(survey: "Overview", names: Collection[TableName]) -> dict[str, str]:
    """Names the changes that start a run of these datasets."""
    first = (n for n in names if not any(parent in names for parent in survey.graph.parents(n)))
    causes = list(dict.fromkeys((survey.cause(name) or RECOVERY).detail for name in first))
    more = [f"and {len(causes) - _TAGGED_CAUSES} more"] * (len(causes) > _TAGGED_CAUSES)
    return {CAUSE_TAG: "; ".join(causes[:_TAGGED_CAUSES] + more)[:500]}


def note_causes(survey: "Overview", names: Iterable[TableName]) -> None:
    history = History.of(survey.graph.settings)
    with suppress(HistoryUnavailable), history.exclusive():
        for name in names:
            cause = survey.cause(name) or RECOVERY
            history.set_state(f"request:{name}", [cause.trigger_type, cause.detail])


def cause_of(graph: Graph, name: TableName, run: dg.DagsterRun) -> Cause:
    if AUTOMATIC_TAG not in run.tags:
        starter = run.tags.get("dagster/sensor_name") or run.tags.get("dagster/schedule_name")
        detail = f"requested by {starter} in Dagster" if starter else "materialized in Dagster"
        return Cause("ONETIME", detail, run.run_id)
    noted = None
    with suppress(HistoryUnavailable):
        noted = History.of(graph.settings).state(f"request:{name}")
    trigger_type, detail = noted or ("TABLE", "it was due")
    return Cause(trigger_type, detail, run.run_id)


def latest_refreshes(graph: Graph, name: TableName, count: int) -> list[RefreshResult]:
    """Newest first; none if the event log cannot be read."""
    with suppress(HistoryUnavailable):
        return History.of(graph.settings).entries(RefreshResult, str(name), limit=count)
    return []
