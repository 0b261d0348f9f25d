"""Powers, logarithms, trigonometry and rounding."""

from collections.abc import Callable
from decimal import Decimal

from freshness_assets.compiler.functions.arithmetic import SIGNED
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import intervals
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import unify
from freshness_assets.compiler.scalars.expressions import build, converted, fail
from freshness_assets.compiler.scalars.kinds import as_decimal
from freshness_assets.compiler.scalars.literals import MAX_PRECISION, constant
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import NUMERIC, kind, known, optional
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, literal, sql
from freshness_assets.problems import DefinitionError

_PLACES = optional(known(t.INT))
_ONE, _TWO = [t.DOUBLE], [t.DOUBLE, t.DOUBLE]

define("pi", [], t.DOUBLE, "pi()")
define("e", [], t.DOUBLE, "exp(1)")
define("sqrt", _ONE, t.DOUBLE, "sqrt({})")
define("cbrt", _ONE, t.DOUBLE, "cbrt({})")
define("exp", _ONE, t.DOUBLE, "exp({})")
define("expm1", _ONE, t.DOUBLE, "if(abs({0}) < 1, 2 * exp({0} / 2) * sinh({0} / 2), exp({0}) - 1)")
define("pow power", _TWO, t.DOUBLE, "if(abs({0}) = 1 AND NOT isfinite({1}), 'NaN', pow({0}, {1}))")
define("hypot", _TWO, t.DOUBLE, "sqrt({0} * {0} + {1} * {1})")
define("ln", _ONE, t.DOUBLE, "CASE WHEN {0} > 0 THEN ln({0}) END")
define("log2", _ONE, t.DOUBLE, "CASE WHEN {0} > 0 THEN ln({0}) / ln(2) END")
define("log10", _ONE, t.DOUBLE, "CASE WHEN {0} > 0 THEN log10({0}) END")
define(
    "log1p",
    _ONE,
    t.DOUBLE,
    "CASE WHEN abs({0}) < 0.5 THEN 2 * atanh({0} / (2 + {0})) WHEN {0} > -1 THEN ln(1 + {0}) END",
)
define("sin", _ONE, t.DOUBLE, "sin({})")
define("cos", _ONE, t.DOUBLE, "cos({})")
define("tan", _ONE, t.DOUBLE, "tan({})")
define("cot", _ONE, t.DOUBLE, "1 / tan({})")
define("sec", _ONE, t.DOUBLE, "1 / cos({})")
define("csc", _ONE, t.DOUBLE, "1 / sin({})")
define("asin", _ONE, t.DOUBLE, "asin({})")
define("acos", _ONE, t.DOUBLE, "acos({})")
define("atan", _ONE, t.DOUBLE, "atan({})")
define("atan2", _TWO, t.DOUBLE, "atan2({}, {})")
define("sinh", _ONE, t.DOUBLE, "sinh({})")
define("cosh", _ONE, t.DOUBLE, "cosh({})")
define("tanh", _ONE, t.DOUBLE, "tanh({})")
define("asinh", _ONE, t.DOUBLE, "asinh({})")
define("acosh", _ONE, t.DOUBLE, "acosh({})")
define("atanh", _ONE, t.DOUBLE, "atanh({})")
define("degrees", _ONE, t.DOUBLE, "degrees({})")
define("radians", _ONE, t.DOUBLE, "radians({})")
define("rint", _ONE, t.DOUBLE, "round_even({}, 0)")
define(
    "factorial",
    [t.INT],
    t.BIGINT,
    "CASE WHEN {0} BETWEEN 0 AND 20 THEN factorial({0}) END",
    convert=True,
)


@function("width_bucket", SIGNED, SIGNED, SIGNED, t.BIGINT)
def _width_bucket(value: Scalar, low: Scalar, high: Scalar, count: Scalar) -> Scalar:
    given = [value, low, high]
    if any(isinstance(each.type, t.IntervalType) for each in given):
        given = list(map(intervals.length_of, unify(given)))
    template = (
        "CASE WHEN coalesce({3} <= 0 OR {3} = {most} OR {1} = {2} OR isnan({0}) "
        "OR NOT isfinite({1}) OR NOT isfinite({2}), TRUE) THEN NULL "
        "WHEN if({1} < {2}, {0} < {1}, {0} > {1}) THEN 0 "
        "WHEN if({1} < {2}, {0} >= {2}, {0} <= {2}) THEN {3} + 1 "
        "ELSE CAST(trunc({3} * ({0} - {1}) / ({2} - {1})) AS BIGINT) + 1 END"
    )
    return build(t.BIGINT, template, *(cast(n, t.DOUBLE) for n in given), count, most=2**63 - 1)


