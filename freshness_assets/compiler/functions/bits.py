"""Bitwise operators and functions."""

from collections.abc import Callable
from typing import LiteralString

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.coercion import unify
from freshness_assets.compiler.scalars.expressions import build, converted, fail
from freshness_assets.compiler.scalars.literals import BITS
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import INTEGRAL, one_of
from freshness_assets.definitions import types as t

_WORD = one_of(t.INT, t.BIGINT)


def _bitwise(template: LiteralString) -> Callable[[Scalar, Scalar], Scalar]:
    def body(left: Scalar, right: Scalar) -> Scalar:
        a, b = unify([left, right])
        return build(a.type, template, a, b)

    return body


function("&", INTEGRAL, INTEGRAL)(_bitwise("{} & {}"))
function("|", INTEGRAL, INTEGRAL)(_bitwise("{} | {}"))
function("^", INTEGRAL, INTEGRAL)(_bitwise("xor({}, {})"))
define("~", [INTEGRAL], None, "~{}")
define(
    "bit_count", [one_of(t.BIGINT, t.BOOLEAN)], t.INT, "bit_count(CAST({} AS BIGINT))", convert=True
)
define(
    "bitmap_bit_position",
    [t.BIGINT],
    t.BIGINT,
    "CASE WHEN {0} > 0 THEN {0} - 1 ELSE -{0} END % 32768",
)
define(
    "bitmap_bucket_number",
    [t.BIGINT],
    t.BIGINT,
    "CASE WHEN {0} > 0 THEN 1 + ({0} - 1) // 32768 ELSE {0} // 32768 END",
)


@function("<< shiftleft", _WORD, t.INT)
def _shift_left(value: Scalar, by: Scalar) -> Scalar:
    template = "{} * (CAST(1 AS HUGEINT) << {})"
    return _wrapped(build(value.type, template, value, _distance(value, by)))


@function(">> shiftright", _WORD, t.INT)
def _shift_right(value: Scalar, by: Scalar) -> Scalar:
    return build(value.type, "{} >> {}", value, _distance(value, by))


@function(">>> shiftrightunsigned", _WORD, t.INT)
def _shift_right_unsigned(value: Scalar, by: Scalar) -> Scalar:
    mask = (1 << BITS[value.type]) - 1
    template = "(CAST({} AS HUGEINT) & {}) >> {}"
    return _wrapped(build(value.type, template, value, mask, _distance(value, by)))


@function("bit_get getbit", INTEGRAL, t.INT)
def _bit_get(value: Scalar, position: Scalar) -> Scalar:
    template = "CASE WHEN {1} < 0 OR {1} >= {2} THEN {3} ELSE ({0} >> {1}) & 1 END"
    failure = fail("There is no bit at position ", position)
    return converted(t.TINYINT, template, value, position, BITS[value.type], failure)


def _distance(value: Scalar, by: Scalar) -> Scalar:
    return build(t.INT, "{} & {}", by, BITS[value.type] - 1)


def _wrapped(wide: Scalar) -> Scalar:
    """A HUGEINT's low bits, read as two's complement."""
    half = 1 << (BITS[wide.type] - 1)
    return converted(wide.type, "(({0} + {1}) & {2}) - {1}", wide, half, 2 * half - 1)
