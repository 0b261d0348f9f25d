import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from freshness_assets import Project

IN = "'/Volumes/main/raw/in'"
CSV = f"COPY INTO t FROM {IN} FILEFORMAT = CSV"
HEADED = f"{CSV} FORMAT_OPTIONS ('header' = 'true')"
MERGING = "COPY_OPTIONS ('mergeSchema' = 'true')"


@pytest.fixture
def land(project):
    def land(name, content):
        os.utime(project.write(f"volumes/main/raw/in/{name}", content), (1e9, 1e9))

    return land


@pytest.fixture
def table(project):
    project.sql("CREATE TABLE t (id INT NOT NULL, zip STRING DEFAULT 'none')")


def test_each_file_is_loaded_once(project, land, table):
    land("a.csv", "ZIP,Id\n01234,007\n")
    assert project.sql(HEADED) == [[1, 1, 0]]
    land("a.csv", "zip,id\n5,5\n")
    land("b.csv", "id\n2\n")
    assert project.sql(HEADED.replace("/in'", "/in/*.csv'")) == [[1, 1, 0]]
    assert project.rows("t") == [(2, "none"), (7, "01234")]
    version = project.delta("t").version()
    assert "a.csv has changed since it was loaded" in project.run("sql", HEADED).out
    assert project.delta("t").version() == version
    assert project.sql(f"{HEADED} COPY_OPTIONS (force = true)") == [[2, 2, 0]]


def test_what_is_loaded_follows_restore_and_replace_but_not_delete(project, land, table):
    for n in (1, 2):
        land(f"{n}.csv", f"id\n{n}\n")
        project.sql(HEADED)
    assert project.sql(f"DELETE FROM t; {HEADED}") == [[0, 0, 0]]
    assert project.sql(f"RESTORE t TO VERSION AS OF 1; {HEADED}") == [[1, 1, 0]]
    assert project.sql(f"CREATE OR REPLACE TABLE t (id INT); {HEADED}") == [[2, 2, 0]]


def test_a_corrected_file_loads_once_after_a_rewind(project, land, table):
    project.write("s.sql", "CREATE STREAMING TABLE s AS SELECT id FROM STREAM t")
    for name, n in (("a", 1), ("b", 999)):
        land(f"{name}.csv", f"id\n{n}\n")
        project.sql(HEADED)
    project.refresh()
    assert "it was rewound to its start" in project.run("rewind", "t", "--to", "1").out
    land("b.csv", "id\n2\n")
    project.sql(f"{HEADED}; {HEADED}")
    project.refresh()
    assert project.rows("s") == [(1,), (2,)]


def test_a_deep_clone_knows_the_loaded_files_and_a_shallow_one_does_not(project, land, table):
    into_clone = HEADED.replace("INTO t", "INTO c")
    for n in (1, 2):
        land(f"{n}.csv", f"id\n{n}\n")
        project.sql(HEADED)
    for source, loaded in {
        "DEEP CLONE t VERSION AS OF 1": 1,
        "SHALLOW CLONE t": 2,
        "DEEP CLONE t": 0,
    }.items():
        assert project.sql(f"CREATE OR REPLACE TABLE c {source}; {into_clone}")[0][0] == loaded
    assert project.sql(f"DROP TABLE t PURGE; {into_clone}") == [[0, 0, 0]]


def test_racing_statements_load_a_file_once(project, land, table):
    land("a.csv", "id\n1\n")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(Project.load(project.root).sql, [HEADED] * 3))
    assert project.rows("t") == [(1, "none")]


def test_a_table_without_columns_takes_those_of_the_files(project, land):
    copy = f"COPY INTO t FROM {IN} FILEFORMAT = JSON"
    land("a.json", '{"id": 1, "at": {"x": 1}}')
    project.sql("CREATE TABLE IF NOT EXISTS t")
    assert "no columns yet" in project.run("sql", "SELECT * FROM t").err
    project.sql(f"{copy} {MERGING}")
    land("b.json", '{"id": 2, "at": {"y": "b"}, "more": true}')
    assert "lacks: at, more" in project.run("sql", copy).err
    project.sql(f"{copy} {MERGING}")
    assert project.rows("t") == [({"x": 1, "y": None}, 1, None), ({"x": None, "y": "b"}, 2, True)]


@pytest.mark.parametrize(
    ("statement", "rows"),
    [
        (f"COPY INTO t BY POSITION FROM {IN} FILEFORMAT = CSV", [(1, "3"), (2, "4")]),
        (f"COPY INTO t (zip, id) FROM {IN} FILEFORMAT = CSV FILES = ('sub/c.csv')", [(6, "5")]),
        (f"COPY INTO t BY POSITION FROM {IN} FILEFORMAT = CSV PATTERN = '{{b,z}}.*'", [(2, "4")]),
        (
            f"COPY INTO t FROM (SELECT _c1::int + 1 id, _metadata.file_name AS zip FROM {IN})"
            " FILEFORMAT = CSV",
            [(4, "a.csv"), (5, "b.csv")],
        ),
    ],
)
def test_choosing_files_and_columns(project, land, table, statement, rows):
    for name, content in {"a.csv": "1,3\n", "b.csv": "2,4\n", "sub/c.csv": "5,6\n"}.items():
        land(name, content)
    project.sql(statement)
    assert project.rows("t") == rows


def test_validate_tries_the_rows_and_writes_nothing(project, land, table):
    land("a.csv", "id,zip\n1,a\n,b\n")
    options = "FORMAT_OPTIONS (header = true)"
    assert project.sql(f"{CSV} VALIDATE 1 ROWS {options}") == [[1, "a"]]
    assert "NOT NULL" in project.run("sql", f"{CSV} VALIDATE ALL {options}").err
    assert project.delta("t").version() == 0


def test_a_misfit_is_refused_or_rescued_and_a_corrupt_file_waits(project, land):
    project.sql("CREATE TABLE t (id INT)")
    land("a.csv", "id\nx\n")
    assert 'a.csv has a value that does not fit: {"id":"x"' in project.run("sql", HEADED).err
    land("b.csv", 'id\n"2\n')
    options = "header = true, rescuedDataColumn = 'rest', ignoreCorruptFiles = true"
    copy = f"{CSV} FORMAT_OPTIONS ({options}) {MERGING}"
    assert project.sql(copy) == [[1, 1, 1]]
    assert project.sql(copy) == [[0, 0, 1]]
    land("b.csv", "id\n2\n")
    assert project.sql(copy) == [[1, 1, 0]]
    assert project.sql("SELECT id, rest:id FROM t ORDER BY id") == [[None, "x"], [2, None]]


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        (CSV, "'header' = 'true'"),
        (f"{CSV} FILES = ('b.csv')", 'no data file "b.csv"'),
        (f"{CSV} FILES = ('a.csv') PATTERN = '*'", "not both"),
        (f"{CSV} COPY_OPTIONS ('forse' = 'true')", "force"),
        (f"{CSV} FORMAT_OPTIONS ('heder' = 'true')", "header"),
        (CSV.replace("/in", "/nowhere"), "does not exist"),
        (f"COPY INTO t BY POSITION FROM {IN} FILEFORMAT = JSON", "only in CSV"),
        (f"COPY INTO t FROM {IN} WITH (CREDENTIAL c) FILEFORMAT = CSV", "environment"),
    ],
)
def test_refusals(project, land, table, statement, complaint):
    land("a.csv", "id\n1\n")
    output = project.run("sql", statement)
    assert output.status and complaint in output.err
