import pytest

from freshness_assets.compiler.parser import parse_schema
from freshness_assets.definitions.settings import Settings
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.comparison import count_differences
from freshness_assets.refresh.connection import open_engine


@pytest.mark.parametrize(
    ("schema", "expected", "actual", "differences"),
    [
        ("a INT", "(1), (1), (NULL)", "(NULL), (1), (1)", (0, 0)),
        ("a INT", "(1), (1), (2)", "(1), (2), (2), (2)", (1, 2)),
        ("a INT, b DOUBLE", "(1, 1e0), (2, 2e0)", "(2, 2.0000000001e0), (1, 1e0)", (0, 0)),
        ("a INT, b DOUBLE", "(1, 1e0)", "(1, 1.00000001e0)", (1, 1)),
        ("a INT, b DOUBLE", "(1, 1e0)", "(2, 1e0)", (1, 1)),
        ("b DOUBLE", "(1e0), (1e0)", "(1.0000000001e0)", (1, 0)),
        ("b DOUBLE", "('nan'::DOUBLE), (NULL)", "(NULL), ('nan'::DOUBLE)", (0, 0)),
        ("b DOUBLE", "('inf'::DOUBLE), (0)", "(1e308), (NULL)", (2, 2)),
        ("a ARRAY<STRUCT<x: DOUBLE>>", "([{x: 1e0}])", "([{x: 1.0000000001e0}])", (0, 0)),
        ("a ARRAY<STRUCT<x: DOUBLE>>", "([{x: 1e0}])", "([{x: 1e0}, {x: 1e0}])", (1, 1)),
        ("a MAP<INT, INT>", "(MAP {1: 2, 3: 4})", "(MAP {3: 4, 1: 2})", (0, 0)),
    ],
)
def test_rows_compare_as_bags_with_a_tolerance(tmp_path, schema, expected, actual, differences):
    sides = (Sql(f"SELECT * FROM (VALUES {rows})") for rows in (expected, actual))
    with open_engine(Settings(tmp_path)) as engine:
        assert count_differences(engine, parse_schema(schema), *sides) == differences


def verdict(project, status=0):
    output = project.run("verify", "--json")
    assert output.status == status, output.err
    return output.json["datasets"][0]


def test_it_judges_by_the_recorded_versions_and_writes_nothing(project):
    project.append("orders", [{"id": 1}, {"id": 2}])
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT id, now() AS at FROM orders")
    assert verdict(project)["matches"] is None
    project.refresh()
    project.delta("orders").delete("id = 1")
    before = sorted(project.root.rglob("*"))
    assert verdict(project)["matches"] is True
    assert sorted(project.root.rglob("*")) == before

    project.delta("orders").vacuum(0, dry_run=False, enforce_retention_duration=False)
    lost = verdict(project)
    assert lost["matches"] is None and "history" in lost["reason"]


def test_it_counts_missing_and_extra_rows(project):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT id FROM range(3)")
    project.refresh()
    project.append("v", [{"id": 0}, {"id": 7}], mode="overwrite")
    found = verdict(project, 1)
    assert (found["matches"], found["missing_rows"], found["extra_rows"]) == (False, 2, 1)


def test_it_cannot_judge_a_random_query(project):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT rand() AS r")
    project.refresh()
    found = verdict(project)
    assert found["matches"] is None and "not deterministic" in found["reason"]
