"""Intervals: their literals, and how DuckDB holds them.

A year-month interval is held as months. A day-time one is held as whole days and the remaining
microseconds, both of one sign, because Spark adds its days on the calendar.
"""

import re
from collections.abc import Sequence
from decimal import Decimal

from freshness_assets.compiler.plan import Constant, Scalar
from freshness_assets.compiler.scalars.expressions import build, converted
from freshness_assets.compiler.scalars.literals import fits
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import literal, sql
from freshness_assets.problems import DefinitionError

UNITS = ("year", "month", "day", "hour", "minute", "second")
MONTHS = {"year": 12, "month": 1}
MICROS = {
    "week": 604_800_000_000,
    "day": 86_400_000_000,
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "millisecond": 1000,
    "microsecond": 1,
}
SIZES = MONTHS | MICROS
YEAR_MONTH = t.IntervalType("year", "month")
DAY_TIME = t.IntervalType("day", "second")
CALENDAR = t.IntervalType()

SEPARATORS = {"month": "-", "hour": " ", "minute": ":", "second": ":"}
"""What stands before a unit that is not an interval's first."""
LIMITS = {"month": 12, "hour": 24, "minute": 60, "second": 60}

_FIELD_OF = {"week": "day", "millisecond": "second", "microsecond": "second"}
_AMOUNT = r"([+-]?\s*(?:\d+\.?\d*|\.\d+))\s+([a-z]+)\s*"


def is_year_month(data_type: t.DataType) -> bool:
    return isinstance(data_type, t.IntervalType) and data_type.start in MONTHS


def is_day_time(data_type: t.DataType) -> bool:
    return isinstance(data_type, t.IntervalType) and data_type.start in MICROS


def units_of(data_type: t.IntervalType) -> tuple[str, ...]:
    return UNITS[UNITS.index(data_type.start) : UNITS.index(data_type.end) + 1]


def interval(text: str, start: str = "", end: str = "") -> Scalar:
    """The literal `INTERVAL 'text' start TO end`. Its constant is its months or microseconds.

    Without units, the text holds them: `interval("1 day 2 hours")`.
    """
    if end:
        data_type = t.IntervalType(_unit(start), _unit(end))
        return interval_constant(_parse_fields(text, data_type), data_type)
    amounts = parse_amounts(f"{text} {start}")
    fields = sorted({_FIELD_OF.get(unit, unit) for _, unit in amounts}, key=UNITS.index)
    if (fields[0] in MONTHS) != (fields[-1] in MONTHS):
        raise DefinitionError(
            f"INTERVAL {text} mixes years or months with smaller units.\nAdd two intervals."
        )
    total = sum(int(amount * SIZES[unit]) for amount, unit in amounts)
    return interval_constant(total, t.IntervalType(fields[0], fields[-1]))


def parse_amounts(text: str) -> Sequence[tuple[Decimal, str]]:
    """The amounts and singular units of a text such as `1 day 2 hours`."""
    words = text.lower().strip().removeprefix("interval").strip()
    if not re.fullmatch(f"(?:{_AMOUNT})+", words):
        raise DefinitionError(f"'{text.strip()}' is not an interval such as '1 day 2 hours'.")
    amounts = [(Decimal("".join(n.split())), _unit(u)) for n, u in re.findall(_AMOUNT, words)]
    if any(amount % 1 and unit != "second" for amount, unit in amounts):
        raise DefinitionError(f"Only seconds may have a fraction in the interval '{words}'.")
    return amounts


def interval_constant(length: int, data_type: t.IntervalType) -> Scalar:
    if not fits(length, t.INT if is_year_month(data_type) else t.BIGINT):
        raise DefinitionError(f"This is longer than an {str(data_type).upper()} can be.")
    if is_year_month(data_type):
        text = sql("to_months({})", literal(length))
    else:
        days = int(Decimal(length) / MICROS["day"])
        rest = length - days * MICROS["day"]
        text = sql("(to_days({}) + to_microseconds({}))", literal(days), literal(rest))
    return Scalar(text, data_type, constant=Constant(length))


def length_of(value: Scalar) -> Scalar:
    """A year-month interval's months or a day-time interval's microseconds, as a BIGINT."""
    if value.constant and isinstance(value.constant.value, int):
        return converted(t.BIGINT, "{}", value.constant.value)
    if is_year_month(value.type):
        return build(t.BIGINT, "year({0}) * 12 + month({0})", value)
    return build(t.BIGINT, "epoch_us({})", value)


def of_length(length: Scalar, data_type: t.DataType) -> Scalar:
    """The inverse of `length_of`."""
    if is_year_month(data_type):
        return build(data_type, "to_months(CAST({} AS INTEGER))", length)
    template = "to_days(CAST({0} // {1} AS INTEGER)) + to_microseconds(CAST({0} % {1} AS BIGINT))"
    return build(data_type, template, length, MICROS["day"])


def fields_pattern(data_type: t.IntervalType) -> str:
    """A regular expression for `-1 02:03`, with a group for the sign and one for each unit."""
    groups = [
        (SEPARATORS[unit] if position else "")
        + (r"(\d{1,2}" if position else r"(\d+")
        + (r"(?:\.\d{1,9})?)" if unit == "second" else ")")
        for position, unit in enumerate(units_of(data_type))
    ]
    return "([+-]?)" + "".join(groups)


def _parse_fields(text: str, data_type: t.IntervalType) -> int:
    valid = {data_type.start, data_type.end} <= set(UNITS) and len(units_of(data_type)) > 1
    valid = valid and (data_type.start in MONTHS) == (data_type.end in MONTHS)
    found = re.fullmatch(fields_pattern(data_type), text.strip()) if valid else None
    if found:
        amounts = list(zip(map(Decimal, found.groups()[1:]), units_of(data_type), strict=True))
        if all(amount < LIMITS[unit] for amount, unit in amounts[1:]):
            total = sum(int(amount * SIZES[unit]) for amount, unit in amounts)
            return -total if found[1] == "-" else total
    raise DefinitionError(f"'{text}' is not an {str(data_type).upper()}.")


def _unit(word: str) -> str:
    unit = word.lower().removesuffix("s")
    if unit not in SIZES:
        raise DefinitionError(f"{word} is not a unit of an interval.\nUse {', '.join(SIZES)}.")
    return unit
