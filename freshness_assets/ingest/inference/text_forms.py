"""Classifies a text value by how it is written: as which kind of number, date or boolean."""

from enum import IntFlag, auto

from freshness_assets.compiler.library import call
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import attempt
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import FunctionContext
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, literal, sql
from freshness_assets.duck.types import type_sql
from freshness_assets.ingest.options import ReadOptions


class TextForm(IntFlag):
    """The ways in which a value can be written. A column has the union of its values' forms."""

    NOTHING = 0
    TEXT = auto()
    PADDED = auto()
    """With spaces around it; set beside the form of what they enclose."""
    LONG = auto()
    """Set beside the form of a number that a DOUBLE may not hold."""
    BOOLEAN = auto()
    INT = auto()
    BIGINT = auto()
    HUGE = auto()
    """An integer too long for BIGINT, of up to 38 digits."""
    LEADING_ZERO = auto()
    """Digits that no number would give back: 007, +4712345678, or more than 38."""
    POINT = auto()
    """1.5, 1e3 or NaN."""
    POINT_GROUPED = auto()
    """1,234.5 or 1,234,567."""
    COMMA = auto()
    """1,5 or 1.234,5 or 1.234.567."""
    NO_LIST = auto()
    """Set beside COMMA for 1.234,5 or 1,05, which cannot be two numbers as 1,5 can."""
    POINT_OR_THOUSANDS = auto()
    """1.234"""
    COMMA_OR_THOUSANDS = auto()
    """1,234"""
    THOUSANDS_OR_LIST = auto()
    """101,102,103"""
    DATE = auto()
    TIMESTAMP = auto()
    OTHER_DATE = auto()
    """Not ISO 8601, but with only one meaning."""
    DAY_FIRST = auto()
    """31/01/2026"""
    MONTH_FIRST = auto()
    """01/31/2026"""
    EITHER_FIRST = auto()
    """01/02/2026"""
    TIME_OF_DAY = auto()
    """Set beside one of the last four when a time follows the date."""


WHOLE = TextForm.INT | TextForm.BIGINT | TextForm.HUGE | TextForm.LEADING_ZERO | TextForm.LONG
PLAIN_NUMBERS = WHOLE | TextForm.POINT | TextForm.POINT_OR_THOUSANDS
NUMBERS = (
    PLAIN_NUMBERS
    | TextForm.POINT_GROUPED
    | TextForm.COMMA
    | TextForm.COMMA_OR_THOUSANDS
    | TextForm.THOUSANDS_OR_LIST
)
DATES = (
    TextForm.DATE
    | TextForm.OTHER_DATE
    | TextForm.DAY_FIRST
    | TextForm.MONTH_FIRST
    | TextForm.EITHER_FIRST
)
TIMES = DATES | TextForm.TIMESTAMP | TextForm.TIME_OF_DAY

