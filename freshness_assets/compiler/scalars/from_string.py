"""Casts from STRING, which accept exactly what Spark accepts."""

import re
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal

from freshness_assets.compiler.plan import Scalar, Volatility
from freshness_assets.compiler.scalars import intervals, times, zones
from freshness_assets.compiler.scalars.expressions import build, fail, share, volatile
from freshness_assets.compiler.scalars.literals import constant, fits
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import literal

NOW = Scalar(
    build(t.TIMESTAMP, "CAST(getvariable('freshness_now') AS TIMESTAMPTZ)").sql,
    t.TIMESTAMP,
    volatility=Volatility.TIME,
)
TODAY = Scalar(build(t.DATE, "CAST({} AS DATE)", NOW).sql, t.DATE, volatility=Volatility.DATE)

_BLANKS = r"[\x00-\x20\x7f]*"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_DATE = r"([+-]?\d{4,7})(?:-(\d\d?)(?:-(\d\d?)(?:[ T](?s:.*))?)?)?"
_CLOCK = r"(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))? *([A-Za-z+-][\w/:+-]*)?)?)?"
_TIMESTAMP = rf"([+-]?\d{{4,6}})(?:-(\d\d?)(?:-(\d\d?)(?:[ T]{_CLOCK})?)?)?"
_PLAIN_TIMESTAMP = r"\d{4}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?)?"
_RELATIVE_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}


def parse(text: Scalar, target: t.DataType, lenient: bool) -> Scalar:
    """The value that the text spells. If there is none, NULL when lenient, or else an error."""
    if text.constant and (value := _parse_constant(str(text.constant.value), target)):
        return value

    def strictly(given: Scalar) -> Scalar:
        failure = fail(f"Cannot cast to {str(target).upper()} (try_cast gives NULL): ", given)
        template = "coalesce({}, CASE WHEN {} IS NOT NULL THEN {} END)"
        return build(target, template, _parse_or_null(given, target), given, failure)

    lenient |= target == intervals.CALENDAR  # Spark never raises for these.
    return share((lambda given: _parse_or_null(given, target)) if lenient else strictly, text)


def _parse_constant(text: str, target: t.DataType) -> Scalar | None:
    """The usual spellings become literals, which DuckDB can push into a scan."""
    if target in t.INTEGRAL and re.fullmatch(r"-?[0-9]{1,19}", text) and fits(int(text), target):
        return build(target, "{}", constant(int(text), target))
    if target not in (t.DATE, t.TIMESTAMP, t.TIMESTAMP_NTZ):
        return None
    word = text.strip().lower()
    if word == "epoch":
        epoch = constant(datetime(1970, 1, 1))
        return zones.at_offset(epoch, 0) if target == t.TIMESTAMP else _from_clock(epoch, target)
    if word == "now" and target != t.DATE:
        return NOW if target == t.TIMESTAMP else zones.wall_clock(NOW)
    if word in _RELATIVE_DAYS or word == "now":
        day = build(t.DATE, "{} + {}", TODAY, _RELATIVE_DAYS.get(word, 0))
        return _from_clock(zones.wall_clock(day), target)
    with suppress(ValueError):
        if target == t.DATE and re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return constant(date.fromisoformat(text))
        if re.fullmatch(_PLAIN_TIMESTAMP, text):
            return _from_clock(constant(datetime.fromisoformat(text)), target)
    if re.match(r"\s*T?\d\d?:", text) and target == t.TIMESTAMP:
        today = build(t.STRING, "CAST({} AS VARCHAR) || ' ' || {}", TODAY, text.lstrip(" T"))
        return volatile(parse(today, target, lenient=False), Volatility.DATE)
    return None


def _from_clock(local: Scalar, target: t.DataType) -> Scalar:
    if target == t.DATE:
        return build(t.DATE, "CAST({} AS DATE)", local)
    return zones.instant(local) if target == t.TIMESTAMP else local


