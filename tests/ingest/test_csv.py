import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow
import pytest

from freshness_assets.ingest import reader
from freshness_assets.problems import FreshnessError

HEADER, ZOE, AL = "id,name,amount,day", "1,Zoë,1234.5,2026-01-15", '2,"Smith, Al",7.25,2026-02-03'
CLEAN = f"{HEADER}\n{ZOE}\n{AL}\n"
ROWS = [(1, "Zoë", 1234.5, date(2026, 1, 15)), (2, "Smith, Al", 7.25, date(2026, 2, 3))]
SCHEMA = "id INT, name STRING, amount DOUBLE, day DATE"


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner.csv", data)
    return buffer.getvalue()


def dated(first, second):
    return CLEAN.replace("2026-01-15", first).replace("2026-02-03", second)


SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": f"{HEADER}\r\n{ZOE}\n{AL}",
    "tabs": CLEAN.replace(",", "\t").replace("\t Al", ", Al"),
    "decimal commas": "id;name;amount;day\n1;Zoë;1.234,5;15.01.2026\n2;Smith, Al;7,25;03.02.2026\n",
    "sep line": "sep=|\n" + CLEAN.replace(",", "|").replace("| Al", ", Al"),
    "title": "Sales, by day\n\n" + CLEAN,
    "title with no gap": "Sales, by day\nMade on 1 March, by Ann, for Al\n" + CLEAN,
    "title with crlf": ("Sales\n\n" + CLEAN).replace("\n", "\r\n"),
    "padded title": "Sales,,,\nExported:,2026-03-01,,\n,,,\n" + CLEAN,
    "group names": "Who,,What,\n" + CLEAN,
    "blank first lines": "\n\n" + CLEAN,
    "empty rows": f"{HEADER}\n\n{ZOE}\n  \n,,,\n{AL}\n,,,\n\n",
    "padded header": CLEAN.replace(HEADER, " id , name , amount , day "),
    "spaces after commas": CLEAN.replace(",", ", ").replace(",  Al", ", Al"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "repeated header": f"{HEADER}\n{ZOE}\n{HEADER}\n{AL}\n",
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "day first": dated("15/01/2026", "03/02/2026"),
    "month first": dated("1/15/2026", "2/3/2026"),
    "month names": dated("15 Jan 2026", "3-Feb-2026"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode("utf-16")),
    "zstd": pyarrow.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(read, content):
    inferred = read(content)
    assert list(inferred.types) == [*HEADER.split(","), "_rescued_data"]
    assert inferred.rows == [(*row, None) for row in ROWS]
    assert read(content, schema=SCHEMA).rows == ROWS


def test_headers_match_in_any_case_and_order(read):
    files = {"a.csv": "id,name\n1,a\n", "b [1].csv": "NAME,Id\nb,2\n"}
    assert read(files).rows == [(1, "a", None), (2, "b", None)]
    assert read(files, schema="name STRING, id INT").rows == [("a", 1), ("b", 2)]


def test_a_schema_names_columns_by_position_when_the_file_does_not(read):
    assert read("1,a\n", schema="id INT, name STRING").rows == [(1, "a")]
    assert read("id,who\n1,a\n", schema="id INT, name STRING", header=True).rows == [(1, "a")]
    assert list(read("1,a\n", header=False).types) == ["_c0", "_c1", "_rescued_data"]


def test_inferred_types(read):
    table = read(
        "i,big,huge,x,flag,day,at,zip,list,empty\n"
        '1,3000000000,99999999999999999999,1,true,2026-01-01,2026-01-01,007,"1,5",\n'
        '2,1,1,1e3,FALSE,2026-01-02,2026-01-02T10:00:00+02:00,123,"2,5",\n'
    )
    assert list(table.types.values())[:-1] == [
        *("int", "bigint", "decimal(38,0)", "double", "boolean", "date", "timestamp"),
        *("string", "string", "string"),
    ]
    assert table.rows[1][6] == datetime(2026, 1, 2, 8, tzinfo=UTC)
    assert read("n\n1\n", inferColumnTypes=False).rows == [("1", None)]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        *(("INT", text) for text in ("12.7", "0x10", "1_000", "3000000000", "n/a")),
        *(("DATE", text) for text in ("2026-02-30", "26-01-15", "2026-01-15 10:00:00", "45306")),
        *(("BOOLEAN", "yes"), ("DECIMAL(3,1)", "123.4"), ("ARRAY<INT>", "x")),
    ],
)
def test_a_value_that_does_not_fit_is_rescued(read, kind, text):
    [(_, value, rescued)] = read(f"id,v\n1,{text}\n", schemaHints=f"v {kind}").rows
    assert value is None
    assert json.loads(rescued) == {"v": text, "_file_path": "/Volumes/main/raw/v0/a.csv"}


