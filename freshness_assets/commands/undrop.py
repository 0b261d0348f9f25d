"""UNDROP TABLE, and SHOW TABLES DROPPED."""

from contextlib import suppress

from freshness_assets.commands.context import ScriptContext
from freshness_assets.commands.results import Result, tabulate
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.table import DeltaFolder
from freshness_assets.tables.dropped import KEPT_FOR, DroppedTable
from freshness_assets.tables.ownership import require_owner

_COLUMNS = (
    "catalogName STRING, schemaName STRING, tableName STRING, tableId STRING, tableType STRING, "
    "deletedAt TIMESTAMP, createdAt TIMESTAMP, updatedAt TIMESTAMP, createdBy STRING, "
    "owner STRING, comment STRING"
)


def run_undrop(cursor: Cursor, context: ScriptContext) -> Result:
    """Of several tables of one name, the one dropped last comes back."""
    origin, warehouse = cursor.origin, context.warehouse
    cursor.expect("UNDROP")
    cursor.expect("TABLE", "MATERIALIZED VIEW")
    if cursor.accept("WITH ID"):
        wanted = cursor.string("the table's id in quotes")
        matches = (t for t in warehouse.dropped() if (last := _last(t)) and last.id == wanted)
    else:
        wanted = str(context.session.read_name(cursor, "a table's name"))
        matches = (table for table in warehouse.dropped() if str(table.name) == wanted)
    cursor.finish()
    table = next(matches, None)
    if table is None:
        raise DefinitionError(
            f"No table {wanted} was dropped in the last {KEPT_FOR.days} days.\n"
            "SHOW TABLES DROPPED lists those that were.",
            origin,
        )
    require_owner(_last(table), context.project.settings.target)
    if warehouse.exists(table.name):
        raise DefinitionError(
            f"A table called {table.name} exists.\nRename it first, with ALTER TABLE … RENAME TO.",
            origin,
        )
    warehouse.undrop(table)
    return Result(message=f"Brought back {table.name}.")


def show_dropped(cursor: Cursor, context: ScriptContext) -> Result:
    """After SHOW TABLES DROPPED."""
    parts = cursor.dotted_name("a schema") if cursor.accept("IN", "FROM") else ()
    place = context.session.complete((*parts, "_"), cursor.origin)
    limit = cursor.integer() if cursor.accept("LIMIT") else None
    cursor.finish()
    found = [t for t in context.warehouse.dropped() if t.name.parts[:2] == place.parts[:2]]
    return tabulate(_COLUMNS, map(_row, found[:limit]))


def _row(table: DroppedTable) -> dict[str, object]:
    names = zip(("catalogName", "schemaName", "tableName"), table.name.parts, strict=True)
    row: dict[str, object] = {**dict(names), "tableType": "MANAGED", "deletedAt": table.dropped_at}
    if last := _last(table):
        created = last.metadata.created_time
        row |= {"tableId": last.id, "updatedAt": last.timestamp, "comment": last.comment}
        row["createdAt"] = created and created * 1000
    return row


def _last(table: DroppedTable) -> DeltaSnapshot | None:
    """None if its log is damaged, which need not keep it from coming back."""
    with suppress(FreshnessError):
        return DeltaFolder(table.name, table.location).latest()
    return None
