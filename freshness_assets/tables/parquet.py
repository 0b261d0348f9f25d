"""A call of DuckDB's Parquet reader that takes its schema from the table, not from the files."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.types import cast, type_sql
from freshness_assets.tables.delta.schema import holds
from freshness_assets.tables.snapshot import DataFile, Snapshot, StoredField, parts_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

CHANGE_TYPE = "_change_type"


def parquet_source(
    connection: "DuckDBPyConnection",
    snapshot: Snapshot,
    files: Sequence[DataFile],
    positions: Sequence[int],
    change_type: bool = False,
) -> Sql:
    """A table function with the columns at `positions`, which `source_column` names.

    A column that a file lacks is NULL, a narrower one is widened, and a stray one is left out.
    """
    layout = snapshot.layout
    by_id = layout.by_id and not change_type
    entries = [
        _entry(f"c{position}", layout.schema[position].type, layout.stored[position], by_id)
        for position in positions
    ]
    if change_type or not entries:
        entries.append(_entry(CHANGE_TYPE, t.STRING, StoredField(CHANGE_TYPE), by_id=False))
    paths = [snapshot.locate(file.path).for_duckdb(connection, file.size) for file in files]
    # Without can_have_nan a filter skips NaN rows; with hive_partitioning a folder called k=9
    # would overwrite the column k.
    return sql(
        "read_parquet({}, schema = MAP {{{}}}, hive_partitioning = false, can_have_nan = true)",
        literal(paths),
        joined(entries),
    )


def source_column(position: int, data_type: t.DataType) -> Sql:
    column = identifier(f"c{position}")
    return cast(column, data_type) if holds(data_type, t.VARIANT) else column


def _entry(name: str, data_type: t.DataType, stored: StoredField, by_id: bool) -> Sql:
    children = sql("")
    if stored.maps_parts:
        parts = zip(parts_of(data_type), stored.children, strict=True)
        entries = (_entry(part.name, part.type, child, by_id) for part, child in parts)
        children = sql(", children: MAP {{{}}}", joined(entries))
    return sql(
        "{}: {{name: {}, type: {}, default_value: NULL{}}}",
        literal(stored.id if by_id and stored.id is not None else stored.name),
        literal(name),
        literal(str(_file_type(data_type))),
        children,
    )


def _file_type(data_type: t.DataType) -> Sql:
    match data_type:
        case t.StructType(fields):
            members = (sql("{} {}", identifier(f.name), _file_type(f.type)) for f in fields)
            return sql("STRUCT({})", joined(members))
        case t.ArrayType(element):
            return sql("{}[]", _file_type(element))
        case t.MapType(key, value):
            return sql("MAP({}, {})", _file_type(key), _file_type(value))
    return sql("VARIANT") if data_type == t.VARIANT else type_sql(data_type)
