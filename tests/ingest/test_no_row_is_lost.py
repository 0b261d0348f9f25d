"""Every line of a file is loaded or the file is refused, and options leave nothing to a guess."""

import gzip
import io
import json
import random
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from freshness_assets.problems import FreshnessError

THREE_ROWS = {
    "index": ",name\n0,ann\n1,bob\n2,cy\n",
    "series": ",0\n0,ann\n1,bob\n2,cy\n",
    "two indexes": ",,total\nnorth,tea,5\nnorth,jam,6\nsouth,tea,7\n",
    "index over words and numbers": ",score\nann,absent\nbob,3\ncy,4\n",
    "blank headings": "who,liked,,\nann,tea,jam,pie\nbob,tea,,\ncy,,jam,pie\n",
    "one heading": "name,,,\nann,tea,jam,pie\nbob,tea,,\ncy,,jam,pie\n",
    "words first": "age,score\nold,high\n31,4\n45,5\n",
    "years": "name,2024,2025\nann,n/a,n/a\nbob,1,2\ncy,3,4\n",
    "units": "item,weight\n,kg\ntea,2\njam,3\n",
    "total": "code,amount\n101,5\n102,6\nTotal,11\n",
    "total with gaps": "company,country,staff\nAcme,US,10\nBolt,DE,20\nTotal,,30\n",
    "the header's word": "word\napple\nword\npear\n",
    "the header's words": "key,value\na,b\nkey,value\nc,d\n",
    "a gap": "age,score\n31,4\n\nold,high\n28,3\n",
    "short last row": "name,city,note\nann,Oslo,x\nbob,Rome,y\ncy\n",
}


@pytest.mark.parametrize("options", [{}, {"header": True}], ids=["default", "header"])
@pytest.mark.parametrize("content", THREE_ROWS.values(), ids=THREE_ROWS)
def test_a_line_that_could_be_data_is_a_row(read, content, options):
    assert len(read(content, **options).rows) == 3


@pytest.mark.parametrize(
    "values",
    [["Smith, Al", "Bob", "Lee, Cy", "Di"], ["3,4", "1,10"], ["a;b", "c", "d"], ["x", "a|b", "y"]],
)
def test_the_values_of_one_column_may_hold_separators(read, values):
    assert read("\n".join(["v", *values, ""])).rows == [(value, None) for value in values]


@pytest.mark.parametrize(
    ("content", "skip", "as_first", "as_second"),
    [
        ("name\nSmith, Bob\nLee, Al\n", 1, 2, 1),
        ("tags\nred;blue\ngreen;pink\n", 1, 2, 1),
        ("\nscore\n\nabsent\n1\n2\n", 3, 3, 2),
        ("name,n\n\nann,absent\nbob,2\n", 2, 2, 1),
    ],
)
def test_an_unclear_header_is_refused_with_the_options(read, content, skip, as_first, as_second):
    with pytest.raises(
        FreshnessError, match=f"header => true for the first, or skipRows => {skip}"
    ):
        read(content)
    assert len(read(content, header=True).rows) == as_first
    assert len(read(content, skipRows=skip).rows) == as_second


@pytest.mark.parametrize("seed", range(40))
def test_every_record_of_a_messy_file_is_loaded_or_the_file_is_refused(read, seed):
    pick = random.Random(seed)
    width, separator = pick.randint(2, 5), pick.choice(",;\t|")
    kinds = [
        pick.choice([["7", "12", "0"], ["ann", "bob", "Total"], ["2026-01-31"]])
        for _ in range(width)
    ]
    odd = ["", "n/a", "kg", "Total", "high", "007", "9007199254740993"]
    header = [f"name{n}" if n < 2 or pick.random() < 0.8 else "" for n in range(width)]
    records = [
        [f"id{n}", *(pick.choice(odd if pick.random() < 0.3 else kind) for kind in kinds[1:])]
        for n in range(pick.randint(2, 6))
    ]
    title = pick.choice([[], [], [["Sales"], []], [["Sales"]], [["Made:", "2026-03-01"], []]])
    lines = [*title, header, *records]
    lines.insert(pick.randint(len(title) + 1, len(lines) + 5), [])
    text = pick.choice(["\n", "\r\n"]).join(map(separator.join, [*lines, []]))
    try:
        rows = read(text.encode(pick.choice(["utf-8", "utf-8-sig", "utf-16"]))).rows
    except FreshnessError as error:
        assert "its header could be" in str(error)
    else:
        assert len(rows) >= len(records), text
        for record, row in zip(records, rows[-len(records) :], strict=True):
            assert all(cell in " ".join(map(str, row)) for cell in record), text


