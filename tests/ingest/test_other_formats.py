import gzip
import io
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from freshness_assets.problems import FreshnessError

RECORDS = [{"name": "Zoë", "id": 1}, {"name": None, "id": 2}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SAVED = {
    "lines": LINES,
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "an array to a line": "\n".join(json.dumps([record]) for record in RECORDS),
    "bom and crlf": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "utf-16 array": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "windows-1252": LINES.encode("cp1252"),
    "trailing commas": LINES.replace("\n", ",\n"),
    "another case": LINES.replace('"id": 2', '"ID": 2'),
    "gzip": gzip.compress(LINES.encode()),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_json_as_people_save_it(read, content):
    assert read(content, "a.json").rows == [(1, "Zoë", None), (2, None, None)]


def test_json_types_are_wide_enough_for_every_record(read):
    content = (
        '{"x": 1, "mixed": 1, "tags": [], "at": {}, "day": "2026-01-01", "a/b~": null}\n'
        '{"x": 2.5, "mixed": {"k": true}, "tags": [{"n": 1}], "at": {"z": 1, "c": "s"}}\n'
    )
    table = read(content, "a.json")
    assert table.types == {
        "a/b~": "string",
        "at": "struct<c:string,z:bigint>",
        "day": "string",
        "mixed": "string",
        "tags": "array<struct<n:bigint>>",
        "x": "double",
        "_rescued_data": "string",
    }
    assert table.rows[1] == (None, {"c": "s", "z": 1}, None, '{"k":true}', [{"n": 1}], 2.5, None)
    assert read(content, "a.json", inferColumnTypes=False).rows[1][4] == '[{"n":1}]'


def test_a_nested_value_that_does_not_fit_is_rescued_whole(read):
    content = '{"at": {"n": [1, 2.5]}}\n{"at": {"n": [3], "more": 1}}\n{"at": 4}\n{"at": null}\n'
    rows = read(content, "a.json", schemaHints="at STRUCT<n: ARRAY<INT>>").rows
    assert [value for value, _ in rows] == [{"n": [1, None]}, {"n": [3]}, None, None]
    rescued = [text and json.loads(text)["at"] for _, text in rows]
    assert rescued == [{"n": [1, 2.5]}, {"n": [3], "more": 1}, 4, None]


def test_json_with_a_schema(read):
    content = (
        '{"s": "x 12345678901234567890 \\"", "d": 12345678901234567890.123456, "day": "2026-01-31",'
        ' "m": {"a": 1}, "other": 1}'
    )
    schema = "s STRING, d DECIMAL(38,6), day DATE, m MAP<STRING, INT>"
    exact = Decimal("12345678901234567890.123456")
    row = 'x 12345678901234567890 "', exact, date(2026, 1, 31), {"a": 1}
    assert read(content, "a.json", schema=schema).rows == [row]


def test_a_malformed_record_can_be_kept_or_dropped(read):
    content = '{"id": \n{"id": 1}\n'
    assert read(content, "a.json", mode="DROPMALFORMED").rows == [(1, None)]
    assert read(content, "a.json", mode="PERMISSIVE").rows[0] == ('{"id":', None, None)


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def test_json_may_be_nested_up_to_the_limit(read):
    assert read(nested(32), "a.json").rows == [(json.loads(nested(31)), None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (nested(33), "deeper than the limit of 32"),
        (nested(100_000), "deeper than the limit of 32"),
        ('{"a": 1}\n{"a": 2', "line 2 is not a JSON record"),
        ('[\n{"a": 1},\n{"a": 2}', "JSON"),
        ("[1, 2]", "not a JSON record"),
        ('{"a": "' + "x" * 40_000_000 + '"}', "limit of 16 MB"),
    ],
    ids=["deep", "very deep", "cut line", "cut array", "numbers", "long"],
)
def test_unreadable_json(read, content, cause):
    with pytest.raises(FreshnessError, match=rf"a\.json cannot be read: .*{cause}"):
        read(content, "a.json")


def parquet(columns, **options):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), buffer, **options)
    return buffer.getvalue()


def test_parquet_files_are_merged_by_name(read):
    files = {
        "a.parquet": parquet({"n": pa.array([1], pa.int32()), "at": [{"x": b"\xff"}]}),
        "b": parquet({"N": [2**40], "at": [{"y": 2}], "clock": [time(8)]}),
    }
    table = read(files)
    assert table.types["n"] == "bigint"
    assert table.rows == [
        (1, {"x": b"\xff", "y": None}, None, None),
        (2**40, {"x": None, "y": 2}, "08:00:00", None),
    ]
    assert json.loads(read(files, schemaHints="n INT").rows[1][3])["N"] == 2**40


def test_a_parquet_number_is_rescued_sooner_than_rounded(read):
    prices = pa.array([Decimal("1.5000"), Decimal("0.0049")], pa.decimal128(10, 4))
    content = parquet({"price": prices, "share": [0.1, 0.5]})
    table = read(content, "a.parquet", schemaHints="price DECIMAL(10,2), share FLOAT")
    assert table.rows[0] == (Decimal("1.50"), pytest.approx(0.1), None)
    assert table.rows[1][:2] == (None, 0.5) and '"price":0.0049' in table.rows[1][2]


def test_parquet_timestamps_keep_their_kind(read):
    columns = {"at": [datetime(2026, 1, 1, 8)]}
    assert read(parquet(columns), "a.parquet").types["at"] == "timestamp_ntz"
    from_spark = read(parquet(columns, use_deprecated_int96_timestamps=True), "a.parquet")
    assert from_spark.rows == [(datetime(2026, 1, 1, 8, tzinfo=UTC), None)]


def test_a_damaged_parquet_file_is_named(read):
    whole = parquet({"n": list(range(1000))})
    for damaged in (whole[:-30], whole[:4] + b"\xff" * 200 + whole[204:]):
        with pytest.raises(FreshnessError, match=r"a\.parquet cannot be read: it is not a whole"):
            read(damaged, "a.parquet")


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def test_excel_finds_the_table_and_keeps_its_values(read):
    content = workbook(
        Notes=[["Read me"]],
        Data=[
            *([None, "Sales"], [], [None, " id ", "x", "day", "code", "ok"]),
            [None, 1, 0.1234567890123, date(2026, 1, 31), "007", True],
        ],
    )
    assert read(content, "a.xlsx").rows == [
        (1, 0.1234567890123, date(2026, 1, 31), "007", True, None)
    ]
    assert read(content, "a.xlsx", dataAddress="Data!B3:B9").rows == [(1, None)]
    with pytest.raises(FreshnessError, match=r"nothing at dataAddress(.|\n)*Notes, Data"):
        read(content, "a.xlsx", dataAddress="Other")
    with pytest.raises(FreshnessError, match="not a whole Excel workbook"):
        read(content[:500], "a.xlsx")


def test_text_and_binary_files(read):
    assert read('a,"b\r\n\r\né'.encode("utf-16"), format="text").rows == [('a,"b',), ("",), ("é",)]
    assert read("a\nb", format="text", wholeText=True).rows == [("a\nb",)]
    [(path, _, *rest)] = read(b"\0\xff", "a.bin", format="binaryFile").rows
    assert (path.rpartition("/")[2], *rest) == ("a.bin", 2, b"\0\xff")
