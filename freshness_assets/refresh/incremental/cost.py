"""The cost model: whether patching a view is cheaper than recomputing it, and why.

It goes by the view's own measured refreshes. Where those say nothing, costs are counted in rows
scanned, from the logs' statistics.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from freshness_assets.problems import counted
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.rules.inner_join import InnerJoin
from freshness_assets.refresh.incremental.rules.outer_join import OuterJoin
from freshness_assets.refresh.incremental.rules.source import SourceTable
from freshness_assets.refresh.incremental.sizes import row_total, table_rows
from freshness_assets.refresh.incremental.timings import Timings
from freshness_assets.tables.snapshot import DataFile, Snapshot

# Added and removed rows must be matched against each other before they are of use.
_CHANGED_ROW = 2.5
_WRITTEN_ROW = 3
# Below this, either way is over in moments, and patching spares the views downstream.
_NEGLIGIBLE = 100_000

_MOST_REPLACED = 0.5
_MOST_APPENDED = 0.8
_FEW_REPLACED = 100
_FEW_APPENDED = 1000
# Shorter times are mostly chance.
_NEGLIGIBLE_SECONDS = 0.25
# A near tie is chance too. And a recompute makes the views downstream recompute as well.
_LEAD = 1.1
_LEAD_WITH_READERS = 1.5


@dataclass(frozen=True)
class Choice:
    patch: bool
    reason: str


def measured(sources: Sequence[SourceTable], timings: Timings, has_readers: bool) -> Choice | None:
    """None if no patch of a telling size has been timed."""
    changed, scanned = changed_rows(sources), source_rows(sources)
    recompute = timings.recompute_seconds(scanned)
    if recompute is None or scanned < _NEGLIGIBLE:
        return None
    lead = _LEAD_WITH_READERS if has_readers else _LEAD

    def choice(patch: bool, rows: int, seconds: float) -> Choice:
        times = f"a patch for {counted(rows, 'row')} took {seconds:.2f} s, and a recompute takes"
        return Choice(patch, f"{describe(sources)}; {times} about {recompute:.2f} s")

    if (quick := timings.quickest_patch(changed)) and quick[1] < recompute:
        return choice(True, *quick)
    slow = timings.nearest_patch(changed)
    is_slower = slow and slow[1] > max(recompute * lead, _NEGLIGIBLE_SECONDS)
    return choice(False, *slow) if slow and is_slower else None


def changed_rows(sources: Sequence[SourceTable]) -> int:
    return sum(source.changes.row_count for source in sources)


def source_rows(sources: Sequence[SourceTable]) -> int:
    return sum(table_rows(source.changes.snapshot) for source in sources)


def is_mostly_writing(sources: Sequence[SourceTable], written: Iterable[DataFile]) -> bool:
    """Whether a patch wrote so many rows that no index of its sources would save it much."""
    return row_total(written) > max(source_rows(sources) // 2, _NEGLIGIBLE)


def estimated(
    sources: Sequence[SourceTable], roots: Iterable[Operator], target: Snapshot
) -> Choice:
    """It reads data only where a change is quick to find and may reach much of the view."""
    scanned = source_rows(sources)
    budget = scanned + table_rows(target) * _WRITTEN_ROW + _NEGLIGIBLE
    mixed = [source for source in sources if not source.changes.only_inserts]
    to_match = sum(source.changes.row_count for source in mixed)
    if to_match * _CHANGED_ROW > budget:
        return Choice(False, _too_much_to_read(mixed, to_match, scanned))
    for source, reach in (found for root in roots for found in _reaches(root).items()):
        if reason := _too_much_changed(source, reach, scanned, budget):
            return Choice(False, f"{reason}, so a recompute is cheaper")
    if changed_rows(sources) < scanned:
        return Choice(
            True, f"{describe(sources)}, where a recompute reads {counted(scanned, 'row')}"
        )
    if scanned < _NEGLIGIBLE:
        why = "either way takes moments at this size, and a patch spares the views downstream"
    else:
        why = f"a recompute would write all {counted(table_rows(target), 'row')} again"
    return Choice(True, f"{describe(sources)}; {why}")


def describe(sources: Sequence[SourceTable]) -> str:
    changes = {source.label: source.changes for source in sources if source.changes}
    parts = [
        f"{counted(change.row_count, 'row')} added to {name}"
        if change.only_inserts
        else f"about {counted(change.row_count, 'row')} of changes to read in {name}"
        for name, change in changes.items()
    ]
    return " and ".join(parts) or "its sources' commits changed no row that it reads"


def _too_much_to_read(mixed: Sequence[SourceTable], to_match: int, scanned: int) -> str:
    largest = max(mixed, key=lambda source: source.changes.row_count)
    reason = (
        f"finding what changed in {largest.label} means comparing {counted(to_match, 'row')}, "
        f"which costs more than a recompute from {counted(scanned, 'row')}"
    )
    if any(change.weight < 0 and not change.unless for change in largest.changes.logged.files):
        return f"{reason}; its writer replaced whole files and left no change feed"
    return reason


def _reaches(operator: Operator) -> dict[SourceTable, int]:
    """Each source, with the rows that its rows bear on: its own, or those of a join above it."""
    if isinstance(operator, SourceTable):
        return {operator: table_rows(operator.changes.snapshot)}
    below = {source: rows for child in operator.inputs for source, rows in _reaches(child).items()}
    if isinstance(operator, InnerJoin | OuterJoin):
        joined = sum(table_rows(source.changes.snapshot) for source in below)
        return dict.fromkeys(below, min(joined, operator.size))
    return below


def _too_much_changed(source: SourceTable, reach: int, scanned: int, budget: int) -> str | None:
    changes, total = source.changes, table_rows(source.changes.snapshot)
    if changes.only_inserts:
        if changes.row_count <= max(scanned * _MOST_APPENDED, _FEW_APPENDED):
            return None
        return f"{changes.row_count:,} of the {counted(total, 'row')} of {source.label} are new"

    def is_too_many(removed: int, before: int) -> bool:
        share = min(removed / max(before, 1), 1)
        is_most = share * reach > scanned * _MOST_REPLACED and removed > _FEW_REPLACED
        return is_most or 2 * share * reach * _CHANGED_ROW > budget

    if not is_too_many(changes.row_count, total):
        return None
    net = source.settled
    before = total - net.rows_added + net.rows_removed
    if not is_too_many(net.rows_removed, before):
        return None
    return f"{net.rows_removed:,} of the {counted(before, 'row')} of {source.label} changed"
