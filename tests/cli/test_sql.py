import json
import os
import subprocess
import sys

import pytest

from freshness_assets.compiler import recursion

VALUES = """SELECT 1.50 AS d, DATE'2024-01-31' AS day, TIMESTAMP'2024-01-31 10:00:00.25' AS at,
    map(1, array(0.5)) AS m, named_struct('a', X'00FF') AS s, double('NaN') AS nan, NULL AS d"""


def test_json_has_sparks_types_and_exact_values(project):
    document = project.run("sql", "--format", "json", VALUES).json
    assert [column["type"] for column in document["columns"]] == [
        *("decimal(3,2)", "date", "timestamp", "map<int,array<decimal(1,1)>>"),
        *("struct<a:binary>", "double", "void"),
    ]
    assert document["rows"] == [
        [
            "1.50",
            "2024-01-31",
            "2024-01-31T10:00:00.250000Z",
            {"1": ["0.5"]},
            {"a": "AP8="},
            "NaN",
            None,
        ]
    ]


def test_csv_and_table(project):
    query = "SELECT 'a,\"b\"' AS s, NULL AS n, true AS b, 0.1F AS f"
    assert project.run("sql", "--format", "csv", query).out == 's,n,b,f\n"a,""b""",,true,0.1\n'
    assert project.run("sql", query).out.splitlines()[2].split() == ['a,"b"', "NULL", "true", "0.1"]


def test_csv_text_is_not_run_by_a_spreadsheet_unless_it_is_asked_for_raw(project):
    query = "SELECT '=1+1' AS `@a`, ' +x' AS b, '-2+3' AS c, -2 AS d, -1.5 AS e, '' AS f, NULL AS g"
    safe, raw = (project.run("sql", "--format", "csv", query, *more) for more in ([], ["--raw"]))
    assert safe.out == "'@a,b,c,d,e,f,g\n'=1+1,' +x,'-2+3,-2,-1.5,\"\",\n"
    assert raw.out == '@a,b,c,d,e,f,g\n=1+1, +x,-2+3,-2,-1.5,"",\n'


NOISY = """
import os
from freshness_assets.jobs import materialized_view

os.system("echo loading")

@materialized_view(name="v", inputs=["t"])
def v(t):
    print("printing")
    os.write(1, b"native")
    return t
"""


def test_what_definitions_print_stays_out_of_the_json(project):
    project.append("t", [{"n": 1}])
    project.write("freshness.yml", "python: [noisy.py]")
    project.write("noisy.py", NOISY)
    command = [sys.executable, "-m", "freshness_assets", "refresh", "--json"]
    done = subprocess.run([*command, "--project", project.root], capture_output=True, text=True)
    assert json.loads(done.stdout)["refreshes"][0]["outcome"] == "refreshed"
    assert all(word in done.stderr for word in ("loading", "printing", "native"))


@pytest.mark.parametrize(
    ("anchor", "step", "words"),
    [
        ("1", "n FROM r, range(2)", "1,000 rows"),
        ("1", "n FROM r, range(100000000000)", "1,000 rows"),
        ("'ab'", "n || n FROM r", "1 MB"),
        ("array(named_struct('m', map('k', X'00')))", "concat(n, n) FROM r", "1 MB"),
    ],
)
def test_a_runaway_recursion_is_refused(project, monkeypatch, anchor, step, words):
    monkeypatch.setattr(recursion, "MAX_ROWS", 1000)
    monkeypatch.setattr(recursion, "MAX_BYTES", 1 << 20)
    query = (
        f"WITH RECURSIVE r(n) AS (SELECT {anchor} UNION ALL SELECT {step}) SELECT count(*) FROM r"
    )
    output = project.run("sql", query)
    assert (output.status, f"recursive CTE made more than {words}" in output.err) == (1, True)


def test_one_value_of_a_recursion_is_stopped_before_it_fills_the_memory(project):
    query = "WITH RECURSIVE r(s) AS (SELECT 'ab' UNION ALL SELECT repeat(s, 10) FROM r) FROM r"
    assert "more than 16 MB in one row" in project.run("sql", query).err


def test_csv_that_is_piped_is_utf_8_in_any_locale(project):
    command = [sys.executable, "-m", "freshness_assets", "sql", "--project", str(project.root)]
    done = subprocess.run(
        [*command, "--format", "csv", "SELECT chr(235) AS e"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    assert done.stdout.decode().split() == ["e", "ë"]


def test_a_recursion_may_reach_its_limit(project, monkeypatch):
    monkeypatch.setattr(recursion, "MAX_ROWS", 1023)
    query = """WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r, range(2)
        WHERE n < 10) SELECT count(*) FROM r"""
    assert project.sql(query) == [[1023]]


def test_times_are_utc_for_programs_and_local_for_people(project):
    project.write("freshness.yml", "time_zone: Asia/Tokyo")
    query = "SELECT TIMESTAMP'2024-01-31 10:00:00' AS at"
    assert project.sql(query) == [["2024-01-31T01:00:00Z"]]
    assert "2024-01-31 10:00:00" in project.run("sql", query).out


def test_a_script_with_parameters(project):
    script = """-- A comment is not an option.
        CREATE TABLE IDENTIFIER(:table) (s STRING); INSERT INTO t VALUES (:s), ('${HOME}');
        SELECT s FROM t ORDER BY s"""
    output = project.run("sql", script, "--json", "--param", "table=t", "--param", "s=it's; a=b")
    assert output.json["rows"] == [["${HOME}"], ["it's; a=b"]]


def test_a_query_reads_files(project):
    project.write("volumes/main/raw/in/a.csv", "n\n1\n2\n")
    assert project.sql("SELECT sum(n) FROM read_files('/Volumes/main/raw/in')") == [[3]]


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("SELCT 1", 2, 'Did you mean "SELECT"'),
        ("SELECT * FROM ordrs", 2, "main.default.orders"),
        ("SELECT * FROM system.lakeflow.job", 2, "system.lakeflow.jobs"),
        ("SELECT :missing", 2, ":missing"),
        ("DELETE FROM orders; SELECT 'open", 2, "never closed"),
        ("REFRESH MATERIALIZED VIEW orders", 2, "not a materialized view"),
        ("COPY (SELECT 1) TO 'out.csv'", 2, "supported"),
        ("INSTALL httpfs", 2, "supported"),
        ("SELECT id / 0 FROM orders", 1, "zero"),
        (" ; ", 2, "no statement"),
    ],
)
def test_failures_are_messages(project, text, status, words):
    project.append("orders", [{"id": 1}])
    output = project.run("sql", text)
    assert (output.status, output.out, words in output.err) == (status, "", True), output.err
    assert project.rows("orders") == [(1,)]
