import pytest

SETUP = """CREATE SCHEMA IF NOT EXISTS s;
USE s;
CREATE OR REPLACE FUNCTION twice(x INT) RETURNS INT RETURN x * 2;
CREATE TABLE IF NOT EXISTS t (id INT, name STRING);
ALTER TABLE t ADD COLUMN n INT;
CREATE OR REPLACE VIEW named AS SELECT id, name FROM t;
CREATE OR REPLACE TABLE landed AS SELECT * FROM read_files('/Volumes/a/b/c/', format => 'csv');
"""
JOB = """resources:
  pipelines:
    p: {{schema: s, libraries: [{{file: {{path: v.sql}}}}]}}
  jobs:
    j:
      parameters:
        - {{name: schema, default: s}}
        - {{name: day, default: "{{{{job.start_time.iso_date}}}}"}}
      tasks:
        - {{task_key: a, sql_task: {{file: {{path: setup.sql}}}}}}
        - {{task_key: b, depends_on: {after}, {task}}}
        - {{task_key: c, depends_on: {after}, pipeline_task: {{pipeline_id: p}}}}
"""


@pytest.fixture
def check(project):
    project.write("setup.sql", SETUP)
    project.write("volumes/a/b/c/1.csv", "k\n1\n")
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT twice(n) AS n FROM t, landed")

    def run(text, file="work.sql", after="[{task_key: a}]"):
        task = f"notebook_task: {{notebook_path: {file}}}"
        task = "sql_task: {file: {path: work.sql}}" if file == "work.sql" else task
        project.write(file, text)
        project.write("job.yml", JOB.format(after=after, task=task))
        before = set(project.root.rglob("*"))
        problems = project.run("check", "--json").json["problems"]
        assert set(project.root.rglob("*")) == before
        return [(p["severity"], f"{p['file']}:{p['line']}", p["message"]) for p in problems]

    return run


def test_what_earlier_statements_and_tasks_make_raises_no_alarm(project, check):
    text = """USE IDENTIFIER(:schema);
        INSERT INTO t VALUES (1, 'a', twice(2));
        DECLARE OR REPLACE top INT DEFAULT 0;
        SET VAR top = (SELECT max(id) FROM t);
        DECLARE target STRING DEFAULT 'copy';
        CREATE TEMP VIEW recent AS SELECT * FROM named WHERE id >= top OR name = :day;
        CREATE TEMPORARY FUNCTION thrice(x INT) RETURNS INT RETURN x * 3;
        CREATE OR REPLACE TABLE IDENTIFIER(target) AS SELECT thrice(id) AS id FROM named;
        MERGE INTO copy USING recent ON copy.id = recent.id WHEN NOT MATCHED THEN INSERT *;
        EXECUTE IMMEDIATE 'CREATE OR REPLACE TABLE other AS SELECT 1 AS x';
        ALTER TABLE other RENAME TO moved;
        SELECT x, k, assert_true((SELECT count(*) FROM copy) > 0) FROM moved, landed;
        SELECT * FROM t VERSION AS OF 1;
        CREATE OR REPLACE MATERIALIZED VIEW m AS SELECT sum(id) AS total FROM copy;
        REFRESH MATERIALIZED VIEW m;
        SELECT total FROM m;
        DESCRIBE HISTORY t;
        OPTIMIZE t;
        DROP TABLE moved;
        DROP TABLE IF EXISTS never;
    """
    assert check(text) == []
    assert project.run("run", "j").status == 0
    assert check(text) == []