def _parse_or_null(text: Scalar, target: t.DataType) -> Scalar:
    if target in t.INTEGRAL:
        # Printing the number again is a cheap proof that the text was nothing but its digits.
        template = (
            "CASE WHEN CAST(TRY_CAST({0} AS {1}) AS VARCHAR) = {0} THEN TRY_CAST({0} AS {1}) "
            "ELSE TRY_CAST({2} AS {1}) END"
        )
        return build(target, template, text, target, _trimmed(text, r"[+-]?\d+"))
    if target in t.FLOATING or isinstance(target, t.DecimalType):
        special = f"({_NUMBER})[dDfF]?|((?i:[+-]?inf(?:inity)?|nan)|[+-]NaN)"
        pattern = special if target in t.FLOATING else f"({_NUMBER})()"
        template = (
            "CASE WHEN regexp_full_match({0}, {number}) THEN TRY_CAST({0} AS {1}) "
            "WHEN regexp_matches({0}, {2}) "
            "THEN TRY_CAST(regexp_replace({0}, {2}, '\\1\\2') AS {1}) END"
        )
        return build(target, template, text, target, _whole(pattern), number=_NUMBER)
    if target == t.BOOLEAN:
        template = (
            "CASE WHEN {0} IN ('t', 'true', 'y', 'yes', '1') THEN TRUE "
            "WHEN {0} IN ('f', 'false', 'n', 'no', '0') THEN FALSE END"
        )
        return build(target, template, build(t.STRING, "lower({})", _trimmed(text, r"\w+")))
    if isinstance(target, t.TimeType):
        return times.parse_or_null(text, target)
    if isinstance(target, t.IntervalType):
        return _interval(text, target)
    return _date(text) if target == t.DATE else _timestamp(text, target)


def _whole(pattern: str) -> str:
    return f"^{_BLANKS}(?:{pattern}){_BLANKS}$"


def _trimmed(text: Scalar, pattern: str) -> Scalar:
    return build(t.STRING, "regexp_extract({}, {}, 1)", text, _whole(f"({pattern})"))


def _date(text: Scalar) -> Scalar:
    template = (
        "CASE WHEN {0} LIKE '____-__-__' AND CAST(TRY_CAST({0} AS DATE) AS VARCHAR) = {0} "
        "THEN TRY_CAST({0} AS DATE) WHEN regexp_matches({0}, {1}) THEN "
        "invoke(lambda p: TRY(make_date(CAST(p.y AS INTEGER), "
        "coalesce(TRY_CAST(p.m AS INTEGER), 1), coalesce(TRY_CAST(p.d AS INTEGER), 1))), "
        "regexp_extract({0}, {1}, ['y', 'm', 'd'])) END"
    )
    return build(t.DATE, template, text, _whole(_DATE))


def _timestamp(text: Scalar, target: t.DataType) -> Scalar:
    def assemble(parts: Scalar) -> Scalar:
        template = (
            "CASE WHEN CAST('0' || {0}.h AS INTEGER) < 24 AND CAST('0' || {0}.s AS INTEGER) < 60 "
            "THEN make_timestamp(CAST({0}.y AS INTEGER), coalesce(TRY_CAST({0}.m AS INTEGER), 1), "
            "coalesce(TRY_CAST({0}.d AS INTEGER), 1), CAST('0' || {0}.h AS INTEGER), "
            "CAST('0' || {0}.i AS INTEGER), CAST('0' || {0}.s AS INTEGER)) "
            "+ to_microseconds(CAST(rpad({0}.f, 6, '0') AS BIGINT)) END"
        )
        zone = zones.known_zone(build(t.STRING, "{}.z", parts))
        return share(place, build(t.TIMESTAMP_NTZ, template, parts), zone)

    def place(local: Scalar, zone: Scalar) -> Scalar:
        zoned = zones.instant(local, zone)
        if target == t.TIMESTAMP_NTZ:
            template = "CASE WHEN {} = '' THEN {} WHEN {} IS NOT NULL THEN {} END"
            return build(target, template, zone, local, zoned, local)
        template = "CASE WHEN {} = '' THEN {} ELSE {} END"
        return build(target, template, zone, zones.instant(local), zoned)

    names = "regexp_extract({}, {}, ['y', 'm', 'd', 'h', 'i', 's', 'f', 'z'])"
    general = share(assemble, build(t.STRING, names, text, _whole(_TIMESTAMP)))
    plain = _from_clock(build(t.TIMESTAMP_NTZ, "TRY_CAST({} AS TIMESTAMP)", text), target)
    zulu = "TRY_CAST({0} AS TIMESTAMPTZ)" if target == t.TIMESTAMP else "TRY_CAST({0} AS TIMESTAMP)"
    template = (
        "CASE WHEN regexp_full_match({0}, {1}) THEN {2} "
        "WHEN strlen({0}) > 11 AND regexp_full_match({0}, {1} || 'Z') THEN {3} "
        "WHEN regexp_matches({0}, {4}) THEN TRY({5}) END"
    )
    utc = build(target, zulu, text)
    return build(target, template, text, _PLAIN_TIMESTAMP, plain, utc, _whole(_TIMESTAMP), general)


