import shutil
import time
from dataclasses import replace
from datetime import timedelta

import pytest

from freshness_assets.definitions.settings import Settings
from freshness_assets.history.database import HistoryUnavailable, Sqlite
from freshness_assets.history.entries import Cause, ExpectationCount, JobRun, RefreshResult
from freshness_assets.history.log import History


@pytest.fixture
def history(tmp_path):
    return History.of(Settings(tmp_path))


def refresh(subject="a", **fields):
    now = time.time()
    defaults = {"started_at": now, "ended_at": now, "outcome": "refreshed", "worker": "w"}
    return RefreshResult(subject=subject, **defaults | fields)


def test_entries_come_back_whole_and_newest_first_whatever_the_clock_said(history):
    counts = (ExpectationCount("c", "drop", 1, 2, ({"id": "'?%s"},)),)
    first = refresh(cause=Cause("TABLE", "x"), expectations=counts, sources={"s": 3})
    second = refresh(started_at=first.started_at - 100)
    history.put(first)
    position = history.position()
    history.put(second)
    history.put(refresh("b"))
    assert history.entries(RefreshResult, "a") == [second, first]
    assert history.entries(RefreshResult, "a", after=position) == [second]


def test_putting_again_finishes_a_run(history):
    run = JobRun(subject="job", started_at=time.time(), worker="w")
    history.put(run)
    assert history.entries(JobRun, unfinished=True) == [run]
    history.put(replace(run, ended_at=time.time(), result_state="SUCCEEDED"))
    assert history.entries(JobRun, unfinished=True) == []
    assert history.get(JobRun, run.id).result_state == "SUCCEEDED"


def test_entries_past_the_retention_go(tmp_path):
    history = History.of(Settings(tmp_path, history_retention=timedelta(days=2)))
    history.put(refresh("old", ended_at=time.time() - 3 * 86400))
    history.put(refresh("new", ended_at=time.time() - 86400))
    assert [entry.subject for entry in history.entries(RefreshResult)] == ["new"]


def test_a_failed_transaction_changes_nothing(history):
    with pytest.raises(KeyError), history.exclusive():
        history.set_state("k", 1)
        raise KeyError
    assert history.state("k") is None


def test_it_starts_again_when_its_folder_is_deleted(history, tmp_path):
    history.put(refresh("before"))
    shutil.rmtree(tmp_path / ".freshness")
    history.put(refresh("after"))
    reopened = History(Sqlite(tmp_path / ".freshness" / "history.db"), timedelta(days=1))
    assert [entry.subject for entry in reopened.entries(RefreshResult)] == ["after"]


def test_a_newer_format_is_refused(history, tmp_path):
    history.set_state("format", 2)
    with pytest.raises(HistoryUnavailable, match="Upgrade"):
        History(Sqlite(tmp_path / ".freshness" / "history.db"), timedelta(days=1)).position()


def test_a_damaged_log_does_not_stop_a_refresh(project, caplog):
    project.write(".freshness/history.db", "not a database" * 100)
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS one")
    project.refresh()
    assert project.rows("v") == [(1,)]
    assert "history.db" in caplog.text
