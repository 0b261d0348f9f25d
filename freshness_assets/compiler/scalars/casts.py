"""CAST and TRY_CAST in ANSI mode."""

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import collations, decimals, intervals, times, zones
from freshness_assets.compiler.scalars.expressions import (
    attempt,
    build,
    converted,
    derived,
    each,
    field_of,
    share,
)
from freshness_assets.compiler.scalars.from_string import parse
from freshness_assets.compiler.scalars.kinds import (
    DATETIMES,
    is_atomic,
    is_collated,
    is_exact,
    is_numeric,
    uncollated,
)
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.to_string import printed
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import literal, sql
from freshness_assets.duck.variant_tags import escaped
from freshness_assets.problems import DefinitionError

_MICROS = t.DecimalType(38, 6)


def cast(value: Scalar, target: t.DataType) -> Scalar:
    return _cast(value, target, lenient=False)


def try_cast(value: Scalar, target: t.DataType) -> Scalar:
    return _cast(value, target, lenient=True)


def cast_by_name(value: Scalar, target: t.DataType) -> Scalar:
    """For a column that is written by its name: a struct's fields then go by theirs too."""
    return _cast(value, target, lenient=False, by_name=True)


def with_plain_variants(value: Scalar) -> Scalar:
    """The value as it leaves the engine, where a VARIANT at any depth is ordinary JSON."""
    as_text = t.with_leaves(value.type, lambda leaf: t.STRING if leaf == t.VARIANT else leaf)
    return value if as_text == value.type else converted(value.type, "{}", cast(value, as_text))


def written_cast(value: Scalar, target: t.DataType, lenient: bool = False) -> Scalar:
    """A cast in the user's text. An integer literal then no longer counts by its own digits."""
    if value.type == target and target in t.INTEGRAL:
        return replace(value, constant=None)
    if value.width and target == t.STRING:
        return build(target, "{}", value)  # No longer a CHAR, so compared as it is.
    return _cast(value, target, lenient)


def _cast(value: Scalar, target: t.DataType, lenient: bool, by_name: bool = False) -> Scalar:
    source = value.type
    if source == target:
        return value
    if is_collated(source) or is_collated(target):
        plain = _cast(collations.relabelled(value, uncollated(source)), uncollated(target), lenient)
        return collations.relabelled(plain, target)
    if value.constant and value.constant.value is None:
        return constant(None, target)
    if source == t.VOID:
        # The value is still evaluated, because it may be a `raise_error`.
        return converted(target, "CAST({} AS VARCHAR)", value)
    if target == t.STRING:
        return printed(value)
    match source, target:
        case t.STRING, t.BINARY:
            return build(target, "encode({})", value)
        case t.STRING, t.VARIANT:
            return derived(escaped(sql("to_json({})", value.sql)), target, [value])
        case t.STRING, _ if is_atomic(target) and target != t.VOID:
            return parse(value, target, lenient)
        case t.ArrayType(), t.ArrayType(element):
            return each(value, lambda member: _cast(member, element, lenient, by_name))
        case t.MapType(key, item), t.MapType(new_key, new_item):
            entries = build(_entries(key, item), "map_entries({})", value)
            changed = _cast(entries, _entries(new_key, new_item), lenient, by_name)
            return build(target, "map_from_entries({})", changed)
        case t.StructType(fields), t.StructType(wanted) if len(fields) == len(wanted):
            order = _by_name(fields, wanted) if by_name else range(len(wanted))
            places = list(zip(order, wanted, strict=True))
            return share(lambda struct: _struct(struct, places, lenient, by_name), value)
    return (
        attempt(lambda given: _atomic(given, target), value) if lenient else _atomic(value, target)
    )


def _entries(key: t.DataType, item: t.DataType) -> t.ArrayType:
    return t.ArrayType(t.StructType((t.Field("key", key), t.Field("value", item))))


def _by_name(fields: t.Schema, wanted: t.Schema) -> Sequence[int]:
    """Where each of `wanted` is in `fields`. Names that are simply others go by position."""
    given, names = ([field.name.lower() for field in each] for each in (fields, wanted))
    if all(name == own or name not in given for name, own in zip(names, given, strict=True)):
        return range(len(names))
    if set(given) != set(names):
        raise DefinitionError(
            f"The fields ({', '.join(given)}) do not match ({', '.join(names)}).\n"
            "Give them those names, or CAST the struct to match them by position."
        )
    return [given.index(name) for name in names]


