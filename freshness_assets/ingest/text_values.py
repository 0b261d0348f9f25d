"""SQL that reads a text value as a number, time or boolean."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import zones
from freshness_assets.compiler.scalars.kinds import DATETIMES, is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.ingest.inference.text_forms import (
    ADDRESS_PATTERN,
    BOOLEAN_PATTERN,
    CLOCK_PATTERN,
    COMMA_PATTERN,
    DATE_PATTERN,
    GROUPED_PATTERN,
    OFFSET_PATTERN,
    OTHER_CLOCK_PATTERN,
    OTHER_DATE_PATTERN,
    PLAIN_NUMBERS,
    POINT_PATTERN,
    TIME_PATTERN,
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

_WIDE = t.DecimalType(38, 18)
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
# Java leaves out seconds that are zero, and DuckDB takes no offset without them.
_WITHOUT_SECONDS = rf"([T ]\d\d:\d\d)(Z|{OFFSET_PATTERN})$"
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
    return sql("CASE WHEN {} THEN {} END", _is_plain(text, target), cast_plain(text, target))


def cast_plain(text: Sql, target: t.DataType) -> Sql:
    """`read_plain`, of a text that is known to be in one of the `plain_forms`."""
    if target != t.TIMESTAMP:
        return try_as(text, target)
    return sql(
        "CASE WHEN current_setting('TimeZone') <> 'UTC' AND {} THEN {} ELSE {} END",
        matches_pattern(text, rf"{DATE_PATTERN}([T ][\d:.]+)?"),
        from_wall_clock(try_as(text, t.TIMESTAMP_NTZ), target),
        try_as(text, target),
    )


def from_wall_clock(value: Sql, target: t.DataType) -> Sql:
    """Of an hour that occurs twice, Spark takes the first, and DuckDB's cast the second."""
    local = Scalar(value, t.TIMESTAMP_NTZ)
    return zones.instant(local).sql if target == t.TIMESTAMP else cast(value, target)


def read_quickly(text: Sql, target: t.DataType) -> list[tuple[Sql, Sql]]:
    """The WHEN and THEN of each fast way to read a value, cheapest first. They may raise."""
    value = cast(text, target)
    if target in t.INTEGRAL:
        return [(sql("{}::VARCHAR = {}", value, text), value)]
    if is_numeric(target):
        exact = sql("NOT {}", is_rounded(text, value, target))
        # Comparing texts is the cheapest way to tell 0.5 from a code such as 05.
        plain = sql(
            "NOT contains({0}, '_') AND ({0} >= '1' OR {0} BETWEEN '-1' AND '0/'"
            " OR {0} BETWEEN '-' AND '-0/' OR ({0} < '-' AND contains({0}, '.')))",
            text,
        )
        return [(sql("{} AND {}", plain, exact), value)]
    if target == t.DATE:
        return [(sql("strlen({0}) = 10 AND {0} LIKE '____-%'", text), value)]
    if target != t.TIMESTAMP:
        return [(_is_plain(text, target), value)]
    read = sql("coalesce({}, {})", cast_plain(text, target), value)
    usual = _is_plain(text, target), read
    # Applying a time zone costs more than all the rest of reading a timestamp.
    in_utc = sql("current_setting('TimeZone') = 'UTC' AND {} LIKE '____-__-_____:__:__'", text)
    return [(in_utc, sql("make_timestamptz(epoch_us({}::TIMESTAMP))", text)), usual]


def is_rounded(text: Sql, value: Sql, target: t.DataType) -> Sql:
    """Whether the DOUBLE, FLOAT or DECIMAL that was read from a text lacks some of its digits.

    0.1 is not rounded in a DOUBLE, and neither is 0.10000000000000001: it prints back the same.
    """
    digits, kept = _digits(text), _digits(sql("{}::VARCHAR", value))
    differs = sql("{} <> {}", digits, kept)
    if isinstance(target, t.DecimalType):
        suspect = literal(rf"[.,]\d{{{target.scale + 1}}}|[eE]")
        return sql(
            "CASE WHEN regexp_matches({}, {}) THEN {} ELSE FALSE END", text, suspect, differs
        )
    printed = sql("printf('%.' || least(greatest(len({}) - 1, 0), 99) || 'e', {})", digits, value)
    return sql(
        "CASE WHEN strlen({text}) <= {sure} AND NOT contains({text}, 'e')"
        " AND NOT contains({text}, 'E') THEN FALSE WHEN {value}::VARCHAR = {text} THEN FALSE"
        " ELSE {differs} AND {digits} <> {printed} END",
        text=text,
        sure=15 if target == t.DOUBLE else 6,
        value=value,
        differs=differs,
        digits=digits,
        printed=_digits(printed),
    )


