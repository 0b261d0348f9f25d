import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from queue import Queue

import dagster as dg
import pytest
from dagster._core.events import EngineEventData

from freshness_assets.history.entries import Cause, RefreshResult
from freshness_assets.history.log import History
from freshness_assets.orchestration import cascade, conditions, events, interruptions
from freshness_assets.refresh.runner import Run
from tests.orchestration.deployment import CASCADE, key, order, tables

THROTTLED = CASCADE.replace(
    "revenue TRIGGER ON UPDATE", "revenue TRIGGER ON UPDATE AT MOST EVERY INTERVAL 90 MINUTES"
)


@pytest.fixture
def built(project, deploy):
    project.write("orders.sql", CASCADE)
    project.append("raw.orders", [order(1)])
    dagster = deploy()
    assert dagster.settle() == [{"clean", "revenue"}]
    return dagster


def history(project, name):
    return History.of(project.graph().settings).entries(
        RefreshResult, key(name).to_python_identifier().replace("__", ".")
    )


def make_slow(project, name):
    History.of(project.graph().settings).put(replace(history(project, name)[0], seconds=60))


def requested_in(dagster, **later):
    result = dg.evaluate_automation_conditions(
        dagster.definitions,
        dagster.instance,
        evaluation_time=datetime.now(UTC) + timedelta(**later),
    )
    keys = dagster.definitions.resolve_all_asset_keys()
    return {asset.path[-1] for asset in keys if result.get_num_requested(asset)}


def test_one_commit_is_one_event_and_one_run(project, built):
    project.append("raw.orders", [order(2)])
    assert built.settle() == [{"clean", "revenue"}]
    assert project.rows("gold.revenue") == [("a", 10)]
    assert [m.metadata["delta_version"].value for m in built.materializations("raw.orders")] == [
        1,
        0,
    ]
    latest, first = history(project, "gold.revenue")
    assert (latest.cause.trigger_type, first.cause.trigger_type) == ("TABLE", "DEFINITION")
    assert latest.cause.run_id == built.instance.get_runs(limit=1)[0].run_id
    assert built.tick().skip_message == "no source has changed"


def test_compaction_starts_nothing(project, built):
    project.append("raw.orders", [order(2)])
    built.settle()
    project.delta("raw.orders").optimize.compact()
    assert project.delta("raw.orders").version() == 2
    assert built.settle() == []
    assert len(built.materializations("raw.orders")) == 2


def test_a_commit_during_a_run_waits_for_it_and_is_not_lost(project, built):
    project.append("raw.orders", [order(2)])
    [request] = built.requests()
    run = built.leave_unfinished(request)
    project.refresh()
    project.append("raw.orders", [order(3)])
    tick = built.tick()
    assert not tick.run_requests
    assert "a run is under way" in tick.skip_message

    built.instance.delete_run(run.run_id)
    assert built.settle() == [{"clean", "revenue"}]
    assert project.rows("gold.revenue") == [("a", 15)]


def test_a_reload_between_a_commit_and_the_tick_loses_nothing(project, built, deploy):
    project.append("raw.orders", [order(2)])
    project.write("more.sql", "CREATE MATERIALIZED VIEW ids AS SELECT id FROM raw.orders")
    assert sorted(map(sorted, deploy().settle())) == [["clean", "revenue"], ["ids"]]
    assert project.rows("gold.revenue") == [("a", 10)]


def test_a_view_that_finds_nothing_new_wakes_nothing(project, built):
    project.append("raw.orders", [order(None)])
    assert len(built.settle()) == 1
    assert built.metadata("silver.clean")["outcome"] == "unchanged"
    assert project.delta("gold.revenue").version() == 0
    assert built.settle() == []


