"""Earlier versions, the change feed, clones and dropped tables."""

import shutil
import time
from datetime import timedelta

import pytest

from freshness_assets.tables import dropped


@pytest.fixture
def moments(project):
    """Four versions of t, and the time of each."""
    for statement in (
        "CREATE TABLE t (id INT, k STRING) PARTITIONED BY (k)"
        " TBLPROPERTIES (delta.enableChangeDataFeed = true)",
        "INSERT INTO t VALUES (1, 'a b'), (2, 'a b')",
        "UPDATE t SET id = 3 WHERE id = 2",
        "INSERT OVERWRITE t VALUES (4, 'c')",
    ):
        project.sql(statement)
        time.sleep(0.002)  # Commits are timed to the millisecond.
    query = "SELECT string(timestamp) FROM (DESCRIBE HISTORY t) ORDER BY version"
    return [moment for (moment,) in project.sql(query)]


def ids(project, source):
    return [value for (value,) in project.sql(f"SELECT id FROM {source} ORDER BY id")]


def refusal(project, statement):
    output = project.run("sql", statement)
    assert output.status in (1, 2)
    return " ".join(output.err.split())


def test_a_query_reads_any_version(project, moments):
    day, _, clock = moments[2].partition(" ")
    digits = "".join(filter(str.isdigit, day + clock)).ljust(17, "0")[:17]
    for source, expected in {
        "t VERSION AS OF 0": [],
        "t FOR SYSTEM_VERSION AS OF '1' AS old WHERE old.k = 'a b'": [1, 2],
        "t@v2 x": [1, 3],
        "t VERSION AS OF 3 WHERE t.id > 0": [4],
        f"t@{digits}": [1, 3],
        f"t TIMESTAMP AS OF '{moments[1]}'": [1, 2],
        f"t TIMESTAMP AS OF timestamp('{moments[2]}') - INTERVAL 1 MICROSECOND x": [1, 2],
        f"delta.`{project.path('t')}` VERSION AS OF 1": [1, 2],
        "t@v1 a JOIN t VERSION AS OF 2 b USING (id)": [1],
        "(SELECT * FROM t VERSION AS OF 1 EXCEPT SELECT * FROM t@v2)": [2],
    }.items():
        assert ids(project, source) == expected, source
    project.sql("ALTER TABLE t ADD COLUMN n INT; INSERT INTO t SELECT *, 0 FROM t VERSION AS OF 1")
    project.sql("MERGE INTO t USING t VERSION AS OF 3 s ON t.id = s.id WHEN MATCHED THEN DELETE")
    project.write("old.sql", "CREATE VIEW old AS SELECT * FROM t VERSION AS OF 2")
    assert project.run("check").status == 0
    assert (ids(project, "t"), ids(project, "old")) == ([1, 2], [1, 3])


def test_what_history_cannot_give_is_refused(project, moments):
    project.write("v.sql", "CREATE VIEW v AS FROM t")
    project.sql("CREATE TABLE plain AS SELECT 1 AS id; VACUUM t RETAIN 0 HOURS")
    for source, complaint in {
        "t VERSION AS OF 9": "no version 9",
        "t VERSION AS OF 1": "vacuumed",
        "t TIMESTAMP AS OF '2001-01-01'": "does not reach back",
        "t TIMESTAMP AS OF '2999-01-01'": "after the latest version",
        "t TIMESTAMP AS OF NULL": "NULL",
        "t@12": "yyyyMMddHHmmssSSS",
        "v VERSION AS OF 0": "has no versions",
        "table_changes('plain', 0)": "no change feed at version 0",
        "table_changes('t', 3, 1)": "end before it",
        "table_changes('t', 4)": "no version 4",
        "table_changes('t')": "table_changes('name', start",
    }.items():
        assert complaint in refusal(project, f"SELECT * FROM {source}"), source
    project.write("m.sql", "CREATE MATERIALIZED VIEW m AS SELECT * FROM\nt VERSION AS OF 3")
    checked = project.run("check")
    assert checked.status == 2 and "m.sql:2" in checked.out + checked.err


