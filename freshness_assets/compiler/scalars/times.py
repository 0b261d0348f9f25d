"""The TIME type: a time of day, which is worked on as microseconds since midnight."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import build, fail, share
from freshness_assets.compiler.scalars.intervals import MICROS
from freshness_assets.definitions import types as t

TIME = t.TimeType()
_TEXT = r"^(?:T|[\x00-\x20]*)(\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?\s*([AaPp][Mm])?[\x00-\x20]*$"


def is_time(data_type: t.DataType) -> bool:
    return isinstance(data_type, t.TimeType)


def micros_of(time: Scalar) -> Scalar:
    return build(t.BIGINT, "epoch_us({})", time)


def of_micros(micros: Scalar, target: t.TimeType = TIME) -> Scalar:
    """Digits beyond the precision are cut. A time outside the day is an error."""
    template = (
        "CASE WHEN {0} < 0 OR {0} >= {1} THEN {2} "
        "ELSE TIME '00:00:00' + to_microseconds({0} // {3} * {3}) END"
    )
    failure = fail("A TIME must lie between 00:00:00 and 23:59:59.999999.")
    return build(target, template, micros, MICROS["day"], failure, 10 ** (6 - target.precision))


def of_clock(local: Scalar, target: t.TimeType = TIME) -> Scalar:
    """The time of day of a TIMESTAMP_NTZ."""
    return of_micros(build(t.BIGINT, "epoch_us(CAST({} AS TIME))", local), target)


def parse_or_null(text: Scalar, target: t.TimeType) -> Scalar:
    """Reads `9:30`, `21:30:05.25` and `9:30 PM`."""

    def assemble(parts: Scalar) -> Scalar:
        template = (
            "CASE WHEN {0}.half = '' THEN if({1} < 24, {1}, NULL) WHEN {1} BETWEEN 1 AND 12 "
            "THEN {1} % 12 + if(lower({0}.half) = 'pm', 12, 0) END"
        )
        written = build(t.BIGINT, "TRY_CAST({}.h AS BIGINT)", parts)
        hour = build(t.BIGINT, template, parts, written)
        template = (
            "CASE WHEN CAST('0' || {0}.m AS BIGINT) < 60 AND CAST('0' || {0}.s AS BIGINT) < 60 "
            "THEN (({1} * 60 + CAST('0' || {0}.m AS BIGINT)) * 60 + CAST('0' || {0}.s AS BIGINT))"
            " * 1000000 + CAST(rpad({0}.f, 6, '0') AS BIGINT) END"
        )
        return of_micros(build(t.BIGINT, template, parts, hour), target)

    names = "regexp_extract({}, {}, ['h', 'm', 's', 'f', 'half'])"
    return share(assemble, build(t.STRING, names, text, _TEXT))
