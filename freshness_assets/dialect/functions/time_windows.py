"""`window()`: the spans of time that an instant falls in."""

from collections.abc import Sequence

from freshness_assets.definitions import types as t
from freshness_assets.dialect.functions.structs import member, struct_of
from freshness_assets.dialect.plan import Scalar
from freshness_assets.dialect.scalars.expressions import build, each, share
from freshness_assets.dialect.scalars.intervals import MICROS, parse_amounts
from freshness_assets.dialect.scalars.parameters import STRUCT, known, one_of, optional
from freshness_assets.dialect.scalars.registry import function
from freshness_assets.problems import DefinitionError

_LENGTH = known(t.STRING)
PARAMETERS = (one_of(t.TIMESTAMP, t.TIMESTAMP_NTZ), _LENGTH, optional(_LENGTH), optional(_LENGTH))


def spans(time: Scalar, lengths: Sequence[object]) -> Scalar:
    """A struct of `start` and `end`; for sliding windows, an array of rows that each hold one."""
    width, slide, offset = _sizes(lengths)
    latest = "epoch_us({0}) - ((epoch_us({0}) - {1}) % {2} + {2}) % {2}"
    start = build(t.BIGINT, latest, time, offset, slide)

    def span(begin: Scalar) -> Scalar:
        ends = [begin, build(t.BIGINT, "{} + {}", begin, width)]
        if time.type == t.TIMESTAMP:
            return struct_of(
                ["start", "end"], [build(time.type, "make_timestamptz({})", e) for e in ends]
            )
        return struct_of(
            ["start", "end"], [build(time.type, "make_timestamp({})", e) for e in ends]
        )

    if slide == width:
        return share(span, start)
    starts = build(
        t.ArrayType(t.BIGINT), "range({}, epoch_us({}) - {}, {})", start, time, width, -slide
    )
    return each(starts, lambda begin: struct_of(["window"], [span(begin)]))


@function("window_time", STRUCT)
def _window_time(window: Scalar) -> Scalar:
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
