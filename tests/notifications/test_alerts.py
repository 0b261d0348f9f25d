"""Each alert is sent once, and once more when it is over."""

import os
import re
import time

import pytest

from freshness_assets.notifications import dataset_notices

RULE = "(CONSTRAINT positive EXPECT (n > 0) ON VIOLATION DROP ROW)"


@pytest.fixture
def sent(project, monkeypatch):
    """Gives the events delivered since it was last called."""
    events = []
    monkeypatch.setattr(dataset_notices, "deliver", lambda _, notice, to: events.append(notice))
    project.write("freshness.yml", "notify: [ops@example.com]\nmax_age: {quiet: 1 hour}")

    def take():
        taken, events[:] = [notice.event_type.removeprefix("datasets.") for notice in events], []
        return taken

    return take


def backdate(project, table, hours):
    """The table's commits so far, as if they were made that long ago."""
    then = time.time() - hours * 3600
    for entry in (project.path(table) / "_delta_log").glob("*.json"):
        stamped = re.sub(
            r'"timestamp":\s*\d+', f'"timestamp":{int(then * 1000)}', entry.read_text()
        )
        entry.write_text(stamped)
        os.utime(entry, (then, then))


def check(project):
    output = project.run("status", "--check", "--json")
    assert output.status == bool(output.json["alerts"])
    return [alert["kind"] for alert in output.json["alerts"]]


def test_a_source_past_its_max_age(project, sent):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS FROM quiet")
    for n in (1, 2):
        project.append("quiet", [{"n": n}])
    backdate(project, "quiet", 2)
    project.sql("OPTIMIZE quiet; ALTER TABLE quiet RENAME COLUMN n TO m")
    project.refresh()
    assert sent() == ["max_age_exceeded"]
    assert (check(project), sent()) == (["max_age"], [])
    for command in (["status"], ["why", "quiet"], ["why", "v"]):
        output = project.run(*command)
        assert (output.status, "has not changed for 2 hours" in output.out) == (0, True)
    project.append("quiet", [{"m": 3}])
    assert (check(project), check(project), sent()) == ([], [], ["max_age_recovered"])


def test_a_missed_target_lag(project, sent):
    view = "CREATE MATERIALIZED VIEW v TBLPROPERTIES ('freshness.target_lag' = '1 ms') AS FROM t"
    project.write("v.sql", view)
    project.append("t", [{"n": 1}])
    project.refresh()
    project.append("t", [{"n": 2}])
    time.sleep(0.01)
    assert (check(project), check(project)) == (["target_lag"], ["target_lag"])
    assert sent() == ["lag_breached"]
    project.refresh()
    assert (sent(), check(project), sent()) == (["lag_recovered"], [], [])


@pytest.mark.parametrize(
    "definition",
    [
        f"STREAMING TABLE v {RULE} AS FROM STREAM t",
        f"MATERIALIZED VIEW v {RULE} REFRESH POLICY INCREMENTAL AS FROM t",
        f"MATERIALIZED VIEW v {RULE} REFRESH POLICY FULL AS FROM t",
    ],
)
def test_an_expectation_that_drops_a_whole_batch(project, sent, definition):
    def load(*values):
        project.append("t", [{"n": n} for n in values])
        project.refresh()
        return sent(), check(project)

    project.write("v.sql", f"CREATE {definition}")
    assert load(1, -1) == ([], [])
    assert load(-2, -3) == (["batch_dropped"], ["dropped_batch"])
    assert "positive dropped all 2 rows" in project.run("why", "v").out
    assert load(-4) == ([], ["dropped_batch"])
    assert load(2, -5) == (["batch_recovered"], [])


def test_check_fails_on_a_failed_refresh_and_not_on_a_stale_view(project):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 / n AS share FROM t")
    project.append("t", [{"n": 1}])
    project.refresh()
    project.append("t", [{"n": 0}])
    assert project.run("status", "--check").status == 0
    project.refresh(status=1)
    assert (project.run("status").status, project.run("status", "--check").status) == (0, 1)


def test_check_fails_while_a_source_is_missing(project):
    def causes():
        output = project.run("status", "--check")
        assert output.status == bool(output.err)
        return output.err.splitlines()[1:]

    project.write(
        "v.sql", "CREATE MATERIALIZED VIEW v AS FROM t; CREATE MATERIALIZED VIEW w AS FROM v"
    )
    missing = ["main.default.v cannot be refreshed: main.default.t does not exist yet."]
    assert causes() == missing
    project.append("t", [{"n": 1}])
    assert causes() == []
    project.refresh()
    project.sql("DROP TABLE t")
    assert causes() == missing

    project.write("v.sql", "CREATE STREAMING TABLE s AS FROM STREAM read_files('/Volumes/a/b/c')")
    assert causes() == [
        "main.default.s cannot be refreshed: no file has landed in /Volumes/a/b/c yet."
    ]
