"""Structured Streaming and `DeltaTable` in a task. Each task costs seconds, so one tries much."""

import json
import shutil
import textwrap
from pathlib import Path

import pytest

pytest.importorskip("pysail")

from tests.dataframes.frames import in_order, table_of

UPSERTS = Path(__file__).parent / "projects/job_foreach_batch"
PRELUDE = """\
from delta.tables import DeltaTable
from pyspark.sql import functions as F
def rows(name): return sorted(map(tuple, spark.table(name).collect()))
def fails(action, words):
    try: action()
    except Exception as error: assert words in str(error), error
    else: raise AssertionError(words)
"""


@pytest.fixture
def task(project, define, run):
    """Run a notebook, whose own lines start at 8."""

    def task(code, status=0):
        project.write("n.py", PRELUDE + textwrap.dedent(code).lstrip("\n"))
        define({"task_key": "t", "notebook_task": {"notebook_path": "n.py"}})
        return run(status=status)

    return task


def test_files_go_to_a_table_and_its_batches_are_merged(project):
    shutil.copytree(UPSERTS / "src", project.root / "src")
    shutil.copy(UPSERTS / "databricks.yml", project.root)
    landing = project.root / "volumes/main/raw/landing"
    steps = json.loads((UPSERTS / "expected.json").read_text())["steps"]
    for number, tables in enumerate(steps, 1):
        shutil.copytree(UPSERTS / "input" / str(number), landing, dirs_exist_ok=True)
        output = project.run("run", "load")
        assert output.status == 0, output.err
        for name, wanted in tables.items():
            found = table_of(project.graph(), f"SELECT * FROM {name}")
            assert found == (wanted["columns"], in_order(wanted["rows"])), (number, name)


def test_a_table_gets_each_record_once_wherever_its_stream_is_killed(project, task):
    project.append("events", [{"n": 0}])
    result = task("""
        import itertools, os, signal, sys
        import freshness_assets.refresh.streams.compute, freshness_assets.refresh.upkeep
        writer = spark.readStream.table("events").writeStream.option("checkpointLocation", "c")

        def in_a_fork(action, commits_before_the_kill=-1):
            def count(event, arguments, commits=itertools.count()):
                if event == "os.link" and next(commits) == commits_before_the_kill:
                    os.kill(os.getpid(), signal.SIGKILL)
            if not (child := os.fork()):
                sys.addaudithook(count)
                action()
                os._exit(0)
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

        def load(n):
            spark.sql(f"INSERT INTO events VALUES ({n})")
            writer.trigger(availableNow=True).toTable("copy").awaitTermination()

        # After the INSERT come three commits: the batch, the table, and the batch's release.
        # What one run leaves undone comes first in the next.
        for n, commit in enumerate([2, 2, 2, 3, 3, 1, -1], 1):
            assert in_a_fork(lambda: load(n), commit) == (0 if commit < 0 else -signal.SIGKILL), n
    """)
    assert project.rows("copy") == [(n,) for n in range(8)], result["log"]


