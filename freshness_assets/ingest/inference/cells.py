"""What can be said of a row of text cells by looking at it."""

import re
from collections.abc import Sequence

Row = Sequence[str]

_VALUE = re.compile(r"\s*[-+]?\d[\d\s.,:/TZeE+-]*")


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def used(row: Row) -> set[int]:
    """The positions of the cells that hold something."""
    return {index for index, cell in enumerate(row) if cell.strip()}


def is_value(cell: str) -> bool:
    """Whether a cell is a number, date or time rather than words."""
    return bool(_VALUE.fullmatch(cell))


def holds_values(rows: Sequence[Row], column: int) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column].strip()]
    return bool(cells) and all(map(is_value, cells))


def listed(cells: Row) -> str:
    """The first cells, for a message."""
    filled = [cell.strip()[:40] for cell in cells if cell.strip()]
    return ", ".join(filled[:6]) + ", …" * (len(filled) > 6)
