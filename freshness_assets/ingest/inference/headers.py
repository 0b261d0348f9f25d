"""Finding the table in the rows of a CSV file or sheet: past titles, to the header and the data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from freshness_assets.ingest.scans import Malformed, ReadContext

HEAD_ROWS = 100
_MOST_TITLE_ROWS = 30

Row = Sequence[str]

_VALUE = re.compile(r"\s*[-+]?\d[\d\s.,:/TZeE+-]*")
_NO_VALUE = re.compile(r"\s*(#.*|n/?a|nan|null|none|unknown|\W+)\s*", re.IGNORECASE)
_YEAR = re.compile(r"\s*(19|20)\d\d\s*")
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum|summe|gesamt):?\s*", re.IGNORECASE)
_UNIT = re.compile(r"\s*([(\[][^\d]{1,12}[)\]]|[$€£¥%]|°[CF]|USD|EUR|GBP|[kcm]?[gm]|m?s|kWh)\s*")


@dataclass(frozen=True)
class DetectedTable:
    """A column without a name in the header is named ""."""

    names: tuple[str, ...]
    header: tuple[str, ...]
    """The header as it is written; empty if there is none."""
    start: int
    """The position of the first row that may hold data."""


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Equal for names that differ only in padding, letter case or how accents are stored."""
    return unicodedata.normalize("NFC", name.strip()).lower()


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def find_table(
    rows: Sequence[Row], context: ReadContext, spaced: bool = False
) -> DetectedTable | None:
    """`rows` are the first of a file, after any that `skipRows` drops. None if all are blank.

    `spaced` says that a space followed each separator, as one follows a comma in a sentence.
    """
    filled = [index for index, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        return None
    options = context.options
    named = None if options.header is False else _row_of_expected_names(rows, context.expected)
    if options.header is False or (options.header is None and options.schema and named is None):
        width = max(len(rows[index]) for index in filled)
        declared = context.expected if options.schema else [f"_c{i}" for i in range(width)]
        return DetectedTable((*declared, *[""] * (width - len(declared))), (), 0)
    at = named
    if at is None:
        at = _first_header(rows, filled, spaced) if options.skip_rows is None else filled[0]
    below = [index for index in filled if index > at]
    has_units = len(below) > 1 and _is_units(rows[below[0]], [rows[i] for i in below[1:]])
    names = _names(rows[at], [rows[index] for index in below], context)
    return DetectedTable(names, tuple(rows[at]), (below[0] if has_units else at) + 1)


def looks_like_header(row: Row) -> bool:
    words = [cell for cell in row if cell.strip() and not _is_value(cell)]
    years = [cell for cell in row if _YEAR.fullmatch(cell)]
    return bool(words) and 2 * len(words + years) > len(_used(row))


def matches(row: Row, expected: Sequence[str]) -> int:
    """How many of the expected names the row holds."""
    return len({_loose_key(cell) for cell in row} & set(map(_loose_key, expected)))


def is_total(row: Row, data: Sequence[Row]) -> bool:
    """Whether a table's last row is a totals line, which has a shape that no row of `data` has."""
    used = sorted(_used(row))
    if len(used) < 2 or not _is_labelled_total(row):
        return False
    others = [other for other in data if not is_blank(other) and not _is_labelled_total(other)]
    if not others or not all(_is_value(row[column]) for column in used[1:]):
        return False
    always_filled = set.intersection(*map(_used, others))
    return _holds_values(others, used[0]) or not always_filled.issubset(used)


def _is_labelled_total(row: Row) -> bool:
    return bool(_TOTAL.fullmatch(row[min(_used(row))]))


def _row_of_expected_names(rows: Sequence[Row], expected: Sequence[str]) -> int | None:
    if not expected:
        return None
    best, most = None, 0
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        found = matches(row, expected)
        if found > most and 2 * found > min(len(expected), len(_used(row))):
            best, most = index, found
        if most == len(expected):
            break
    return best


def _first_header(rows: Sequence[Row], filled: Sequence[int], spaced: bool) -> int:
    """The first row, unless it is part of a title and a header comes after."""
    for index in filled[1:_MOST_TITLE_ROWS]:
        if _heads_values(rows, index):
            return index
    if _heads_an_index(rows[filled[0] :]):
        return filled[0]
    width = Counter(len(_used(rows[index])) for index in reversed(filled)).most_common(1)[0][0]
    for index in filled[:_MOST_TITLE_ROWS]:
        if not _is_title(rows, index, width):
            if index == filled[0] or not looks_like_header(rows[index]):
                break
            if spaced and not any(map(is_blank, rows[filled[0] : index])):
                raise Malformed(
                    f'its header could be "{rows[filled[0]][0][:40]}", over one column whose '
                    f'values hold commas, or "{_listed(rows[index])}", below a title.\n'
                    f"Put such values in quotes, or set skipRows => {index - filled[0]}."
                )
            return index
    return filled[0]


def _heads_an_index(rows: Sequence[Row]) -> bool:
    """pandas and R name every column but the first."""
    unnamed = set(range(len(rows[0]))) - _used(rows[0])
    below = rows[1] if len(rows) > 1 else ()
    return unnamed == {0} and len(below) == len(rows[0]) and 0 in _used(below)


def _heads_values(rows: Sequence[Row], index: int) -> bool:
    """Whether a row is words over numbers or dates, and is set off from the rows above it."""
    row, below = rows[index], rows[index + 1 : index + 21]
    used = _used(row)
    if not below or is_blank(below[0]) or any(_is_value(row[column]) for column in used):
        return False
    widest_above = max(len(_used(other)) for other in rows[:index])
    set_off = widest_above < len(used) or (is_blank(rows[index - 1]) and widest_above <= 2)
    covers = len(used) >= len(_used(below[0]))
    words = (column for column in used if not _NO_VALUE.fullmatch(row[column]))
    return set_off and covers and any(_holds_values(below, column) for column in words)


def _is_title(rows: Sequence[Row], index: int, width: int) -> bool:
    """By its shape alone: a note, a label with its value, or the names of groups of columns."""
    row = rows[index]
    used = sorted(_used(row))
    first = row[used[0]].strip()
    apart = any(map(is_blank, rows[index + 1 : index + 6]))
    if len(used) <= 2 and first.endswith(":"):
        return True
    if len(used) == 2 and _is_value(row[used[1]]) and not _is_value(first):
        return apart
    sparse = len(used) < len(row) and width > 3 and 2 * len(used) <= width + 1
    short = len(used) == 1 or (len(used) == 2 and apart and width > 3)
    return len(used) < width and (short or sparse or first.startswith("#"))


def _is_units(row: Row, data: Sequence[Row]) -> bool:
    return all(_UNIT.fullmatch(row[i]) and _holds_values(data, i) for i in _used(row))


def _names(header: Row, data: Sequence[Row], context: ReadContext) -> tuple[str, ...]:
    names = [unicodedata.normalize("NFC", cell.strip().lstrip("\ufeff")) for cell in header]
    with_values = set() if all(names) else set().union(*map(_used, data))
    repeats = Counter(map(name_key, names))
    for index, name in enumerate(names):
        if not name:
            names[index] = f"_c{index}" if index in with_values else ""
        elif repeats[name_key(name)] > 1:
            names[index] = f"{name}{index}"
    if not context.expected or context.options.case_sensitive:
        return tuple(names)
    return _as_expected(names, context)


def _as_expected(names: list[str], context: ReadContext) -> tuple[str, ...]:
    """Match by name. A declared schema renames by position, unless a name says otherwise."""
    expected, written = context.expected, set(map(name_key, names))
    exact = {name_key(name): name for name in expected}
    loose = {_loose_key(name): name for name in expected if name_key(name) not in written}
    found = [exact.get(name_key(name)) or loose.pop(_loose_key(name), None) for name in names]
    count = max((index + 1 for index, name in enumerate(names) if name), default=0)
    in_place = all(match in (None, name) for match, name in zip(found, expected, strict=False))
    if context.options.schema and in_place and count == len(expected):
        return (*expected, *names[count:])
    if not any(found):
        raise Malformed(
            f"its header ({_listed(names)}) has none of the columns {_listed(expected)}.\n"
            "Check the file, and the options sep, header and fileNamePattern."
        )
    return tuple(match or name for match, name in zip(found, names, strict=True))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(name[:40] for name in names[:6]) + ", …" * (len(names) > 6)


@lru_cache(maxsize=4096)
def _loose_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name_key(name))


def _used(row: Row) -> set[int]:
    return {index for index, cell in enumerate(row) if cell.strip()}


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell))


def _holds_values(rows: Sequence[Row], column: int) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column].strip()]
    return bool(cells) and all(map(_is_value, cells))
