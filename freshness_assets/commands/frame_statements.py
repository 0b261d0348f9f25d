"""The SQL that writes a frame to a table, under Delta's rules for the table's schema."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from freshness_assets.commands.catalog import QueryCatalog, unknown_table
from freshness_assets.commands.dml.declarations import CLUSTERING
from freshness_assets.commands.dml.work import DmlContext
from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.parsing.literals import quote_name, quote_string, quote_table
from freshness_assets.definitions import types as t
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.ddl.session import AUTO_MERGE, OVERWRITE_MODE
from freshness_assets.problems import DefinitionError
from freshness_assets.storage.paths import resolve, table_location
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse

if TYPE_CHECKING:
    from freshness_assets.commands.frame_writes import FrameWrite

_REPLACE = 'overwrite it with .option("overwriteSchema", "true")'
_OF_THE_COLUMNS = (protocol.CONSTRAINT_PREFIX, protocol.LAST_COLUMN_ID, CLUSTERING)
"""The properties that go with the columns when those are replaced."""


def statements(context: DmlContext, name: TableName, write: FrameWrite, view: str) -> list[str]:
    """The last one writes the rows of `view`. Any before it add columns."""
    table, select, at = quote_table(name), f"SELECT * FROM {view}", write.rows.origin
    settings = context.graph.settings
    existing = Warehouse.of(settings).own(name)
    if (
        write.location
        and resolve(settings, write.location).url != table_location(settings, name).url
    ):
        raise DefinitionError(
            f"{name} is not kept at {write.location}.\n"
            "Say that it is under `tables` in freshness.yml, or remove the option path.",
            at,
        )
    if existing is None and write.needs_table:
        raise unknown_table(context.graph, name, at)
    verb = "OVERWRITE" if write.mode == "overwrite" and not write.replace_where else "INTO"
    where = f"REPLACE WHERE ({write.replace_where}\n)" if write.replace_where else ""
    if write.by_position:
        return [f"INSERT {verb} {table} {where} {select}"]
    if existing is None or write.mode in ("error", "ignore"):
        verb = "CREATE TABLE IF NOT EXISTS" if write.mode == "ignore" else "CREATE TABLE"
        return [f"{verb} {table} {_clauses(write, {})} AS {select}"]
    columns = analyze(write.rows, QueryCatalog(context.graph)).columns
    given = tuple(t.Field(column.name, column.type) for column in columns)
    by_partition = existing.partition_columns and context.setting(OVERWRITE_MODE) == "dynamic"
    is_partial = write.mode == "overwrite" and (write.replace_where or by_partition)
    if write.overwrite_schema and not is_partial:
        clauses = _clauses(write, dict(existing.properties) if write.keeps_properties else {})
        return [f"CREATE OR REPLACE TABLE {table} {clauses} AS {select}"]
    if not _is_partitioned_as(existing, write):
        raise DefinitionError(
            f"{name} is not partitioned by {', '.join(write.partition_columns)}.\n"
            f"Remove partitionBy, or {_REPLACE}.",
            at,
        )
    new, anew = [], _REPLACE + ", and all of its rows" * bool(is_partial)
    for path, kind, stored in _compared("", t.StructType(given), t.StructType(existing.schema)):
        if stored is None:
            new.append(path)
        elif not _stores(stored, kind):
            raise DefinitionError(
                f'"{path}" is {stored} in {name}, and {kind} in the frame.\n'
                f"Cast it, or to change the table, {anew}.",
                at,
            )
    insert = f"INSERT {verb} {table} BY NAME {where} {select}"
    if not new:
        return [insert]
    if not write.merge_schema and context.setting(AUTO_MERGE) != "true":
        raise DefinitionError(
            f'A schema mismatch: {name} has no column "{new[0]}".\n'
            f'Add it with .option("mergeSchema", "true"), or to replace the table, {anew}.',
            at,
        )
    # Only a MERGE adds fields at any depth.
    merge = f"MERGE WITH SCHEMA EVOLUTION INTO {table} USING"
    inserting = "AS given ON FALSE WHEN NOT MATCHED THEN INSERT *"
    if write.mode == "append":
        return [f"{merge} {view} {inserting}"]
    return [f"{merge} ({select} LIMIT 0) {inserting}", insert]


def _clauses(write: FrameWrite, kept: dict[str, str]) -> str:
    properties = {k: v for k, v in kept.items() if not k.startswith(_OF_THE_COLUMNS)}
    pairs = (properties | dict(write.properties)).items()
    clauses = {
        "PARTITIONED BY": list(map(quote_name, write.partition_columns)),
        "CLUSTER BY": list(map(quote_name, write.cluster_columns)),
        "TBLPROPERTIES": [f"{quote_string(key)} = {quote_string(value)}" for key, value in pairs],
    }
    return " ".join(f"{words} ({', '.join(items)})" for words, items in clauses.items() if items)


def _compared(
    path: str, given: t.DataType, stored: t.DataType | None
) -> Iterator[tuple[str, t.DataType, t.DataType | None]]:
    """Each innermost type of the frame, with its path and the table's type there, if any."""
    match given, stored:
        case t.StructType(), t.StructType():
            types = {field.name.lower(): field.type for field in stored.fields}
            for field in given.fields:
                inner = f"{path}.{field.name}" if path else field.name
                yield from _compared(inner, field.type, types.get(field.name.lower()))
        case t.ArrayType(), t.ArrayType():
            yield from _compared(path, given.element, stored.element)
        case t.MapType(), t.MapType():
            yield from _compared(path, given.key, stored.key)
            yield from _compared(path, given.value, stored.value)
        case _:
            yield path, given, stored


def _stores(column: t.DataType, given: t.DataType) -> bool:
    """Whether no digit or time is cut off. A number that is too large fails its own write."""
    if given in (column, t.VOID) or all(map(_is_text, (column, given))):
        return True
    if column == t.DOUBLE:
        return given == t.FLOAT or _scale(given) is not None
    ours, theirs = _scale(column), _scale(given)
    return ours is not None and theirs is not None and theirs <= ours


def _is_text(kind: t.DataType) -> bool:
    return kind == t.STRING or isinstance(kind, t.CollatedString)


def _scale(kind: t.DataType) -> int | None:
    return kind.scale if isinstance(kind, t.DecimalType) else 0 if kind in t.INTEGRAL else None


def _is_partitioned_as(table: Snapshot, write: FrameWrite) -> bool:
    """A write that names no partitions takes the table's."""
    named = [name.lower() for name in write.partition_columns]
    return not named or named == [name.lower() for name in table.partition_columns]
