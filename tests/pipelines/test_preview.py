"""`plan` and unit tests, for datasets that are written with DataFrames."""

from freshness_assets.testing import ProjectTests

PIPELINE = """
    @dlt.table
    def clean():
        return spark.readStream.table("events").select("k", F.upper("v").alias("v"))

    @dlt.table
    def counts():
        return spark.read.table("clean").groupBy("v").agg(F.count("k").alias("{count}"))

    @dlt.table
    def top():
        frame = spark.read.table("counts")
        return frame.select(F.max("n").alias("n"), F.lit(len(frame.columns)).alias("width"))

    dlt.create_streaming_table("now")
    dlt.create_auto_cdc_from_snapshot_flow(target="now", source="events", keys=["k"])
    dlt.create_sink("out", "delta", {{"tableName": "main.default.delivered"}})
    dlt.append_flow(target="out", name="flow")(lambda: spark.readStream.table("clean"))
"""


def test_plan_and_unit_tests(project, code):
    project.append("events", [{"k": 1, "v": "a"}])
    code(PIPELINE.format(count="n"))
    project.refresh()
    assert {e["action"] for e in project.run("plan", "--json").json["datasets"]} == {"none"}
    project.append("events", [{"k": 2, "v": "a"}])
    planned = project.run("plan", "--diff", "--json").json["datasets"]
    changes = {e["name"].split(".")[-1]: (e["rows_added"], e["rows_removed"]) for e in planned}
    assert changes.items() >= {"clean": (1, 0), "top": (1, 1), "now": (1, 0)}.items()

    tests = ProjectTests(project.root)
    rows = [{"k": 1, "v": "b"}, {"k": 2, "v": "B"}]
    tests.check("top", given={"events": rows}, expect=[{"n": 2, "width": 2}])
    later = {"given": [{"input": "events", "rows": rows[1:], "replace": True}]}
    tests.check("now", batches=[{"given": {"events": rows}}, later], expect=rows[1:])
    assert project.rows("delivered") == [(1, "A")]

    code(PIPELINE.format(count="total"))
    output = project.run("plan")
    assert output.status == 2 and "would break main.default.top" in output.out
