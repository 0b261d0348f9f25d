"""A Python view is refreshed as its SQL twin is, and stays right when its code reads data."""

from freshness_assets.loading.python import watched

ROWS = [{"k": n % 50, "v": n} for n in range(2000)]


def test_a_view_is_patched_as_its_sql_twin_is(project, code):
    code("""
        @dlt.materialized_view(refresh_policy="incremental_strict")
        def frames():
            t, u = spark.table("t").where("v > 3"), spark.table("u")
            joined = t.withColumn("w", t.v * 2).join(u, t.k == u.k).drop(u.k)
            return joined.groupBy("name").agg(F.sum("w").alias("total"))
        @dlt.materialized_view(refresh_policy="incremental_strict")
        def called():
            return spark.table("t").groupBy(F.udf(lambda v: v % 2, "int")("v").alias("odd")).count()
    """)
    project.write(
        "src/twin.sql",
        "CREATE MATERIALIZED VIEW twin REFRESH POLICY INCREMENTAL STRICT AS SELECT name,"
        " sum(v * 2) AS total FROM t JOIN u ON t.k = u.k WHERE v > 3 GROUP BY name",
    )
    project.append("t", ROWS)
    project.append("u", [{"k": k, "name": f"n{k % 3}"} for k in range(50)])
    project.refresh()
    project.sql("DELETE FROM t WHERE v = 7; INSERT INTO t VALUES (1, 100)")
    assert {result["strategy"] for result in project.refresh().values()} == {"incremental"}
    assert project.rows("frames") == project.rows("twin")
    assert project.rows("called") == [(0, 1001), (1, 999)]
    frames, twin = (project.run("explain", name).out for name in ("frames", "twin"))
    assert frames.replace("frames", "twin") == twin
    project.verify()


def test_code_that_asks_for_columns_or_rows_follows_them_without_a_new_load(project, code):
    from freshness_assets.refresh.runner import refresh_datasets

    code("""
        dlt.table(lambda: spark.table("t"), name="copy")
        def names():
            return dlt.read("u")
        @dlt.table
        def above_mean():
            rows = dlt.read("copy")
            mean = rows.agg(F.avg("v")).first()[0] + 0
            return rows.where(rows.v > mean).join(names(), "k").select("v")
        @dlt.table
        def shouted():
            rows = dlt.read("copy")
            return rows.toDF(*[name.upper() for name in rows.columns])
        dlt.table(lambda: dlt.read("copy").groupBy().pivot("k").count(), name="pivoted")
    """)
    project.append("t", [{"k": "a", "v": 1}, {"k": "a", "v": 3}])
    project.append("u", [{"k": "a"}, {"k": "b"}])
    graph = project.graph()
    assert all(result.succeeded for result in refresh_datasets(graph, graph.order))
    assert (project.rows("above_mean"), project.rows("pivoted")) == ([(3,)], [(2,)])
    project.append("t", [{"k": "b", "v": 20}])
    assert all(result.succeeded for result in refresh_datasets(graph, graph.order))
    assert (project.rows("above_mean"), project.rows("pivoted")) == ([(20,)], [(2, 1)])
    project.append("t", [{"k": "b", "v": 0, "w": 1}], schema_mode="merge")
    assert all(result.succeeded for result in refresh_datasets(graph, graph.order))
    assert [field.name for field in project.delta("shouted").schema().fields] == ["K", "V", "W"]
    assert {result["outcome"] for result in project.refresh().values()} == {"unchanged"}
    project.verify()


def test_a_view_follows_a_table_that_it_looks_for(project, code):
    project.sql("CREATE TABLE base AS SELECT 1 AS n")
    code("""
        @dlt.table
        def v():
            if spark.catalog.tableExists("extra"):
                return spark.table("base").union(spark.table("extra"))
            return spark.table("base")
        @dlt.table
        def a(): return spark.table("v" if spark.catalog.tableExists("v") else "nothing")
    """)
    project.refresh()
    project.sql("CREATE TABLE extra AS SELECT 2 AS n")
    assert any("extra" in path for path, _ in watched.edits(project.root))
    project.refresh()
    assert project.rows("v") == project.rows("a") == [(1,), (2,)]
