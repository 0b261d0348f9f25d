"""What makes a view due, and what does not."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from freshness_assets.status.monitor import Monitor

TOTALS = "CREATE MATERIALIZED VIEW totals AS SELECT shop, sum(amount) AS total FROM orders {} GROUP BY shop"  # noqa: E501


@pytest.fixture
def built(project):
    project.append("orders", [{"shop": "a", "amount": 5}, {"shop": "b", "amount": 9}])
    project.write("views.sql", TOTALS.format(""))
    first = project.refresh()["totals"]
    assert (first["outcome"], first["strategy"]) == ("refreshed", "full")
    return project


def warehouse_files(project):
    return {p: p.stat().st_mtime_ns for p in (project.root / "warehouse").rglob("*")}


def assert_idle(project):
    before = warehouse_files(project)
    result = project.refresh()["totals"]
    assert (result["outcome"], result["strategy"]) == ("unchanged", "none")
    assert warehouse_files(project) == before


def test_the_first_build_is_one_commit_with_sparks_types(built):
    table = built.delta("totals")
    assert table.version() == 0
    assert [(f.name, f.type.type) for f in table.schema().fields] == [
        ("shop", "string"),
        ("total", "long"),
    ]
    assert built.rows("totals") == [("a", 5), ("b", 9)]


def test_an_idle_refresh_writes_nothing(built):
    assert_idle(built)


def test_reformatting_and_a_new_trigger_recompute_nothing(built):
    built.write(
        "views.sql",
        "create materialized view TOTALS trigger on update as -- by shop\n"
        "select shop,\n  SUM( amount ) as total\nfrom orders /* all */ group by shop;",
    )
    assert_idle(built)


def test_an_edited_query_is_rebuilt_once(built):
    built.write("views.sql", TOTALS.format("WHERE amount > 6"))
    result = built.refresh()["totals"]
    assert (result["strategy"], built.rows("totals")) == ("full", [("b", 9)])
    assert "definition changed" in result["reason"]
    assert_idle(built)


def test_an_edited_plain_view_rebuilds_what_reads_it(project):
    project.append("orders", [{"amount": 5}, {"amount": 9}])
    text = "CREATE VIEW big AS SELECT * FROM orders WHERE amount > {};"
    project.write("count.sql", "CREATE MATERIALIZED VIEW n AS SELECT count(*) AS n FROM big")
    for limit, expected in ((1, 2), (6, 1)):
        project.write("big.sql", text.format(limit))
        project.refresh()
        assert project.rows("n") == [(expected,)]


def test_an_edited_comment_reaches_the_table_without_a_recompute(built):
    built.write("views.sql", TOTALS.format("").replace(" AS ", " COMMENT 'By shop.' AS ", 1))
    result = built.refresh()["totals"]
    assert (result["outcome"], result["strategy"]) == ("unchanged", "none")
    assert built.delta("totals").metadata().description == "By shop."
    assert_idle(built)


def test_a_recreated_source_is_recomputed_though_its_version_is_the_same(built):
    shutil.rmtree(built.path("orders"))
    built.append("orders", [{"shop": "z", "amount": 1}])
    assert "recreated" in built.refresh()["totals"]["reason"]
    assert built.rows("totals") == [("z", 1)]


def test_compaction_and_vacuum_of_a_source_make_nothing_due(built):
    built.append("orders", [{"shop": "a", "amount": 1}])
    built.refresh()
    built.delta("orders").optimize.compact()
    built.delta("orders").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert_idle(built)
    built.verify()


@pytest.mark.parametrize("tamper", ["append", "delete", "restore"])
def test_an_outside_write_to_a_view_is_noticed_and_undone(built, tamper):
    built.append("orders", [{"shop": "a", "amount": 1}])
    built.refresh()
    if tamper == "append":
        built.append("totals", [{"shop": "x", "total": 1}])
    elif tamper == "delete":
        built.delta("totals").delete("shop = 'b'")
    else:
        built.delta("totals").restore(0)
    assert built.run("verify").status == 1
    assert "someone else" in built.refresh()["totals"]["reason"]
    assert built.rows("totals") == [("a", 6), ("b", 9)]


def test_the_record_survives_compaction_and_log_clean_up_of_the_view(built):
    table = built.delta("totals")
    table.alter.set_table_properties({"delta.logRetentionDuration": "interval 0 seconds"})
    table.create_checkpoint()
    table.cleanup_metadata()
    assert not (built.path("totals") / "_delta_log" / f"{0:020}.json").exists()
    assert_idle(built)


def test_a_lost_record_leads_to_a_recompute(built, tmp_path):
    moved = type(built)(shutil.copytree(built.root, tmp_path / "copy"), built.capsys)
    shutil.rmtree(moved.path("totals") / "_freshness")
    assert "record" in moved.refresh()["totals"]["reason"]
    assert moved.rows("totals") == [("a", 5), ("b", 9)]


def test_a_newer_record_format_is_refused(built, tmp_path):
    moved = type(built)(shutil.copytree(built.root, tmp_path / "copy"), built.capsys)
    [record] = (moved.path("totals") / "_freshness").glob("*.json")
    record.write_text(record.read_text().replace('"format": 2', '"format": 3'))
    assert "Upgrade" in moved.refresh(status=1)["totals"]["reason"]


def test_moving_the_project_and_deleting_its_state_recompute_nothing(built, tmp_path):
    shutil.rmtree(built.root / ".freshness")
    assert_idle(type(built)(built.root.rename(tmp_path / "moved"), built.capsys))


def test_someone_elses_table_is_not_replaced_unasked(project):
    project.append("orders", [{"id": 1}])
    project.write("views.sql", "CREATE MATERIALIZED VIEW orders AS SELECT 2L AS id")
    assert "--full" in project.refresh(status=1)["orders"]["reason"]
    assert "--full" in project.refresh("--full", status=1)["orders"]["reason"]
    assert "did not write" in project.run("check", "--json").json["problems"][0]["message"]
    assert project.rows("orders") == [(1,)]
    project.refresh("--full", "orders")
    assert project.run("check", "--json").json["problems"] == []
    assert project.rows("orders") == [(2,)]


def test_a_change_that_alters_no_row_wakes_nothing_below(project):
    project.append("orders", [{"amount": 5}])
    project.write(
        "views.sql",
        "CREATE MATERIALIZED VIEW big AS SELECT * FROM orders WHERE amount > 3;"
        "CREATE MATERIALIZED VIEW n AS SELECT count(*) AS n FROM big",
    )
    project.refresh()
    project.append("orders", [{"amount": 1}])
    results = project.refresh()
    assert (results["big"]["outcome"], results["n"]["strategy"]) == ("unchanged", "none")
    assert project.delta("n").version() == 0


@pytest.mark.parametrize(
    ("query", "due"),
    [
        ("SELECT id FROM orders WHERE DATE'2020-01-01' < current_date()", True),
        ("SELECT id FROM (SELECT id, now() AS at FROM orders) WHERE at > '2020-01-01'", True),
        ("SELECT id FROM orders WHERE TIMESTAMP'2020-01-01' < (SELECT now())", True),
        ("SELECT id, current_timestamp() AS loaded_at FROM orders", False),
    ],
)
def test_a_view_that_reads_the_clock_is_due_at_midnight(project, query, due):
    project.append("orders", [{"id": 1}])
    project.write("views.sql", f"CREATE MATERIALIZED VIEW today TRIGGER ON UPDATE AS {query}")
    project.refresh()
    monitor = Monitor(project.graph())
    assert monitor.survey().to_run() == []
    assert bool(monitor.survey(datetime.now(UTC) + timedelta(days=1)).to_run()) is due


def test_a_timestamp_keeps_its_instant_on_a_host_outside_utc(project, monkeypatch, request):
    import time

    request.addfinalizer(time.tzset)
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    request.addfinalizer(monkeypatch.undo)
    time.tzset()
    project.write(
        "views.sql",
        "CREATE MATERIALIZED VIEW t AS SELECT to_timestamp('2024-01-31 10:00:00') AS at",
    )
    project.refresh()
    assert project.delta("t").schema().fields[0].type.type == "timestamp"
    assert project.rows("t") == [(datetime(2024, 1, 31, 10, tzinfo=UTC),)]
