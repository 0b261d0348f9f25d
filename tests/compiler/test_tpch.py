"""The 22 TPC-H queries give the answers that `record_tpch.py` got from Spark."""

import json

import pytest

from benchmarks import tpch
from benchmarks.tpch.translating import ParquetTables
from freshness_assets.compiler.plan import Join
from freshness_assets.compiler.traversal import walk
from tests.compiler.casefiles import plain
from tests.compiler.record_tpch import ANSWERS, SCALE, summary


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return ParquetTables(tpch.generate(SCALE, tmp_path_factory.mktemp("tpch")))


@pytest.mark.parametrize(("name", "text"), tpch.queries().items(), ids=tpch.queries())
def test_answer_is_sparks(tables, name, text):
    plan = tables.plan(text)
    assert json.loads(ANSWERS.read_text(encoding="utf-8"))[name] == {
        "columns": [column.name for column in plan.columns],
        "types": [str(column.type) for column in plan.columns],
        "rows": summary(plain(tables.rows(plan))),
    }
    for join in (node for node in walk(plan) if isinstance(node, Join)):
        assert any(condition.equality for condition in join.conditions)
