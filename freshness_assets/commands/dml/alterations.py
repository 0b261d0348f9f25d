"""ALTER TABLE on a source table: the changes that need no data file rewritten."""

from collections.abc import Callable
from dataclasses import replace

from freshness_assets.commands.dml import grammar
from freshness_assets.commands.dml.declarations import TableDeclaration
from freshness_assets.commands.dml.new_rows import new_rows
from freshness_assets.commands.dml.row_changes import Edits
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.duck.text import sql
from freshness_assets.loading.ddl.properties import read_properties, read_property_key
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.transaction import Transaction


def alter(cursor: Cursor, work: StatementAttempt) -> Outcome:
    table = work.target(work.table_name(cursor))
    field_metadata = {name: dict(found) for name, found in table.field_metadata.items()}
    altered = TableDeclaration(list(table.schema), field_metadata, dict(table.properties))
    words = cursor.at(*_FORMS)
    if words is None:
        raise cursor.unsupported(
            f"ALTER TABLE … {cursor.peek().text} {cursor.peek(1).text}".rstrip(),
            "It can add columns, comment on them, and set properties, constraints and NOT NULL.\n"
            "For anything else, use CREATE OR REPLACE TABLE … AS SELECT.",
        )
    operation, read = _FORMS[words]
    cursor.take()
    read(cursor, altered)
    cursor.finish()
    _commit(work, table, altered, operation)
    return Outcome(altered.message(f"Altered {table.name}."))


def _commit(
    work: StatementAttempt, table: DeltaSnapshot, altered: TableDeclaration, operation: str
) -> None:
    rules = altered.rules
    edits = Edits(work, table)
    if set(rules.conditions()) - set(edits.rules.conditions()):
        node = work.plan(f"SELECT * FROM {edits.relation}")
        given = {c.name: found for c, found in zip(table.schema, node.columns, strict=False)}
        work.count(sql("({})", new_rows(work, rules, node, given)))
    transaction = Transaction(
        operation,
        schema=rules.schema,
        properties=rules.properties,
        field_metadata=altered.field_metadata,
    )
    work.commit(table.name, table, transaction)


def _add_columns(cursor: Cursor, altered: TableDeclaration) -> None:
    def column() -> None:
        name = altered.read_column(cursor)
        added = altered.columns.pop()
        if not added.nullable or altered.field_metadata[name].keys() & {
            protocol.DEFAULT,
            protocol.GENERATION,
        }:
            raise DefinitionError(
                f'The rows so far will have NULL in "{name}", so it cannot be NOT NULL, '
                "generated or have a default."
            )
        position = 0 if cursor.accept("FIRST") else len(altered.columns)
        if cursor.accept("AFTER"):
            position = _position(cursor, altered) + 1
        altered.columns.insert(position, added)

    cursor.accept("COLUMNS", "COLUMN")
    grammar.one_or_more(cursor, column)


def _alter_column(cursor: Cursor, altered: TableDeclaration) -> None:
    cursor.accept("COLUMN")
    position = _position(cursor, altered)
    column = altered.columns[position]
    if cursor.accept("COMMENT"):
        column = replace(column, comment=cursor.string())
    elif cursor.accept("SET NOT NULL"):
        column = replace(column, nullable=False)
    elif cursor.accept("DROP NOT NULL"):
        column = replace(column, nullable=True)
    else:
        raise cursor.unexpected("COMMENT, SET NOT NULL or DROP NOT NULL")
    altered.columns[position] = column


def _position(cursor: Cursor, altered: TableDeclaration) -> int:
    found = grammar.column_named(cursor.identifier(), tuple(altered.columns), "The table")
    return altered.columns.index(found)


def _set_properties(cursor: Cursor, altered: TableDeclaration) -> None:
    cursor.expect("TBLPROPERTIES")
    altered.set_properties(read_properties(cursor))


def _unset_properties(cursor: Cursor, altered: TableDeclaration) -> None:
    cursor.expect("TBLPROPERTIES")
    if_present = cursor.accept("IF EXISTS")
    for name in cursor.bracketed(lambda: read_property_key(cursor)):
        if not protocol.is_honoured(name):
            raise DefinitionError(f"The property {name} cannot be unset here.")
        if not altered.unset_property(name) and not if_present:
            raise DefinitionError(f"The table has no property {name}.\nWrite IF EXISTS.")


def _drop_constraint(cursor: Cursor, altered: TableDeclaration) -> None:
    cursor.expect("CONSTRAINT")
    if_present = cursor.accept("IF EXISTS")
    name = cursor.identifier()
    if not altered.unset_property(protocol.CONSTRAINT_PREFIX + name.lower()) and not if_present:
        raise DefinitionError(f"The table has no constraint {name}.\nWrite IF EXISTS.")


_FORMS: dict[str, tuple[str, Callable[[Cursor, TableDeclaration], None]]] = {
    "ADD CONSTRAINT": ("ADD CONSTRAINT", lambda cursor, table: table.read_constraint(cursor)),
    "ADD": ("ADD COLUMNS", _add_columns),
    "ALTER": ("CHANGE COLUMN", _alter_column),
    "CHANGE": ("CHANGE COLUMN", _alter_column),
    "SET TBLPROPERTIES": ("SET TBLPROPERTIES", _set_properties),
    "UNSET": ("UNSET TBLPROPERTIES", _unset_properties),
    "DROP CONSTRAINT": ("DROP CONSTRAINT", _drop_constraint),
}
