"""Functions that exist only with OVER: ranks, and values from other rows."""

from dataclasses import replace
from typing import LiteralString

from freshness_assets.compiler.plan import Scalar, Volatility
from freshness_assets.compiler.reducers import ReducedRows, window_function
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import converts_implicitly
from freshness_assets.compiler.scalars.expressions import build, converted
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.signatures import ANY, known, many, optional
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_ANY_ORDER = Volatility.ROW_ORDER | Volatility.RANDOM


def _rank(name: LiteralString, result: t.DataType, depends_on: Volatility) -> None:
    @window_function(name, *[many(ANY)] * name.endswith("rank"))
    def body(rows: ReducedRows, *_: Scalar) -> Scalar:
        """Spark lets a rank have arguments, and ranks by ORDER BY all the same."""
        call = rows.reduce(result, name, depends_on=depends_on)
        numbering = call.sql if name == "row_number" else None
        return replace(converted(result, "{}", call), numbering=numbering)


def _neighbour(name: LiteralString) -> None:
    @window_function(name, ANY, optional(known(t.INT)), optional(ANY), modifiers=("nulls",))
    def body(
        rows: ReducedRows, value: Scalar, offset: int = 1, default: Scalar | None = None
    ) -> Scalar:
        default = default or constant(None)
        if value.type == t.VOID:
            value = cast(value, default.type)
        if offset is None or not converts_implicitly(default.type, value.type):
            raise DefinitionError(f"{name} takes an offset, then a default of its value's type.")
        arguments = value, constant(offset), cast(default, value.type)
        return rows.reduce(value.type, name, *arguments, depends_on=Volatility.ROW_ORDER)


_rank("row_number", t.INT, Volatility.ROW_ORDER)
_rank("rank", t.INT, Volatility.NONE)
_rank("dense_rank", t.INT, Volatility.NONE)
_rank("percent_rank", t.DOUBLE, Volatility.NONE)
_rank("cume_dist", t.DOUBLE, Volatility.NONE)
_neighbour("lag")
_neighbour("lead")


@window_function("monotonically_increasing_id")
def _increasing_id(rows: ReducedRows) -> Scalar:
    return build(t.BIGINT, "{} - 1", rows.reduce(t.BIGINT, "row_number", depends_on=_ANY_ORDER))


@window_function("ntile", optional(known(t.INT)))
def _ntile(rows: ReducedRows, buckets: int | None = 1) -> Scalar:
    tile = rows.reduce(t.INT, "ntile", _positive(buckets, "ntile"), depends_on=Volatility.ROW_ORDER)
    return converted(t.INT, "{}", tile)


@window_function("nth_value", ANY, known(t.INT), modifiers=("nulls",), framed=True)
def _nth_value(rows: ReducedRows, value: Scalar, position: int | None) -> Scalar:
    nth = _positive(position, "nth_value")
    return rows.reduce(value.type, "nth_value", value, nth, depends_on=Volatility.ROW_ORDER)


def _positive(number: int | None, name: str) -> Scalar:
    if number is None or number < 1:
        raise DefinitionError(f"{name} takes a number that is 1 or more.")
    return constant(number)
