"""Loading a pipeline's Python: what it may import, how it fails, and what counts as an edit."""

import json
import sys

from freshness_assets.loading.discovery import definition_stamp
from freshness_assets.refresh.hashes import definition_hash

GOOD = "dlt.table(lambda: spark.range(2), name='good')"
NOTEBOOK = """\
# Databricks notebook source
# MAGIC %pip install nothing

# COMMAND ----------

# MAGIC %run ../shared/setup

# COMMAND ----------

from pyspark import pipelines as dp
from pyspark.sql.functions import *
from rules import LEAST
spark.udf.register("shout", lambda text: text.upper() + SUFFIX)

@dp.expect_or_drop("enough", f"n >= {LEAST}")
@dp.table(table_properties={"freshness.trigger": "ON UPDATE"}, schema="n LONG, k STRING")
def counts():
    return spark.read.table("loud").groupBy("k").agg(countDistinct("v").alias("n"))
"""


def problems(project):
    return {str(p.origin): p.message for p in project.graph().problems if p.severity == "error"}


def hashes(project):
    graph = project.graph()
    assert not graph.broken
    return {name.table: definition_hash(graph, name) for name in graph.order}


def test_notebooks_modules_and_sql_make_one_pipeline(project, code):
    project.write("src/notebook.py", NOTEBOOK)
    project.write("shared/setup.py", "SUFFIX = '!'")
    project.write("lib/rules.py", "LEAST = int(spark.conf.get('least'))")
    project.write("src/loud.sql", "CREATE MATERIALIZED VIEW loud AS SELECT shout(k) k, v FROM t")
    cell = {"cell_type": "code", "source": ["import dlt\n", GOOD]}
    project.write("src/other.ipynb", json.dumps({"cells": [cell]}, indent=1))
    project.append("t", [{"k": "a", "v": 1}, {"k": "a", "v": 2}, {"k": "b", "v": 1}])
    results = project.refresh()
    assert (project.rows("counts"), project.rows("good")) == ([(2, "A!")], [(0,), (1,)])
    assert "enough" in json.dumps(results["counts"])
    assert "loud.v" in project.run("lineage", "counts.n").out
    assert "defined in Python" in project.run("sql", "DROP MATERIALIZED VIEW counts").err
    assert project.graph().datasets[project.graph().resolve("counts")].trigger
    project.verify()


def test_a_file_that_raises_hangs_or_exits_fails_only_itself(project, code, monkeypatch):
    monkeypatch.setenv("FRESHNESS_PYTHON_TIMEOUT", "2")
    code(GOOD)
    code("def inner():\n    return 1 / 0\ndlt.create_streaming_table('lost')\ninner()", "src/a.py")
    code("import sys; sys.exit(0)", "src/b.py")
    code("import time\ntime.sleep(600)", "src/c.py")
    code("import os; os._exit(0)", "src/d.py")
    code("def (", "src/e.py")
    found = problems(project)
    assert found.keys() == {"src/a.py:4", "src/b.py:3", "src/c.py:4", "src/d.py:1", "src/e.py:3"}
    assert "src/a.py:6, in <module>: inner()" in found["src/a.py:4"]
    assert "still running after 2 seconds" in found["src/c.py:4"]
    (project.root / "src/c.py").unlink()
    (project.root / "src/d.py").unlink()
    graph = project.graph()
    assert [[name.table for name in names] for names in (graph.order, graph.broken)] == [
        ["good"],
        ["lost"],
    ]


def test_what_is_not_supported_is_refused_by_name_at_its_line(project, code):
    code("""
        source = spark.readStream.format("kinesis").load()
        dlt.table(lambda: source, name="a")
        @dlt.table
        def b():
            return (spark.range(1)
                .describe())
        dlt.table(lambda: spark.range(1).rdd, name="c")
        dlt.table(lambda: spark.range(1).write.saveAsTable("x"), name="d")
        dlt.table(lambda: None, name="e")
        dlt.table(lambda: spark.range(1).select(F.sentences("id")), name="f")
        dlt.table(lambda: spark.range(1).select("idd"), name="g")
        dlt.table(lambda: spark.conf.get("leest"), name="h")
        dlt.view(lambda: spark.range(1), name="i")
        dlt.table(lambda: spark.range(1), "j", table_properties={"freshness.trigger": "ON UPDATE"})
    """)
    engine = "TBLPROPERTIES ('freshness.engine' = 'big')"
    project.write("src/sent.sql", f"CREATE MATERIALIZED VIEW sent {engine} AS FROM i")
    output = project.run("check", "--databricks")
    for words in (
        *('p.py:3: The source "kinesis"', "p.py:8: describe is not", "p.py:9: ", "p.py:10: write"),
        *("p.py:11: This function must return", "p.py:12: The function sentences"),
        *('p.py:13: There is no column "idd"', 'Did you mean "least"?'),
        *("p.py:16: Databricks stores the property freshness.trigger", "is written in Python"),
    ):
        assert words in output.out + output.err
    assert output.status == 2


