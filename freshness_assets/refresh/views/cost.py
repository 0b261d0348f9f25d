"""The cost model: whether patching a view is cheaper than recomputing it, and why.

Costs are counted in rows scanned, from the logs' statistics.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from freshness_assets.refresh.views.lookup import table_rows
from freshness_assets.refresh.views.rules.source import Source
from freshness_assets.tables.snapshot import Snapshot

# Added and removed rows must be matched against each other before they are of use.
_CHANGED_ROW = 2.5
_WRITTEN_ROW = 3
# Below this, either way is over in moments, and patching spares the views downstream.
_NEGLIGIBLE = 100_000

_MOST_REPLACED = 0.5
_MOST_APPENDED = 0.8
_TOO_FEW_TO_COUNT = 100


@dataclass(frozen=True)
class Choice:
    patch: bool
    reason: str


def choose(sources: Sequence[Source], target: Snapshot) -> Choice:
    """It reads data only where a change is quick to read and may cover most of its table."""
    changed = [source for source in sources if source.changes]
    scanned = sum(table_rows(source.changes.snapshot) for source in sources)
    mixed = [source for source in changed if not source.changes.only_inserts]
    to_match = sum(source.changes.row_count for source in mixed)
    if to_match * _CHANGED_ROW > scanned + table_rows(target) * _WRITTEN_ROW + _NEGLIGIBLE:
        return Choice(False, _too_much_to_read(mixed, to_match, scanned))
    if reason := next(filter(None, map(_mostly_changed, changed)), None):
        return Choice(False, f"{reason}, so a recompute is cheaper")
    return Choice(True, f"{describe(sources)}, where a recompute reads {_rows(scanned)}")


def describe(sources: Sequence[Source]) -> str:
    changes = {source.label: source.changes for source in sources if source.changes}
    parts = [
        f"{_rows(change.row_count)} added to {name}"
        if change.only_inserts
        else f"about {_rows(change.row_count)} of changes to read in {name}"
        for name, change in changes.items()
    ]
    return " and ".join(parts) or "its sources' commits changed no row that it reads"


def _too_much_to_read(mixed: Sequence[Source], to_match: int, scanned: int) -> str:
    largest = max(mixed, key=lambda source: source.changes.row_count)
    reason = (
        f"finding what changed in {largest.label} means comparing {_rows(to_match)}, "
        f"which costs more than a recompute from {_rows(scanned)}"
    )
    if any(change.weight < 0 and not change.unless for change in largest.changes.logged.files):
        return f"{reason}; its writer replaced whole files and left no change feed"
    return reason


def _mostly_changed(source: Source) -> str | None:
    changes, total = source.changes, table_rows(source.changes.snapshot)
    if changes.only_inserts:
        mostly = changes.row_count > max(total * _MOST_APPENDED, 10 * _TOO_FEW_TO_COUNT)
        return f"{changes.row_count:,} of the {_rows(total)} of {source.label} are new" * mostly
    if changes.row_count <= max(total * _MOST_REPLACED, _TOO_FEW_TO_COUNT):
        return None
    net = source.settled
    before = total - net.rows_added + net.rows_removed
    mostly = net.rows_removed > max(before * _MOST_REPLACED, _TOO_FEW_TO_COUNT)
    return f"{net.rows_removed:,} of the {_rows(before)} of {source.label} changed" * mostly


def _rows(count: int) -> str:
    return f"{count:,} row" + "s" * (count != 1)
