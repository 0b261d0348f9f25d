"""The rows that were appended to a table since a stream last read it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from freshness_assets.compiler.plan import Scan
from freshness_assets.duck.text import Sql
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.hashes import definition_hash
from freshness_assets.refresh.streams.renamed_columns import renamed_columns
from freshness_assets.tables import scan as table_scan
from freshness_assets.tables.changes import Changes, FileChange, changes_in
from freshness_assets.tables.errors import HistoryLost, MissingFile
from freshness_assets.tables.evolution import RESHAPED, extends
from freshness_assets.tables.snapshot import Commit, Snapshot
from freshness_assets.tables.timeline import Timeline


class StreamStopped(FreshnessError):
    """The stream cannot go on without losing or repeating rows."""


@dataclass(frozen=True)
class Appended:
    rows: Sql
    is_empty: bool
    summary: str
    outlived: str = ""
    """Why a stream that started again would miss rows, as after a skipped commit's deletes."""


def appended_rows(
    attempt: RefreshAttempt, scan: Scan, source: Snapshot, position: Sequence[Any] | None
) -> Appended:
    """A stream without a `position` starts with the rows that the table has now."""
    names = [column.name for column in scan.columns]
    if position is None:
        rows = table_scan.rows(attempt.connection, source, names)
        return Appended(rows, not source.files, f"{source.name} as of version {source.version}")
    table_id, version = position
    if not is_same_log(source, table_id, version):
        raise stopped(attempt, f"{source.name} was dropped and created again")
    if version > source.version:
        raise stopped(
            attempt, f"{source.name} went back from version {version} to {source.version}"
        )
    try:
        if (later := (timeline := Timeline(source)).since(version)) is None:
            raise stopped(attempt, f"{source.name} was rewound to before version {version}")
        _require_same_columns(attempt, source, version, later, names)
        commits = [c for c in later if c.changes_data and RESHAPED not in c.info]
        rewrites = [commit for commit in commits if commit.removed]
        if rewrites and not scan.skip_change_commits:
            raise _changed(attempt, source, rewrites[0])
        changes = appended_files(timeline, commits, names)
    except HistoryLost as error:
        fault = f"the history of {source.name} after version {version} is gone"
        raise stopped(attempt, f"{fault} ({error.problem.phrase})") from error
    summary = _summary(source, commits, len(rewrites))
    removal = next(filter(takes_rows_away, rewrites), None)
    outlived = f"version {removal.version} of {source.name} removed rows" if removal else ""
    return Appended(changes.rows(attempt.connection, names), changes.empty, summary, outlived)


def appended_files(
    source: Timeline, commits: Sequence[Commit], columns: Sequence[str] | None = None
) -> Changes:
    """What those of the timeline's `commits` that only append have added, or `HistoryLost`."""
    table, appends = source.table, [c for c in commits if c.added and not c.removed]
    if not appends or source.is_straight_from(appends[0].parent):
        return changes_in(table, appends, only_appends=True, columns=columns)
    layout = table.at(source.tip).layout
    for commit in (c for c in appends if c is appends[0] or c.changes_metadata):
        if not extends(layout, table.at(commit.version).layout, columns):
            raise HistoryLost(
                f"The columns of {table.name} changed after version {commit.version}."
            )
    files = [file for commit in appends for file in commit.added]
    for file in files:
        if file not in table.live_files and table.locate(file.path).stat() is None:
            raise MissingFile.at(table.locate(file.path))
    return Changes(table, tuple(FileChange(file, 1) for file in files))


def _require_same_columns(
    attempt: RefreshAttempt,
    source: Snapshot,
    version: int,
    commits: Sequence[Commit],
    names: Sequence[str],
) -> None:
    """Stops a stream that would misread a column that was renamed or dropped after `version`."""
    dataset, record, has_unread_rows = attempt.dataset, attempt.record, False
    for commit in commits:
        if reshaped := commit.info.get(RESHAPED):
            if has_unread_rows and (lost := [name for name in names if name in reshaped]):
                raise stopped(
                    attempt,
                    f'version {commit.version} of {source.name} rewrote the column "{lost[0]}" '
                    f"({commit.operation}) before the rows ahead of it were read",
                )
        else:
            has_unread_rows |= commit.changes_data
    # A query that reads a new name without having been edited reads it through `*`.
    read = [name for name in renamed_columns(source, version, commits) if name in names]
    if read and record and record.definition == definition_hash(attempt.graph, dataset.name):
        raise StreamStopped(
            f"{dataset.name} is stopped: since version {version}, {source.name} has renamed a "
            f'column or field, now in "{read[0]}", and its values would end up in two.\n'
            "To go on, give it its old name in the query, with AS.\n"
            f"To take the new name, run `freshness refresh --full {dataset.name}`.",
            dataset.origin,
        )


def takes_rows_away(commit: Commit) -> bool:
    """Whether it left the table without some rows, rather than with newer versions of them.

    What a refresh removes still follows from that dataset's own sources. A MERGE is taken to
    have deleted rows unless its metrics, by Spark's name or deltalake's, say that it did not.
    """
    if not commit.removed or RESHAPED in commit.info or commit.operation in ("REFRESH", "UPDATE"):
        return False
    metrics = commit.info.get("operationMetrics") or {}
    deleted = metrics.get("numTargetRowsDeleted", metrics.get("num_target_rows_deleted"))
    return commit.operation != "MERGE" or str(deleted) != "0"


def is_same_log(source: Snapshot, table_id: str, version: int) -> bool:
    """deltalake gives a table a new id when a MERGE adds a column."""
    with suppress(HistoryLost):
        return table_id == source.id or table_id == source.at(version).id
    return False


def _summary(source: Snapshot, commits: Sequence[Commit], skipped: int) -> str:
    if not commits:
        return ""
    first, last = commits[0].version, commits[-1].version
    versions = f"version {first}" if first == last else f"versions {first} to {last}"
    skips = f", skipping {skipped} that changed rows" if skipped else ""
    return f"{source.name} ({versions}{skips})"


def _changed(attempt: RefreshAttempt, source: Snapshot, commit: Commit) -> StreamStopped:
    dataset = attempt.dataset
    return StreamStopped(
        f"{dataset.name} is stopped: version {commit.version} of {source.name} "
        f"({commit.operation}, {commit.timestamp:%Y-%m-%dT%H:%M:%SZ}) updated or deleted rows, "
        "and a stream takes only appends.\n"
        "To pass over such commits (skipChangeCommits), write "
        f"STREAM({source.name}) WITH (SKIPCHANGECOMMITS).\n"
        f"To start again with a full refresh, run `freshness refresh --full {dataset.name}`.\n"
        "To follow updates and deletes, make it a materialized view.",
        dataset.origin,
    )


def stopped(attempt: RefreshAttempt, fault: str) -> StreamStopped:
    name = attempt.dataset.name
    return StreamStopped(
        f"{name} is stopped, with its rows as they were: {fault}.\n"
        f"A full refresh clears it and reads the source anew: `freshness refresh --full {name}`.",
        attempt.dataset.origin,
    )