def test_a_view_without_a_trigger_is_built_once(project, deploy):
    project.write("views.sql", "CREATE MATERIALIZED VIEW ids AS SELECT id FROM orders")
    dagster = deploy()
    assert "main.default.orders does not exist yet" in dagster.tick().skip_message
    project.append("orders", [order(1)])
    assert dagster.settle() == [{"ids"}]
    project.append("orders", [order(2)])
    assert dagster.settle() == []
    [status] = project.run("status", "--json").json["datasets"]
    assert dagster.tick().skip_message == f"main.default.ids: {status['waiting_for']}"


def test_an_edit_without_a_reload_is_built_once(project, built, monkeypatch):
    project.write("orders.sql", CASCADE.replace("sum(amount)", "sum(amount) * 2"))
    built.materialize("gold.revenue")
    assert project.rows("gold.revenue") == [("a", 10)]
    assert built.settle() == []
    project.write("orders.sql", CASCADE.replace("sum(amount)", "sum(amount) * 30"))
    assert built.settle() == [{"revenue"}]
    assert "reload" in built.tick().skip_message


def test_a_broken_definition_fails_its_check_and_the_rest_runs(project, deploy):
    project.write("orders.sql", CASCADE + "CREATE MATERIALIZED VIEW typo AS SELECT FROM WHERE")
    project.append("raw.orders", [order(1)])
    dagster = deploy()
    assert dagster.settle() == [{"clean", "revenue"}]
    check = dagster.check("typo", "valid_definition")
    assert not check.passed and "orders.sql:9" in check.description


def test_a_failed_refresh_backs_off(project, deploy):
    project.write("orders.sql", CASCADE.replace("DROP ROW", "FAIL UPDATE"))
    project.append("raw.orders", [order(1), order(None)])
    dagster = deploy()
    [request] = dagster.requests()
    assert not dagster.execute(request).success
    log, [failure] = History.of(project.graph().settings), history(project, "silver.clean")
    for number in range(8):
        log.put(replace(failure, id=str(number)))
    assert "its last refresh failed" in dagster.tick().skip_message
    log.put(replace(failure, ended_at=time.time() - 3600))
    assert list(map(tables, dagster.requests())) == [{"clean", "revenue"}]


def test_command_line_refreshes_are_shown_once(project, built):
    project.append("raw.orders", [order(2), order(None)])
    project.refresh()
    project.refresh()
    assert built.settle() == []
    for _ in range(3):
        built.tick()
    assert len(built.materializations("gold.revenue")) == 2
    assert built.metadata("silver.clean")["rows_added"] == 1
    assert built.check("silver.clean", "has_id").metadata["failed"].value == 1


def test_tables_built_before_dagster_are_shown_without_a_run(project, deploy):
    project.write("orders.sql", CASCADE)
    project.append("raw.orders", [order(1)])
    project.refresh()
    dagster = deploy()
    assert [dagster.requests() for _ in range(2)] == [[], []]
    assert dagster.metadata("gold.revenue")["dagster/row_count"] == 1


def test_a_landed_file_is_an_event_and_flows_down(project, deploy):
    project.write(
        "views.sql",
        """
        CREATE STREAMING TABLE landed TBLPROPERTIES ('freshness.settle_seconds' = '0')
        TRIGGER ON UPDATE
        AS SELECT id FROM STREAM read_files('/Volumes/main/raw/in/*.csv', format => 'csv');
        CREATE MATERIALIZED VIEW n TRIGGER ON UPDATE AS SELECT count(*) AS n FROM landed;
        """,
    )
    folder = dg.AssetKey(["files", "Volumes", "main", "raw", "in"])
    dagster = deploy()
    assert [dep.asset_key for dep in dagster.spec("landed").deps] == [folder]
    for count, name in enumerate(["a.csv", "b.csv"], start=1):
        project.write(f"volumes/main/raw/in/{name}", "id\n1\n")
        assert dagster.settle() == [{"landed", "n"}]
        assert project.rows("n") == [(count,)]
        assert len(dagster.materializations(folder)) == count
    assert history(project, "landed")[0].cause.trigger_type == "FILE_ARRIVAL"


