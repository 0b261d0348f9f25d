"""A table's change data feed, as a stream of rows that say what happened to them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from freshness_assets.compiler.plan import FEED_COLUMNS, Column, Scan, VersionedScan
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.appended import Appended, appended_rows, stopped
from freshness_assets.tables import scan as table_scan
from freshness_assets.tables.changes import WEIGHT, changes_in
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.parquet import CHANGE_TYPE
from freshness_assets.tables.snapshot import Commit, Snapshot
from freshness_assets.tables.timeline import Timeline

_PROPERTY = "delta.enableChangeDataFeed"
_TYPE = identifier(CHANGE_TYPE)


def versioned_rows(
    attempt: RefreshAttempt, scan: Scan, source: Snapshot, position: Sequence[Any] | None
) -> Appended:
    """Like `appended_rows`, for a stream with a starting version or of the change feed."""
    assert isinstance(scan, VersionedScan)
    if position is None and scan.start is not None:
        position = source.id, source.version if scan.start == "latest" else scan.start - 1
        if position[1] > source.version:
            raise DefinitionError(
                f"startingVersion is {scan.start}, and {source.name} is at {source.version}.",
                attempt.dataset.origin,
            )
    if not scan.change_feed:
        appended = appended_rows(attempt, scan, source, position)
        is_passed_over = scan.start == "latest" and not appended.is_empty
        return replace(appended, outlived=_starts_at_latest(source)) if is_passed_over else appended
    _require_feed(attempt, source)
    # That stops the stream if the table was replaced, or its history is gone.
    columns = tuple(Column(sql("c"), field.name, field.type) for field in source.schema)
    plain = appended_rows(attempt, Scan(columns, source.name, True, True), source, position)
    if position is None:
        inserts = sql("SELECT *, 'insert' AS {} FROM ({})", _TYPE, plain.rows)
        return replace(plain, rows=_stamped(scan, inserts, source))
    commits = [c for c in Timeline(source).since(position[1]) or () if c.changes_data]
    if not commits:
        nothing = table_scan.no_rows(source, None, {CHANGE_TYPE: t.STRING})
        return Appended(_stamped(scan, nothing, source), True, "")
    try:
        selects = [_stamped(scan, _changes(attempt, source, commit), commit) for commit in commits]
    except HistoryLost as error:
        cause = error.problem.phrase
        raise stopped(attempt, f"the feed of {source.name} cannot be read ({cause})") from error
    summary = f"the change feed of {source.name} up to version {source.version}"
    outlived = plain.outlived
    keeps_history = any(not flow.cdc or flow.cdc.scd_type == 2 for flow in attempt.dataset.flows)
    if scan.start == "latest":
        outlived = _starts_at_latest(source)
    elif scan.start is None and keeps_history and any(commit.removed for commit in commits):
        outlived = f"without startingVersion, the feed of {source.name} omits earlier changes"
    return Appended(joined(selects, " UNION ALL "), False, summary, outlived)


def _starts_at_latest(source: Snapshot) -> str:
    return f"startingVersion is latest, which passes over the rows of {source.name}"


def _changes(attempt: RefreshAttempt, source: Snapshot, commit: Commit) -> Sql:
    """As in Delta, a commit without change files deleted and inserted its files' rows."""
    connection = attempt.connection
    if commit.change_files:
        extras = {CHANGE_TYPE: _TYPE}
        return table_scan.select_from(connection, source, None, commit.change_files, extras, True)
    signed = changes_in(source, [commit], only_appends=not commit.removed).rows(connection)
    columns = joined(identifier(field.name) for field in source.schema)
    come, gone = (
        sql("SELECT {} FROM ({}) WHERE {} = {}", columns, signed, identifier(WEIGHT), sign)
        for sign in (1, -1)
    )
    if not commit.removed:
        return sql("SELECT *, 'insert' AS {} FROM ({})", _TYPE, come)
    if source.name in attempt.graph.datasets:
        # A refresh writes no change files, and may write a row again as it was.
        come, gone = (
            sql("({}) EXCEPT ALL ({})", come, gone),
            sql("({}) EXCEPT ALL ({})", gone, come),
        )
    rows = sql(
        "SELECT *, 'insert' AS {0} FROM ({1}) UNION ALL SELECT *, 'delete' FROM ({2})",
        *(_TYPE, come, gone),
    )
    keys = _keys_of(attempt, source)
    if not keys:
        return rows
    return sql(
        "SELECT * REPLACE (CASE WHEN count(*) OVER (PARTITION BY {1}) = 1 THEN {0}"
        " WHEN {0} = 'insert' THEN 'update_postimage' ELSE 'update_preimage' END AS {0})"
        " FROM ({2})",
        *(_TYPE, joined(map(identifier, keys)), rows),
    )


def _keys_of(attempt: RefreshAttempt, source: Snapshot) -> tuple[str, ...]:
    """In a target of AUTO CDC, a row that goes and one that comes with its key are an update."""
    dataset = attempt.graph.datasets.get(source.name)
    cdc = next((flow.cdc for flow in dataset.flows if flow.cdc), None) if dataset else None
    if cdc is None:
        return ()
    return (*cdc.keys, "__START_AT") if cdc.scd_type == 2 else cdc.keys


def _stamped(scan: VersionedScan, rows: Sql, at: Commit | Snapshot) -> Sql:
    _, version, timestamp = (field.name for field in FEED_COLUMNS)
    stamps = {version: cast(literal(at.version), t.BIGINT), timestamp: literal(at.timestamp)}
    names = (column.name for column in scan.columns)
    values = (sql("{} AS {}", stamps.get(n) or identifier(n), identifier(n)) for n in names)
    return sql("SELECT {} FROM ({})", joined(values), rows)


def _require_feed(attempt: RefreshAttempt, source: Snapshot) -> None:
    is_enabled = source.properties.get(_PROPERTY, "").lower() == "true"
    if not is_enabled and source.name not in attempt.graph.datasets:
        raise DefinitionError(
            f"{source.name} records no change data feed.\n"
            f"Turn it on: ALTER TABLE {source.name} SET TBLPROPERTIES ('{_PROPERTY}' = 'true')",
            attempt.dataset.origin,
        )
