"""What Python's streams have beyond SQL's: dropDuplicates, change feeds, snapshots and sinks."""

import json


def test_the_first_row_of_a_key_stays_and_later_steps_see_only_appends(project, code):
    source = """
        @dlt.table
        def first_seen():
            return dlt.read_stream("events").dropDuplicates([{keys}])
        @dlt.table
        def counted():
            return dlt.read_stream("first_seen").dropDuplicates(["v"]).groupBy().count()
        dlt.create_streaming_table("latest")
        @dlt.view
        def distinct():
            return spark.readStream.table("events").distinct().where("k IS NOT NULL")
        dlt.apply_changes("latest", "distinct", ["k"], "v")
    """
    code(source.format(keys='"k"'))
    project.append("events", [{"k": 1, "v": 5}, {"k": 1, "v": 6}, {"k": None, "v": 7}])
    project.refresh()
    project.append("events", [{"k": 1, "v": 1}, {"k": None, "v": 2}, {"k": 2, "v": 5}])
    project.refresh()
    assert project.rows("first_seen") == [(None, 7), (1, 5), (2, 5)]
    assert (project.rows("counted"), project.rows("latest")) == ([(2,)], [(1, 6), (2, 5)])
    code(source.format(keys='"v"'))
    assert "not deduplicated by these" in project.refresh(status=2)["first_seen"]["reason"]


def test_a_change_feed_keeps_a_copy_and_passes_through_auto_cdc(project, code):
    project.sql(
        "CREATE TABLE people (id INT, city STRING) TBLPROPERTIES (delta.enableChangeDataFeed=true);"
        "INSERT INTO people VALUES (1, 'a'), (2, 'b'); CREATE TABLE plain (id INT)"
    )
    code("""
        def feed(name, **options):
            return spark.readStream.options(readChangeFeed=True, **options).table(name)
        dlt.view(lambda: feed("people").where("_change_type != 'update_preimage'"), name="changes")
        dlt.create_streaming_table("copy")
        dlt.apply_changes(
            "copy", "changes", ["id"], "_commit_version", column_list=["id", "city"],
            apply_as_deletes="_change_type = 'delete'",
        )
        dlt.table(lambda: feed("copy").select("id", "city", "_change_type"), name="second")
        dlt.table(lambda: feed("people", startingVersion=0).select("_commit_version"), name="all")
        dlt.table(lambda: feed("people", startingVersion="latest").select("id"), name="late")
        dlt.table(lambda: feed("plain"), name="refused")
    """)
    assert "records no change data feed" in project.refresh(status=2)["refused"]["reason"]
    project.sql("UPDATE people SET city = 'c' WHERE id = 1; DELETE FROM people WHERE id = 2")
    project.refresh("+second", "all")
    assert project.rows("copy") == [(1, "c")]
    assert project.rows("second") == [
        *((1, "a", "insert"), (1, "a", "update_preimage"), (1, "c", "update_postimage")),
        *((2, "b", "delete"), (2, "b", "insert")),
    ]
    assert project.rows("all") == [(1,), (1,), (2,), (2,), (3,)]
    project.sql("INSERT OVERWRITE people VALUES (1, 'b'), (3, 'd')")
    project.refresh("copy")
    assert project.rows("copy") == [(1, "b"), (3, "d")]
    project.refresh("late", "second")
    results = project.refresh("--full", "late", "second", "all", status=1)
    assert "startingVersion is latest" in results["late"]["reason"]
    assert "omits earlier changes" in results["second"]["reason"]
    assert results["all"]["outcome"] == "refreshed"


def test_a_table_is_a_snapshot_at_each_refresh(project, code):
    code("""
        dlt.create_streaming_table("history")
        dlt.apply_changes_from_snapshot("history", "stock", ["k"], stored_as_scd_type=2)
    """)
    project.append("stock", [{"k": 1, "n": 1}, {"k": 2, "n": 2}, {"k": 3, "n": 3}])
    project.refresh()
    project.append("stock", [{"k": 1, "n": 1}, {"k": 2, "n": 9}], mode="overwrite")
    project.refresh()
    rows = [(k, n, end is None) for k, n, _, end in project.rows("history")]
    assert rows == [(1, 1, True), (2, 2, False), (2, 9, True), (3, 3, False)]
    version = project.delta("history").version()
    project.refresh()
    assert project.delta("history").version() == version
    assert "earlier snapshots" in project.refresh("--full", status=1)["history"]["reason"]
    project.append("stock", [{"k": 1, "n": 2}])
    assert "different rows for the key" in project.refresh(status=1)["history"]["reason"]


