import pytest

VIEW = """-- Gold layer, café.
CREATE MATERIALIZED VIEW v -- the view
  COMMENT 'AS is'
AS SELECT id FROM t; -- trailing

CREATE VIEW other AS SELECT 1 AS n;
"""
WITH_TRIGGER = VIEW.replace("AS SELECT id", "  TRIGGER ON UPDATE\nAS SELECT id")


@pytest.fixture
def file(project):
    project.append("t", [{"id": 1}])
    return project.write("gold.sql", VIEW)


def test_a_trigger_is_added_changed_and_dropped(project, file):
    done = project.sql("ALTER MATERIALIZED VIEW v ADD TRIGGER ON UPDATE")
    assert (done, file.read_text()) == ([["altered", "main.default.v", "gold.sql"]], WITH_TRIGGER)
    project.sql("ALTER MATERIALIZED VIEW v ALTER SCHEDULE EVERY 2 HOURS")
    assert file.read_text() == WITH_TRIGGER.replace("TRIGGER ON UPDATE", "SCHEDULE EVERY 2 HOURS")
    project.sql("ALTER MATERIALIZED VIEW v DROP SCHEDULE")
    assert file.read_text() == VIEW


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encoding_line_ends_and_permissions_are_kept(project, file, encoding):
    file.write_bytes(VIEW.replace("\n", "\r\n").encode(encoding))
    file.chmod(0o640)
    project.sql("ALTER MATERIALIZED VIEW v ADD TRIGGER ON UPDATE")
    assert file.read_bytes() == WITH_TRIGGER.replace("\n", "\r\n").encode(encoding)
    assert file.stat().st_mode & 0o777 == 0o640


def test_an_alter_in_a_file_gives_way_to_a_later_one(project, file):
    other = project.write("z.sql", "-- kept\nALTER MATERIALIZED VIEW v ADD SCHEDULE EVERY 1 DAY;\n")
    project.sql("ALTER MATERIALIZED VIEW v ALTER TRIGGER ON UPDATE")
    assert (file.read_text(), other.read_text()) == (WITH_TRIGGER, "-- kept\n")


def test_properties_are_set_and_unset(project, file):
    project.sql("ALTER MATERIALIZED VIEW v SET TBLPROPERTIES (a = '1', b = 'it\\'s')")
    project.sql("ALTER MATERIALIZED VIEW v SET TBLPROPERTIES (a = '2')")
    assert "  TBLPROPERTIES ('a' = '2', 'b' = 'it\\'s')\nAS" in file.read_text()
    project.sql("ALTER MATERIALIZED VIEW v UNSET TBLPROPERTIES (a, b)")
    assert file.read_text() == VIEW


def test_create_writes_a_file_and_builds_the_dataset(project, file):
    done = project.sql("USE SCHEMA s; CREATE MATERIALIZED VIEW m AS SELECT id FROM default.t")
    assert done == [["created", "main.s.m", "datasets/main.s.m.sql"]]
    assert project.rows("s.m") == [(1,)]
    project.sql("DROP MATERIALIZED VIEW s.m")
    assert not project.path("s.m").exists()
    assert project.run("sql", "DROP MATERIALIZED VIEW s.m").status == 2
    assert project.sql("DROP MATERIALIZED VIEW IF EXISTS s.m") == []


def test_replace_and_drop_keep_the_rest_of_the_file(project, file):
    replacement = "CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT id + 1 AS id FROM t"
    project.sql(replacement)
    rest = " -- trailing\n\nCREATE VIEW other AS SELECT 1 AS n;\n"
    assert file.read_text() == f"-- Gold layer, café.\n{replacement};{rest}"
    assert project.rows("v") == [(2,)]
    project.sql("DROP TABLE v")
    assert file.read_text() == f"-- Gold layer, café.\n{rest}"


def test_flows_follow_their_table_into_and_out_of_its_file(project, file):
    streams = project.write("s.sql", "CREATE STREAMING TABLE s -- no semicolon")
    project.sql("CREATE FLOW f AS INSERT INTO s BY NAME SELECT * FROM STREAM(t)")
    assert project.rows("s") == [(1,)]
    project.sql("DROP STREAMING TABLE s")
    assert streams.read_text().strip() == "-- no semicolon"


def test_functions_last_and_temporary_things_do_not(project, file):
    project.sql("CREATE FUNCTION twice(x INT) RETURN x * 2")
    script = """CREATE TEMP FUNCTION one() RETURN 1; CREATE TEMP VIEW t AS SELECT 0 AS n;
        CREATE OR REPLACE TEMP VIEW t AS SELECT twice(one()) AS n;
        SELECT n FROM t"""
    assert (project.sql(script), project.sql("SELECT * FROM t")) == ([[2]], [[1]])


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("CREATE MATERIALIZED VIEW v AS SELECT 1 n", "CREATE OR REPLACE"),
        ("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT nope FROM t", "nope"),
        ("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT * FROM v", "cycle"),
        ("CREATE OR REPLACE VIEW v AS SELECT 1 n", "DROP it first"),
        ("CREATE OR REPLACE MATERIALIZED VIEW t AS SELECT 1 n", "something else writes"),
        ("USE SCHEMA s; CREATE OR REPLACE LIVE TABLE default.v AS TABLE t", "short names"),
        ("CREATE TEMP VIEW x AS SELECT 1 n; CREATE VIEW y AS TABLE x", "temporary"),
        ("ALTER MATERIALIZED VIEW v ADD SCHEDULE CRON '0 6 * * *'", "0 0 6 * * ?"),
        ("ALTER MATERIALIZED VIEW vv ADD TRIGGER ON UPDATE", "main.default.v"),
        ("DROP STREAMING TABLE v", "is a materialized view"),
    ],
)
def test_a_wrong_statement_changes_no_file(project, file, statement, words):
    output = project.run("sql", statement)
    assert (output.status, words in output.err) == (2, True), output.err
    assert (file.read_text(), list(project.root.rglob("*.sql"))) == (VIEW, [file])
