"""Asks the table itself whether it has loaded some content, where no digest can tell."""

from collections.abc import Mapping

from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.plan import Column, Node, Projection, Scan
from freshness_assets.compiler.render import render
from freshness_assets.compiler.traversal import walk
from freshness_assets.definitions.datasets import Flow
from freshness_assets.definitions.queries import FileRead
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.ingest.reader import OpenedFiles
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.catalog import FlowCatalog
from freshness_assets.refresh.streams.staging import fetch
from freshness_assets.refresh.streams.stateful import needs_state
from freshness_assets.refresh.streams.streamable import stream_scans
from freshness_assets.tables import scan as table_scan
from freshness_assets.tables.snapshot import Snapshot


def has_rows_of(
    attempt: RefreshAttempt, flow: Flow, read: FileRead, opened: OpenedFiles, only: bool = False
) -> bool | None:
    """Whether the table has every row that the flow makes of these files; None if it cannot tell.

    With `only`, whether it has no other row instead.
    Only the columns that come from the files unchanged are compared.
    """
    table = attempt.target
    if table is None or flow.cdc or any(e.action == "drop" for e in attempt.dataset.expectations):
        return None
    catalog = FlowCatalog(attempt, {read: opened}, {})
    node = analyze(flow.query, catalog)
    columns = _copied_columns(node, table, opened)
    if not columns:
        return None

    def rows(scan: Scan) -> Sql:
        return opened.rows([c.name for c in scan.columns]) if scan.streaming else catalog.rows(scan)

    made = sql("SELECT {} FROM ({})", joined(column.id for column in columns), render(node, rows))
    held = table_scan.rows(attempt.connection, table, [column.name for column in columns])
    sides = (held, made) if only else (made, held)
    return not fetch(attempt, sql("FROM ({}) EXCEPT FROM ({}) LIMIT 1", *sides))


def held_values(
    attempt: RefreshAttempt, flow: Flow, read: FileRead, opened: OpenedFiles
) -> tuple[list[str], Sql] | None:
    """The files' columns that reach the table unchanged, and a SELECT of their values there."""
    table = attempt.target
    if table is None or flow.cdc:
        return None
    node = analyze(flow.query, FlowCatalog(attempt, {read: opened}, {}))
    if not (columns := _copied_columns(node, table, opened)):
        return None
    held = table_scan.rows(attempt.connection, table, [column.name for column in columns])
    return list(columns.values()), held


def _copied_columns(node: Node, table: Snapshot, opened: OpenedFiles) -> dict[Column, str]:
    """Each output that the table stores as the files have it, with its name in the files."""
    streams = stream_scans(node)
    if len(streams) != 1 or needs_state(node):
        return {}
    stored = {field.name.lower(): field.type for field in table.schema}
    makers = {column: below for below in walk(node) for column in below.columns}
    in_files = {field.name for field in opened.schema.fields}
    copied = {column for column in streams[0].columns if column.name in in_files}
    return {
        column: source.name
        for column in node.columns
        if (source := _copied_from(column, makers)) in copied
        and source
        and stored.get(column.name.lower()) == column.type
    }


def _copied_from(column: Column, makers: Mapping[Column, Node]) -> Column | None:
    if not isinstance(maker := makers[column], Projection):
        return column
    source = maker.values[maker.columns.index(column)].column
    return source and (source if source == column else _copied_from(source, makers))
