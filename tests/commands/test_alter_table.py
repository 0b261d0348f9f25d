"""Statements that change a table's columns or name, and what then becomes of its readers."""

import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import polars
import pytest

from freshness_assets import Project

MAPPED = "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"


def refusal(project, statement):
    output = project.run("sql", statement)
    assert output.status in (1, 2)
    return " ".join(output.err.split())


def names(project, table):
    return [field.name for field in project.delta(table).schema().fields]


@pytest.fixture(params=["plain", "mapped"])
def mapped(request, project):
    columns = "id INT, k STRING, a INT, s STRUCT<x: INT, y: INT>"
    project.sql(
        f"CREATE TABLE t ({columns}) PARTITIONED BY (k) {MAPPED * (request.param == 'mapped')};"
        "INSERT INTO t VALUES (1, 'p', 10, struct(1, 2))"
    )
    if request.param == "mapped later":
        project.sql(f"ALTER TABLE t SET {MAPPED}")
    return request.param != "plain"


@pytest.mark.parametrize("mapped", ["plain", "mapped", "mapped later"], indirect=True)
def test_columns_are_renamed_dropped_added_and_widened(project, mapped):
    before = project.delta("t").file_uris()
    project.sql(
        "ALTER TABLE t RENAME COLUMN A TO `b c`; ALTER TABLE t RENAME COLUMN k TO part;"
        "ALTER TABLE t RENAME COLUMN s.x TO z; ALTER TABLE t DROP COLUMNS IF EXISTS (s.y, nope);"
        "ALTER TABLE t ADD COLUMNS (a STRING, s.y INT)"
    )
    assert (project.delta("t").file_uris() == before) == mapped
    project.sql("ALTER TABLE t ALTER COLUMN id TYPE DECIMAL(12, 2)")
    project.sql("ALTER TABLE t ALTER s.z TYPE BIGINT")
    project.sql("INSERT INTO t VALUES (2.5, 'q', 20, struct(5000000000, 6), 'new')")
    assert names(project, "t") == ["id", "part", "b c", "s", "a"]
    assert project.rows("t") == [
        (Decimal(1), "p", 10, {"z": 1, "y": None}, None),
        (Decimal("2.5"), "q", 20, {"z": 5000000000, "y": 6}, "new"),
    ]
    assert project.sql("SELECT `b c`, s.z FROM t WHERE id = 1") == [[10, 1]]
    assert project.sql("SELECT a, s.y FROM t VERSION AS OF 1") == [[10, 2]]
    assert mapped or polars.read_delta(str(project.path("t"))).height == 2


def test_views_follow_columns_that_come_and_go(project, mapped):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT id, a FROM t")
    project.refresh()
    project.sql("ALTER TABLE t DROP COLUMN a; ALTER TABLE t ADD COLUMN a INT AFTER k")
    project.refresh()
    assert project.rows("v") == [(1, None)]
    project.sql("ALTER TABLE t ALTER COLUMN a TYPE BIGINT; UPDATE t SET a = 5000000000")
    project.refresh()
    project.sql("ALTER TABLE t RENAME COLUMN a TO b")
    assert '"a"' in project.refresh(status=2)["v"]["reason"]
    assert project.rows("v") == [(1, 5000000000)]


def test_streams_go_on_or_say_why_not(project, mapped):
    def define(star):
        project.write("all.sql", f"CREATE STREAMING TABLE every AS SELECT {star} FROM STREAM t")

    define("* EXCEPT (s, k)")
    project.write("ids.sql", "CREATE STREAMING TABLE ids AS SELECT id FROM STREAM t")
    project.refresh()
    project.sql("ALTER TABLE t RENAME COLUMN a TO b; INSERT INTO t (id, b) VALUES (2, 20)")
    assert "renamed" in project.refresh(status=1)["every"]["reason"]
    define("id, b AS a")
    project.sql("ALTER TABLE t ALTER id TYPE BIGINT; INSERT INTO t (id, b) VALUES (3, 30)")
    project.refresh()
    assert project.rows("every") == [(1, 10), (2, 20), (3, 30)]
    project.sql("INSERT INTO t (id, b) VALUES (4, 40); ALTER TABLE t RENAME COLUMN b TO c")
    define("id, c AS a")
    project.refresh(status=0 if mapped else 1)
    assert project.rows("every")[3:] == [(4, 40)] * mapped
    assert project.rows("ids") == [(1,), (2,), (3,), (4,)]


