"""Dates and timestamps to and from text."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast, try_cast
from freshness_assets.compiler.scalars.datetime_patterns import format_datetime, parse_datetime
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.scalars.from_string import NOW
from freshness_assets.compiler.scalars.kinds import DATETIMES
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import FunctionContext, function
from freshness_assets.compiler.scalars.signatures import ANY, known, one_of, optional
from freshness_assets.definitions import types as t

_PATTERN = optional(known(t.STRING))
_DEFAULT = "yyyy-MM-dd HH:mm:ss"
_TEXT_OR_TIME = one_of(t.STRING, *DATETIMES)


@function("date_format", one_of(t.TIMESTAMP, t.DATE), known(t.STRING))
def date_format(moment: Scalar, pattern: str | None, *, context: FunctionContext) -> Scalar:
    if pattern is None:
        return constant(None, t.STRING)
    return format_datetime(moment, pattern, context.time_zone)


@function("from_unixtime", t.BIGINT, _PATTERN)
def _from_unixtime(
    seconds: Scalar, pattern: str | None = _DEFAULT, *, context: FunctionContext
) -> Scalar:
    moment = build(t.TIMESTAMP, "make_timestamptz({} * 1000000)", seconds)
    return date_format(moment, pattern, context=context)


@function("unix_timestamp", optional(_TEXT_OR_TIME), _PATTERN)
def _unix_timestamp(value: Scalar = NOW, pattern: str | None = _DEFAULT) -> Scalar:
    return build(
        t.BIGINT, "epoch_us({}) // 1000000", read_datetime(value, t.TIMESTAMP, False, pattern)
    )


function("to_unix_timestamp", _TEXT_OR_TIME, _PATTERN)(_unix_timestamp)


def read_datetime(value: Scalar, target: t.DataType, lenient: bool, *pattern: str | None) -> Scalar:
    if not pattern or value.type in DATETIMES:
        return (try_cast if lenient else cast)(value, target)
    if pattern[0] is None:
        return constant(None, target)
    parsed = t.TIMESTAMP if target == t.DATE else target
    return cast(parse_datetime(cast(value, t.STRING), pattern[0], parsed, lenient), target)


def _register(names: str, target: t.DataType, lenient: bool = False) -> None:
    @function(names, ANY if target == t.TIMESTAMP else _TEXT_OR_TIME, _PATTERN)
    def read(value: Scalar, *pattern: str | None) -> Scalar:
        return read_datetime(value, target, lenient, *pattern)


_register("to_date", t.DATE)
_register("try_to_date", t.DATE, lenient=True)
_register("to_timestamp to_timestamp_ltz", t.TIMESTAMP)
_register("try_to_timestamp", t.TIMESTAMP, lenient=True)
_register("to_timestamp_ntz", t.TIMESTAMP_NTZ)
