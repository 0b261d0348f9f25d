"""`format_string`, which follows Java's Formatter."""

import re
from collections.abc import Iterator, Sequence

from freshness_assets.compiler.functions.strings import concat, upper
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import digits
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import build, share
from freshness_assets.compiler.scalars.kinds import is_numeric
from freshness_assets.compiler.scalars.literals import BITS, constant
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import ANY, known, many
from freshness_assets.compiler.scalars.to_string import as_java_prints
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_SPECIFIER = re.compile(
    r"%(?:(?P<position>[1-9]\d{0,3})\$)?(?P<flags>[-+ 0,(]*)(?P<width>\d{0,4})"
    r"(?:\.(?P<precision>\d{1,4}))?(?P<letter>.?)",
    re.DOTALL,
)
_FIXED = {"%%": "%", "%n": "\n"}
_FLAGS = {"s": "-", "b": "-", "d": "-+ 0,(", "f": "-+ 0,(", "e": "-+ 0(", "x": "-0", "o": "-0"}
_MOST_EXPONENT_PLACES = 13
_WIDE = r"([\x{10000}-\x{10FFFF}])"


@function("format_string printf", known(t.STRING), many(ANY))
def _format_string(template: str | None, *values: Scalar) -> Scalar:
    if template is None:
        return constant(None, t.STRING)
    return share(lambda *shared: concat(*_pieces(template, shared)), *values)


def _pieces(template: str, values: Sequence[Scalar]) -> Iterator[Scalar]:
    end = unnumbered = 0
    for found in _SPECIFIER.finditer(template):
        yield constant(template[end : found.start()] + _FIXED.get(found[0], ""))
        end = found.end()
        if found[0] not in _FIXED:
            unnumbered += not found["position"]
            position = int(found["position"] or unnumbered)
            if position > len(values):
                raise DefinitionError(f"format_string is given no value for {found[0]}.")
            yield _converted(values[position - 1], found)
    yield constant(template[end:])


def _converted(value: Scalar, found: re.Match[str]) -> Scalar:
    letter, flags, width = found["letter"].lower(), found["flags"], int(found["width"] or 0)
    precision = int(found["precision"]) if found["precision"] else None
    _require_supported(value.type, found)
    if letter == "b":
        template = "coalesce({}, FALSE)" if value.type == t.BOOLEAN else "{} IS NOT NULL"
        text = cast(build(t.BOOLEAN, template, value), t.STRING)
    elif letter == "s" or value.type == t.VOID:
        text = as_java_prints(value)
    else:
        text = _number(value, letter, flags, width, 6 if precision is None else precision)
    text = build(t.STRING, "coalesce({}, {})", text, "null"[:precision])
    if letter in "sb" and precision is not None:
        template = "regexp_replace(substring({}, 1, {}), {}, '\\1', 'g')"
        text = build(t.STRING, template, _in_utf16(text), precision, rf"\?{_WIDE}")
    if found["letter"].isupper():
        text = upper(text)
    if not width:
        return text
    template = "{0} || {1}" if "-" in flags else "{1} || {0}"

    def padded(given: Scalar) -> Scalar:
        blanks = build(t.STRING, "repeat(' ', {} - length({}))", width, _in_utf16(given))
        return build(t.STRING, template, given, blanks)

    return share(padded, text)


def _in_utf16(text: Scalar) -> Scalar:
    """As long as Java counts it: a character such as an emoji gets a ? for its first half."""
    return build(t.STRING, "regexp_replace({}, {}, '?\\1', 'g')", text, _WIDE)


def _require_supported(given: t.DataType, found: re.Match[str]) -> None:
    letter, flags = found["letter"].lower(), set(found["flags"])
    if (
        letter not in _FLAGS
        or found["letter"] in "DFO"
        or not flags <= set(_FLAGS[letter])
        or {"-", "0"} <= flags
        or (flags & {"-", "0"} and not found["width"])
        or (letter in "dxo" and found["precision"])
        or (letter == "e" and int(found["precision"] or 0) > _MOST_EXPONENT_PLACES)
    ):
        raise DefinitionError(
            f"{found[0]} is not supported in format_string.\nUse %s, %d, %f, %e, %x, %o or %b."
        )
    if letter in "fe":
        fits = given in t.FLOATING
    else:
        # Spark would print its own form of the others, such as a date's number of days.
        printable = is_numeric(given) or given in (t.STRING, t.BOOLEAN)
        fits = printable if letter in "sb" else given in t.INTEGRAL
    if not fits and given != t.VOID:
        raise DefinitionError(f"{found[0]} cannot format {str(given).upper()}.\nCast the value.")


def _number(value: Scalar, letter: str, flags: str, width: int, places: int) -> Scalar:
    if letter in "xo":
        unsigned = build(t.BIGINT, "CAST({} AS HUGEINT) & {}", value, 2 ** BITS[value.type] - 1)
        layout = f"%0{width}{letter}" if "0" in flags else f"%{letter}"
        return build(t.STRING, "printf({}, CAST({} AS UBIGINT))", layout, unsigned)
    size = _exponent_form(value, places) if letter == "e" else _plain_form(value, letter, places)
    if "," in flags:
        size = share(_with_commas, size)
    below = ("(", ")") if "(" in flags else ("-", "")
    above = "+" if "+" in flags else " " * (" " in flags)
    opening = build(t.STRING, "if({}, {}, {})", digits.is_negative(value), below[0], above)
    closing = build(t.STRING, "if({}, {}, '')", digits.is_negative(value), below[1])
    template = "{0} || repeat('0', {3} - length({0} || {1} || {2})) || {1} || {2}"
    text = build(t.STRING, template, opening, size, closing, width * ("0" in flags))
    if value.type not in t.FLOATING:
        return text
    template = "CASE WHEN isnan({0}) THEN 'NaN' WHEN isinf({0}) THEN {1} ELSE {2} END"
    return build(t.STRING, template, value, concat(opening, constant("Infinity"), closing), text)


def _plain_form(value: Scalar, letter: str, places: int) -> Scalar:
    return digits.half_up(value, places if letter == "f" else 0)


def _exponent_form(value: Scalar, places: int) -> Scalar:
    """Java rounds a printed half up. The next double is past that half, whichever side this is."""
    template = "printf({1}, if({0} = 0, 0, nextafter(abs({0}), 'inf'::DOUBLE)))"
    return build(t.STRING, template, cast(value, t.DOUBLE), f"%.{places}e")


def _with_commas(size: Scalar) -> Scalar:
    whole, fraction = digits.grouped(digits.whole_part(size)), digits.fraction_part(size)
    return build(t.STRING, "{} || rtrim('.' || {}, '.')", whole, fraction)