def test_a_renamed_table_keeps_its_history_and_its_streams(project):
    project.sql("CREATE TABLE t AS SELECT 1 AS id")
    project.write("s.sql", "CREATE STREAMING TABLE s AS SELECT * FROM STREAM t")
    project.refresh()
    assert "main.default.s" in project.run("sql", "ALTER TABLE t RENAME TO raw.u").out
    assert "does not exist" in project.refresh(status=1)["s"]["reason"]
    project.write("s.sql", "CREATE STREAMING TABLE s AS SELECT * FROM STREAM raw.u")
    project.sql("INSERT INTO raw.u VALUES (2); ALTER TABLE raw.u RENAME TO w")
    project.sql("ALTER TABLE raw.w RENAME TO main.raw.u")
    project.refresh()
    assert project.rows("s") == project.rows("raw.u") == [(1,), (2,)]


def test_a_change_that_would_break_the_table_is_refused(project):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS id")
    project.sql(
        "CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY, n INT, k VARCHAR(3), d DATE,"
        " g INT GENERATED ALWAYS AS (n + 1), s STRUCT<x: INT NOT NULL>, CHECK (d IS NOT NULL))"
        " PARTITIONED BY (k); CREATE TABLE u (only INT);"
        "INSERT INTO t (n, k, d, s) VALUES (1, 'a', '2020-01-01', struct(1))"
    )
    files = set(project.root.rglob("*.*"))
    for statement, complaint in {
        "ALTER TABLE t RENAME COLUMN n TO m": 'generated column "g"',
        "ALTER TABLE t DROP COLUMN d": "CHECK constraint",
        "ALTER TABLE t RENAME COLUMN g TO N": "Two columns",
        "ALTER TABLE t DROP COLUMN k": "partitioned",
        "ALTER TABLE t DROP COLUMN nope": 'no column "nope"',
        "ALTER TABLE u DROP COLUMN only": "only column",
        "ALTER TABLE u ALTER COLUMN only TYPE SMALLINT": "only be widened",
        "ALTER TABLE t ALTER COLUMN k TYPE VARCHAR(2)": "only be widened",
        "ALTER TABLE t ALTER COLUMN id TYPE DECIMAL(30, 0)": "identity",
        "ALTER TABLE t ALTER COLUMN g TYPE BIGINT": "generated",
        "ALTER TABLE t RENAME TO u": "exists already",
        "ALTER TABLE t RENAME TO v": "materialized view",
        "ALTER TABLE u ADD COLUMN i BIGINT GENERATED ALWAYS AS IDENTITY": "rows so far",
        "CREATE TABLE w (i INT GENERATED ALWAYS AS IDENTITY, n INT)": "BIGINT",
        "INSERT INTO t (id, d) VALUES (5, '2020-01-01')": "takes no value",
        "INSERT INTO t (d, s) VALUES ('2020-01-01', struct(NULL))": "`s`.`x` IS NOT NULL",
        "UPDATE t SET id = 7": "identity column",
    }.items():
        assert complaint in refusal(project, statement), statement
    assert set(project.root.rglob("*.*")) == files


