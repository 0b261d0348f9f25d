"""The streaming table being written: its columns only grow, and its earlier rows stay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from freshness_assets.definitions import types as t
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.dialect.plan import Column
from freshness_assets.duck.text import Sql, identifier, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.files.widening import evolved, storable, widens_to
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.attempt import Attempt
from freshness_assets.refresh.output import partition_columns
from freshness_assets.refresh.record import Checked
from freshness_assets.refresh.streams.state import StreamState
from freshness_assets.tables import scan
from freshness_assets.tables.snapshot import DataFile, Snapshot
from freshness_assets.tables.writing import FILE_SIZE, write_files


@dataclass(frozen=True)
class Edit:
    """SELECTs by column name: new rows, and those of `removed` files that are to stay."""

    schema: t.Schema
    state: StreamState
    added: Sql | None = None
    removed: tuple[DataFile, ...] = ()
    survivors: Sql | None = None
    rows_removed: int = 0
    checked: Checked | None = None
    file_size: int = FILE_SIZE


def kept_table(attempt: Attempt) -> Snapshot | None:
    """The table whose rows stay; None on a first build or a full refresh."""
    return None if attempt.full else attempt.target


def earlier_drops(attempt: Attempt) -> Checked:
    """Counts cover one batch, while the dropped rows that are kept add up."""
    record = None if attempt.full else attempt.record
    return Checked(dropped=record.checked.dropped if record else ())


def grown_schema(attempt: Attempt, outputs: Sequence[t.Schema]) -> t.Schema:
    """The table's columns, then any new ones that its flows give."""
    table = kept_table(attempt)
    has_rows = bool(table and table.files)
    earlier = table.schema if table and (has_rows or not outputs) else ()
    merged = merged_schema(attempt.dataset, [earlier, *outputs])
    stored = {field.name.lower(): field.nullable for field in earlier}
    declared = {column.name.lower(): column for column in attempt.dataset.columns}

    def nullable(name: str) -> bool:
        not_null = name in declared and declared[name].not_null
        return not not_null or (has_rows and stored.get(name, True))

    return tuple(replace(field, nullable=nullable(field.name.lower())) for field in merged)


def merged_schema(dataset: Dataset, schemas: Sequence[t.Schema]) -> t.Schema:
    """Columns match by name, and take the type that holds the values of all."""
    merged: dict[str, t.Field] = {}
    for field in (field for schema in schemas for field in schema):
        earlier = merged.setdefault(field.name.lower(), field)
        wide = field.type if earlier.type == t.VOID else evolved(earlier.type, field.type, True)
        if not (widens_to(field.type, wide) and widens_to(earlier.type, wide)):
            name = dataset.name
            raise DefinitionError(
                f'The column "{earlier.name}" of {name} is {earlier.type}, and a query now gives '
                f"{field.type}.\nCast it to {earlier.type}, give it a new name, or clear the "
                f"table with `freshness refresh --full {name}`.",
                dataset.origin,
            )
        merged[field.name.lower()] = replace(earlier, type=wide)
    return tuple(replace(f, type=storable(f.type)) for f in merged.values())


def columns_of(schema: t.Schema) -> list[Column]:
    return [Column(sql("stored{}", i), field.name, field.type) for i, field in enumerate(schema)]


def named(columns: Sequence[Column], rows: Sql) -> Sql:
    """A SELECT by column id as one by column name."""
    names = (sql("{} AS {}", column.id, identifier(column.name)) for column in columns)
    return sql("SELECT {} FROM ({})", joined(names), rows)


def fitted(rows: Sql, has: Sequence[t.Field | Column], schema: t.Schema) -> Sql:
    """`rows`, whose columns are `has` by name, with exactly the columns of `schema`."""
    present = {column.name.lower(): identifier(column.name) for column in has}
    values = (
        sql("{} AS {}", cast(present.get(f.name.lower(), sql("NULL")), f.type), identifier(f.name))
        for f in schema
    )
    return sql("SELECT {} FROM ({})", joined(values), rows)


def write_rows(
    attempt: Attempt, edit: Edit
) -> tuple[tuple[DataFile, ...], tuple[DataFile, ...], int]:
    """The files added and removed, and the number of new rows."""
    table, removed = kept_table(attempt), edit.removed
    partitions = partition_columns(edit.schema, attempt.dataset)
    staying = [edit.survivors] if edit.survivors else []
    if table is None:
        removed = attempt.target.files if attempt.target else ()
    elif _must_be_rewritten(table, edit.schema, partitions):
        others = [file for file in table.files if file not in removed]
        staying.append(scan.rows(attempt.connection, table, files=others))
        removed = table.files
    parts = [fitted(rows, table.schema, edit.schema) for rows in staying if table]
    parts += [edit.added] if edit.added else []
    if not parts:
        return (), removed, 0
    rows = joined((sql("({})", part) for part in parts), " UNION ALL ")
    added = write_files(
        attempt.connection, attempt.location, rows, edit.schema, partitions, edit.file_size
    )
    stayed = _row_count(removed) - edit.rows_removed if table else 0
    return added, removed, max(_row_count(added) - stayed, 0)


def _must_be_rewritten(table: Snapshot, schema: t.Schema, partitions: Sequence[str]) -> bool:
    """Other Delta readers cannot widen a value as they read it, though they fill new fields."""
    types = {field.name: field.type for field in schema}
    widened = any(
        evolved(field.type, types[field.name], False) != types[field.name]
        for field in table.schema
        if field.name in types
    )
    return bool(table.files) and (widened or tuple(partitions) != table.partition_columns)


def _row_count(files: Sequence[DataFile]) -> int:
    return sum(file.row_count or 0 for file in files)
