"""Exact DECIMAL arithmetic with Spark's result types, rounding halves away from zero."""

from decimal import Decimal

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import build, converted, fail, share
from freshness_assets.compiler.scalars.kinds import as_decimal
from freshness_assets.compiler.scalars.literals import MAX_PRECISION, constant, decimal_type_of
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, literal, sql

_WHOLE = t.DecimalType(MAX_PRECISION, 0)
"""Stands for the 128-bit integers that hold a decimal's digits."""
_NARROW_DIGITS = 18
_MINIMUM_SCALE = 6


def operand(value: Scalar) -> Scalar:
    """An exact number as a DECIMAL. An integer literal gets only the digits that it has."""
    if isinstance(value.type, t.DecimalType):
        return value
    if value.constant and isinstance(value.constant.value, int) and value.type != t.TINYINT:
        return constant(value.constant.value, decimal_type_of(Decimal(value.constant.value)))
    return converted(as_decimal(value.type), "{}", value)


def adjusted(precision: int, scale: int) -> t.DecimalType:
    """Beyond 38 digits Spark gives up decimal places, down to 6, to keep whole digits."""
    if precision <= MAX_PRECISION:
        return t.DecimalType(precision, scale)
    kept = max(MAX_PRECISION - (precision - scale), min(scale, _MINIMUM_SCALE))
    return t.DecimalType(MAX_PRECISION, kept)


def add(left: Scalar, right: Scalar, sign: Sql) -> Scalar:
    a, b = as_decimal(left.type), as_decimal(right.type)
    scale = max(a.scale, b.scale)
    result = adjusted(max(a.precision - a.scale, b.precision - b.scale) + scale + 1, scale)
    if result.precision <= _NARROW_DIGITS:
        return converted(result, "{} {} {}", left, sign, right)
    if result.scale == scale:
        template = "CAST({0} AS {3}) {1} CAST({2} AS {3})"
        return converted(result, template, left, sign, right, result)
    # Where the exact sum is too long, the fractions are added apart. They borrow 2 from the whole
    # part so that they have the sum's sign, and a half is rounded the right way.
    template = (
        "coalesce(TRY(CAST({0} {1} {2} AS {3})), invoke(lambda whole: "
        "CAST(CAST(whole - 2 * sign(whole) AS {3}) + CAST(CAST({0} - trunc({0}) AS {4}) {1} "
        "CAST({2} - trunc({2}) AS {4}) + 2 * sign(whole) AS {3}) AS {3}), "
        "trunc({0}) {1} trunc({2})))"
    )
    fraction = t.DecimalType(MAX_PRECISION, min(scale, MAX_PRECISION - 1))
    return share(lambda x, y: build(result, template, x, sign, y, result, fraction), left, right)


def multiply(left: Scalar, right: Scalar) -> Scalar:
    a, b = as_decimal(left.type), as_decimal(right.type)
    scale = a.scale + b.scale
    result = adjusted(a.precision + b.precision + 1, scale)
    if a.precision + b.precision <= _NARROW_DIGITS:
        return converted(result, "{} * {}", left, right)
    # DuckDB would keep the product of two narrow decimals in 18 digits, and overflow.
    wide = t.DecimalType(max(a.precision, _NARROW_DIGITS + 1), a.scale)
    if result.scale == scale:
        return converted(result, "CAST({} AS {}) * {}", left, wide, right)

    def rounded(x: Scalar, y: Scalar) -> Scalar:
        long = _signed(_long_product(_digits(x), _digits(y), scale - result.scale), x, y, result)
        if scale >= MAX_PRECISION:
            return long
        template = (
            "CASE WHEN abs(CAST({0} AS DOUBLE) * CAST({1} AS DOUBLE)) < {2} "
            "THEN CAST(CAST({0} AS {3}) * {1} AS {4}) ELSE {5} END"
        )
        return build(result, template, x, y, literal(9 * 10.0 ** (37 - scale)), wide, result, long)

    return share(rounded, left, right)


