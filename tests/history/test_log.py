import shutil
import time
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta

import pytest

from examples.cluster import services
from freshness_assets.definitions.settings import Settings
from freshness_assets.history.database import Database, HistoryUnavailable
from freshness_assets.history.entries import Cause, ExpectationCount, JobRun, RefreshResult
from freshness_assets.history.log import History


@pytest.fixture
def local(tmp_path):
    return History.of(Settings(tmp_path))


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def history(request, tmp_path):
    with services.postgres() if request.param == "postgres" else nullcontext() as url:
        yield History.of(Settings(tmp_path, history_url=url))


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


def test_it_starts_again_when_its_folder_is_deleted(local, tmp_path):
    local.put(refresh("before"))
    shutil.rmtree(tmp_path / ".freshness")
    local.put(refresh("after"))
    reopened = History(Database(tmp_path / ".freshness" / "history.db"), timedelta(days=1))
    assert [entry.subject for entry in reopened.entries(RefreshResult)] == ["after"]


def test_a_newer_format_is_refused(local, tmp_path):
    local.set_state("format", 2)
    with pytest.raises(HistoryUnavailable, match="Upgrade"):
        History(Database(tmp_path / ".freshness" / "history.db"), timedelta(days=1)).position()


def test_a_damaged_log_does_not_stop_a_refresh(project, caplog):
    project.write(".freshness/history.db", "not a database" * 100)
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS one")
    project.refresh()
    assert project.rows("v") == [(1,)]
    assert "history.db" in caplog.text


def test_a_database_that_is_down_is_named_without_its_password(tmp_path):
    [port] = services.free_ports(1)
    for url in (f"postgresql://me:hush@127.0.0.1:{port}/db", "postgres//me:hush@"):
        with pytest.raises(HistoryUnavailable, match="history_url") as raised:
            History.of(Settings(tmp_path, history_url=url)).position()
        assert "hush" not in str(raised.value)