def test_a_given_header_is_the_first_line_and_no_other(read):
    assert "Sales" in read("Sales\n\nid,n\n1,2\n", header=True).types
    assert len(read("id,n\n1,2\nid,n\n3,4\n", header=True).rows) == 3
    assert read("apple\nword\npear\n", schema="word STRING").rows == [
        *(("apple",), ("word",), ("pear",))
    ]


def test_options_that_turn_a_reading_off(read):
    assert read('id,v\n1,"5\n2,7" x\n', quote="").rows == [(1, '"5', None), (2, '7" x', None)]
    assert read("a, b\nx, y\n", ignoreLeadingWhiteSpace=False).rows == [("x", " y", None)]
    content = 'id,v\n1,"a\n2,b"\n'
    assert [row[0] for row in read(content, multiLine=False, mode="PERMISSIVE").rows] == [1, 2]


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.csv", b'id,v\n1,a\n2,"b\n3,c\n', '2,"b'),
        ("a.csv", b'id,v\n1,a\n2,"b" x\n3,"c"\n', '2,"b" x'),
        ("a.csv", "id,v\n1,é\n".encode() + b"2,\xe9\n3,c\n", "2,\\xe9"),
        ("a.json", '{"id":1,"v":"é"}\n'.encode() + b'{"v":"\x81"}\n{"id":3}\n', '{"v":"\\x81"}'),
    ],
)
def test_with_a_mode_a_faulty_line_costs_only_itself(read, name, content, line):
    with pytest.raises(FreshnessError, match=r"line [23]"):
        read(content, name)
    assert [row[0] for row in read(content, name, mode="DROPMALFORMED").rows] == [1, 3]
    kept = read(content, name, mode="PERMISSIVE", schema="id INT, v STRING, _corrupt_record STRING")
    assert [row[2] for row in kept.rows] == [None, line, None]
    assert [row[0] for row in kept.rows[::2]] == [1, 3]


def flipped(content, old, new):
    assert old in content
    return bytes(content).replace(old, new, 1)


def parquet_with_checksums():
    buffer, table = io.BytesIO(), pa.table({"v": ["first", "middle", "z"]})
    pyarrow.parquet.write_table(table, buffer, write_page_checksum=True, compression="none")
    return buffer.getvalue()


def stored_workbook():
    book, packed, stored = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["a", "b"])
    book.active.append([12345, 2])
    book.save(packed)
    with zipfile.ZipFile(packed) as source, zipfile.ZipFile(stored, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
    return stored.getvalue()


def damaged_gzip(line):
    return flipped(gzip.compress(line * 20_000 + line.replace(b"1", b"777"), 0), b"777", b"778")


DAMAGED = {
    "cut array.json": (lambda: '[\n{"id": 1},\n{"id": 2},\n', "never closed"),
    "cut wide array.json": (lambda: '[\n{"id": 1},\n'.encode("utf-16"), "never closed"),
    "cut.csv": (lambda: "a,b,c\n1,2,3\n4,5", "cut short: line 3"),
    "long line.csv": (lambda: "a,b\n1,2\n" * 10_000 + "3," + "x" * 9_000_000, "limit of 2 MB"),
    "open quote.csv": (lambda: "a,b\n" * 30_000 + '3,"\n' + f"4,{'x' * 999}\n" * 9_000, "2 MB"),
    "checksum.csv.gz": (lambda: damaged_gzip(b"1,2\n"), "gzip data is damaged"),
    "checksum.json.gz": (lambda: damaged_gzip(b'{"a":1}\n'), "gzip data is damaged"),
    "checksum.parquet": (lambda: flipped(parquet_with_checksums(), b"middle", b"muddle"), "CRC"),
    "checksum.xlsx": (lambda: flipped(stored_workbook(), b"12345", b"12346"), "checksum"),
    "wide.csv": (lambda: ",".join(f"c{n}" for n in range(30_000)) + "\n", "limit is 2,000"),
    "wide.json": (lambda: json.dumps(dict.fromkeys(map(str, range(2_001)))), "limit is 2,000"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_cut_corrupt_or_oversized_file_is_refused(read, name):
    content, cause = DAMAGED[name]
    with pytest.raises(FreshnessError, match=f"{name} cannot be read: .*{cause}"):
        read(content(), name)


def test_a_sheet_of_one_column_is_not_passed_over(read):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for value in ("id", 1, 2):
        book.active.append([value])
    book.create_sheet().append(["a", "b"])
    book.save(buffer)
    assert read(buffer.getvalue(), "a.xlsx").rows == [(1, None), (2, None)]
