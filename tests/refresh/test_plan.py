import pytest

from freshness_assets.status.monitor import Monitor

LAYERS = """
CREATE MATERIALIZED VIEW paid AS SELECT {paid} FROM orders WHERE amount > {least};
CREATE MATERIALIZED VIEW wide AS SELECT * FROM paid;
CREATE MATERIALIZED VIEW totals AS SELECT shop, sum({summed}) AS total FROM wide GROUP BY shop;
CREATE MATERIALIZED VIEW apart AS SELECT count(*) AS n FROM orders;
"""


def define(project, paid="shop, amount", least=0, summed="amount"):
    project.write("layers.sql", LAYERS.format(paid=paid, least=least, summed=summed))


def files(project):
    found = (path for path in project.root.rglob("*") if not path.name.endswith(("-shm", "-wal")))
    return {path: path.stat().st_mtime_ns for path in found}


def plan(project, *arguments, status=0):
    """The entries by table. No plan may write anything."""
    before = files(project)
    output = project.run("plan", "--json", *arguments)
    assert (output.status, files(project)) == (status, before), output.out + output.err
    return {entry["name"].split(".")[-1]: entry for entry in output.json["datasets"]}


def summary(planned):
    return {name: (e["action"], e["rows_added"], e["rows_removed"]) for name, e in planned.items()}


@pytest.fixture
def built(project):
    rows = [("x", 2), ("x", 3), ("y", 1), ("z", 7)]
    project.append("orders", [{"shop": shop, "amount": amount} for shop, amount in rows])
    define(project)
    assert summary(plan(project, "--diff"))["totals"] == ("full", 3, 0)
    project.refresh()
    return project


def test_an_edit_is_followed_downstream_by_plan_explain_and_status(built):
    assert {entry["action"] for entry in plan(built).values()} == {"none"}
    define(built, least=2)
    planned = plan(built)
    assert planned["totals"] == {
        "name": "main.default.totals",
        "action": "incremental",
        "reason": "main.default.wide changes first",
        "rows_added": None,
        "rows_removed": None,
    }
    assert list(plan(built, "paid")) == ["paid", "wide", "totals"]
    coming = built.run("explain", "totals", "--json").json["next"]
    assert (coming["action"], coming["reason"]) == ("incremental", planned["totals"]["reason"])
    for entry in built.run("status", "--json").json["datasets"]:
        ours = planned[entry["name"].split(".")[-1]]
        said = entry["plan"] or {"action": "none", "reason": "no source has changed"}
        assert said.items() <= ours.items()
    assert summary(plan(built, "--diff")) == {
        "apart": ("none", 0, 0),
        "paid": ("full", 0, 2),
        "wide": ("incremental", 0, 2),
        "totals": ("incremental", 1, 2),
    }
    shown = built.run("plan", "totals", "--diff").out
    assert "- {shop: x, total: 5}" in shown and "+ {shop: x, total: 3}" in shown
    built.refresh()
    assert built.rows("totals") == [("x", 3), ("z", 7)]


def test_a_diff_stops_where_the_rows_come_out_the_same(built):
    define(built, least=-5)
    assert summary(plan(built, "paid+", "--diff")) == {
        "paid": ("full", 0, 0),
        "wide": ("none", 0, 0),
        "totals": ("none", 0, 0),
    }


def test_schema_changes_are_shown(built):
    define(built, paid="shop, amount * 1.5D AS amount, 1 AS one")
    planned = plan(built)
    assert "column one (int) is added" in planned["wide"]["reason"]
    assert "column total changes from bigint to double" in planned["totals"]["reason"]
    assert summary(plan(built, "--diff"))["totals"] == ("full", 3, 3)


