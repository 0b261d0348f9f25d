import pytest

from freshness_assets import Project, RefreshError


def define(project, constraints, properties=""):
    project.write(
        "views.sql",
        f"CREATE MATERIALIZED VIEW clean ({constraints}) {properties} REFRESH POLICY INCREMENTAL\n"
        "AS SELECT id, amount FROM orders;\n"
        "CREATE MATERIALIZED VIEW total AS SELECT sum(amount) AS total FROM clean;\n"
        "CREATE MATERIALIZED VIEW other AS SELECT count(*) AS n FROM orders",
    )


def orders(project, *amounts):
    rows = [{"id": 1, "amount": amount} for amount in amounts]
    project.append("orders", rows)


def counts(result):
    return [(e["name"], e["action"], e["passed"], e["failed"]) for e in result["expectations"]]


def test_only_true_passes_and_only_drop_removes(project):
    orders(project, 5, -1, None, 200)
    define(
        project,
        "CONSTRAINT positive EXPECT (amount > 0) ON VIOLATION DROP ROW,"
        "CONSTRAINT small EXPECT (amount < 100)",
    )
    assert counts(project.refresh()["clean"]) == [
        ("positive", "drop", 2, 2),
        ("small", "warn", 2, 2),
    ]
    assert project.rows("clean") == [(1, 5), (1, 200)]
    project.verify()


def test_counts_and_samples_cover_the_whole_view_through_small_changes(project):
    orders(project, 5, -1)
    define(project, "CONSTRAINT positive EXPECT (amount > 0) ON VIOLATION DROP ROW")
    project.refresh()
    orders(project, 7, -2)
    assert counts(project.refresh()["clean"]) == [("positive", "drop", 2, 2)]
    project.delta("orders").delete("amount = -1")
    [result] = Project.load(project.root).refresh("clean")
    assert (result.strategy, result.outcome) == ("incremental", "unchanged")
    assert result.expectations[0].failed == 1
    assert result.expectations[0].samples == ({"id": "1", "amount": "-2"},)


def test_a_failed_update_leaves_the_table_and_holds_back_only_what_reads_it(project):
    orders(project, 5)
    define(project, "CONSTRAINT positive EXPECT (amount > 0) ON VIOLATION FAIL UPDATE")
    project.refresh()
    orders(project, 7, -1)
    results = project.refresh(status=1)
    assert {name: r["outcome"] for name, r in results.items()} == {
        "clean": "failed",
        "total": "skipped",
        "other": "refreshed",
    }
    assert "views.sql:1" in results["clean"]["reason"] and '"-1"' in results["clean"]["reason"]
    assert counts(results["clean"]) == [("positive", "fail", 2, 1)]
    assert (project.rows("clean"), project.delta("clean").version()) == ([(1, 5)], 0)
    with pytest.raises(RefreshError, match="positive"):
        Project.load(project.root).refresh()

    project.delta("orders").delete("amount < 0")
    project.refresh()
    assert project.rows("total") == [(12,)]


def test_not_null_fails_the_update_unless_the_row_is_dropped(project):
    orders(project, 5, None)
    define(project, "id BIGINT, amount BIGINT NOT NULL")
    assert "NOT NULL" in project.refresh(status=1)["clean"]["reason"]
    define(
        project,
        "id BIGINT, amount BIGINT NOT NULL, CONSTRAINT c EXPECT (amount > 0) ON VIOLATION DROP ROW",
    )
    project.refresh()
    assert project.rows("clean") == [(1, 5)]


def test_dropped_rows_are_kept_with_their_constraints_and_follow_the_source(project):
    from freshness_assets.definitions.names import TableName
    from freshness_assets.refresh.connection import open_engine
    from freshness_assets.refresh.dropped import dropped_rows
    from freshness_assets.tables.warehouse import Warehouse

    def dropped():
        settings = project.graph().settings
        table = Warehouse.of(settings).require(TableName.parse("clean"))
        with open_engine(settings) as engine:
            return sorted(engine.execute(dropped_rows(engine, table)).fetchall())

    orders(project, 5, -1, -2)
    define(
        project,
        "CONSTRAINT positive EXPECT (amount > 0) ON VIOLATION DROP ROW,"
        "CONSTRAINT odd EXPECT (amount % 2 <> 0) ON VIOLATION DROP ROW",
        "TBLPROPERTIES ('freshness.keep_dropped_rows' = 'true')",
    )
    project.refresh()
    assert dropped() == [(1, -2, ["positive", "odd"]), (1, -1, ["positive"])]
    project.delta("orders").delete("amount = -2")
    for _ in range(34):
        orders(project, -1)
        project.refresh("clean")
    assert dropped() == [(1, -1, ["positive"])] * 35


def test_an_expectation_must_be_a_condition(project):
    orders(project, 5)
    define(project, "CONSTRAINT c EXPECT (amount)")
    assert "not a condition" in project.refresh(status=2)["clean"]["reason"]
