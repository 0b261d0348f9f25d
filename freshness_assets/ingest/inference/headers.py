"""Finding the table in the rows of a CSV file or sheet: past titles, to the header and the data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from freshness_assets.ingest.inference.cells import Row, holds_values, is_blank, listed, used
from freshness_assets.ingest.inference.titles import (
    MOST_TITLE_ROWS,
    could_be_title,
    header_position,
)
from freshness_assets.ingest.scans import Malformed, ReadContext

HEAD_ROWS = 100


@dataclass(frozen=True)
class DetectedTable:
    """A column without a name in the header is named ""."""

    names: tuple[str, ...]
    header: tuple[str, ...]
    """The header as it is written; empty if there is none."""
    start: int
    """The position of the first row that may hold data."""
    skips_repeats: bool = False
    """A later row equal to the header is no data, as its words stand in a column of numbers."""


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Equal for names that differ only in padding, letter case or how accents are stored."""
    return unicodedata.normalize("NFC", name.strip()).lower()


def find_table(
    rows: Sequence[Row], context: ReadContext, spaced: bool = False, skipped: int = 0
) -> DetectedTable | None:
    """`rows` are the first of a file, after any that `skipRows` drops. None if all are blank.

    `spaced` says that a space followed each separator, and `skipped` counts earlier blank lines.
    """
    first = next((index for index, row in enumerate(rows) if not is_blank(row)), None)
    if first is None:
        return None
    options, rows = context.options, rows[first:]
    width = max(map(len, rows))
    context.require_few_columns(width)
    at = _header_position(rows, context, spaced, skipped + first)
    if at is None:
        declared = context.expected if options.schema else [f"_c{i}" for i in range(width)]
        return DetectedTable((*declared, *[""] * (width - len(declared))), (), 0)
    header = rows[at]
    data = [row for row in rows[at + 1 :] if list(row) != list(header)]
    skips = options.header is None and any(holds_values(data, i) for i in used(header))
    return DetectedTable(_names(header, data, context), tuple(header), first + at + 1, skips)


def matches(row: Row, expected: Sequence[str]) -> int:
    """How many of the expected names the row holds."""
    return len({_loose_key(cell) for cell in row} & set(map(_loose_key, expected)))


def _header_position(
    rows: Sequence[Row], context: ReadContext, spaced: bool, skipped: int
) -> int | None:
    """None if there is no header. Where an option places it, nothing is guessed.

    A first row with none of the columns that a stream has learnt is no header, whatever the option.
    """
    options = context.options
    is_foreign = context.expected and not options.schema and not matches(rows[0], context.expected)
    if options.header is not None and not (options.header and is_foreign):
        return 0 if options.header else None
    placed = options.skip_rows is not None
    named = _row_of_expected_names(rows[: 1 if placed else MOST_TITLE_ROWS], context.expected)
    if named is not None and could_be_title(rows, named):
        return named
    if options.schema:
        return None
    return 0 if placed or options.header else header_position(rows, skipped, spaced)


def _row_of_expected_names(rows: Sequence[Row], expected: Sequence[str]) -> int | None:
    best, most = None, 0
    for index, row in enumerate(rows if expected else ()):
        found = matches(row, expected)
        if found > most and 2 * found > min(len(expected), max(len(used(row)), 2)):
            best, most = index, found
        if most == len(expected):
            break
    return best


def _names(header: Row, data: Sequence[Row], context: ReadContext) -> tuple[str, ...]:
    names = [unicodedata.normalize("NFC", cell.strip().lstrip("\ufeff")) for cell in header]
    with_values = set() if all(names) else set().union(*map(used, data))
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
            f"its header ({listed(names)}) has none of the columns {listed(expected)}.\n"
            "Check the file, and the options sep, header, skipRows and fileNamePattern."
        )
    return tuple(match or name for match, name in zip(found, names, strict=True))


@lru_cache(maxsize=4096)
def _loose_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name_key(name))