@function("log", t.DOUBLE, optional(t.DOUBLE))
def _log(first: Scalar, value: Scalar | None = None) -> Scalar:
    if value is None:
        return build(t.DOUBLE, "CASE WHEN {0} > 0 THEN ln({0}) END", first)
    return build(t.DOUBLE, "CASE WHEN {0} > 0 AND {1} > 0 THEN ln({1}) / ln({0}) END", first, value)


@function(
    "sign signum",
    kind("a number", lambda it: bool(NUMERIC.target(it)) or isinstance(it, t.IntervalType)),
)
def _sign(value: Scalar) -> Scalar:
    number = intervals.length_of(value) if isinstance(value.type, t.IntervalType) else value
    template = "CASE WHEN isnan({0}) THEN {0} ELSE sign({0}) END"
    return build(t.DOUBLE, template, cast(number, t.DOUBLE))


def _to_nearest(name: Sql) -> Callable[..., Scalar]:
    def body(value: Scalar, places: int | None = 0) -> Scalar:
        if places is None:
            return constant(None, value.type)
        if value.type in t.FLOATING:
            return cast(_round_double(name, cast(value, t.DOUBLE), places), value.type)
        if isinstance(value.type, t.DecimalType):
            return converted(_rounded_type(value.type, places), "{}({}, {})", name, value, places)
        return converted(value.type, "{}(CAST({} AS HUGEINT), {})", name, value, min(places, 0))

    return body


function("round", NUMERIC, _PLACES)(_to_nearest(sql("round")))
function("bround", NUMERIC, _PLACES)(_to_nearest(sql("round_even")))


def _round_double(name: Sql, value: Scalar, places: int) -> Scalar:
    """Spark rounds the digits that a double prints as, which matters only next to a half."""
    if abs(places) > 18:
        raise DefinitionError("A DOUBLE can be rounded to at most 18 places.")
    template = (
        "CASE WHEN abs({0}) < {near} AND abs(abs({0}) * {factor} % 1 - 0.5) > 0.001 "
        "THEN round({0}, {places}) + 0 WHEN abs({0}) < {whole} "
        "THEN CAST(CAST({name}(CAST(CAST({0} AS VARCHAR) AS {exact}), {places}) AS VARCHAR) "
        "AS DOUBLE) ELSE {0} END"
    )
    return build(
        t.DOUBLE,
        template,
        value,
        name=name,
        places=places,
        factor=literal(10.0**places),
        near=literal(10.0 ** (11 - places)),
        whole=literal(10.0 ** (17 - places)),
        exact=t.DecimalType(MAX_PRECISION, min(20 + places, 37)),
    )


def _rounded_type(given: t.DecimalType, places: int) -> t.DecimalType:
    whole = given.precision - given.scale + 1
    if places < 0:
        return t.DecimalType(min(max(whole, 1 - places), MAX_PRECISION), 0)
    scale = min(given.scale, places)
    return t.DecimalType(min(whole + scale, MAX_PRECISION), scale)


def _directed(name: Sql, sign: int) -> Callable[..., Scalar]:
    def body(value: Scalar, *scale: int | None) -> Scalar:
        if scale:
            return _to_places(value, scale[0], sign)
        if value.type in t.INTEGRAL:
            return cast(value, t.BIGINT)
        if isinstance(value.type, t.DecimalType):
            result = _rounded_type(value.type, 0) if value.type.scale else value.type
            return converted(result, "{}({})", name, value)
        template = (
            "CASE WHEN isnan({1}) THEN 0 WHEN {1} >= {2} OR {1} < -{2} THEN {3} ELSE {0}({1}) END"
        )
        failure = fail("This is too large to round to a BIGINT: ", value)
        return converted(t.BIGINT, template, name, value, literal(2.0**63), failure)

    return body


function("ceil ceiling", NUMERIC, _PLACES)(_directed(sql("ceil"), 1))
function("floor", NUMERIC, _PLACES)(_directed(sql("floor"), -1))


def _to_places(value: Scalar, places: int | None, sign: int) -> Scalar:
    if places is None:
        raise DefinitionError("The scale of ceil or floor cannot be NULL.")
    given = as_decimal(value.type)
    exact, result = cast(value, given), _rounded_type(given, places)
    if places >= given.scale:
        return cast(exact, result)
    template = (
        "CAST(trunc({0}, {1}) AS {4}) + CASE WHEN sign({0} - trunc({0}, {1})) = {2} "
        "THEN {2} * {3} ELSE 0 END"
    )
    return converted(result, template, exact, places, sign, literal(Decimal(10) ** -places), result)
