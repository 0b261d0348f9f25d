"""After each fault no row is lost or repeated, and refreshing resumes once the cause is gone."""

import os
import shutil
import signal
import sys
import threading
import time
from datetime import datetime, timedelta
from itertools import count

import pytest

from freshness_assets.refresh.runner import refresh_datasets
from freshness_assets.status.monitor import Monitor
from tests.faults import victims

BUSY_SECONDS = int(os.environ.get("FAULT_SECONDS", "3"))

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the faults use Linux's calls")


@pytest.mark.parametrize("first_build", [True, False])
def test_a_kill_at_every_step(either_shop, first_build, tmp_path):
    shop = either_shop
    if not first_build:
        shop.recover()
        shop.change()
    start = shutil.copytree(shop.project.root, tmp_path / "start")
    sandbox = shop.project
    # Indexes add many steps, of which each seed takes another fifth.
    for step in count(shop.chance.randrange(5), 5) if shop.vectors else count():
        shop.project = type(sandbox)(shutil.copytree(start, tmp_path / str(step)), sandbox.capsys)
        status, output = shop.start(victims.kill_at_step, step)()
        assert status in (0, -signal.SIGKILL), output
        shop.recover()
        if status == 0:
            break
    assert step > 10


def test_four_refreshes_at_once_all_succeed_and_commit_once(either_shop):
    shop = either_shop
    for version in range(3):
        racers = [shop.start() for _ in range(4)]
        outcomes = [finish() for finish in racers]
        assert [status for status, _ in outcomes] == [0] * 4, outcomes
        shop.assert_right()
        assert shop.project.delta("ledger").version() == version
        shop.change()


@pytest.mark.parametrize("size", [0, 400, 1500])
def test_a_full_disk(either_shop, size):
    shop = either_shop
    shop.recover()
    shop.change()
    shop.add(2000)
    status, output = shop.start(victims.limit_file_size, size)()
    assert status == 1 and "too large" in output.lower(), output
    shop.recover()


@pytest.mark.parametrize("folder", ["warehouse/main/default/clean", ".freshness"])
def test_a_read_only_folder(shop, folder):
    shop.recover()
    shop.change()
    locked = [shop.project.root / folder, *(shop.project.root / folder).rglob("*")]
    for path in locked:
        path.chmod(0o555)
    status, output = shop.start(victims.obey_permissions)()
    assert status == (0 if folder == ".freshness" else 1), output
    assert folder in output
    for path in locked:
        path.chmod(0o755)
    shop.recover()


def test_a_missing_data_file_of_a_source(shop, tmp_path):
    shop.recover()
    before = set(shop.project.path("orders").glob("*.parquet"))
    shop.add()
    [file] = set(shop.project.path("orders").glob("*.parquet")) - before
    file.rename(tmp_path / "aside")
    assert file.name in shop.project.refresh(status=1)["clean"]["reason"]
    (tmp_path / "aside").rename(file)
    shop.recover()


def test_a_missing_data_file_of_a_view(shop):
    shop.recover()
    for file in shop.project.path("clean").glob("*.parquet"):
        file.unlink()
    assert shop.project.run("verify").status == 1
    shop.change()
    shop.recover()


def test_a_damaged_log_entry(shop):
    shop.recover()
    shop.add()
    entry = shop.project.path("orders") / "_delta_log" / f"{1:020}.json"
    whole = entry.read_bytes()
    entry.write_bytes(whole[: len(whole) // 2])
    assert entry.name in shop.project.refresh(status=1)["clean"]["reason"]
    assert shop.project.run("status").status == 0
    entry.write_bytes(whole)
    shop.recover()


@pytest.mark.parametrize("days", [-400, 400])
def test_a_clock_that_jumps(shop, monkeypatch, days):
    class Jumped(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + timedelta(days=days)

    shop.project.write(
        "throttled.sql",
        "CREATE MATERIALIZED VIEW n TRIGGER ON UPDATE AT MOST EVERY INTERVAL 1 HOUR"
        " AS SELECT count(*) AS n FROM orders",
    )
    shop.recover()
    shop.change()
    real = time.time
    with monkeypatch.context() as jump:
        jump.setattr("freshness_assets.refresh.dataset.datetime", Jumped)
        jump.setattr(time, "time", lambda: real() + days * 86400)
        shop.project.refresh()
    shop.change()
    assert len(Monitor(shop.project.graph()).survey().to_run()) == 4
    shop.recover()


def test_a_vacuumed_source(shop):
    shop.recover()
    shop.change()
    shop.project.refresh("ledger")
    shop.project.delta("orders").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert shop.project.refresh()["clean"]["strategy"] == "full"
    shop.assert_right()


def test_a_restored_source(shop):
    shop.recover()
    earlier = list(shop.orders)
    shop.change()
    shop.recover()
    shop.project.delta("orders").restore(0)
    shop.orders = earlier
    shop.recover()


def test_a_recreated_source(shop):
    shop.recover()
    shutil.rmtree(shop.project.path("orders"))
    shop.orders = []
    shop.add()
    results = shop.project.refresh(status=1)
    assert [name for name, result in results.items() if result["outcome"] == "failed"] == ["ledger"]
    shop.assert_right(stream=False)


def test_a_source_that_gains_a_column(shop):
    shop.recover()
    row = {"id": -1, "shop": "a", "amount": 7, "note": "new"}
    shop.project.append("orders", [row], schema_mode="merge")
    shop.orders.append((-1, "a", 7))
    shop.appended.append((-1, "a", 7))
    shop.recover()


def test_a_moved_project_goes_on_incrementally(shop, tmp_path):
    shop.recover()
    moved = shop.project.root.rename(tmp_path / "it's [moved] 100%")
    shop.project = type(shop.project)(moved, shop.project.capsys)
    shop.project.sql("INSERT INTO orders VALUES (-1, 'a', 7)")
    results = shop.project.refresh()
    assert {result["strategy"] for result in results.values()} == {"incremental"}
    shop.project.verify()


@pytest.mark.timeout(300 + 3 * BUSY_SECONDS)
def test_a_source_written_ten_times_a_second(shop):
    commits = 10 * BUSY_SECONDS

    def write():
        start = time.monotonic()
        for number in range(commits):
            time.sleep(max(start + number / 10 - time.monotonic(), 0))
            shop.add(2)

    writer, monitor = threading.Thread(target=write), Monitor(shop.project.graph())
    writer.start()
    while (writing := writer.is_alive()) | bool(due := monitor.survey().to_run()):
        for result in refresh_datasets(monitor.graph, due):
            assert result.succeeded, result.reason
        time.sleep(0.05 if writing else 0)
    assert shop.project.delta("orders").version() == commits
    shop.assert_right()