def _interval(text: Scalar, target: t.IntervalType) -> Scalar:
    if target == intervals.CALENDAR:
        return _calendar_interval(build(t.STRING, "lower({})", text))
    units = intervals.units_of(target)
    words = str(target).removeprefix("interval ")
    bare = build(
        t.STRING, "regexp_replace(trim({}), {}, '\\1')", text, f"(?i)^interval '(.*)' {words}$"
    )
    pattern = f"^{intervals.fields_pattern(target)}$"
    length = constant(Decimal(0))
    for group, unit in enumerate(units, 2):
        template = (
            "{} + invoke(lambda n: CASE WHEN n < {} THEN n * {} END, "
            "TRY_CAST(regexp_extract({}, {}, {}) AS DECIMAL(24,9)))"
        )
        limit = intervals.LIMITS[unit] if group > 2 else 10**15
        length = build(
            length.type, template, length, limit, intervals.SIZES[unit], bare, pattern, group
        )
    template = "CAST(trunc({}) AS BIGINT) * CASE WHEN starts_with({}, '-') THEN -1 ELSE 1 END"
    return intervals.of_length(build(t.BIGINT, template, length, bare), target)


def _calendar_interval(text: Scalar) -> Scalar:
    """Reads `1 month -2 days`."""
    amount = r"([+-]?)\s*(\d+|\d*\.\d{0,9})\s+([a-z]+?)s?\b"
    whole = rf"[+-]?\s*(?:\d+\s+(?:{'|'.join(intervals.SIZES)})|\d*\.\d{{0,9}}\s+second)s?"
    pattern = _whole(rf"(?:interval\s+)?{whole}(?:\s+{whole})*")

    def assemble(parts: Scalar) -> Scalar:
        template = (
            "CAST(list_sum(list_transform({0}, lambda p: trunc(CAST(p.sign || '0' || p.n AS "
            "DECIMAL(24,9)) * coalesce({2}[list_position({1}, p.unit)], 0)))) AS BIGINT)"
        )
        days = {"week": 7, "day": 1}
        micros = {unit: size for unit, size in intervals.MICROS.items() if unit not in days}
        totals = [
            build(t.BIGINT, template, parts, literal([*sizes]), literal([*sizes.values()]))
            for sizes in (intervals.MONTHS, days, micros)
        ]
        template = "to_months({}) + to_days({}) + to_microseconds({})"
        return build(intervals.CALENDAR, template, *totals)

    def read(given: Scalar) -> Scalar:
        template = (
            "list_transform(regexp_extract_all({0}, {1}), "
            "lambda part: regexp_extract(part, {1}, ['sign', 'n', 'unit']))"
        )
        value = share(assemble, build(t.STRING, template, given, amount))
        template = "CASE WHEN regexp_matches({}, {}) THEN TRY({}) END"
        return build(intervals.CALENDAR, template, given, pattern, value)

    return share(read, text)
