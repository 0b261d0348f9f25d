"""When one stale dataset may refresh: its trigger, its throttle, and the back-off after failures.

The answer follows from the present state alone, never from having seen an event. So a change
during a run, inside a throttle window or while the server is down is delayed and cannot be lost.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.triggers import Cron, DatasetTrigger, Every, OnUpdate
from freshness_assets.scheduling.decision import Decision, Fire, Wait, format_duration
from freshness_assets.scheduling.quartz import next_fire
from freshness_assets.scheduling.staleness import Staleness

FIRST_RETRY_SECONDS = 5
LONGEST_RETRY_SECONDS = 600


@dataclass(frozen=True)
class Failure:
    """The latest of `count` failures in a row."""

    message: str
    at: float
    count: int
    inputs_changed: bool
    edited: bool = False
    """The definition that failed is no longer the dataset's."""

    @property
    def retry_at(self) -> float:
        """New data or an edit may be the cure, so it cuts the wait short."""
        doublings = 0 if self.inputs_changed else self.count - 1
        return self.at + min(FIRST_RETRY_SECONDS * 2**doublings, LONGEST_RETRY_SECONDS)


@dataclass(frozen=True)
class Facts:
    """What is known of one dataset. Times are seconds since the epoch."""

    staleness: Staleness | None = None
    missing: tuple[TableName, ...] = ()
    """The tables that it reads and that do not exist."""
    last_start: float | None = None
    failure: Failure | None = None
    scheduled_since: float = 0.0
    """When its schedule was first seen as it is now. No earlier slot counts."""
    seconds: float = 0.0
    """How long its refreshes take."""
    dropped_batch: str = ""
    deferred_to: str | None = None
    """The target whose table stands in for it, and which alone refreshes that."""


@dataclass(frozen=True)
class Deadline:
    """The latest start that keeps the target lag of `dataset`, which is this one or below it."""

    dataset: TableName
    target_lag: timedelta
    start_by: float


def decide(
    trigger: DatasetTrigger | None,
    staleness: Staleness,
    facts: Facts,
    deadline: Deadline | None,
    now: float,
) -> Decision:
    decision = _start(trigger, staleness, facts, deadline, now)
    failure = facts.failure
    if failure is None:
        return decision
    failed = f"its last refresh failed: {failure.message.splitlines()[0].removesuffix('.')}"
    if isinstance(decision, Wait) and failure.edited and not staleness.ready_at:
        decision = Fire("the edit that failed was taken back", "DEFINITION")
    if isinstance(decision, Wait):
        return Wait(f"{failed}; {decision.reason}", decision.until)
    # A time in the future means that the clock has since been set back.
    if failure.at <= now < failure.retry_at:
        return Wait(failed, moment(failure.retry_at))
    return decision if failure.inputs_changed else Fire(failed, "RETRY_ON_FAILURE")


def throttled_until(trigger: DatasetTrigger | None, facts: Facts, now: float) -> float:
    """The end of the window that the last start opened; 0 if there is none."""
    if not isinstance(trigger, OnUpdate) or facts.last_start is None or facts.last_start > now:
        return 0.0
    return facts.last_start + trigger.at_most_every.total_seconds()


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _start(
    trigger: DatasetTrigger | None,
    staleness: Staleness,
    facts: Facts,
    deadline: Deadline | None,
    now: float,
) -> Decision:
    changed = staleness.reason
    if staleness.from_definition:
        return Fire(changed, staleness.trigger_type)
    if staleness.ready_at and now < staleness.ready_at:
        return Wait(f"{changed}, and may still be being written", moment(staleness.ready_at))
    if isinstance(trigger, OnUpdate):
        if now < (opens := throttled_until(trigger, facts, now)):
            throttle = f"it refreshes at most every {format_duration(trigger.at_most_every)}"
            return Wait(f"{changed}, and {throttle}", moment(opens))
        return Fire(changed, staleness.trigger_type)

    starts: list[tuple[float, str, str]] = []
    if trigger and (slot := _next_slot(trigger, staleness, facts, now)) is not None:
        starts.append((slot, "its schedule", "CRON" if isinstance(trigger, Cron) else "PERIODIC"))
    if deadline:
        promise = f"the target lag of {deadline.dataset} ({format_duration(deadline.target_lag)})"
        starts.append((deadline.start_by, promise, "TARGET_LAG"))
    if not starts:
        idle = "its schedule has no time left" if trigger else "it has no trigger"
        return Wait(f"{changed}, and {idle}, so it waits for `freshness refresh` or a job")
    start, timer, trigger_type = min(starts)
    if now < start:
        return Wait(f"{changed}, and it waits for {timer}", moment(start))
    return Fire(f"{changed}, and it is time for {timer}", trigger_type)


def _next_slot(
    schedule: Cron | Every, staleness: Staleness, facts: Facts, now: float
) -> float | None:
    """The first slot after the change. A slot that passed with nothing to do is not made up."""
    times = (staleness.since, facts.last_start, facts.scheduled_since)
    after = max((time for time in times if time is not None and time <= now), default=now)
    if isinstance(schedule, Cron):
        slot = next_fire(schedule, moment(after))
        return slot.timestamp() if slot else None
    period = schedule.interval.total_seconds()
    return facts.scheduled_since + ((after - facts.scheduled_since) // period + 1) * period
