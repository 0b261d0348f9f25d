"""`window()` and `session_window()`: the spans of time that an instant falls in."""

from collections.abc import Sequence

from freshness_assets.compiler.functions.structs import struct_of
from freshness_assets.compiler.functions.subscripts import member
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import build, each, share
from freshness_assets.compiler.scalars.intervals import MICROS, parse_amounts
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import STRUCT, known, one_of, optional
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_LENGTH = known(t.STRING)
_TIME = one_of(t.TIMESTAMP, t.TIMESTAMP_NTZ)
PARAMETERS = {
    "window": (_TIME, _LENGTH, optional(_LENGTH), optional(_LENGTH)),
    "session_window": (_TIME, _LENGTH),
}


def spans(time: Scalar, lengths: Sequence[object]) -> Scalar:
    """A struct of `start` and `end`; for sliding windows, an array of rows that each hold one."""
    width, slide, offset = _sizes(lengths)
    latest = "epoch_us({0}) - ((epoch_us({0}) - {1}) % {2} + {2}) % {2}"
    start = build(t.BIGINT, latest, time, offset, slide)

    def starting(micros: Scalar) -> Scalar:
        return span(_time(micros, 0, time.type), _time(micros, width, time.type))

    if slide == width:
        return share(starting, start)
    template = "range({}, epoch_us({}) - {}, {})"
    starts = build(t.ArrayType(t.BIGINT), template, start, time, width, -slide)
    return each(starts, lambda micros: struct_of(["window"], [starting(micros)]))


def span(start: Scalar, end: Scalar) -> Scalar:
    return struct_of(["start", "end"], [start, end])


def later(time: Scalar, gap: Sequence[object]) -> Scalar:
    return _time(build(t.BIGINT, "epoch_us({})", time), _sizes(gap)[0], time.type)


@function("window_time", STRUCT)
def last_instant(window: Scalar) -> Scalar:
    end = member(window, "end")
    if end.type not in (t.TIMESTAMP, t.TIMESTAMP_NTZ):
        raise DefinitionError("window_time takes the column that window() makes.")
    return build(end.type, "{} - to_microseconds(1)", end)


def _sizes(lengths: Sequence[object]) -> tuple[int, int, int]:
    sizes = []
    for text in lengths:
        amounts = parse_amounts(str(text))
        if any(unit not in MICROS for _, unit in amounts):
            raise DefinitionError("A window cannot be months or years long.\nUse date_trunc.")
        sizes.append(sum(int(amount * MICROS[unit]) for amount, unit in amounts))
    width, slide, offset = (*sizes, *(sizes[0], 0)[len(sizes) - 1 :])
    if not abs(offset) < slide <= width:
        raise DefinitionError(
            "A window's slide must be positive, at most its length, and more than its offset."
        )
    return width, slide, offset


def _time(micros: Scalar, added: int, kind: t.DataType) -> Scalar:
    if kind == t.TIMESTAMP:
        return build(kind, "make_timestamptz({} + {})", micros, added)
    return build(kind, "make_timestamp({} + {})", micros, added)
