"""Keys and rows that are easy to compare wrongly: NaN, -0.0, nested NULLs, repeated hours."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from random import Random

import pyarrow as pa

QUERIES = Path(__file__).with_name("odd_values.sql").read_text().splitlines()[1:]
MOMENTS = [(5, 30, 0, 1), (6, 30, 0, 999_999), (0, 0, 0, 0), (5, 31, 0, 0)]
COLUMNS = {
    "id": (pa.int64(), [*range(8), 2**62]),
    "k": (pa.string(), ["a", "A", "", "é", "a ", "x'y", "z" * 90]),
    "d": (pa.float64(), [0.0, -0.0, 1.5, math.nan, math.inf, 1e16, -1e16, 0.25]),
    "m": (pa.decimal128(12, 2), [*map(Decimal, ("0.01", "-5.50", "99999.99", "0.00"))]),
    "ts": (pa.timestamp("us", "UTC"), [datetime(2024, 11, 3, *at, UTC) for at in MOMENTS]),
    "day": (pa.date32(), [date(2024, 1, 31), date(2024, 2, 1), date.min, date.max]),
    "arr": (pa.list_(pa.int32()), [[], [1], [1, None], [2, 1, 1]]),
    "st": (pa.struct({"a": pa.int32(), "b": pa.string()}), [(1, None), (None, None), (2, "q")]),
    "mp": (
        pa.map_(pa.string(), pa.int32()),
        [[], [("a", 1), ("b", None)], [("b", None), ("a", 1)]],
    ),
    "b": (pa.binary(), [b"", b"\0", b"\xff"]),
    "js": (pa.string(), ['{"a":1}', '{"a":[1,2]}', "x"]),
    "f": (pa.bool_(), [True, False]),
}
CHANGES = [
    "DELETE FROM a WHERE id % 3 = 0; UPDATE b SET d = -d, k = 'a' WHERE f",
    "UPDATE a SET d = -d, k = 'a' WHERE m < 1; DELETE FROM b WHERE k IS NULL",
]


def rows(chance, count):
    columns = COLUMNS.items()
    return pa.table(
        {name: pa.array(chance.choices([None, *of], k=count), kind) for name, (kind, of) in columns}
    )


def test_patched_views_equal_their_recomputes(project, as_if_large):
    chance = Random(1)
    project.write("freshness.yml", "time_zone: America/New_York")
    for table, feed in (("a", "false"), ("b", "true")):
        project.append(table, rows(chance, 16), configuration={"delta.enableChangeDataFeed": feed})
    view = "CREATE MATERIALIZED VIEW v{} REFRESH POLICY INCREMENTAL STRICT AS {};\n"
    project.write("views.sql", "".join(view.format(*entry) for entry in enumerate(QUERIES)))
    project.refresh()
    for change in CHANGES:
        project.sql(change)
        project.append("a", rows(chance, 4))
        assert {done["strategy"] for done in project.refresh().values()} == {
            "incremental",
            "partial",
        }
        project.verify()
