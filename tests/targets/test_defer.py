"""Settings for each target, and a target that reads another's tables."""

import pytest

from freshness_assets.status.monitor import Monitor

SETTINGS = "targets: {dev: {warehouse: ./dev, defer: prod}}\ndefault_trigger: on_update\n"
DATASETS = """CREATE STREAMING TABLE paid AS SELECT * FROM STREAM orders WHERE amount > 0;
CREATE MATERIALIZED VIEW totals REFRESH POLICY INCREMENTAL
AS SELECT shop, sum(amount) AS total FROM paid GROUP BY shop;
CREATE MATERIALIZED VIEW best AS SELECT max(total) AS total FROM totals;"""
PROD = ("--target", "prod")


@pytest.fixture
def built(project):
    project.write("freshness.yml", SETTINGS)
    project.write("d.sql", DATASETS)
    project.append("orders", [{"shop": "a", "amount": 1}, {"shop": "b", "amount": 2}])
    project.refresh(*PROD)
    return project


def production(project):
    patterns = ("warehouse/**/*", "volumes/**/*", ".freshness/*.db*")
    paths = [path for pattern in patterns for path in project.root.glob(pattern)]
    return {path: path.stat().st_mtime_ns for path in paths}


def built_in_dev(project):
    return sorted(log.parent.name for log in project.root.glob("dev/*/*/*/_delta_log"))


def due(monitor):
    return [name.table for name in monitor.survey().to_run()]


def test_one_view_is_built_and_patched_on_productions_upstreams(built):
    built.write("d.sql", DATASETS.replace("sum(amount)", "sum(amount * 10)"))
    before = production(built)
    assert list(built.refresh("totals")) == built_in_dev(built) == ["totals"]
    assert built.sql("SELECT (FROM best), (SELECT max(total) FROM totals)") == [[2, 20]]
    assert [row[1] for row in built.sql("SHOW TABLES")] == ["best", "orders", "paid", "totals"]
    assert [built.run(command).status for command in ("status", "check", "verify")] == [0, 0, 0]
    assert built.sql("SELECT count(*) FROM system.freshness.refreshes") == [[1]]
    assert production(built) == before

    built.append("orders", [{"shop": "a", "amount": 5}])
    built.refresh("paid", *PROD)
    assert built.refresh("totals")["totals"]["strategy"] == "incremental"
    assert built.sql("SELECT max(total) FROM totals") == [[60]]
    built.refresh("paid+")
    assert built.sql("FROM best") == [[60]]
    assert built.rows("best") == [(2,)]


def test_triggers_build_only_what_differs_and_follow_productions_commits(built):
    assert due(Monitor(built.graph())) == []
    states = built.run("status", "--json").json["datasets"]
    assert {(state["state"], state["deferred_to"]) for state in states} == {("fresh", "prod")}
    built.write("d.sql", DATASETS.replace("sum(amount)", "sum(amount * 10)"))
    monitor = Monitor(built.graph())
    assert due(monitor) == ["totals"]
    built.refresh("totals")
    assert due(monitor) == ["best"]
    built.refresh("best")
    built.append("orders", [{"shop": "a", "amount": 5}])
    assert due(monitor) == []
    assert "prod's to refresh" in built.run("why", "paid").out
    built.refresh("paid", *PROD)
    assert monitor.has_news()
    assert due(monitor) == ["totals", "best"]


def test_no_statement_reaches_productions_tables(built):
    before, path = production(built), f"delta.`{built.path('orders')}`"
    for statement in (
        *("DELETE FROM orders", "DROP TABLE orders", "DROP TABLE paid", "VACUUM totals"),
        *(f"DELETE FROM {path}", f"CREATE TABLE {path.replace('orders', 'new')} (n INT)"),
    ):
        assert built.run("sql", statement).status == 1, statement
    built.sql("CREATE TABLE orders AS FROM orders; DELETE FROM orders WHERE shop = 'b'")
    built.refresh()
    assert built.sql("FROM best") == [[1]]
    assert production(built) == before


def test_dropping_a_schema_leaves_productions_definitions(built):
    built.run("sql", "CREATE MATERIALIZED VIEW other.v AS SELECT 1 AS n", *PROD)
    output = built.run("sql", "DROP SCHEMA other CASCADE")
    assert (output.status, '"dev" cannot change' in output.err) == (1, True)
    assert "main.other.v" in map(str, built.graph("prod").datasets)
    assert "main.default.orders" in built.run("sql", "DROP SCHEMA default CASCADE").err