def test_running_streams_their_modes_and_their_failures(project, task):
    broker = pytest.importorskip("tests.kafka_broker").Broker()
    broker.send("clicks", *"abc")
    project.sql("CREATE TABLE events (k STRING, at TIMESTAMP)")
    project.write("v.sql", "CREATE MATERIALIZED VIEW stored AS SELECT 1 AS n")
    result = task(
        f"""
        def add(k, minute):
            row = f"'{{k}}', '2026-01-01 00:{{minute}}:00'"
            spark.sql(f"INSERT INTO events VALUES ({{row}})")
        def writer(frame, name):
            return frame.writeStream.queryName(name).option("checkpointLocation", f"c/{{name}}")
        events, given = spark.readStream.table("events"), []
        copy = writer(events, "copy").trigger(processingTime="50 milliseconds").toTable("copy")
        counts = spark.readStream.table("copy").groupBy("k").count()
        totals = writer(counts, "totals").outputMode("complete").start("out/totals")
        windows = events.withWatermark("at", "0 seconds").groupBy(F.window("at", "10 minutes"))
        def note(batch, number):
            given.append((number, sorted(row["count"] for row in batch.collect())))
        updates = writer(windows.count(), "updates").outputMode("update").foreachBatch(note).start()
        for k, minute in (("a", 11), ("a", 12), ("b", 25), ("b", 13)):
            add(k, minute)
            for query in spark.streams.active:
                query.processAllAvailable()
        assert given == [(0, [1]), (1, [2]), (2, [1])], given
        assert rows("delta.`out/totals`") == [("a", 2), ("b", 2)]
        assert copy.lastProgress["sink"] == {{"numOutputRows": 1}} and spark.streams.get(copy.id)
        assert copy.awaitTermination(0.01) is False and not spark.streams.awaitAnyTermination(0.01)
        fails(lambda: writer(events, "copy").toTable("other"), "A running stream has this")
        for query in spark.streams.active:
            query.stop()
        assert spark.streams.awaitAnyTermination(1) and not copy.isActive

        fails(lambda: writer(counts, "x").toTable("x"), "In the output mode append")
        fails(lambda: writer(counts, "x").outputMode("update").toTable("x"), "in foreachBatch")
        fails(lambda: writer(events, "x").toTable("stored"), "a dataset of the project")
        fails(lambda: events.writeStream.toTable("x"), "checkpointLocation")
        fails(lambda: writer(events, "x").format("kafka").start(), '"kafka" is not supported')
        spark.sql("DELETE FROM events WHERE k = 'a'")
        fails(writer(events, "copy").toTable("copy").awaitTermination, "a new checkpointLocation")

        options = {{"kafka.bootstrap.servers": "{broker.address}", "maxOffsetsPerTrigger": 2}}
        reader = spark.readStream.format("kafka").options(**options, startingOffsets="earliest")
        clicks = reader.option("subscribe", "clicks").load()
        clicks = clicks.select(F.udf(lambda value: value.decode(), "string")("value").alias("v"))
        def flaky(batch, number):
            given.append((number, [row.v for row in batch.orderBy("v").collect()]))
            assert len(given) > 4, "not yet"
        loader = writer(clicks, "clicks").foreachBatch(flaky).trigger(availableNow=True)
        fails(loader.start().awaitTermination, "not yet")
        loader.start().awaitTermination()
        assert given[3:] == [(0, ["a", "b"]), (0, ["a", "b"]), (1, ["c"])], given
        clicks.writeStream.foreachBatch(lambda *_: 1 / 0).start()
        """,
        status=1,
    )
    assert "n.py:53: ZeroDivisionError" in result["message"], result["log"]


def test_static_frames_join_streams_and_merge_into_tables(project, task):
    project.sql(
        "CREATE TABLE events AS SELECT 1 AS id; CREATE TABLE names AS SELECT 1 AS id, 'a' AS name"
    )
    result = task("""
        spark.udf.register("shout", lambda text: text.upper())
        names = spark.sql("SELECT * FROM names").select("id", F.expr("name"))
        joined = names.join(spark.readStream.table("events"), "id")
        joined.join(spark.table("names"), "id", "semi").createOrReplaceTempView("joined")
        def save(batch, number):
            batch.createOrReplaceTempView("batch")
            spark.sql("CREATE TABLE IF NOT EXISTS seen (id INT, name STRING)")
            spark.sql("INSERT INTO seen SELECT * FROM batch")
        shouted = spark.sql("SELECT id, shout(name) FROM joined")
        query = shouted.writeStream.foreachBatch(save).start()
        query.processAllAvailable()

        table = DeltaTable.forName(spark, "names")
        more = spark.createDataFrame([(1, "x"), (2, "b"), (3, "c")], "id INT, name STRING")
        merge = table.merge(more, table.toDF()["id"] == more.id)
        merge = merge.whenNotMatchedInsert(values={"id": more.id, "name": F.lit("it's")})
        merge.whenMatchedUpdate("names.id = 1", {"name": F.concat(more.name, F.lit("!"))}).execute()
        table.update(F.col("id") == 2, {"name": "upper(name)"})
        table.alias("t").delete("t.id = 3")
        assert rows("names") == [(1, "x!"), (2, "IT'S")] and table.history(1).count() == 1
        spark.sql("INSERT INTO events VALUES (2)")
        query.processAllAvailable()
        query.stop()
        fails(lambda: DeltaTable.forName(spark, "nothing"), "not a Delta table")
        assert not DeltaTable.isDeltaTable(spark, "/Volumes/a/b/c")

        # SQL never goes to Sail, though Sail could run it.
        more.createOrReplaceTempView("more")
        found = spark.sql("SELECT duckdb_strip_accents(name) FROM more WHERE id = ?", [2])
        assert found.first()[0] == "b"
        fails(lambda: spark.sql("SELECT hll_sketch_agg(id) FROM more"), "hll_sketch_agg")

        # COMMAND ----------
        spark.readStream.table("events").createOrReplaceTempView("fresh")
        spark.sql("CREATE TEMP VIEW doubled AS SELECT id * 2 AS id FROM fresh")
        spark.table("doubled").writeStream.format("console").trigger(once=True).start()
    """)
    assert project.rows("seen") == [(1, "A"), (2, "IT'S")]
    assert "|  4|" in result["log"]


