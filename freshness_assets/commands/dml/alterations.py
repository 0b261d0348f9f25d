"""ALTER TABLE on a source table."""

import json
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from freshness_assets.commands.dml import grammar
from freshness_assets.commands.dml.column_changes import (
    change_type,
    drop_columns,
    edited,
    field_path,
    rename_column,
)
from freshness_assets.commands.dml.declarations import CLUSTERING, TableDeclaration, declared_length
from freshness_assets.commands.dml.identity import IdentitySequence
from freshness_assets.commands.dml.new_rows import new_rows
from freshness_assets.commands.dml.row_changes import Edits
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.data_types import data_type
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.types import Field, Schema, StructType
from freshness_assets.duck.text import sql
from freshness_assets.loading.ddl.properties import read_properties, read_property_key
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.field_metadata import DECLARED_TYPE, HIGH_WATER_MARK, FieldPath
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.transaction import Transaction


def alter(cursor: Cursor, work: StatementAttempt) -> Outcome:
    table = work.target(work.table_name(cursor))
    if words := cursor.accept(*_RESHAPINGS):
        return _RESHAPINGS[words](cursor, work, table)
    field_metadata = {name: dict(found) for name, found in table.field_metadata.items()}
    altered = TableDeclaration(list(table.schema), field_metadata, dict(table.properties))
    ahead = cursor.fork()
    if ahead.accept("ALTER COLUMN", "CHANGE COLUMN", "ALTER", "CHANGE"):
        written = ahead.dotted_name("a column")
        if not ahead.at(*_COLUMN_CHANGES, *_COLUMN_NOTES):
            raise ahead.unsupported(
                f"ALTER COLUMN … {ahead.peek().text} {ahead.peek(1).text}".rstrip(),
                f"It takes {', '.join([*_COLUMN_CHANGES, *_COLUMN_NOTES])}.",
            )
        path = field_path(table.schema, written, table.name)
        if words := ahead.accept(*_COLUMN_CHANGES):
            _COLUMN_CHANGES[words](ahead, work, table, path)
            return Outcome(f"Altered {table.name}.")
    words = cursor.at(*_FORMS)
    if words is None:
        raise cursor.unsupported(
            f"ALTER TABLE … {cursor.peek().text} {cursor.peek(1).text}".rstrip(),
            "It can rename the table, change its columns, and set properties and constraints.\n"
            "For anything else, use CREATE OR REPLACE TABLE … AS SELECT.",
        )
    operation, read = _FORMS[words]
    cursor.take()
    read(cursor, altered)
    cursor.finish()
    _commit(work, table, altered, operation)
    return Outcome(altered.message(f"Altered {table.name}."))


def _rename_table(cursor: Cursor, work: StatementAttempt, table: DeltaSnapshot) -> Outcome:
    """A new name of one part stays in the table's schema, and one of two in its catalog."""
    origin, parts, old = cursor.origin, cursor.dotted_name("the new name"), table.name
    cursor.finish()
    work.require_managed(old)
    name = TableName.resolve(parts, old.catalog, old.schema, origin)
    work.require_managed(name)
    work.warehouse.rename(old, name)
    datasets = work.context.graph.datasets
    readers = ", ".join(sorted(str(n) for n, found in datasets.items() if old in found.reads))
    advice = f"\nThe old name is still read by {readers}: edit it there." if readers else ""
    return Outcome(f"Renamed {old} to {name}.{advice}")


def _rename_column(cursor: Cursor, work: StatementAttempt, table: DeltaSnapshot) -> Outcome:
    path = cursor.dotted_name("a column")
    cursor.expect("TO")
    name = cursor.identifier("the new name")
    cursor.finish()
    rename_column(work, table, path, name)
    return Outcome(f"Altered {table.name}.")


def _drop_columns(cursor: Cursor, work: StatementAttempt, table: DeltaSnapshot) -> Outcome:
    if_present = cursor.accept("IF EXISTS")
    written = grammar.one_or_more(cursor, lambda: cursor.dotted_name("a column"))
    cursor.finish()
    paths = []
    for path in written:
        with suppress(DefinitionError) if if_present else nullcontext():
            paths.append(field_path(table.schema, path, table.name))
    if paths:
        drop_columns(work, table, paths)
    return Outcome(f"Altered {table.name}.")


def _change_type(
    cursor: Cursor, work: StatementAttempt, table: DeltaSnapshot, path: FieldPath
) -> None:
    length, kind = declared_length(cursor), data_type(cursor)
    cursor.finish()
    change_type(work, table, path, kind, length)


def _sync_identity(
    cursor: Cursor, work: StatementAttempt, table: DeltaSnapshot, path: FieldPath
) -> None:
    """Moves the next number past those that were inserted by hand."""
    cursor.finish()
    sequence = IdentitySequence.of(table.field_metadata[path[0]])
    if sequence is None:
        raise DefinitionError(f'"{".".join(path)}" is not an identity column.')
    furthest = f"{'max' if sequence.step > 0 else 'min'}({quote_name(path[0])})"
    node = work.plan(f"SELECT {furthest} FROM {Edits(work, table).relation}")
    ((value,),) = work.connection.execute(work.select(node)).fetchall()
    if value is not None and (mark := sequence.reaching(value)) != sequence.last:
        noted = {path[0]: {HIGH_WATER_MARK: mark}}
        work.commit(table.name, table, Transaction("CHANGE COLUMN", field_metadata=noted))