def test_comments_on_the_columns_of_datasets(project):
    listed = """CREATE MATERIALIZED VIEW v (
  s STRUCT<id: INT COMMENT 'inner', b: INT> NOT NULL, CONSTRAINT id EXPECT (id < 5),
  `Id` INT CONSTRAINT small EXPECT (id < 9), n DECIMAL(3, 1) COMMENT 'old'
) AS SELECT named_struct('id', id, 'b', 2) AS s, id, 1.0 AS n FROM t;
CREATE STREAMING TABLE s AS SELECT * FROM STREAM t;
CREATE VIEW p AS FROM t;"""
    file = project.write("d.sql", listed)
    project.sql("CREATE TABLE t AS SELECT 1 AS id")
    project.refresh()
    columns = ("v.s", "v.id", "v.n", "s.ID", "p.id")
    project.sql(";".join(f"COMMENT ON COLUMN {name} IS 'it\\'s {name}'" for name in columns))
    assert {entry["strategy"] for entry in project.refresh().values()} == {"none"}
    described = [row[2] for name in "vsp" for row in project.sql(f"DESCRIBE {name}")]
    assert described == [f"it's {name}" for name in columns]
    assert project.delta("s").schema().fields[0].metadata == {"comment": "it's s.ID"}
    assert 'Did you mean "id"' in refusal(project, "COMMENT ON COLUMN s.idd IS 'x'")
    project.sql(";".join(f"COMMENT ON COLUMN {name} IS NULL" for name in columns))
    assert file.read_text().split() == listed.replace(" COMMENT 'old'", "").split()


def test_comments(project):
    view = project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS id")
    project.sql(
        "CREATE TABLE t (id INT); COMMENT ON TABLE t IS 'it\\'s t';"
        "COMMENT ON COLUMN default.t.ID IS 'key'; COMMENT ON SCHEMA default IS 'x';"
        "COMMENT ON TABLE v IS 'first'; COMMENT ON TABLE v IS 'second'"
    )
    assert project.delta("t").metadata().description == "it's t"
    assert project.delta("t").schema().fields[0].metadata == {"comment": "key"}
    assert view.read_text() == "CREATE MATERIALIZED VIEW v COMMENT 'second' AS SELECT 1 AS id"
    project.sql("COMMENT ON TABLE t IS NULL; COMMENT ON COLUMN t.id IS NULL")
    assert project.delta("t").metadata().description is None
    assert project.delta("t").schema().fields[0].metadata == {}


def test_merge_evolves_the_schema_in_its_one_commit(project, mapped):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT * FROM t")
    project.refresh()
    version = project.delta("t").version()
    rows = "SELECT id, 'n' AS note, 0 AS skip, named_struct('w', 9, 'x', 7) AS s FROM range(1, 3)"
    merge = f"MERGE WITH SCHEMA EVOLUTION INTO t USING ({rows}) u ON t.id = u.id "
    project.sql(
        merge + "WHEN MATCHED THEN UPDATE SET * EXCEPT (skip)"
        " WHEN NOT MATCHED THEN INSERT * EXCEPT (skip)"
    )
    project.refresh()
    assert project.delta("t").version() == version + 1
    assert project.rows("v") == project.rows("t")
    assert project.rows("t") == [
        (1, "p", 10, {"x": 7, "y": 2, "w": 9}, "n"),
        (2, None, None, {"x": 7, "y": None, "w": 9}, "n"),
    ]
    assert 'no column "other"' in refusal(project, merge + "WHEN MATCHED THEN UPDATE SET other = 1")
    project.sql(merge + "WHEN MATCHED AND t.id = 2 THEN UPDATE SET t.skip = u.skip")
    assert project.sql("SELECT skip FROM t ORDER BY id") == [[None], [0]]


def test_sparks_settings_for_overwrites_and_merges_are_obeyed(project):
    project.sql(
        "CREATE TABLE t PARTITIONED BY (k) AS FROM VALUES (1, 'a'), (2, NULL), (3, 'c') v(n, k)"
    )
    project.sql(
        "SET spark.sql.sources.partitionOverwriteMode = DYNAMIC;"
        "SET spark.databricks.delta.schema.autoMerge.enabled = true;"
        "INSERT OVERWRITE t VALUES (4, 'a'), (5, NULL);"
        "MERGE INTO t USING (SELECT 3 n, true b) u ON t.n = u.n WHEN MATCHED THEN UPDATE SET *"
    )
    assert project.rows("t") == [(3, "c", True), (4, "a", None), (5, None, None)]


