"""Random queries over random changes. FRESHNESS_SEEDS=0:200 runs that range of seeds instead."""

import os
from random import Random

import pytest

from freshness_assets.refresh.runner import refresh_datasets
from freshness_assets.refresh.verify import verify
from tests.refresh.views import random_changes
from tests.refresh.views.random_queries import TABLES, random_query

SEEDS = range(*map(int, os.environ.get("FRESHNESS_SEEDS", "0:6").split(":")))
VIEWS = 6
STEPS = 4


@pytest.mark.parametrize("seed", SEEDS)
def test_a_patched_view_equals_its_recompute(project, request, seed):
    random = Random(seed)
    if seed % 3:
        request.getfixturevalue("as_if_large")
    project.write("freshness.yml", f"deletion_vectors: {seed % 2 == 1}")
    for table in TABLES:
        random_changes.create(project, table, random)
    queries = {
        f"v{n}": random_query(random, random.choice([1, 2, 2, 3]), shape=seed * VIEWS + n)
        for n in range(VIEWS)
    }
    queries["below"] = f"SELECT k, g, count(*) AS n FROM v{random.randrange(VIEWS)} GROUP BY ALL"
    statement = "CREATE MATERIALIZED VIEW {} REFRESH POLICY INCREMENTAL AS {};"
    project.write("views.sql", "\n".join(statement.format(*view) for view in queries.items()))
    graph = project.graph()
    assert not graph.broken

    changes, strategies = [], []
    for step in range(STEPS + 1):
        for result in refresh_datasets(graph, graph.order):
            name = graph.resolve(result.subject)
            context = f"{queries[name.table]}\nafter {changes}: {result.reason}"
            assert result.succeeded, context
            assert (result.strategy == "full") == (step == 0), context
            if result.strategy != "none":
                verdict = verify(graph, name)
                assert verdict.matches, f"{context}\n{verdict}"
            strategies.append(result.strategy)
        changes = [
            random_changes.change(project, random.choice(TABLES), random)
            for _ in range(random.choice([1, 2, 3, 5]))
        ]
    assert "incremental" in strategies
