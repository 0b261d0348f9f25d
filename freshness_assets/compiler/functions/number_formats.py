"""`format_number`, which follows Java's DecimalFormat."""

import re

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import digits
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import build, share
from freshness_assets.compiler.scalars.kinds import as_decimal
from freshness_assets.compiler.scalars.literals import MAX_PRECISION, constant
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import NUMERIC, known, one_of
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_AFFIX = r"[^#0,.;'E\u2030\u00a4]*"
_PATTERN = re.compile(
    rf"(?P<prefix>{_AFFIX})(?=\.?[#0,])(?P<whole>[#,]*[0,]*(?<!,))"
    rf"(?:\.(?P<needed>0*)(?P<optional>#*)(?<!\.))?(?P<suffix>{_AFFIX})"
)


@function("format_number", NUMERIC, known(one_of(t.INT, t.STRING)))
def _format_number(number: Scalar, layout: int | str | None) -> Scalar:
    if layout is None or (isinstance(layout, int) and layout < 0):
        return constant(None, t.STRING)
    if not isinstance(layout, str) or not layout:
        layout = "#,##0" + ("." + "0" * min(layout, MAX_PRECISION) if layout else "")
    positive, semicolon, negative = layout.partition(";")
    pattern, below = _PATTERN.fullmatch(positive), _PATTERN.fullmatch(negative)
    if pattern is None or (semicolon and below is None):
        raise DefinitionError(
            f"The pattern '{layout}' of format_number is not supported.\n"
            "Write # and 0 with commas and a point, such as '$#,##0.00' or '0.0%'."
        )
    if "%" in layout:
        number = _percent(number)
    affixes = pattern["prefix"], pattern["suffix"]
    if below and (below["prefix"], below["suffix"]) != affixes:
        affixes = below["prefix"], below["suffix"]
    else:
        affixes = "-" + affixes[0], affixes[1]
    return share(lambda value: _formatted(value, pattern.groupdict(""), affixes), number)


def _percent(number: Scalar) -> Scalar:
    if number.type in t.FLOATING:
        return build(t.DOUBLE, "{} * 100", cast(number, t.DOUBLE))
    wide = t.DecimalType(MAX_PRECISION, as_decimal(number.type).scale)
    return build(wide, "{} * 100", cast(number, wide))


def _formatted(number: Scalar, pattern: dict[str, str], negative: tuple[str, str]) -> Scalar:
    least_whole, least_places = pattern["whole"].count("0"), len(pattern["needed"])
    places = least_places + len(pattern["optional"])
    if places and not least_whole + least_places:
        # Java reads `#.##` as `0.##`, and `.##` as `.0#`.
        least_whole, least_places = (1, 0) if pattern["whole"] else (0, 1)
    _, comma, last_group = pattern["whole"].rpartition(",")

    def laid_out(text: Scalar) -> Scalar:
        whole = build(t.STRING, "ltrim({}, '0')", digits.whole_part(text))
        whole = build(t.STRING, "repeat('0', {1} - length({0})) || {0}", whole, least_whole)
        fraction = build(t.STRING, "rtrim({}, '0')", digits.fraction_part(text))
        fraction = build(t.STRING, "{0} || repeat('0', {1} - length({0}))", fraction, least_places)
        template = "coalesce(nullif({} || rtrim('.' || {}, '.'), ''), '0')"
        whole = digits.grouped(whole, len(last_group)) if comma else whole
        return build(t.STRING, template, whole, fraction)

    size = share(laid_out, digits.half_even(number, places))
    if number.type in t.FLOATING:
        size = build(t.STRING, "CASE WHEN isinf({}) THEN '∞' ELSE {} END", number, size)
    template = "CASE {0} WHEN TRUE THEN {2} || {1} || {3} WHEN FALSE THEN {4} || {1} || {5} END"
    affixes = *negative, pattern["prefix"], pattern["suffix"]
    text = build(t.STRING, template, digits.is_negative(number), size, *affixes)
    if number.type in t.FLOATING:
        return build(t.STRING, "CASE WHEN isnan({}) THEN 'NaN' ELSE {} END", number, text)
    return text
