"""Arrow values as Spark's test suite prints them."""

import json
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa

from benchmarks.golden.replaying import ZONE
from freshness_assets.definitions import types as t

_DAY = 86_400_000_000
_FOUR_CENTURIES = 146_097 * _DAY


def printed(value: pa.Scalar, data_type: t.DataType, inside: bool = False) -> str:
    if not value.is_valid:
        return "null" if inside else "NULL"
    match data_type:
        case t.ArrayType(element):
            return f"[{','.join(printed(member, element, True) for member in value.values)}]"
        case t.MapType(key, item):
            pairs = (
                f"{printed(p[0], key, True)}:{printed(p[1], item, True)}" for p in value.values
            )
            return "{" + ",".join(sorted(pairs)) + "}"
        case t.StructType(fields):
            members = (
                f'"{f.name}":{printed(value[n], f.type, True)}' for n, f in enumerate(fields)
            )
            return "{" + ",".join(members) + "}"
        case t.STRING | t.CollatedString() if inside:
            return f'"{value.as_py()}"'
    return _atom(value, data_type)


def _atom(value: pa.Scalar, data_type: t.DataType) -> str:
    match data_type:
        case t.DATE:
            return _moment(value.value * _DAY, UTC).partition(" ")[0]
        case t.TimeType():
            return _moment(value.value, UTC).partition(" ")[2]
        case t.TIMESTAMP | t.TIMESTAMP_NTZ:
            return _moment(value.value, ZoneInfo(ZONE) if data_type == t.TIMESTAMP else UTC)
        case t.IntervalType():
            return _interval(*value.as_py(), data_type)
        case t.DecimalType():
            return f"{value.as_py():f}"
        case t.BINARY:
            return value.as_py().decode(errors="replace")
        case t.BOOLEAN | t.FLOAT | t.DOUBLE:
            return json.dumps(value.as_py())
    return str(value.as_py())


def _moment(micros: int, zone: tzinfo) -> str:
    """A year that Python lacks is worked out in another cycle of the calendar."""
    cycles = micros // _FOUR_CENTURIES
    moved = 0 if -4 <= cycles < 19 else cycles + (2 if micros < 0 else -2)
    since_1970 = timedelta(microseconds=micros - moved * _FOUR_CENTURIES)
    local = (datetime.fromtimestamp(0, UTC) + since_1970).astimezone(zone)
    year = local.year + 400 * moved
    written = f"{year:04}" if 0 <= year <= 9999 else f"{year:+05}"
    fraction = f".{local.microsecond:06}".rstrip("0").rstrip(".")
    return f"{written}-{local:%m-%d %H:%M:%S}{fraction}"


def _interval(months: int, days: int, nanos: int, data_type: t.IntervalType) -> str:
    if data_type.start in ("year", "month"):
        return "-" * (months < 0) + "{}-{}".format(*divmod(abs(months), 12))
    if data_type.start:
        total = days * _DAY * 1000 + nanos
        hours, minutes, rest = _clock(abs(total))
        clock = f"{hours % 24:02}:{minutes:02}:{Decimal(rest).scaleb(-9):012.9f}"
        return f"{'-' * (total < 0)}{hours // 24} {clock}"
    hours, minutes, rest = (part * (-1 if nanos < 0 else 1) for part in _clock(abs(nanos)))
    years = int(months / 12)
    amounts = years, months - 12 * years, days, hours, minutes, Decimal(rest).scaleb(-9).normalize()
    units = "years", "months", "days", "hours", "minutes", "seconds"
    words = [f"{Decimal(n):f} {unit}" for n, unit in zip(amounts, units, strict=True) if n]
    return " ".join(words) or "0 seconds"


def _clock(nanos: int) -> tuple[int, int, int]:
    minutes, rest = divmod(nanos, 60 * 10**9)
    return *divmod(minutes, 60), rest
