"""What Spark cannot be asked about here: the project's views and functions, and Databricks' `:`."""

import pytest

DEFINITIONS = """
CREATE VIEW numbers (n COMMENT 'from 1') AS SELECT id + 1 FROM range(4);
CREATE TEMPORARY LIVE VIEW large (CONSTRAINT big EXPECT (n > 2) ON VIOLATION DROP ROW)
  AS SELECT * FROM LIVE.numbers;
CREATE TEMPORARY LIVE VIEW strict (CONSTRAINT big EXPECT (n > 2) ON VIOLATION FAIL UPDATE)
  AS SELECT * FROM LIVE.numbers;
CREATE FUNCTION gross(net DECIMAL(9,2), rate DOUBLE DEFAULT 0.5) RETURNS DECIMAL(9,1)
  RETURN net * (1 + gross.rate);
CREATE FUNCTION below(n INT) RETURNS INT RETURN SELECT count(*) FROM numbers t WHERE t.n < below.n;
CREATE FUNCTION twice(x DOUBLE) RETURN x = x;
CREATE FUNCTION added(a ARRAY<INT>, k INT) RETURN transform(a, x -> x + k);
CREATE FUNCTION up_to(top INT) RETURNS TABLE (n STRING) RETURN SELECT n FROM numbers WHERE n <= top;
"""
DOCUMENT = """'{"Shop": {"items": [{"id": 1}, {"id": 2}], "zip code": "90210", "none": null}}'"""


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT main.default.numbers.n FROM numbers ORDER BY 1", [[1], [2], [3], [4]]),
        ("SELECT * FROM large ORDER BY 1", [[3], [4]]),
        ("SELECT gross(10), gross('1.5', rate => 1)", [["15.0", "3.0"]]),
        ("SELECT below(n) FROM large ORDER BY 1", [[2], [3]]),
        ("SELECT bool_and(twice(rand())) FROM numbers", [[True]]),
        ("SELECT transform(array(10), x -> added(array(1), x))", [[[[11]]]]),
        ("SELECT * FROM up_to(2) ORDER BY 1", [["1"], ["2"]]),
        (
            "SELECT l.n, count(*) FROM large l, LATERAL up_to(l.n) GROUP BY 1 ORDER BY 1",
            [[3, 3], [4, 4]],
        ),
    ],
)
def test_views_and_functions_are_written_out(project, query, rows):
    project.write("definitions.sql", DEFINITIONS)
    assert project.sql(query) == rows


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * FROM strict", "violates its expectation big"),
        ("SELECT gross()", "needs a value for its parameter net"),
        ("SELECT gross(1, rat => 1)", 'Did you mean "rate"'),
        ("SELECT gross(array(1))", "is DECIMAL(9,2), not ARRAY<INT>"),
        ("SELECT up_to(1)", "can only stand in FROM"),
    ],
)
def test_misuse_is_explained(project, query, message):
    project.write("definitions.sql", DEFINITIONS)
    output = project.run("sql", query)
    assert output.status != 0
    assert message in output.err


def test_paths_into_json_strings(project):
    paths = {
        "shop.ITEMS[1].id::int": 2,
        "shop.items[*].id": "[1,2]",
        "shop.`zip code`": "90210",
        "['Shop'].items[0]": '{"id":1}',
        "['shop']": None,
        "shop.none": None,
        "shop.missing.deeper": None,
    }
    items = ", ".join(f"j:{path} AS v{n}" for n, path in enumerate(paths))
    assert project.sql(f"SELECT {items} FROM VALUES ({DOCUMENT}) AS t(j)") == [list(paths.values())]


def test_current_catalog_and_schema_follow_use(project):
    project.write("freshness.yml", "catalog: shop")
    project.write("a.sql", "USE SCHEMA gold; CREATE VIEW v AS SELECT current_schema() AS s;")
    assert project.sql("SELECT current_catalog(), s FROM gold.v") == [["shop", "gold"]]


def test_stream_of_a_view_follows_its_source(project):
    project.write(
        "a.sql",
        """CREATE TEMPORARY VIEW positive AS SELECT n FROM STREAM(events) WHERE n > 0;
           CREATE VIEW doubled AS SELECT n * 2 AS n FROM events;
           CREATE STREAMING TABLE a AS SELECT * FROM STREAM(positive);
           CREATE STREAMING TABLE b AS SELECT * FROM STREAM doubled;""",
    )
    for values in ([1, -1], [2]):
        project.append("events", [{"n": n} for n in values])
        project.refresh()
    assert project.rows("a") == [(1,), (2,)]
    assert project.rows("b") == [(-2,), (2,), (4,)]