def divide(left: Scalar, right: Scalar, result: t.DecimalType | None = None) -> Scalar:
    """The quotient, in `result` if that is given and else in Spark's type for it."""
    a, b = as_decimal(left.type), as_decimal(right.type)
    scale = max(_MINIMUM_SCALE, a.scale + b.precision + 1)
    target = result or adjusted(a.precision - a.scale + b.scale + scale, scale)
    shift = target.scale + b.scale - a.scale

    def quotient(x: Scalar, y: Scalar) -> Scalar:
        divisor = build(_WHOLE, "{} * {}", _digits(y), _power(max(-shift, 0)))
        digits = _quotient(_digits(x), divisor, max(shift, 0))
        template = "CASE WHEN {} = 0 AND {} IS NOT NULL THEN {} ELSE {} END"
        return build(target, template, y, x, division_by_zero(), _signed(digits, x, y, target))

    return share(quotient, left, right)


def division_by_zero() -> Scalar:
    return fail("Division by zero. Use try_divide or nullif(divisor, 0) to get NULL instead.")


def scaled(digits: Scalar, target: t.DecimalType) -> Scalar:
    """The decimal whose digits, without the point, are that integer."""
    unit = literal(Decimal(1).scaleb(-target.scale))
    return converted(target, "CAST({} AS DECIMAL(38,0)) * {}", digits, unit)


def _digits(value: Scalar) -> Scalar:
    """The digits without sign or point, as a UHUGEINT."""
    given = as_decimal(value.type)
    if given.precision + given.scale <= _NARROW_DIGITS:
        template = "CAST(CAST(abs({}) * CAST({} AS DECIMAL(18,0)) AS BIGINT) AS UHUGEINT)"
        return build(_WHOLE, template, value, 10**given.scale)
    return build(_WHOLE, "CAST(replace(CAST(abs({}) AS VARCHAR), '.', '') AS UHUGEINT)", value)


def _signed(digits: Scalar, left: Scalar, right: Scalar, target: t.DecimalType) -> Scalar:
    template = "CAST({} AS HUGEINT) * (sign({}) * sign({}))"
    return scaled(build(_WHOLE, template, digits, left, right), target)


def _power(exponent: int, times: int = 1) -> Sql:
    return sql("CAST({} AS UHUGEINT)", literal(str(times * 10**exponent)))


def _long_product(left: Scalar, right: Scalar, dropped: int) -> Scalar:
    """left * right / 10^dropped, through a 76-digit product `high * 10^38 + low`."""
    if dropped > MAX_PRECISION:
        excess = dropped - MAX_PRECISION
        rounded = sql("(high + {}) // {}", _power(excess - 1, 5), _power(excess))
    else:
        factors = _power(MAX_PRECISION - dropped), _power(dropped - 1, 5), _power(dropped)
        rounded = sql("high * {} + (low + {}) // {}", *factors)
    template = (
        "invoke(lambda a1, a0, b1, b0: invoke(lambda middle: invoke(lambda high, low: {2}, "
        "a1 * b1 + middle // {3}, middle % {3} * {3} + a0 * b0 % {3}), "
        "a1 * b0 + a0 * b1 + a0 * b0 // {3}), {0} // {3}, {0} % {3}, {1} // {3}, {1} % {3})"
    )
    return build(_WHOLE, template, left, right, rounded, _power(19))


def _quotient(dividend: Scalar, divisor: Scalar, shift: int) -> Scalar:
    """dividend * 10^shift / divisor; digit by digit where 128 bits would not hold the product."""
    template = (
        "CASE WHEN {0} < {limit} THEN ({0} * {factor} + {1} // {two}) // {1} "
        "ELSE invoke(lambda s: s.q + CAST(s.r >= {1} - s.r AS UHUGEINT), list_reduce("
        "list_transform(range({shift} + 1), lambda i: {{'q': {0} // {1}, 'r': {0} % {1}}}), "
        "lambda s, i: {{'q': s.q * {ten} + s.r * {two} // {1} * {five} + s.r * {two} % {1} * {five}"
        " // {1}, 'r': s.r * {two} % {1} * {five} % {1}}})) END"
    )
    fits = shift <= MAX_PRECISION
    return build(
        _WHOLE,
        template,
        dividend,
        divisor,
        limit=_power(MAX_PRECISION - shift) if fits else _power(0, 0),
        factor=_power(shift if fits else 0),
        shift=shift,
        two=_power(0, 2),
        five=_power(0, 5),
        ten=_power(1),
    )
