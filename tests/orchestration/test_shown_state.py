"""What the UI is told agrees with what the commands say."""

import dagster as dg
import pytest

from freshness_assets.orchestration import interruptions
from freshness_assets.refresh.runner import Run
from freshness_assets.scheduling import datasets
from tests.orchestration.deployment import CASCADE, key, order, tables
from tests.orchestration.test_sensors import THROTTLED

BAD_CRON = """resources:
  jobs:
    nightly:
      schedule: {quartz_cron_expression: "0 6 * * *"}
"""


def observed(dagster, asset, entry):
    records = dagster.instance.fetch_observations(asset, limit=1).records
    return records[0].asset_observation.metadata[entry].value if records else None


def problems(dagster, file):
    dagster.tick()
    return observed(dagster, dg.AssetKey(["problems", file]), "problems")


def test_a_view_turns_green_when_its_edit_is_taken_back(project, deploy):
    project.write("orders.sql", CASCADE)
    project.append("raw.orders", [order(1)])
    project.refresh()
    project.write("orders.sql", CASCADE.replace("sum(amount)", "sum(amout)"))
    assert not deploy().materialize("gold.revenue").success
    project.write("orders.sql", CASCADE)
    dagster = deploy()
    assert dagster.settle() == [{"revenue"}]
    assert dagster.instance.get_runs(limit=1)[0].is_success
    assert (project.delta("gold.revenue").version(), deploy().settle()) == (0, [])


def test_taking_an_edit_back_does_not_wait_for_a_throttle(project, deploy, monkeypatch):
    monkeypatch.setattr(datasets, "FIRST_RETRY_SECONDS", 0)
    project.write("orders.sql", THROTTLED)
    project.append("raw.orders", [order(1)])
    project.refresh()
    project.append("raw.orders", [order(2)])
    project.write("orders.sql", THROTTLED.replace("sum(amount)", "sum(amout)"))
    project.refresh(status=2)
    project.write("orders.sql", THROTTLED)
    assert deploy().settle() == [{"revenue"}]


def test_a_recovery_that_fails_is_not_repeated(project, deploy, monkeypatch):
    monkeypatch.setattr(interruptions, "_FIRST_PAUSE_SECONDS", 0)
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS n")
    project.refresh()
    monkeypatch.setattr(Run, "refresh", lambda *_: 1 / 0)
    dagster = deploy()
    dagster.materialize("v")
    assert dagster.settle() == [{"v"}]


def test_a_view_says_why_it_waits_and_a_run_why_it_started(project, deploy):
    project.write("orders.sql", THROTTLED)
    project.append("raw.orders", [order(1)])
    project.refresh("silver.clean")
    dagster = deploy()
    [request] = dagster.tick("freshness_timers").run_requests
    dagster.execute(request)
    assert request.tags["freshness/cause"] == dagster.metadata("gold.revenue")["cause"] != ""

    project.append("raw.orders", [order(2)])
    [request] = dagster.requests()
    assert request.tags["freshness/cause"].startswith("main.raw.orders changed (version")
    dagster.execute(request)
    dagster.tick()
    [status] = [d for d in project.run("status", "--json").json["datasets"] if d["waiting_for"]]
    assert "at most every 1 hour 30 minutes; next run at" in status["waiting_for"]
    assert observed(dagster, key("gold.revenue"), "status") == f"stale: {status['waiting_for']}"
    until = status["waiting_for"].split()[-1]
    assert dagster.metadata("gold.revenue")["waits"].startswith(f"Changes wait until {until},")
    project.refresh()
    dagster.tick()
    assert observed(dagster, key("gold.revenue"), "status") == "fresh"


def test_a_rewind_is_shown(project, deploy):
    project.write("t.sql", "CREATE STREAMING TABLE t AS SELECT id FROM STREAM raw.orders")
    for number in (1, 2):
        project.append("raw.orders", [order(number)])
        project.refresh()
    dagster = deploy()
    dagster.tick()
    assert dagster.metadata("t")["dagster/row_count"] == 2
    assert project.run("rewind", "t", "--to", "0").status == 0
    deploy().tick()
    assert dagster.metadata("t")["dagster/row_count"] == 1


