"""Making and measuring values of TIME."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import times, zones
from freshness_assets.compiler.scalars.casts import cast, try_cast
from freshness_assets.compiler.scalars.datetime_patterns import parse_datetime
from freshness_assets.compiler.scalars.expressions import build, fail
from freshness_assets.compiler.scalars.from_string import NOW
from freshness_assets.compiler.scalars.intervals import MICROS
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import ANY, exactly, kind, known, optional
from freshness_assets.compiler.scalars.times import TIME
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import literal
from freshness_assets.problems import DefinitionError

_TIME_OF_DAY = kind("a TIME", times.is_time, TIME)
_UNITS = {unit: size for unit, size in MICROS.items() if size < MICROS["day"]}

function("time", ANY)(lambda value: cast(value, TIME))


@function("current_time", optional(known(t.INT)))
def _current_time(precision: int | None = 6) -> Scalar:
    if precision is None or not 0 <= precision <= 6:
        raise DefinitionError("The precision of current_time is between 0 and 6.")
    return times.of_clock(zones.wall_clock(NOW), t.TimeType(precision))


@function("make_time", t.INT, t.INT, t.DecimalType(16, 6))
def _make_time(hour: Scalar, minute: Scalar, second: Scalar) -> Scalar:
    template = (
        "CASE WHEN {0} + {1} + {2} IS NULL THEN NULL "
        "WHEN {1} NOT BETWEEN 0 AND 59 OR {2} < 0 OR {2} >= 60 THEN {3} "
        "ELSE (CAST({0} AS BIGINT) * 60 + {1}) * 60000000 + CAST({2} * 1000000 AS BIGINT) END"
    )
    failure = fail("The minute or the second of make_time is out of range.")
    return times.of_micros(build(t.BIGINT, template, hour, minute, second, failure))


@function("to_time", exactly(t.STRING), optional(known(t.STRING)))
def _to_time(text: Scalar, *pattern: str | None) -> Scalar:
    return _parsed(text, pattern[0], lenient=False) if pattern else cast(text, TIME)


@function("try_to_time", exactly(t.STRING), optional(known(t.STRING)))
def _try_to_time(text: Scalar, *pattern: str | None) -> Scalar:
    return _parsed(text, pattern[0], lenient=True) if pattern else try_cast(text, TIME)


@function("time_trunc", t.STRING, _TIME_OF_DAY)
def _time_trunc(unit: Scalar, time: Scalar) -> Scalar:
    assert isinstance(time.type, t.TimeType)
    micros = build(t.BIGINT, "{0} // {1} * {1}", times.micros_of(time), _size(unit))
    return times.of_micros(micros, time.type)


@function("time_diff", t.STRING, _TIME_OF_DAY, _TIME_OF_DAY)
def _time_diff(unit: Scalar, start: Scalar, end: Scalar) -> Scalar:
    return build(t.BIGINT, "({} - {}) // {}", *map(times.micros_of, (end, start)), _size(unit))


def _parsed(text: Scalar, pattern: str | None, *, lenient: bool) -> Scalar:
    if pattern is None:
        return constant(None, TIME)
    return times.of_clock(parse_datetime(text, pattern, t.TIMESTAMP_NTZ, lenient))


def _size(unit: Scalar) -> Scalar:
    failure = fail(f"The unit of a TIME is one of {', '.join(_UNITS).upper()}, not ", unit)
    template = (
        "coalesce({1}[list_position({2}, lower({0}))], CASE WHEN {0} IS NOT NULL THEN {3} END)"
    )
    return build(t.BIGINT, template, unit, literal([*_UNITS.values()]), literal([*_UNITS]), failure)
