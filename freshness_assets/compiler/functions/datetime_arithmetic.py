"""Moving dates and timestamps, measuring between them, and changing zones."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import intervals, temporal, zones
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import build, fail, share
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import ANY, MOMENT, Accepts, known, optional
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import literal
from freshness_assets.problems import DefinitionError

_MONTHS = intervals.MONTHS | {"quarter": 3}
_MICROS = intervals.MICROS | {"dayofyear": intervals.MICROS["day"]}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = Accepts(
    "a whole number", lambda given: t.INT if given in (*t.INTEGRAL, t.STRING, t.VOID) else None
)

define("date_sub", [t.DATE, _DAYS], t.DATE, "{} - {}")
define("add_months", [t.DATE, t.INT], t.DATE, "{} + to_months({})", convert=True)
define("last_day", [t.DATE], t.DATE, "last_day({})")
define("date_add dateadd", [t.DATE, _DAYS], t.DATE, "{} + {}")
define("datediff date_diff", [t.DATE, t.DATE], t.INT, "{} - {}", convert=True)


@function("timestampadd", known(t.STRING), t.BIGINT, MOMENT)
def _timestampadd(spelling: str | None, amount: Scalar, moment: Scalar) -> Scalar:
    unit = _unit(spelling)
    length = build(t.BIGINT, "{} * {}", amount, (_MONTHS | _MICROS)[unit])
    if moment.type == t.TIMESTAMP and _MICROS.get(unit, _MICROS["day"]) < _MICROS["day"]:
        return build(t.TIMESTAMP, "make_timestamptz(epoch_us({}) + {})", moment, length)
    kind = intervals.YEAR_MONTH if unit in _MONTHS else intervals.DAY_TIME
    return temporal.shift(moment, intervals.of_length(length, kind))


@function("timestampdiff timediff", known(t.STRING), t.TIMESTAMP, t.TIMESTAMP)
def _timestampdiff(spelling: str | None, start: Scalar, end: Scalar) -> Scalar:
    """Whole units between the two wall clocks."""
    unit, a, b = _unit(spelling), zones.wall_clock(start), zones.wall_clock(end)
    if unit in _MICROS:
        return build(t.BIGINT, "(epoch_us({}) - epoch_us({})) // {}", b, a, _MICROS[unit])
    template = "((year({0}) * 12 + month({0})) * 32 + day({0}))"
    last_whole_day = build(
        t.DATE,
        "CAST({1} AS DATE) + CASE "
        "WHEN CAST({1} AS DATE) > CAST({0} AS DATE) "
        "AND CAST({1} AS TIME) < CAST({0} AS TIME) THEN -1 "
        "WHEN CAST({1} AS DATE) < CAST({0} AS DATE) "
        "AND CAST({1} AS TIME) > CAST({0} AS TIME) THEN 1 "
        "ELSE 0 END",
        a,
        b,
    )
    ends = build(t.BIGINT, template, last_whole_day), build(t.BIGINT, template, a)
    return build(t.BIGINT, "({} - {}) // {}", *ends, 32 * _MONTHS[unit])


@function("months_between", t.TIMESTAMP, t.TIMESTAMP, optional(t.BOOLEAN))
def _months_between(end: Scalar, start: Scalar, rounded: Scalar | None = None) -> Scalar:
    template = (
        "(year({0}) - year({1})) * 12 + month({0}) - month({1}) + CASE WHEN day({0}) = day({1}) "
        "OR (day({0}) = day(last_day({0})) AND day({1}) = day(last_day({1}))) THEN 0 "
        "ELSE ((day({0}) - day({1})) * 86400 + {2} - {3}) / 2678400 END"
    )

    def between(*moments: Scalar) -> Scalar:
        clocks, seconds = map(zones.wall_clock, moments), map(_since_midnight, moments)
        return build(t.DOUBLE, template, *clocks, *seconds)

    months = share(between, end, start)
    template = "CASE {1} WHEN TRUE THEN floor({0} * 1e8 + 0.5) / 1e8 WHEN FALSE THEN {0} END"
    return build(t.DOUBLE, template, months, rounded or True)


def _since_midnight(moment: Scalar) -> Scalar:
    """The seconds that have passed, which on a day when clocks change is not what they show."""
    midnight = cast(cast(moment, t.DATE), t.TIMESTAMP)
    return build(t.BIGINT, "(epoch_us({}) - epoch_us({})) // 1000000", moment, midnight)


@function("next_day", t.DATE, t.STRING)
def _next_day(day: Scalar, name: Scalar) -> Scalar:
    spellings = literal([weekday[:size] for size in (2, 3, None) for weekday in _WEEKDAYS])
    template = (
        "{0} + CAST((coalesce(list_position({2}, lower({1})), "
        "CASE WHEN {1} IS NOT NULL THEN {3} END) - isodow({0}) + 6) % 7 + 1 AS INTEGER)"
    )
    return build(t.DATE, template, day, name, spellings, fail("Not a day of the week: ", name))


@function("from_utc_timestamp", t.TIMESTAMP, t.STRING)
def _from_utc_timestamp(moment: Scalar, zone: Scalar) -> Scalar:
    return zones.at_offset(zones.wall_clock(moment, zone), 0)


@function("to_utc_timestamp", t.TIMESTAMP, t.STRING)
def _to_utc_timestamp(moment: Scalar, zone: Scalar) -> Scalar:
    return zones.instant(build(t.TIMESTAMP_NTZ, "make_timestamp(epoch_us({}))", moment), zone)


@function("convert_timezone", t.STRING, ANY, optional(ANY))
def _convert_timezone(*given: Scalar) -> Scalar:
    """The source zone may be left out, and is then the session's."""
    *names, local = given
    *source, target = (cast(name, t.STRING) for name in names)
    return zones.wall_clock(zones.instant(cast(local, t.TIMESTAMP_NTZ), *source), target)


def _unit(spelling: str | None) -> str:
    unit = str(spelling).lower()
    if unit not in _MONTHS | _MICROS:
        units = ", ".join(_MONTHS | _MICROS).upper()
        raise DefinitionError(f"{spelling} is not a unit of time.\nUse one of {units}.")
    return unit
