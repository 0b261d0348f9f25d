"""Dates, timestamps and intervals from numbers, and back."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import intervals, zones
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import attempt, build, fail
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import FunctionContext, bind, define, function
from freshness_assets.compiler.scalars.signatures import (
    ANY,
    MOMENT,
    NUMERIC,
    Accepted,
    exactly,
    many,
    optional,
)
from freshness_assets.definitions import types as t

_SECONDS = t.DecimalType(24, 6)
_CLOCK: tuple[t.DataType, ...] = (*[t.INT] * 5, _SECONDS)
_AMOUNT = optional(t.INT)
_ZERO = constant(0)

define("make_date", [t.INT] * 3, t.DATE, "make_date({}, {}, {})")
define("date_from_unix_date", [t.INT], t.DATE, "DATE '1970-01-01' + {}")
define("unix_date", [t.DATE], t.INT, "{} - DATE '1970-01-01'", convert=True)
define("timestamp_millis", [t.BIGINT], t.TIMESTAMP, "make_timestamptz({} * 1000)")
define("timestamp_micros", [t.BIGINT], t.TIMESTAMP, "make_timestamptz({})")
define("unix_micros", [MOMENT], t.BIGINT, "epoch_us({})")
define("unix_millis", [MOMENT], t.BIGINT, "floor(epoch_us({}) * 0.001)", convert=True)
define("unix_seconds", [MOMENT], t.BIGINT, "floor(epoch_us({}) * 0.000001)", convert=True)


@function("timestamp_seconds", NUMERIC)
def _timestamp_seconds(seconds: Scalar) -> Scalar:
    if isinstance(seconds.type, t.DecimalType) and seconds.type.scale > 6:
        failure = fail("timestamp_seconds takes whole microseconds, unlike ", seconds)
        template = "CASE WHEN trunc({0}, 6) <> {0} THEN {1} ELSE {0} END"
        seconds = build(seconds.type, template, seconds, failure)
    return cast(seconds, t.TIMESTAMP)


def _wall_clock(*fields: Scalar) -> Scalar:
    template = (
        "CASE WHEN {3} NOT BETWEEN 0 AND 23 OR {4} NOT BETWEEN 0 AND 59 "
        "OR {5} NOT BETWEEN 0 AND 60 "
        "THEN {6} ELSE CAST(make_date({0}, {1}, {2}) AS TIMESTAMP) "
        "+ to_microseconds(CAST((({3} * 60 + {4}) * 60 + {5}) * 1000000 AS BIGINT)) END"
    )
    return build(t.TIMESTAMP_NTZ, template, *fields, fail("The time of day is out of range."))


def _timestamp(*fields: Scalar) -> Scalar:
    return zones.instant(_wall_clock(*fields[:6]), *fields[6:])


def _calendar_interval(*given: Scalar) -> Scalar:
    template = (
        "to_months({} * 12 + {}) + to_days({} * 7 + {}) "
        "+ to_microseconds(({} * 60 + CAST({} AS BIGINT)) * 60000000 "
        "+ CAST({} * 1000000 AS BIGINT))"
    )
    return build(intervals.CALENDAR, template, *given, *[_ZERO] * (7 - len(given)))


def _of_date_and_time(day: Scalar, time: Scalar | None = None) -> Scalar:
    return build(t.TIMESTAMP_NTZ, "{} + {}", day, time) if time else cast(day, t.TIMESTAMP_NTZ)


def _maker(names: str, *forms: tuple[Callable[..., Scalar], Sequence[Accepted]]) -> None:
    """The number of arguments chooses among the forms, of which the last is the longest."""

    def register(name: str) -> None:
        @function(name, many(ANY))
        def make(*given: Scalar, context: FunctionContext) -> Scalar:
            body, accepted = next((f for f in forms if len(given) <= len(f[1])), forms[-1])
            values = [v for v in bind(name, accepted, given, context) if isinstance(v, Scalar)]
            return attempt(body, *values) if name.startswith("try_") else body(*values)

    for name in names.split():
        register(name)
        register(f"try_{name}")


_DAY = exactly(t.DATE)
_TIME = replace(exactly(*map(t.TimeType, range(6, -1, -1))), description="a TIME")
_ZONE = optional(t.STRING)
_maker(
    "make_timestamp make_timestamp_ltz",
    (
        lambda *given: zones.instant(_of_date_and_time(*given[:2]), *given[2:]),
        (_DAY, optional(_TIME), _ZONE),
    ),
    (_timestamp, (*_CLOCK, _ZONE)),
)
_maker("make_timestamp_ntz", (_of_date_and_time, (_DAY, _TIME)), (_wall_clock, _CLOCK))
_maker("make_interval", (_calendar_interval, (*[_AMOUNT] * 6, optional(_SECONDS))))


@function("make_ym_interval", _AMOUNT, _AMOUNT)
def _make_ym_interval(years: Scalar = _ZERO, months: Scalar = _ZERO) -> Scalar:
    return build(intervals.YEAR_MONTH, "to_months({} * 12 + {})", years, months)


@function("make_dt_interval", _AMOUNT, _AMOUNT, _AMOUNT, optional(_SECONDS))
def _make_dt_interval(*given: Scalar) -> Scalar:
    template = (
        "((CAST({} AS BIGINT) * 24 + {}) * 60 + {}) * 60000000 + CAST({} * 1000000 AS BIGINT)"
    )
    micros = build(t.BIGINT, template, *given, *[_ZERO] * (4 - len(given)))
    return intervals.of_length(micros, intervals.DAY_TIME)
