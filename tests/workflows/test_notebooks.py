import json

import pytest

CELL = "\n# COMMAND ----------\n"


def notebook(key, path, *parents, **parameters):
    task = {"notebook_path": path, "base_parameters": parameters}
    return {
        "task_key": key,
        "notebook_task": task,
        "depends_on": [{"task_key": p} for p in parents],
    }


def test_the_three_formats_share_widgets_values_and_tables(project, define, run):
    project.write("shared.py", "greeting = 'héllo'")
    cells = [
        "# Databricks notebook source\n# MAGIC %md\n# MAGIC # It's a title",
        "# MAGIC %pip install nothing",
        "# MAGIC %run ./shared",
        "dbutils.widgets.text('who', 'nobody'); dbutils.widgets.text('unset', 'kept')",
        "# DBTITLE 1,Load\n# MAGIC %sql\n# MAGIC CREATE TABLE t AS SELECT :who AS a, :unset AS b",
        "dbutils.jobs.taskValues.set('said', [greeting]); dbutils.notebook.exit('early')",
        "raise RuntimeError",
    ]
    project.write("first.py", CELL.join(cells).replace("\n", "\r\n"))
    project.write(
        "second.sql",
        "-- Databricks notebook source\nCREATE WIDGET TEXT w DEFAULT 'x'\n"
        "-- COMMAND ----------\nINSERT INTO t VALUES (:said, :w)",
    )
    sources = [
        ["%sql\n", "SELECT count(*) + 40 AS n FROM t"],
        ["display(dbutils.jobs.taskValues.get('a', 'said'))"],
    ]
    project.write(
        "third.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": s} for s in sources]})
    )
    define(
        notebook("a", "first", who="task"),
        notebook("b", "second.sql", "a", said="{{tasks.a.values.said}}"),
        notebook("c", "third.ipynb", "b"),
        parameters=[{"name": "who", "default": "job"}],
    )
    result = run()
    assert project.rows("t") == [('["héllo"]', "x"), ("job", "kept")]
    assert result["tasks"][0]["message"] == "early"
    assert "[c] 42" in result["log"]
    assert "[c] ['héllo']" in result["log"]


def test_volumes_open_and_secrets_stay_out_of_the_log(project, define, run, monkeypatch):
    monkeypatch.setenv("FRESHNESS_SECRET_SHOP_KEY", "s3same")
    project.write("volumes/main/raw/in/a.txt", "A")
    project.write(
        "n.py",
        "import glob, pathlib, shutil; secret = dbutils.secrets.get('shop', 'key')\n"
        "assert glob.glob('/Volumes/main/raw/in/*') == ['/Volumes/main/raw/in/a.txt']\n"
        "shutil.copy('/Volumes/main/raw/in/a.txt', '/Volumes/main/raw/in/b.txt')\n"
        "dbutils.fs.mv('/Volumes/main/raw/in/b.txt', '/Volumes/main/raw/done/')\n"
        "print([f.name for f in dbutils.fs.ls('/Volumes/main/raw')], secret)"
        + CELL
        + "raise ValueError(pathlib.Path('/Volumes/main/raw/done/b.txt').read_text() + ' s3same')",
    )
    define(notebook("t", "n.py"))
    result = run(status=1)
    assert result["tasks"][0]["message"] == "n.py:7: ValueError: A [REDACTED]"
    assert "['done/', 'in/'] [REDACTED]" in result["log"]


def test_without_the_extra_spark_names_it(project, define, run):
    project.write("n.py", "import sys; sys.modules['pyspark'] = None\nspark.range(1)")
    define(notebook("t", "n.py"))
    assert "freshness-assets[spark]" in run(status=1)["message"]


SPARK = """
from pyspark.sql import SparkSession, functions as F

orders = spark.table("main.raw.orders")
assert spark.read.table("big").count() == 1
orders.groupBy("shop").agg(F.sum("n").alias("n")).write.saveAsTable("totals")
orders.where("n > 99").write.mode("overwrite").saveAsTable("none")
session = SparkSession.builder.getOrCreate()
more = session.read.csv("/Volumes/main/raw/in", schema="n BIGINT, shop STRING")
more.write.mode("append").saveAsTable("totals")
more.createOrReplaceTempView("more")
assert spark.sql("SELECT n FROM more WHERE n > :least", {"least": 1}).first().n == 7
spark.sql("INSERT INTO totals SELECT 'z', max(m.n + o.n) FROM more m CROSS JOIN main.raw.orders o")
assert spark.catalog.tableExists("totals") and not spark.catalog.tableExists("nothing")
display(spark.sql("SELECT sum(n) AS total FROM totals"))
orders.write.mode("overwrite").saveAsTable("stored")
"""


def test_spark_reads_and_writes_the_projects_tables(project, define, run):
    pytest.importorskip("pysail")
    project.append("main.raw.orders", [{"shop": "a", "n": 1}, {"shop": "a", "n": 2}])
    project.write("volumes/main/raw/in/more.csv", "7,b\n")
    project.write(
        "views.sql",
        "CREATE VIEW big AS SELECT * FROM main.raw.orders WHERE n > 1;"
        "CREATE MATERIALIZED VIEW stored AS SELECT 1 AS n",
    )
    project.write("n.py", SPARK)
    define(notebook("t", "n.py"))
    result = run(status=1)
    assert "n.py:16: " in result["message"] and "main.default.stored" in result["message"], result[
        "log"
    ]
    assert project.rows("totals") == [("a", 3), ("b", 7), ("z", 9)]
    assert project.rows("none") == []
    assert "|19   |" in result["log"]


def test_a_notebook_that_another_runs_keeps_its_time_out(project, define, run):
    project.write("slow.py", "import time\ntime.sleep(100)")
    project.write("main.py", "dbutils.notebook.run('slow', 0.1)")
    define({"task_key": "main", "notebook_task": {"notebook_path": "main.py"}})
    assert "slow ran for over 0.1 seconds" in run(status=1)["message"]