def test_sinks_get_each_batch_and_a_failed_one_again(project, code):
    project.sql("CREATE TABLE out (k BIGINT); INSERT INTO out VALUES (0)")
    project.sql("CREATE TABLE totals (k BIGINT, batch INT)")
    code("""
        import delta, os
        dlt.create_sink("out", "delta", {"tableName": "main.default.out"})
        @dlt.foreach_batch_sink(name="each")
        def each(batch, number):
            batch.write.option("txnAppId", "a").option("txnVersion", number).saveAsTable(
                "once", mode="append"
            )
            if os.path.exists("../broken"):
                raise OSError("the service is down")
            batch.withColumn("batch", F.lit(number)).createOrReplaceTempView("news")
            batch.sparkSession.sql(
                "MERGE INTO totals t USING news n ON t.k = n.k WHEN NOT MATCHED THEN INSERT *"
            )
            totals = delta.DeltaTable.forName(spark, "totals")
            totals.update(F.col("k") == 3, {"batch": F.lit(number) * 10})
            batch.select("k").write.format("json").mode("append").save("/Volumes/a/b/c")
        for sink in ("out", "each"):
            dlt.append_flow(target=sink, name="flow")(lambda: spark.readStream.table("events"))
    """)
    project.append("events", [{"k": 1, "v": "a"}])
    project.refresh()
    project.append("events", [{"k": 2, "v": "b"}])
    broken = project.write("broken", "")
    reason = project.refresh(status=1)["each__sink"]["reason"]
    assert "src/p.py:11: OSError: the service is down" in reason
    broken.unlink()
    project.append("events", [{"k": 3, "v": "c"}])
    project.refresh()
    assert project.rows("out") == [(0, None), (1, "a"), (2, "b"), (3, "c")]
    assert project.rows("once") == [(1, "a"), (2, "b"), (3, "c")]
    assert project.rows("totals") == [(1, 0), (2, 1), (3, 20)]
    written = (project.root / "volumes/a/b/c").iterdir()
    assert sorted(json.loads(file.read_text())["k"] for file in written) == [1, 2, 3]
    assert project.rows("out__sink") == project.rows("each__sink") == []
    assert project.run("rewind", "events", "--to", "0").out.count("Its sink keeps") == 2
    assert project.rows("once") == [(1, "a"), (2, "b"), (3, "c")]


def test_an_update_flow_gives_a_sink_the_groups_that_changed(project, code):
    code("""
        @dlt.foreach_batch_sink
        def each(batch, number):
            batch.withColumn("batch", F.lit(number)).write.saveAsTable("given", mode="append")
        dlt.create_sink("out", "delta", {"tableName": "main.default.out"})
        for sink in ("each", "out"):
            dlt.update_flow(sink, "flow")(lambda: dlt.read_stream("events").groupBy("k").count())
    """)
    for keys in ("ab", "bc"):
        project.append("events", [{"k": key} for key in keys])
        done = project.refresh(status=2)
    assert project.rows("given") == [("a", 1, 0), ("b", 1, 0), ("b", 2, 1), ("c", 1, 1)]
    assert "cannot take the changed rows" in done["out__sink"]["reason"]


def test_a_grouped_stream_goes_on_when_it_is_ported_from_sql(project, code):
    project.sql("CREATE TABLE e AS SELECT 1 AS k, 2 AS a")
    query = "SELECT k % 2 AS odd, sum(a) AS s, count(*) AS n FROM STREAM e GROUP BY k % 2"
    file = project.write("src/s.sql", f"CREATE STREAMING TABLE s AS {query}")
    project.refresh()
    file.unlink()
    code("""
        @dlt.table
        def s():
            rows = spark.readStream.table("e").withColumn("odd", F.col("k") % 2)
            return rows.groupBy("odd").agg(F.sum("a").alias("s"), F.count("*").alias("n"))
    """)
    project.sql("INSERT INTO e VALUES (3, 3)")
    project.refresh()
    assert project.rows("s") == [(1, 5, 2)]


def test_a_change_feed_leaves_out_what_a_rewind_undid_and_can_be_unit_tested(project, code):
    project.sql("CREATE TABLE s TBLPROPERTIES (delta.enableChangeDataFeed=true) AS SELECT 1 AS v")
    code("""
        @dlt.table
        def log():
            feed = spark.readStream.option("readChangeFeed", "true").table("s")
            return feed.select("v", "_change_type")
    """)
    project.refresh()
    project.sql("INSERT INTO s VALUES (2); UPDATE s SET v = 999")
    project.refresh()
    assert project.run("rewind", "s", "--to", "1").status == 0
    assert project.rows("log") == [(1, "insert"), (2, "insert")]
    project.write(
        "tests/log.yml",
        """unit_tests:
        - name: deletes
          dataset: log
          given: [{input: s, rows: [{v: 5}]}]
          batches: [{}, {given: [{input: s, rows: [], replace: true}]}]
          expect: {rows: [{v: 5, _change_type: insert}, {v: 5, _change_type: delete}]}""",
    )
    tested = project.run("test")
    assert tested.status == 0, tested.out + tested.err