def test_edited_streams_and_what_frames_share_with_the_projects_engine(project, task):
    project.sql(
        "CREATE TABLE events AS FROM VALUES (1), (2) AS v(n);"
        "ALTER TABLE events SET TBLPROPERTIES (delta.enableChangeDataFeed = true);"
        "CREATE TABLE big (n INT, CONSTRAINT big CHECK (n > 1));"
        "CREATE TABLE days (n INT, day INT) PARTITIONED BY (day) TBLPROPERTIES ('team' = 'ops')"
    )
    project.write("freshness.yml", "targets: {dev: {}, prod: {}}")
    assert (
        project.run("sql", "CREATE TABLE theirs AS SELECT 1 AS id", "--target", "prod").status == 0
    )
    project.write("volumes/main/raw/in/a.xml", "<all><row><n>7</n></row></all>")
    task("""
        def load(frame, mode="append"):
            writer = frame.writeStream.outputMode(mode).option("checkpointLocation", "c")
            writer.trigger(availableNow=True).toTable("big").awaitTermination()
        events = spark.readStream.table("events")
        for _ in range(2):
            fails(lambda: load(events), "The batch is kept")
        spark.sql("INSERT INTO events VALUES (3)")
        load(events.where("n > 1"))
        fails(lambda: load(events.distinct().groupBy("n").count(), "complete"), "output mode")
        counts = events.groupBy("n").count().writeStream.option("checkpointLocation", "c")
        counts = counts.outputMode("update").format("noop").trigger(once=True)
        fails(lambda: counts.start().awaitTermination(), "combines rows")

        none = spark.sql("SELECT n, array(1.5) AS a, timestamp_ntz'2026' AS t FROM big WHERE n < 0")
        assert [t for _, t in none.dtypes] == ["int", "array<decimal(2,1)>", "timestamp_ntz"]
        assert none.collect() == []

        def day(n, day):
            return spark.createDataFrame([(day, n)], "day INT, n INT")
        day(1, 1).write.mode("overwrite").saveAsTable("days")
        spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
        day(2, 2).write.mode("overwrite").saveAsTable("days")
        day(3, 3).select("n", "day").write.insertInto("days", overwrite=True)
        wider = day(4, 4).withColumn("note", F.lit("x"))
        wider.write.option("mergeSchema", True).saveAsTable("days", mode="append")
        appends = wider.write.mode("append").partitionBy("n")
        fails(lambda: appends.saveAsTable("days"), "not partitioned by n")
        fails(lambda: events.write.saveAsTable("other"), "Use writeStream")
        for fields in (["n"], ["note", "n"]):
            nested = wider.select(F.struct(*fields).alias("s")).write.option("mergeSchema", True)
            nested.saveAsTable("nested", mode="append")
        assert {tuple(s) for (s,) in spark.table("nested").collect()} == {(4, None), (4, "x")}
        assert spark.sql("SELECT :n AS n", {"n": 1}).first().n == 1
        fails(lambda: spark.sql("SELECT :n"), ":n")
        overwrite = spark.range(2).write.mode("overwrite")
        fails(lambda: overwrite.save("warehouse/main/default/theirs"), 'the target "prod"')
        overwrite.save("/Volumes/main/raw/out")
        assert spark.read.option("versionAsOf", 0).load("/Volumes/main/raw/out").count() == 2

        feed = spark.read.options(readChangeFeed=True, startingVersion=2).table("events")
        assert [tuple(row)[:3] for row in feed.collect()] == [(3, "insert", 2)]
        first = spark.read.option("versionAsOf", 0).table("events")
        assert first.count() == spark.table("events@v0").count() == 2
        reader = spark.read.option("path", "/Volumes/main/raw/in").option("rowTag", "row")
        assert reader.format("xml").load().first().n == 7
        assert spark.sql("SELECT INTERVAL 2 HOURS AS i").first().i.seconds == 7200

        spark.range(1).createOrReplaceTempView("big")
        spark.sql("CREATE OR REPLACE TEMP VIEW big AS SELECT 9 AS id")
        assert spark.sql("FROM big").first().id == spark.table("big").first().id == 9
        assert spark.catalog.dropTempView("big") and spark.sql("FROM big").count() == 2
        spark.conf.set("least", 5)
        spark.sql("SET most = ${least}; USE SCHEMA other")
        assert (spark.conf.get("most"), spark.catalog.currentDatabase()) == ("5", "other")
        fails(lambda: spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo"), "one time zone")
    """)
    assert project.rows("big") == [(2,), (3,)]
    assert project.rows("days") == [(1, 1, None), (2, 2, None), (3, 3, None), (4, 4, "x")]
    assert project.delta("days").metadata().configuration["team"] == "ops"


