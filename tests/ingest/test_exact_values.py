"""A value arrives as it is written, or is rescued."""

import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest

from freshness_assets.ingest import reader

LONG = "12345678901234567.89"


def parquet(table, **options):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(table, buffer, store_schema=False, **options)
    return buffer.getvalue()


def rescued(row):
    return {k: v for k, v in json.loads(row[-1] or "{}").items() if k != "_file_path"}


@pytest.mark.parametrize(
    ("separator", "values"),
    [
        *((separator, ["192.168.100.200", "172.217.169.110"]) for separator in "\t|;"),
        *((separator, ["3,4", "1,10"]) for separator in "\t|"),
        *((separator, ["101,102,103", "7"]) for separator in "\t;"),
        (",", ["+4712345678", "+15551234567"]),
    ],
)
def test_addresses_lists_and_phone_numbers_stay_text(read, separator, values):
    content = "".join(
        f"{n}{separator}{v}\n" for n, v in zip(("id", 1, 2), ("v", *values), strict=True)
    )
    assert [row[1] for row in read(content).rows] == values


def test_a_comma_that_cannot_be_a_list_is_a_decimal_comma(read):
    assert [row[1] for row in read("id\tv\n1\t1.234,5\n2\t3,4\n").rows] == [1234.5, 3.4]


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize(
    ("text", "value", "is_rescued"),
    [
        ("9007199254740993", None, True),
        ("9007199254740992", 2.0**53, False),
        (LONG, float(LONG), True),
        ("0.30000000000000004", 0.1 + 0.2, False),
        ("0.10000000000000001", 0.1, False),
        ("1e999", None, True),
        ("1e-999", None, True),
        ("1.5E3", 1500, False),
    ],
)
def test_a_double_never_rounds_silently(read, monkeypatch, sampled, text, value, is_rescued):
    monkeypatch.setattr(reader, "SAMPLE_ABOVE_BYTES", 0 if sampled else 1 << 20)
    files = {"a.csv": f"v\n1.5\n{text}\n", "b.json": f'{{"v": 1.5}}\n{{"v": {text}}}\n'}
    for row in read(files).rows[1::2]:
        assert (row[0], text in (row[1] or "")) == (value, is_rescued)


def test_a_decimal_that_is_rounded_is_also_rescued(read):
    rows = read("v\n1.005\n1.500\n", schemaHints="v DECIMAL(9,2)").rows
    assert [(row[0], rescued(row)) for row in rows] == [
        (Decimal("1.01"), {"v": "1.005"}),
        (Decimal("1.50"), {}),
    ]


@pytest.mark.parametrize("number", [LONG, "1.10", "1e2"])
@pytest.mark.parametrize("framing", ["{}\n", "[{0}]\n[{0}]\n"])
def test_a_json_number_keeps_its_digits(read, number, framing):
    content = framing.format(f'{{"at": {{"v": [{number}]}}, "s": "{number}", "v": {number}}}')
    nested = f'{{"v":[{number}]}}'
    assert read(content, "a.json", inferColumnTypes=False).rows[0] == (nested, number, number, None)
    assert read(content, "a.json", primitivesAsString=True).rows[0][0] == {"v": [number]}
    assert read(content, "a.json", schema="at VARIANT, v VARIANT").rows[0] == (nested, number)
    exact = read(content, "a.json", schema="at STRUCT<v: ARRAY<DECIMAL(38,2)>>").rows[0]
    assert exact == ({"v": [Decimal(number)]},)


def test_keys_that_differ_in_case_or_repeat(read):
    content = '{"Id": "other", "id": "mine", "at": {"N": 1, "n": 2}}\n{"Id": "alone"}\n'
    schema = "id STRING, at STRUCT<n: INT>"
    both, alone = read(content, "a.json", schema=schema).rows
    assert both[:2] == ("mine", {"n": 2}) and alone == ("alone", None, None)
    assert rescued(both) == {"Id": "other", "at": {"N": 1, "n": 2}}
    [(first, kept)] = read('{"a": 1, "a": 2}', "a.json").rows
    assert first == 1 and '"a": 2' in kept


def test_hints_reach_into_structs_and_arrays(read):
    content = '{"who": {"born": "2001-02-03", "the name": 7}, "tags": [{"n": 1}]}'
    hints = "who.born DATE, who.`the name` STRING, tags.element.n INT, more.x DECIMAL(3,1)"
    for infer in (True, False):
        table = read(content, "a.json", schemaHints=hints, inferColumnTypes=infer)
        assert list(table.types.values())[:3] == [
            "array<struct<n:int>>",
            "struct<born:date,the name:string>",
            "struct<x:decimal(3,1)>",
        ]
        assert table.rows == [([{"n": 1}], {"born": date(2001, 2, 3), "the name": "7"}, None, None)]


def test_offsets_are_applied_or_rescued(read):
    content = "at\n2020-01-01 10:00:00 -0500\n2020-01-01 10:00:00.9999999+01:00\n"
    assert [at for at, _ in read(content).rows] == [
        datetime(2020, 1, 1, 15, tzinfo=UTC),
        datetime(2020, 1, 1, 9, 0, 0, 999999, tzinfo=UTC),
    ]
    rows = read(content, schemaHints="at TIMESTAMP_NTZ").rows
    assert [(row[0], list(rescued(row))) for row in rows] == [(None, ["at"])] * 2


def test_a_given_date_format_is_not_turned_around(read):
    [row] = read("d\n01/31/2026\n", dateFormat="dd/MM/yyyy").rows
    assert (row[0], rescued(row)) == (None, {"d": "01/31/2026"})


@pytest.mark.parametrize("copied", [False, True])
def test_int96_keeps_far_dates_at_any_depth(read, copied):
    far = datetime(9999, 12, 31, tzinfo=UTC)
    table = pa.table({"at": [far], "in": [{"n": 1, "all": [far]}]})
    content = parquet(table, use_deprecated_int96_timestamps=True)
    content = pa.compress(content, "gzip", asbytes=True) if copied else content
    assert read(content, "a.parquet").rows == [(far, {"n": 1, "all": [far]}, None)]


def test_nanoseconds_are_cut(read):
    naive = pa.array([999_999_999], pa.timestamp("ns"))
    zoned = pa.array([[-1]], pa.list_(pa.timestamp("ns", "UTC")))
    [row] = read(parquet(pa.table({"a": naive, "b": zoned})), "a.parquet").rows
    assert row[0] == datetime(1970, 1, 1, 0, 0, 0, 999999)
    assert row[1] == [datetime(1969, 12, 31, 23, 59, 59, 999999, tzinfo=UTC)]


def test_long_parquet_numbers(read):
    wide = Decimal("1" * 45 + ".5")
    table = pa.table({"n": [2**53 + 1], "wide": pa.array([wide], pa.decimal256(50, 1))})
    [row] = read(parquet(table), "a.parquet", schemaHints="n DOUBLE").rows
    assert (row[:2], rescued(row)) == ((None, str(wide)), {"n": 2**53 + 1})


def test_a_partition_folder_keeps_its_leading_zeros_unless_they_pad_a_date(read):
    assert read({"zip=01234/month=01/a.csv": "id\n1\n"}).rows == [(1, "01234", 1, None)]
