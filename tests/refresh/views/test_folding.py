"""A stateful query over a stream holds what the same query over the whole table gives."""

from random import Random

from freshness_assets.refresh.runner import refresh_datasets
from tests.refresh.views.random_changes import random_rows

QUERIES = [
    "SELECT k, sum(v) AS v, max(g) AS g FROM {a} GROUP BY k HAVING count(*) < 4",
    "SELECT DISTINCT k, g FROM {a}",
    "SELECT g, count(DISTINCT k) AS kinds, median(v) AS v FROM {a} GROUP BY ROLLUP (g)",
    "SELECT n, count(*) AS keys FROM (SELECT k, count(*) AS n FROM {a} GROUP BY k) GROUP BY n",
    "SELECT k, n, b.v FROM (SELECT k, count(*) AS n FROM {a} GROUP BY k) LEFT JOIN b USING (k)",
]


def test_batches_fold_to_the_whole(project, as_if_large):
    random = Random(0)
    statements = (
        f"CREATE STREAMING TABLE s{n} AS {query.format(a='STREAM(a)')};"
        f"CREATE MATERIALIZED VIEW v{n} REFRESH POLICY FULL AS {query.format(a='a')};"
        for n, query in enumerate(QUERIES)
    )
    project.write("datasets.sql", "\n".join(statements))
    project.append("b", random_rows(random, 5))
    graph = project.graph()
    for _ in range(3):
        project.append("a", random_rows(random, 8))
        for result in refresh_datasets(graph, graph.order):
            assert result.succeeded, result.reason
        for n, query in enumerate(QUERIES):
            assert project.rows(f"s{n}") == project.rows(f"v{n}") != [], query
