"""Applies a change to a view's table: new rows get a file, and old ones are taken out."""

from dataclasses import replace

from freshness_assets.duck.text import Sql, sql
from freshness_assets.refresh.attempt import RefreshAttempt, Write
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change, Settled
from freshness_assets.refresh.incremental.errors import CannotPatch
from freshness_assets.refresh.incremental.maintenance import Maintenance
from freshness_assets.refresh.incremental.retraction import locate, own_table, take_out
from freshness_assets.refresh.incremental.sizes import row_total
from freshness_assets.refresh.incremental.source_changes import leave_exact_change
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.planning import ViewPlan
from freshness_assets.refresh.record import Checked
from freshness_assets.refresh.views.overwrite import write_rows
from freshness_assets.tables.removal import Removal

# New rows would stretch the key range of a large rewritten file, so they get a file of their own.
_MOST_ROWS_TO_MIX = 100_000


def patch(attempt: RefreshAttempt, maintenance: Maintenance) -> Write:
    assert attempt.target and attempt.record
    plan, work, net = maintenance.plan, maintenance.work, maintenance.root.settled
    stamped = net.map(maintenance.unstamped.stamped)
    change = replace(net, added=stamped.added, removed=stamped.removed)
    columns, checked = plan.node.columns, attempt.record.checked
    if change and plan.checks:
        checked, change = _check(attempt, plan, work, change, checked)
    write = Write("incremental", "", plan.schema, checked=checked, clock=plan.clock)
    gone = Removal()
    if change.removed:
        table, matched = own_table(attempt, attempt.target, columns), maintenance.root.columns
        stored, count = locate(table, matched, change.removed, change.rows_removed)
        if missing := change.rows_removed - count:
            raise CannotPatch(f"{missing:,} of the rows to remove are not in the table")
        gone = take_out(attempt, attempt.target, stored)
        leave_exact_change(attempt, columns, Change(change.added, stored))
    survivors = gone.survivors and bags.by_id(gone.survivors, columns)
    if row_total(gone.files) - row_total(gone.marked) > _MOST_ROWS_TO_MIX:
        added = write_rows(attempt, plan, survivors, sort=False)
        added += write_rows(attempt, plan, change.added)
    else:
        added = write_rows(attempt, plan, bags.union([survivors, change.added]))
    return replace(
        write,
        added=added,
        removed=gone.files,
        marked=gone.marked,
        rows_added=change.rows_added,
        rows_removed=change.rows_removed,
    )


def _check(
    attempt: RefreshAttempt, plan: ViewPlan, work: Workspace, change: Settled, before: Checked
) -> tuple[Checked, Settled]:
    """The totals for the whole result, and the change without the rows that are dropped."""
    rows = bags.weighted(change.added, change.removed, plan.node.columns)
    checked = plan.checks.apply(attempt, rows, before, bags.WEIGHT)
    if not any(rule.action == "drop" for rule in plan.checks.rules):
        return checked, change

    def kept(rows: Sql) -> Sql:
        return sql("SELECT * FROM ({}) WHERE {}", rows, plan.checks.kept)

    stored: Change = change.map(kept)
    added, rows_added = work.keep_counted(stored.added)
    removed, rows_removed = work.keep_counted(stored.removed)
    return checked, Settled(added, removed, rows_added, rows_removed)
