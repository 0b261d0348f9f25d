"""The pipe operator and TABLESAMPLE."""

import pytest

TABLES = """
CREATE TEMPORARY VIEW t AS VALUES (1, 'a'), (2, 'b'), (3, 'b'), (4, NULL) AS v(x, y);
CREATE TEMPORARY VIEW u AS VALUES (1, 10), (3, 30) AS v(x, z);
"""
ANSWERS = {
    "FROM t |> WHERE t.x > 1 |> SELECT x * 2 AS d, d + 1 |> ORDER BY 1": [[4, 5], [6, 7], [8, 9]],
    "TABLE t |> ORDER BY x DESC |> SELECT y |> LIMIT 2": [[None], ["b"]],
    "TABLE t |> ORDER BY x DESC |> LIMIT 2 |> AS s |> WHERE s.x < 4": [[3, "b"]],
    "TABLE t |> ORDER BY -x |> DROP x |> OFFSET 2": [["b"], ["a"]],
    "TABLE t |> ORDER BY ALL DESC |> LIMIT 1": [[4, None]],
    "TABLE u |> EXTEND sum(z) OVER () s, s - z AS r |> WHERE u.x = 1": [[1, 10, 40, 30]],
    "TABLE u |> SET x = x > 1 OR z = 0, z = -z |> WHERE x |> EXTEND u.z": [[True, -30, 30]],
    "TABLE t |> AGGREGATE count(*) n, max(x) GROUP BY y k |> WHERE n > 1": [["b", 2, 3]],
    "TABLE t |> AGGREGATE min(x) GROUP BY 2 |> ORDER BY y": [[None, 4], ["a", 1], ["b", 2]],
    "TABLE t |> AGGREGATE GROUP BY x % 2 AS odd |> AGGREGATE count(*)": [[2]],
    "TABLE t |> SELECT DISTINCT y |> AGGREGATE count(*)": [[3]],
    "TABLE t |> LEFT JOIN u ON t.x = u.x |> WHERE u.z > 10 |> SELECT t.y": [["b"]],
    "TABLE u |> SELECT x |> UNION ALL SELECT 5 |> INTERSECT SELECT 1": [[1]],
    "TABLE u |> SELECT x UNION ALL SELECT 0 ORDER BY x LIMIT 2": [[0], [1]],
    "TABLE u |> PIVOT (sum(z) FOR x IN (1 AS p, 3 AS q))": [[10, 30]],
    "TABLE u |> WHERE x = 1 |> UNPIVOT (v FOR k IN (x, z)) |> ORDER BY k": [["x", 1], ["z", 10]],
    "TABLE u |> SELECT max(z) OVER w WINDOW w AS () |> LIMIT 1": [[30]],
    "TABLE u |> WHERE x = 1 |> SELECT explode(array(x, z)) e |> ORDER BY e": [[1], [10]],
    "WITH w AS (TABLE u |> DROP z) SELECT y FROM t WHERE x IN (TABLE w |> WHERE x > 1)": [["b"]],
    "SELECT (TABLE u |> WHERE u.x = t.x |> AGGREGATE max(z)) FROM t WHERE x = 3": [[30]],
    "TABLE t |> TABLESAMPLE (3 ROWS) |> AGGREGATE count(*)": [[3]],
    "SELECT count(*) FROM t TABLESAMPLE (100 PERCENT) a, (TABLE u) b TABLESAMPLE (1 ROWS)": [[4]],
    "SELECT count(*) FROM t TABLESAMPLE (BUCKET 0 OUT OF 2)": [[0]],
}
REFUSALS = {
    "TABLE t |> SELECT sum(x)": "Use |> AGGREGATE",
    "TABLE t |> SELECT x |> WHERE y = 'a'": 'no column "y"',
    "TABLE t |> SELECT x GROUP BY x": "Syntax error",
    "TABLE t |> EXTEND *": "Leave out *",
    "TABLE t |> SET w = 1": '"w", which is not there',
    "TABLE t |> SET x": 'expected "="',
    "TABLE t |> DROP x, x": '"x", which is not there',
    "TABLE t |> DROP t.x": "expected a name",
    "TABLE t |> WHERE x > 1, x < 3": "Syntax error",
    "TABLE t |> AGGREGATE x GROUP BY x": "needs an aggregate function",
    "TABLE t |> AGGREGATE sum(x) OVER ()": "cannot hold a window function",
    "TABLE t |> AGGREGATE sum(x) GROUP BY ROLLUP(y)": "plain list",
    "TABLE t |> ORDER BY x LIMIT 1": "Write |> LIMIT",
    "TABLE t |> JOIN u JOIN u v": "One operator follows each |>",
    "TABLE t |> GROUP BY x": "expected a pipe operator",
    "TABLE t |> TABLESAMPLE (101 PERCENT)": "between 0 and 100",
}


@pytest.mark.parametrize("query", ANSWERS)
def test_answers(project, query):
    assert project.sql(TABLES + query) == ANSWERS[query]


@pytest.mark.parametrize("query", REFUSALS)
def test_refusals(project, query):
    output = project.run("sql", TABLES + query)
    assert output.status == 2
    assert "<sql>:4: " in output.err and REFUSALS[query] in " ".join(output.err.split())


def test_a_repeatable_sample_is_the_same_each_time_and_near_its_size(project):
    text = "SELECT id FROM range(2000) TABLESAMPLE (10 PERCENT) REPEATABLE ({}) ORDER BY id"
    first = project.sql(text.format(1))
    assert 150 < len(first) < 250
    assert first == project.sql(text.format(1)) != project.sql(text.format(2))


def test_a_piped_view_refreshes_incrementally(project):
    project.append("orders", [{"shop": "a", "amount": 5}, {"shop": "b", "amount": -1}])
    project.write(
        "v.sql",
        """CREATE MATERIALIZED VIEW v REFRESH POLICY INCREMENTAL STRICT AS
        FROM orders |> WHERE amount > 0 |> SET amount = amount * 2
        |> AGGREGATE sum(amount) AS total GROUP BY shop |> ORDER BY total DESC |> LIMIT 1""",
    )
    project.refresh()
    project.sql("INSERT INTO orders FROM VALUES ('b', 3), ('b', 4) |> WHERE col2 > 0")
    assert project.refresh()["v"]["strategy"] == "incremental"
    assert project.rows("v") == [("b", 14)]
