"""Tells a title above a table's header from rows that could be the table's own."""

import re
from collections import Counter
from collections.abc import Sequence

from freshness_assets.ingest.inference.cells import (
    Row,
    holds_values,
    is_blank,
    is_value,
    listed,
    used,
)
from freshness_assets.ingest.scans import Malformed

MOST_TITLE_ROWS = 30

_NO_VALUE = re.compile(r"\s*(#.*|n/?a|nan|null|none|unknown|missing|\W+)\s*", re.IGNORECASE)
_YEAR = re.compile(r"\s*(19|20)\d\d\s*")


def looks_like_header(row: Row) -> bool:
    words = [cell for cell in row if cell.strip() and not is_value(cell)]
    years = [cell for cell in row if _YEAR.fullmatch(cell)]
    return bool(words) and 2 * len(words + years) > len(used(row))


def header_position(rows: Sequence[Row], skipped: int, spaced: bool) -> int:
    """Where the header is among a file's first rows, of which `rows[0]` is not blank.

    It is the first row, unless all that stands above a later one is plainly a title. If either
    could be the header, the file is refused. `skipped` blank lines came before `rows`, and `spaced`
    says that a space followed each separator, as one follows a comma in a sentence.
    """
    verdicts = {
        index: _is_header(rows, index, spaced)
        for index in range(1, min(len(rows) - 1, MOST_TITLE_ROWS))
        if looks_like_header(rows[index])
    }
    if not verdicts and len(rows) > 1 and _is_header_alone(rows):
        return len(rows) - 1
    candidates = [index for index, verdict in verdicts.items() if verdict is not False]
    if not candidates:
        return 0
    index = next((i for i in candidates if verdicts[i] and _typed_columns(rows, i)), candidates[0])
    if verdicts[index]:
        return index
    raise Malformed(
        f'its header could be "{listed(rows[0])}", or "{listed(rows[index])}" below a title.\n'
        f"Set header => true for the first, or skipRows => {skipped + index} for the second."
    )


def could_be_title(rows: Sequence[Row], index: int) -> bool:
    """Whether the rows above one that holds the expected names are unlike rows of its table."""
    header, apart = rows[index], is_blank(rows[index - 1])
    above = [row for row in rows[:index] if not is_blank(row)]
    return not _holds_data(above) and all(
        len(used(row)) < len(used(header)) or _is_prose(row) or (apart and len(used(row)) <= 2)
        for row in above
    )


def _is_header(rows: Sequence[Row], index: int, spaced: bool) -> bool | None:
    """Whether a row of words is the header below a title. None if it may be, or may be data."""
    row, apart = rows[index], any(map(is_blank, rows[1:index]))
    above = [other for other in rows[:index] if not is_blank(other)]
    below = [other for other in rows[index + 1 :] if not is_blank(other)]
    if not below or not _spans(row, below) or any(map(_is_measure, row)):
        return False
    typed = _typed_columns(rows, index)
    wide = [o for o in above if len(used(o)) >= len(used(row)) or _spans(o, below)]
    if wide:
        if not (typed and is_blank(rows[index - 1])) or any(len(used(o)) > 2 for o in wide):
            return False
        if all(map(_is_prose, wide)) and not spaced and not _holds_data(above):
            return True
        return None if len(above) < 3 and not _holds_data(above) else False
    narrower = len(above[0]) < len(row)
    if not (apart or narrower):
        return _is_below_padded_title(above, row, below, typed)
    if _holds_data(above):
        return None if typed else False
    if not apart and len(used(above[0])) > 1 and not _is_prose(above[0]):
        return None if typed else False
    if any(len(used(o)) > 1 and len(o) >= len(row) and not _is_prose(o) for o in above[1:]):
        # It may be a header with gaps, or group names.
        return True if typed > 1 else None
    if len(used(above[0])) > 1 and not (narrower or typed or _is_prose(above[0])):
        return None
    if typed or all(map(_is_remark, above)):
        return True
    if 2 * sum(len(other) == 1 for other in below) >= len(below):
        return False
    return True if apart and not (spaced and narrower) else None


def _is_below_padded_title(
    above: Sequence[Row], row: Row, below: Sequence[Row], typed: int
) -> bool | None:
    """A spreadsheet pads a title to the table's width, and so it is like a header with gaps."""
    first_column = min(min(used(other)) for other in (row, *below))
    if not typed or _holds_data(above):
        return False
    if first_column not in used(above[0]):
        return None if typed > 1 and len(used(above[0])) < len(used(row)) - 1 else False
    if all(len(used(other)) == 1 or _is_remark(other) for other in above):
        return True
    return True if typed > 1 and len(used(above[0])) < len(used(row)) - 1 else None


def _is_header_alone(rows: Sequence[Row]) -> bool:
    """An export without rows: a title, a gap and a wider header."""
    *above, last = rows
    narrower = all(len(used(row)) < len(used(last)) for row in above)
    return is_blank(above[-1]) and narrower and looks_like_header(last) and not _is_prose(last)


def _spans(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row names the columns below it, as a line of a longer title does not."""
    width = Counter(len(used(other)) for other in reversed(below)).most_common(1)[0][0]
    has_gaps = len(row) >= width and 2 * len(used(row)) > width and not _is_prose(row)
    return len(used(row)) >= width or has_gaps


def _typed_columns(rows: Sequence[Row], index: int) -> int:
    """How many of a row's cells are distinct words above nothing but numbers or dates."""
    row, below = rows[index], rows[index + 1 : index + 21]
    cells = [row[column] for column in used(row)]
    if len(set(cells)) < len(cells) or any(map(_is_measure, cells)):
        return 0
    words = (i for i in used(row) if not _NO_VALUE.fullmatch(row[i]) and not is_value(row[i]))
    return sum(holds_values(below, column) for column in words)


def _is_measure(cell: str) -> bool:
    """Whether a cell is a number or date that no column would be named, as one may be a year."""
    return is_value(cell) and not _YEAR.fullmatch(cell)


def _holds_data(rows: Sequence[Row]) -> bool:
    """One label with its value, or one date, is usual in a title. More of them is a table."""
    with_values = [row for row in rows if any(map(is_value, row)) and not _is_prose(row)]
    return len(with_values) > 1 or any(
        len(used(row)) > 2 or (is_value(row[min(used(row))]) and len(used(row)) > 1)
        for row in with_values
    )


def _is_remark(row: Row) -> bool:
    first = row[min(used(row))].strip()
    return first.startswith("#") or first.endswith(":") or ": " in first


def _is_prose(row: Row) -> bool:
    """A remark, or a sentence that was split at its commas."""
    rest = [row[column] for column in sorted(used(row))[1:]]
    return _is_remark(row) or (bool(rest) and all(cell.startswith(" ") for cell in rest))
