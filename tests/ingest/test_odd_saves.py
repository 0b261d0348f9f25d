"""Files that were joined, cut inside a character, or written by a program rather than Excel."""

import gzip
import io
import json
import os
import zlib
from datetime import UTC, date, datetime, timedelta

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from freshness_assets.duck.json_numbers import MARK
from freshness_assets.problems import FreshnessError
from tests.ingest.test_other_formats import workbook


@pytest.mark.parametrize("rows", [1, 20_000])
@pytest.mark.parametrize("header", ["id,n", '"id","n"'])
def test_joined_files_each_bring_a_byte_order_mark(read, header, rows):
    part = f"\ufeff{header}\r\n" + "1,a\r\n" * rows
    assert read(part * 2).rows == [(1, "a", None)] * rows * 2


@pytest.mark.parametrize("text", ["id\r\n1\r\n2\r\n", "id,n\r\n1,a\r\n2,b\r\n"])
def test_the_end_mark_of_dos_is_no_row(read, text):
    assert read(text + "\x1a") == read(text)


def test_bytes_read_as_text_are_decoded_or_rescued(read):
    table = pyarrow.table({"b": ["é\\".encode(), b"\xff"], "l": [["é".encode()], None]})
    pyarrow.parquet.write_table(table, content := io.BytesIO())
    good, bad = read(content.getvalue(), "a.parquet", schemaHints="b STRING, l ARRAY<STRING>").rows
    assert good == ("é\\", ["é"], None)
    assert bad[0] is None
    assert "b" in json.loads(bad[2])


def test_json_holds_bytes_as_base64(read):
    text = '{"b":"aGk=","l":["/w=="]}\n{"b":"not so"}'
    good, bad = read(text, "a.json", schemaHints="b BINARY, l ARRAY<BINARY>").rows
    assert good == (b"hi", [b"\xff"], None)
    assert json.loads(bad[2])["b"] == "not so"


def test_half_a_character_costs_only_its_line(read):
    text = '{"a":"\\ud83d"}\n{"a":"\\ud83d\\ude00"}\n'
    assert read(text, "a.json", mode="DROPMALFORMED").rows == [("😀", None)]


def test_a_formula_without_its_value_is_rescued_and_a_duration_counts_hours(read):
    book = openpyxl.Workbook()
    for row in (["n", "took", "big"], [1, timedelta(hours=30, seconds=5), "=A2>2"]):
        book.active.append(row)
    book.save(content := io.BytesIO())
    [(*values, rescued)] = read(content.getvalue(), "a.xlsx").rows
    assert values == [1, "30:00:05", None]
    assert json.loads(rescued)["big"] == "=A2>2"


def test_a_line_break_in_the_first_row_is_not_taken_for_the_files(read):
    content = 'id,note\r\n1,"é\r\nb"\r\n2,c\r\n'.encode("cp1252")
    assert read(content).rows == [(1, "é\r\nb", None), (2, "c", None)]


def test_joined_json_files_each_bring_a_byte_order_mark(read):
    assert read('\ufeff{"a":"x\u2028y"}\n' * 2, "a.json").rows == [("x\u2028y", None)] * 2


def test_a_numeric_cell_keeps_its_value_among_texts_with_decimal_commas(read):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1.234, 1], ["2,5", 2], ["1.234,5", 3]):
        book.active.append(row)
    book.save(content := io.BytesIO())
    assert [row[0] for row in read(content.getvalue(), "a.xlsx").rows] == [1.234, 2.5, 1234.5]


@pytest.mark.parametrize(("options", "nested"), [({}, None), ({"locale": "de-DE"}, 1.234)])
def test_a_locale_applies_to_strings_in_json_and_not_to_its_numbers(read, options, nested):
    text = '{"a":1.234,"s":{"n":1.234,"z":1.10}}\n{"a":"2,5","s":{"n":"1,234"}}'
    rows = read(text, "a.json", schemaHints="a DOUBLE, s.n DOUBLE", **options).rows
    assert [(a, s["n"]) for a, s, _ in rows] == [(1.234, 1.234), (2.5, nested)]
    assert (rows[1][2] is None) == bool(options)


