"""How numbers, dates and booleans are spelt in text: telling them apart, and reading them."""

from enum import IntFlag, auto

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.kinds import DATETIMES, is_numeric
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import FunctionContext, call
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, literal, sql
from freshness_assets.duck.types import cast, type_sql
from freshness_assets.ingest.options import ReadOptions


class Spelt(IntFlag):
    """The spellings that were seen in a column."""

    NOTHING = 0
    TEXT = auto()
    PADDED = auto()
    BOOLEAN = auto()
    INT = auto()
    BIGINT = auto()
    HUGE = auto()
    LEADING_ZERO = auto()
    POINT = auto()
    """1.5, 1e3 or NaN."""
    POINT_GROUPED = auto()
    """1,234.5 or 1,234,567."""
    COMMA = auto()
    """1,5 or 1.234,5 or 1.234.567."""
    POINT_OR_THOUSANDS = auto()
    """1.234"""
    COMMA_OR_THOUSANDS = auto()
    """1,234"""
    DATE = auto()
    TIMESTAMP = auto()
    OTHER_DATE = auto()
    """Not ISO 8601, but with only one meaning."""
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    EITHER_FIRST = auto()
    TIME_OF_DAY = auto()


WHOLE = Spelt.INT | Spelt.BIGINT | Spelt.HUGE | Spelt.LEADING_ZERO
PLAIN_NUMBERS = WHOLE | Spelt.POINT | Spelt.POINT_OR_THOUSANDS
NUMBERS = PLAIN_NUMBERS | Spelt.POINT_GROUPED | Spelt.COMMA | Spelt.COMMA_OR_THOUSANDS
DATES = Spelt.DATE | Spelt.OTHER_DATE | Spelt.DAY_FIRST | Spelt.MONTH_FIRST | Spelt.EITHER_FIRST
TIMES = DATES | Spelt.TIMESTAMP | Spelt.TIME_OF_DAY

_WHOLE = r"[-+]?\d+"
_POINT = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?|Inf|Infinity|inf)|NaN|nan"
_POINT_GROUPED = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"
_COMMA = (
    r"[-+]?(\d+,\d+([eE][-+]?\d{1,3})?|[1-9]\d{0,2}([.\x{a0}\x{202f}]\d{3})+(,\d+)?"
    r"|[1-9]\d{0,2}( \d{3})+,\d+)"
)
_BOOLEAN = "(?i)true|false"
_DATE = r"\d{4}-\d\d-\d\d"
_CLOCK = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?(Z| UTC| ?[-+]\d\d(:?\d\d)?)?)?"
_OTHER_CLOCK = r"( \d\d?:\d\d(:\d\d(\.\d{1,6})?)?( [AaPp][Mm])?)?"
_MONTH = "(?i:(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})"
_OTHER_DATE = (
    rf"(\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?\.\d\d?\.\d{{4}}|\d\d?[ -]{_MONTH}[ -]\d{{4}}"
    rf"|{_MONTH} \d\d?, \d{{4}})"
)
_UP_TO_12, _OVER_12 = r"(0?[1-9]|1[0-2])", r"(1[3-9]|2\d|3[01])"
_SAME_TWICE = "(" + "|".join(f"0?{number}[-/]0?{number}" for number in range(1, 13)) + ")"
_YEAR = r"[-/]\d{4}"
_MAYBE_TYPED = rf"(?s)[\s\x{{a0}}]*([-+.\d].*|{_POINT}|{_MONTH} \d.*|({_BOOLEAN}))?[\s\x{{a0}}]*"
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DATE_FORMATS = ("%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")


def trimmed(text: Sql) -> Sql:
    return sql("regexp_replace({}, '^[\\s\\x{{a0}}]+|[\\s\\x{{a0}}]+$', '', 'g')", text)


def spelling(text: Sql, options: ReadOptions) -> Sql:
    """A value's `Spelt`, as an integer. The commonest spellings are tried first."""
    in_full = sql(
        "list_transform([{}], lambda spelt: ({}) | ((spelt <> {})::INT * {}))[1]",
        *(trimmed(text), _spelling(sql("spelt"), options), text, int(Spelt.PADDED)),
    )
    if options.date_format or options.timestamp_format:
        return in_full
    return sql(
        "CASE WHEN {} THEN {} WHEN {} THEN {} WHEN {} THEN {} ELSE {} END",
        *(_is(text, r"-?[1-9]\d{0,8}|0"), int(Spelt.INT)),
        *(_is(text, r"-?\d+\.\d\d?"), int(Spelt.POINT)),
        *(surely_text(text), int(Spelt.TEXT), in_full),
    )


