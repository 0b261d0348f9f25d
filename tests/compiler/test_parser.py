"""What the adapter makes of sqlglot's tree. A new release of sqlglot must pass this unchanged."""

from pathlib import Path

import pytest

from freshness_assets.compiler.parser import parse_dml, parse_expression, parse_query
from freshness_assets.problems import DefinitionError, SourceLocation

ORIGIN = SourceLocation("q.sql")
CHAINS = Path(__file__).with_name("operator-chains.tsv")


def prefix_form(node):
    label = next((vars(node)[k] for k in ("operator", "parts") if k in vars(node)), None)
    label = ".".join(label) if isinstance(label, tuple) else label
    operands = " ".join(map(prefix_form, node.children()))
    return f"({label or type(node).__name__} {operands})" if operands else label or str(node.value)


def test_operators_group_as_recorded():
    for line in CHAINS.read_text().splitlines():
        chain, recorded = line.split("\t")
        assert prefix_form(parse_expression(chain, ORIGIN)) == recorded, chain


WORDS = "end order group values all rows range filter window limit offset first table set desc"


@pytest.mark.parametrize("word", [*WORDS.split(), "interval", "date", "any", "if", "over"])
def test_a_keyword_is_a_name_where_it_can_be_nothing_else(word):
    text = "SELECT @, f(@), (@ + 1), t.@, 1 @, 2 AS @ FROM t WHERE @ IS NULL ORDER BY @ DESC"
    bare, quoted = (parse_query(text.replace("@", name), ORIGIN) for name in (word, f"`{word}`"))
    assert bare == quoted


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("VALUES 1, (2) + 3 AS t(a)", "SELECT * FROM VALUES (1), (2 + 3) t(a)"),
        ("FROM t SELECT a WHERE b", "SELECT a FROM t WHERE b"),
        ("SELECT trim(LEADING 'x' FROM a) b", "SELECT ltrim('x', a) AS b"),
        (
            "SELECT substr(a FROM 1 FOR 2), position(a IN b)",
            "SELECT substr(a, 1, 2), position(a, b)",
        ),
        ("SELECT a NOT LIKE ALL ('x', 'y')", "SELECT NOT a LIKE 'x' AND NOT a LIKE 'y'"),
        ("TABLE a UNION TABLE b INTERSECT TABLE c", "TABLE a UNION (TABLE b INTERSECT TABLE c)"),
        ("TABLE a LIMIT ALL", "SELECT * FROM a"),
        ("FROM a" + " JOIN a" * 40, "FROM a" + ", a" * 40),
        ("SELECT 1 GROUP BY ROLLUP(a > 1)", "SELECT 1 GROUP BY a > 1 WITH ROLLUP"),
        ("SELECT " + "(" * 64 + "1" + ")" * 64, "SELECT 1"),
    ],
    ids=lambda text: text[:30],
)
def test_two_spellings_give_one_tree(written, meant):
    assert parse_query(written, ORIGIN) == parse_query(meant, ORIGIN)


def test_nested_with_clauses_stay_two_scopes():
    outer = parse_query("WITH a AS (SELECT 1) (WITH a AS (SELECT 2) TABLE a)", ORIGIN)
    assert [len(outer.ctes), len(outer.body.ctes)] == [1, 1]


@pytest.mark.parametrize(
    "text",
    [
        "SELECT a,\n, b",
        "SELECT f(a,\n)",
        "SELECT a FROM t,\nWHERE b",
        "SELECT a BETWEEN 1\n2",
        "SELECT CASE WHEN a\n1 END",
        "SELECT a FROM t GROUP BY a\nWHERE b",
        "SELECT a FROM t ORDER BY a\nUNION SELECT b",
        "SELECT a FROM t\nSELECT b FROM u",
        "SELECT a FROM t LIMIT 1\n, 2",
        "SELECT a FROM t ORDER BY a ASC\nDESC",
        "SELECT * FROM a JOIN b USING (\nb.k)",
        "SELECT * FROM a\nNATURAL JOIN b ON c",
        "SELECT * FROM a JOIN b JOIN c ON x\nON y",
        "SELECT * FROM (TABLE t)\nWITH (skipChangeCommits)",
        "SELECT\nf(a ORDER BY b)",
        "SELECT\nf(a AS b)",
        "SELECT\nf(a) OVER (ROWS 1)",
        "SELECT\na[1, 2]",
        "SELECT a IN\nb",
    ],
)
def test_what_sqlglot_would_let_pass_is_refused_at_its_line(text):
    with pytest.raises(DefinitionError, match=r"^q\.sql:2: Syntax error"):
        parse_query(text, ORIGIN)