def test_a_parquet_column_may_have_any_name(read):
    pyarrow.parquet.write_table(pyarrow.table({"": [5], "file_index": [1]}), saved := io.BytesIO())
    found = read({f"k={k}/a.parquet": saved.getvalue() for k in "xy"})
    assert list(found.types)[:3] == ["_c0", "file_index", "k"]
    assert sorted(found.rows) == [(5, 1, "x", None), (5, 1, "y", None)]


def test_a_folders_number_is_not_in_the_files_locale(read):
    assert read({"v=1.234/a.csv": "a;b\n1,5;2\n"}).rows == [(1.5, 2, 1.234, None)]


@pytest.mark.parametrize("code", ["+4712345678", "-007"])
def test_a_code_far_down_a_column_of_fractions_stays_text(read, code):
    assert read("a,b\n" + "-0.5,x\n" * 160_000 + f"{code},y\n").rows[-1] == (code, "y", None)


@pytest.mark.parametrize("copies", [1, 20_000])
def test_times_around_a_change_of_the_clocks_are_read_as_a_cast_reads_them(project, copies):
    project.write("freshness.yml", "time_zone: America/New_York\n")
    row = "2026-11-01 01:30:00.000000900,2026-11-01T01:30:00-05:00,2026-11-01T01:30\n"
    files = {
        "iso.csv": "a,b,c\n" + row * copies,
        "other.csv": "a,b\n2026/11/01 01:30,08.03.2026 02h30\n",
    }
    table = pyarrow.table({"a": [[datetime(2026, 11, 1, 1, 30)]]})
    pyarrow.parquet.write_table(table, saved := io.BytesIO())
    for name, content in {**files, "a.parquet": saved.getvalue()}.items():
        os.utime(project.write(f"volumes/main/raw/in/{name}", content), (1, 1))

    def first(name, options):
        files = f"read_files('/Volumes/main/raw/in/{name}', {options})"
        return project.sql(f"SELECT * EXCEPT (_rescued_data) FROM {files} LIMIT 1")[0]

    early, late = "2026-11-01T05:30:00Z", "2026-11-01T06:30:00Z"
    assert first("iso.csv", "header => true") == [early, late, early]
    assert first("a.parquet", "schemaHints => 'a ARRAY<TIMESTAMP>'") == [[early]]
    options = """schemaHints => 'b TIMESTAMP_NTZ', timestampFormat => "dd.MM.yyyy HH'h'mm" """
    assert first("other.csv", options) == [early, "2026-03-08T02:30:00"]


def test_an_offset_may_follow_the_minutes(read):
    text = "t,n\n2026-01-01T12:00+02:00,1\n2026-01-01T10:00Z,2\n"
    rows = read(text, schemaHints="t TIMESTAMP").rows
    assert [row[0] for row in rows] == [datetime(2026, 1, 1, 10, tzinfo=UTC)] * 2


def test_bytes_that_are_still_compressed_are_not_taken_for_text(read):
    with pytest.raises(FreshnessError, match="compressed with deflate"):
        read(zlib.compress(b"a,b\n1,2\n3,4\n"), "a.csv.deflate")
    with pytest.raises(FreshnessError, match="compressed twice"):
        read(gzip.compress(gzip.compress(b"a,b\n1,2\n")), "a.csv.gz")


def test_a_workbook_may_be_compressed_and_have_british_dates(read):
    book = openpyxl.Workbook()
    for row in (["day", "n"], ["1 Sept 2026", 1]):
        book.active.append(row)
    book.save(content := io.BytesIO())
    [(day, *rest)] = read(gzip.compress(content.getvalue()), "a.xlsx.gz").rows
    assert (str(day), *rest) == ("2026-09-01", 1, None)


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_empty_quotes_are_a_row_in_a_file_of_one_column(read, codec):
    def values(text, **options):
        return [row[0] for row in read(text.encode(codec), **options).rows]

    assert values('n\n1\n""\n\n2\n""\n') == [1, None, 2, None]
    assert values('s\na\n" "\nb\n') == ["a", " ", "b"]
    assert values('""\n1\n', header=False) == [None, 1]
    assert values('""\n""\n', schema="n INT") == [None, None]
    assert values('n,m\n1,2\n""\n3,4\n') == [1, 3]