def test_an_edit_that_breaks_a_reader_is_not_committed_unless_told(built):
    define(built, paid="shop, amount AS value")
    planned = plan(built, status=2)
    assert "would break main.default.totals" in planned["paid"]["reason"]
    assert "column amount (bigint) is removed" in planned["paid"]["reason"]
    assert plan(built, "--allow-breaking", status=2)["totals"]["action"] == "fail"
    assert "would break main.default.totals" in built.run("status").out
    for arguments in ([], ["paid", "--full"]):
        assert "main.default.totals" in built.refresh(*arguments, status=2)["paid"]["reason"]
    assert built.delta("paid").version() == 0
    built.refresh("paid", "--allow-breaking")
    assert built.delta("paid").version() == 1


def test_a_reader_that_is_edited_too_or_wrong_by_itself_holds_nothing_back(built):
    define(built, paid="shop, amount AS value", summed="value")
    assert plan(built, "--diff")["totals"]["rows_added"] == 0
    assert built.run("explain", "totals").status == 0
    built.refresh()
    define(built, paid="shop, amount AS value, 1 AS one", summed="vlaue")
    assert built.refresh(status=2)["paid"]["outcome"] == "refreshed"


def test_a_server_tries_again_soon_once_the_reader_is_mended(built):
    define(built, paid="shop, amount AS value")
    monitor, paid = Monitor(built.graph()), built.graph().resolve("paid")
    built.refresh(status=2)
    assert not monitor.survey().facts[paid].failure.inputs_changed
    define(built, paid="shop, amount AS value", summed="value")
    assert Monitor(built.graph()).survey().facts[paid].failure.inputs_changed


def test_a_new_comment_touches_no_reader(built):
    path = built.root / "layers.sql"
    path.write_text(path.read_text().replace("paid AS", "paid COMMENT 'c' AS"))
    assert [(n, e["action"]) for n, e in plan(built, "paid").items()] == [("paid", "describe")]
    states = built.run("status", "--json").json["datasets"]
    assert [each["name"] for each in states if each["state"] != "fresh"] == ["main.default.paid"]


def test_two_edits_that_each_break_a_reader(project):
    text = """CREATE MATERIALIZED VIEW a AS SELECT 1 AS {};
        CREATE MATERIALIZED VIEW b AS SELECT 1 AS {};
        CREATE MATERIALIZED VIEW c AS SELECT x, y FROM a, b"""
    project.write("v.sql", text.format("x", "y"))
    project.refresh()
    project.write("v.sql", text.format("p", "q"))
    assert [done["outcome"] for done in project.refresh(status=2).values()][:2] == ["failed"] * 2


STREAMS = """
CREATE STREAMING TABLE events TBLPROPERTIES ('freshness.settle_seconds' = '0')
AS SELECT id, {} AS n, seq FROM STREAM read_files('/Volumes/a/b/c/', format => 'csv');
CREATE STREAMING TABLE latest;
CREATE FLOW f AS AUTO CDC INTO latest FROM STREAM(events) KEYS (id) SEQUENCE BY seq;
CREATE STREAMING TABLE sums AS SELECT {} AS k, sum(n) AS n FROM STREAM(events) GROUP BY ALL;
"""


def test_streams_and_auto_cdc(project):
    project.write("s.sql", STREAMS.format("n", "id"))
    project.write("volumes/a/b/c/1.csv", "id,n,seq\n1,10,1\n2,20,1\n")
    project.refresh()
    project.write("s.sql", STREAMS.format("n * 100", "id"))
    project.write("volumes/a/b/c/2.csv", "id,n,seq\n1,11,2\n2,21,0\n")
    assert "old rows keep the old logic" in plan(project)["events"]["reason"]
    assert "old rows keep the old logic" in project.run("why", "events").out
    assert summary(plan(project, "--diff")) == {
        "events": ("incremental", 2, 0),
        "latest": ("incremental", 1, 1),
        "sums": ("incremental", 2, 2),
    }
    project.refresh()
    assert project.rows("latest") == [(1, 1100, 2), (2, 20, 1)]
    project.write("s.sql", STREAMS.format("n * 100", "seq"))
    assert "cannot carry its earlier rows over" in plan(project, status=2)["sums"]["reason"]