def test_identity_columns_number_every_new_row_once(project):
    project.sql(
        "CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY (START WITH -1 INCREMENT BY -2),"
        " n BIGINT GENERATED BY DEFAULT AS IDENTITY, v STRING);"
        "INSERT INTO t (v) VALUES ('a'), ('b'); INSERT INTO t VALUES (DEFAULT, 50, 'c');"
        "MERGE INTO t USING (VALUES ('a'), ('d'), ('e')) u(v) ON t.v = u.v"
        " WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED AND u.v = 'd' THEN INSERT *"
        " WHEN NOT MATCHED THEN INSERT (v) VALUES (u.v);"
        "ALTER TABLE t ALTER COLUMN n SYNC IDENTITY"
    )

    def insert(_):
        Project.load(project.root).sql("INSERT INTO t (v) VALUES ('z')")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(insert, range(3)))
    numbers = [1, 2, 50, 3, 4, 51, 52, 53]
    assert project.rows("t")[::-1] == list(
        zip(range(-1, -17, -2), numbers, "abcdezzz", strict=True)
    )
    assert project.delta("t").schema().fields[0].metadata["delta.identity.highWaterMark"] == -15


@pytest.mark.parametrize(
    "change",
    [
        f"ALTER TABLE t SET {MAPPED}; ALTER TABLE t RENAME COLUMN a TO b",
        "ALTER TABLE t DROP COLUMN a; ALTER TABLE t ADD COLUMN a ARRAY<STRING>",
        "ALTER TABLE t RENAME COLUMN k TO part",
    ],
)
def test_a_stream_with_unread_rows_outlasts_a_change_to_other_columns(project, mapped, change):
    project.write("v.sql", "CREATE STREAMING TABLE v AS SELECT id, s.x FROM STREAM t")
    project.refresh()
    insert = "INSERT INTO t (id, s) VALUES ({0}, named_struct('x', {0}, 'y', 0))"
    project.sql(f"{insert.format(2)}; {change}; {insert.format(3)}")
    project.refresh()
    assert project.rows("v") == [(1, 1), (2, 2), (3, 3)]


def test_show_create_table_and_information_schema_give_all_that_was_declared(project):
    project.sql("""
        CREATE TABLE t (n BIGINT GENERATED BY DEFAULT AS IDENTITY (START WITH 5 INCREMENT BY -2),
          a INT NOT NULL COMMENT 'it\\'s', g INT GENERATED ALWAYS AS (a + 1),
          v VARCHAR(2) DEFAULT 'x',
          s STRUCT<`p q`: INT>, CONSTRAINT small CHECK (a < 9)) COMMENT 'c' TBLPROPERTIES (k = 'v');
        ALTER TABLE t ALTER COLUMN a SET DEFAULT 3; ALTER TABLE t ALTER COLUMN v DROP DEFAULT;
        ALTER TABLE t CLUSTER BY (A)""")
    [[statement]] = project.sql("SHOW CREATE TABLE t")
    assert "CLUSTER BY (`a`)\nCOMMENT 'c'\nTBLPROPERTIES (\n  'k' = 'v')" in statement
    project.sql(f"DROP TABLE t; {statement}; INSERT INTO t (s) VALUES (NULL), (NULL)")
    assert project.sql("SHOW CREATE TABLE t") == [[statement]]
    assert project.sql("SELECT n, a, g, v FROM t ORDER BY n") == [[3, 3, 4, None], [5, 3, 4, None]]
    assert "small" in refusal(project, "INSERT INTO t (a) VALUES (9)")
    assert '"nope"' in refusal(project, "ALTER TABLE t ALTER COLUMN a SET DEFAULT nope")
    assert (
        project.sql("""
        SELECT full_data_type, column_default, identity_start, generation_expression, comment
        FROM information_schema.columns WHERE ordinal_position < 4 ORDER BY ordinal_position""")
        == [
            ["bigint", None, "5", None, None],
            ["int", "3", None, None, "it's"],
            ["int", None, None, "a + 1", None],
            ["varchar(2)", None, None, None, None],
        ]
    )


@pytest.mark.parametrize("value", ["sum(1)", "rank() OVER (ORDER BY 1)", "explode(array(1, 2))"])
def test_an_assigned_value_comes_from_one_row(project, value):
    project.sql("CREATE TABLE t AS SELECT 1 AS a")
    merge = "MERGE INTO t USING (SELECT 2 AS b) ON a = b WHEN NOT MATCHED THEN INSERT (a) VALUES"
    for statement in (f"UPDATE t SET a = {value}", f"{merge} ({value})"):
        assert re.search("an assignment|makes rows", refusal(project, statement))
    assert project.rows("t") == [(1,)]