def test_values_that_do_fit(read):
    hints = "a INT, b DECIMAL(30,2), c INT"
    table = read("a,b,c\n12.0,1234567890123456789012.350, \n", schemaHints=hints)
    assert table.rows == [(12, Decimal("1234567890123456789012.35"), None, None)]


def test_a_declared_schema_loses_no_value_unless_told_to(read):
    content, schema = "id\n1\nx\n", "id INT"
    assert '"id":"x"' in read(content, schema=schema).rows[1][1]
    assert read(content, schema=schema, mode="PERMISSIVE").rows == [(1,), (None,)]
    assert read(content, schema=schema, mode="DROPMALFORMED").rows == [(1,)]
    with pytest.raises(FreshnessError, match=r'a\.csv cannot be read: .*FAILFAST: \{"id":"x"'):
        read(content, schema=schema, mode="FAILFAST")


def test_short_rows_are_padded_and_surplus_values_rescued(read):
    short, long, _ = read("a,b\n1\n2,3,4\n5,6\n").rows
    assert short == (1, None, None)
    assert json.loads(long[2])["_c2"] == "4"


@pytest.mark.parametrize(
    "content",
    ["name,city\nann\nbob\n", "name,city\nann,rome,x\nbob,oslo,y\n", "name,city\n\nann,rome\n"],
)
def test_a_header_over_ragged_words_is_not_taken_for_a_title(read, content):
    assert list(read(content).types)[:2] == ["name", "city"]


def test_an_ambiguous_date_is_refused_until_an_option_settles_it(read):
    content = "id,day\n1,01/02/2026\n"
    with pytest.raises(FreshnessError, match='date "01/02/2026" in column day is ambiguous'):
        read(content)
    assert read(content, dateFormat="dd/MM/yyyy").rows[0][1] == date(2026, 2, 1)
    assert read(content, dateFormat="MM/dd/yyyy").rows[0][1] == date(2026, 1, 2)
    assert read(content, schemaHints="day STRING").rows[0][1] == "01/02/2026"


def test_each_file_has_its_own_date_order(read):
    files = {"a.csv": "d\n13/01/2026\n01/02/2026\n", "b.csv": "d\n01/13/2026\n01/02/2026\n"}
    assert [day.month for day, _ in read(files).rows] == [1, 2, 1, 1]


def test_an_ambiguous_number_is_refused_until_an_option_settles_it(read):
    content = "id\tn\n1\t1,234\n"
    with pytest.raises(FreshnessError, match='number "1,234" in column n is ambiguous'):
        read(content)
    assert read(content, locale="de-DE").rows[0][1] == 1.234
    assert read(content, locale="en-US").rows[0][1] == 1234
    assert read("id;n;m\n1;1.234;2,5\n").rows[0][1] == 1234


