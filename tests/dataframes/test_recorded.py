"""Model-written DataFrame code, against what Spark gave for it, or against its twin in SQL."""

import pytest

from tests.dataframes.frames import cases, in_order, table_of


def each_of(file):
    return pytest.mark.parametrize("case", cases(file), ids=lambda case: case["name"])


@each_of("cases.jsonl")
def test_a_frame_gives_what_spark_gave(frames, case):
    assert frames.result(case["name"]) == (case["columns"], in_order(case["rows"]))


@each_of("twins.jsonl")
def test_a_frame_gives_what_its_sql_twin_gives(frames, case):
    assert frames.result(case["name"]) == table_of(frames.graph, case["sql"])
