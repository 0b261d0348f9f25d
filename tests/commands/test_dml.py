import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pyarrow
import pytest

from freshness_assets import Project

FEED = "TBLPROPERTIES (delta.enableChangeDataFeed = true)"


@pytest.fixture
def stock(project):
    project.sql(f"CREATE TABLE t (id INT NOT NULL, k STRING, n BIGINT) PARTITIONED BY (k) {FEED}")
    project.sql("INSERT INTO t VALUES (1, 'a', 10), (2, 'a', 20), (3, 'b', NULL)")
    return [(1, "a", 10), (2, "a", 20), (3, "b", None)]


def feed(project, version):
    changes = pyarrow.table(project.delta("t").load_cdf(version)).to_pylist()
    return sorted((row["_change_type"], row["id"], row["n"] or 0) for row in changes)


@pytest.mark.parametrize(
    ("statement", "added"),
    [
        ("INSERT INTO t (n, id) VALUES (5, 4)", [(4, None, 5)]),
        ("insert into table T by name select 5 as N, 4 as id;", [(4, None, 5)]),
        ("INSERT INTO t PARTITION (k = 'z') SELECT id + 3, n FROM t WHERE id = 1", [(4, "z", 10)]),
        ("WITH c (x) AS (SELECT 4), d AS (FROM c) INSERT INTO t (id) FROM d", [(4, None, None)]),
        (
            "INSERT INTO t VALUES (4, 7, DEFAULT), ('5', true, 1.9)",
            [(4, "7", None), (5, "true", 1)],
        ),
        ("INSERT INTO t (SELECT 4, 'it''s {k}', 0)", [(4, "it's {k}", 0)]),
        ("INSERT INTO t SELECT * FROM t WHERE false", []),
    ],
)
def test_inserts(project, stock, statement, added):
    assert project.sql(statement) == [[len(added), len(added)]]
    assert project.rows("t") == stock + added


@pytest.mark.parametrize(
    ("statement", "ids"),
    [
        ("INSERT OVERWRITE t VALUES (9, 'a', 0)", [9]),
        ("INSERT OVERWRITE t PARTITION (k = 'a') VALUES (9, 0)", [3, 9]),
        ("INSERT INTO t REPLACE WHERE id >= 2 VALUES (9, 'z', 0)", [1, 9]),
        ("DELETE FROM t WHERE n > 10", [1, 3]),
        ("DELETE FROM t x WHERE x.n < (SELECT max(n) FROM t WHERE t.k = x.k)", [2, 3]),
        ("DELETE FROM main.default.t WHERE t.id IN (SELECT id FROM t WHERE k = 'a')", [3]),
        ("DELETE FROM t", []),
        ("TRUNCATE TABLE t", []),
        ("UPDATE t SET id = n, t.n = id WHERE k = 'a' -- swapped", [3, 10, 20]),
        ("CREATE OR REPLACE TABLE t AS SELECT id * 2 AS id FROM t", [2, 4, 6]),
        ("CREATE TABLE IF NOT EXISTS t AS SELECT 9 AS id", [1, 2, 3]),
        ("RESTORE TABLE t TO VERSION AS OF 0", []),
        ("RESTORE t TIMESTAMP AS OF '9999-01-01'", [1, 2, 3]),
    ],
)
def test_which_rows_remain(project, stock, statement, ids):
    project.sql(statement)
    assert [row[0] for row in project.rows("t")] == ids


def test_an_update_rewrites_only_the_files_it_touches(project, stock):
    assert project.sql("UPDATE t SET n = 0, k = 'c' WHERE id = 3") == [[1]]
    assert project.rows("t") == [*stock[:2], (3, "c", 0)]
    assert (project.path("t") / f"_delta_log/{2:020d}.json").read_text().count('"remove"') == 1
    assert project.sql("UPDATE t SET n = 0 WHERE id = 99") == [[0]]
    assert project.delta("t").version() == 2


