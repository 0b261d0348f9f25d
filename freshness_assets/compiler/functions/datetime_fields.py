"""Taking dates, timestamps and intervals apart, and truncating them."""

from dataclasses import replace
from typing import LiteralString

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import decimals, intervals, zones
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import build, converted, share
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import ANY, MOMENT, known
from freshness_assets.compiler.scalars.times import is_time
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, did_you_mean

_CLOCK = replace(MOMENT, target=lambda given: given if is_time(given) else MOMENT.target(given))

_DATE_FIELDS: dict[str, LiteralString] = {
    "year": "year({})",
    "yearofweek": "isoyear({})",
    "quarter": "quarter({})",
    "month": "month({})",
    "week": "week({})",
    "day": "day({})",
    "dayofweek": "dayofweek({}) + 1",
    "dayofweek_iso": "isodow({})",
    "doy": "dayofyear({})",
}
_TIME_FIELDS: dict[str, LiteralString] = {
    "hour": "hour({})",
    "minute": "minute({})",
    "second": "second({})",
}
_SPELLINGS = {
    "year": "y years yr yrs",
    "quarter": "qtr",
    "month": "mon mons months",
    "week": "w weeks",
    "day": "d days",
    "dayofweek": "dow",
    "dayofweek_iso": "dow_iso",
    "hour": "h hours hr hrs",
    "minute": "m min mins minutes",
    "second": "s sec secs seconds",
}
_FIELDS = {name: name for name in _DATE_FIELDS | _TIME_FIELDS} | {
    spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()
}
_DATE_LEVELS = {
    **dict.fromkeys(("year", "yyyy", "yy"), "year"),
    **dict.fromkeys(("month", "mon", "mm"), "month"),
    "quarter": "quarter",
    "week": "week",
}
_SHORT_LEVELS = ("minute", "second", "millisecond", "microsecond")
_LEVELS = _DATE_LEVELS | {"dd": "day"} | {name: name for name in ("day", "hour", *_SHORT_LEVELS)}
_SECONDS = t.DecimalType(8, 6)

for _names, _field in {
    **{name: name for name in ("year", "quarter", "month", "dayofweek")},
    "day dayofmonth": "day",
    "weekofyear": "week",
    "dayofyear": "doy",
}.items():
    define(_names, [t.DATE], t.INT, _DATE_FIELDS[_field], convert=True)
define("weekday", [t.DATE], t.INT, "isodow({}) - 1", convert=True)
define("dayname", [t.DATE], t.STRING, "strftime({}, '%a')")
define("monthname", [t.DATE], t.STRING, "strftime({}, '%b')")
function("hour", _CLOCK)(lambda moment: _time_field("hour", moment))
function("minute", _CLOCK)(lambda moment: _time_field("minute", moment))
function("second", _CLOCK)(lambda moment: _time_field("second", moment))


@function("extract date_part datepart", known(t.STRING), ANY)
def _extract(spelling: str | None, source: Scalar) -> Scalar:
    if spelling is None:
        return constant(None, t.DOUBLE)
    field = _FIELDS.get(spelling.lower())
    if field is None:
        raise DefinitionError(
            f"{spelling} is not a field of a date.{did_you_mean(spelling, _FIELDS)}"
        )
    if isinstance(source.type, t.IntervalType):
        return _interval_field(field, source, source.type)
    if field in _DATE_FIELDS:
        return converted(t.INT, _DATE_FIELDS[field], cast(source, t.DATE))
    moment = cast(source, _CLOCK.target(source.type) or t.TIMESTAMP)
    if field != "second":
        return _time_field(field, moment)
    return decimals.scaled(build(t.BIGINT, "microsecond({})", _clock(moment)), _SECONDS)


def _clock(moment: Scalar) -> Scalar:
    return moment if is_time(moment.type) else zones.wall_clock(moment)


def _time_field(field: str, moment: Scalar) -> Scalar:
    return converted(t.INT, _TIME_FIELDS[field], _clock(moment))


def _interval_field(field: str, source: Scalar, data_type: t.IntervalType) -> Scalar:
    calendar = data_type == intervals.CALENDAR
    if field not in (intervals.UNITS if calendar else intervals.units_of(data_type)):
        raise DefinitionError(f"An {str(data_type).upper()} has no field {field.upper()}.")
    if field == "second":
        return decimals.scaled(build(t.BIGINT, "microsecond({})", source), _SECONDS)
    result = t.INT if field in ("year", "day") else t.TINYINT
    return converted(result, "date_part({}, {})", field, source)


@function("trunc", t.DATE, known(t.STRING))
def _trunc(day: Scalar, spelling: str | None) -> Scalar:
    level = _DATE_LEVELS.get(str(spelling).lower())
    return converted(t.DATE, "date_trunc({}, {})", level, day) if level else constant(None, t.DATE)


@function("date_trunc", known(t.STRING), t.TIMESTAMP)
def _date_trunc(spelling: str | None, moment: Scalar) -> Scalar:
    level = _LEVELS.get(str(spelling).lower())
    if level is None:
        return constant(None, t.TIMESTAMP)

    def truncate(given: Scalar) -> Scalar:
        local = converted(t.TIMESTAMP_NTZ, "date_trunc({}, {})", level, zones.wall_clock(given))
        whole_days = level in _DATE_LEVELS
        return zones.instant(local) if whole_days else zones.keeping_offset(local, given)

    return share(truncate, moment)