def _spelling(text: Sql, options: ReadOptions) -> Sql:
    numbered = [
        (_is(text, r"[-+]?0\d+"), Spelt.LEADING_ZERO),
        (sql("{} AND {} IS NOT NULL", _is(text, _WHOLE), _try(text, t.INT)), Spelt.INT),
        (sql("{} AND {} IS NOT NULL", _is(text, _WHOLE), _try(text, t.BIGINT)), Spelt.BIGINT),
        (_is(text, r"[-+]?\d{1,38}"), Spelt.HUGE),
        (_is(text, _WHOLE), Spelt.LEADING_ZERO),
        (_is(text, r"[-+]?[1-9]\d{0,2}\.\d{3}"), Spelt.POINT_OR_THOUSANDS),
        (_is(text, _POINT), Spelt.POINT),
        (_is(text, r"[-+]?[1-9]\d{0,2},\d{3}"), Spelt.COMMA_OR_THOUSANDS),
        (_is(text, _POINT_GROUPED), Spelt.POINT_GROUPED),
        (_is(text, _COMMA), Spelt.COMMA),
        (_is(text, _BOOLEAN), Spelt.BOOLEAN),
        (_valid(text, _DATE, t.DATE), Spelt.DATE),
        (_valid(text, _DATE + _CLOCK, t.TIMESTAMP_NTZ), Spelt.TIMESTAMP),
        (_is(text, f"{_DATE}({_CLOCK})?"), Spelt.TEXT),
    ]
    dated = [
        (f"({_OTHER_DATE}|{_SAME_TWICE}{_YEAR})", Spelt.OTHER_DATE),
        (f"{_OVER_12}[-/]{_UP_TO_12}{_YEAR}", Spelt.DAY_FIRST),
        (f"{_UP_TO_12}[-/]{_OVER_12}{_YEAR}", Spelt.MONTH_FIRST),
        (f"{_UP_TO_12}[-/]{_UP_TO_12}{_YEAR}", Spelt.EITHER_FIRST),
    ]
    formatted = [
        (sql("{} IS NOT NULL", _by_format(text, pattern)), spelt)
        for pattern, spelt in (
            (options.date_format, Spelt.OTHER_DATE),
            (options.timestamp_format, Spelt.OTHER_DATE | Spelt.TIME_OF_DAY),
        )
        if pattern
    ]
    cases = [sql("WHEN {} THEN {}", test, int(spelt)) for test, spelt in formatted + numbered]
    clock = sql("contains({}, ':')::INT * {}", text, int(Spelt.TIME_OF_DAY))
    cases += [
        sql("WHEN {} THEN {} + {}", _is(text, pattern + _OTHER_CLOCK), int(spelt), clock)
        for pattern, spelt in dated
    ]
    return sql("CASE WHEN {} = '' THEN 0 {} ELSE {} END", text, joined(cases, " "), int(Spelt.TEXT))


def surely_text(text: Sql) -> Sql:
    """True for most words and for no number, date or boolean."""
    return sql("NOT {}", _is(text, _MAYBE_TYPED))


def inferred(spelt: Spelt, commas_allowed: bool) -> t.DataType:
    """Codes with leading zeros stay text, as does "1,5" where it is more likely a list."""
    spelt &= ~Spelt.PADDED
    if not spelt:
        return t.VOID
    if spelt == Spelt.BOOLEAN:
        return t.BOOLEAN
    if spelt in TIMES:
        return t.DATE if spelt in DATES else t.TIMESTAMP
    if spelt not in NUMBERS or Spelt.LEADING_ZERO in spelt:
        return t.STRING
    if spelt in WHOLE:
        whole = t.BIGINT if Spelt.BIGINT in spelt else t.INT
        return t.DecimalType(38, 0) if Spelt.HUGE in spelt else whole
    points = spelt & (Spelt.POINT | Spelt.POINT_GROUPED)
    if Spelt.COMMA in spelt and (points or not commas_allowed):
        return t.STRING
    return t.DOUBLE if points or commas_allowed or spelt in PLAIN_NUMBERS else t.STRING


def plain_spellings(target: t.DataType) -> Spelt:
    """The spellings that `read_plain` reads."""
    if is_numeric(target):
        return WHOLE if target in t.INTEGRAL else PLAIN_NUMBERS
    if target in DATETIMES:
        return Spelt.DATE if target == t.DATE else Spelt.DATE | Spelt.TIMESTAMP
    return Spelt.BOOLEAN if target == t.BOOLEAN else ~Spelt.NOTHING


