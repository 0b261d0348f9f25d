"""How DuckDB holds each of Spark's types."""

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, sql

_PRIMITIVES = {
    t.VOID: sql("INTEGER"),
    t.BOOLEAN: sql("BOOLEAN"),
    t.TINYINT: sql("TINYINT"),
    t.SMALLINT: sql("SMALLINT"),
    t.INT: sql("INTEGER"),
    t.BIGINT: sql("BIGINT"),
    t.FLOAT: sql("FLOAT"),
    t.DOUBLE: sql("DOUBLE"),
    t.STRING: sql("VARCHAR"),
    t.BINARY: sql("BLOB"),
    t.DATE: sql("DATE"),
    t.TIMESTAMP: sql("TIMESTAMPTZ"),
    t.TIMESTAMP_NTZ: sql("TIMESTAMP"),
    t.VARIANT: sql("JSON"),
}


def type_sql(data_type: t.DataType) -> Sql:
    match data_type:
        case t.DecimalType(precision, scale):
            return sql("DECIMAL({},{})", precision, scale)
        case t.IntervalType():
            return sql("INTERVAL")
        case t.TimeType():
            return sql("TIME")
        case t.CollatedString():
            return sql("VARCHAR")
        case t.ArrayType(element):
            return sql("{}[]", type_sql(element))
        case t.MapType(key, value):
            return sql("MAP({}, {})", type_sql(key), type_sql(value))
        case t.StructType(fields):
            members = (sql("{} {}", identifier(f.name), type_sql(f.type)) for f in fields)
            return sql("STRUCT({})", joined(members))
    return _PRIMITIVES[data_type]


def cast(value: Sql, data_type: t.DataType) -> Sql:
    """DuckDB's own cast, for a value that already fits. Spark's casts are in `compiler`."""
    return sql("CAST({} AS {})", value, type_sql(data_type))
