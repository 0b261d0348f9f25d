"""MERGE WITH SCHEMA EVOLUTION: the target gains the columns and fields that the source brings."""

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.commands.dml.work import StatementAttempt
from freshness_assets.compiler.parsing.dml import MergeClause
from freshness_assets.compiler.parsing.literals import quote_name, spelled
from freshness_assets.definitions import types as t
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.redefinition import layout_after
from freshness_assets.tables.transaction import Transaction


def evolved(
    work: StatementAttempt,
    table: DeltaSnapshot,
    alias: str,
    source: t.Schema,
    clauses: Sequence[MergeClause],
) -> DeltaSnapshot:
    """The table as it reads with the new columns, which the statement's commit then adds."""
    assigned: list[t.Field] = []
    for clause in (clause for clause in clauses if clause.action != "DELETE"):
        if clause.assignments is None:
            excepted = {name.lower() for name in clause.excepted}
            assigned += [column for column in source if column.name.lower() not in excepted]
        for path, _ in clause.assignments or ():
            qualified = len(path) > 1 and path[0].lower() == alias.lower()
            assigned += _along(source, path[qualified:])
    schema = _merged_fields(table.schema, assigned)
    if schema == table.schema:
        return table
    work.new_schema = schema
    return replace(table, layout=layout_after(table, Transaction("MERGE", schema=schema)))


def by_name(value: str, given: t.DataType, wanted: t.DataType, current: str | None) -> str:
    """SQL that gives a value the fields of `wanted`. One that it lacks stays as in `current`."""
    match given, wanted:
        case t.StructType(), t.StructType() if given != wanted:
            types = {field.name.lower(): field.type for field in given.fields}
            members = []
            for field in wanted.fields:
                name, kind = quote_name(field.name), types.get(field.name.lower())
                kept = current and f"{current}.{name}"
                member = by_name(f"{value}.{name}", kind, field.type, kept) if kind else kept
                members.append(f"{spelled(field.name)}, {member or 'NULL'}")
            keeps = current and any(field.name.lower() not in types for field in wanted.fields)
            present = f"{value} IS NOT NULL" + (f" OR {current} IS NOT NULL" if keeps else "")
            return f"CASE WHEN {present} THEN named_struct({', '.join(members)}) END"
        case t.ArrayType(), t.ArrayType() if given != wanted:
            return f"transform({value}, e -> {by_name('e', given.element, wanted.element, None)})"
        case t.MapType(), t.MapType() if given != wanted:
            held = by_name("v", given.value, wanted.value, None)
            return f"transform_values({value}, (k, v) -> {held})"
    return value


def _along(schema: t.Schema, path: Sequence[str]) -> t.Schema:
    """The part of a schema that a path leads to, with what holds it. It may be nothing."""
    for field in schema:
        if field.name.lower() == path[0].lower():
            if not path[1:]:
                return (field,)
            if isinstance(field.type, t.StructType) and (
                inner := _along(field.type.fields, path[1:])
            ):
                return (replace(field, type=t.StructType(inner)),)
    return ()


def _merged_fields(ours: t.Schema, theirs: Sequence[t.Field]) -> t.Schema:
    fields = {field.name.lower(): field for field in ours}
    for field in theirs:
        known = fields.get(field.name.lower(), t.Field(field.name, t.VOID))
        fields[field.name.lower()] = replace(known, type=_merged(known.type, field.type))
    return tuple(fields.values())


def _merged(ours: t.DataType, theirs: t.DataType) -> t.DataType:
    """A column keeps its type, unless it is VOID, and gains fields at any depth."""
    match ours, theirs:
        case t.StructType(), t.StructType():
            return t.StructType(_merged_fields(ours.fields, theirs.fields))
        case t.ArrayType(), t.ArrayType():
            return t.ArrayType(_merged(ours.element, theirs.element))
        case t.MapType(), t.MapType():
            return t.MapType(ours.key, _merged(ours.value, theirs.value))
    return theirs if ours == t.VOID else ours
