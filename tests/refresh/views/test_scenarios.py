"""Runs scenarios/*.yaml.

A scenario has `tables` (name: column list), `given` statements, a `view`, and `steps`. A step runs
`sql`, refreshes, and checks the `strategy` (by default incremental), that the view equals its
recompute, and any of `rows`, `count`, `outcome`, `reason`, `added`, `removed`, `expectations`.
"""

from pathlib import Path

import pytest
from ruamel.yaml import YAML

from freshness_assets.commands.execute import execute
from freshness_assets.refresh.runner import refresh_datasets
from freshness_assets.refresh.verify import verify

SCENARIOS = {
    f"{file.stem}: {name}": scenario
    for file in sorted(Path(__file__).with_name("scenarios").glob("*.yaml"))
    for name, scenario in YAML(typ="safe").load(file).items()
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(project, as_if_large, name):
    scenario = SCENARIOS[name]
    project.write(
        "view.sql",
        f"CREATE MATERIALIZED VIEW v {scenario.get('header', '')}"
        f" REFRESH POLICY INCREMENTAL AS {scenario['view']}",
    )
    graph = project.graph()
    for table, columns in scenario["tables"].items():
        execute(graph, f"CREATE TABLE {table} ({columns})")
    execute(graph, scenario["given"])
    [first] = refresh_datasets(graph, graph.order)
    assert (first.outcome, first.strategy) == ("refreshed", "full"), first.reason

    for step in scenario["steps"]:
        execute(graph, step["sql"])
        [result] = refresh_datasets(graph, graph.order)
        assert result.outcome == step.get("outcome", "refreshed"), (step, result.reason)
        assert step.get("reason", "") in result.reason
        if result.outcome != "failed":
            assert result.strategy == step.get("strategy", "incremental"), (step, result.reason)
            verdict = verify(graph, graph.order[0])
            assert verdict.matches or (scenario.get("ties") and verdict.matches is None), verdict
        facts = {
            "rows": lambda: sorted(project.sql("SELECT * FROM v"), key=repr),
            "count": lambda: len(project.rows("v")),
            "added": lambda result=result: result.rows_added,
            "removed": lambda result=result: result.rows_removed,
            "expectations": lambda result=result: {
                count.name: [count.passed, count.failed] for count in result.expectations
            },
        }
        for key in facts.keys() & step.keys():
            expected = sorted(step[key], key=repr) if key == "rows" else step[key]
            assert facts[key]() == expected, step
