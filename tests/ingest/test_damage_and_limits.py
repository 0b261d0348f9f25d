"""Values and damage that the libraries below would pass over, and files that are too large."""

import bz2
import io
import json
import lzma

import openpyxl
import pytest

from freshness_assets.problems import FreshnessError


def workbook(*rows, **cells):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for address, value in cells.items():
        book.active[address] = value
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        ('{"x":1,"x":2}', ""),
        ('[{"y":{"x":1,"x":2}}]', ""),
        ('{"x":1,"X":2}', ""),
        ('{"x":1,"x":2}', "a VARIANT"),
        ('[{"y":{"x":1,"x":2}}]', "a VARIANT"),
        ("[1e400]", "a VARIANT"),
    ],
)
def test_what_a_nested_value_cannot_hold_is_rescued(read, value, hint):
    options = {"schemaHints": hint} if hint else {}
    clean = value.replace(',"x":2', "").replace(',"X":2', "").replace("400", "300")
    table = read(f'{{"a":{value}}}\n{{"a":{clean}}}\n', "a.json", **options)
    assert table.rows[0][1].startswith(f'{{"a":{value},')
    assert table.rows[1][1] is None


@pytest.mark.parametrize("packer", [bz2, lzma])
def test_a_damaged_later_stream_is_not_taken_for_the_end(read, packer):
    first, second = packer.compress(b"n\n1\n"), packer.compress(b"2\n")
    assert read(first + second + bytes(4)).rows == [(1, None), (2, None)]
    for damaged in (second[:12] + bytes(4) + second[16:], second[:-5]):
        with pytest.raises(FreshnessError, match="damaged or cut short"):
            read(first + damaged)


@pytest.mark.parametrize(
    ("count", "template", "complaint"),
    [
        (100_000, "{}", "it has 100,000 columns"),
        (100_000, '{{"s":[{}]}}', "10,000 different keys"),
        (2_001, '{{"s":{}}}', "2,001 fields in one struct"),
    ],
)
def test_a_wide_object_is_refused_at_any_depth(read, count, template, complaint):
    record = json.dumps({f"k{n}": n for n in range(count)})
    with pytest.raises(FreshnessError, match=complaint):
        read(template.format(record), "a.json")


def test_a_stray_cell_far_from_the_table_is_refused(read):
    with pytest.raises(FreshnessError, match="row 1,048,576 and column 16,384"):
        read(workbook(["a", "b"], [1, 2], XFD1048576="x"), "a.xlsx")
