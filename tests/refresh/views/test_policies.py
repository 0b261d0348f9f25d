import json
import shutil

import pyarrow.parquet
import pytest

VIEW = "CREATE MATERIALIZED VIEW v {} AS SELECT k, max(x) AS top FROM t GROUP BY k"


def numbers(start, stop):
    values = range(start, stop)
    return pyarrow.table({"k": [n % 7 for n in values], "x": values})


def build(project, policy="", rows=10, query=VIEW, **options):
    project.write("view.sql", query.format(policy and f"REFRESH POLICY {policy}"))
    project.append("t", numbers(0, rows), **options)
    assert project.refresh()["v"]["reason"] == "first build"


def refreshed(project, strategy):
    result = project.refresh()["v"]
    assert result["strategy"] == strategy, result
    project.verify()
    return result["reason"]


def test_auto_patches_a_small_change_and_says_why(project):
    build(project)
    project.append("t", numbers(10, 12))
    assert refreshed(project, "incremental") == (
        "2 rows added to main.default.t, where a recompute reads 12 rows"
    )
    project.delta("t").delete("x = 3")
    refreshed(project, "incremental")


@pytest.mark.parametrize(("policy", "strategy"), [("AUTO", "full"), ("INCREMENTAL", "incremental")])
def test_only_auto_weighs_a_rewrite_without_a_change_feed(project, policy, strategy):
    build(project, policy, rows=100_000)
    project.delta("t").delete("x % 1000 = 1")
    assert ("no change feed" in refreshed(project, strategy)) == (strategy == "full")


def test_a_change_feed_makes_the_same_delete_cheap(project):
    build(project, rows=100_000, configuration={"delta.enableChangeDataFeed": "true"})
    project.delta("t").delete("x % 1000 = 1")
    refreshed(project, "incremental")


def test_auto_recomputes_when_most_rows_changed(project):
    build(project, rows=1000)
    project.append("t", numbers(0, 1001), mode="overwrite")
    refreshed(project, "incremental")
    project.append("t", numbers(2000, 3000), mode="overwrite")
    assert "1,001 of the 1,001 rows of main.default.t changed" in refreshed(project, "full")


def test_auto_sees_how_far_a_small_table_reaches_through_a_join(project):
    project.append("rates", [{"k": k, "rate": 1} for k in range(7)])
    query = "CREATE MATERIALIZED VIEW v {} AS SELECT sum(x * rate) AS n FROM t JOIN rates USING (k)"
    build(project, rows=100_000, query=query)
    project.delta("rates").update({"rate": "2"}, predicate="k = 1")
    refreshed(project, "incremental")
    project.delta("rates").update({"rate": "3"})
    assert "7 of the 7 rows of main.default.rates changed" in refreshed(project, "full")


def test_full_keeps_no_state_and_can_be_left(project):
    build(project, "FULL")
    project.append("t", numbers(10, 12))
    assert "FULL" in refreshed(project, "full")
    assert not (project.path("v") / "_freshness" / "state").exists()
    project.write("view.sql", VIEW.format("REFRESH POLICY INCREMENTAL STRICT"))
    for start, strategy in ((12, "full"), (13, "incremental")):
        project.append("t", numbers(start, start + 1))
        refreshed(project, strategy)


def vacuum_history(project):
    project.delta("t").delete("x = 3")
    project.delta("t").vacuum(0, dry_run=False, enforce_retention_duration=False)


def add_a_column(project):
    project.append("t", [{"k": 1, "x": 50, "note": "new"}], schema_mode="merge")


def write_the_target(project):
    project.append("v", [{"k": 99, "top": 1}])


def restore_the_target(project):
    project.append("t", numbers(10, 12))
    project.refresh()
    project.delta("v").restore(0)


def lose_the_state(project):
    shutil.rmtree(project.path("v") / "_freshness" / "state")
    project.append("t", numbers(10, 12))


