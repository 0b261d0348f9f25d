"""The streaming table being written: its columns only grow, and its earlier rows stay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from freshness_assets.compiler.plan import Column
from freshness_assets.definitions import types as t
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.duck.text import Sql, identifier, joined, sql, union_all
from freshness_assets.duck.types import cast
from freshness_assets.ingest.inference.widening import evolved, storable, widens_to
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.exact_cast import exact_cast
from freshness_assets.refresh.output import partition_columns
from freshness_assets.refresh.record import Checked
from freshness_assets.refresh.streams.state import StreamState
from freshness_assets.tables import scan
from freshness_assets.tables.removal import Removal
from freshness_assets.tables.snapshot import DataFile, Snapshot
from freshness_assets.tables.writing import FILE_SIZE, write_files


@dataclass(frozen=True)
class Edit:
    """`added` is a SELECT of new rows by column name."""

    schema: t.Schema
    state: StreamState
    added: Sql | None = None
    removal: Removal = Removal()  # noqa: RUF009 (immutable)
    checked: Checked | None = None
    file_size: int = FILE_SIZE


def kept_table(attempt: RefreshAttempt) -> Snapshot | None:
    """The table whose rows stay; None on a first build or a full refresh."""
    return None if attempt.full else attempt.target


def earlier_drops(attempt: RefreshAttempt) -> Checked:
    """Counts cover one batch, while the dropped rows that are kept add up."""
    record = None if attempt.full else attempt.record
    return Checked(dropped=record.checked.dropped if record else ())


def grown_schema(attempt: RefreshAttempt, outputs: Sequence[t.Schema]) -> t.Schema:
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
        # Padded strings make their column a CHAR(n). A declaration counts only for a new column.
        is_typed = any(c.type and c.name.lower() == field.name.lower() for c in dataset.columns)
        width = earlier.width or (None if is_typed else field.width)
        merged[field.name.lower()] = replace(earlier, type=wide, width=width)
    return tuple(replace(f, type=storable(f.type)) for f in merged.values())


def columns_of(schema: t.Schema) -> list[Column]:
    return [Column(sql("stored{}", i), field.name, field.type) for i, field in enumerate(schema)]


def fitted(rows: Sql, has: Sequence[t.Field | Column], schema: t.Schema) -> Sql:
    """`rows`, whose columns are `has` by name, with exactly the columns of `schema`."""
    present = {column.name.lower(): column for column in has}

    def value(field: t.Field) -> Sql:
        if column := present.get(field.name.lower()):
            return exact_cast(identifier(column.name), column.type, field.type, field.name)
        return cast(sql("NULL"), field.type)

    values = (sql("{} AS {}", value(field), identifier(field.name)) for field in schema)
    return sql("SELECT {} FROM ({})", joined(values), rows)


class Written(NamedTuple):
    added: tuple[DataFile, ...]
    removed: tuple[DataFile, ...]
    moved: frozenset[DataFile]
    marked: tuple[DataFile, ...]
    new_rows: int


def write_rows(attempt: RefreshAttempt, edit: Edit) -> Written:
    """Rows that only move get files of their own, so that a stream which reads on skips them."""
    table, partitions = kept_table(attempt), partition_columns(edit.schema, attempt.dataset)

    def written(earlier: Sql | None, new: Sql | None) -> tuple[DataFile, ...]:
        parts = [fitted(earlier, table.schema, edit.schema) if earlier and table else None, new]
        rows = union_all(filter(None, parts))
        place = attempt.connection, attempt.location
        return write_files(*place, rows, edit.schema, partitions, edit.file_size) if rows else ()

    gone = edit.removal
    if table is None:
        added, cleared = written(None, edit.added), attempt.target.files if attempt.target else ()
        return Written(added, cleared, frozenset(), (), _row_count(added))
    survivors, marked, old = gone.survivors, gone.marked, tuple[DataFile, ...]()
    if _must_be_rewritten(table, edit.schema, partitions):
        old = tuple(file for file in table.files if file not in gone.files)
        survivors = bags.union([survivors, scan.rows(attempt.connection, table, files=marked)])
        marked = ()
    added = written(survivors, edit.added)
    again = written(scan.rows(attempt.connection, table, files=old), None) if old else ()
    new_rows = max(_row_count((*added, *marked)) - _row_count(gone.files) + gone.count, 0)
    moved = frozenset((*old, *again))
    return Written((*added, *again), (*gone.files, *old), moved, marked, new_rows)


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