def test_a_failed_batch_is_made_again_by_the_edited_query_from_the_same_input(project, task):
    broker = pytest.importorskip("tests.kafka_broker").Broker()
    broker.send("clicks", "1", "2")
    project.sql("CREATE TABLE events AS FROM VALUES (1), (2) AS v(n)")
    project.write("volumes/main/raw/in/a.json", '{"n": 1}\n{"n": 2}')
    project.write("volumes/main/raw/later.json", '{"n": 3}')
    task(f"""
        options = {{"kafka.bootstrap.servers": "{broker.address}", "startingOffsets": "earliest"}}
        clicks = spark.readStream.format("kafka").options(**options, subscribe="clicks").load()
        streams = {{
            "table": spark.readStream.table("events"),
            "files": spark.readStream.schema("n INT").json("/Volumes/main/raw/in"),
            "kafka": clicks.selectExpr("CAST(CAST(value AS STRING) AS INT) AS n"),
        }}
        spark.conf.set("spark.sql.streaming.checkpointLocation", "c")
        def load(name, frame):
            given = []
            def note(batch, number):
                given.append((number, sorted(row.n for row in batch.collect())))
                assert 1 not in given[-1][1], "a bad row"
            query = frame.writeStream.queryName(name).foreachBatch(note).trigger(once=True).start()
            query.awaitTermination()
            return given, [(p.batchId, p["numInputRows"]) for p in query.recentProgress]
        for name, frame in streams.items():
            fails(lambda: load(name, frame), "a bad row")

        from confluent_kafka import Producer
        producer = Producer({{"bootstrap.servers": "{broker.address}"}})
        producer.produce("clicks", "3")
        producer.flush()
        spark.sql("INSERT INTO events VALUES (3)")
        dbutils.fs.mv("/Volumes/main/raw/later.json", "/Volumes/main/raw/in/")
        for name, least in (("table", 3), ("files", 2), ("kafka", 2)):
            found = load(name, streams[name].where(F.col("n") >= least))
            assert found == ([(0, [2] * (least == 2)), (1, [3])], [(0, 2), (1, 1)]), (name, found)
    """)