def test_an_edit_that_would_stop_a_stream(built):
    built.write("s.sql", "CREATE STREAMING TABLE copy AS FROM STREAM(paid)")
    built.refresh()
    define(built, least=2)
    assert "would break main.default.copy" in plan(built, status=2)["paid"]["reason"]
    assert built.refresh(status=2)["paid"]["outcome"] == "failed"
    built.refresh("--full", "--allow-data-loss")


def test_polars_views(built):
    text = """
from freshness_assets.jobs import materialized_view
import polars as pl

@materialized_view(inputs=["paid"])
def doubled(paid):
    return paid.select("shop", {}=pl.col("amount") * 2)
"""
    built.write("freshness.yml", "python: [views.py]")
    built.write("views.py", text.format("twice"))
    built.write("top.sql", "CREATE MATERIALIZED VIEW top AS SELECT max(twice) AS m FROM doubled")
    built.refresh()
    define(built, least=2)
    assert summary(plan(built, "--diff"))["doubled"] == ("full", 0, 2)
    define(built, paid="shop, amount AS value", summed="value")
    assert "would break main.default.doubled" in plan(built, status=2)["paid"]["reason"]
    define(built)
    built.write("views.py", text.format("renamed"))
    assert "would break main.default.top" in plan(built, status=2)["doubled"]["reason"]


def test_a_table_that_is_left_behind(built):
    built.write("layers.sql", "CREATE MATERIALIZED VIEW wide AS SELECT * FROM paid")
    planned = plan(built)
    assert [n for n, e in planned.items() if e["action"] == "left_behind"] == [
        "apart",
        "paid",
        "totals",
    ]
    assert "still read by main.default.wide" in planned["paid"]["reason"]
    built.sql("DROP TABLE apart")
    left = built.run("status", "--json").json["left_behind"]
    assert left == ["main.default.paid", "main.default.totals"]


def test_a_target_that_defers_is_compared_with_the_other(built):
    built.write("freshness.yml", "targets: {dev: {warehouse: ./dev, defer: prod}}")
    define(built, summed="least(amount, 5)")
    assert summary(plan(built, "totals", "--diff")) == {"totals": ("full", 1, 1)}


@pytest.mark.parametrize(
    ("change", "action"),
    [
        ("DELETE FROM s", "fail"),
        ("DROP TABLE s; CREATE TABLE s AS SELECT 2 AS id, 2 AS x", "fail"),
        ("ALTER TABLE s DROP COLUMN id", "fail"),
        ("ALTER TABLE s DROP COLUMN x", "incremental"),
    ],
)
def test_a_stream_that_its_source_will_stop_is_planned_to_fail(project, change, action):
    project.write("t.sql", "CREATE STREAMING TABLE t AS SELECT id FROM STREAM s")
    project.sql("CREATE TABLE s AS SELECT 1 AS id, 1 AS x")
    project.refresh()
    project.sql(change)
    planned = project.run("plan", "--json")
    assert planned.json["datasets"][0]["action"] == action
    assert planned.status == project.run("refresh").status


@pytest.mark.parametrize(
    ("change", "action"), [("DELETE FROM s", "fail"), ("INSERT INTO s VALUES (2)", "incremental")]
)
def test_a_stream_of_a_view_is_planned_on_the_views_next_rows(project, change, action):
    project.sql("CREATE TABLE s AS SELECT 1 AS id")
    views = "CREATE MATERIALIZED VIEW a AS FROM s; CREATE MATERIALIZED VIEW b AS FROM a"
    project.write("t.sql", f"{views}; CREATE STREAMING TABLE t AS FROM STREAM b")
    project.refresh()
    project.sql(change)
    assert plan(project, status=int(action == "fail"))["t"]["action"] == action
