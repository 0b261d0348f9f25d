"""Other writers' changes to the rows of a streaming table."""

from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.record import APP_ID
from freshness_assets.refresh.streams.appended import StreamStopped
from freshness_assets.refresh.streams.state import StreamState
from freshness_assets.refresh.streams.target import kept_table
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.snapshot import Commit, Snapshot
from freshness_assets.tables.timeline import Timeline, is_rewind

_ONLY_REMOVE_ROWS = ("DELETE", "TRUNCATE")


def noting_outside_writes(attempt: RefreshAttempt, state: StreamState) -> StreamState:
    """The state for the next commit. Raises if a restore has set the rows back behind it."""
    table = kept_table(attempt)
    if table is None or state.version is None:
        return replace(state, version=attempt.target.version + 1 if attempt.target else 0)
    try:
        commits = [c for c in Timeline(table).since(state.version) or () if c.changes_data]
        if commits and set(table.at(state.version).files) == set(table.files):
            commits = []
    except HistoryLost:
        return replace(state, version=table.version + 1, altered=True)
    for commit in commits:
        if commit.operation == "RESTORE" and state.takes_rows_back:
            raise StreamStopped(
                f"{table.name} is stopped: it was restored in version {commit.version}, and what "
                "it keeps of earlier batches was not.\n"
                f"Restore it to version {state.version}, take both back with `freshness rewind "
                f"{table.name} --to VERSION`, or start again with "
                f"`freshness refresh --full {table.name}`.",
                attempt.dataset.origin,
            )
    altered = state.altered or any(map(_writes_other_rows, commits))
    return replace(state, version=table.version + 1, altered=altered)


def outside_write(table: Snapshot, state: StreamState) -> str | None:
    """A phrase for the latest statement that gave the table rows which none of its flows made."""
    with suppress(HistoryLost):
        commits = takewhile(lambda c: c.version > state.began, Timeline(table).newest_first())
        if commit := next(filter(_writes_other_rows, commits), None):
            return f"version {commit.version} ({commit.operation}) wrote rows that no flow made"
    return "rows were written to it that no flow made" if state.altered else None


def _writes_other_rows(commit: Commit) -> bool:
    is_ours = APP_ID in commit.transactions or is_rewind(commit)
    return commit.changes_data and not is_ours and commit.operation not in _ONLY_REMOVE_ROWS
