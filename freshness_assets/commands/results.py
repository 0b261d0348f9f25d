"""What a statement returns: Arrow rows under Spark's types."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from freshness_assets.compiler.parser import parse_schema
from freshness_assets.definitions import types as t

_ARROW = {
    t.BOOLEAN: pa.bool_(),
    t.INT: pa.int32(),
    t.BIGINT: pa.int64(),
    t.DOUBLE: pa.float64(),
    t.STRING: pa.string(),
    t.DATE: pa.date32(),
    t.TIMESTAMP: pa.timestamp("us", "UTC"),
}


@dataclass(frozen=True)
class Result:
    """A statement that returns nothing, such as USE, has no columns."""

    schema: t.Schema = ()
    rows: pa.Table = field(default_factory=lambda: pa.table({}))
    message: str = ""
    """What the statement did, if words say it better than the rows."""


def tabulate(columns: str, rows: Iterable[Mapping[str, object] | Sequence[object]]) -> Result:
    """`columns` is "name TYPE, …". A column that a mapping leaves out is NULL."""
    schema = parse_schema(columns)
    names = [column.name for column in schema]
    records = [r if isinstance(r, Mapping) else dict(zip(names, r, strict=True)) for r in rows]
    layout = pa.schema([(column.name, _arrow_type(column.type)) for column in schema])
    return Result(schema, pa.Table.from_pylist(records, layout))


def _arrow_type(data_type: t.DataType) -> pa.DataType:
    match data_type:
        case t.ArrayType(element):
            return pa.list_(_arrow_type(element))
        case t.MapType(key, value):
            return pa.map_(_arrow_type(key), _arrow_type(value))
        case t.StructType(fields):
            return pa.struct([(member.name, _arrow_type(member.type)) for member in fields])
        case t.Primitive():
            return _ARROW[data_type]
    raise TypeError(f"no built-in table has a column of type {data_type}")
