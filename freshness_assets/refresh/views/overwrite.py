"""Replaces all of a view's rows, unless the new ones are the same, or more for a stream to read."""

from dataclasses import replace

from freshness_assets.compiler.plan import Column, Scan, UnionAll
from freshness_assets.compiler.traversal import walk
from freshness_assets.duck.text import Sql, sql
from freshness_assets.refresh.attempt import RefreshAttempt, Write
from freshness_assets.refresh.hashes import layout_hash
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change
from freshness_assets.refresh.incremental.clustering import cluster_columns, clustered
from freshness_assets.refresh.incremental.compaction import FILE_SIZE
from freshness_assets.refresh.incremental.determinism import view_nondeterminism
from freshness_assets.refresh.incremental.lookup import Found, TableReader
from freshness_assets.refresh.incremental.rules.rowwise import is_rowwise
from freshness_assets.refresh.incremental.sizes import row_total, table_rows
from freshness_assets.refresh.incremental.source_changes import leave_exact_change
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.planning import ViewPlan
from freshness_assets.refresh.readers import streaming_readers
from freshness_assets.refresh.record import Checked
from freshness_assets.tables.errors import MissingFile, reading_files
from freshness_assets.tables.snapshot import DataFile
from freshness_assets.tables.writing import write_files

# Matching old rows with new is slow beside writing them, so only a small view is worth it.
_MOST_ROWS_TO_MATCH = 200_000
_SOURCE_ROWS_TO_A_MATCHED_ROW = 100


def overwrite(attempt: RefreshAttempt, plan: ViewPlan, work: Workspace, rows: Sql) -> Write:
    """`rows` are all the query's rows, before its expectations."""
    checked = Checked()
    if plan.checks:
        if not _is_cheap_to_repeat(plan):
            rows = bags.or_empty(work.keep(rows), plan.node.columns)
        checked = plan.checks.apply(attempt, rows)
        rows = sql("SELECT * FROM ({}) WHERE {}", rows, plan.checks.kept)
    return replace_rows(attempt, plan, work, write_rows(attempt, plan, rows), checked)


def replace_rows(
    attempt: RefreshAttempt,
    plan: ViewPlan,
    work: Workspace,
    added: tuple[DataFile, ...],
    checked: Checked,
) -> Write:
    """`added` hold all the view's rows."""
    target = attempt.target
    write = Write(
        "full",
        "",
        plan.schema,
        added=added,
        removed=target.files if target else (),
        rows_added=row_total(added),
        rows_removed=table_rows(target) if target else 0,
        checked=checked,
        clock=plan.clock,
    )
    layout = layout_hash(plan.schema, plan.partition_columns)
    if target is None or layout != layout_hash(target.schema, target.partition_columns):
        return write
    try:
        with reading_files():
            return _compared(attempt, plan, work, write)
    except MissingFile:
        return write


def write_rows(
    attempt: RefreshAttempt, plan: ViewPlan, rows: Sql | None, sort: bool = True
) -> tuple[DataFile, ...]:
    if rows is None:
        return ()
    rows = clustered(rows, cluster_columns(attempt.dataset, plan.node) if sort else [])
    named = bags.by_name(rows, plan.node.columns)
    partitions = plan.partition_columns
    return write_files(
        attempt.connection, attempt.location, named, plan.schema, partitions, FILE_SIZE
    )


def _is_cheap_to_repeat(plan: ViewPlan) -> bool:
    """Scanning the few columns that expectations read beats keeping every row."""
    simple = all(is_rowwise(n) or isinstance(n, Scan | UnionAll) for n in walk(plan.node))
    return simple and not view_nondeterminism(plan, plan.node)


def _compared(attempt: RefreshAttempt, plan: ViewPlan, work: Workspace, write: Write) -> Write:
    """Where nothing but the time stamped on each row would change, the old stamps stay."""
    assert attempt.target
    stamps = frozenset() if attempt.recompute else plan.stamps
    columns = tuple(column for column in plan.node.columns if column not in stamps)
    table = TableReader(work, attempt.target, columns)
    new, old = table.read(Found(write.added)), table.rows()
    scanned = sum(map(table_rows, attempt.sources.values()))
    affordable = max(_MOST_ROWS_TO_MATCH, scanned // _SOURCE_ROWS_TO_A_MATCHED_ROW)
    # A stream stops at a commit that removes files, or passes over the rows that it adds.
    should_append = (
        not attempt.full
        and 0 < write.rows_removed < write.rows_added
        and bool(streaming_readers(attempt.graph, attempt.dataset.name))
    )
    appended: tuple[DataFile, ...] = ()
    if not stamps and (should_append or write.rows_added + write.rows_removed <= affordable):
        change = work.settle(Change(new, old), columns)
        if should_append and not change.removed:
            appended = write_rows(attempt, plan, change.added)
        elif change:
            if write.removed:
                leave_exact_change(attempt, columns, change)
            return replace(write, rows_added=change.rows_added, rows_removed=change.rows_removed)
    elif write.rows_added != write.rows_removed or not _are_alike(work, new, old, columns):
        return write
    for file in write.added:
        (attempt.location / file.path).delete()
    rows_added = row_total(appended)
    return replace(write, added=appended, removed=(), rows_added=rows_added, rows_removed=0)


def _are_alike(
    work: Workspace, new: Sql | None, old: Sql | None, columns: tuple[Column, ...]
) -> bool:
    query = "SELECT count(*), sum({}) FROM ({})"
    digests = (sql(query, bags.row_hash(columns), bags.or_empty(r, columns)) for r in (new, old))
    first, second = map(work.fetch, digests)
    return first == second
