"""Snapshots as change events: upserts = new - old, and deletes = keys(old) - keys(new)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.plan import Node, Values
from freshness_assets.compiler.render import render
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.definitions import types as t
from freshness_assets.definitions.datasets import SNAPSHOT_DELETED, SNAPSHOT_VERSION, Flow
from freshness_assets.duck.text import Sql, all_of, identifier, joined, sql
from freshness_assets.ingest.scans import NoFilesYet
from freshness_assets.problems import DefinitionError, FreshnessError, counted, did_you_mean
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.streams.cdc.events import END
from freshness_assets.refresh.streams.target import (
    columns_of,
    fitted,
    kept_table,
    merged_schema,
)
from freshness_assets.tables import scan

Version = int | str | datetime

_NO_ROWS = sql("SELECT 1 WHERE FALSE")


class NoSnapshotYet(NoFilesYet):
    """The flow's function has no snapshot after the last one."""


@dataclass(frozen=True)
class SnapshotEvents:
    node: Node
    latest: list[Any] | None
    """The last version as JSON: whether it is a time, and its value."""
    summary: str
    """Empty if there is nothing to commit."""


def snapshot_events(
    attempt: RefreshAttempt, flow: Flow, latest: list[Any] | None
) -> SnapshotEvents:
    """Raises `NoSnapshotYet` if the flow's function has no snapshot to give."""
    assert flow.cdc is not None
    work = Workspace.of(attempt)
    before = _current_rows(attempt)
    events: list[tuple[Sql, t.Schema]] = []
    count = changes = 0
    for node, version in _snapshots(attempt, flow, _decoded(latest)):
        columns = [c for c in node.columns if c.name not in (SNAPSHOT_VERSION, SNAPSHOT_DELETED)]
        schema = tuple(t.Field(column.name, column.type) for column in columns)
        select = bags.by_name(render(node, attempt.catalog.rows), columns)
        rows = work.keep(select) or fitted(_NO_ROWS, (), schema)
        _require_keys(work, flow, rows, schema, version)
        stamp = constant(version, t.BIGINT if isinstance(version, int) else None)
        stamp = cast(stamp, t.TIMESTAMP) if isinstance(version, datetime) else stamp
        kept, size = work.keep_counted(_difference(flow.cdc.keys, before, rows, schema, stamp.sql))
        marks = t.Field(SNAPSHOT_VERSION, stamp.type), t.Field(SNAPSHOT_DELETED, t.BOOLEAN)
        events.append((kept or fitted(_NO_ROWS, (), (*schema, *marks)), (*schema, *marks)))
        latest = _encoded(version)
        before, count, changes = (rows, schema), count + 1, changes + size
    if not count:
        raise NoSnapshotYet("The snapshot function has given no snapshot yet.", flow.origin)
    schema = merged_schema(attempt.dataset, [has for _, has in events])
    everything = joined((fitted(rows, has, schema) for rows, has in events), " UNION ALL ")
    columns = columns_of(schema)
    node = Values(tuple(columns), bags.by_id(everything, columns))
    summary = counted(count, "snapshot")
    is_numbered = bool(flow.snapshots and flow.snapshots.following)
    return SnapshotEvents(node, latest, summary if changes or is_numbered else "")


def _snapshots(attempt: RefreshAttempt, flow: Flow, latest: Any) -> Iterator[tuple[Node, Version]]:
    """A table or a view is one snapshot, whose version is the time of the refresh."""
    assert flow.snapshots is not None
    if flow.snapshots.following is None:
        yield analyze(flow.query, attempt.catalog), attempt.now
        return
    for query, version in flow.snapshots.following(attempt.catalog, latest):
        if latest is not None and (type(version) is not type(latest) or version <= latest):
            raise FreshnessError(
                f"The snapshot function gave the version {version!r} after {latest!r}.\n"
                "Give later versions of one type, and None when there is no newer snapshot.",
                flow.origin,
            )
        yield analyze(query, attempt.catalog), version
        latest = version


def _current_rows(attempt: RefreshAttempt) -> tuple[Sql, t.Schema] | None:
    table = kept_table(attempt)
    if table is None or not table.files:
        return None
    rows = scan.rows(attempt.connection, table)
    if any(field.name == END for field in table.schema):
        rows = sql("SELECT * FROM ({}) WHERE {} IS NULL", rows, identifier(END))
    return rows, table.schema


def _difference(
    keys: Sequence[str],
    before: tuple[Sql, t.Schema] | None,
    rows: Sql,
    schema: t.Schema,
    stamp: Sql,
) -> Sql:
    def marked(select: Sql, deleted: Sql) -> Sql:
        names = identifier(SNAPSHOT_VERSION), identifier(SNAPSHOT_DELETED)
        return sql(
            "SELECT *, {} AS {}, {} AS {} FROM ({})", stamp, names[0], deleted, names[1], select
        )

    if before is None:
        return marked(rows, sql("FALSE"))
    old = fitted(*before, schema)
    same_key = all_of(
        sql("old.{0} IS NOT DISTINCT FROM new.{0}", key) for key in map(identifier, keys)
    )
    gone = sql("SELECT old.* FROM ({}) AS old ANTI JOIN ({}) AS new ON {}", old, rows, same_key)
    changed = sql("({}) EXCEPT ({})", rows, old)
    return sql("{} UNION ALL {}", marked(changed, sql("FALSE")), marked(gone, sql("TRUE")))


def _require_keys(
    work: Workspace, flow: Flow, rows: Sql, schema: t.Schema, version: Version
) -> None:
    assert flow.cdc is not None
    names = [field.name for field in schema]
    for key in (key for key in flow.cdc.keys if key.lower() not in map(str.lower, names)):
        raise DefinitionError(
            f'The snapshot has no key column "{key}".{did_you_mean(key, names)}', flow.origin
        )
    keys = joined(sql("CAST({} AS VARCHAR)", identifier(key)) for key in flow.cdc.keys)
    query = sql("SELECT {} FROM (SELECT DISTINCT * FROM ({})) GROUP BY ALL", keys, rows)
    for repeated in work.fetch(sql("{} HAVING count(*) > 1 LIMIT 1", query)):
        raise FreshnessError(
            f"The snapshot {version} has different rows for the key {list(repeated)}. "
            "Nothing was applied.\nKeep one row to a key.",
            flow.origin,
        )


def _encoded(version: Version) -> list[Any]:
    return [True, version.isoformat()] if isinstance(version, datetime) else [False, version]


def _decoded(stored: list[Any] | None) -> Version | None:
    if stored is None:
        return None
    return datetime.fromisoformat(stored[1]) if stored[0] else stored[1]