WHOLE_PATTERN = r"[-+]?\d+"
POINT_PATTERN = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?|Inf|Infinity|inf)|NaN|nan"
GROUPED_PATTERN = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"
COMMA_OR_THOUSANDS_PATTERN = r"[-+]?[1-9]\d{0,2},\d{3}"
COMMA_PATTERN = (
    r"[-+]?(\d+,\d+([eE][-+]?\d{1,3})?|[1-9]\d{0,2}("
    "[.\xa0\u202f]"
    r"\d{3})+(,\d+)?"
    r"|[1-9]\d{0,2}( \d{3})+,\d+)"
)
BOOLEAN_PATTERN = "(?i)true|false"
DATE_PATTERN = r"\d{4}-\d\d-\d\d"
TIME_PATTERN = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?(Z| UTC)?)?"
OFFSET_PATTERN = r"[-+](0\d|1[0-8])(:?[0-5]\d)?"
_SECONDS_PATTERN = r"[T ]\d\d:\d\d:\d\d(\.\d{1,9})?"
CLOCK_PATTERN = f"({TIME_PATTERN}|{_SECONDS_PATTERN}{OFFSET_PATTERN})"
CODE_PATTERN = r"[-+]?0\d+|\+\d{7,}"
ADDRESS_PATTERN = r"(25[0-5]|2[0-4]\d|1?\d\d?)(\.(25[0-5]|2[0-4]\d|[01]\d\d)){3}"
LIST_PATTERN = r"[1-9]\d\d(,[1-9]\d\d){2,}"
_LONG_PATTERN = r"[-+]?([\d., \x{a0}\x{202f}]{16,}|[\d.,]+[eE][-+]?\d+)"
OTHER_CLOCK_PATTERN = r"( \d\d?:\d\d(:\d\d(\.\d{1,6})?)?( [AaPp][Mm])?)?"
_MONTH = "(?i:(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})"
OTHER_DATE_PATTERN = (
    rf"(\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?\.\d\d?\.\d{{4}}|\d\d?[ -]{_MONTH}[ -]\d{{4}}"
    rf"|{_MONTH} \d\d?, \d{{4}})"
)
_UP_TO_12, _OVER_12 = r"(0?[1-9]|1[0-2])", r"(1[3-9]|2\d|3[01])"
_SAME_TWICE = "(" + "|".join(f"0?{number}[-/]0?{number}" for number in range(1, 13)) + ")"
YEAR_PATTERN = r"[-/]\d{4}"
_MAYBE_TYPED = (
    rf"(?s)[\s\x{{a0}}]*([-+.\d].*|{POINT_PATTERN}|{_MONTH} \d.*|({BOOLEAN_PATTERN}))?[\s\x{{a0}}]*"
)


def classify(text: Sql, options: ReadOptions) -> Sql:
    """SQL for a value's `TextForm`, as an integer. The commonest forms are tested first."""
    in_full = sql(
        "list_transform([{}], lambda bare: ({}) | ((bare <> {})::INT * {}) | ({}::INT * {}))[1]",
        *(trimmed(text), _classify_trimmed(sql("bare"), options), text, int(TextForm.PADDED)),
        *(matches_pattern(sql("bare"), _LONG_PATTERN), int(TextForm.LONG)),
    )
    if options.date_format or options.timestamp_format:
        return in_full
    return sql(
        "CASE WHEN {} THEN {} WHEN {} THEN {} WHEN {} THEN {} ELSE {} END",
        *(matches_pattern(text, r"-?[1-9]\d{0,8}|0"), int(TextForm.INT)),
        *(matches_pattern(text, r"-?\d{1,13}\.\d\d?"), int(TextForm.POINT)),
        *(surely_text(text), int(TextForm.TEXT), in_full),
    )


