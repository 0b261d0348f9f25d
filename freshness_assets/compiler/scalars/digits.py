"""The digits of a number as text, for the functions that lay them out."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.scalars.kinds import as_decimal
from freshness_assets.compiler.scalars.literals import MAX_PRECISION
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_MOST_PLACES = 20


def half_up(number: Scalar, places: int) -> Scalar:
    """Its size with that many places. A double rounds as it prints, not as it is held."""
    wide = _wide(places)
    return build(t.STRING, "ltrim({}, '-')", cast(cast(number, wide), t.STRING))


def half_even(number: Scalar, places: int) -> Scalar:
    """Like `half_up`. A double that prints as a tie goes the way of its exact binary value."""
    if number.type not in t.FLOATING:
        exact = cast(number, as_decimal(number.type))
        return half_up(build(_wide(places), "round_even({}, {})", exact, places), places)
    size = build(t.DOUBLE, "abs({})", cast(number, t.DOUBLE))
    template = "CASE WHEN CAST({1} AS DOUBLE) = {0} THEN {1} ELSE printf({2}, {0}) END"
    return build(t.STRING, template, size, half_up(size, places), f"%.{places}f")


def whole_part(digits: Scalar) -> Scalar:
    return build(t.STRING, "split_part({}, '.', 1)", digits)


def fraction_part(digits: Scalar) -> Scalar:
    return build(t.STRING, "split_part({}, '.', 2)", digits)


def grouped(whole: Scalar, size: int = 3) -> Scalar:
    template = "ltrim(reverse(regexp_replace(reverse({}), {}, '\\0,', 'g')), ',')"
    return build(t.STRING, template, whole, rf"\d{{{size}}}")


def is_negative(number: Scalar) -> Scalar:
    """True of -0.0 too, which Java prints with its sign."""
    signed = "signbit({0}) AND NOT isnan({0})" if number.type in t.FLOATING else "{0} < 0"
    return build(t.BOOLEAN, signed, number)


def _wide(places: int) -> t.DecimalType:
    if places > _MOST_PLACES:
        raise DefinitionError(f"A number can be formatted with at most {_MOST_PLACES} places.")
    return t.DecimalType(MAX_PRECISION, places)