def _is_plain(text: Sql, target: t.DataType) -> Sql:
    """Whether DuckDB's cast reads the value rightly. It would round 1.5 and take 0x10 or 1_0."""
    if is_numeric(target):
        return _is(text, _WHOLE if target in t.INTEGRAL else _POINT)
    if target in DATETIMES:
        return _is(text, _DATE if target == t.DATE else f"{_DATE}({_CLOCK})?")
    return _is(text, _BOOLEAN)


def read_quickly(text: Sql, target: t.DataType) -> list[tuple[Sql, Sql]]:
    """Tests, cheapest first, each with the value if it holds. A value may raise DuckDB's error."""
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


def read_plain(text: Sql, target: t.DataType) -> Sql:
    return sql("CASE WHEN {} THEN {} END", _is_plain(text, target), _try(text, target))


def read_any(text: Sql, target: t.DataType, habit: Sql, options: ReadOptions) -> Sql:
    """The value of any spelling as a number, time or boolean; NULL if it does not fit.

    Where `habit` is true, 1,234 is a fraction and 01/02/2026 is in January. Where it is NULL,
    such a date does not fit.
    """
    value = sql("spelt")
    if is_numeric(target):
        read = _number(value, target, habit)
    elif target in DATETIMES:
        read = _moment(value, target, habit, options)
    else:
        read = read_plain(value, target)
    return sql("list_transform([{}], lambda spelt: {})[1]", trimmed(text), read)


def _number(text: Sql, target: t.DataType, habit: Sql) -> Sql:
    plain = sql(
        "CASE WHEN {comma} AND ({prefer} OR NOT {point})"
        " THEN replace(regexp_replace({text}, '[. \\x{{a0}}\\x{{202f}}]', '', 'g'), ',', '.')"
        " WHEN {point} THEN replace({text}, ',', '') END",
        text=text,
        comma=_is(text, _COMMA),
        point=_is(text, f"{_POINT}|{_POINT_GROUPED}"),
        prefer=habit,
    )
    if target not in t.INTEGRAL:
        return _try(plain, target)
    exact = _try(plain, t.DecimalType(38, 18))
    return sql("CASE WHEN {0} = trunc({0}) THEN {1} END", exact, _try(exact, target))


def _moment(text: Sql, target: t.DataType, habit: Sql, options: ReadOptions) -> Sql:
    def parsed(*dates: str) -> Sql:
        formats = [date + clock for date in dates for clock in _CLOCK_FORMATS]
        return sql("try_strptime(replace({}, '-', '/'), {})", text, literal(formats))

    wall_clock = sql(
        "CASE WHEN {other} THEN {unmistakable} WHEN NOT {numeric} THEN NULL"
        " WHEN {day} IS NULL OR {month} IS NULL OR {day} = {month} THEN coalesce({day}, {month})"
        " WHEN {month_first} THEN {month} WHEN NOT {month_first} THEN {day} END",
        other=_is(text, _OTHER_DATE + _OTHER_CLOCK),
        unmistakable=parsed(*_DATE_FORMATS, "%d/%b/%Y"),
        numeric=_is(text, rf"\d\d?[-/]\d\d?{_YEAR}{_OTHER_CLOCK}"),
        day=parsed("%d/%m/%Y"),
        month=parsed("%m/%d/%Y"),
        month_first=habit,
    )
    if target == t.DATE:
        # A time of day other than midnight would be lost.
        moment = sql("coalesce({}, {})", read_plain(text, t.TIMESTAMP_NTZ), wall_clock)
        usual = sql("CASE WHEN {0}::TIME = '00:00' THEN {0}::DATE END", moment)
    else:
        usual = sql("coalesce({}, {})", read_plain(text, target), cast(wall_clock, target))
    patterns = options.date_format, None if target == t.DATE else options.timestamp_format
    given = [cast(_by_format(text, pattern), target) for pattern in patterns[::-1] if pattern]
    return sql("coalesce({})", joined([*given, usual]))


def _by_format(text: Sql, pattern: str) -> Sql:
    return call(
        "try_to_timestamp", [Scalar(text, t.STRING), constant(pattern)], FunctionContext()
    ).sql


def _is(text: Sql, pattern: str) -> Sql:
    return sql("regexp_full_match({}, {})", text, literal(pattern))


def _try(text: Sql, target: t.DataType) -> Sql:
    return sql("TRY_CAST({} AS {})", text, type_sql(target))


def _valid(text: Sql, pattern: str, target: t.DataType) -> Sql:
    return sql("{} AND {} IS NOT NULL", _is(text, pattern), _try(text, target))
