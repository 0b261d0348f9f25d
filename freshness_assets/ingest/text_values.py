"""SQL that reads a text value as a number, time or boolean."""

from freshness_assets.compiler.scalars.kinds import DATETIMES, is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.ingest.inference.text_forms import (
    BOOLEAN_PATTERN,
    CLOCK_PATTERN,
    COMMA_PATTERN,
    DATE_PATTERN,
    GROUPED_PATTERN,
    OTHER_CLOCK_PATTERN,
    OTHER_DATE_PATTERN,
    PLAIN_NUMBERS,
    POINT_PATTERN,
    WHOLE,
    WHOLE_PATTERN,
    YEAR_PATTERN,
    TextForm,
    by_format,
    matches_pattern,
    trimmed,
    try_as,
)
from freshness_assets.ingest.options import ReadOptions

_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DATE_FORMATS = ("%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")


def plain_forms(target: t.DataType) -> TextForm:
    """The forms that `read_plain` reads as this type."""
    if is_numeric(target):
        return WHOLE if target in t.INTEGRAL else PLAIN_NUMBERS
    if target in DATETIMES:
        return TextForm.DATE if target == t.DATE else TextForm.DATE | TextForm.TIMESTAMP
    return TextForm.BOOLEAN if target == t.BOOLEAN else ~TextForm.NOTHING


def read_plain(text: Sql, target: t.DataType) -> Sql:
    """A value written as in SQL or ISO 8601, and NULL for any other."""
    return sql("CASE WHEN {} THEN {} END", _is_plain(text, target), try_as(text, target))


def read_quickly(text: Sql, target: t.DataType) -> list[tuple[Sql, Sql]]:
    """The WHEN and THEN of each fast way to read a value, cheapest first. They may raise."""
    value = cast(text, target)
    if target in t.INTEGRAL:
        return [(sql("{}::VARCHAR = {}", value, text), value)]
    if is_numeric(target):
        return [(sql("NOT contains({}, '_')", text), value)]
    if target == t.DATE:
        return [(sql("strlen({0}) = 10 AND {0} LIKE '____-%'", text), value)]
    usual = _is_plain(text, target), value
    if target != t.TIMESTAMP:
        return [usual]
    # Applying a time zone costs more than all the rest of reading a timestamp.
    in_utc = sql("current_setting('TimeZone') = 'UTC' AND {} LIKE '____-__-_____:__:__'", text)
    return [(in_utc, sql("make_timestamptz(epoch_us({}::TIMESTAMP))", text)), usual]


def read_any(text: Sql, target: t.DataType, locale: Sql, options: ReadOptions) -> Sql:
    """A number, time or boolean in any form; NULL if it does not fit the type.

    Where `locale` is true, 1,234 is a fraction and 01/02/2026 is in January. Where it is NULL,
    such a date does not fit.
    """
    value = sql("bare")
    if is_numeric(target):
        read = _number(value, target, locale)
    elif target in DATETIMES:
        read = _moment(value, target, locale, options)
    else:
        read = read_plain(value, target)
    return sql("list_transform([{}], lambda bare: {})[1]", trimmed(text), read)


def _is_plain(text: Sql, target: t.DataType) -> Sql:
    """Whether DuckDB's cast reads the value rightly. It would round 1.5 and take 0x10 or 1_0."""
    if is_numeric(target):
        return matches_pattern(text, WHOLE_PATTERN if target in t.INTEGRAL else POINT_PATTERN)
    if target in DATETIMES:
        return matches_pattern(
            text, DATE_PATTERN if target == t.DATE else f"{DATE_PATTERN}({CLOCK_PATTERN})?"
        )
    return matches_pattern(text, BOOLEAN_PATTERN)


def _number(text: Sql, target: t.DataType, locale: Sql) -> Sql:
    plain = sql(
        "CASE WHEN {comma} AND ({prefer} OR NOT {point})"
        " THEN replace(regexp_replace({text}, '[. \\x{{a0}}\\x{{202f}}]', '', 'g'), ',', '.')"
        " WHEN {point} THEN replace({text}, ',', '') END",
        text=text,
        comma=matches_pattern(text, COMMA_PATTERN),
        point=matches_pattern(text, f"{POINT_PATTERN}|{GROUPED_PATTERN}"),
        prefer=locale,
    )
    if target not in t.INTEGRAL:
        return try_as(plain, target)
    exact = try_as(plain, t.DecimalType(38, 18))
    return sql("CASE WHEN {0} = trunc({0}) THEN {1} END", exact, try_as(exact, target))


def _moment(text: Sql, target: t.DataType, locale: Sql, options: ReadOptions) -> Sql:
    def parsed(*dates: str) -> Sql:
        formats = [date + clock for date in dates for clock in _CLOCK_FORMATS]
        return sql("try_strptime(replace({}, '-', '/'), {})", text, literal(formats))

    wall_clock = sql(
        "CASE WHEN {other} THEN {unmistakable} WHEN NOT {numeric} THEN NULL"
        " WHEN {day} IS NULL OR {month} IS NULL OR {day} = {month} THEN coalesce({day}, {month})"
        " WHEN {month_first} THEN {month} WHEN NOT {month_first} THEN {day} END",
        other=matches_pattern(text, OTHER_DATE_PATTERN + OTHER_CLOCK_PATTERN),
        unmistakable=parsed(*_DATE_FORMATS, "%d/%b/%Y"),
        numeric=matches_pattern(text, rf"\d\d?[-/]\d\d?{YEAR_PATTERN}{OTHER_CLOCK_PATTERN}"),
        day=parsed("%d/%m/%Y"),
        month=parsed("%m/%d/%Y"),
        month_first=locale,
    )
    if target == t.DATE:
        # A time of day other than midnight would be lost.
        moment = sql("coalesce({}, {})", read_plain(text, t.TIMESTAMP_NTZ), wall_clock)
        usual = sql("CASE WHEN {0}::TIME = '00:00' THEN {0}::DATE END", moment)
    else:
        usual = sql("coalesce({}, {})", read_plain(text, target), cast(wall_clock, target))
    patterns = options.date_format, None if target == t.DATE else options.timestamp_format
    given = [cast(by_format(text, pattern), target) for pattern in patterns[::-1] if pattern]
    return sql("coalesce({})", joined([*given, usual]))
