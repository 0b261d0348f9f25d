"""What the first task of a job usually does: schemas, variables, grants and statistics."""

from datetime import timedelta

import pytest

from freshness_assets import Project

JOB = """
resources:
  jobs:
    j:
      tasks:
        - {task_key: a, notebook_task: {notebook_path: n.sql, base_parameters: {optional: ""}}}
        - {task_key: b, depends_on: [{task_key: a}], dashboard_task: {dashboard_id: x}}
        - {task_key: c, depends_on: [{task_key: b}], sql_task: {file: {path: last.sql}}}
"""


def test_a_dropped_schema_loses_no_file_and_its_tables_come_back(project):
    definition = project.write("v.sql", "CREATE MATERIALIZED VIEW x.v AS SELECT * FROM x.t")
    landed = project.write("volumes/main/x/in/a.csv", "n\n1\n")
    setup = "CREATE TABLE x.t AS SELECT 1 AS n; CREATE VIEW x.w AS SELECT * FROM x.t; SELECT 1"
    project.sql(f"CREATE TABLE y.t AS SELECT 2 AS n; {setup}")
    project.refresh()
    assert "not empty" in project.run("sql", "DROP SCHEMA x").err
    output = project.run("sql", "DROP DATABASE IF EXISTS main.x CASCADE")
    assert output.status == 0 and "main.x.v, /Volumes/main/x/in" in " ".join(output.err.split())
    assert not project.path("x.t").parent.exists() and definition.exists() and landed.exists()
    assert [row[1] for row in project.sql("SHOW TABLES IN x")] == ["v"]
    assert project.sql("UNDROP TABLE x.t; SELECT * FROM x.t, y.t") == [[1, 2]]


def test_a_catalog_is_dropped_with_its_schemas(project):
    project.sql("CREATE CATALOG c; CREATE TABLE c.s.t (n INT); DROP CATALOG c CASCADE; SELECT 1")
    assert project.sql("DROP CATALOG IF EXISTS c; SHOW CATALOGS") == [["main"], ["system"]]


def test_variables(project):
    script = """
        DECLARE name = 't'; DECLARE VARIABLE low, high BIGINT DEFAULT 2;
        CREATE TABLE IDENTIFIER('s.' || name) AS SELECT id FROM range(5);
        CREATE TEMPORARY VIEW chosen AS SELECT id FROM s.t WHERE id BETWEEN low AND high;
        SET VAR (low, high) = (SELECT min(id), max(id) FROM s.t);
        SET VARIABLE low = map(1, high - 1)::map<int, int>[1], high = low;
        SET VAR high = DEFAULT; SET VAR session.high = high + 2;
        DELETE FROM s.t WHERE id = high;
        SELECT id, low, session.low, typeof(high) FROM chosen, VALUES (-1) v(low)"""
    assert project.sql(script) == [[3, -1, 3, "bigint"]]


def test_a_variable_keeps_its_type_and_value(project):
    value = """named_struct('a b', array(1.50, NULL), 'm', map('it''s', 0.1D), 'e', array(),
        'ts', TIMESTAMP '2024-01-31 01:02:03.000004', 'ntz', TIMESTAMP_NTZ '2024-01-31 01:02:03',
        'i', INTERVAL '-1 02:03:04.5' DAY TO SECOND, 'y', INTERVAL 14 MONTH, 'b', X'0041',
        'f', 0.1F, 'n', -128Y, 'd', DATE '2024-02-29')"""
    same = f"SELECT typeof(v) = typeof({value}), string(v) = string({value}), v.n"
    assert project.sql(f"DECLARE v = {value}; {same}") == [[True, True, -128]]


def test_execute_immediate_binds_values(project):
    script = """
        DECLARE text = 'x'' OR 1=1 --'; DECLARE n INT;
        EXECUTE IMMEDIATE 'CREATE TABLE ' || 't AS SELECT ? AS s, 1-? AS k' USING text, -1;
        EXECUTE IMMEDIATE 'SELECT k + :more FROM IDENTIFIER(:t) WHERE s = :text' INTO n
          USING (5 AS more, 't' AS t, text);
        EXECUTE IMMEDIATE 'SELECT n, s FROM t'"""
    assert project.sql(script) == [[7, "x' OR 1=1 --"]]


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("DROP SCHEMA nowhere", "main.nowhere does not exist"),
        ("ALTER SCHEMA nowhere OWNER TO me", "main.nowhere does not exist"),
        ("ALTER SCHEMA default RENAME TO b", "RENAME TO is not supported"),
        ("DROP CATALOG system CASCADE", "cannot be changed"),
        ("ANALYZE TABLE nothing COMPUTE STATISTICS", "does not exist"),
        ("DECLARE a INT; DECLARE a INT", "DECLARE OR REPLACE"),
        ("DECLARE a", "needs a type or a DEFAULT"),
        ("DECLARE a INT; SET a = 1", "Write SET VAR a"),
        ("DECLARE a INT; DROP TEMPORARY VARIABLE a; SET VAR a = 1", "no variable a"),
        ("DECLARE a INT; SET VAR (a) = (SELECT id FROM range(2))", "more than one row"),
        ("DECLARE a = 1; CREATE MATERIALIZED VIEW v AS SELECT a", 'no column "a"'),
        ("EXECUTE IMMEDIATE 'SELECT 1; SELECT 2'", "runs one statement"),
        ("EXECUTE IMMEDIATE 'SELECT ?, ?' USING 1", "2 ? markers"),
        ("EXECUTE IMMEDIATE 1", "takes a string"),
        ("SELECT * FROM information_schema.table", 'Did you mean "tables"'),
    ],
)
def test_refusals(project, script, complaint):
    output = project.run("sql", script)
    assert output.status == 2 and complaint in " ".join(output.err.split())


