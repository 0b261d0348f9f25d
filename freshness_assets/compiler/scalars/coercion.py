"""Spark's implicit conversions in ANSI mode."""

from collections.abc import Iterable, Sequence

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.intervals import UNITS, is_day_time, is_year_month
from freshness_assets.compiler.scalars.kinds import (
    DATETIMES,
    as_decimal,
    is_atomic,
    is_numeric,
    uncollated,
)
from freshness_assets.compiler.scalars.literals import MAX_PRECISION
from freshness_assets.compiler.scalars.times import is_time
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError


def common_type(types: Iterable[t.DataType]) -> t.DataType:
    """The type in which values of all these types meet, as in CASE, UNION or an array."""
    result: t.DataType = t.VOID
    for data_type in types:
        wider = wider_type(result, data_type)
        if wider is None:
            raise DefinitionError(
                f"{str(result).upper()} and {str(data_type).upper()} have no type in common."
                "\nCast one of them."
            )
        result = wider
    return result


def common_type_of_kind(types: Sequence[t.DataType]) -> t.DataType:
    """Like `common_type`, for the functions in which Spark turns no string into another type."""
    result = common_type(types)
    if t.STRING in types and uncollated(result) != t.STRING:
        raise DefinitionError(f"STRING does not turn into {str(result).upper()} here.\nCast it.")
    return result


def named_like(given: t.DataType, model: t.DataType) -> t.DataType:
    """The type with the model's names for its fields, to match structs by position."""
    match given, model:
        case t.StructType(fields), t.StructType(named) if len(fields) == len(named):
            pairs = zip(fields, named, strict=True)
            return t.StructType(
                tuple(t.Field(b.name, named_like(a.type, b.type)) for a, b in pairs)
            )
        case t.ArrayType(element), t.ArrayType(other):
            return t.ArrayType(named_like(element, other))
    return given


def unify(values: Sequence[Scalar]) -> list[Scalar]:
    """The values, each cast to their common type."""
    data_type = common_type(value.type for value in values)
    return [cast(value, data_type) for value in values]


def wider_type(left: t.DataType, right: t.DataType) -> t.DataType | None:
    if left == right or right == t.VOID:
        return left
    if left == t.VOID:
        return right
    if is_numeric(left) and is_numeric(right):
        return _wider_number(left, right)
    if isinstance(left, t.CollatedString) or isinstance(right, t.CollatedString):
        return _wider_collated(left, right)
    if t.STRING in (left, right):
        return _string_meets(right if left == t.STRING else left)
    if left in DATETIMES and right in DATETIMES:
        return max(left, right, key=DATETIMES.index)
    match left, right:
        case t.IntervalType() as a, t.IntervalType() as b:
            return _wider_interval(a, b)
        case t.TimeType(a_precision), t.TimeType(b_precision):
            return t.TimeType(max(a_precision, b_precision))
        case t.ArrayType(a_element), t.ArrayType(b_element):
            element = wider_type(a_element, b_element)
            return element and t.ArrayType(element)
        case t.MapType(a_key, a_value), t.MapType(b_key, b_value):
            key, value = wider_type(a_key, b_key), wider_type(a_value, b_value)
            return key and value and t.MapType(key, value)
        case t.StructType(a_fields), t.StructType(b_fields):
            return _wider_struct(a_fields, b_fields)
    return None


def converts_implicitly(source: t.DataType, target: t.DataType) -> bool:
    """Whether a function that expects `target` accepts `source`."""
    if source in (target, t.VOID):
        return True
    if source == t.STRING or isinstance(source, t.CollatedString):
        return is_atomic(target) and target != t.VARIANT
    if target == t.STRING:
        return is_atomic(source)
    match source, target:
        case t.ArrayType(given), t.ArrayType(wanted):
            return converts_implicitly(given, wanted)
        case t.MapType(key, value), t.MapType(wanted_key, wanted_value):
            return converts_implicitly(key, wanted_key) and converts_implicitly(value, wanted_value)
    families = (is_numeric, DATETIMES.__contains__, is_day_time, is_year_month, is_time)
    return any(family(source) and family(target) for family in families)


def _wider_number(left: t.DataType, right: t.DataType) -> t.DataType:
    if left in t.FLOATING or right in t.FLOATING:
        return t.DOUBLE
    if left in t.INTEGRAL and right in t.INTEGRAL:
        return max(left, right, key=t.INTEGRAL.index)
    a, b = as_decimal(left), as_decimal(right)
    whole = max(a.precision - a.scale, b.precision - b.scale)
    scale = min(max(a.scale, b.scale), MAX_PRECISION - whole)
    return t.DecimalType(whole + scale, scale)


def _string_meets(other: t.DataType) -> t.DataType | None:
    if is_numeric(other):
        return t.BIGINT if other in t.INTEGRAL else t.DOUBLE
    if isinstance(other, t.IntervalType):
        return None
    return other if is_atomic(other) else None


def _wider_collated(left: t.DataType, right: t.DataType) -> t.DataType | None:
    """A collation written with COLLATE beats a column's, and either beats none."""
    collated = [each for each in (left, right) if isinstance(each, t.CollatedString)]
    plain = wider_type(uncollated(left), uncollated(right))
    strongest = [each for each in collated if each.explicit] or collated
    return plain if plain != t.STRING else None if strongest[1:] else strongest[0]


def _wider_interval(left: t.IntervalType, right: t.IntervalType) -> t.IntervalType | None:
    if not any(kind(left) and kind(right) for kind in (is_day_time, is_year_month)):
        return None
    start = min(left.start, right.start, key=UNITS.index)
    return t.IntervalType(start, max(left.end, right.end, key=UNITS.index))


def _wider_struct(left: t.Schema, right: t.Schema) -> t.StructType | None:
    if [f.name.lower() for f in left] != [f.name.lower() for f in right]:
        return None
    fields = []
    for a, b in zip(left, right, strict=True):
        wider = wider_type(a.type, b.type)
        if wider is None:
            return None
        fields.append(t.Field(a.name, wider))
    return t.StructType(tuple(fields))
