"""Runs that were canceled or crashed. They record no failure, so they would restart at once."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.database import HistoryUnavailable
from freshness_assets.history.entries import RefreshResult
from freshness_assets.history.log import History
from freshness_assets.orchestration.causes import cause_of
from freshness_assets.orchestration.names import step_name
from freshness_assets.orchestration.runs import selected_keys

_Event = dg.DagsterEventType
_STEP_EVENTS = {_Event.STEP_START, _Event.STEP_SUCCESS, _Event.STEP_FAILURE}
_FIRST_PAUSE_SECONDS = 2
_CANCEL_PAUSE_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 300
_RECENT_RUNS = 20
_CRASH = (
    "its worker process ended during the refresh.\n"
    "If it ran out of memory, set memory_limit in freshness.yml."
)


@dataclass(frozen=True)
class _Ending:
    at: float
    datasets: frozenset[TableName] = frozenset()
    canceled: bool = False


class Interruptions:
    def __init__(self, keys: Mapping[TableName, dg.AssetKey]) -> None:
        self._names = {key: name for name, key in keys.items()}
        self._endings: dict[str, _Ending] = {}

    def paused(self, instance: dg.DagsterInstance, graph: Graph) -> set[TableName]:
        """The datasets to leave alone for now. A crash also goes into the event log."""
        now = time.time()
        ended = dg.RunsFilter(
            statuses=[dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED],
            updated_after=datetime.fromtimestamp(now - 3 * _LONGEST_PAUSE_SECONDS, UTC),
        )
        known, self._endings = self._endings, {}
        for record in reversed(instance.get_run_records(ended, limit=_RECENT_RUNS)):
            run_id = record.dagster_run.run_id
            self._endings[run_id] = known.get(run_id) or self._ending(instance, graph, record)
        times: Counter[TableName] = Counter()
        paused = set()
        for ending in self._endings.values():
            for name in ending.datasets:
                pause = min(_FIRST_PAUSE_SECONDS * 2 ** times[name], _LONGEST_PAUSE_SECONDS)
                times[name] += 1
                # An ending in the future means that the clock has since been set back.
                if -1 < now - ending.at < (_CANCEL_PAUSE_SECONDS if ending.canceled else pause):
                    paused.add(name)
        return paused

    def _ending(self, instance: dg.DagsterInstance, graph: Graph, record: dg.RunRecord) -> _Ending:
        run, at = record.dagster_run, record.end_time or time.time()
        steps = {step_name(key): self._names[key] for key in selected_keys(run, self._names)}
        found = instance.get_records_for_run(run.run_id, of_type=_STEP_EVENTS).records
        latest = {event.event_log_entry.step_key: event for event in found}
        state = {name: latest[step] for step, name in steps.items() if step in latest}
        if run.status == dg.DagsterRunStatus.CANCELED:
            done = {name for name, last in state.items() if last.event_type == _Event.STEP_SUCCESS}
            return _Ending(at, frozenset(steps.values()) - done, canceled=True)
        if not latest:
            return _Ending(at, frozenset(steps.values()))
        # Only the step that was under way is blamed, so that it cannot hold the others back.
        unlogged = [
            name
            for name, last in state.items()
            if last.event_type != _Event.STEP_SUCCESS and _log_unless_known(graph, name, run, last)
        ]
        return _Ending(at, frozenset(unlogged))


def _log_unless_known(
    graph: Graph, name: TableName, run: dg.DagsterRun, last: dg.EventLogRecord
) -> bool:
    """Log the failure of a step, and say whether the step itself had not."""
    from freshness_assets.refresh.runner import log_refresh

    try:
        recent = History.of(graph.settings).entries(RefreshResult, str(name), limit=1)
    except HistoryUnavailable:
        return True
    if any(r.cause.run_id == run.run_id or r.started_at >= last.timestamp for r in recent):
        return False
    crashed = last.event_type == _Event.STEP_START
    failure = RefreshResult(
        subject=str(name),
        started_at=last.timestamp,
        ended_at=time.time(),
        cause=cause_of(graph, name, run),
        outcome="failed",
        reason=_CRASH if crashed else f"its step failed.\nSee the log of run {run.run_id}.",
        exit_status=1,
        retryable=True,
    )
    log_refresh(graph, name, failure)
    return True