def test_a_format_applies_to_a_sheets_texts_and_not_to_its_dates(read):
    noon = datetime(2026, 1, 2, 12, 30)
    rows = [["d", "t"], [noon.date(), noon], ["2026-01-02", "2026-01-02 12:30:00"]]
    formats = {"dateFormat": "yyyy-dd-MM", "timestampFormat": "yyyy-dd-MM HH:mm:ss"}
    assert read(workbook(Data=rows), "a.xlsx", **formats).rows == [
        (date(2026, 1, 2), noon.replace(tzinfo=UTC), None),
        (date(2026, 2, 1), datetime(2026, 2, 1, 12, 30, tzinfo=UTC), None),
    ]


@pytest.mark.parametrize(
    ("locale", "written"), [("de-DE", ["1.234", "1.234,5"]), ("en-US", ["1,234", "1,234.5"])]
)
def test_a_locale_decides_what_is_a_number_in_xml(read, locale, written):
    text = "".join(f"<r><a>{n}</a><s><b>{n}</b><c>{written[0]}</c></s></r>" for n in written)
    assert read(text, "a.xml", rowTag="r", locale=locale).rows == [
        (n, {"b": n, "c": 1234}, None) for n in (1234, 1234.5)
    ]


def test_a_format_decides_what_is_a_date_inside_an_xml_element(read):
    text = '<r><d k="x">02/01/2026</d><d>03/01/2026</d></r><r><d>04/01/2026</d></r>'
    rows = read(text, "a.xml", rowTag="r", dateFormat="dd/MM/yyyy").rows
    assert [[(d["_VALUE"], d["_k"]) for d in row[0]] for row in rows] == [
        [(date(2026, 1, 2), "x"), (date(2026, 1, 3), None)],
        [(date(2026, 1, 4), None)],
    ]


def test_a_cover_sheet_is_not_taken_for_the_table(read):
    def first(**sheets):
        return read(workbook(**sheets), "a.xlsx").rows[0][0]

    data, cities = [["id", "n"], [7, 2]], [["name", "city"], ["Al", "Oslo"]]
    assert first(Cover=[["Sales"], ["Author:", "Al"], ["Year:", 2026]], Data=data) == 7
    assert first(One=[["name", "n"], ["a", 1], ["b", 2], ["c", 3]], Two=data) == "a"
    assert first(Jan=cities, Feb=cities, Notes=[["Read me"]]) == "Al"
    with pytest.raises(FreshnessError, match="dataAddress => 'One' or 'Two'"):
        first(One=[["Report", "Sales"], ["Year", 2026]], Two=data)


def test_a_parquet_map_that_repeats_a_key_is_rescued(read):
    kind = pyarrow.map_(pyarrow.string(), pyarrow.uint8())
    maps = [[("a", 1), ("b", 2), ("a", 3)], [("a", 4)], None]
    within = pyarrow.struct({"l": pyarrow.list_(pyarrow.map_(pyarrow.string(), kind))})
    nested = pyarrow.array([{"l": [[("k", m)]]} for m in maps], within)
    table = pyarrow.table({"m": pyarrow.array(maps, kind), "s": nested})
    pyarrow.parquet.write_table(table, saved := io.BytesIO())
    rows = read(saved.getvalue(), "a.parquet").rows
    kept = [{"b": 2, "a": 3}, {"a": 4}, None]
    assert [row[:2] for row in rows] == [(m, {"l": [{"k": m}]}) for m in kept]
    assert rows[0][2].count('{"a":1,"b":2,"a":3}') == 2
    assert rows[1][2] is rows[2][2] is None


@pytest.mark.parametrize("number", [1, 1.5e300])
def test_text_that_looks_like_a_masked_number_stays_text(read, number):
    texts = [f"{MARK}12", MARK, f'a"{MARK}1"', MARK + MARK[1]]
    inner = {"l": texts, "n": number, f"{MARK}1": "k"}
    record = json.dumps({"m": {f"{MARK}1": texts[0]}, "s": inner, "w": inner})
    hints = "m MAP<STRING, STRING>, w STRING"
    [(m, s, w, rescued)] = read(record, "a.json", schemaHints=hints).rows
    assert (m, s, json.loads(w), rescued) == ({f"{MARK}1": texts[0]}, inner, inner, None)
