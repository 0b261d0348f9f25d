"""COMMENT ON a table, a view or a column."""

from dataclasses import replace

from freshness_assets.commands.context import ScriptContext
from freshness_assets.commands.dml.column_changes import edited, field_path
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.names import TableName
from freshness_assets.tables.transaction import Transaction

FOLDERS = ("CATALOG", "SCHEMA", "DATABASE", "VOLUME")


def comment_on(cursor: Cursor, work: StatementAttempt) -> Outcome:
    """After those two words, for anything but a dataset."""
    what = cursor.expect("TABLE", "VIEW", "COLUMN", *FOLDERS)
    if what in FOLDERS:
        cursor.dotted_name(f"the {what.lower()}'s name")
        read_comment(cursor)
        return Outcome(f"The comment is not kept: a {what.lower()} is a folder.")
    if what != "COLUMN":
        name, comment = work.table_name(cursor), read_comment(cursor)
        transaction = Transaction("SET TBLPROPERTIES", comment=comment)
        work.commit(name, work.target(name), transaction)
        return Outcome(f"Commented on {name}.")
    origin, (*parts, column) = cursor.origin, cursor.dotted_name("table.column")
    if not parts:
        raise cursor.error(f"Name the column's table too, as in orders.{column}.")
    name, comment = work.name_of(tree.TableReference(origin, tuple(parts))), read_comment(cursor)
    table = work.target(name)
    path = field_path(table.schema, (column,), name)
    schema = edited(table.schema, path, lambda field: replace(field, comment=comment))
    work.commit(name, table, Transaction("CHANGE COLUMN", schema=schema))
    return Outcome(f"Commented on {name}.{path[0]}.")


def read_dataset_comment(
    cursor: Cursor, context: ScriptContext
) -> tuple[TableName, str | None, str] | None:
    """The dataset, column and text of a whole statement, if it is a COMMENT ON a dataset."""
    origin, name, column = cursor.origin, None, None
    if cursor.accept("COMMENT ON TABLE", "COMMENT ON VIEW"):
        name = context.session.read_name(cursor)
    elif cursor.accept("COMMENT ON COLUMN"):
        *parts, column = cursor.dotted_name("table.column")
        name = context.session.name(tuple(map(str.lower, parts)), origin) if parts else None
    if name and name in context.project.datasets:
        return name, column, read_comment(cursor)
    return None


def read_comment(cursor: Cursor) -> str:
    """`IS 'text'`, to the end of the statement. `IS NULL` gives "", which clears a comment."""
    cursor.expect("IS")
    comment = "" if cursor.accept("NULL") else cursor.string("a comment in quotes, or NULL")
    cursor.finish()
    return comment
