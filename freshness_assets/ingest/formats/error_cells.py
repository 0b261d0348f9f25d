"""The cells of a sheet that hold an error such as #DIV/0!, which calamine gives as empty."""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from freshness_assets.ingest.formats.xlsx_parts import part_names
from freshness_assets.ingest.scans import Malformed

Errors = Iterator[tuple[int, int, str]]
"""The row and the column, from 0, and the text of each error."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d{3}")
# The types of an .xlsb file's records: a row, an error, a formula's error, and a sheet.
_ROW, _ERROR, _FORMULA_ERROR, _SHEET = 0, 3, 11, 156


def error_cells(content: IO[bytes], sheet: str) -> Errors:
    """The kind of workbook is told by its content, as calamine tells it."""
    if not zipfile.is_zipfile(content):
        content.seek(0)
        return _in_xls(content.read(), sheet)
    archive = zipfile.ZipFile(content)
    if "content.xml" in archive.namelist():
        return _in_ods(archive, sheet)
    if "xl/workbook.bin" in archive.namelist():
        return _in_xlsb(archive, sheet)
    return _in_xlsx(content, sheet)


def _in_xlsx(content: IO[bytes], sheet: str) -> Errors:
    import openpyxl

    cells = openpyxl.load_workbook(content, read_only=True, data_only=True)[sheet]
    cells.reset_dimensions()
    for row in cells.iter_rows():
        yield from ((c.row - 1, c.column - 1, str(c.value)) for c in row if c.data_type == "e")


def _in_xls(content: bytes, sheet: str) -> Errors:
    import xlrd

    options = {"on_demand": True, "ragged_rows": True, "ignore_workbook_corruption": True}
    try:
        book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), **options)
        cells = book.sheet_by_name(sheet)
    except Exception as error:  # xlrd raises whatever a damaged record leads to.
        raise Malformed(f"it is not a whole Excel workbook ({error}).") from error
    for row in range(cells.nrows):
        for column, kind in enumerate(cells.row_types(row)):
            if kind == xlrd.XL_CELL_ERROR:
                yield row, column, _error_text(cells.cell_value(row, column))


def _in_ods(archive: zipfile.ZipFile, sheet: str) -> Errors:
    from lxml import etree

    row, current = 0, None
    with archive.open("content.xml") as part:
        tags = f"{_TABLE}table", f"{_TABLE}table-row"
        walk = etree.iterparse(
            part, ("start", "end"), tag=tags, resolve_entities=False, recover=True
        )
        for event, element in walk:
            if element.tag == tags[0]:
                row, current = 0, element.get(f"{_TABLE}name")
            elif event == "end":
                rows = range(row, row := row + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
                for column, text in _in_ods_row(element) if current == sheet else ():
                    yield from ((each, column, text) for each in rows)
                element.clear()


def _in_ods_row(row: Any) -> Iterator[tuple[int, str]]:
    """LibreOffice and Excel give an error a type. OpenOffice gives its formula the number 0."""
    end = 0
    for cell in row.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
        start, end = end, end + int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        types = [value for key, value in cell.items() if key.endswith("}value-type")]
        if "error" in types or (cell.get(f"{_TABLE}formula") and "string" not in types):
            text = "".join(text for line in cell.iterchildren("{*}p") for text in line.itertext())
            if "error" in types or _ODS_ERROR.fullmatch(text):
                yield from ((column, text or "#ERROR!") for column in range(start, end))


def _in_xlsb(archive: zipfile.ZipFile, sheet: str) -> Errors:
    files = part_names(archive, "xl/_rels/workbook.bin.rels")
    links = (
        _sheet_link(r) for kind, r in _records(archive.read("xl/workbook.bin")) if kind == _SHEET
    )
    file = next(files[link] for link, name in links if name == sheet)
    part = next(name for name in archive.namelist() if name.endswith(f"/{file}"))
    row = 0
    for kind, record in _records(archive.read(part)):
        if kind == _ROW:
            (row,) = struct.unpack_from("<I", record)
        elif kind in (_ERROR, _FORMULA_ERROR):
            column, code = struct.unpack_from("<I4xB", record)
            yield row, column, _error_text(code)


def _sheet_link(record: bytes) -> tuple[str, str]:
    """The id of a sheet's part, and its name. Each is a count, then that many UTF-16 units."""
    end = 12 + 2 * int.from_bytes(record[8:12], "little", signed=True)
    end = max(end, 12)
    return record[12:end].decode("utf-16-le"), record[end + 4 :].decode("utf-16-le", "replace")


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    """Each starts with its type and its length, at seven bits to a byte."""
    at = 0

    def number() -> int:
        nonlocal at
        found = 0
        for shift, byte in enumerate(part[at : at + 4]):
            at, found = at + 1, found | (byte & 0x7F) << 7 * shift
            if byte < 0x80:
                break
        return found

    while at < len(part):
        kind, length = number(), number()
        yield kind, part[at : at + length]
        at += length


def _error_text(code: int) -> str:
    from xlrd import error_text_from_code

    return str(error_text_from_code.get(code, "#ERROR!"))
