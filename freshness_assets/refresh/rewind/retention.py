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
    expiry, oldest, records = datetime.now(UTC) - retention, table.version, []
    for commit in table.history():
        oldest = commit.version
        if is_rewind(commit):
            with suppress(RecordLost):
                records.append(record_of(table, commit))
        if commit.timestamp <= expiry and (commit.removed or commit.moved_out):
            break
    with suppress(RecordLost, HistoryLost):
        records.append(read_record(table.at(oldest)))
    return list(filter(None, records))