def test_table_changes_gives_each_commits_rows(project, moments):
    def changes(arguments):
        columns = "_commit_version, _change_type, id, k, string(_commit_timestamp)"
        return project.sql(f"SELECT {columns} FROM table_changes({arguments}) ORDER BY 1, 2, 3")

    expected = [
        [version, kind, value, "c" if value == 4 else "a b", moments[version]]
        for version, kind, value in [
            *((1, "insert", 1), (1, "insert", 2)),
            *((2, "update_postimage", 3), (2, "update_preimage", 2)),
            *((3, "delete", 1), (3, "delete", 3), (3, "insert", 4)),
        ]
    ]
    project.sql("OPTIMIZE t ZORDER BY (id)")
    assert changes("'main.default.t', 0") == expected
    assert (
        changes("'`T`', 2, 2") == changes(f"'t', '{moments[2]}', '{moments[2]}'") == expected[2:4]
    )
    assert changes("'t', 4") == []
    assert project.sql("SELECT count(*) FROM table_changes('t', 1)") == [[7]]


@pytest.mark.parametrize("kind", ["", "DEEP", "SHALLOW"])
def test_a_clone_outlives_whatever_happens_to_its_source(project, moments, kind):
    project.sql(f"CREATE TABLE c {kind} CLONE t VERSION AS OF 2 TBLPROPERTIES ('team' = 'x')")
    links = {file.stat().st_nlink for file in project.path("c").rglob("*.parquet")}
    assert links == {2 if kind == "SHALLOW" else 1}
    project.sql("INSERT INTO c VALUES (9, 'z'); VACUUM c RETAIN 0 HOURS")
    assert ids(project, "t@v2") == [1, 3]
    project.sql("VACUUM t RETAIN 0 HOURS; DROP TABLE t PURGE")
    assert project.rows("c") == [(1, "a b"), (3, "a b"), (9, "z")]
    metadata = project.delta("c").metadata()
    assert metadata.configuration == {"delta.enableChangeDataFeed": "true", "team": "x"}
    assert metadata.partition_columns == ["k"]


def test_cloning_again_copies_only_what_is_new(project):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT sum(id) AS n FROM c")
    vectors = "TBLPROPERTIES (delta.enableDeletionVectors = true)"
    project.sql(f"CREATE TABLE t (id INT, CHECK (id > 0)) {vectors}; INSERT INTO t VALUES (1), (2)")
    project.sql("CREATE TABLE c CLONE t; INSERT INTO t VALUES (4)")
    project.refresh()
    assert project.sql("CREATE OR REPLACE TABLE c CLONE t")[0][1:4] == [2, 0, 1]
    project.sql("DELETE FROM t WHERE id = 1; REPLACE TABLE c CLONE t; DROP TABLE t PURGE")
    project.refresh()
    assert (project.rows("c"), project.rows("v")) == ([(2,), (4,)], [(6,)])
    assert "CHECK" in refusal(project, "INSERT INTO c VALUES (0)")
    assert "exists already" in refusal(project, "CREATE TABLE c CLONE v")


def test_a_dropped_table_comes_back_with_its_history(project, moments):
    project.write("s.sql", "CREATE STREAMING TABLE s AS SELECT id FROM STREAM t")
    project.refresh()
    project.sql("DROP TABLE t; CREATE TABLE t AS SELECT 7 AS id; DROP TABLE t")
    assert project.sql("SHOW CATALOGS") == [["main"], ["system"]]
    latest, first = project.sql("SHOW TABLES DROPPED IN default")
    assert latest[:3] == ["main", "default", "t"]
    project.sql("UNDROP TABLE t")
    assert "Rename it first" in refusal(project, f"UNDROP TABLE WITH ID '{first[3]}'")
    project.sql(f"ALTER TABLE t RENAME TO u; UNDROP TABLE WITH ID '{first[3]}'")
    assert (ids(project, "u"), ids(project, "t@v1")) == ([7], [1, 2])
    assert project.sql("SHOW TABLES DROPPED") == []
    project.refresh()
    assert project.rows("s") == [(4,)]


def test_a_dropped_table_is_deleted_after_a_week(project, monkeypatch):
    project.sql("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE u (id INT); DROP TABLE t")
    assert timedelta(days=7) == dropped.KEPT_FOR
    monkeypatch.setattr(dropped, "KEPT_FOR", timedelta(0))
    assert "was dropped in the last" in refusal(project, "UNDROP TABLE t")
    project.sql("VACUUM u")
    assert not list(project.root.rglob("*.parquet"))


def test_a_damaged_table_can_be_dropped_and_brought_back(project):
    project.sql("CREATE TABLE t AS SELECT 1 AS id")
    entry = next(project.path("t").glob("_delta_log/*.json"))
    copy = shutil.copy(entry, project.root / "entry")
    entry.write_text("{")
    project.sql("DROP TABLE t; UNDROP TABLE t")
    shutil.copy(copy, entry)
    assert project.rows("t") == [(1,)]
