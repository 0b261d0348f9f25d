import pytest

from freshness_assets.compiler.parser import parse_schema, parse_type
from freshness_assets.compiler.references import describe_query
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.problems import DefinitionError, SourceLocation

OWN_FUNCTION = TableName("main", "default", "tax")


def describe(text):
    return describe_query(
        text,
        SourceLocation("gold.sql", 10),
        lambda parts, at: TableName.resolve(parts, "main", "default", at),
        lambda parts, _: OWN_FUNCTION if parts == ("tax",) else None,
    )


def tables(text):
    return sorted(map(str, describe(text).tables.values()))


def test_tables_are_found_everywhere_and_ctes_are_not_tables():
    text = """
        WITH a AS (SELECT * FROM a), b AS (SELECT * FROM a JOIN raw.b)
        SELECT (SELECT 1 FROM LIVE.c) FROM b, delta.`/Data/t`
        WHERE EXISTS (FROM IDENTIFIER('x.y.' || 'Z'))"""
    expected = ["delta.`/Data/t`", "main.default.a", "main.default.c", "main.raw.b", "x.y.z"]
    assert tables(text) == expected
    assert tables("WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT * FROM r) TABLE r") == []


@pytest.mark.parametrize(
    "source",
    [
        "STREAM t",
        "STREAM(t) AS s",
        "STREAM(LIVE.t)",
        "stream t WITH (SKIPCHANGECOMMITS) s",
        "STREAM(t) WITH (skipChangeCommits => true)",
    ],
)
def test_spellings_of_stream(source):
    query = describe(f"SELECT * FROM {source} JOIN static USING (k)")
    assert query.streams == {TableName("main", "default", "t")}


def test_a_table_may_be_called_stream():
    assert tables("SELECT * FROM stream WHERE true") == ["main.default.stream"]


def test_file_reads():
    query = describe(
        "SELECT * FROM read_files('/in', Format => 'csv', header => true),"
        " cloud_files('/c', 'json', map('cloudFiles.inferColumnTypes', 'true')), parquet.`/P/*`"
    )
    assert query.files == (
        FileRead("/in", (("format", "csv"), ("header", "true"))),
        FileRead("/c", (("format", "json"), ("infercolumntypes", "true"))),
        FileRead("/P/*", (("format", "parquet"), ("schemaevolutionmode", "none"))),
    )
    assert query.streams == {query.files[1]}


def test_own_functions():
    assert describe("SELECT TAX(abs(1))").functions == {("tax",): OWN_FUNCTION}


def test_fingerprint_ignores_only_what_means_nothing():
    fingerprint = describe("SELECT a, sum(b) AS Total FROM t WHERE c = 'x' GROUP BY a").fingerprint
    same = 'select a,SUM(B) as Total -- why\nfrom T /* all */ where C="x" group by A;'
    assert describe(same).fingerprint == fingerprint
    for other in (
        "SELECT A, sum(b) AS Total FROM t WHERE c = 'x' GROUP BY a",
        "SELECT a, sum(b) AS total FROM t WHERE c = 'x' GROUP BY a",
        "SELECT a, sum(b) AS Total FROM t WHERE c = 'X' GROUP BY a",
    ):
        assert describe(other).fingerprint != fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SELECT a,\nFROM t", 'expected an expression but found "FROM"'),
        ("SELECT a\nFROM t WHERE", "expected an expression but found the end"),
        ("SELECT\n'open", "never ends"),
        ("SELECT 1\n/* open", "never ends"),
        ("SELECT\n:day", ":day has no value"),
        ("SELECT\nCAST(1 AS STRNG)", 'Did you mean "STRING"'),
        ("SELECT\nCAST(1 AS DECIMAL(39))", "precision of 1 to 38"),
        ("SELECT * FROM t\nVERSION AS OF *", "a version"),
        ("SELECT * FROM\nt@3", "such as v3"),
        ("SELECT * FROM STREAM t\nWATERMARK ts INTERVAL 1 HOUR", "DELAY OF"),
        ("SELECT * FROM STREAM t\nWITH (startingVersion = 1)", "startingVersion"),
        ("SELECT a\nCOLLATE klingon FROM t", "collation klingon"),
        ("SELECT * FROM read_files('p',\nformat => csv)", "must be constants"),
        ("SELECT\n" + "(" * 200 + "1" + ")" * 200, "levels"),
        ("SELECT\n" + "abs(" * 70 + "1" + ")" * 70, "levels"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals_say_where_and_what(text, message):
    with pytest.raises(DefinitionError, match=message) as raised:
        describe(text)
    assert str(raised.value).startswith("gold.sql:11: ")


def test_types_and_schemas():
    assert str(parse_type("MAP<varchar(3), ARRAY<STRUCT<`a b`: DEC(5), c LONG>>>")) == (
        "map<string,array<struct<a b:decimal(5,0),c:bigint>>>"
    )
    (field,) = parse_schema("Id INT NOT NULL COMMENT 'key'")
    assert (field.name, field.nullable, field.comment) == ("Id", False, "key")
