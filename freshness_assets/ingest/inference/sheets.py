"""Tells the sheet that holds a workbook's table from its notes and its cover."""

import re
from collections.abc import Iterable, Sequence

from freshness_assets.ingest.inference.cells import Row, is_value, used
from freshness_assets.ingest.inference.headers import HEAD_ROWS, matches
from freshness_assets.ingest.inference.titles import MOST_TITLE_ROWS
from freshness_assets.ingest.scans import Malformed

_COVER_NAME = re.compile(r"cover|title|about|info|read ?me|meta|notes", re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")
_FEWEST_MEASURES = 3


def table_sheet(sheets: Iterable[tuple[str, list[Row]]], expected: Sequence[str]) -> list[Row]:
    """The rows of the first sheet that holds a table, or else of the first that holds anything.

    A sheet that could be a table or a cover is taken only if no later one has another table.
    """
    fallback: list[Row] = []
    doubtful: tuple[str, list[Row]] | None = None
    for name, rows in sheets:
        fallback = fallback or rows
        if not _holds_table(rows[:HEAD_ROWS], expected):
            continue
        pairs = [] if expected else _labelled_values(rows)
        if pairs and all(label.endswith(":") for label, _ in pairs):
            continue
        if doubtful is None:
            if not pairs or (_has_measures(pairs) and not _COVER_NAME.search(name)):
                return rows
            doubtful = name, rows
        elif _labelled_values(doubtful[1])[0] not in map(_filled, rows[:MOST_TITLE_ROWS]):
            first, second = (sheet.replace("'", "\\'") for sheet in (doubtful[0], name))
            raise Malformed(
                f'its sheet "{doubtful[0]}" could be the table, or a cover before "{name}".\n'
                f"Say which to read with dataAddress => '{first}' or '{second}'."
            )
    return doubtful[1] if doubtful else fallback


def _holds_table(rows: Sequence[Row], expected: Sequence[str]) -> bool:
    if expected:
        return any(2 * matches(row, expected) > len(expected) for row in rows)
    if any(sum(map(bool, row)) > 1 for row in rows):
        return True
    cells = [cell for row in rows for cell in row if cell]
    is_prose = 2 * sum(len(cell.split()) > 2 for cell in cells) >= len(cells)
    return len(cells) > 1 and (not is_prose or all(map(is_value, cells[1:])))


def _labelled_values(rows: Sequence[Row]) -> list[tuple[str, ...]]:
    """The rows of two cells, if the sheet could be a short list of labels with their values."""
    pairs: list[tuple[str, ...]] = []
    for row in map(_filled, rows):
        pairs += [row] if len(row) == 2 else []
        if len(row) > 2 or len(pairs) > MOST_TITLE_ROWS:
            return []
    labels = {label for label, _ in pairs if not is_value(label)}
    return pairs if len(labels) == len(pairs) else []


def _has_measures(pairs: Sequence[tuple[str, ...]]) -> bool:
    """Whether several numbers, or several dates, stand below a name. A cover's values are mixed."""
    values = [value for _, value in pairs[1:]]
    kinds = {bool(_NUMBER.fullmatch(value)) for value in values}
    return len(values) >= _FEWEST_MEASURES and all(map(is_value, values)) and len(kinds) == 1


def _filled(row: Row) -> tuple[str, ...]:
    return tuple(row[column].strip() for column in sorted(used(row)))
