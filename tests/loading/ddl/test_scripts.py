import random

import pytest

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import scan
from freshness_assets.loading.ddl.parameters import fill
from freshness_assets.problems import SourceLocation

HERE = SourceLocation("a.sql")


def outcomes(parsed):
    return [(e.name.table, e.problem and e.problem.origin.line) for e in parsed.entries]


def test_a_missing_semicolon_fails_the_statement_that_lacks_it(parse):
    parsed = parse("CREATE VIEW a AS\nSELECT 1 FROM t\n\nCREATE VIEW b AS SELECT 2")
    assert outcomes(parsed) == [("a", 2), ("b", None)]
    assert "semicolon" in parsed.entries[0].problem.message


@pytest.mark.parametrize("later", ["2", "'x'", "concat('a', ' ') -- it's\n"])
def test_an_unclosed_quote_does_not_swallow_later_statements(parse, later):
    parsed = parse(f"CREATE VIEW a AS\nSELECT 'oops;\nCREATE VIEW b AS SELECT {later};")
    assert outcomes(parsed) == [("a", 2), ("b", None)]
    assert "never closed" in parsed.entries[0].problem.message


def test_statements_inside_strings_and_comments_are_text(parse):
    text = (
        "CREATE VIEW a COMMENT 'x;\nCREATE VIEW b AS 1' AS SELECT 1; -- ; it's\n"
        "/* /* nested; */\nCREATE VIEW c AS SELECT 1; */"
    )
    assert outcomes(parse(text)) == [("a", None)]


def test_notebook_source(parse):
    cells = [
        "-- Databricks notebook source\n-- MAGIC %md It's a title",
        "-- DBTITLE 1,First\nCREATE LIVE TABLE a AS SELECT 1",
        "-- MAGIC %python\n-- MAGIC print('x')",
        "-- MAGIC %sql\n-- MAGIC CREATE LIVE TABLE b\n-- MAGIC AS SELECT 2",
    ]
    parsed = parse("\n-- COMMAND ----------\n".join(cells))
    assert [(e.content.name.table, e.content.origin.line) for e in parsed.entries] == [
        ("a", 5),
        ("b", 11),
    ]
    assert [(p.origin.line, "%python" in p.message) for p in parsed.problems] == [(7, True)]


def test_pasted_text_means_what_it_looks_like(only):
    clean = only("CREATE VIEW v AS SELECT 'it\\'s', \"b\" FROM t")
    pasted = only(
        "CREATE\u00a0VIEW v AS\u200b SELECT \u2018it\\'s\u2019, \u201cb\u201d\r\nFROM t".replace(
            "\\", ""
        )
    )
    assert pasted.query.fingerprint == clean.query.fingerprint
    assert "\u2019\u00a0" in only("CREATE VIEW v AS SELECT 'a\u2019\u00a0'").query.text


def test_use_set_and_parameters_apply_to_the_rest_of_the_file(only):
    view = only(
        """USE CATALOG {{catalog}}; USE IDENTIFIER(:schema); SET source = ${schema}_raw;
        CREATE VIEW v AS SELECT raw:id, n::int -- ${unset}
        FROM ${source}.t, IDENTIFIER('x.' || :schema) WHERE p = '${source}/in'""",
        catalog="Prod",
        schema="sales",
    )
    assert str(view.name) == "prod.sales.v"
    assert list(map(str, view.reads)) == ["prod.sales_raw.t", "prod.x.sales"]
    assert view.query.text.endswith("'sales_raw/in'")


@pytest.mark.parametrize(
    "value", ["it's", "\\'; DROP TABLE t; --", "${x} {{x}} :x", "a\r\nb\\", "\U0001f600"]
)
def test_bound_values_stay_text_even_when_filled_again(value):
    once = fill("SELECT :p, {{p}}", HERE, {"p": value, "x": "!"}).text
    cursor = Cursor(fill(once, HERE, {"x": "!"}).text, HERE)
    cursor.expect("SELECT")
    assert (cursor.listed(cursor.string), cursor.done) == ([value, value], True)


def test_a_definition_with_a_missing_parameter_is_still_described(parse):
    (entry,) = parse("CREATE LIVE TABLE v (${columns} ${rules}) AS SELECT * FROM ${db}.t").entries
    assert entry.content.name.table == "v"
    assert "${db}" in entry.problem.message