def test_a_throttle_is_a_named_condition_that_delays_a_change(project, deploy):
    project.write("orders.sql", THROTTLED)
    project.append("raw.orders", [order(1)])
    dagster = deploy()
    label = dagster.spec("gold.revenue").automation_condition.get_label()
    assert label == "on update, at most every 1 hour 30 minutes"
    assert dagster.settle() == [{"clean"}, {"revenue"}]
    assert requested_in(dagster, hours=2) == set()

    project.append("raw.orders", [order(2)])
    assert dagster.settle() == [{"clean"}]
    assert "at most every 1 hour 30 minutes; next run at" in dagster.tick().skip_message
    assert requested_in(dagster, minutes=80) == set()
    assert requested_in(dagster, minutes=91) == {"revenue"}


def test_a_busy_upstream_does_not_starve_a_throttled_view(project, deploy):
    project.write("orders.sql", THROTTLED.replace("90 MINUTES", "1 SECOND"))
    project.append("raw.orders", [order(1)])
    project.refresh()
    dagster = deploy()
    time.sleep(1)
    project.append("raw.orders", [order(2)])
    requested = []
    for _ in range(2):
        project.refresh("silver.clean")
        project.append("raw.orders", [order(3)])
        requested.append([tables(r) for r in dagster.tick("freshness_timers").run_requests])
    assert requested == [[], [{"revenue"}]]


def test_a_schedule_is_a_condition(project, deploy):
    project.write(
        "views.sql", "CREATE MATERIALIZED VIEW v SCHEDULE EVERY 2 HOURS AS SELECT * FROM orders"
    )
    project.append("orders", [order(1)])
    dagster = deploy()
    assert dagster.settle() == [{"v"}]
    project.append("orders", [order(2)])
    assert dagster.settle() == []
    assert requested_in(dagster, hours=2) == {"v"}


def lagged(target):
    return f"""
        CREATE MATERIALIZED VIEW ids AS SELECT id FROM orders;
        CREATE MATERIALIZED VIEW n TBLPROPERTIES ('freshness.target_lag' = '{target}')
        AS SELECT count(*) AS n FROM ids;
    """


def test_a_target_lag_pulls_its_upstream_along_when_time_runs_out(project, deploy):
    project.write("views.sql", lagged("1 hour"))
    project.append("orders", [order(1)])
    dagster = deploy()
    assert dagster.spec("n").automation_condition.get_label() == "target lag 1 hour"
    assert dagster.settle() == [{"ids", "n"}]
    assert dagster.check("n", "target_lag").passed
    project.append("orders", [order(2)])
    assert requested_in(dagster, minutes=30) == set()
    assert requested_in(dagster, seconds=3598) == {"ids", "n"}


def test_a_breach_fails_the_check_and_notifies_once(project, deploy, monkeypatch):
    project.write("freshness.yml", "notify: [ops@example.com]")
    notices = Queue()
    monkeypatch.setattr(events, "notify", lambda _, name, event, text: notices.put((name, event)))
    project.write("views.sql", lagged("1 second"))
    project.append("orders", [order(1)])
    project.refresh()
    dagster = deploy()
    project.append("orders", [order(2)])
    time.sleep(1.1)
    dagster.tick()
    dagster.tick()
    assert not dagster.check("n", "target_lag").passed
    name, event = notices.get(timeout=60)
    assert (name.table, event, notices.empty()) == ("n", "lag_breached", True)
    dagster.settle()
    assert dagster.check("n", "target_lag").passed
    assert (notices.get(timeout=60)[1], notices.empty()) == ("lag_recovered", True)


def test_conditions_are_sharded(project, deploy, monkeypatch):
    monkeypatch.setattr(conditions, "SHARD_SIZE", 2)
    view = "CREATE MATERIALIZED VIEW v{} SCHEDULE EVERY 1 HOUR AS SELECT 1 AS one;"
    project.write("views.sql", "".join(view.format(n) for n in range(5)))
    assert list(map(tables, deploy().requests())) == [{"v0", "v1"}, {"v2", "v3"}, {"v4"}]


