"""Files that were joined, cut inside a character, or written by a program rather than Excel."""

import gzip
import io
import json
import os
import zlib
from datetime import UTC, datetime, timedelta

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from freshness_assets.problems import FreshnessError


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