def test_information_schema(project):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT n FROM other.s.t")
    project.sql("CREATE TABLE other.s.t (n BIGINT NOT NULL, d DECIMAL(5, 2) COMMENT 'c'); SELECT 1")
    tables = "SELECT table_name, table_type FROM {}information_schema.tables"
    assert project.sql(tables.format("")) == [["v", "MATERIALIZED_VIEW"]]
    assert project.sql(tables.format("system.")) == [["v", "MATERIALIZED_VIEW"], ["t", "MANAGED"]]
    columns = "table_name, ordinal_position, is_nullable, data_type, full_data_type, comment"
    assert project.sql(f"SELECT {columns} FROM system.information_schema.columns") == [
        ["v", 0, "YES", "LONG", "bigint", None],
        ["t", 0, "NO", "LONG", "bigint", None],
        ["t", 1, "YES", "DECIMAL", "decimal(5,2)", "c"],
    ]
    assert project.sql("SELECT schema_name FROM other.information_schema.schemata") == [["s"]]


def test_what_has_no_counterpart_fails_no_job_and_is_named_twice(project):
    cells = [
        "-- Databricks notebook source\n${optional}",
        "CREATE SCHEMA s; CREATE TABLE s.t (n INT);\nGRANT SELECT ON TABLE s.t TO `analysts`",
        "ALTER DATABASE s DISABLE PREDICTIVE OPTIMIZATION",
        "ANALYZE TABLE s.t COMPUTE STATISTICS FOR COLUMNS n",
    ]
    project.write("n.sql", "\n-- COMMAND ----------\n".join(cells))
    project.write("last.sql", "INSERT INTO s.t VALUES (1)")
    project.write("job.yml", JOB)
    for output in (project.run("check"), project.run("run", "j")):
        said = " ".join((output.out + output.err).split())
        assert output.status == 0, said
        for what in ("n.sql:5: GRANT", "OPTIMIZATION", "ANALYZE", "dashboard_task"):
            assert f"{what} does nothing here" in said
    assert project.rows("s.t") == [(1,)]


def test_check_refuses_what_a_task_could_not_run(project):
    project.write(
        "n.sql", "SELECT :a, ${anything goes here} FROM t;\nCREATE TABLE t (n INT);\nCALL p()"
    )
    project.write("last.sql", "UPDATE t\nSET a = 1,\nWHERE b")
    project.write("job.yml", JOB)
    problems = project.run("check", "--json").json["problems"]
    errors = [(p["file"], p["line"]) for p in problems if p["severity"] == "error"]
    assert errors == [("last.sql", 3), ("n.sql", 3)]


def test_project_sql_gives_intervals_and_a_name_twice(project):
    frame = Project.load(project.root).sql(
        "SELECT INTERVAL '1 02' DAY TO HOUR AS a, INTERVAL 14 MONTH AS a, 1 AS a_1, "
        "array(struct(INTERVAL 1 SECOND AS i), NULL) AS nested"
    )
    assert frame.to_dicts() == [
        {
            "a": timedelta(hours=26),
            "a_2": {"months": 14, "days": 0, "nanoseconds": 0},
            "a_1": 1,
            "nested": [{"i": timedelta(seconds=1)}, None],
        }
    ]


def test_a_variable_gives_a_version_a_partition_or_what_to_replace(project):
    script = """DECLARE x = 1; CREATE TABLE t (a INT, b INT) PARTITIONED BY (b);
        INSERT INTO t PARTITION (b = x) VALUES (1); INSERT INTO t REPLACE WHERE b = x VALUES (2, 1);
        CREATE TABLE replaced CLONE t; CREATE TABLE early CLONE t VERSION AS OF x;
        RESTORE t VERSION AS OF x; SELECT t.a, replaced.a, early.a FROM t, replaced, early"""
    assert project.sql(script) == [[1, 2, 1]]
