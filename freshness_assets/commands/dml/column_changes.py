"""RENAME COLUMN, DROP COLUMN and ALTER COLUMN TYPE.

A table that maps its columns needs only new metadata to rename or drop one. Otherwise, and for a
new type, its files are written again, so that it asks nothing new of its readers.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from freshness_assets.commands.dml.declarations import CLUSTERING
from freshness_assets.commands.dml.grammar import column_named
from freshness_assets.commands.dml.new_rows import Rules
from freshness_assets.commands.dml.work import StatementAttempt
from freshness_assets.compiler.plan import Column
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import sql
from freshness_assets.problems import DefinitionError
from freshness_assets.tables import scan
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.field_metadata import (
    DECLARED_TYPE,
    PHYSICAL_NAME,
    FieldPath,
    fields,
)
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.redefinition import layout_after
from freshness_assets.tables.delta.schema import read_layout, schema_document
from freshness_assets.tables.evolution import RESHAPED, widens
from freshness_assets.tables.snapshot import parts_of
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.writing import write_layout


def rename_column(work: StatementAttempt, table: DeltaSnapshot, path: FieldPath, name: str) -> None:
    path = field_path(table.schema, path, table.name)
    schema = edited(table.schema, path, lambda field: replace(field, name=name))

    def follow(columns: Sequence[str]) -> list[str]:
        return [name if (column,) == path else column for column in columns]

    properties = dict(table.properties)
    if CLUSTERING in properties:
        properties[CLUSTERING] = json.dumps(follow(json.loads(properties[CLUSTERING])))
    transaction = Transaction(
        "RENAME COLUMN",
        schema=schema,
        partition_columns=follow(table.partition_columns),
        properties=properties,
        renamed={(*path[:-1], name): path[-1]},
    )
    _refuse_dependents(work, table, path)
    _reshape(work, table, transaction, [path[0], *follow(path[:1])])


def drop_columns(work: StatementAttempt, table: DeltaSnapshot, paths: Sequence[FieldPath]) -> None:
    schema, clustered = table.schema, json.loads(table.properties.get(CLUSTERING, "[]"))
    paths = [field_path(schema, path, table.name) for path in paths]
    for path in paths:
        if path[0] in table.partition_columns or (path[0] in clustered and len(path) == 1):
            raise DefinitionError(
                f'{table.name} is partitioned or clustered by "{path[0]}", so it cannot be dropped.'
                "\nWrite the table again without it, with CREATE OR REPLACE TABLE … AS SELECT."
            )
        _refuse_dependents(work, table, path)
        schema = edited(schema, path, lambda _: None)
    _reshape(work, table, Transaction("DROP COLUMNS", schema=schema), [path[0] for path in paths])


def change_type(
    work: StatementAttempt, table: DeltaSnapshot, path: FieldPath, kind: t.DataType, length: str
) -> None:
    """`length` is "varchar(n)" or "char(n)" if the type was written so."""
    path = field_path(table.schema, path, table.name)

    def widen(field: t.Field) -> t.Field:
        if not widens(field.type, kind):
            raise DefinitionError(
                f'"{".".join(path)}" cannot go from {field.type} to {kind}: a type can only be '
                "widened.\nCast the column in CREATE OR REPLACE TABLE … AS SELECT."
            )
        return replace(field, type=kind)

    schema = edited(table.schema, path, widen)
    rules = Rules.of(table)
    if schema != table.schema and rules.fills_itself(column_named(path[0], schema, table.name)):
        raise DefinitionError(f'"{path[0]}" is a generated or identity column: its type is fixed.')
    metadata = {}
    if len(path) == 1:
        _require_no_shorter(str(table.field_metadata[path[0]].get(DECLARED_TYPE, "")), length)
        metadata[path[0]] = {DECLARED_TYPE: length or None}
    transaction = Transaction("CHANGE COLUMN", schema=schema, field_metadata=metadata)
    if schema != table.schema:
        _refuse_dependents(work, table, path)
        transaction = _rewritten(work, table, transaction)
        transaction = replace(transaction, moved={*transaction.added, *transaction.removed})
    work.commit(table.name, table, transaction)


def field_path(schema: t.Schema, written: FieldPath, owner: object) -> FieldPath:
    """The path as the schema spells it."""
    path: FieldPath = ()
    for name in written:
        if not schema:
            raise DefinitionError(f'"{".".join(path)}" has no fields.')
        field = column_named(name, schema, f'"{".".join(path)}"' if path else owner)
        path, schema = (*path, field.name), parts_of(field.type)
    return path


def edited(
    schema: t.Schema, path: FieldPath, edit: Callable[[t.Field], t.Field | None]
) -> t.Schema:
    """The schema with the field at `path` replaced, or left out if `edit` gives None."""

    def inside(field: t.Field) -> t.Field:
        before = parts_of(field.type)
        parts = edited(before, path[1:], edit)
        if isinstance(field.type, t.StructType):
            return replace(field, type=t.StructType(parts))
        if [part.name for part in parts] != [part.name for part in before]:
            raise DefinitionError(f'"{path[1]}" is part of the type {field.type}, and no field.')
        return replace(field, type=type(field.type)(*(part.type for part in parts)))  # type: ignore[arg-type]

    change = inside if path[1:] else edit
    result = tuple(filter(None, (change(f) if f.name == path[0] else f for f in schema)))
    if not result:
        raise DefinitionError(f'"{path[0]}" is the only column or field left, so it must stay.')
    return result


def _reshape(
    work: StatementAttempt, table: DeltaSnapshot, transaction: Transaction, columns: list[str]
) -> None:
    if protocol.mapping_mode(table.properties) == "none":
        if protocol.is_on(table.properties, protocol.APPEND_ONLY):
            raise DefinitionError(
                f"{table.name} is append-only, so its files cannot be written again.\n"
                f"Set its property {protocol.MAPPING_MODE} to 'name', and they need not be."
            )
        transaction = replace(_rewritten(work, table, transaction), info={RESHAPED: columns})
    work.commit(table.name, table, transaction)


def _rewritten(
    work: StatementAttempt, table: DeltaSnapshot, transaction: Transaction
) -> Transaction:
    """The transaction, with every row moved to files of its new schema."""
    layout = stored = layout_after(table, transaction)
    if transaction.renamed:
        document = schema_document(layout.schema)
        for path, noted in fields(document):
            noted[PHYSICAL_NAME] = transaction.renamed.get(path, path[-1])
        stored = read_layout(document, layout.partition_columns, "name")
    rows = scan.rows(work.connection, replace(table, layout=stored), verbatim=True)
    added = write_layout(work.connection, table.location, rows, layout)
    return replace(transaction, added=added, removed=table.files)


def _refuse_dependents(work: StatementAttempt, table: DeltaSnapshot, path: FieldPath) -> None:
    """A rule depends on the field if its expression does not compile without it."""
    placeholder = "__freshness_absent"
    absent = path[: max(n for n in range(1, len(path) + 1) if _is_field(table.schema, path[:n]))]
    schema = edited(table.schema, absent, lambda field: replace(field, name=placeholder))
    columns = [Column(sql("old{}", n), f.name, f.type) for n, f in enumerate(schema)]
    for rule, expression in _rules(Rules.of(table)):
        try:
            work.expression(expression, columns)
        except DefinitionError:
            raise DefinitionError(
                f'"{".".join(path)}" cannot be changed, because {rule} depends on it.\n'
                "Drop that first."
            ) from None


def _is_field(schema: t.Schema, path: FieldPath) -> bool:
    """False for the element of an array, and the key or value of a map."""
    kind: t.DataType = t.StructType(schema)
    for name in path[:-1]:
        kind = next(part.type for part in parts_of(kind) if part.name == name)
    return isinstance(kind, t.StructType)


def _rules(rules: Rules) -> Iterator[tuple[str, str]]:
    yield from rules.constraints()
    for column in rules.schema:
        if formula := rules.generation(column):
            yield f'the generated column "{column.name}" ({formula})', formula


def _require_no_shorter(old: str, new: str) -> None:
    def limit(declared: str) -> float:
        return int(declared.partition("(")[2][:-1]) if declared.endswith(")") else float("inf")

    if limit(new) < limit(old):
        raise DefinitionError(
            f"A column cannot go from {old or 'string'} to {new}: a type can only be widened.\n"
            "To limit its length, add a CHECK constraint."
        )