def test_a_slow_view_gets_a_run_of_its_own(project, built, deploy):
    slow = "CREATE MATERIALIZED VIEW slow TRIGGER ON UPDATE AS SELECT id FROM silver.clean"
    project.write("slow.sql", slow)
    dagster = deploy()
    dagster.settle()
    make_slow(project, "slow")
    project.append("raw.orders", [order(2)])
    [request] = dagster.requests()
    assert tables(request) == {"clean", "revenue"}
    dagster.execute(request)
    [request] = dagster.requests()
    dagster.leave_unfinished(request)
    project.append("raw.orders", [order(3)])
    assert (tables(request), dagster.settle()) == ({"slow"}, [{"clean", "revenue"}])


def test_many_small_cascades_share_a_few_runs(project, deploy):
    view = "CREATE MATERIALIZED VIEW v{} AS SELECT 1 AS one;"
    project.write("views.sql", "".join(view.format(n) for n in range(12)))
    assert [len(tables(request)) for request in deploy().requests()] == [3, 3, 3, 3]


def started_by(dagster, request, pid):
    tags = {".dagster/grpc_info": json.dumps({"host": "localhost", "socket": "/code"})}
    run = dagster.leave_unfinished(request, tags=tags)
    dagster.instance.report_engine_event("Started", run, EngineEventData({"pid": str(pid)}))
    return run.run_id


def test_a_run_whose_worker_is_gone_is_failed_and_blocks_nothing(project, built, monkeypatch):
    monkeypatch.setattr(interruptions, "_FIRST_PAUSE_SECONDS", 0)
    project.append("raw.orders", [order(2)])
    [request] = built.requests()
    alive = started_by(built, request, os.getpid())
    assert built.requests() == []
    built.instance.delete_run(alive)

    worker = subprocess.Popen([sys.executable, "-c", ""])
    worker.wait()
    orphan = started_by(built, request, worker.pid)
    assert built.settle() == [{"clean", "revenue"}]
    assert built.instance.get_run_by_id(orphan).is_failure


def test_a_canceled_run_is_not_started_again_at_once(project, built):
    project.append("raw.orders", [order(2)])
    [request] = built.requests()
    run = built.leave_unfinished(request)
    built.instance.report_run_canceling(run)
    built.instance.report_run_canceled(run)
    assert "cut short" in built.tick().skip_message


def test_a_step_that_dies_without_logging_still_backs_off(project, built, monkeypatch):
    monkeypatch.setattr(Run, "refresh", lambda *_: 1 / 0)
    monkeypatch.setattr(interruptions, "_FIRST_PAUSE_SECONDS", 300)
    project.append("raw.orders", [order(2)])
    assert len(built.settle()) == 1
    assert "its step failed" in history(project, "silver.clean")[0].reason
    assert history(project, "gold.revenue")[0].succeeded


def test_a_run_that_leaves_its_view_due_is_not_repeated_at_once(project, built):
    project.append("raw.orders", [order(2)])
    [request] = built.requests()
    settings = project.graph().settings
    cause = Cause(*History.of(settings).state("request:main.silver.clean"))
    idle = RefreshResult(
        subject="main.silver.clean", started_at=time.time(), cause=cause, outcome="unchanged"
    )
    History.of(settings).put(idle)
    assert tables(request) == {"clean", "revenue"}
    assert "found nothing to do" in built.tick().skip_message


def test_quick_views_are_refreshed_ahead_of_their_steps_and_once(project, built, monkeypatch):
    monkeypatch.setattr(cascade, "_QUICK_SECONDS", 600)
    project.append("raw.orders", [order(2)])
    [request] = built.requests()
    result = built.execute(request)
    starts = built.instance.get_records_for_run(
        result.run_id, of_type=dg.DagsterEventType.STEP_START
    )
    refresh, _first_build = history(project, "gold.revenue")
    assert refresh.ended_at < starts.records[-1].timestamp
    assert built.metadata("gold.revenue")["outcome"] == "refreshed"
