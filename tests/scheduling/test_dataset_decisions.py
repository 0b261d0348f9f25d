"""Datasets' timing rules, on a fake clock."""

from datetime import UTC, datetime, timedelta

import pytest

from benchmarks import target_lag as simulation
from freshness_assets.definitions.triggers import Cron, Every, OnUpdate
from freshness_assets.problems import SourceLocation
from freshness_assets.scheduling.datasets import Facts, Failure, decide
from freshness_assets.scheduling.decision import Fire, Wait, format_duration
from freshness_assets.scheduling.staleness import Staleness

HERE = SourceLocation("views.sql")
NOON = datetime(2026, 3, 2, 12, tzinfo=UTC).timestamp()
HOUR = 3600
ON_UPDATE = OnUpdate(timedelta(0), HERE)
THROTTLED = OnUpdate(timedelta(seconds=90), HERE)


def at(now, trigger, since=NOON, kind="source", **facts):
    return decide(trigger, Staleness(kind, "it changed", since, since), Facts(**facts), None, now)


def until(decision):
    assert isinstance(decision, Wait)
    return decision.until and decision.until.timestamp()


@pytest.mark.parametrize("kind", ["new", "edited"])
@pytest.mark.parametrize("trigger", [None, THROTTLED, Every(timedelta(days=1), HERE)])
def test_a_new_or_edited_definition_is_built_at_once(trigger, kind):
    assert at(NOON, trigger, kind=kind, last_start=NOON - 1) == Fire("it changed", "DEFINITION")


def test_a_manual_view_waits_for_a_person():
    assert until(at(NOON + 100 * HOUR, None)) is None


def test_a_throttle_counts_from_the_last_start_and_loses_nothing():
    assert until(at(NOON + 89, THROTTLED, last_start=NOON)) == NOON + 90
    assert at(NOON + 90, THROTTLED, last_start=NOON) == Fire("it changed", "TABLE")


def test_a_clock_that_was_set_back_holds_nothing_up():
    failure = Failure("boom", NOON + HOUR, 9, False)
    assert isinstance(at(NOON, THROTTLED, last_start=NOON + HOUR, failure=failure), Fire)


@pytest.mark.parametrize(("count", "wait"), [(1, 5), (2, 10), (4, 40), (12, 600)])
def test_retries_back_off(count, wait):
    failure = Failure("boom\nDo this.", NOON, count, False)
    assert until(at(NOON + wait - 1, ON_UPDATE, failure=failure)) == NOON + wait
    assert at(NOON + wait, ON_UPDATE, failure=failure).trigger_type == "RETRY_ON_FAILURE"


def test_new_input_cuts_the_back_off_short():
    assert at(NOON + 5, ON_UPDATE, failure=Failure("boom", NOON, 12, True)).trigger_type == "TABLE"


def test_a_change_waits_for_the_next_slot_after_it():
    hourly = Cron("0 0 * * * ?", "UTC", HERE)
    changed = NOON + 2.5 * HOUR
    assert until(at(changed + 1, hourly, changed, last_start=NOON)) == NOON + 3 * HOUR
    assert at(NOON + 9 * HOUR, hourly, changed, last_start=NOON).trigger_type == "CRON"


def test_an_edited_cron_runs_no_slot_from_the_past():
    moved = Cron("0 15 2 * * ?", "UTC", HERE)
    decision = at(NOON, moved, NOON - 10.5 * HOUR, scheduled_since=NOON)
    assert until(decision) == NOON + 14.25 * HOUR


def test_every_counts_from_when_it_was_first_seen():
    every = Every(timedelta(hours=2), HERE)
    changed = NOON + 3 * HOUR
    assert until(at(changed, every, changed, scheduled_since=NOON)) == NOON + 4 * HOUR


@pytest.mark.parametrize("seed", range(3))
def test_a_target_lag_is_kept_with_fewer_runs_than_on_update_or_cron(seed):
    promised = simulation.triggered(seed, simulation.TARGET)
    assert len(promised.lags) == len(promised.commits)
    assert max(promised.lags) <= simulation.TARGET.total_seconds()
    assert promised.runs < simulation.triggered(seed, None).runs
    assert promised.runs < simulation.scheduled(seed, max(promised.lags)).runs


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0.25, "0.2 seconds"), (1, "1 second"), (90, "1 minute 30 seconds"), (90061, "1 day 1 hour")],
)
def test_durations_are_spoken_in_two_units(seconds, words):
    assert format_duration(timedelta(seconds=seconds)) == words
