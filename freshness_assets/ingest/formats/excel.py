"""Spreadsheets: one sheet's cells as text, which is then read like a CSV file."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import IO

from freshness_assets.ingest.decoding import COMPRESSED_NAME, decompressed
from freshness_assets.ingest.formats.error_cells import Errors, error_cells
from freshness_assets.ingest.formats.tabular import DateCell, ErrorCell, TabularLayout, clean_copy
from freshness_assets.ingest.formats.xlsx_parts import column_number, survey_sheets
from freshness_assets.ingest.inference.cells import Row, is_blank
from freshness_assets.ingest.inference.sheets import table_sheet
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.scans import Malformed, OpenedFile, ReadContext

CELL_LIMIT = 20_000_000

_COMMA_NUMBER = re.compile(
    r"\s*[-+]?(?![1-9]\d{0,2},\d{3}\s*$)(\d[\d.\s]*,\d+|\d{1,3}(\.\d{3}){2,})\s*"
)
_RANGE = re.compile(r"([A-Z]{1,3})(\d+)(?::([A-Z]{1,3})(\d+))?")


def inspect(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    from python_calamine import CalamineError, PasswordError

    location = file.location
    if COMPRESSED_NAME.search(file.name.lower()):
        location = decompressed(location, context.scratch)
    try:
        with location.open() as content:
            rows = _chosen_rows(_Workbook(content), context)
    except PasswordError as error:
        raise Malformed("it is protected by a password.\nSave a copy without one.") from error
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise Malformed(f"it is not a whole Excel workbook ({error}).") from error
    if context.options.decimal_comma:
        rows = [[_with_decimal_comma(cell) for cell in row] for row in rows]
    elif context.options.decimal_comma is None and (mixed := _columns_with_commas(rows)):
        rows = [
            [_with_decimal_comma(c) if n in mixed else c for n, c in enumerate(r)] for r in rows
        ]
    errors = {n for row in rows for n, cell in enumerate(row) if type(cell) is ErrorCell}
    has_format = bool(context.options.date_format or context.options.timestamp_format)
    copy = clean_copy(file, rows, context, None, with_errors=sorted(errors), marks_dates=has_format)
    if copy is None:
        return None
    assert isinstance(copy.layout, TabularLayout)
    return replace(copy, layout=replace(copy.layout, is_workbook=True))


normalize = inspect


class _Fraction(str):
    """The text of a numeric cell, whose point is a decimal point in any locale."""


def _with_decimal_comma(cell: str) -> str:
    return cell.replace(".", ",") if isinstance(cell, _Fraction) else cell


def _columns_with_commas(rows: Sequence[Row]) -> set[int]:
    """Those where a numeric 1.234 stands among texts such as 2,5, and would pass for 1234."""
    cells = ((n, cell) for row in rows for n, cell in enumerate(row))
    unsure = {n for n, cell in cells if type(cell) is _Fraction and cell[-4:-3] == "."}
    return {n for n in unsure if any(_COMMA_NUMBER.fullmatch(row[n]) for row in rows)}


class _Workbook:
    def __init__(self, content: IO[bytes]) -> None:
        from python_calamine import CalamineWorkbook

        self._content, self._surveys = content, survey_sheets(content)
        self._book = CalamineWorkbook.from_filelike(content)
        self.sheet_names = self._book.sheet_names

    def visible_sheets(self) -> Iterator[str]:
        from python_calamine import SheetTypeEnum, SheetVisibleEnum

        for sheet in self._book.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
                yield sheet.name

    def cells(self, name: str) -> list[Row]:
        survey = self._surveys.get(name)
        if survey:
            # Calamine sets memory aside for the empty cells too.
            _require_few_cells(name, survey.rows, survey.columns)
        values = self._book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        rows = [[_text(value) for value in row] for row in values]
        if not survey or survey.has_errors:
            _mark_errors(rows, error_cells(self._content, name), name)
        if survey:
            _mark_errors(rows, iter(survey.formulas), name)
        return [] if all(map(is_blank, rows)) else list(rows)


def _require_few_cells(sheet: str, rows: int, columns: int) -> None:
    if rows * columns > CELL_LIMIT:
        raise Malformed(
            f'its sheet "{sheet}" reaches to row {rows:,} and column {columns:,}, '
            f"and the limit is {CELL_LIMIT:,} cells.\nClear any stray cell, or save it as CSV."
        )


def _mark_errors(rows: list[list[str]], errors: Errors, sheet: str) -> None:
    """An error may lie beyond the last cell that calamine gives, and then the rows grow."""
    width = len(rows[0]) if rows else 0
    for row, column, error in errors:
        if row >= len(rows) or column >= width:
            width = max(width, column + 1)
            _require_few_cells(sheet, max(len(rows), row + 1), width)
            rows += [[] for _ in range(len(rows), row + 1)]
        rows[row] += [""] * (width - len(rows[row]))
        rows[row][column] = ErrorCell.of(error)
    for cells in rows:
        cells += [""] * (width - len(cells))


def _chosen_rows(workbook: _Workbook, context: ReadContext) -> list[Row]:
    """Those at `dataAddress`, or of the first visible sheet that holds a table, not notes."""
    if context.options.data_address:
        return _addressed(workbook, context.options.data_address)
    sheets = ((name, workbook.cells(name)) for name in workbook.visible_sheets())
    return table_sheet(sheets, context.expected)


def _addressed(workbook: _Workbook, address: str) -> list[Row]:
    """`Sheet`, `Sheet!B2`, `'My sheet'!B2:D9`, or a range alone for the first sheet."""
    names = workbook.sheet_names
    sheet, mark, cells = address.rpartition("!")
    if not mark and (address in names or not _RANGE.fullmatch(address)):
        sheet, cells = address, "A1"
    wanted = sheet.strip("'").lower()
    name = next((name for name in names if name.lower() == wanted or not wanted), None)
    corners = _RANGE.fullmatch(cells.upper().replace("$", ""))
    if name is None or corners is None:
        raise Malformed(
            f'it has nothing at dataAddress "{address}".\n'
            f"Write a sheet ({', '.join(names)}), a range or both, as in {names[0]}!A1:D20."
        )
    left, top, right, bottom = corners.groups()
    rows = workbook.cells(name)[max(int(top) - 1, 0) : int(bottom) if bottom else None]
    return [row[column_number(left) - 1 : column_number(right) if right else None] for row in rows]


def _text(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float() if value.is_integer() and abs(value) < 2**63:
            return str(int(value))
        case float():
            return _Fraction(value)
        case datetime():
            return DateCell(value.isoformat(sep=" "))
        case date():
            return DateCell(value)
        case timedelta():
            hours, rest = divmod(abs(value), timedelta(hours=1))
            return f"{'-' * (value < timedelta())}{hours}{str(rest)[1:]}"
    return str(value)