def test_merge_takes_the_first_clause_that_applies_and_feeds_exact_changes(project, stock):
    counts = project.sql(
        """MERGE INTO t
        USING (VALUES (1, 'a', 1), (2, 'a', 0), (4, 'c', 4), (5, 'c', 0)) s(id, k, n)
        ON t.id = s.id
        WHEN MATCHED AND s.n = 0 THEN DELETE
        WHEN MATCHED THEN UPDATE SET n = t.n + s.n
        WHEN NOT MATCHED AND n > 0 THEN INSERT *
        WHEN NOT MATCHED THEN INSERT (id, n) VALUES (id, -1)
        WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = 7"""
    )
    assert counts == [[5, 2, 1, 2]]
    assert project.rows("t") == [(1, "a", 11), (3, "b", 7), (4, "c", 4), (5, None, -1)]
    assert feed(project, 2) == [
        ("delete", 2, 20),
        ("insert", 4, 4),
        ("insert", 5, -1),
        ("update_postimage", 1, 11),
        ("update_postimage", 3, 7),
        ("update_preimage", 1, 10),
        ("update_preimage", 3, 0),
    ]


def test_merge_from_a_table_with_stars(project, stock):
    project.sql("CREATE TABLE s AS SELECT 0 AS n, 'z' AS k, explode(array(1, 2)) AS id, 1 AS extra")
    project.sql("MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * EXCEPT (k)")
    assert project.rows("t") == [(1, "a", 0), (2, "a", 0), (3, "b", None)]
    project.sql("MERGE INTO t USING s ON t.id = s.extra WHEN MATCHED THEN DELETE")
    assert [row[0] for row in project.rows("t")] == [2, 3]


def test_defaults_generated_columns_and_struct_fields(project):
    project.sql(
        """CREATE TABLE t (
          at TIMESTAMP, day DATE GENERATED ALWAYS AS (CAST(at AS DATE)),
          price DECIMAL(5, 2) DEFAULT 1.5 NOT NULL COMMENT 'each', s STRUCT<a: INT, b: STRING>,
          CONSTRAINT pk PRIMARY KEY (at)) USING DELTA COMMENT 'sales'"""
    )
    project.sql("INSERT INTO t (at, s) VALUES ('2024-01-02 03:04:05', struct(1, 'x'))")
    project.sql("UPDATE t SET at = at + INTERVAL 1 DAY, s.a = s.a + 1")
    assert project.rows("t")[0][1:] == (date(2024, 1, 3), Decimal("1.50"), {"a": 2, "b": "x"})
    assert project.delta("t").metadata().description == "sales"
    refused = project.run("sql", "INSERT INTO t (at, day) VALUES ('2024-01-01', '2020-01-01')")
    assert refused.status == 1 and "generated column" in refused.err


def test_alter_then_restore(project, stock):
    project.sql("ALTER TABLE t ADD COLUMNS (seen TIMESTAMP_NTZ COMMENT 'c' AFTER id)")
    project.sql("ALTER TABLE t SET TBLPROPERTIES ('owner' = 'me', delta.appendonly = true)")
    assert project.rows("t")[0] == (1, None, "a", 10)
    assert "append-only" in project.run("sql", "DELETE FROM t").err
    project.sql("ALTER TABLE t UNSET TBLPROPERTIES (delta.appendOnly)")
    project.sql("DELETE FROM t")
    project.sql("RESTORE TABLE t TO VERSION AS OF 1")
    assert project.rows("t") == stock
    assert project.delta("t").metadata().configuration == {"delta.enableChangeDataFeed": "true"}


def test_check_constraints_hold_whoever_added_them(project, stock):
    project.delta("t").alter.add_constraint({"positive": "id > 0"})
    project.sql("ALTER TABLE t ADD CONSTRAINT small CHECK (id < 10)")
    assert "positive" in project.run("sql", "UPDATE t SET id = 0").err
    assert "small" in project.run("sql", "INSERT INTO t (id) VALUES (10)").err
    project.sql("ALTER TABLE t DROP CONSTRAINT small")
    assert project.sql("INSERT INTO t (id) VALUES (10)") == [[1, 1]]


def test_optimize_vacuum_and_drop(project, stock):
    project.sql("INSERT INTO t VALUES (0, 'a', 0)")
    assert project.sql("OPTIMIZE t") == [[2, 1]]
    assert project.sql("OPTIMIZE t WHERE k = 'b' ZORDER BY (id)") == [[1, 1]]
    assert project.sql("VACUUM t") == [[0]]
    assert project.sql("VACUUM t RETAIN 0 HOURS") == [[3]]
    assert project.rows("t") == [(0, "a", 0), *stock]
    assert "vacuumed" in project.run("sql", "RESTORE t TO VERSION AS OF 1").err
    project.sql("DROP TABLE t")
    project.sql("DROP TABLE IF EXISTS t")
    assert list(project.path("t").parent.iterdir()) == []