def _struct(
    value: Scalar, places: Sequence[tuple[int, t.Field]], lenient: bool, by_name: bool
) -> Scalar:
    """`places` say which field fills which. DuckDB's own cast would match them by name."""
    members = [_cast(field_of(value, i), field.type, lenient, by_name) for i, field in places]
    target = t.StructType(tuple(field for _, field in places))
    template = "CASE WHEN {} IS NOT NULL THEN CAST(row({}) AS {}) END"
    return build(target, template, value, members, target)


def _atomic(value: Scalar, target: t.DataType) -> Scalar:
    source = value.type
    if is_numeric(source) and is_numeric(target):
        return _number(value, target)
    if is_numeric(source) and target == t.BOOLEAN:
        return build(target, "{} <> 0", value)
    if source == t.BOOLEAN and is_numeric(target):
        return converted(target, "CAST({} AS TINYINT)", value)
    if source in DATETIMES and target in DATETIMES:
        local = zones.wall_clock(value)
        return zones.instant(local) if target == t.TIMESTAMP else converted(target, "{}", local)
    if source == t.TIMESTAMP and is_numeric(target):
        seconds = decimals.scaled(build(t.BIGINT, "epoch_us({})", value), _MICROS)
        whole = build(t.DecimalType(38, 0), "floor({})", seconds)
        return cast(whole if target in t.INTEGRAL else seconds, target)
    if is_numeric(source) and target == t.TIMESTAMP:
        wide = cast(value, t.DOUBLE if source in t.FLOATING else t.DecimalType(30, 12))
        return build(target, "make_timestamptz(CAST(trunc({} * 1000000) AS BIGINT))", wide)
    if changed := _interval(value, target) or _time(value, target):
        return changed
    raise DefinitionError(f"{str(source).upper()} cannot be cast to {str(target).upper()}.")


def _number(value: Scalar, target: t.DataType) -> Scalar:
    source = value.type
    if target == t.BIGINT and source in t.FLOATING:
        # Java compares with the largest BIGINT as a double, where that is one more.
        template = "CASE WHEN {0} = {1} THEN {2} ELSE CAST(trunc({0}) AS BIGINT) END"
        return build(target, template, value, literal(2.0**63), 2**63 - 1)
    if target in t.INTEGRAL and source not in t.INTEGRAL:
        return converted(target, "trunc({})", value)
    if source in t.FLOATING and isinstance(target, t.DecimalType):
        # Spark rounds the digits that the number prints as, not its exact binary value.
        template = "CASE WHEN isfinite({0}) THEN CAST(CAST({0} AS VARCHAR) AS {1}) END"
        return build(target, template, cast(value, t.DOUBLE), target)
    if source == t.DOUBLE and target == t.FLOAT:
        template = "coalesce(TRY_CAST({0} AS FLOAT), CAST({0} * 'inf'::DOUBLE AS FLOAT))"
        return build(target, template, value)
    if isinstance(source, t.DecimalType) and target == t.FLOAT:
        return converted(target, "CAST({} AS DOUBLE)", value)
    return converted(target, "{}", value)


def _interval(value: Scalar, target: t.DataType) -> Scalar | None:
    source = value.type
    if intervals.CALENDAR in (source, target):
        return None
    if isinstance(source, t.IntervalType):
        length = intervals.length_of(value)
        if isinstance(target, t.IntervalType):
            if intervals.is_year_month(source) != intervals.is_year_month(target):
                return None
            size = intervals.SIZES[target.end] if target.end != "second" else 1
            return intervals.of_length(build(t.BIGINT, "{0} // {1} * {1}", length, size), target)
        if not is_exact(target):
            return None
        if source.end == "second":
            return cast(decimals.scaled(length, _MICROS), target)
        return cast(build(t.BIGINT, "{} // {}", length, intervals.SIZES[source.end]), target)
    if isinstance(target, t.IntervalType) and is_exact(source):
        size = intervals.SIZES[target.end]
        length = converted(t.BIGINT, "{} * {}", cast(value, _MICROS), size)
        if target.end != "second":
            length = build(t.BIGINT, "{0} // {1} * {1}", length, size)
        return intervals.of_length(length, target)
    return None


def _time(value: Scalar, target: t.DataType) -> Scalar | None:
    if isinstance(target, t.TimeType) and value.type == t.TIMESTAMP_NTZ:
        return times.of_clock(value, target)
    if not times.is_time(value.type):
        return None
    if isinstance(target, t.TimeType):
        return times.of_micros(times.micros_of(value), target)
    seconds = decimals.scaled(times.micros_of(value), _MICROS)
    return cast(seconds, target) if is_exact(target) else None
