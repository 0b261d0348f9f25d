"""When a job's trigger fires. Times are seconds since the epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from freshness_assets.definitions.job_triggers import FileArrival, TableUpdate, Timers
from freshness_assets.definitions.triggers import Cron, Every
from freshness_assets.scheduling.datasets import moment
from freshness_assets.scheduling.decision import Decision, Fire, Wait, format_duration, iso
from freshness_assets.scheduling.quartz import next_fire

RESTART_SECONDS = 2
FIRST_BACK_OFF_SECONDS = 5
LONGEST_BACK_OFF_SECONDS = 600


@dataclass(frozen=True)
class Runs:
    """What a job's runs have been doing."""

    active: int = 0
    limit: int = 1
    last_end: float | None = None
    failures: int = 0
    """How many of the latest runs in a row failed soon after they started."""

    @property
    def full(self) -> bool:
        return self.active >= self.limit

    def __str__(self) -> str:
        if not self.limit:
            return "max_concurrent_runs is 0"
        return "a run is active" if self.active == 1 else f"{self.active} runs are active"


def on_table_update(
    rule: TableUpdate, updated: Sequence[str], last_change: float, runs: Runs, now: float
) -> Decision:
    if not updated:
        return Wait("no watched table has changed")
    changed = f"{_listed(updated)} changed"
    unchanged = [str(table) for table in rule.tables if str(table) not in updated]
    if rule.condition == "ALL_UPDATED" and unchanged:
        return Wait(f"{changed}, and ALL_UPDATED waits for {_listed(unchanged)}")
    return _after_timers(changed, rule.timers, last_change, runs, now) or Fire(changed, "TABLE")


def on_file_arrival(
    rule: FileArrival, new: Sequence[str], last_change: float, runs: Runs, now: float
) -> Decision:
    if not new:
        return Wait("no new file has arrived")
    arrived = f"{_listed(new)} arrived"
    wait = _after_timers(arrived, rule.timers, last_change, runs, now)
    return wait or Fire(arrived, "FILE_ARRIVAL")


def on_schedule(
    rule: Cron | Every, due: Sequence[float], since: float, runs: Runs, now: float
) -> Decision:
    """`due` are the slots that have come and not yet run, oldest first."""
    if due:
        slot = f"it was scheduled for {iso(moment(due[0]))}"
        if runs.full:
            return Wait(f"{slot}, and is queued because {runs}")
        return Fire(slot, "CRON" if isinstance(rule, Cron) else "PERIODIC")
    upcoming = next_slot(rule, since, now)
    if upcoming is None:
        return Wait("its schedule has no time left")
    return Wait("it waits for its schedule", moment(upcoming))


def on_continuous(runs: Runs, now: float) -> Decision:
    if runs.full:
        return Wait(str(runs))
    pause, cause = RESTART_SECONDS, "its last run has just ended"
    if runs.failures:
        pause = min(FIRST_BACK_OFF_SECONDS * 2 ** (runs.failures - 1), LONGEST_BACK_OFF_SECONDS)
        times = "once" if runs.failures == 1 else f"{runs.failures} times in a row"
        cause = f"it failed {times}, and backs off"
    if runs.last_end is not None and runs.last_end <= now < runs.last_end + pause:
        return Wait(cause, moment(runs.last_end + pause))
    return Fire("it is continuous, and no run is active", "CONTINUOUS")


def next_slot(rule: Cron | Every, since: float, after: float) -> float | None:
    """A periodic trigger counts from `since`, when it was first seen."""
    if isinstance(rule, Cron):
        slot = next_fire(rule, moment(after))
        return slot.timestamp() if slot else None
    period = rule.interval.total_seconds()
    return since + (max(after - since + 1e-3, 0) // period + 1) * period


def latest_slot(rule: Cron | Every, since: float, after: float, now: float) -> float | None:
    """The last slot in (after, now]. Those missed while the server was down make one run."""
    latest, reach = None, 1.0
    while latest is None:
        start = max(after, now - reach)
        slot = next_slot(rule, since, start)
        while slot is not None and slot <= now:
            latest, slot = slot, next_slot(rule, since, slot)
        if start == after:
            break
        reach *= 4
    return latest


def _after_timers(
    changed: str, timers: Timers, last_change: float, runs: Runs, now: float
) -> Wait | None:
    """A change is never skipped for want of a free run: it waits."""
    if runs.full or (runs.active and timers.min_time_between):
        return Wait(f"{changed}, and {runs}")
    ends = [
        (_end(last_change, timers.wait_after_last_change, now), "waits {} after the last change"),
        (_end(runs.last_end, timers.min_time_between, now), "leaves {} between runs"),
    ]
    (until, length), words = max(ends)
    if now < until:
        return Wait(
            f"{changed}, and the job {words.format(format_duration(length))}", moment(until)
        )
    return None


def _end(start: float | None, length: timedelta, now: float) -> tuple[float, timedelta]:
    # A start in the future means that the clock has since been set back.
    return (0.0 if start is None or start > now else start + length.total_seconds()), length


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