def _commit(
    work: StatementAttempt, table: DeltaSnapshot, altered: TableDeclaration, operation: str
) -> None:
    rules = altered.rules
    if table.partition_columns and operation == "CLUSTER BY" and CLUSTERING in rules.properties:
        raise DefinitionError(f"{table.name} is partitioned, so it cannot also be clustered.")
    edits = Edits(work, table)
    if set(rules.conditions()) - set(edits.rules.conditions()):
        node = work.plan(f"SELECT * FROM {edits.relation}")
        given = {c.name: found for c, found in zip(table.schema, node.columns, strict=False)}
        work.count(sql("({})", new_rows(work, rules, node, given, are_stored=True)))
    if any(rules.default(column) != edits.rules.default(column) for column in table.schema):
        new_rows(work, rules, work.plan("SELECT 1 WHERE FALSE"), {}, are_stored=True)
    transaction = Transaction(
        operation,
        schema=rules.schema,
        properties=rules.properties,
        field_metadata=altered.field_metadata,
    )
    work.commit(table.name, table, transaction)


def _add_columns(cursor: Cursor, altered: TableDeclaration) -> None:
    def column() -> None:
        schema, parents = tuple(altered.columns), []
        while cursor.key(1) == ".":
            parents.append(cursor.identifier())
            cursor.take()
        declared = TableDeclaration()
        name = declared.read_column(cursor)
        (added,), metadata = declared.columns, declared.field_metadata[name]
        if not added.nullable or metadata.keys() - {DECLARED_TYPE}:
            raise DefinitionError(
                f'The rows so far will have NULL in "{name}", so it cannot be NOT NULL, '
                "generated or have a default."
            )
        altered.properties |= declared.properties
        altered.remarks += declared.remarks
        altered.key_columns += declared.key_columns

        def placed(fields: Schema) -> Schema:
            position = 0 if cursor.accept("FIRST") else len(fields)
            if cursor.accept("AFTER"):
                position = fields.index(grammar.column_named(cursor.identifier(), fields, "It")) + 1
            return (*fields[:position], added, *fields[position:])

        def extended(parent: Field) -> Field:
            if not isinstance(parent.type, StructType):
                raise DefinitionError(f'"{parent.name}" is no struct, so it takes no field.')
            return replace(parent, type=StructType(placed(parent.type.fields)))

        if parents:
            path = field_path(schema, tuple(parents), "The table")
            altered.columns = list(edited(schema, path, extended))
        else:
            altered.columns, altered.field_metadata[name] = list(placed(schema)), metadata

    cursor.accept("COLUMNS", "COLUMN")
    grammar.one_or_more(cursor, column)


def _alter_column(cursor: Cursor, altered: TableDeclaration) -> None:
    cursor.accept("COLUMN")
    schema = tuple(altered.columns)
    path = field_path(schema, cursor.dotted_name("a column"), "The table")
    change: dict[str, Any]
    if not path[1:] and (words := cursor.accept("SET DEFAULT", "DROP DEFAULT")):
        if altered.rules.fills_itself(grammar.column_named(path[0], schema, "The table")):
            raise DefinitionError(
                f'"{path[0]}" is a generated or identity column: it has no default.'
            )
        default = grammar.expression_text(cursor) if words == "SET DEFAULT" else None
        altered.field_metadata[path[0]][protocol.DEFAULT] = default
        return
    if cursor.accept("COMMENT"):
        change = {"comment": cursor.string()}
    elif not path[1:] and (words := cursor.accept("SET NOT NULL", "DROP NOT NULL")):
        change = {"nullable": words == "DROP NOT NULL"}
    else:
        raise cursor.unexpected("COMMENT or TYPE, for a field")
    altered.columns = list(edited(schema, path, lambda field: replace(field, **change)))


def _cluster_by(cursor: Cursor, altered: TableDeclaration) -> None:
    cursor.expect("BY")
    altered.unset_property(CLUSTERING)
    if cursor.accept("AUTO", "NONE"):
        altered.remarks.append("No clustering columns are chosen: OPTIMIZE will only compact.")
    else:
        schema = tuple(altered.columns)
        columns = (grammar.column_named(c, schema, "The table") for c in cursor.column_names())
        altered.properties[CLUSTERING] = json.dumps([column.name for column in columns])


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


_RESHAPINGS = {
    "RENAME TO": _rename_table,
    "RENAME COLUMN": _rename_column,
    **dict.fromkeys(("DROP COLUMNS", "DROP COLUMN"), _drop_columns),
}
_COLUMN_CHANGES = {
    **dict.fromkeys(("TYPE", "SET DATA TYPE"), _change_type),
    "SYNC IDENTITY": _sync_identity,
}
_COLUMN_NOTES = ("COMMENT", "SET NOT NULL", "DROP NOT NULL", "SET DEFAULT", "DROP DEFAULT")
_FORMS: dict[str, tuple[str, Callable[[Cursor, TableDeclaration], None]]] = {
    "ADD CONSTRAINT": ("ADD CONSTRAINT", lambda cursor, table: table.read_constraint(cursor)),
    "ADD": ("ADD COLUMNS", _add_columns),
    "ALTER": ("CHANGE COLUMN", _alter_column),
    "CHANGE": ("CHANGE COLUMN", _alter_column),
    "CLUSTER": ("CLUSTER BY", _cluster_by),
    "SET TBLPROPERTIES": ("SET TBLPROPERTIES", _set_properties),
    "UNSET": ("UNSET TBLPROPERTIES", _unset_properties),
    "DROP CONSTRAINT": ("DROP CONSTRAINT", _drop_constraint),
}
