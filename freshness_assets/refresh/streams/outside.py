"""Other writers' changes to a table whose flows take back rows that they wrote earlier."""

from dataclasses import replace

from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.appended import StreamStopped
from freshness_assets.refresh.streams.state import StreamState
from freshness_assets.refresh.streams.target import kept_table
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.timeline import Timeline

_ONLY_REMOVE_ROWS = ("DELETE", "TRUNCATE")


def noting_outside_writes(attempt: RefreshAttempt, state: StreamState) -> StreamState:
    """The state for the next commit. Raises if a restore has set the rows back behind it."""
    table = kept_table(attempt)
    if table is None or state.version is None or not state.takes_rows_back:
        return replace(state, version=attempt.target.version + 1 if attempt.target else 0)
    try:
        commits = [c for c in Timeline(table).since(state.version) or () if c.changes_data]
        if commits and set(table.at(state.version).files) == set(table.files):
            commits = []
    except HistoryLost:
        return replace(state, version=table.version + 1, altered=True)
    for commit in commits:
        if commit.operation == "RESTORE":
            raise StreamStopped(
                f"{table.name} is stopped: it was restored in version {commit.version}, and what "
                "it keeps of earlier batches was not.\n"
                f"Restore it to version {state.version}, take both back with `freshness rewind "
                f"{table.name} --to VERSION`, or start again with "
                f"`freshness refresh --full {table.name}`.",
                attempt.dataset.origin,
            )
    altered = state.altered or any(c.operation not in _ONLY_REMOVE_ROWS for c in commits)
    return replace(state, version=table.version + 1, altered=altered)