def _digits(number: Sql) -> Sql:
    """The significant digits of a number's text."""
    return sql("trim(regexp_replace({}, '[eE].*|\\D', '', 'g'), '0')", number)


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
        # A TIMESTAMP_NTZ would lose an offset.
        clock = CLOCK_PATTERN if target == t.TIMESTAMP else TIME_PATTERN
        return matches_pattern(text, DATE_PATTERN + f"({clock})?" * (target != t.DATE))
    return matches_pattern(text, BOOLEAN_PATTERN)


def _number(text: Sql, target: t.DataType, locale: Sql) -> Sql:
    plain = sql(
        "CASE WHEN {address} AND {prefer} IS NOT TRUE THEN NULL"
        " WHEN {comma} AND ({prefer} OR NOT {point})"
        " THEN replace(regexp_replace({text}, '[. \\x{{a0}}\\x{{202f}}]', '', 'g'), ',', '.')"
        " WHEN {point} THEN replace({text}, ',', '') END",
        text=text,
        address=matches_pattern(text, ADDRESS_PATTERN),
        comma=matches_pattern(text, COMMA_PATTERN),
        point=matches_pattern(text, f"{POINT_PATTERN}|{GROUPED_PATTERN}"),
        prefer=locale,
    )
    if target not in t.INTEGRAL:
        return try_as(plain, target)
    exact = try_as(plain, _WIDE)
    whole = sql("{0} = trunc({0}) AND NOT {1}", exact, is_rounded(plain, exact, _WIDE))
    return sql("CASE WHEN {} THEN {} END", whole, try_as(exact, target))


def _moment(text: Sql, target: t.DataType, locale: Sql, options: ReadOptions) -> Sql:
    def parsed(*dates: str) -> Sql:
        formats = [date + clock for date in dates for clock in _CLOCK_FORMATS]
        usual = sql("regexp_replace(replace({}, '-', '/'), '(?i)sept\\b', 'Sep')", text)
        return sql("try_strptime({}, {})", usual, literal(formats))

    wall_clock = sql(
        "CASE WHEN {other} THEN {unmistakable} WHEN NOT {numeric} THEN NULL"
        " WHEN {day} IS NULL OR {month} IS NULL OR {day} = {month} THEN coalesce({day}, {month})"
        " WHEN {month_first} THEN {month} WHEN NOT {month_first} THEN {day} END",
        other=matches_pattern(text, OTHER_DATE_PATTERN + OTHER_CLOCK_PATTERN),
        unmistakable=parsed(*_DATE_FORMATS, "%d/%b/%Y"),
        numeric=matches_pattern(text, rf"\d\d?[-/]\d\d?{YEAR_PATTERN}{OTHER_CLOCK_PATTERN}"),
        day=sql("NULL::TIMESTAMP") if options.month_first else parsed("%d/%m/%Y"),
        month=sql("NULL::TIMESTAMP") if options.month_first is False else parsed("%m/%d/%Y"),
        month_first=locale,
    )
    if target == t.DATE:
        # A time of day other than midnight would be lost.
        moment = sql("coalesce({}, {})", read_plain(text, t.TIMESTAMP_NTZ), wall_clock)
        usual = sql("CASE WHEN {0}::TIME = '00:00' THEN {0}::DATE END", moment)
    else:
        iso = sql("regexp_replace({}, {}, '\\1')", text, literal(f" ({OFFSET_PATTERN})$"))
        iso = sql("regexp_replace({}, {}, '\\1:00\\2')", iso, literal(_WITHOUT_SECONDS))
        usual = sql(
            "coalesce({}, {})", read_plain(iso, target), from_wall_clock(wall_clock, target)
        )
    patterns = options.date_format, None if target == t.DATE else options.timestamp_format
    given = [cast(by_format(text, p, target == t.TIMESTAMP), target) for p in patterns[::-1] if p]
    return sql("coalesce({})", joined([*given, usual]))
