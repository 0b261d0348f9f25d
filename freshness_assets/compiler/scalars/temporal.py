"""Arithmetic on dates, timestamps and intervals. Each operator gives None for other operands."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import decimals, intervals, times, zones
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import common_type, unify
from freshness_assets.compiler.scalars.expressions import build, converted, share
from freshness_assets.compiler.scalars.kinds import DATETIMES, as_decimal, is_exact, is_numeric
from freshness_assets.definitions import types as t

_DAYS = t.IntervalType("day", "day")
_HOURS_TO_SECONDS = t.IntervalType("hour", "second")
_DAY_COUNTS = (t.TINYINT, t.SMALLINT, t.INT)


def add(left: Scalar, right: Scalar) -> Scalar | None:
    if t.VOID in (left.type, right.type):
        left, right = _typed_nulls(left, right)
    if _is_interval(left) and _is_interval(right):
        a, b = unify([left, right])
        if a.type == intervals.CALENDAR:
            return build(a.type, "{} + {}", a, b)
        total = build(t.BIGINT, "{} + {}", intervals.length_of(a), intervals.length_of(b))
        return intervals.of_length(total, a.type)
    if _is_interval(left) or right.type == t.DATE:
        left, right = right, left
    if left.type == t.DATE and right.type in _DAY_COUNTS:
        return build(t.DATE, "{} + {}", left, cast(right, t.INT))
    if not _is_interval(right):
        return None
    if left.type == t.STRING:
        return cast(shift(cast(left, t.TIMESTAMP), right), t.STRING)
    if isinstance(left.type, t.TimeType) and intervals.is_day_time(right.type):
        assert isinstance(right.type, t.IntervalType)
        micros = build(t.BIGINT, "{} + {}", times.micros_of(left), intervals.length_of(right))
        return times.of_micros(micros, times.TIME if right.type.end == "second" else left.type)
    return shift(left, right) if left.type in DATETIMES else None


def subtract(left: Scalar, right: Scalar) -> Scalar | None:
    if _is_interval(left) and right.type == t.VOID:
        return add(left, right)
    if _is_interval(right) or (left.type == t.DATE and right.type in _DAY_COUNTS):
        return add(left, build(right.type, "-({})", right))
    types = {left.type, right.type}
    if any(map(times.is_time, types)) and times.is_time(common_type(types)):
        a, b = map(times.micros_of, unify([left, right]))
        return intervals.of_length(build(t.BIGINT, "{} - {}", a, b), _HOURS_TO_SECONDS)
    if types.isdisjoint(DATETIMES) or not types <= {*DATETIMES, t.STRING, t.VOID}:
        return None
    data_type = common_type(types)
    a, b = cast(left, data_type), cast(right, data_type)
    if data_type == t.DATE:
        return build(_DAYS, "to_days(CAST({} - {} AS INTEGER))", a, b)
    micros = build(
        t.BIGINT, "epoch_us({}) - epoch_us({})", zones.wall_clock(a), zones.wall_clock(b)
    )
    return intervals.of_length(micros, intervals.DAY_TIME)


def shift(moment: Scalar, step: Scalar) -> Scalar:
    """Months and days move the wall clock; hours and less move the instant."""
    if moment.type == t.DATE:
        if step.type in (_DAYS, intervals.CALENDAR) or intervals.is_year_month(step.type):
            return converted(t.DATE, "{} + {}", moment, step)
        moment = cast(moment, t.TIMESTAMP)
    if moment.type == t.TIMESTAMP_NTZ:
        return build(moment.type, "{} + {}", moment, step)

    def moved(start: Scalar, by: Scalar) -> Scalar:
        days = build(by.type, "to_months(year({0}) * 12 + month({0})) + to_days(day({0}))", by)
        local = build(t.TIMESTAMP_NTZ, "{} + {}", zones.wall_clock(start), days)
        template = "make_timestamptz(epoch_us({}) + epoch_us({} - {}))"
        return build(t.TIMESTAMP, template, zones.keeping_offset(local, start), by, days)

    return share(moved, moment, step)


def multiply(interval: Scalar, factor: Scalar) -> Scalar | None:
    if not _scales(interval, factor):
        return None
    length = intervals.length_of(interval)
    if is_exact(factor.type):
        wide = cast(length, t.DecimalType(19, 0))
        return _of_rounded(build(factor.type, "{} * {}", wide, factor), interval)
    return _of_rounded(build(t.DOUBLE, "{} * {}", length, cast(factor, t.DOUBLE)), interval)


def divide(interval: Scalar, divisor: Scalar) -> Scalar | None:
    if not _scales(interval, divisor):
        return None
    length = intervals.length_of(interval)
    if is_exact(divisor.type):
        a, b = (cast(value, as_decimal(value.type)) for value in (length, divisor))
        return _of_rounded(decimals.divide(a, b, t.DecimalType(38, 0)), interval)
    return _of_rounded(build(t.DOUBLE, "{} / {}", length, cast(divisor, t.DOUBLE)), interval)


def _typed_nulls(left: Scalar, right: Scalar) -> tuple[Scalar, Scalar]:
    """Spark takes a NULL that is added to a moment or an interval for an interval."""
    other, null = (right, left) if left.type == t.VOID else (left, right)
    if other.type in DATETIMES or times.is_time(other.type):
        return other, cast(null, intervals.DAY_TIME)
    return (other, cast(null, other.type)) if _is_interval(other) else (left, right)


def _scales(interval: Scalar, number: Scalar) -> bool:
    measurable = _is_interval(interval) and interval.type != intervals.CALENDAR
    return measurable and (is_numeric(number.type) or number.type in (t.STRING, t.VOID))


def _of_rounded(length: Scalar, like: Scalar) -> Scalar:
    widest = intervals.YEAR_MONTH if intervals.is_year_month(like.type) else intervals.DAY_TIME
    return intervals.of_length(converted(t.BIGINT, "round({})", length), widest)


def _is_interval(value: Scalar) -> bool:
    return isinstance(value.type, t.IntervalType)
