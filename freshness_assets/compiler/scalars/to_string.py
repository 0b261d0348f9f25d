"""Casts to STRING, which print as Spark prints."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import intervals, zones
from freshness_assets.compiler.scalars.expressions import (
    build,
    derived,
    each,
    fail,
    field_of,
    share,
)
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import sql
from freshness_assets.duck.variant_tags import plain


def printed(value: Scalar) -> Scalar:
    match value.type:
        case t.STRING:
            return value
        case t.VARIANT:
            return share(
                lambda json: derived(sql("({})", plain(json.sql)), t.STRING, [json]), value
            )
        case t.BINARY:
            return share(_decoded, value)
        case t.FLOAT | t.DOUBLE:
            return share(_floating, value)
        case t.TIMESTAMP:
            return printed(zones.wall_clock(value))
        case t.DecimalType(precision, scale) if precision == scale:
            return build(t.STRING, "replace(CAST({} AS VARCHAR), '.', '0.')", value)
        case t.IntervalType():
            return share(_interval, value)
        case t.ArrayType():
            return _enclosed("[", each(value, _member), "]")
        case t.MapType(key, item):
            entry = t.StructType((t.Field("key", key), t.Field("value", item)))
            entries = build(t.ArrayType(entry), "map_entries({})", value)
            return _enclosed("{", each(entries, _entry), "}")
        case t.StructType():
            return share(_struct, value)
    return build(t.STRING, "CAST({} AS VARCHAR)", value)


def as_java_prints(value: Scalar) -> Scalar:
    """Unlike a cast, JSON, CSV and `%s` give a DECIMAL below a millionth an exponent."""
    if not isinstance(value.type, t.DecimalType) or value.type.scale <= 6:
        return printed(value)
    template = (
        "CASE WHEN abs({0}) >= 0.000001 THEN {1} ELSE invoke(lambda digits: if({0} < 0, '-', '') "
        "|| rtrim(digits[1] || '.' || digits[2:], '.') || 'E-' || ({2} + 1 - strlen(digits)), "
        "coalesce(nullif(ltrim({1}, '-0.'), ''), '0' || left({1}, 0))) END"
    )
    scale = value.type.scale
    return share(lambda given: build(t.STRING, template, given, printed(given), scale), value)


def _decoded(value: Scalar) -> Scalar:
    """Spark's strings hold any bytes. Ours cannot, and must not lose them in silence."""
    failure = fail(
        "A STRING must be valid UTF-8 (make_valid_utf8 replaces what is not): X'",
        build(t.STRING, "hex({})[:200]", value),
        "'",
    )
    template = "coalesce(TRY(decode({0})), CASE WHEN {0} IS NOT NULL THEN {1} END)"
    return build(t.STRING, template, value, failure)


def _floating(value: Scalar) -> Scalar:
    """Java writes an exponent below 0.001 and from 10,000,000; DuckDB has the same digits."""
    template = (
        "CASE WHEN {0} = 0 OR (abs({0}) >= 0.001 AND abs({0}) < 1e7) THEN CAST({0} AS VARCHAR) "
        "WHEN isnan({0}) THEN 'NaN' WHEN isinf({0}) THEN if({0} < 0, '-Infinity', 'Infinity') "
        "ELSE invoke(lambda p: invoke(lambda digits: p.sign || digits[1] || '.' "
        "|| coalesce(nullif(rtrim(digits[2:], '0'), ''), '0') || 'E' "
        "|| (coalesce(TRY_CAST(p.power AS INTEGER), 0) + strlen(digits) - strlen(p.part) - 1), "
        "ltrim(p.whole || p.part, '0')), regexp_extract(CAST({0} AS VARCHAR), "
        "'(-?)(\\d+)\\.?(\\d*)e?(.*)', ['sign', 'whole', 'part', 'power'])) END"
    )
    return build(t.STRING, template, value)


def _member(value: Scalar) -> Scalar:
    return build(t.STRING, "coalesce({}, 'null')", printed(value))


def _entry(entry: Scalar) -> Scalar:
    key, item = (_member(field_of(entry, position)) for position in (0, 1))
    return build(t.STRING, "{} || ' -> ' || {}", key, item)


def _struct(value: Scalar) -> Scalar:
    assert isinstance(value.type, t.StructType)
    members = [_member(field_of(value, position)) for position in range(len(value.type.fields))]
    listed = build(t.ArrayType(t.STRING), "CASE WHEN {} IS NOT NULL THEN [{}] END", value, members)
    return _enclosed("{", listed, "}")


def _enclosed(opening: str, members: Scalar, closing: str) -> Scalar:
    template = "CASE WHEN {1} IS NOT NULL THEN {0} || concat_ws(', ', {1}) || {2} END"
    return build(t.STRING, template, opening, members, closing)


def _interval(value: Scalar) -> Scalar:
    assert isinstance(value.type, t.IntervalType)
    if value.type == intervals.CALENDAR:
        return _calendar_interval(value)
    length = intervals.length_of(value)
    text = build(t.STRING, "if({} < 0, 'INTERVAL ''-', 'INTERVAL ''')", length)
    for position, unit in enumerate(intervals.units_of(value.type)):
        amount = build(t.BIGINT, "abs({}) // {}", length, intervals.SIZES[unit])
        if position:
            amount = build(t.BIGINT, "{} % {}", amount, intervals.LIMITS[unit])
        layout = intervals.SEPARATORS[unit] if position else ""
        layout += "%02d" if unit in ("hour", "minute", "second") else "%d"
        text = build(t.STRING, "{} || printf({}, {})", text, layout, amount)
    if value.type.end == "second":
        template = "{} || rtrim(rtrim(printf('.%06d', abs({}) % 1000000), '0'), '.')"
        text = build(t.STRING, template, text, length)
    units = str(value.type).removeprefix("interval").upper()
    return build(t.STRING, "{} || {}", text, "'" + units)


def _calendar_interval(value: Scalar) -> Scalar:
    template = (
        "CASE WHEN {0} IS NOT NULL THEN coalesce(nullif(concat_ws(' ', "
        "nullif(year({0}), 0) || ' years', nullif(month({0}), 0) || ' months', "
        "nullif(day({0}), 0) || ' days', nullif(hour({0}), 0) || ' hours', "
        "nullif(minute({0}), 0) || ' minutes', "
        "rtrim(rtrim(CAST(nullif(microsecond({0}), 0) * 0.000001 AS VARCHAR), '0'), '.') "
        "|| ' seconds'), ''), '0 seconds') END"
    )
    return build(t.STRING, template, value)
