"""Arithmetic operators. They raise on overflow and on division by zero, as ANSI mode does."""

from collections.abc import Callable

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import decimals, intervals, temporal
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import unify
from freshness_assets.compiler.scalars.expressions import attempt, build, converted, share
from freshness_assets.compiler.scalars.kinds import as_decimal, is_exact, is_numeric
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import ANY, kind
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import sql
from freshness_assets.problems import DefinitionError

SIGNED = kind(
    "a number or an interval", lambda it: is_numeric(it) or isinstance(it, t.IntervalType), t.DOUBLE
)

define("negative", [SIGNED], None, "-({})")
define("positive", [SIGNED], None, "{}")


@function("+", ANY, ANY)
def add(left: Scalar, right: Scalar) -> Scalar:
    if result := temporal.add(left, right):
        return result
    a, b = _numbers("+", left, right)
    return decimals.add(a, b, sql("+")) if _is_decimal(a) else build(a.type, "{} + {}", a, b)


@function("-", ANY, ANY)
def subtract(left: Scalar, right: Scalar) -> Scalar:
    if result := temporal.subtract(left, right):
        return result
    a, b = _numbers("-", left, right)
    return decimals.add(a, b, sql("-")) if _is_decimal(a) else build(a.type, "{} - {}", a, b)


@function("*", ANY, ANY)
def multiply(left: Scalar, right: Scalar) -> Scalar:
    if result := temporal.multiply(left, right) or temporal.multiply(right, left):
        return result
    a, b = _numbers("*", left, right)
    return decimals.multiply(a, b) if _is_decimal(a) else build(a.type, "{} * {}", a, b)


@function("/", ANY, ANY)
def divide(left: Scalar, right: Scalar) -> Scalar:
    if result := temporal.divide(left, right):
        return result
    a, b = _numbers("/", left, right)
    if _is_decimal(a):
        return decimals.divide(a, b)
    if right.constant and is_numeric(right.type) and right.constant.value:
        return build(t.DOUBLE, "{} / {}", cast(a, t.DOUBLE), cast(b, t.DOUBLE))
    template = "CASE WHEN {1} = 0 AND {0} IS NOT NULL THEN {2} ELSE {0} / {1} END"
    failure = decimals.division_by_zero()
    return build(t.DOUBLE, template, cast(a, t.DOUBLE), cast(b, t.DOUBLE), failure)


@function("div", ANY, ANY)
def _whole_quotient(left: Scalar, right: Scalar) -> Scalar:
    if isinstance(left.type, t.IntervalType) and isinstance(right.type, t.IntervalType):
        left, right = map(intervals.length_of, unify([left, right]))
    a, b = _numbers("div", left, right)
    if a.type in t.FLOATING:
        raise DefinitionError("div needs integers or decimals.\nWrite floor(a / b) for a DOUBLE.")
    if not _is_decimal(a):
        return build(t.BIGINT, "{} // {}", cast(a, t.BIGINT), cast(b, t.BIGINT))

    def exact(x: Scalar, y: Scalar) -> Scalar:
        multiple = build(x.type, "CAST({0} - {0} % {1} AS {2})", x, y, x.type)
        return cast(decimals.divide(multiple, y, t.DecimalType(38, 0)), t.BIGINT)

    return share(exact, *unify([a, b]))


@function("% mod", ANY, ANY)
def remainder(left: Scalar, right: Scalar) -> Scalar:
    a, b = _numbers("%", left, right)
    if a.type in t.FLOATING:
        template = "CASE WHEN {1} = 0 AND {0} IS NOT NULL THEN {2} ELSE {0} % {1} END"
        return build(a.type, template, a, b, decimals.division_by_zero())
    if not _is_decimal(a):
        return build(a.type, "{} % {}", a, b)
    x, y = as_decimal(a.type), as_decimal(b.type)
    scale = max(x.scale, y.scale)
    wholes = sorted((x.precision - x.scale, y.precision - y.scale))
    wide = t.DecimalType(min(wholes[1] + scale, 38), scale)
    result = decimals.adjusted(wholes[0] + scale, scale)
    return converted(result, "CAST({0} AS {2}) % CAST({1} AS {2})", a, b, wide)


@function("pmod", ANY, ANY)
def _positive_remainder(left: Scalar, right: Scalar) -> Scalar:
    a, b = _numbers("pmod", left, right)
    rest = remainder(a, b)
    return converted(rest.type, "CASE WHEN {0} < 0 THEN ({0} + {1}) % {1} ELSE {0} END", rest, b)


@function("abs", SIGNED)
def _absolute(value: Scalar) -> Scalar:
    if isinstance(value.type, t.IntervalType):
        length = build(t.BIGINT, "abs({})", intervals.length_of(value))
        return intervals.of_length(length, value.type)
    return build(value.type, "abs({})", value)


def _or_null(operator: Callable[[Scalar, Scalar], Scalar]) -> Callable[..., Scalar]:
    return lambda left, right: attempt(operator, left, right)


for _name, _operator in {"add": add, "subtract": subtract, "multiply": multiply}.items():
    function(f"try_{_name}", ANY, ANY)(_or_null(_operator))


def _unless_zero(operator: Callable[[Scalar, Scalar], Scalar]) -> Callable[..., Scalar]:
    """A zero divisor is taken out first, because DuckDB's TRY is slow on rows that raise."""

    def body(left: Scalar, right: Scalar) -> Scalar:
        if is_numeric(right.type) and not right.constant:
            right = build(right.type, "CASE WHEN {0} <> 0 THEN {0} END", right)
        return attempt(operator, left, right)

    return body


function("try_divide", ANY, ANY)(_unless_zero(divide))
function("try_mod try_remainder", ANY, ANY)(_unless_zero(remainder))


def _numbers(symbol: str, left: Scalar, right: Scalar) -> list[Scalar]:
    """Both in one numeric type, or both DECIMAL with their own precisions."""
    types = (left.type, right.type)
    if all(map(is_exact, types)) and (_is_decimal(left) or _is_decimal(right)):
        return [decimals.operand(left), decimals.operand(right)]
    untyped = [each for each in types if each in (t.VOID, t.STRING)]
    if len(untyped) == 2 and t.VOID in untyped:
        return [cast(left, t.DOUBLE), cast(right, t.DOUBLE)]
    if len(untyped) == 2 or not all(is_numeric(each) or each in untyped for each in types):
        names = " and ".join(str(each).upper() for each in types)
        raise DefinitionError(f"{symbol} cannot be applied to {names}.")
    return unify([left, right])


def _is_decimal(value: Scalar) -> bool:
    return isinstance(value.type, t.DecimalType)
