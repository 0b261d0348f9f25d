from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow
import pytest

from freshness_assets.tables.pruning import Between, OneOf, prune
from freshness_assets.tables.upkeep import rewrite

PAIRS = [
    (1, 2**62 + 1),
    (False, True),
    (date(1, 1, 1), date(9999, 12, 31)),
    (datetime(2024, 1, 1, 0, 0, 0, 999), datetime(2024, 1, 1, 0, 0, 1, 999)),
    (datetime(1969, 1, 1, 0, 0, 0, 999, UTC), datetime(2024, 1, 1, 0, 0, 0, 999, UTC)),
    (Decimal("1234567890123456789012345.67"), Decimal("9234567890123456789012345.67")),
    ("a" * 100 + "\U0001f600", "é" * 100),
]


@pytest.mark.parametrize("writer", ["deltalake", "ours"])
@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: type(pair[0]).__name__)
def test_a_value_finds_its_own_file_only(project, table, pair, writer):
    for value in pair:
        project.append("t", [{"v": value}])
    for file in table.latest().files if writer == "ours" else ():
        table.commit(rewrite(table.connection, table.latest(), [file]))
    for value in pair:
        for condition in (OneOf([value]), Between(value, value)):
            assert table.rows(files=prune(table.latest(), {"V": condition})) == [(value,)]


def test_nulls_and_partitions(project, table):
    schema = pyarrow.schema({"v": "int64", "p": "int64"})
    for v, p in [(1, 9), (None, 10), (3, None)]:
        project.append("t", pyarrow.table([[v], [p]], schema=schema), partition_by=["p"])

    def found(**wanted):
        return table.rows(files=prune(table.latest(), wanted))

    assert found(v=OneOf([None])) == found(p=Between(10)) == [(None, 10)]
    assert found(v=Between(high=2, nulls=True)) == [(1, 9), (None, 10)]
    assert found(v=Between(2), p=OneOf([9, None])) == [(3, None)]
    assert found(v=OneOf([])) == []


def test_floats_never_prune(project, table):
    project.append("t", [{"x": 1.0}, {"x": float("nan")}])
    assert len(prune(table.latest(), {"x": Between(5.0)})) == 1


@pytest.mark.parametrize(
    "stats",
    [
        None,
        "{broken",
        '{"numRecords": 1, "minValues": {"s": 5}, "maxValues": {"s": 5}}',
        '{"numRecords": 1, "minValues": {"s": "ab"}, "maxValues": {"s": "ab"}}',
        '{"numRecords": 1, "minValues": {"s": "ab"}, "maxValues": {"s": "ab\\ufffd"}}',
    ],
)
def test_missing_or_cut_statistics_lose_no_row(table, foreign, stats):
    file = foreign.file({"s": ["ab\U0001f600"]}, stats=stats)
    foreign.commit(
        foreign.protocol(), foreign.metadata(foreign.field("s", "string")), {"add": file}
    )
    assert len(prune(table.latest(), {"s": OneOf(["ab\U0001f600"])})) == 1
