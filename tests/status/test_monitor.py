"""The one decision that sensors, `status` and `why` share, over real tables."""

from datetime import UTC, datetime, timedelta

import pytest

from freshness_assets.definitions.names import TableName
from freshness_assets.refresh.runner import refresh_datasets
from freshness_assets.status.monitor import Monitor

SILVER, GOLD = TableName.parse("silver"), TableName.parse("gold")
ON_UPDATE = "TRIGGER ON UPDATE"
HOURLY = "TRIGGER ON UPDATE AT MOST EVERY INTERVAL 1 HOUR"
TARGET = "TBLPROPERTIES ('freshness.target_lag' = '5 minutes')"


def define(project, silver, gold):
    project.write(
        "views.sql",
        f"CREATE MATERIALIZED VIEW silver {silver} AS SELECT * FROM orders;\n"
        f"CREATE MATERIALIZED VIEW gold {gold} AS SELECT sum(amount) AS total FROM silver",
    )
    return Monitor(project.graph())


def cascade(project, silver, gold):
    """Both layers built, and then one commit to the source."""
    project.append("orders", [{"amount": 1}])
    monitor = define(project, silver, gold)
    project.refresh()
    assert monitor.survey().to_run() == [] and not monitor.has_news()
    project.append("orders", [{"amount": 2}])
    assert monitor.has_news()
    return monitor


def later(**offset):
    return datetime.now(UTC) + timedelta(**offset)


def statuses(project):
    return {d["name"].split(".")[-1]: d for d in project.run("status", "--json").json["datasets"]}


def test_views_are_built_as_soon_as_their_source_exists_and_not_before(project):
    monitor = define(project, "", "")
    assert monitor.survey().to_run() == []
    assert statuses(project)["gold"]["state"] == "missing"
    assert "main.default.orders does not exist" in statuses(project)["gold"]["waiting_for"]
    project.append("orders", [{"amount": 1}])
    assert monitor.survey().to_run() == [SILVER, GOLD]


def test_one_change_asks_for_one_run_of_the_whole_cascade(project):
    monitor = cascade(project, ON_UPDATE, ON_UPDATE)
    survey = monitor.survey()
    assert (survey.to_run([SILVER]), survey.to_run([GOLD])) == ([SILVER, GOLD], [])
    refresh_datasets(monitor.graph, survey.to_run())
    assert monitor.survey().to_run() == []
    assert statuses(project)["gold"] | {"name": ""} == {
        "name": "",
        "state": "fresh",
        "lag_seconds": 0,
        "waiting_for": None,
        "next_run": None,
        "target_lag_breached": False,
        "deferred_to": None,
        "plan": None,
    }


def test_lag_is_the_age_of_the_source_commit_through_every_layer(project):
    monitor = cascade(project, ON_UPDATE, HOURLY)
    moment = later(minutes=10)
    before = monitor.survey(moment).status(GOLD)
    assert (before.state, before.lag_seconds) == ("stale", pytest.approx(600, abs=30))
    project.refresh("silver")
    survey = monitor.survey(moment)
    assert survey.status(GOLD).lag_seconds == before.lag_seconds
    assert survey.to_run() == []
    assert monitor.survey(survey.next_time + timedelta(seconds=1)).to_run() == [GOLD]
    assert str(survey.decide(GOLD)) in project.run("why", "gold").out


def test_a_target_lag_pulls_its_upstreams_shortly_before_it_is_due(project):
    monitor = cascade(project, "", TARGET)
    assert monitor.survey(later(minutes=3)).to_run() == []
    survey = monitor.survey(later(minutes=4, seconds=45))
    assert survey.to_run() == [SILVER, GOLD]
    assert survey.cause(SILVER).trigger_type == "TARGET_LAG"
    assert monitor.survey(later(minutes=6)).status(GOLD).breached
    project.refresh()
    assert not monitor.survey(later(days=9)).status(GOLD).breached


def test_a_target_lag_under_a_longer_throttle_is_reported_by_check(project):
    define(project, HOURLY, TARGET)
    messages = [p["message"] for p in project.run("check", "--json").json["problems"]]
    assert any("cannot be kept" in message for message in messages)


def test_a_failure_backs_off_and_holds_what_reads_it(project):
    rule = "(CONSTRAINT small EXPECT (amount < 2) ON VIOLATION FAIL UPDATE) " + ON_UPDATE
    monitor = cascade(project, rule, ON_UPDATE)
    for _ in range(6):
        project.refresh(status=1)
    assert monitor.survey().to_run() == []
    assert monitor.survey(later(minutes=3)).to_run() == [SILVER, GOLD]
    found = statuses(project)
    assert (found["silver"]["state"], found["gold"]["state"]) == ("failed", "stale")
    assert "main.default.silver failed" in found["gold"]["waiting_for"]
    project.delta("orders").delete("amount = 2")
    assert monitor.survey(later(seconds=6)).to_run() == [SILVER, GOLD]


def test_status_draws_a_tree_and_why_names_the_pending_commit(project):
    cascade(project, "", ON_UPDATE)
    lines = project.run("status").out.splitlines()
    assert lines[0] == "main.default.orders  source"
    assert lines[1].startswith("└─ main.default.silver  stale")
    why = project.run("why", "gold").out
    assert "started by ONETIME" in why
    assert "main.default.orders changed (version 1)" in why and "no trigger" in why
    assert project.run("why", "golf").status == 2


def test_an_empty_folder_starts_no_run_and_a_mended_file_ends_the_back_off(project):
    project.write(
        "views.sql",
        "CREATE STREAMING TABLE silver (CONSTRAINT c EXPECT (n > 0) ON VIOLATION FAIL UPDATE)"
        " TBLPROPERTIES ('freshness.settle_seconds' = '0') TRIGGER ON UPDATE"
        " AS SELECT * FROM STREAM read_files('/Volumes/main/raw/in/', format => 'csv')",
    )
    monitor = Monitor(project.graph())
    assert "no file has landed" in str(monitor.survey().decide(SILVER))
    project.write("volumes/main/raw/in/a.csv", "n\n-1\n")
    assert monitor.has_news() and monitor.survey().to_run() == [SILVER]
    for _ in range(5):
        project.refresh(status=1)
    assert monitor.survey(later(seconds=6)).to_run() == []
    project.write("volumes/main/raw/in/a.csv", "n\n1\n")
    assert monitor.survey(later(seconds=6)).to_run() == [SILVER]
    project.refresh()
    project.write("volumes/main/raw/in/a.csv", "n\n22\n")
    assert "a.csv has since been changed" in project.refresh(status=1)["silver"]["reason"]
    assert "a.csv has since been changed" in project.run("status").out
