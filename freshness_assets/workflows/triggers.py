"""One trigger of one job: its facts, its lasting state, and the decision that they lead to.

Firing moves what was pending into a request, which stands until its run is in the event log. So a
server that dies at any step in between asks for the same run again, and no change is lost.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.job_triggers import FileArrival, TableUpdate, TriggerRule
from freshness_assets.definitions.jobs import Job
from freshness_assets.definitions.triggers import Cron, Every
from freshness_assets.history.database import HistoryUnavailable
from freshness_assets.history.entries import Cause, JobRun, new_id
from freshness_assets.history.job_runs import WORKER_LOST, live_runs
from freshness_assets.history.log import History
from freshness_assets.notifications.job_notices import notify_of_run, notify_of_trigger
from freshness_assets.scheduling import job_triggers as rules
from freshness_assets.scheduling.decision import Decision, Fire, Wait
from freshness_assets.workflows import watches
from freshness_assets.workflows.watches import Watch

QUEUE_SECONDS = 48 * 3600
_LONGEST_QUEUE = 1000
_MOST_LOSSES = 3
_HEALTHY_RUN_SECONDS = 300
_WATCHED_WITHIN_SECONDS = 60


@dataclass(frozen=True)
class Request:
    """A run to start."""

    run_id: str = field(default_factory=new_id)
    trigger_type: str = "ONETIME"
    reason: str = ""
    time: float = field(default_factory=time.time)
    tables: Mapping[str, Any] = field(default_factory=dict)
    """The version and timestamp of each table that changed."""


class TriggerMonitor:
    def __init__(self, graph: Graph, job: Job, index: int = 0) -> None:
        self.graph = graph
        self.job = job
        self.trigger = job.triggers[index]
        self._history = History.of(graph.settings)
        alike = sum(other.type == self.trigger.type for other in job.triggers[:index])
        self._key = f"job_trigger:{job.key}:{self.trigger.type}:{alike}"

    def arm(self, now: float) -> None:
        """Note that the trigger exists, without opening what it watches."""
        with suppress(HistoryUnavailable):
            self._update(now, lambda watch: watch)

    def decide(self, now: float) -> Decision:
        """What the sensor would do, without starting anything."""
        if self.trigger.paused:
            return Wait(f"it is paused: {self.trigger.pause_reason}")
        if isinstance(self.trigger.rule, Cron | Every):
            # Kept, the slots seen by each look would queue up while no server is running.
            return self._decide(self._look(self._stored(now)[0], now), now)
        return self._decide(self._update(now, lambda watch: self._look(watch, now)), now)

    def poll(self, now: float, switched_on_at: float = 0.0) -> Request | Wait:
        """The sensor's step. The same request comes back until its run is in the event log."""
        if not self.is_watched(now, within=_WATCHED_WITHIN_SECONDS / 4):
            self._history.set_state(f"{self._key}:watched", now)
        watch = self._update(now, lambda watch: self._look(watch, now, switched_on_at))
        if watch.faults != watch.announced:
            if new := [fault for fault in watch.faults if fault not in watch.announced]:
                notify_of_trigger(self.graph.settings, self.job, "\n".join(new))
            watch = self._update(now, lambda watch: replace(watch, announced=watch.faults))
        if isinstance(self.trigger.rule, Cron | Every) and watch.pending:
            watch = self._skip_slots(watch, now)
        if not (request := self._standing_request(watch)):
            decision = self._decide(watch, now)
            if isinstance(decision, Wait):
                return decision
            fired = self._update(now, lambda watch: self._fire(watch, decision, now))
            request = self._standing_request(fired)
        return request or Wait("its run has started")

    def abandon(self, request: Request, cancelled: bool) -> None:
        """Log a requested run that will never start."""
        state, code = ("CANCELLED", "CANCELLED") if cancelled else ("ERROR", WORKER_LOST)
        with self._history.exclusive():
            if not self._history.get(JobRun, request.run_id):
                self._log(request, state, code, "The run ended before its first task.")

    def is_watched(self, now: float, within: float = _WATCHED_WITHIN_SECONDS) -> bool:
        """Whether a sensor has lately evaluated the trigger."""
        return abs(now - (self._history.state(f"{self._key}:watched") or 0)) < within

    def overwritten_files(self, now: float) -> list[str]:
        rule = self.trigger.rule
        if not isinstance(rule, FileArrival):
            return []
        return watches.overwritten(self.graph, rule, self._stored(now)[0])

    def next_times(self, after: float, count: int) -> list[float]:
        rule, times = self.trigger.rule, list[float]()
        if isinstance(rule, Cron | Every):
            since = min(self._stored(after)[0].since, after) if isinstance(rule, Every) else after
            while len(times) < count and (slot := rules.next_slot(rule, since, after)) is not None:
                times.append(after := slot)
        return times

    def _stored(self, now: float) -> tuple[Watch, Any]:
        subject, stored = _subject(self.trigger.rule), self._history.state(self._key)
        if not stored or stored["subject"] != subject:
            return Watch(subject, now), stored
        fields: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in stored.items()}
        return Watch(**fields), stored

    def _update(self, now: float, change: Callable[[Watch], Watch]) -> Watch:
        """Listing a folder can be slow, so the lock is held only to compare and to write."""
        while True:
            watch, stored = self._stored(now)
            changed = change(watch)
            if changed == watch and stored and stored["subject"] == watch.subject:
                return changed
            with self._history.exclusive():
                if self._history.state(self._key) == stored:
                    self._history.set_state(self._key, vars(changed))
                    return changed

    def _look(self, watch: Watch, now: float, switched_on_at: float = 0.0) -> Watch:
        watch = self._settle_request(replace(watch, last_change=min(watch.last_change, now)))
        match rule := self.trigger.rule:
            case TableUpdate():
                return watches.watch_tables(self.graph, rule, watch, now)
            case FileArrival():
                return watches.watch_files(self.graph, rule, watch, now)
            case Cron() | Every():
                watch = replace(watch, since=min(watch.since, now))
                after = max(watch.since, watch.last_change, min(switched_on_at, now))
                if (slot := rules.latest_slot(rule, watch.since, after, now)) is not None:
                    return replace(watch, pending={**watch.pending, str(slot): 1}, last_change=slot)
        return watch

    def _settle_request(self, watch: Watch) -> Watch:
        """What a run that died with its process was started for becomes pending again."""
        if not watch.request:
            return watch
        live_runs(self._history, self.job.key)
        run = self._history.get(JobRun, watch.request["run"]["run_id"])
        if run is None or run.ended_at is None:
            return watch
        if run.termination_code != WORKER_LOST or watch.losses >= _MOST_LOSSES:
            return replace(watch, request=None, losses=0)
        taken = watch.request["taken"]
        if isinstance(self.trigger.rule, FileArrival):
            marks = {path: s for path, s in (watch.marks or {}).items() if path not in taken}
            watch = replace(watch, marks=marks)
        pending = {**taken, **watch.pending}
        return replace(watch, pending=pending, request=None, losses=watch.losses + 1)

    def _standing_request(self, watch: Watch) -> Request | None:
        if watch.request and not self._history.get(JobRun, watch.request["run"]["run_id"]):
            return Request(**watch.request["run"])
        return None

    def _decide(self, watch: Watch, now: float) -> Decision:
        if request := self._standing_request(watch):
            return Wait(f"{request.reason}, and its run is starting")
        runs, pending = self._runs(), list(watch.pending)
        decision: Decision
        match rule := self.trigger.rule:
            case TableUpdate():
                decision = rules.on_table_update(rule, pending, watch.last_change, runs, now)
            case FileArrival():
                decision = rules.on_file_arrival(rule, pending, watch.last_change, runs, now)
                if isinstance(decision, Fire) and (
                    unfinished := watches.being_written(self.graph, rule, watch, now)
                ):
                    decision = Wait(f"{unfinished[0]} arrived, and may still be being written")
            case Cron() | Every():
                slots = sorted(map(float, pending))
                decision = rules.on_schedule(rule, slots, watch.since, runs, now)
            case _:
                decision = rules.on_continuous(runs, now)
        if watch.faults and (isinstance(decision, Wait) or isinstance(rule, FileArrival)):
            return Wait(f"its trigger cannot be evaluated: {watch.faults[0]}")
        return decision

    def _fire(self, watch: Watch, fire: Fire, now: float) -> Watch:
        if self._standing_request(watch):
            return watch
        rule, taken = self.trigger.rule, watch.pending
        request = Request(new_id(), fire.trigger_type, fire.reason, now)
        if isinstance(rule, Cron | Every) and taken:
            slot = min(taken, key=float)
            taken, request = {slot: 1}, replace(request, time=float(slot))
        elif isinstance(rule, TableUpdate):
            request = replace(request, tables=taken)
        elif isinstance(rule, FileArrival):
            watch = replace(watch, marks={**(watch.marks or {}), **taken})
        left = {name: seen for name, seen in watch.pending.items() if name not in taken}
        return replace(watch, pending=left, request={"run": vars(request), "taken": taken})

    def _skip_slots(self, watch: Watch, now: float) -> Watch:
        """Slots that may not wait for a free run are logged as skipped, and start no process."""
        runs = self._runs(starting=bool(self._standing_request(watch)))
        if not runs.full:
            return watch
        slots = sorted(watch.pending, key=float)
        if self.job.queue and runs.limit:
            kept = [slot for slot in slots if now - float(slot) < QUEUE_SECONDS][:_LONGEST_QUEUE]
            slots = sorted(set(slots) - set(kept))
        for _ in slots:
            request = Request(trigger_type=self.trigger.type)
            message = f"The run was skipped because {runs}."
            run = self._log(request, "SKIPPED", "MAX_CONCURRENT_RUNS_EXCEEDED", message)
            notify_of_run(self.graph.settings, self.job, run)
        left = {slot: 1 for slot in watch.pending if slot not in slots}
        return self._update(now, lambda watch: replace(watch, pending=left))

    def _log(self, request: Request, state: str, code: str, message: str) -> JobRun:
        run = JobRun(
            subject=self.job.key,
            id=request.run_id,
            name=self.job.name,
            started_at=time.time(),
            ended_at=time.time(),
            cause=Cause(request.trigger_type, request.reason),
            result_state=state,
            termination_code=code,
            message=message,
        )
        self._history.put(run)
        return run

    def _runs(self, starting: bool = False) -> rules.Runs:
        active = len(live_runs(self._history, self.job.key)) + starting
        recent = self._history.entries(JobRun, self.job.key, limit=20)
        ended = [run for run in recent if run.ended_at and run.result_state != "SKIPPED"]
        return rules.Runs(
            active,
            self.job.max_concurrent_runs,
            ended[0].ended_at if ended else None,
            len(list(takewhile(_failed_soon, ended))),
        )


def _failed_soon(run: JobRun) -> bool:
    seconds = (run.ended_at or 0) - run.started_at
    return run.result_state not in ("SUCCEEDED", "CANCELLED") and seconds < _HEALTHY_RUN_SECONDS


def _subject(rule: TriggerRule) -> str:
    """Editing a table trigger's list or its timers keeps what is pending."""
    match rule:
        case Cron():
            return f"{rule.expression} {rule.time_zone}"
        case Every():
            return str(rule.interval)
        case FileArrival():
            return watches.folder_subject(rule)
    return ""
