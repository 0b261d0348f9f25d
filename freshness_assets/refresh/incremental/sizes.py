"""How many rows a table's files hold, and from what size each way of reading them pays."""

from collections.abc import Iterable, Sequence

from freshness_assets.tables.snapshot import DataFile, Snapshot

FEW_ROWS = 20_000
"""Reading this many rows is quicker than working out which of them are needed."""
SAMPLE_ROWS = 50_000
_FILE_OVERHEAD_ROWS = 2_000


def row_total(files: Iterable[DataFile]) -> int:
    return sum(file.estimated_rows for file in files)


def table_rows(snapshot: Snapshot) -> int:
    known = snapshot.row_count
    return row_total(snapshot.files) if known is None else known


def reading_cost(files: Sequence[DataFile]) -> int:
    """In rows, counting the work of opening each file."""
    return row_total(files) + _FILE_OVERHEAD_ROWS * len(files)


def is_worth_indexing(scanned: Sequence[DataFile], snapshot: Snapshot) -> bool:
    """Whether a lookup that reads these files reads many rows, and much of the table."""
    return row_total(scanned) > max(4 * FEW_ROWS, table_rows(snapshot) // 4)


def scanned_to_a_looked_up_row(is_text: bool) -> int:
    """An index pays only if it gives less than one in this many of a table's rows."""
    return 20 if is_text else 80


def most_to_look_up(rows: int, is_text: bool = True) -> int:
    """Of that many rows. Beyond it, a scan is quicker than an index and takes less memory."""
    return max(rows // scanned_to_a_looked_up_row(is_text), FEW_ROWS)
