"""What a refresh came to, as a result for the event log and for those who are notified."""

import logging
import os
import time
from dataclasses import replace

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.database import HistoryUnavailable
from freshness_assets.history.entries import RefreshResult
from freshness_assets.history.log import History
from freshness_assets.notifications.dataset_notices import notify
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.dataset import Refreshed
from freshness_assets.storage.location import StorageError
from freshness_assets.tables.errors import CommitConflict

_log = logging.getLogger("freshness_assets")


def log_refresh(graph: Graph, name: TableName, result: RefreshResult) -> None:
    """Put a result in the event log, and notify of a failure unless it repeats the last one."""
    history, repeated = History.of(graph.settings), False
    try:
        if result.outcome == "failed":
            earlier = history.entries(RefreshResult, result.subject, limit=1)
            repeated = bool(earlier) and earlier[0].reason == result.reason
        history.put(result)
    except HistoryUnavailable as error:
        _log.warning("The refresh of %s is not in the event log. %s", name, error)
    if result.outcome == "failed" and not repeated:
        notify(graph, name, "refresh_failed", result.reason)


def as_succeeded(result: RefreshResult, done: Refreshed) -> RefreshResult:
    record, write = done.record, done.write
    result = replace(
        result,
        outcome="unchanged",
        seconds=-done.startup_seconds,  # The caller adds all the time that has passed.
        reason="no source has changed",
        expectations=record.checked.counts,
        row_count=done.table.row_count,
        version=done.table.version,
        data_version=f"{done.table.id}:{record.data_version}",
    )
    if write is None:
        return result
    return replace(
        result,
        outcome="refreshed" if record.data_version == record.version else "unchanged",
        strategy=write.strategy,
        reason=write.reason,
        rows_added=write.rows_added,
        rows_removed=write.rows_removed,
        lag_seconds=max(time.time() - done.origin, 0) if done.origin else 0,
    )


def as_failed(result: RefreshResult, error: Exception) -> RefreshResult:
    if isinstance(error, FreshnessError):
        return replace(
            result,
            reason=str(error),
            exit_status=error.exit_status,
            expectations=getattr(error, "counts", ()),
            retryable=isinstance(error, StorageError | CommitConflict),
            breaks_readers=getattr(error, "breaks_readers", False),
        )
    if os.environ.get("FRESHNESS_DEBUG"):
        raise error
    reason = (
        f"Unexpected {type(error).__name__}: {error}\n"
        "  The table is as it was. Set FRESHNESS_DEBUG=1 to see the traceback, and report it."
    )
    return replace(result, reason=reason, exit_status=1, retryable=isinstance(error, OSError))