def test_writes_follow_deltas_rules_and_reads_their_options(project, task):
    project.write("volumes/main/raw/in/a.csv", "id;day\n1;31/01/2026\nx\n")
    task("""
        from delta.exceptions import ConcurrentAppendException
        from pyspark.errors import AnalysisException
        name = "a"
        def frame(*rows): return spark.createDataFrame(list(rows), "id INT, k STRING")
        def write(frame, mode="overwrite", **options):
            frame.write.mode(mode).options(**options).saveAsTable(name)
        frame((1, "x"), (2, "y")).writeTo(name).partitionedBy("k").create()
        write(frame((3, "x")), replaceWhere="k = 'x'", userMetadata="load 1")
        assert DeltaTable.forName(spark, name).history(1).first().userMetadata == "load 1"
        write(frame((4, "y")), partitionOverwriteMode="dynamic")
        for _ in range(2):
            write(frame((5, "z")), "append", txnAppId="app", txnVersion=1)
        assert rows(name) == [(3, "x"), (4, "y"), (5, "z")]
        wider = frame((6, "x")).withColumn("more", F.lit(1))
        fails(lambda: write(wider), 'no column "more"')
        fails(lambda: write(wider.selectExpr("0.5 AS id"), "append"), '"id" is int')
        fails(lambda: write(wider, replaceWhere=""), "is blank")
        fails(lambda: wider.write.csv("warehouse/main/default/a", "overwrite"), "a Delta table")
        fails(lambda: write(wider, typo=1), '"typo" is not supported')
        write(wider.drop("id"), mergeSchema=True)
        assert rows(name) == [(None, "x", 1)]
        write(wider.select("id", F.lit(None).alias("none")), overwriteSchema=True)
        assert spark.table(name).dtypes == [("id", "int"), ("none", "void")]

        for row in ((1, "x"), (2, "y"), (3, "x")):
            files = frame(row).write.option("partitionOverwriteMode", "dynamic")
            files.parquet(f"/Volumes/main/raw/{name}", "overwrite", "k")
        assert sorted(spark.read.parquet(f"/Volumes/main/raw/{name}").collect()) == [
            (2, "y"), (3, "x")
        ]
        keyed = frame((1, "x")).withColumn("key", F.expr("uuid()")).cache()
        assert keyed.first() == keyed.first()
        before = spark.table(name).localCheckpoint()
        spark.sql(f"DELETE FROM {name}")
        assert before.count() == 1

        schema, options = "id INT, day DATE", {"dateFormat": "dd/MM/yyyy", "mode": "DROPMALFORMED"}
        days = spark.read.csv("/Volumes/main/raw/in", schema, ";", header=True, **options)
        assert [str(row.day) for row in days.tail(5)] == ["2026-01-31"]
        left = spark.range(1).alias("l").join(spark.range(1).alias("r"), "id")
        assert left.selectExpr("1", "l.*").columns == ["1", "id"]
        try: spark.table("nothing")
        except AnalysisException as error: condition = error.getCondition()
        assert condition == "TABLE_OR_VIEW_NOT_FOUND"

        made = DeltaTable.create(spark).tableName("c").addColumn("id", "INT").execute()
        made.optimize().executeCompaction()
        spark.sql("CREATE TEMP VIEW outer_view AS FROM c")
        assert [t.name for t in spark.catalog.listTables()] == ["a", "c", "outer_view"]
        for count in (1, 2):
            spark.range(count).createOrReplaceTempView("inner_view")
            spark.sql("CREATE TEMP VIEW IF NOT EXISTS over AS FROM inner_view")
            assert spark.sql("FROM over").count() == count
    """)


def test_a_tasks_frames_give_sparks_answers(project, task):
    task(r"""
        one = spark.createDataFrame([(20, "c.d")], "v INT, k STRING")
        values = F.col("v").cast("decimal(10,2)") / 3, F.regexp_replace("k", r"(.)\.(.)", "$2_$1")
        assert list(map(str, one.select(*values).first())) == ["6.666667", "d_c"]
        assert one.withColumnRenamed("K", "z").columns == ["v", "z"]
        one.write.parquet("out")
        one.withColumn("z", F.lit(1)).write.parquet("out", "append")
        assert {row.z for row in spark.read.parquet("out", mergeSchema=True).collect()} == {1, None}
        quoted = one.select(F.lit('a"b').alias("s"), F.lit("").alias("e"))
        quoted.write.csv("text", escape='"', header=True)
        quoted.write.csv("text/archive")
        assert [row.value for row in spark.read.text("text").collect()] == ["s,e", '"a""b",""']
        fails(lambda: one.write.csv(".", "overwrite"), "holds the project")

        many = spark.createDataFrame([(n, [n]) for n in range(2000)], ["n", "a b"])
        assert many.where("n = 7").first()["a b"] == [7]
        assert many.describe("n").where("summary = 'max'").first().n == "1999"
        frames = []
        spark.sql("DECLARE VARIABLE x INT; CREATE TEMP FUNCTION twice(n INT) RETURN n * 2")
        assert one.selectExpr("twice(v)").first()[0] == 40
        for n in (1, 2):
            spark.sql(f"CREATE OR REPLACE TEMP VIEW v AS SELECT {n} AS n; SET VAR x = {n}").show()
            frames += [spark.table("v"), spark.sql("SELECT x")]
        assert [frame.first()[0] for frame in frames] == [1, 1, 2, 2]
        import uuid
        keyed = one.alias("o").withColumn("key", F.udf(lambda: str(uuid.uuid4()))()).cache()
        assert keyed.select(one.v, "o.k", "key").first() == keyed.first()
        spark.udf.register("product", lambda text: text)
        assert one.selectExpr("product(k)").first()[0] == "c.d"
        spark.udf.register("shout", lambda text: text.upper())
        one.createOrReplaceGlobalTempView("v")
        spark.sql("CREATE TABLE t AS SELECT shout(k) AS k FROM global_temp.v")
        merge = DeltaTable.forName(spark, "t").merge(keyed, "t.k = o.key")
        assert merge.whenMatchedDelete().execute().first().num_deleted_rows == 0
        table = spark.table("t")
        spark.sql("USE SCHEMA other")
        assert table.first().k == "C.D"
    """)