@pytest.mark.parametrize(
    ("content", "options", "row"),
    [
        ('a,b\n"x ""y""","l1\nl2"\n', {}, ('x "y"', "l1\nl2")),
        ('a,b\n"x \\"y\\" z",C:\\d\n', {}, ('x "y" z', "C:\\d")),
        ("a,b\n'x,y',z\n", {"quote": "'"}, ("x,y", "z")),
        ('a||b\n"x||y"||z\n', {"sep": "||"}, ("x||y", "z")),
        ("a,b\n#no\nx,y\n", {"comment": "#"}, ("x", "y")),
        ("p,q\na,b\nx,y\n", {"skipRows": 1}, ("x", "y")),
        ("a,b\nNA,y\n", {"nullValue": "NA"}, (None, "y")),
        ("a,b\n x ,y\n", {}, (" x ", "y")),
        ("a,b\n x ,y\n", {"ignoreLeadingWhiteSpace": True}, ("x ", "y")),
        ("a,b\nФилипп,y\n".encode("cp1251"), {"encoding": "windows-1251"}, ("Филипп", "y")),
        ("a,b\n20260131,y\n", {"dateFormat": "yyyyMMdd"}, (date(2026, 1, 31), "y")),
        ("a;b\nx,y;z\n", {"sep": ";"}, ("x,y", "z")),
        ('"it\'s","a""{b}"\nx,y\n', {}, ("x", "y")),
    ],
)
def test_options_and_quoting(read, content, options, row):
    assert read(content, **options).rows == [(*row, None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('a,b\n1,2\n3,"x\n4,5\n', "quoted value that starts on line 3"),
        ("a,b\nФилипп,1\n".encode("cp1251"), "line 2 is not UTF-8 text"),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 50_000)[:-20], "gzip data is damaged"),
        (bytes(range(256)) * 4 + bytes(999), "binary data"),
        ("a,b\n1," + "x" * 3_000_000, "line 2 is longer than the limit of 2 MB"),
        ('{"a": 1}\n', "JSON, not CSV"),
    ],
    ids=["quote", "encoding", "cut", "binary", "long", "json"],
)
def test_an_unreadable_file_is_named_with_the_cause(read, content, cause):
    files = {"bad.csv": content, "good.csv": "a,b\n7,8\n"}
    with pytest.raises(FreshnessError, match=rf"bad\.csv cannot be read: .*{cause}"):
        read(files)
    assert read(files, ignoreCorruptFiles=True).rows == [(7, 8, None)]


@pytest.mark.parametrize(
    ("last", "row"),
    [
        (b"2,b\n", (2, "b")),
        (b"2.5,b\n", (2.5, "b")),
        (b"2,caf\xe9\n", (2, "café")),
        (b"2\r\n", (2, None)),
        (b"Total,7\n", ("Total", "7")),
        (b"007,b\n", ("007", "b")),
    ],
)
def test_what_comes_late_in_a_large_file_counts(read, monkeypatch, last, row):
    monkeypatch.setattr(reader, "SAMPLE_ABOVE_BYTES", 0)
    assert read(b"n,s\n" + b"1,a\n" * 20_000 + last).rows[-1] == (*row, None)


def test_partition_folders_become_columns(read):
    files = {"month=01/shop=a%2Fb/x.csv": "id\n1\n", "month=02/y.csv": "id\n2\n"}
    assert read(files).rows == [(1, 1, "a/b", None), (2, 2, None, None)]
    assert list(read(files, partitionColumns="shop").types) == ["id", "shop", "_rescued_data"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_is_never_taken_for_a_pattern(read):
    names = ["a*.csv", "ab.csv", "a\udce9.csv", "a\\[b].csv", "it's {x}.csv"]
    files = {name: f"id\n{number}\n" for number, name in enumerate(names)}
    assert sorted(read(files).rows) == [(number, None) for number in range(5)]


@pytest.mark.parametrize(
    ("content", "names", "count"),
    [
        ("Sales, Q1\n\nid,n\n1,2\n", ["id", "n"], 1),
        ("Staff\n\nname,city\nann,rome\n", ["name", "city"], 1),
        (",a,b\nx,p,q\ny,r,s\n", ["_c0", "a", "b"], 2),
        (",a,b\nx,NA,NA\ny,1,2\n", ["_c0", "a", "b"], 2),
        ("name,n\n\nann,NA\nbob,2\n", ["name", "n"], 2),
        ("shop,2025,2026\nx,1,2\n", ["shop", "2025", "2026"], 1),
        ("a,a\n1,2\n", ["a0", "a1"], 1),
        ("name\nSmith; Al\nBob\nAnn\n", ["name"], 3),
        ("id,tags\n1,a|b|c\n2,d|e|f\n", ["id", "tags"], 2),
    ],
)
def test_where_the_header_is(read, content, names, count):
    table = read(content)
    assert (list(table.types)[:-1], len(table.rows)) == (names, count)


def test_a_header_may_leave_an_index_unnamed(read):
    table = read(",name\na,Ann\nb,Bob\n")
    assert list(table.types)[:2] == ["_c0", "name"]
    assert table.rows == [("a", "Ann", None), ("b", "Bob", None)]
