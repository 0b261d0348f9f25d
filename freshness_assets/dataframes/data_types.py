"""PySpark's data types as ours, and back."""

import json

from pyspark.sql import types as spark

from freshness_assets.compiler.parser import parse_schema, parse_type
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_PRIMITIVES: dict[t.DataType, spark.DataType] = {
    t.VOID: spark.NullType(),
    t.BOOLEAN: spark.BooleanType(),
    t.TINYINT: spark.ByteType(),
    t.SMALLINT: spark.ShortType(),
    t.INT: spark.IntegerType(),
    t.BIGINT: spark.LongType(),
    t.FLOAT: spark.FloatType(),
    t.DOUBLE: spark.DoubleType(),
    t.STRING: spark.StringType(),
    t.BINARY: spark.BinaryType(),
    t.DATE: spark.DateType(),
    t.TIMESTAMP: spark.TimestampType(),
    t.TIMESTAMP_NTZ: spark.TimestampNTZType(),
    t.VARIANT: spark.VariantType(),
    t.IntervalType(): spark.CalendarIntervalType(),
}
_DAY_TIME = ("day", "hour", "minute", "second")
_YEAR_MONTH = ("year", "month")


def from_spark(given: spark.DataType) -> t.DataType:
    match given:
        case spark.StructType():
            return t.StructType(schema_from_spark(given))
        case spark.ArrayType():
            return t.ArrayType(from_spark(given.elementType))
        case spark.MapType():
            return t.MapType(from_spark(given.keyType), from_spark(given.valueType))
    return parse_type(given.simpleString())


def schema_from_spark(given: spark.StructType) -> t.Schema:
    return tuple(
        t.Field(f.name, from_spark(f.dataType), f.nullable, f.metadata.get("comment"))
        for f in given.fields
    )


def to_spark(ours: t.DataType) -> spark.DataType:
    match ours:
        case t.StructType(fields):
            return schema_to_spark(fields)
        case t.ArrayType(element):
            return spark.ArrayType(to_spark(element))
        case t.MapType(key, value):
            return spark.MapType(to_spark(key), to_spark(value))
        case t.TimeType(precision):
            return spark.TimeType(precision)
        case t.CollatedString(collation):
            return spark.StringType(collation)
        case t.TimeType(precision):
            return spark.TimeType(precision)
        case t.CollatedString(collation):
            return spark.StringType(collation)
        case t.DecimalType(precision, scale):
            return spark.DecimalType(precision, scale)
        case t.IntervalType(start, end) if start in _DAY_TIME:
            return spark.DayTimeIntervalType(_DAY_TIME.index(start), _DAY_TIME.index(end))
        case t.IntervalType(start, end) if start in _YEAR_MONTH:
            return spark.YearMonthIntervalType(_YEAR_MONTH.index(start), _YEAR_MONTH.index(end))
    return _PRIMITIVES[ours]


def schema_to_spark(schema: t.Schema) -> spark.StructType:
    return spark.StructType(
        [spark.StructField(field.name, to_spark(field.type), field.nullable) for field in schema]
    )


def read_type(given: spark.DataType | str) -> t.DataType:
    """As PySpark takes one: an object, its JSON, a type's name, or a list of columns."""
    if not isinstance(given, str):
        return from_spark(given)
    if given.lstrip().startswith("{"):
        return from_spark(spark._parse_datatype_json_value(json.loads(given)))
    try:
        return parse_type(given)
    except DefinitionError:
        if len(given.replace(":", " ").split()) == 1:
            raise
        return t.StructType(parse_schema(given))


def read_schema(given: spark.DataType | str) -> t.Schema:
    found = read_type(given)
    if not isinstance(found, t.StructType):
        raise DefinitionError(f"A schema lists columns, and this is only the type {found}.")
    return found.fields
