from random import Random

import pyarrow.parquet

from freshness_assets.refresh import upkeep
from freshness_assets.refresh.incremental import compaction

CASCADE = """
CREATE MATERIALIZED VIEW silver AS SELECT * FROM t;
CREATE MATERIALIZED VIEW gold AS SELECT k, sum(x) AS x FROM silver GROUP BY k;
"""
FORGETFUL_CASCADE = CASCADE.replace(
    " AS SELECT",
    " TBLPROPERTIES ('delta.deletedFileRetentionDuration' = 'interval 0 seconds') AS SELECT",
)


def operations(project, table):
    return [commit["operation"] for commit in project.delta(table).history()]


def test_small_files_are_merged_without_waking_anything(project, as_if_large, monkeypatch):
    monkeypatch.setattr(compaction, "FILES_TO_COMPACT", 4)
    project.write("views.sql", CASCADE)
    for n in range(9):
        project.append("t", [{"k": n, "x": n}])
        assert project.refresh()["gold"]["strategy"] == ("incremental" if n else "full")
        assert {result["strategy"] for result in project.refresh().values()} == {"none"}
    for table in ("silver", "gold"):
        assert len(project.delta(table).file_uris()) < 4
        assert operations(project, table).count("OPTIMIZE") == 2
    project.verify()


def test_overlapping_files_are_sorted_again(project, monkeypatch):
    monkeypatch.setattr(upkeep, "FILE_SIZE", 1000)
    project.write("view.sql", "CREATE MATERIALIZED VIEW v CLUSTER BY (k) AS SELECT * FROM t")
    random = Random(0)
    for _ in range(8):
        project.append("t", pyarrow.table({"k": random.sample(range(10**6), 500)}))
        project.refresh()
    assert operations(project, "v").count("OPTIMIZE") == 1
    files = project.delta("v").file_uris()
    assert len(files) < 8
    keys = pyarrow.parquet.read_table(files[0])["k"].to_pylist()
    assert keys == sorted(keys)
    project.verify()


def test_a_first_build_is_sorted_by_the_views_key(project):
    project.write("view.sql", "CREATE MATERIALIZED VIEW v AS SELECT DISTINCT k FROM t")
    project.append("t", pyarrow.table({"k": Random(0).sample(range(500), 500)}))
    project.refresh()
    [file] = project.delta("v").file_uris()
    assert pyarrow.parquet.read_table(file)["k"].to_pylist() == list(range(500))


def test_old_files_stay_for_the_retention_period(project):
    project.write("views.sql", CASCADE)
    for n in range(3):
        project.append("t", [{"k": 1, "x": n}])
        project.refresh()
    assert len(list(project.path("gold").glob("*.parquet"))) == 3

    project.write("views.sql", FORGETFUL_CASCADE)
    for n in range(2):
        project.append("t", [{"k": 1, "x": n + 1}])
        assert project.refresh()["gold"]["strategy"] == "incremental"
    for pattern in ("*.parquet", "_freshness/*.json", "_freshness/state/*"):
        assert len(list(project.path("gold").glob(pattern))) == 1
    project.verify()


def test_files_stay_while_a_view_below_still_needs_them(project):
    project.write("views.sql", FORGETFUL_CASCADE)
    project.append("t", [{"k": n, "x": n} for n in range(5)])
    project.refresh()
    for n in range(3):
        project.delta("t").delete(f"k = {n}")
        project.refresh("silver")
    assert project.refresh()["gold"]["strategy"] == "incremental"
    project.verify()