NOTEBOOK = """
import os, pathlib, shutil
landed, frame = "/Volumes/main/raw/in", spark.table("orders")
if dbutils.widgets.get("target") == "dev":
    for number, change in enumerate([
        lambda: dbutils.fs.rm(landed, True),
        lambda: dbutils.fs.rm("warehouse/main/default/orders", True),
        lambda: dbutils.fs.mv(f"{landed}/a.csv", "dev/a.csv"),
        lambda: dbutils.fs.cp(f"{landed}/a.csv", f"{landed}/b.csv"),
        lambda: dbutils.fs.put(f"{landed}/b.csv", ""),
        lambda: open(f"{landed}/a.csv", "a"),
        lambda: pathlib.Path(landed, "a.csv").unlink(),
        lambda: os.rename(f"{landed}/a.csv", "a.csv"),
        lambda: shutil.rmtree(landed),
        lambda: frame.write.mode("append").json(landed),
        lambda: frame.write.format("delta").mode("append").save("warehouse/main/default/orders"),
        lambda: spark.sql(f"CREATE TABLE delta.`{landed}/t` (n INT)"),
    ]):
        try:
            change()
        except Exception as error:
            assert '"dev" only reads' in str(error), (number, error)
        else:
            raise AssertionError(number)
    dbutils.fs.put("/Volumes/main/raw/out/a.csv", open(f"{landed}/a.csv").read())
stream = spark.readStream.table("orders").writeStream.trigger(availableNow=True)
stream.option("checkpointLocation", "/Volumes/main/raw/c").toTable("copy").awaitTermination()
"""


def test_a_task_reads_productions_volumes_and_changes_nothing_there(built):
    pytest.importorskip("pyspark")
    own = "defer: prod, locations: {/Volumes/main/raw/out: ./dev_out}"
    built.write("freshness.yml", SETTINGS.replace("defer: prod", own))
    built.write("volumes/main/raw/in/a.csv", "n\n1\n")
    built.write("n.py", "# Databricks notebook source" + NOTEBOOK)
    built.write(
        "jobs.yml",
        "resources: {jobs: {j: {tasks: [{task_key: t, notebook_task: "
        "{notebook_path: n.py, base_parameters: {target: '${bundle.target}'}}}]}}}",
    )
    assert (output := built.run("run", "j", *PROD)).status == 0, output.err
    before = production(built)
    assert (output := built.run("run", "j")).status == 0, output.out + output.err
    assert production(built) == before
    assert (built.root / "dev_out/a.csv").read_text() == "n\n1\n"
    assert "copy" in built_in_dev(built)
    assert built.sql("SELECT count(*) FROM copy") == [[2]]


def test_tables_are_found_in_the_catalog_that_production_gives_them(project):
    project.write(
        "freshness.yml",
        "targets: {dev: {defer: prod}}\nwarehouse: wh/${bundle.target}\ncatalog: ${bundle.target}",
    )
    project.write("d.sql", DATASETS)
    project.run("sql", "CREATE TABLE orders AS SELECT 'a' AS shop, 4 AS amount", *PROD)
    project.refresh(*PROD)
    assert due(Monitor(project.graph())) == []
    project.refresh("best")
    assert project.sql("SELECT * FROM dev.default.best, dev.default.orders") == [[4, "a", 4]]
    assert (project.root / "wh/dev/dev/default/best").is_dir()


def test_a_shared_history_database_stays_productions(project):
    project.write("freshness.yml", SETTINGS + "history_url: postgresql://db/history")
    assert project.graph("prod").settings.history_url
    assert project.graph("dev").settings.history_url is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("warehouse: ./wh/${bundle.target}", "has no value"),
        ("warehouse: ./wh/${var.stage}", "is not declared"),
        ("tables: {'${stage}.a.b': ./x}", "refers to nothing"),
        ("python: ['${var.x}.py']", "every target"),
        ("targets: {dev: {defer: prod}}", "warehouse` of its own"),
        ("targets: {dev: {defer: prod, warehouse: warehouse/dev}}", "warehouse` of its own"),
        ("targets: {dev: {defer: prdo, warehouse: d}, prod: {}}", 'Did you mean "prod"'),
        ("targets: {dev: {defer: prod}, prod: {defer: dev}}", "cycle"),
        ("targets: {dev: {}, prod: {warehose: x}}", 'Did you mean "warehouse"'),
    ],
)
def test_wrong_settings_are_refused_with_their_line(project, settings, words):
    project.write("freshness.yml", settings)
    output = project.run("refresh")
    assert (output.status, "freshness.yml:1" in output.err) == (2, True)
    assert words in output.err