def test_a_merge_keeps_each_expression_whole():
    merge = parse_dml(
        "WITH s AS (SELECT 1) MERGE INTO t USING VALUES (1), (2) v(k) ON (t.k) = v.k "
        "WHEN MATCHED AND NOT a THEN UPDATE SET a = CASE WHEN matched THEN -1 END, b.c = DEFAULT "
        "WHEN NOT MATCHED THEN INSERT (a, b) VALUES (x::map<int, int>, f(1, 2) OVER ()) "
        "WHEN NOT MATCHED BY SOURCE THEN DELETE",
        ORIGIN,
    )
    assert (merge.ctes, merge.source, merge.on) == (
        "WITH s AS (SELECT 1) ",
        "VALUES (1), (2) v(k)",
        "(t.k) = v.k",
    )
    assert [(clause.condition, clause.assignments) for clause in merge.clauses] == [
        ("NOT a", ((("a",), "CASE WHEN matched THEN -1 END"), (("b", "c"), None))),
        (None, ((("a",), "x::map<int, int>"), (("b",), "f(1, 2) OVER ()"))),
        (None, None),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "UPDATE t",
        "UPDATE t SET a",
        "UPDATE t SET a = 1 FROM u",
        "DELETE FROM t JOIN u",
        "DELETE t",
        "INSERT INTO t",
        "INSERT INTO t (a + 1) VALUES (1)",
        "INSERT OVERWRITE t REPLACE WHERE a SELECT 1",
        "MERGE INTO t",
        "MERGE INTO t USING s ON a",
        "MERGE INTO t USING s WHEN MATCHED THEN DELETE",
        "MERGE INTO t USING s ON a WHEN MATCHED",
        "MERGE INTO t USING s ON a WHEN MATCHED THEN INSERT *",
        "MERGE INTO t USING s ON a WHEN MATCHED THEN UPDATE SET a = 1 WHERE b",
        "MERGE INTO t USING s ON a WHEN NOT MATCHED THEN INSERT VALUES (1)",
        "MERGE INTO t USING s ON a WHEN NOT MATCHED BY SOURCE THEN UPDATE SET *",
    ],
)
def test_a_malformed_statement_is_refused(text):
    with pytest.raises(DefinitionError, match=r"Syntax error|Expected"):
        parse_dml(text, ORIGIN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SELECT CASE WHEN a THEN 2\nFROM t\nWHERE b", 'END but found "FROM"'),
        ("SELECT CASE WHEN a\n2 END", 'THEN but found "2"'),
        ("SELECT CAST(a\nINT)", 'AS but found "INT"'),
        ("SELECT extract(year\nb)", 'FROM but found "b"'),
        ("INSERT\nt VALUES (1)", 'INTO but found "t"'),
        ("DELETE\nt WHERE a", 'FROM but found "t"'),
        ("MERGE INTO t USING u\nWHEN MATCHED\nTHEN DELETE", 'ON but found "WHEN"'),
        ("MERGE INTO t USING u ON a WHEN NOT MATCHED\nINSERT *", 'THEN but found "INSERT"'),
        ("MERGE INTO t USING u\nON a", "WHEN but found the end"),
    ],
)
def test_a_missing_keyword_is_named_where_it_is_due(text, message):
    parse = parse_query if text.startswith("SELECT") else parse_dml
    with pytest.raises(DefinitionError, match=rf"^q\.sql:2: Syntax error: expected {message}"):
        parse(text, ORIGIN)
