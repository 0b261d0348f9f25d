import io
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import fastavro
import pyarrow as pa
import pyarrow.orc
import pytest

from freshness_assets.problems import FreshnessError


def record(name, /, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


def avro(schema, records, codec="null"):
    buffer = io.BytesIO()
    fastavro.writer(buffer, schema, records, codec)
    return buffer.getvalue()


def orc(columns):
    buffer = io.BytesIO()
    pyarrow.orc.write_table(pa.table(columns), buffer, compression="zlib")
    return buffer.getvalue()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_avro_types_are_sparks(read, codec):
    schema = record(
        "shop.Order",
        n=["null", "int", "long"],
        price={"type": "bytes", "logicalType": "decimal", "precision": 22, "scale": 2},
        until={"type": "long", "logicalType": "timestamp-micros"},
        day=["null", {"type": "int", "logicalType": "date"}],
        key={"type": "string", "logicalType": "uuid"},
        home=["null", record("Place", kind={"type": "enum", "name": "Kind", "symbols": ["A"]})],
        others={"type": "map", "values": {"type": "array", "items": ["null", "Place"]}},
        either=["null", "string", "long", "Place", "Kind"],
    )
    place, far = {"kind": "A"}, datetime(9999, 12, 31, tzinfo=UTC)
    values = [2**40, Decimal("12345678901234567890.12"), far, date(2026, 1, 31), UUID(int=1)]
    values += [place, {"k": [place, None]}]
    names = [field["name"] for field in schema["fields"]]
    choices = ("x", 7, ("shop.Place", place), ("shop.Kind", "A"), None)
    rows = [dict(zip(names, [*values, choice], strict=True)) for choice in choices]
    table = read(avro(schema, rows, codec), "no_extension")
    assert list(table.types.values())[:5] == [
        "bigint",
        "decimal(22,2)",
        "timestamp",
        "date",
        "string",
    ]
    assert list(table.rows[0][:7]) == [str(v) if isinstance(v, UUID) else v for v in values]
    chosen = [{k: v for k, v in (row[7] or {}).items() if v} for row in table.rows]
    assert chosen == [{"member0": "x"}, {"member1": 7}, {"member2": place}, {"member3": "A"}, {}]


def test_orc_files_are_merged_by_name_and_misfits_rescued(read):
    at = pa.array([[999_999_999]], pa.list_(pa.timestamp("ns")))
    files = {"a.orc": orc({"n": [1], "at": at}), "b": orc({"N": [2**40]})}
    first, second = read(files, schemaHints="n INT").rows
    assert first == (1, [datetime(1970, 1, 1, 0, 0, 0, 999999, tzinfo=UTC)], None)
    assert second[:2] == (None, None) and str(2**40) in second[2]


WORDS = [{"v": "the middle of it"}]
DAMAGED = {
    "cut.avro": (lambda: avro(record("R", v="string"), WORDS)[:-20], "not a whole Avro"),
    "cut count.avro": (lambda: avro(record("R", v="string"), WORDS) + b"\x80", "not a whole Avro"),
    "checksum.avro": (
        lambda: avro(record("R", v="string"), WORDS, "snappy").replace(b"middle", b"muddle"),
        "checksum",
    ),
    "text.avro": (lambda: b"id,name\n1,a\n", "not a whole Avro"),
    "recursive.avro": (lambda: avro(record("R", v=["null", "R"]), [{"v": None}]), "holds itself"),
    "cut.orc": (lambda: orc({"n": list(range(99))})[:-20], "not a whole ORC"),
    "far.orc": (lambda: orc({"at": [datetime(9999, 1, 1)]}), "outside the years"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_an_unreadable_file_is_named_with_the_cause(read, name):
    content, cause = DAMAGED[name]
    with pytest.raises(FreshnessError, match=f"{name} cannot be read: .*{cause}"):
        read(content(), name)
