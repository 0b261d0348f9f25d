"""A result's values as JSON and as text."""

import json
import math
import re
import struct
from base64 import b64encode
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from freshness_assets.commands.results import Result
from freshness_assets.definitions import types as t

Clock = Callable[[datetime], str]

# What a spreadsheet runs as a formula, in ASCII and in full-width forms.
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[=+@\uff1d\uff0b\uff0d\uff20-]")
_NEEDS_QUOTES = re.compile(r'^$|[",;\t\r\n]')


def utc_clock(moment: datetime) -> str:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat() + "Z"


def local_clock(time_zone: str) -> Clock:
    """As `CAST(moment AS STRING)` reads in the project's time zone."""
    zone = ZoneInfo(time_zone)
    return lambda moment: moment.astimezone(zone).replace(tzinfo=None).isoformat(" ")


def json_rows(result: Result, clock: Clock) -> Iterator[list[Any]]:
    """Decimals, dates, timestamps, intervals and non-finite numbers are strings."""
    for batch in result.rows.to_batches(max_chunksize=10_000):
        columns = [
            _json_column(values, column.type, clock)
            for column, values in zip(result.schema, batch.columns, strict=True)
        ]
        yield from map(list, zip(*columns, strict=True))


def text_rows(result: Result, clock: Clock) -> Iterator[list[str | None]]:
    floats = [column.type == t.FLOAT for column in result.schema]
    for row in json_rows(result, clock):
        yield [_text(value, is_float) for value, is_float in zip(row, floats, strict=True)]


def csv_lines(result: Result, raw: bool) -> Iterator[str]:
    """Unless `raw`, text that a spreadsheet would run gets an apostrophe before it."""

    def field(text: str | None, exact: bool) -> str:
        if text is None:
            return ""
        if not exact and _FORMULA.match(text):
            text = "'" + text
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    numbers = (*t.INTEGRAL, *t.FLOATING)
    exact = [raw or c.type in numbers or isinstance(c.type, t.DecimalType) for c in result.schema]
    yield ",".join(field(column.name, raw) for column in result.schema)
    for row in text_rows(result, utc_clock):
        # Readers skip a blank line, which is what a row of one NULL would be.
        yield ",".join(map(field, row, exact)) or '""'


def _text(value: Any, is_float: bool) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if is_float:
        shorter = (float(f"{value:.{digits}g}") for digits in range(1, 9))
        value = next((s for s in shorter if _as_float32(s) == value), value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _as_float32(number: float) -> float:
    try:
        return struct.unpack("f", struct.pack("f", number))[0]
    except OverflowError:
        return math.inf


def _json_column(values: pa.Array, data_type: t.DataType, clock: Clock) -> list[Any]:
    try:
        return [_json_value(value, data_type, clock) for value in values.to_pylist()]
    except (OverflowError, ValueError):  # Python's years end at 9999, and Spark's do not.
        return values.cast(pa.string()).to_pylist()


def _json_value(value: Any, data_type: t.DataType, clock: Clock) -> Any:
    if value is None:
        return None
    match data_type:
        case t.ArrayType(element):
            return [_json_value(member, element, clock) for member in value]
        case t.StructType(fields):
            members = zip(fields, value.values(), strict=True)
            return {f.name: _json_value(member, f.type, clock) for f, member in members}
        case t.MapType(key, item):
            return {
                _text(_json_value(k, key, clock), False): _json_value(v, item, clock)
                for k, v in value
            }
        case t.DecimalType():
            return f"{value:f}"
        case t.IntervalType():
            return _interval(value.months, value.days, value.nanoseconds, data_type)
        case t.TIMESTAMP:
            return clock(value)
        case t.DATE | t.TIMESTAMP_NTZ | t.TimeType():
            return value.isoformat()
        case t.BINARY:
            return b64encode(value).decode()
        case t.FLOAT | t.DOUBLE if not math.isfinite(value):
            return json.dumps(value)
    return value


def _interval(months: int, days: int, nanoseconds: int, data_type: t.IntervalType) -> str:
    microseconds = days * 86_400_000_000 + nanoseconds // 1000
    sign = "-" * (months < 0 or microseconds < 0)
    if data_type.start in ("year", "month"):
        return "{}{}-{}".format(sign, *divmod(abs(months), 12))
    seconds, fraction = divmod(abs(microseconds), 1_000_000)
    minutes, second = divmod(seconds, 60)
    hours, minute = divmod(minutes, 60)
    day_time = "{} {:02}:".format(*divmod(hours, 24)) + f"{minute:02}:{second:02}"
    day_time = "-" * (microseconds < 0) + day_time + (f".{fraction:06}" if fraction else "")
    return f"{months} months {day_time}" if months else day_time
