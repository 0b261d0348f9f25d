"""Lookups read no file that cannot matter. A file that is damaged on purpose shows it."""

import pyarrow


def ids(start, stop):
    return pyarrow.table({"id": range(start, stop), "x": [n % 3 for n in range(start, stop)]})


def damage_all_but_the_ends(project, table):
    files = pyarrow.table(project.delta(table).get_add_actions(flatten=True)).to_pylist()
    for file in sorted(files, key=lambda file: file["min.id"])[1:-1]:
        (project.path(table) / file["path"]).write_bytes(b"not Parquet")


def test_a_join_skips_the_files_between_the_changed_keys(project, as_if_large):
    project.write(
        "view.sql",
        "CREATE MATERIALIZED VIEW v REFRESH POLICY INCREMENTAL STRICT"
        " AS SELECT a.id, b.x FROM a LEFT JOIN b ON a.id = b.id",
    )
    project.append("a", ids(150, 151))
    for start in range(0, 400, 100):
        project.append("b", ids(start, start + 100))
    project.refresh()
    damage_all_but_the_ends(project, "b")
    project.append("a", pyarrow.concat_tables([ids(1, 2), ids(398, 399)]))
    assert project.refresh()["v"]["strategy"] == "incremental"
    assert project.rows("v") == [(1, 1), (150, 0), (398, 2)]


def test_a_delete_rewrites_only_the_file_that_holds_its_row(project):
    project.write("view.sql", "CREATE MATERIALIZED VIEW v AS SELECT * FROM t")
    for start in range(0, 300, 100):
        project.append("t", ids(start, start + 100))
        project.refresh()
    before = set(project.delta("v").file_uris())
    project.delta("t").delete("id = 150")
    assert project.refresh()["v"]["strategy"] == "incremental"
    assert len(before & set(project.delta("v").file_uris())) == 2
    project.verify()


def test_digests_tell_a_wide_decimals_minus_one_from_zero(project, as_if_large):
    project.write("view.sql", "CREATE MATERIALIZED VIEW v AS SELECT * FROM t")
    project.sql("CREATE TABLE t AS SELECT id, CAST(0 AS DECIMAL(38, 0)) AS x FROM range(3)")
    project.refresh()
    project.sql("UPDATE t SET x = -1 WHERE id = 1")
    assert project.refresh()["v"]["outcome"] == "refreshed"
    project.verify()