def test_concurrent_statements_all_land(project, stock):
    def add_one(_):
        Project.load(project.root).sql("UPDATE t SET n = n + 1 WHERE id = 1")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_one, range(3)))
    assert project.rows("t")[0] == (1, "a", 13)


@pytest.mark.parametrize(
    ("statement", "status", "complaint"),
    [
        ("INSERT INTO t VALUES (1)", 2, "takes 3 columns"),
        ("INSERT INTO t (id, id) VALUES (1, 2)", 2, "twice"),
        ("INSERT INTO t (idd) VALUES (1)", 2, 'Did you mean "id"'),
        ("INSERT INTO t (n) VALUES (1)", 1, "NOT NULL"),
        ("INSERT INTO t (id) SELECT 'x' || id FROM t", 1, "x[123]"),
        ("INSERT INTO t REPLACE WHERE id = 1 VALUES (2, 'a', 0)", 1, "id = 1"),
        ("INSERT INTO nowhere VALUES (1)", 2, "does not exist"),
        ("INSERT INTO v VALUES (1)", 2, r"materialized view, defined at v\.sql:1"),
        ("UPDATE t SET n = 1, N = 2", 2, "twice"),
        ("UPDATE t SET n = array(1)", 2, 'Column "n"'),
        ("DELETE FROM t WHERE id = 1 LIMIT 1", 2, "end of the statement"),
        ("MERGE INTO t USING t s ON t.k = s.k WHEN MATCHED THEN UPDATE SET *", 1, "Several source"),
        ("CREATE TABLE t (id INT)", 2, "exists already"),
        ("CREATE TABLE u (id INT) USING PARQUET", 2, "USING PARQUET"),
        ("CREATE TABLE u (id INT, CHECK (nope > 0))", 2, "nope"),
        ("CREATE TABLE u (s VARCHAR(2)) AS SELECT 'abc'", 1, r"varchar\(2\)"),
        ("CREATE TABLE `../u` (id INT)", 2, "cannot name a folder"),
        ("ALTER TABLE t ADD CONSTRAINT c CHECK (n > 0)", 1, "CHECK constraint c"),
        ("ALTER TABLE t ALTER COLUMN n SET NOT NULL", 1, "NOT NULL"),
        ("ALTER TABLE t SET LOCATION 'x'", 2, "not supported"),
    ],
)
def test_a_refused_statement_changes_nothing(project, stock, statement, status, complaint):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS id")
    files = set((project.root / "warehouse").rglob("*.*"))
    output = project.run("sql", statement)
    assert output.status == status
    assert re.search(complaint, " ".join(output.err.split()))
    assert set((project.root / "warehouse").rglob("*.*")) == files


POINTS = "ARRAY<STRUCT<x: INT, y: INT>>"


@pytest.mark.parametrize(
    ("statement", "x"),
    [
        ("INSERT INTO t FROM swapped", 2),
        ("INSERT INTO t BY NAME FROM swapped", 1),
        ("INSERT INTO t (a) FROM swapped", 1),
        ("INSERT INTO t (a) SELECT array(struct(2, 1))", 2),
        ("MERGE INTO t USING swapped ON FALSE WHEN NOT MATCHED THEN INSERT *", 1),
        ("INSERT INTO t VALUES (NULL); UPDATE t SET a = (FROM swapped)", 1),
        (f"DROP TABLE t; CREATE STREAMING TABLE t (a {POINTS}) AS FROM STREAM swapped", 1),
    ],
)
def test_fields_match_by_name_where_columns_do(project, statement, x):
    project.sql("CREATE TABLE swapped AS SELECT array(named_struct('Y', 2, 'x', 1)) AS a")
    assert project.sql(f"CREATE TABLE t (a {POINTS}); {statement}; SELECT a[0].x FROM t") == [[x]]


def test_a_field_never_lands_under_another_fields_name(project):
    insert = "INSERT INTO t BY NAME SELECT array(named_struct('p', 2, 'x', 1)) AS a"
    output = project.run("sql", f"CREATE TABLE t (a {POINTS}); {insert}")
    assert output.status == 2 and "(p, x) do not match (x, y)" in output.err
