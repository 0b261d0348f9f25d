"""The ROWS and RANGE frames of windows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING

from freshness_assets.compiler import tree
from freshness_assets.compiler.plan import Scalar, SortKey
from freshness_assets.compiler.scalars import intervals
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import wider_type
from freshness_assets.compiler.scalars.constants import fold
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.scalars.kinds import DATETIMES, is_numeric
from freshness_assets.compiler.scalars.literals import fits
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, sql
from freshness_assets.problems import DefinitionError

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder

_SIDES = {-1: sql("PRECEDING"), 1: sql("FOLLOWING")}
_SIGNS = {"preceding": -1, "current": 0, "following": 1}
_DAYS = t.IntervalType("day", "day")


@dataclass(frozen=True)
class _End:
    """One end of a frame: before, at or after the row, by a distance that is not negative."""

    sign: int
    distance: Sql | None = None
    size: float | Decimal = 0

    @property
    def text(self) -> Sql:
        if not self.sign:
            return sql("CURRENT ROW")
        return sql("{} {}", self.distance or sql("UNBOUNDED"), _SIDES[self.sign])


def frame_sql(frame: tree.Frame, order: list[SortKey], binder: Binder) -> tuple[Sql, list[SortKey]]:
    """The frame, and the window's order in the type that its offsets are added to."""
    bounds = frame.start, frame.end
    if frame.unit == "rows":
        start, end = (_rows_end(bound, binder) for bound in bounds)
    else:
        written = [binder.bind(bound.offset) if bound.offset else None for bound in bounds]
        order, offsets = _range_operands(order, written)
        start, end = (_range_end(b, o, binder) for b, o in zip(bounds, offsets, strict=True))
    is_reversed = start.distance and end.distance and start.sign * start.size > end.sign * end.size
    if is_reversed or start == _End(1) or end == _End(-1):
        raise DefinitionError("This frame ends before it starts.", frame.at)
    # DuckDB wants the sides in order, even where the frame is empty or a distance is zero.
    if start.sign > end.sign and start.size:
        end = _End(1, sql("({} * 0)", start.distance or 0))
    elif start.sign > end.sign:
        start = _End(-1, sql("({} * 0)", end.distance or start.distance or 0))
    unit = sql("ROWS") if frame.unit == "rows" else sql("RANGE")
    return sql("{} BETWEEN {} AND {}", unit, start.text, end.text), order


def _rows_end(bound: tree.Bound, binder: Binder) -> _End:
    if bound.offset is None:
        return _End(_SIGNS[bound.side])
    rows = binder.whole_number(bound.offset)
    if not fits(rows, t.INT):
        raise DefinitionError("The offset of a ROWS frame must fit in an INT.", bound.at)
    return _End(_SIGNS[bound.side] * (-1 if rows < 0 else 1), sql("{}", abs(rows)), abs(rows))


def _range_end(bound: tree.Bound, offset: Scalar | None, binder: Binder) -> _End:
    if offset is None:
        return _End(_SIGNS[bound.side])
    number = intervals.length_of(offset) if isinstance(offset.type, t.IntervalType) else offset
    known = offset.constant or fold(number, binder.env.context.time_zone)
    if known is None or not isinstance(known.value, int | float | Decimal):
        raise DefinitionError("The offsets of a frame must be constants.", bound.at)
    if known.value < 0:
        return _End(-_SIGNS[bound.side], build(offset.type, "-({})", offset).sql, -known.value)
    return _End(_SIGNS[bound.side], offset.sql, known.value)


def _range_operands(
    order: list[SortKey], offsets: list[Scalar | None]
) -> tuple[list[SortKey], list[Scalar | None]]:
    """The sort key and the offsets, in types that DuckDB adds as Spark does."""
    given = [offset for offset in offsets if offset]
    if not given:
        return order, offsets
    if len(order) != 1:
        raise DefinitionError("A RANGE frame with an offset needs exactly one ORDER BY expression.")
    key, kind = order[0], order[0].value.type
    for offset in given:
        if not _adds(kind, offset.type):
            raise DefinitionError(
                f"A RANGE frame cannot add {str(offset.type).upper()} to {str(kind).upper()}."
            )
    if not is_numeric(kind):
        return order, offsets
    wide = t.BIGINT if kind in t.INTEGRAL else kind
    if isinstance(kind, t.DecimalType):
        # Spark rounds the offsets to the key's scale.
        wide = t.DecimalType(38, kind.scale)
    return [replace(key, value=cast(key.value, wide))], [o and cast(o, wide) for o in offsets]


def _adds(key: t.DataType, offset: t.DataType) -> bool:
    if is_numeric(key):
        return is_numeric(offset) or offset == t.STRING
    if key == t.DATE:
        return offset in (t.INT, _DAYS) or intervals.is_year_month(offset)
    is_interval = isinstance(offset, t.IntervalType)
    return is_interval and (key in DATETIMES or wider_type(key, offset) is not None)
