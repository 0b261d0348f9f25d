"""A result as a Polars DataFrame, which can hold neither Arrow's intervals nor a name twice."""

import os
from datetime import timedelta
from itertools import count
from typing import Any

import polars
import pyarrow as pa

from freshness_assets.commands.results import Result
from freshness_assets.definitions import types as t

_PARTS = pa.struct({"months": pa.int32(), "days": pa.int32(), "nanoseconds": pa.int64()})


def to_polars(result: Result) -> polars.DataFrame:
    columns: dict[str, pa.ChunkedArray | pa.Array] = {}
    for column, values in zip(result.schema, result.rows.columns, strict=True):
        later = (f"{column.name}_{n}" for n in count(1))
        free = (name for name in later if name not in {*columns, *result.rows.column_names})
        layout = _arrow_type(values.type, column.type)
        if layout != values.type:
            values = pa.array([_converted(value, layout) for value in values.to_pylist()], layout)
        columns[next(free) if column.name in columns else column.name] = values
    return polars.DataFrame(pa.table(columns))


def _arrow_type(arrow: pa.DataType, data_type: t.DataType) -> pa.DataType:
    """A length of time becomes a duration, and an interval that can hold months a struct."""
    if "month_day_nano_interval" not in str(arrow):
        return arrow
    match data_type:
        case t.ArrayType(element):
            return pa.list_(_arrow_type(arrow.value_type, element))
        case t.MapType(key, value):
            return pa.map_(_arrow_type(arrow.key_type, key), _arrow_type(arrow.item_type, value))
        case t.StructType(fields):
            pairs = zip(arrow, fields, strict=True)
            return pa.struct({a.name: _arrow_type(a.type, field.type) for a, field in pairs})
        case t.IntervalType(start="day" | "hour" | "minute" | "second"):
            # Polars' own switch for how it takes Arrow's intervals.
            return _PARTS if "POLARS_IMPORT_INTERVAL_AS_STRUCT" in os.environ else pa.duration("us")
    return _PARTS


def _converted(value: Any, layout: pa.DataType) -> object:
    match value:
        case pa.MonthDayNano() if layout == _PARTS:
            return tuple(value)
        case pa.MonthDayNano():
            return timedelta(days=value.days, microseconds=value.nanoseconds // 1000)
        case list() if pa.types.is_map(layout):
            types = layout.key_type, layout.item_type
            return [tuple(map(_converted, pair, types)) for pair in value]
        case list():
            return [_converted(item, layout.value_type) for item in value]
        case dict():
            return {field.name: _converted(value[field.name], field.type) for field in layout}
    return value