def test_only_a_change_of_meaning_changes_a_definition(project, code):
    source = """
        from rules import scaled
        @F.udf("long")
        def twice(n):{comment}
            return scaled({spaces}n)
        @dlt.table
        def with_udf():
            return spark.range(3).select(twice("id").alias("n"))
        @dlt.table
        def plain():{comment}
            {unused}
            ids = spark.range({spaces}3)
            return ids.select(ids.id, F.rand().alias("r"), F.transform(F.array("id"), lambda x: x))
        @dlt.table
        def asking():{comment}
            return spark.range(3).toDF(*spark.range({spaces}1).columns)
    """
    project.write("lib/rules.py", "FACTOR = 2\ndef scaled(n): return n * FACTOR")
    code(source.format(comment="", spaces="", unused=""))
    before, stamp = hashes(project), definition_stamp(project.root)
    unused = "spark.range(1).select(F.transform('a', lambda x: x))"
    code(
        "\n        # Remarks."
        + source.format(comment=" # Why.", spaces="\n" + " " * 20, unused=unused)
    )
    project.write(
        "lib/rules.py", "FACTOR = 2\n\n\ndef scaled(n):\n    'Doubles.'\n    return (n * FACTOR)"
    )
    assert hashes(project) == before
    assert stamp != (stamp := definition_stamp(project.root))
    project.write("lib/rules.py", "FACTOR = 3\ndef scaled(n): return n * FACTOR")
    assert stamp != definition_stamp(project.root)
    assert [name for name, now in hashes(project).items() if now != before[name]] == ["with_udf"]


def test_a_file_that_the_code_reads_is_watched_but_a_load_alone_changes_nothing(project, code):
    project.write("names.txt", "a")
    code("dlt.table(lambda: spark.range(1), name=open('../names.txt').read())")
    stamp = definition_stamp(project.root)
    assert list(hashes(project)) == ["a"] and stamp == definition_stamp(project.root)
    project.write("names.txt", "bc")
    assert stamp != definition_stamp(project.root)


def test_a_secret_is_used_and_never_shown_or_stored(project, code, monkeypatch):
    monkeypatch.setenv("FRESHNESS_SECRET_SHOP_SALT", secret := "hunter2-salt")
    code("""
        salt = dbutils.secrets.get("shop", "salt")
        print("salt", salt)
        @dlt.table(comment=salt, table_properties={"salt": salt})
        @dlt.expect("kept", f"h != '{salt}'")
        def hashed():
            rows = dlt.read_stream("t").groupBy(F.md5(F.concat("k", F.lit(salt))).alias("h"))
            return rows.count()
        dlt.table(lambda: spark.sql(f"SELECT length('{salt}') AS n FROM t"), name="sized")
        dlt.table(lambda: spark.sql(f"SELECT length('{salt}') FROM t"), name="unnamed")
        dlt.table(lambda: spark.table("t").select(F.lit(salt).cast("int").alias("n")), name="cast")
        dlt.table(lambda: spark.table("t").select(F.udf(lambda: int(salt))().alias("n")), name="u")
        dlt.table(lambda: spark.read.json(f"/Volumes/{salt}/b/c"), name="path")
    """)
    project.append("t", [{"k": "a"}])
    commands = [("refresh",), ("check",), ("explain", "sized"), ("why", "cast"), ("status",)]
    commands += [("sql", "DESCRIBE EXTENDED hashed"), ("explain", "sized", "--sql")]
    shown = "".join(o.out + o.err for o in (project.run(*command) for command in commands))
    assert secret not in shown and "salt [REDACTED]" in shown and "ValueError" in shown
    assert project.rows("sized") == [(len(secret),)] and len(project.rows("hashed")) == 1
    files = [path for path in project.root.rglob("*") if path.is_file()]
    assert [path for path in files if secret.encode() in path.read_bytes()] == []


def test_without_the_extra_the_error_gives_the_command(project, code, monkeypatch):
    code(GOOD)
    project.write("src/one.sql", "CREATE MATERIALIZED VIEW one AS SELECT 1 AS n")
    monkeypatch.setitem(sys.modules, "pyspark", None)
    assert 'pip install "freshness-assets[spark]"' in problems(project)["src/p.py:1"]
    assert [name.table for name in project.graph().order] == ["one"]


def test_a_secret_is_blanked_however_it_is_escaped(project, code, monkeypatch):
    monkeypatch.setenv("FRESHNESS_SECRET_SHOP_USER", "hunter2")
    monkeypatch.setenv("FRESHNESS_SECRET_SHOP_KEY", "hunter2 it's\\sesame\nsecond-sesame/é\n")
    code("""
        import json, urllib.parse
        key = dbutils.secrets.get("shop", "key")
        print([key], key.encode(), json.dumps(key), urllib.parse.quote_plus(key))
        dlt.table(lambda: {}[key], name="traceback")
        dlt.table(lambda: spark.range(1).select(F.udf(lambda: {}[key])().alias("n")), name="udf")
        dlt.table(lambda: spark.range(1).select(F.lit(key).cast("int").alias("n")), name="cast")
        dlt.table(lambda: spark.range(1).select(F.length(F.lit(key))), name="unnamed")
        dlt.table(lambda: spark.sql("SELECT length(:k)", args={"k": key}), name="argument")
        dlt.table(lambda: spark.range(1).where(F.lit(key).rlike(key + "(")), name="pattern")
    """)
    commands = ("refresh",), ("check",), ("plan",), ("explain", "unnamed"), ("why", "udf")
    shown = "".join(o.out + o.err for o in (project.run(*command) for command in commands))
    assert "sesame" not in shown and "KeyError" in shown
    files = [path for path in project.root.rglob("*") if path.is_file()]
    assert [path for path in files if b"sesame" in path.read_bytes()] == []


def test_a_variant_does_not_come_from_python_or_go_to_it_as_a_variantval(project, code):
    code("""
        from pyspark.sql.types import VariantType, VariantVal
        one, numbers = VariantVal.parseJson("1"), spark.range(1)
        dlt.table(lambda: numbers.select(F.udf(lambda _: one, VariantType())("id")), name="a")
        dlt.table(lambda: spark.createDataFrame([(one,)], "v VARIANT"), name="b")
        dlt.table(lambda: numbers.select(F.parse_json(F.lit("1")).alias("v")).first(), name="c")
    """)
    errors = project.run("check").out
    for words in ("returns a VARIANT", "VariantVal is not", 'Collecting the VARIANT in "v"'):
        assert words in errors
