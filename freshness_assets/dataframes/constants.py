"""Python values and Arrow tables as syntax."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
from pyspark.sql import types as spark
from pyspark.sql.connect.expressions import LiteralExpression

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.scalars.literals import decimal_type_of
from freshness_assets.dataframes.data_types import from_spark
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, SourceLocation

_EPOCH = datetime(1970, 1, 1)


def of_literal(literal: LiteralExpression, at: SourceLocation) -> tree.Expression:
    """The client holds dates and times as counts since the epoch."""
    value, data_type = literal._value, from_spark(literal._dataType)
    if isinstance(value, Decimal) and value.is_finite():
        data_type = decimal_type_of(value)
    elif isinstance(value, list) and isinstance(literal._dataType, spark.ArrayType):
        members = (LiteralExpression(each, literal._dataType.elementType) for each in value)
        return tree.Call(at, ("array",), tuple(of_literal(member, at) for member in members))
    elif value is not None and data_type == t.DATE:
        value = _EPOCH.date() + timedelta(days=value)
    elif value is not None and data_type in (t.TIMESTAMP, t.TIMESTAMP_NTZ):
        value = _EPOCH + timedelta(microseconds=value)
        value = value.replace(tzinfo=UTC) if data_type == t.TIMESTAMP else value
    elif value is not None and isinstance(data_type, t.IntervalType):
        value = timedelta(microseconds=value)
    return of_type(value, data_type, at)


def of_type(value: Any, data_type: t.DataType, at: SourceLocation) -> tree.Expression:
    """Takes what Arrow's `to_pylist` gives."""
    function = ""
    match data_type:
        case _ if value is None:
            return tree.Literal(at, None, data_type)
        case t.VARIANT:
            raise DefinitionError(
                "A VariantVal is not supported.\nGive JSON text, and call parse_json on it.", at
            )
        case t.ArrayType(element):
            function, parts = "array", [of_type(each, element, at) for each in value]
        case t.MapType(key, mapped):
            pairs = ((of_type(k, key, at), of_type(v, mapped, at)) for k, v in value)
            function, parts = "map", [part for pair in pairs for part in pair]
        case t.StructType(fields):
            members = zip(fields, value.values(), strict=True)
            named = (tree.Aliased(at, of_type(v, f.type, at), (f.name,)) for f, v in members)
            return tree.Call(at, ("struct",), tuple(named))
    if function:
        return tree.Cast(at, tree.Call(at, (function,), tuple(parts)), data_type)
    match value:
        case timedelta():
            seconds = Decimal(value // timedelta(microseconds=1)).scaleb(-6)
            return tree.Cast(at, tree.Interval(at, ((f"{seconds:f}", "second"),)), data_type)
        case date():
            return tree.TypedLiteral(at, str(value), data_type)
        case Decimal() if not value.is_finite():
            raise DefinitionError(f"A DECIMAL cannot be {value}.\nUse a float.", at)
        case bytearray():
            value = bytes(value)
    return tree.Literal(at, value, data_type)


def of_table(rows: pa.Table | None, schema: t.Schema, at: SourceLocation) -> frame_tree.Chain:
    """What `createDataFrame` was given."""
    if not schema:
        raise DefinitionError("createDataFrame needs at least one column.", at)
    values = (
        list(zip(*(column.to_pylist() for column in rows.columns), strict=True)) if rows else []
    )
    cells = tuple(
        tuple(of_type(value, field.type, at) for value, field in zip(row, schema, strict=True))
        for row in values or [(None,) * len(schema)]
    )
    steps: list[frame_tree.Step] = [frame_tree.NamesStep(at, tuple(f.name for f in schema))]
    if not values:
        steps.append(frame_tree.FilterStep(at, tree.Literal(at, False, t.BOOLEAN)))
    return frame_tree.Chain(at, tree.InlineTable(at, cells), tuple(steps))