def test_each_fault_is_named_at_its_line(check):
    faults = {
        "SELECT nmae FROM s.named": ("error", 'Did you mean "name"?'),
        "SELECT s.twise(id) FROM s.landed": ("error", "twise"),
        "INSERT INTO s.t VALUES (1)": ("error", "3"),
        "UPDATE s.t SET m = 1": ("error", '"m"'),
        "SELECT id FROM s.t WHERE dya = :day": ("error", '"dya"'),
        "SELECT * FROM s.tt": ("warning", "no earlier task creates it"),
        "ALTER TABLE s.landed FROBNICATE": ("error", "FROBNICATE"),
        "ALTER TABLE s.landed ALTER COLUMN k SET MASK f": ("error", "SET MASK is not supported"),
        "CREATE TABLE u (n INT) USING AVRO": ("error", "USING AVRO is not supported"),
        "CREATE TEMP VIEW w AS SELECT gone FROM s.t": ("error", '"gone"'),
        "REFRESH MATERIALIZED VIEW s.vv": ("error", 'Did you mean "main.s.v"?'),
        "SET VAR x = 1": ("error", "no variable x"),
        "SELECT :unset": ("warning", "has no value"),
        "CALL p()": ("error", "CALL"),
        "SELECT 1 FROM": ("error", ""),
    }
    found = check(";\n".join([*faults, "SELECT gone FROM w"]))
    assert [(severity, at) for severity, at, _ in found] == [
        (severity, f"work.sql:{line}") for line, (severity, _) in enumerate(faults.values(), 1)
    ]
    for (_, _, message), (_, part) in zip(found, faults.values(), strict=True):
        assert part in message


def test_comments_on_a_dataset_are_checked_and_edit_nothing(project, check):
    view = project.write("w.sql", text := "CREATE MATERIALIZED VIEW s.w AS SELECT 1 AS n")
    targets = ("TABLE s.w", "COLUMN s.w.n", "COLUMN s.w.m")
    found = check(";\n".join(f"COMMENT ON {target} IS 'x'" for target in targets))
    assert [problem[:2] for problem in found] == [("error", "work.sql:3")]
    assert view.read_text() == text


def test_a_task_that_does_not_wait_for_the_set_up(check):
    found = check("SELECT s.twice(1);\nFROM s.t", after="[]")
    places = [("error", "job.yml:12"), ("error", "work.sql:1"), ("warning", "work.sql:2")]
    assert [problem[:2] for problem in found] == places


def test_datasets_are_typed_against_the_tables_that_tasks_create(project, check):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT nn FROM t")
    assert [problem[:2] for problem in check("SELECT 1")] == [("error", "v.sql:1")]


def test_notebooks(project, check):
    project.write("shared.py", "# MAGIC %sql\n# MAGIC CREATE TEMP VIEW one AS SELECT 1 AS n")
    cells = [
        "# MAGIC %run ./shared",
        "frame.createOrReplaceTempView('made'); spark.udf.register('shout', str.upper)",
        "# MAGIC %sql\n# MAGIC SELECT shout(a), '${w}' FROM made;\n# MAGIC SELECT m FROM one",
        "# MAGIC %scala\n# MAGIC 1",
    ]
    found = check("\n# COMMAND ----------\n".join(cells), "book.py")
    assert [problem[:2] for problem in found] == [("error", "book.py:7"), ("error", "book.py:9")]


def test_nothing_outside_the_temporary_folder_is_touched(project, check):
    project.append("kept", [{"n": 1}])
    path = project.path("kept")
    check(
        f"DELETE FROM delta.`{path}`; TRUNCATE TABLE kept; DROP TABLE kept;"
        f"CREATE TABLE delta.`{project.root}/new` (n INT); CREATE VOLUME s.x;"
        "DROP SCHEMA main.default CASCADE; DROP MATERIALIZED VIEW s.v;"
        "CREATE TABLE big AS FROM range(100000000000)"
    )
    assert project.rows("kept") == [(1,)]


def test_a_job_may_start_by_dropping_its_schema(check):
    assert check("DROP SCHEMA IF EXISTS scratch CASCADE; CREATE SCHEMA scratch") == []


@pytest.mark.parametrize(
    ("source", "clause", "named"),
    [
        ("'in'", "FORMAT_OPTIONS ('haeder' = 'true')", "haeder"),
        ("(SELECT nope(a) FROM 'in')", "", "nope"),
    ],
)
def test_the_options_and_functions_of_copy_into_are_checked(check, source, clause, named):
    [(severity, place, message)] = check(f"COPY INTO s.t FROM {source} FILEFORMAT = CSV {clause}")
    assert (severity, place, named in message) == ("error", "work.sql:1", True)