def test_a_broken_job_keeps_its_place_and_says_where_it_is_broken(project, deploy):
    project.write("jobs.yml", BAD_CRON)
    dagster = deploy()
    job = dagster.definitions.resolve_job_def("nightly")
    assert 'jobs.yml:4: "0 6 * * *"' in job.description
    assert not job.execute_in_process(raise_on_error=False).success
    assert "jobs.yml:4" in problems(dagster, "jobs.yml")
    assert not dagster.check(dg.AssetKey(["problems", "jobs.yml"]), "valid_definition").passed
    project.write("jobs.yml", BAD_CRON.replace("0 6 * * *", "0 0 6 * * ?"))
    assert "mended" in problems(dagster, "jobs.yml")
    assert problems(deploy(), "jobs.yml") is None


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("freshness.yml", "catalog: main\ntim_zone: UTC"),
        ("jobs.yml", "resources:\n  jobs: [}"),
        ("late.sql", "\nCREATE MATERIALIZED VIEW late AS SELECT FROM WHERE"),
    ],
)
def test_a_file_that_breaks_is_shown_without_a_reload(project, deploy, file, text):
    dagster = deploy()
    path = project.write(file, text)
    assert f"{file}:2" in problems(dagster, file)
    path.unlink()
    assert problems(dagster, file) is None


def test_a_mistyped_source_is_shown_with_its_line(project, deploy):
    project.append("raw.orders", [order(1)])
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS\nSELECT * FROM raw.ordres")
    dagster = deploy()
    project.write("w.sql", "CREATE MATERIALIZED VIEW w AS SELECT * FROM raw.later")
    assert "w.sql:1: The source main.raw.later" in problems(dagster, "w.sql")
    check, source = dagster.check("raw.ordres", "exists"), dagster.spec("raw.ordres")
    for text in check.description, source.description, observed(dagster, key("v"), "status"):
        assert "v.sql:2" in text and 'Did you mean "main.raw.orders"?' in text
    project.append("raw.ordres", [order(1)])
    dagster.tick()
    assert (check.passed, dagster.check("raw.ordres", "exists").passed) == (False, True)


def test_wrong_settings_are_a_broken_file_beside_the_last_that_loaded(project, deploy, tmp_path):
    project.write("freshness.yml", "schema: gold")
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS n")
    deploy(settings_backup=tmp_path / "backup")
    project.write("freshness.yml", "schema: silver\ntim_zone: UTC")
    dagster = deploy(settings_backup=tmp_path / "backup")
    assert (dagster.settle(), project.rows("gold.v")) == ([{"v"}], [(1,)])
    spec = dagster.definitions.resolve_assets_def(["problems", "freshness.yml"]).get_asset_spec()
    assert "freshness.yml:2" in spec.description
    assert not dagster.check(spec.key, "valid_definition").passed


def test_a_broken_view_keeps_its_sources_in_the_graph(project, deploy):
    project.write(
        "v.sql",
        """CREATE MATERIALIZED VIEW v AS SELECT extract(year FROM day),, FROM raw.orders;
        CREATE MATERIALIZED VIEW a AS SELECT * FROM b;
        CREATE MATERIALIZED VIEW b AS SELECT * FROM a""",
    )
    dagster = deploy()
    assert [dep.asset_key for dep in dagster.spec("v").deps] == [key("raw.orders")]
    assert len([*dagster.spec("a").deps, *dagster.spec("b").deps]) == 1


def test_a_run_that_stops_with_its_server_is_canceled_and_holds_nothing_back(
    project, deploy, monkeypatch
):
    def interrupt(*_):
        raise dg.DagsterExecutionInterruptedError

    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS n")
    monkeypatch.setattr(Run, "refresh", interrupt)
    dagster = deploy()
    dagster.materialize("v")
    assert dagster.instance.get_runs()[0].status == dg.DagsterRunStatus.CANCELED
    assert list(map(tables, dagster.requests())) == [{"v"}]
