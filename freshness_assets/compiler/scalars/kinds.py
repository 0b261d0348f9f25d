"""Families of Spark's types."""

from freshness_assets.definitions import types as t

_DOUBLE_DIGITS = 15
DATETIMES = (t.DATE, t.TIMESTAMP_NTZ, t.TIMESTAMP)
"""From the narrowest to the widest."""

_DIGITS: dict[t.DataType, tuple[int, int]] = {
    t.TINYINT: (3, 0),
    t.SMALLINT: (5, 0),
    t.INT: (10, 0),
    t.BIGINT: (20, 0),
    t.FLOAT: (14, 7),
    t.DOUBLE: (30, 15),
}


def is_exact(data_type: t.DataType) -> bool:
    return data_type in t.INTEGRAL or isinstance(data_type, t.DecimalType)


def is_numeric(data_type: t.DataType) -> bool:
    return data_type in t.FLOATING or is_exact(data_type)


def has_long_decimals(data_type: t.DataType) -> bool:
    """Whether it holds, at any depth, a DECIMAL of more digits than a DOUBLE keeps."""
    return any(
        isinstance(inner, t.DecimalType) and inner.precision > _DOUBLE_DIGITS
        for inner in t.nested_types(data_type)
    )


def is_atomic(data_type: t.DataType) -> bool:
    return not isinstance(data_type, t.ArrayType | t.MapType | t.StructType)


def is_collated(data_type: t.DataType) -> bool:
    """Whether it holds, at any depth, a string with a collation."""
    return not isinstance(data_type, t.Primitive | t.DecimalType) and any(
        isinstance(inner, t.CollatedString) for inner in t.nested_types(data_type)
    )


def uncollated(data_type: t.DataType) -> t.DataType:
    return t.with_leaves(data_type, lambda k: t.STRING if isinstance(k, t.CollatedString) else k)


def is_natively_ordered(data_type: t.DataType) -> bool:
    """Whether DuckDB compares its values as Spark does, with no key to compute first."""
    return is_atomic(data_type) and not isinstance(data_type, t.CollatedString)


def is_orderable(data_type: t.DataType) -> bool:
    match data_type:
        case t.ArrayType(element):
            return is_orderable(element)
        case t.StructType(fields):
            return all(is_orderable(field.type) for field in fields)
    return not isinstance(data_type, t.MapType) and data_type != t.VARIANT


def as_decimal(number: t.DataType) -> t.DecimalType:
    """The DECIMAL that Spark takes a numeric type for."""
    return number if isinstance(number, t.DecimalType) else t.DecimalType(*_DIGITS[number])