def test_a_path_takes_a_version_inside_its_backticks(project):
    project.sql("CREATE TABLE t AS SELECT 1 AS a; INSERT INTO t VALUES (2)")
    assert project.sql(f"FROM delta.`{project.path('t')}@v0`") == [[1]]
    assert "latest version" in refusal(project, f"DELETE FROM delta.`{project.path('t')}@v0`")


def test_a_generated_column_follows_from_the_other_values(project):
    create = "CREATE TABLE t (a INT, g INT GENERATED ALWAYS AS (a + 1){})"
    assert "generated too" in refusal(project, create.format(", h INT GENERATED ALWAYS AS (g)"))
    assert "random" in refusal(project, create.format(", h DOUBLE GENERATED ALWAYS AS (rand())"))
    assert "DEFAULT" in refusal(project, create.format(" DEFAULT 1"))
    project.sql(create.format("") + "; INSERT INTO t VALUES (1, DEFAULT), (2, 3)")
    assert "generated" in refusal(project, "INSERT INTO t VALUES (1, DEFAULT), (2, 4)")
    assert project.rows("t") == [(1, 2), (2, 3)]
    assert refusal(project, "UPDATE t SET a = nope").endswith("The columns are a, g.")


def test_a_restore_to_before_a_rename_gives_no_number_out_again(project):
    project.sql("""CREATE TABLE t (n BIGINT GENERATED ALWAYS AS IDENTITY, a INT);
        ALTER TABLE t RENAME COLUMN n TO m; INSERT INTO t (a) VALUES (1);
        RESTORE t VERSION AS OF 0; INSERT INTO t (a) VALUES (2)""")
    assert project.sql("FROM t") == [[2, 2]]


@pytest.mark.parametrize(
    ("renames", "goes_on"),
    [
        (["a TO b", "b TO a"], True),
        (["a TO A"], True),
        (["s.x TO z", "s.z TO x"], True),
        (["a TO b", "id TO a", "b TO id"], False),
    ],
)
def test_a_stream_stops_only_for_a_name_that_differs_in_the_end(project, mapped, renames, goes_on):
    project.write("v.sql", "CREATE STREAMING TABLE v AS FROM STREAM t")
    project.refresh()
    project.sql(";".join(f"ALTER TABLE t RENAME COLUMN {rename}" for rename in renames))
    project.sql("INSERT INTO t (id, a) VALUES (2, 20)")
    project.refresh(status=0 if goes_on else 1)
    assert project.sql("SELECT id, a FROM v ORDER BY 1") == [[1, 10], [2, 20]][: 1 + goes_on]


def test_a_restore_across_a_rename_stops_a_stream_as_the_rename_does(project):
    project.sql(f"CREATE TABLE t {MAPPED} AS SELECT 1 AS a; ALTER TABLE t RENAME COLUMN a TO b")
    project.write("v.sql", "CREATE STREAMING TABLE v AS FROM STREAM t")
    project.refresh()
    project.sql("RESTORE t VERSION AS OF 0; INSERT INTO t VALUES (2)")
    assert "end up in two" in project.refresh(status=1)["v"]["reason"]


def test_a_change_by_hand_keeps_a_streaming_tables_declared_columns(project):
    project.sql("CREATE FUNCTION f(x INT) RETURN x + 1; CREATE TABLE s AS SELECT 1 AS a")
    columns = "n BIGINT GENERATED BY DEFAULT AS IDENTITY, a INT, g INT GENERATED ALWAYS AS (f(a))"
    project.write(
        "t.sql", f"CREATE STREAMING TABLE t ({columns}, d INT DEFAULT 7) AS FROM STREAM s"
    )
    project.refresh()
    project.sql("UPDATE t SET a = 10; INSERT INTO t (n, a) VALUES (-1, 5)")
    assert "Give it a value" in refusal(project, "INSERT INTO t (a) VALUES (6)")
    assert project.rows("t") == [(-1, 5, 6, 7), (1, 10, 11, 7)]
