"""An error in a spreadsheet's cell is NULL and is rescued, in every kind of workbook.

Each holds the same table, away from A1. The .xls file was written with xlwt.
"""

import io
import json
import struct
import zipfile
from pathlib import Path

import pytest

from tests.ingest.test_damage_and_limits import workbook

ROWS = [["id", "share"], [1, 0.5], [2, "#DIV/0!"], ["#REF!", "#N/A"]]
CODES = {"#DIV/0!": 7, "#REF!": 23, "#N/A": 42}
ODF = "urn:oasis:names:tc:opendocument:xmlns"
LIBREOFFICE = 'office:value-type="string" office:string-value="" calcext:value-type="error"'
OPENOFFICE = 'office:value-type="float" office:value="0"'


def zipped(parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def ods(error):
    def cell(value):
        kind = f'office:value-type="float" office:value="{value}"'
        if value in CODES:
            kind = f'table:formula="of:=1/0" {error}'
        elif isinstance(value, str):
            kind = 'office:value-type="string"'
        return f"<table:table-cell {kind}><text:p>{value}</text:p></table:table-cell>"

    empty = '<table:table-cell table:number-columns-repeated="2"/>'
    above = f'<table:table-row table:number-rows-repeated="3">{empty}</table:table-row>'
    rows = (f"<table:table-row>{empty}{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    spaces = " ".join(f'xmlns:{n}="{ODF}:{n}:1.0"' for n in ("office", "table", "text", "calcext"))
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="Shares">{above}{"".join(rows)}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped(
        {"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content}
    )


def xlsb():
    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128])
            + bytes([len(body)])
            + body
        )

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(column, value):
        place = struct.pack("<II", column, 0)
        if value in CODES:
            return record(3 if column == 1 else 11, place + bytes([CODES[value]]) + bytes(10))
        is_text = isinstance(value, str)
        return (
            record(6, place + text(value))
            if is_text
            else record(5, place + struct.pack("<d", value))
        )

    rows = b"".join(
        record(0, struct.pack("<I", n) + bytes(13)) + cell(1, row[0]) + cell(2, row[1])
        for n, row in enumerate(ROWS, 1)
    )
    extent = record(148, struct.pack("<4I", 1, 4, 1, 2))
    sheet = record(156, bytes(8) + text("rId1") + text("Shares"))
    link = '<Relationship Id="rId1" Type="worksheet" Target="worksheets/sheet1.bin"/>'
    return zipped(
        {
            "xl/workbook.bin": record(131) + record(143) + sheet + record(144) + record(132),
            "xl/_rels/workbook.bin.rels": f"<Relationships>{link}</Relationships>",
            "xl/worksheets/sheet1.bin": record(129) + extent + record(145) + rows + record(146),
        }
    )


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.xlsx", lambda: workbook([], *([None, *row] for row in ROWS))),
        ("a.xlsb", xlsb),
        ("a.xls", Path(__file__).with_name("error-cells.xls").read_bytes),
        ("libreoffice.ods", lambda: ods(LIBREOFFICE)),
        ("openoffice.ods", lambda: ods(OPENOFFICE)),
        ("excel.ods", lambda: ods('office:value-type="error"')),
    ],
)
def test_an_error_in_a_cell_is_null_and_rescued(read, name, make):
    table = read(make(), name)
    assert [row[:2] for row in table.rows] == [(1, 0.5), (2, None), (None, None)]
    rescued = [json.loads(row[2] or "{}") for row in table.rows]
    errors = [(each.get("id"), each.get("share")) for each in rescued]
    assert errors == [(None, None), (None, "#DIV/0!"), ("#REF!", "#N/A")]
