from datetime import timedelta

import pytest

from freshness_assets.definitions.job_triggers import TableUpdate, Timers
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.triggers import Cron, Every
from freshness_assets.problems import SourceLocation
from freshness_assets.scheduling.decision import Fire
from freshness_assets.scheduling.job_triggers import (
    Runs,
    latest_slot,
    on_continuous,
    on_table_update,
)

HERE = SourceLocation("job.yml")
TIMERS = Timers(timedelta(seconds=300), timedelta(seconds=60))
RULE = TableUpdate((TableName.parse("a"),), "ANY_UPDATED", TIMERS, HERE)


def when(decision):
    return "now" if isinstance(decision, Fire) else decision.until and decision.until.timestamp()


@pytest.mark.parametrize(
    ("last_change", "runs", "expected"),
    [
        (941, Runs(), 1001),
        (940, Runs(), "now"),
        (900, Runs(last_end=701), 1001),
        (900, Runs(last_end=700), "now"),
        (990, Runs(last_end=720), 1050),
        (990, Runs(last_end=800), 1100),
        (900, Runs(active=1, limit=5), None),
        (900, Runs(last_end=99_000), "now"),
    ],
)
def test_the_later_timer_decides(last_change, runs, expected):
    assert when(on_table_update(RULE, ["main.default.a"], last_change, runs, 1000)) == expected


def test_a_continuous_job_backs_off_up_to_a_limit():
    waits = [when(on_continuous(Runs(last_end=0, failures=n), 1)) for n in (0, 1, 2, 3, 20)]
    assert waits == [2, 5, 10, 20, 600]
    assert when(on_continuous(Runs(last_end=0, failures=1), 5)) == "now"
    assert when(on_continuous(Runs(active=1), 5)) is None


def test_missed_slots_make_one_run():
    year = 365 * 86400
    assert latest_slot(Cron("* * * * * ?", "UTC", HERE), 0, 0, year + 0.5) == year
    assert latest_slot(Cron("0 0 0 1 1 ?", "UTC", HERE), 0, 5, year - 1) is None
    assert latest_slot(Every(timedelta(hours=1), HERE), 10, 10, 8000) == 7210
