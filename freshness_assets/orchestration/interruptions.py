"""Runs that were canceled or crashed. They record no failure, so they would restart at once."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import RefreshResult
from freshness_assets.orchestration.causes import cause_of, latest_refreshes
from freshness_assets.orchestration.names import step_name
from freshness_assets.orchestration.runs import SHUTDOWN_TAG, selected_keys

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
        if SHUTDOWN_TAG in run.tags:
            return _Ending(at)
        steps = {step_name(key): self._names[key] for key in selected_keys(run, self._names)}
        found = instance.get_records_for_run(run.run_id, of_type=_STEP_EVENTS).records
        latest = {event.event_log_entry.step_key: event for event in found}
        state = {name: latest[step] for step, name in steps.items() if step in latest}
        if run.status == dg.DagsterRunStatus.CANCELED:
            done = {name for name, last in state.items() if last.event_type == _Event.STEP_SUCCESS}
            return _Ending(at, frozenset(steps.values()) - done, canceled=True)
        if not latest:
            return _Ending(at, frozenset(steps.values()))
        # Only what was under way is blamed, so that it cannot hold the others back.
        unlogged = set()
        for name, last in state.items():
            suspects = [name] if last.event_type != _Event.STEP_SUCCESS else []
            if last.event_type == _Event.STEP_START:
                # The step may have finished its own dataset and gone ahead with the next.
                suspects += [n for n in graph.order if n in steps.values() and n not in state]
            culprit = next((n for n in suspects if not _got_through(graph, n, run)), None)
            if culprit and not _is_old_news(graph, culprit, run, last):
                _log_failure(graph, culprit, run, last)
                unlogged.add(culprit)
        return _Ending(at, frozenset(unlogged))


def _got_through(graph: Graph, name: TableName, run: dg.DagsterRun) -> bool:
    recent = latest_refreshes(graph, name, _RECENT_RUNS)
    return any(result.succeeded and result.cause.run_id == run.run_id for result in recent)


def _is_old_news(
    graph: Graph, name: TableName, run: dg.DagsterRun, last: dg.EventLogRecord
) -> bool:
    """Whether the event log has this failure already, or a later refresh."""
    recent = latest_refreshes(graph, name, 1)
    return any(r.cause.run_id == run.run_id or r.started_at >= last.timestamp for r in recent)


def _log_failure(
    graph: Graph, name: TableName, run: dg.DagsterRun, last: dg.EventLogRecord
) -> None:
    from freshness_assets.refresh.outcomes import log_refresh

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
