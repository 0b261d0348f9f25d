"""Notices that a DROP ROW expectation let no row of a batch through, which fails no refresh."""

from freshness_assets.definitions.datasets import Kind
from freshness_assets.history.entries import ExpectationCount
from freshness_assets.refresh.attempt import RefreshAttempt, Write


def dropped_batch(attempt: RefreshAttempt, write: Write) -> str:
    """The `Record.dropped_batch` after `write`. An empty batch leaves it as it was.

    A streaming table's counts are its last batch's. A view's cover its whole result, so its batch
    is what they gained.
    """
    record, is_view = attempt.record, attempt.dataset.kind is Kind.MATERIALIZED_VIEW
    standing = record.dropped_batch if record else ""
    if write.strategy == "none":
        return standing
    earlier = {count.name: count for count in record.checked.counts} if record and is_view else {}
    counts = [count for count in write.checked.counts if count.action == "drop"]
    patched, rows_passed = is_view and write.strategy != "full", not counts
    for count in counts:
        before = earlier.get(count.name, ExpectationCount(count.name, count.action, 0, 0))
        dropped, passed = count.failed - before.failed, count.passed - before.passed
        some_passed = write.rows_added > 0 if patched else bool(passed and count.passed)
        if dropped > 0 and not some_passed:
            rows = "the one row" if dropped == 1 else f"all {dropped:,} rows"
            return f"The expectation {count.name} dropped {rows} of a batch."
        rows_passed |= some_passed or dropped < 0
    return "" if rows_passed else standing