def _classify_trimmed(text: Sql, options: ReadOptions) -> Sql:
    numbered = [
        (matches_pattern(text, CODE_PATTERN), TextForm.LEADING_ZERO),
        (
            sql("{} AND {} IS NOT NULL", matches_pattern(text, WHOLE_PATTERN), try_as(text, t.INT)),
            TextForm.INT,
        ),
        (
            sql(
                "{} AND {} IS NOT NULL",
                matches_pattern(text, WHOLE_PATTERN),
                try_as(text, t.BIGINT),
            ),
            TextForm.BIGINT,
        ),
        (matches_pattern(text, r"[-+]?\d{1,38}"), TextForm.HUGE),
        (matches_pattern(text, WHOLE_PATTERN), TextForm.LEADING_ZERO),
        (matches_pattern(text, r"[-+]?[1-9]\d{0,2}\.\d{3}"), TextForm.POINT_OR_THOUSANDS),
        (matches_pattern(text, POINT_PATTERN), TextForm.POINT),
        (matches_pattern(text, COMMA_OR_THOUSANDS_PATTERN), TextForm.COMMA_OR_THOUSANDS),
        (matches_pattern(text, LIST_PATTERN), TextForm.THOUSANDS_OR_LIST),
        (matches_pattern(text, ADDRESS_PATTERN), TextForm.TEXT),
        (matches_pattern(text, GROUPED_PATTERN), TextForm.POINT_GROUPED),
        (matches_pattern(text, r"[-+]?\d+,[1-9]\d*|[-+]?\d+,0"), TextForm.COMMA),
        (matches_pattern(text, COMMA_PATTERN), TextForm.COMMA | TextForm.NO_LIST),
        (matches_pattern(text, BOOLEAN_PATTERN), TextForm.BOOLEAN),
        (_valid(text, DATE_PATTERN, t.DATE), TextForm.DATE),
        (_valid(text, DATE_PATTERN + CLOCK_PATTERN, t.TIMESTAMP_NTZ), TextForm.TIMESTAMP),
        (
            _valid(text, f"{DATE_PATTERN}{_SECONDS_PATTERN} {OFFSET_PATTERN}", t.TIMESTAMP_NTZ),
            TextForm.OTHER_DATE | TextForm.TIME_OF_DAY,
        ),
        (matches_pattern(text, f"{DATE_PATTERN}({CLOCK_PATTERN})?"), TextForm.TEXT),
    ]
    dated = [
        (f"({OTHER_DATE_PATTERN}|{_SAME_TWICE}{YEAR_PATTERN})", TextForm.OTHER_DATE),
        (f"{_OVER_12}[-/]{_UP_TO_12}{YEAR_PATTERN}", TextForm.DAY_FIRST),
        (f"{_UP_TO_12}[-/]{_OVER_12}{YEAR_PATTERN}", TextForm.MONTH_FIRST),
        (f"{_UP_TO_12}[-/]{_UP_TO_12}{YEAR_PATTERN}", TextForm.EITHER_FIRST),
    ]
    formatted = [
        (sql("{} IS NOT NULL", by_format(text, pattern)), forms)
        for pattern, forms in (
            (options.date_format, TextForm.OTHER_DATE),
            (options.timestamp_format, TextForm.OTHER_DATE | TextForm.TIME_OF_DAY),
        )
        if pattern
    ]
    cases = [sql("WHEN {} THEN {}", test, int(forms)) for test, forms in formatted + numbered]
    clock = sql("contains({}, ':')::INT * {}", text, int(TextForm.TIME_OF_DAY))
    cases += [
        sql(
            "WHEN {} THEN {} + {}",
            matches_pattern(text, pattern + OTHER_CLOCK_PATTERN),
            int(forms),
            clock,
        )
        for pattern, forms in dated
    ]
    return sql(
        "CASE WHEN {} = '' THEN 0 {} ELSE {} END", text, joined(cases, " "), int(TextForm.TEXT)
    )


def surely_text(text: Sql) -> Sql:
    """True for most words and for no number, date or boolean."""
    return sql("NOT {}", matches_pattern(text, _MAYBE_TYPED))


def trimmed(text: Sql) -> Sql:
    return sql("regexp_replace({}, '^[\\s\\x{{a0}}]+|[\\s\\x{{a0}}]+$', '', 'g')", text)


def by_format(text: Sql, pattern: str, zoned: bool = True) -> Sql:
    """Unless it is `zoned`, a time that the session's zone skips stays as it is written."""

    def parsed(name: str, value: Scalar) -> Scalar:
        return call(name, [value, constant(pattern)], FunctionContext())

    value = Scalar(text, t.STRING)
    if zoned:
        return parsed("try_to_timestamp", value).sql
    return attempt(lambda bound: parsed("to_timestamp_ntz", bound), value).sql


def matches_pattern(text: Sql, pattern: str) -> Sql:
    return sql("regexp_full_match({}, {})", text, literal(pattern))


def try_as(text: Sql, target: t.DataType) -> Sql:
    return sql("TRY_CAST({} AS {})", text, type_sql(target))


def _valid(text: Sql, pattern: str, target: t.DataType) -> Sql:
    return sql("{} AND {} IS NOT NULL", matches_pattern(text, pattern), try_as(text, target))
