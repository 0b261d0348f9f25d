"""The commit records that upkeep must keep, so that a table can go back as far as its data can."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from freshness_assets.refresh.record import Record, RecordLost, read_record, record_of
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.timeline import is_rewind


def records_to_keep(table: Snapshot, retention: timedelta) -> list[Record]:
    """The record of the oldest version that can still be read, and those of later rewinds.

    Any other record since names only their private files, or ones written after the first of them.
    """
    expiry, commits = datetime.now(UTC) - retention, []
    for commit in table.history():
        commits.append(commit)
        if commit.timestamp <= expiry and (commit.removed or commit.moved_out):
            break
    oldest = None
    # Format 1 kept records for less long than the log, so the oldest ones may be gone.
    for commit in reversed(commits):
        with suppress(RecordLost, HistoryLost):
            if commit is commits[-1]:
                oldest = read_record(table.at(commit.version))
            oldest = oldest or record_of(table, commit)
    rewinds = []
    for commit in filter(is_rewind, commits):
        with suppress(RecordLost):
            rewinds.append(record_of(table, commit))
    return list(filter(None, [oldest, *rewinds]))
