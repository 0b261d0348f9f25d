"""What an .xlsx file holds that calamine does not tell: checksums, extents, missing values."""

import html
import re
import zipfile
from typing import IO, Any, NamedTuple

_BLOCK_BYTES = 1 << 20
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_UNCOMPUTED = re.compile(
    rb'<c r="([A-Z]{1,3})(\d+)"(?![^>]*t="str")[^>]*><f\b[^>]*>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>'
)
_LONGEST_CELL = 10_000
_ERROR_TYPE = b't="e"'


class SheetSurvey(NamedTuple):
    """Rows and columns count from A1 to the last cell that is not empty."""

    rows: int
    columns: int
    has_errors: bool
    formulas: set[tuple[int, int, str]]
    """The row and the column, from 0, and the text of each that was saved without its value."""


def survey_sheets(content: IO[bytes]) -> dict[str, SheetSurvey]:
    """By the name of the sheet. Empty for other kinds of workbook. Raises for a wrong checksum."""
    surveys = {}
    if zipfile.is_zipfile(content):
        archive = zipfile.ZipFile(content)
        sheets = _sheet_names(archive)
        for part in archive.namelist():
            try:
                with archive.open(part) as opened:
                    survey = _survey(opened)
            except zipfile.BadZipFile as error:
                raise zipfile.BadZipFile(f"the checksum of {part} is wrong") from error
            if name := sheets.get(part.rpartition("/")[2]):
                surveys[name] = survey
    content.seek(0)
    return surveys


def column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def part_names(archive: zipfile.ZipFile, links: str) -> dict[str, str]:
    """The file name of each part that the part `links` lists, by its id."""
    found = _parsed(archive, links)
    return {link.get("Id"): link.get("Target", "").rpartition("/")[2] for link in found}


def _parsed(archive: zipfile.ZipFile, part: str) -> Any:
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, recover=True)
    return etree.fromstring(archive.read(part), parser)


def _sheet_names(archive: zipfile.ZipFile) -> dict[str, str]:
    """By the file name of each sheet's part."""
    from lxml import etree

    try:
        book = _parsed(archive, "xl/workbook.xml")
        files = part_names(archive, "xl/_rels/workbook.xml.rels")
        return {
            files[link]: sheet.get("name", "")
            for sheet in book.iter("{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
    except (KeyError, TypeError, AttributeError, etree.XMLSyntaxError):
        return {}


def _survey(part: IO[bytes]) -> SheetSurvey:
    rows, letters, has_errors, rest = 0, set[bytes](), False, b""
    formulas = set()
    while block := part.read(_BLOCK_BYTES):
        text = rest + block
        if cells := _FILLED_CELL.findall(text):
            columns, numbers = zip(*cells, strict=True)
            letters.update(columns)
            rows = max(rows, *map(int, set(numbers)))
        for column, row, formula in _UNCOMPUTED.findall(text) if b"</f>" in text else ():
            written = "=" + html.unescape(formula.decode(errors="replace"))
            formulas.add((int(row) - 1, column_number(column.decode()) - 1, written))
        has_errors, rest = has_errors or _ERROR_TYPE in text, text[-_LONGEST_CELL:]
    width = max((column_number(each.decode()) for each in letters), default=0)
    return SheetSurvey(rows, width, has_errors, formulas)
