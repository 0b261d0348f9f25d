"""`to_char` and `to_number`, whose formats picture a number, as in `$9,990.00`."""

import re
from dataclasses import dataclass

from freshness_assets.compiler.functions import encodings
from freshness_assets.compiler.functions.datetime_text import date_format
from freshness_assets.compiler.functions.strings import concat
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import digits
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import build, fail, share
from freshness_assets.compiler.scalars.kinds import DATETIMES, as_decimal, is_numeric
from freshness_assets.compiler.scalars.literals import MAX_PRECISION, constant
from freshness_assets.compiler.scalars.registry import FunctionContext, function
from freshness_assets.compiler.scalars.signatures import ANY, known
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_PICTURE = re.compile(
    r"(?P<lead>S|MI)?(?P<dollar>\$?)(?=\.?[09])(?P<whole>(?:[09]+(?:,[09]+)*)?)"
    r"(?:(?P<point>\.)(?P<places>[09]*))?(?(lead)|(?P<trail>S|MI|PR)?)"
)
_SIGNS = {"": "", "S": "[-+]?", "MI": "-?", "PR": ">?"}


@dataclass(frozen=True)
class _Picture:
    lead: str
    dollar: str
    whole: str
    point: str
    places: str
    trail: str

    @classmethod
    def of(cls, text: str) -> "_Picture":
        found = _PICTURE.fullmatch(text.upper().replace("G", ",").replace("D", "."))
        if found is None or len(re.findall("[09]", text)) > MAX_PRECISION:
            raise DefinitionError(
                f"'{text}' is not a number format.\nWrite 9 and 0 with commas and a point, "
                "perhaps after S, MI or $, or before S, MI or PR: '$9,990.00'."
            )
        return cls(**found.groupdict(""))

    @property
    def type(self) -> t.DecimalType:
        return t.DecimalType(len(self.whole.replace(",", "") + self.places), len(self.places))


@function("to_char to_varchar", ANY, known(t.STRING))
def _to_char(value: Scalar, layout: str | None, *, context: FunctionContext) -> Scalar:
    if layout is None:
        return constant(None, t.STRING)
    if value.type in DATETIMES:
        return date_format(
            value if value.type == t.DATE else cast(value, t.TIMESTAMP), layout, context=context
        )
    if value.type == t.BINARY:
        if layout.lower() not in encodings.TO_TEXT:
            raise DefinitionError("The format for a BINARY must be 'base64', 'hex' or 'utf-8'.")
        return encodings.TO_TEXT[layout.lower()](value)
    if value.type in (t.STRING, t.VOID):
        exact = t.DecimalType(MAX_PRECISION, 18)
    elif is_numeric(value.type):
        exact = as_decimal(value.type)
    else:
        raise DefinitionError(f"to_char cannot format {str(value.type).upper()}.\nCast it.")
    return share(lambda number: _pictured(number, _Picture.of(layout)), cast(value, exact))


def _pictured(number: Scalar, picture: _Picture) -> Scalar:
    body = share(lambda filled: _body(filled, picture), _filled(number, picture.type))
    opening = {"S": "-+", "MI": "- "}.get(picture.lead, "<" * (picture.trail == "PR"))
    closing = {"S": "-+", "MI": "- ", "PR": ">  "}.get(picture.trail, "")

    def by_sign(signs: str) -> Scalar:
        return build(t.STRING, "if({} < 0, {}, {})", number, signs[:1], signs[1:])

    # A leading sign moves right to the first digit, and a trailing one left to the last.
    template = "regexp_replace({} || {} || {}, '^([-+<])( +)', '\\2\\1')"
    text = build(t.STRING, template, by_sign(opening), picture.dollar, body)
    if picture.point:
        text = build(t.STRING, "rtrim(replace({}, ' .', '0.'), '.')", text)
        text = text if picture.places else build(t.STRING, "{} || ' '", text)
    template = "regexp_replace({} || {}, '( +)([-+>])$', '\\2\\1')"
    return build(t.STRING, template, text, by_sign(closing)) if closing else text


def _filled(number: Scalar, room: t.DecimalType) -> Scalar:
    """A character for each digit of the picture: a space before the first, # if it overflows."""
    text = build(t.STRING, "ltrim({}, '-0')", cast(number, t.STRING))
    template = (
        "CASE WHEN length({0}) > {2} OR length({1}) > {3} THEN repeat('#', {2} + {3}) "
        "ELSE lpad({0}, {2}, ' ') || rpad({1}, {3}, '0') END"
    )

    def fill(shared: Scalar) -> Scalar:
        fraction = build(t.STRING, "rtrim({}, '0')", digits.fraction_part(shared))
        sizes = room.precision - room.scale, room.scale
        return build(t.STRING, template, digits.whole_part(shared), fraction, *sizes)

    return share(fill, text)


def _body(filled: Scalar, picture: _Picture) -> Scalar:
    parts: list[Scalar] = []
    end = 0
    for group in filter(None, picture.whole.split(",")):
        if parts:
            template = "if(right({}, 1) IN (' ', '#'), ' ', ',')"
            parts.append(build(t.STRING, template, parts[-1]))
        blank = "0" if group[0] == "0" else " "
        template = "replace(substring({}, {}, {}), ' ', {})"
        parts.append(build(t.STRING, template, filled, end + 1, len(group), blank))
        end += len(group)
    fraction = build(t.STRING, "substring({}, {})", filled, end + 1)
    return concat(*parts, constant(picture.point), fraction)


@function("try_to_number", t.STRING, known(t.STRING))
def _try_to_number(text: Scalar, layout: str | None) -> Scalar:
    if layout is None:
        raise DefinitionError("The format of to_number cannot be NULL.")
    picture = _Picture.of(layout)
    template = (
        "CASE WHEN regexp_full_match({0}, {1}) AND regexp_matches({0}, '\\d') THEN CAST("
        "if(regexp_matches({0}, '[-<]'), '-0', '0') || regexp_replace({0}, '[^0-9.]', '', 'g') "
        "AS {2}) END"
    )
    packed = build(t.STRING, "regexp_replace({}, '\\s', '', 'g')", text)
    return build(picture.type, template, packed, _expression(picture), picture.type)


@function("to_number", t.STRING, known(t.STRING))
def _to_number(text: Scalar, layout: str | None) -> Scalar:
    def parsed(shared: Scalar) -> Scalar:
        number = _try_to_number(shared, layout)
        failure = fail(f"Does not match the format '{layout}': ", shared)
        template = "coalesce({}, CASE WHEN {} IS NOT NULL THEN {} END)"
        return build(number.type, template, number, shared, failure)

    return share(parsed, text)


def _expression(picture: _Picture) -> str:
    """A group that starts with 0 needs all its digits, and one that starts with 9 may be absent."""
    whole, needed = "", False
    for group in filter(None, picture.whole.split(",")):
        least = len(group) if group[0] == "0" else 0
        earlier = f"(?:{whole},){'' if needed else '?'}" if whole else ""
        whole, needed = rf"{earlier}\d{{{least},{len(group)}}}", needed or bool(least)
    fraction = rf"(?:\.\d{{0,{len(picture.places)}}})?" * bool(picture.point)
    number = re.escape(picture.dollar) + whole + fraction
    if picture.trail == "PR":
        return f"{number}|<{number}>"
    return _SIGNS[picture.lead] + number + _SIGNS[picture.trail]