def test_parameters_cannot_multiply_without_end(parse):
    doubling = "".join(f"SET v{n + 1} = ${{v{n}}}${{v{n}}};" for n in range(40))
    problems = [e.problem.message for e in parse("SET v0 = xx;" + doubling).entries if e.problem]
    assert "longer than the limit" in problems[0]


CORPUS = """SET a = b; USE CATALOG c; USE IDENTIFIER('s');
CREATE OR REFRESH PRIVATE MATERIALIZED VIEW v (id INT NOT NULL COMMENT 'x', s MAP<INT, INT>,
  n BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 1), CONSTRAINT c EXPECT (id > 0) ON VIOLATION
  DROP ROW, PRIMARY KEY (id)) CLUSTER BY (id) TBLPROPERTIES ('freshness.max_age' = '1 day', k = 1.5)
  TRIGGER ON UPDATE AT MOST EVERY INTERVAL 5 MINUTES AS SELECT :a, {{a}}, '${a}' FROM t;
CREATE STREAMING TABLE s SCHEDULE CRON '0 0 * * * ?' AT TIME ZONE 'UTC';
CREATE FLOW f AS AUTO CDC INTO s FROM STREAM(t) KEYS (id) APPLY AS DELETE WHEN x SEQUENCE BY n
  COLUMNS * EXCEPT (x) STORED AS SCD TYPE 2;
-- COMMAND ----------
CREATE FUNCTION g(x INT DEFAULT 1) RETURNS TABLE (a INT) RETURN SELECT * FROM read_files('/a');
ALTER MATERIALIZED VIEW v ADD SCHEDULE EVERY 2 HOURS; ALTER VIEW w UNSET TBLPROPERTIES (k)"""
NOISE = [
    *"'\"`();.,<>\\\0\u2019\u00b2\u0663\u0130",
    "/*",
    "--",
    "${",
    "$$",
    "9" * 5000,
    "'\\ud800'",
]


def test_any_text_gives_definitions_or_messages(parse):
    words = [token.text for token in scan(CORPUS)]
    faults = 0
    for seed in range(600):
        chance, mutant = random.Random(seed), list(words)
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(mutant))
            mutant[at : at + chance.randint(0, 3)] = chance.sample(
                words + NOISE * 5, chance.randint(0, 2)
            )
        text = "".join(mutant)
        for problem in filter(None, (entry.problem for entry in parse(text).entries)):
            faults += 1
            assert problem.message and 1 <= problem.origin.line <= text.count("\n") + 1, text
    assert faults > 600


@pytest.mark.parametrize(
    "setting", ["USE CATALOG {{unset}};", "SET db = ${unset};", "USE SCHEMA a b;", "USE SCHEMA a\n"]
)
def test_nothing_is_defined_in_the_wrong_place_after_a_failed_setting(parse, setting):
    before, failed, after = parse(
        f"CREATE VIEW a AS SELECT 1;\n{setting} CREATE VIEW b AS SELECT 1"
    ).entries
    assert (before.problem, failed.problem.origin.line) == (None, 2)
    assert "line 2" in after.problem.message


def test_a_missing_semicolon_does_not_hide_a_use(parse):
    entries = parse("CREATE VIEW a AS SELECT 1\nUSE SCHEMA s; CREATE VIEW b AS SELECT 1").entries
    assert str(entries[-1].name) == "main.s.b"


@pytest.mark.parametrize(
    "text", ["CREATE FLOW f AS INSRT INTO t SELECT 1", "CREATE FLOWS f AS INSERT INTO t SELECT 1"]
)
def test_a_garbled_flow_still_fails_its_table(parse, text):
    (entry,) = parse(text).entries
    assert (entry.role, entry.name.table, bool(entry.problem)) == ("flow", "t", True)


def test_colons_that_are_not_markers():
    text = "SELECT raw:a, `raw`:a, '{}':a, f(x):a, x::a, CAST(x AS STRUCT<s:a>), 1 DIV :a, 1-:a"
    assert fill(text, HERE, {"a": -2}).text == text.replace("DIV :a", "DIV (-2)").replace(
        "-:a", "-(-2)"
    )