def damage_the_state(project):
    for file in (project.path("v") / "_freshness" / "state").iterdir():
        file.write_bytes(file.read_bytes()[:40])
    project.append("t", numbers(10, 12))


def swap_a_data_file(project):
    [file] = project.path("v").glob("*.parquet")
    pyarrow.parquet.write_table(pyarrow.table({"k": [0] * 7, "top": [0] * 7}), file)
    project.append("t", numbers(10, 12))


SETBACKS = [
    (vacuum_history, "vacuumed"),
    (add_a_column, "schema"),
    (write_the_target, "someone else wrote"),
    (restore_the_target, "RESTORE"),
    (lose_the_state, "missing"),
    (damage_the_state, "patching it failed"),
    (swap_a_data_file, "not in the table"),
]


@pytest.mark.parametrize(("setback", "reason"), SETBACKS)
def test_a_setback_leads_to_one_recompute(project, setback, reason):
    build(project, "INCREMENTAL")
    setback(project)
    assert reason in refreshed(project, "full")
    project.append("t", numbers(60, 62), schema_mode="merge")
    refreshed(project, "incremental")


@pytest.mark.parametrize(("setback", "reason"), SETBACKS[:3])
def test_strict_fails_instead_until_a_full_refresh(project, setback, reason):
    build(project, "INCREMENTAL STRICT")
    setback(project)
    before = project.rows("v")
    result = project.refresh(status=1)["v"]
    assert result["outcome"] == "failed"
    assert reason in result["reason"] and "--full" in result["reason"]
    assert project.rows("v") == before
    assert project.refresh("--full")["v"]["strategy"] == "full"
    project.verify()


def test_strict_allows_an_edit(project):
    build(project, "INCREMENTAL STRICT")
    project.write(
        "view.sql", VIEW.format("REFRESH POLICY INCREMENTAL STRICT").replace("max", "min")
    )
    assert "definition" in refreshed(project, "full")


@pytest.mark.parametrize("rows", [10, 150_000])
def test_a_recompute_that_changes_no_row_changes_no_file(project, rows):
    build(project, rows=rows, query="CREATE MATERIALIZED VIEW v {} AS SELECT * FROM t")
    files = sorted(project.path("v").glob("*.parquet"))
    assert project.refresh("--full")["v"]["outcome"] == "unchanged"
    assert sorted(project.path("v").glob("*.parquet")) == files
    project.delta("t").update({"x": "-1"}, predicate="x = 1")
    assert project.refresh("--full")["v"]["outcome"] == "refreshed"
    project.verify()


def test_changes_stay_small_down_a_cascade(project):
    project.write(
        "views.sql",
        """
        CREATE MATERIALIZED VIEW silver AS SELECT * FROM t WHERE x >= 0;
        CREATE MATERIALIZED VIEW gold AS SELECT k, sum(x) AS x FROM silver GROUP BY k;
        """,
    )
    project.append("t", numbers(0, 100_000), configuration={"delta.enableChangeDataFeed": "true"})
    project.refresh()
    project.delta("t").update({"x": "x + 1"}, predicate="x = 5")
    assert [result["strategy"] for result in project.refresh().values()] == ["incremental"] * 2
    project.verify()
    project.append("t", numbers(-2, 0))
    results = project.refresh()
    assert (results["silver"]["outcome"], results["gold"]["strategy"]) == ("unchanged", "none")


def test_state_of_a_newer_format_is_refused(project):
    build(project)
    [file] = (project.path("v") / "_freshness").glob("*.json")
    record = json.loads(file.read_text())
    record["state"]["format"] += 1
    file.write_text(json.dumps(record))
    copy = shutil.copytree(project.root, project.root.with_name("copy"))
    project = type(project)(copy, project.capsys)
    project.append("t", numbers(10, 12))
    assert "Upgrade" in project.refresh(status=1)["v"]["reason"]
