"""Java's date and time patterns, such as `yyyy-MM-dd'T'HH:mm`, for printing and for parsing."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import LiteralString

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import zones
from freshness_assets.compiler.scalars.expressions import build, derived, fail, share
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.zone_abbreviations import REGIONS
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import joined, literal, sql
from freshness_assets.problems import DefinitionError

_TOKEN = re.compile(r"'((?:[^']|'')*)'|(([A-Za-z])\3*|[][])|([^'{}#])", re.DOTALL)
_NUMBER = re.compile(r"MM?|[ydDHhkKmsS]+")
_ANY_WIDTH = re.compile(r"[yMdDHhkKms]|y{3,}|S+")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_STRFTIME = {
    "yyyy": "%Y",
    "yy": "%y",
    "MM": "%m",
    "M": "%-m",
    "MMM": "%b",
    "MMMM": "%B",
    "dd": "%d",
    "d": "%-d",
    "HH": "%H",
    "H": "%-H",
    "hh": "%I",
    "h": "%-I",
    "mm": "%M",
    "m": "%-M",
    "ss": "%S",
    "s": "%-S",
    "a": "%p",
    "E": "%a",
    "EE": "%a",
    "EEE": "%a",
    "EEEE": "%A",
    "DDD": "%j",
    "D": "%-j",
    "SSS": "%g",
    "SSSSSS": "%f",
    "[": "",
    "]": "",
}
_NUMBERS: dict[str, tuple[LiteralString, int]] = {
    "y": ("year({0})", 6),
    "D": ("dayofyear({0})", 3),
    "Q": ("quarter({0})", 2),
    "k": ("(hour({0}) + 23) % 24 + 1", 2),
    "K": ("hour({0}) % 12", 2),
    "F": ("(day({0}) - 1) % 7 + 1", 1),
}
"""A letter's value, and how often the letter may be repeated."""
_WORDS: dict[str, LiteralString] = {
    "QQQ": "'Q' || quarter({0})",
    "QQQQ": "['1st', '2nd', '3rd', '4th'][quarter({0})] || ' quarter'",
    **dict.fromkeys(("G", "GG", "GGG"), "['BC', 'AD'][era({0}) + 1]"),
    "GGGG": "['Before Christ', 'Anno Domini'][era({0}) + 1]",
}
_OFFSET_SHAPES = (
    r"[+-]\d\d(?:\d\d)?",
    r"[+-]\d{4}",
    r"[+-]\d\d:\d\d",
    r"[+-]\d{4}(?:\d\d)?",
    r"[+-]\d\d:\d\d(?::\d\d)?",
)
_OFFSETS = {
    **{"x" * width: shape for width, shape in enumerate(_OFFSET_SHAPES, 1)},
    **{"X" * width: f"Z|{shape}" for width, shape in enumerate(_OFFSET_SHAPES, 1)},
    **dict.fromkeys(("Z", "ZZ", "ZZZ"), _OFFSET_SHAPES[1]),
    "ZZZZZ": f"Z|{_OFFSET_SHAPES[4]}",
}
_FROM_GMT = ("O", "OOOO", "ZZZZ")
_ZONE_NAMES = ("VV", "z", "zz", "zzz")


def format_datetime(moment: Scalar, pattern: str, zone_name: str) -> Scalar:
    """A date or timestamp as text."""

    def pieces(local: Scalar) -> Scalar:
        parts, layout = [], ""
        for letters, text in _tokens(pattern):
            if not letters or letters in _STRFTIME:
                layout += _STRFTIME.get(letters, text.replace("%", "%%"))
            else:
                parts += [_strftime(local, layout), _print(letters, local, moment, zone_name)]
                layout = ""
        parts.append(_strftime(local, layout))
        return derived(sql("({})", joined((p.sql for p in parts), " || ")), t.STRING, parts)

    return share(pieces, zones.wall_clock(moment))


def parse_datetime(text: Scalar, pattern: str, target: t.DataType, lenient: bool) -> Scalar:
    """The date or timestamp that the text spells; if none, NULL when lenient or else an error."""
    expression, fields = "", []
    if _runs_together(pattern):
        expression = r"[^\s\S]"
    for letters, literally in _tokens(pattern):
        if letters in ("[", "]"):
            expression += "(?:" if letters == "[" else ")?"
        elif letters:
            expression += f"({_digits_or_words(letters)})"
            fields.append(letters)
        else:
            expression += "".join(f"\\x{{{ord(character):x}}}" for character in literally)
    if not fields or len({field[0] for field in fields}) < len(fields):
        raise DefinitionError(f"The pattern '{pattern}' must name each field once to parse with.")
    expression = f"(?i)^{expression}$"

    def parse(given: Scalar) -> Scalar:
        names = literal([f"f{position}" for position in range(len(fields))])
        groups = build(t.STRING, "regexp_extract({}, {}, {})", given, expression, names)
        value = share(lambda found: _assemble(found, fields, target), groups)
        template = "CASE WHEN regexp_matches({}, {}) THEN TRY({}) END"
        value = build(target, template, given, expression, value)
        if lenient:
            return value
        failure = fail(f"Cannot parse as '{pattern}': ", given)
        template = "coalesce({}, CASE WHEN {} IS NOT NULL THEN {} END)"
        return build(target, template, value, given, failure)

    return share(parse, text)


def _tokens(pattern: str) -> Iterator[tuple[str, str]]:
    """A run of one letter, or else literal text."""
    position = depth = 0
    while position < len(pattern):
        found = _TOKEN.match(pattern, position)
        depth += {"[": 1, "]": -1}.get(found[0], 0) if found else 0
        if not found or depth < 0:
            raise DefinitionError(f"'{pattern}' is not a date or time pattern.")
        position = found.end()
        quoted = "" if found[1] is None else found[1].replace("''", "'") or "'"
        yield (found[2] or "").replace("L", "M").replace("q", "Q"), quoted or found[4] or ""
    yield from [("]", "")] * depth


def _runs_together(pattern: str) -> bool:
    """Of two adjoining numbers of no fixed width, Java gives the first all the digits."""
    runs = groupby(_tokens(pattern), lambda token: bool(_NUMBER.fullmatch(token[0])))
    return any(sum(bool(_ANY_WIDTH.fullmatch(f)) for f, _ in run) > 1 for _, run in runs)


def _unsupported(letters: str) -> DefinitionError:
    advice = "\nUse yyyy for the year, and weekofyear() or dayofweek() for weeks."
    weekly = letters[0] in "YwWuec"
    return DefinitionError(f"'{letters}' is not supported in this date pattern.{advice * weekly}")


def _strftime(local: Scalar, layout: str) -> Scalar:
    template = "strftime({}, {})" if layout else "CASE WHEN {} IS NOT NULL THEN {} END"
    return build(t.STRING, template, local, layout)


def _print(letters: str, local: Scalar, moment: Scalar, zone_name: str) -> Scalar:
    letter, width = letters[0], len(letters)
    if letters in _WORDS:
        return build(t.STRING, _WORDS[letters], local)
    if letter in _NUMBERS and width <= _NUMBERS[letter][1]:
        number = build(t.BIGINT, _NUMBERS[letter][0], local)
        return build(t.STRING, "printf({}, {})", f"%0{width}d", number)
    if letter == "S" and width <= 9:
        return build(t.STRING, "rpad(strftime({}, '%f'), {}, '0')", local, width)
    if letters == "VV" or (letters in _ZONE_NAMES and zone_name == "UTC"):
        return build(t.STRING, "{}", zone_name)
    if letters not in (*_OFFSETS, *_FROM_GMT):
        raise _unsupported(letters)
    offset = zones.offset_seconds(moment if moment.type == t.TIMESTAMP else zones.instant(local))
    return _print_offset(letters, offset)


def _print_offset(letters: str, seconds: Scalar) -> Scalar:
    template = (
        "CASE WHEN {0} = 0 AND {zero} <> '' THEN {zero} ELSE {prefix} || if({0} < 0, '-', '+') "
        "|| printf({hours}, abs({0}) // 3600) "
        "|| if({short} AND {0} % 3600 = 0, '', {colon} || printf('%02d', abs({0}) // 60 % 60)) "
        "|| if({long} AND {0} % 60 <> 0, {colon} || printf('%02d', abs({0}) % 60), '') END"
    )
    prefix, shape = "GMT" * (letters in _FROM_GMT), _OFFSETS.get(letters, "")
    return build(
        t.STRING,
        template,
        seconds,
        zero=prefix or "Z" * ("Z" in shape),
        prefix=prefix,
        hours="%d" if letters == "O" else "%02d",
        short=letters in ("X", "x", "O"),
        long=len(letters) > 3 or letters == "O",
        colon=":" * (r"\d:" in shape or bool(prefix)),
    )


def _digits_or_words(letters: str) -> str:
    letter, width = letters[0], len(letters)
    if letters in ("MMM", "MMMM"):
        return "|".join(month[: 3 if width == 3 else None] for month in _MONTHS)
    if letters in _OFFSETS:
        return _OFFSETS[letters]
    if letters in _ZONE_NAMES:
        return r"[a-z][\w/:+-]*|[+-]\d\d:\d\d"
    if letters == "a":
        return "am|pm"
    if letter == "S" and width <= 9:
        return rf"\d{{1,{width}}}"
    if letters == "yy":
        return r"\d\d"
    most = {"y": 9 if width < 4 else min(width, 6), "D": 3}.get(letter, 2)
    if letter not in "yMdDHhkKms" or width > most:
        raise _unsupported(letters)
    return rf"\d{{{width},{most}}}"


def _assemble(groups: Scalar, fields: list[str], target: t.DataType) -> Scalar:
    written = {
        letters: build(t.STRING, "struct_extract_at({}, {})", groups, position)
        for position, letters in enumerate(fields, 1)
    }
    local = _wall_clock({letters[0]: _value(letters, text) for letters, text in written.items()})
    if target != t.TIMESTAMP:
        return local
    zone = next((_zone(f, written[f]) for f in fields if f in _OFFSETS or f in _ZONE_NAMES), None)
    if zone is None:
        return zones.instant(local)

    def place(clock: Scalar, name: Scalar) -> Scalar:
        template = "CASE WHEN {} = '' THEN {} ELSE {} END"
        return build(target, template, name, zones.instant(clock), zones.instant(clock, name))

    return share(place, local, zone)


def _zone(letters: str, text: Scalar) -> Scalar:
    """NULL if the text is no zone. Only `z` takes an abbreviation, and reads it as a region."""
    names = {"Z": "Z", "UT": "UT", "UTC": "UTC", "GMT": "GMT"}
    if letters[0] == "z":
        names |= REGIONS
    template = (
        "CASE WHEN regexp_full_match({0}, '[A-Za-z]+') THEN {1}[list_position({2}, upper({0}))]"
        " ELSE {3} END"
    )
    regions, written = literal(list(names.values())), literal(list(names))
    return share(
        lambda z: build(t.STRING, template, z, regions, written, zones.known_zone(z)), text
    )


def _value(letters: str, text: Scalar) -> Scalar:
    """A field's number; NULL if it is in an optional section that is absent."""
    if letters in ("MMM", "MMMM"):
        names = literal([month[:3] for month in _MONTHS])
        return build(t.INT, "list_position({}, lower({})[:3])", names, text)
    if letters == "a":
        return build(t.INT, "CASE lower({}) WHEN 'pm' THEN 12 WHEN 'am' THEN 0 END", text)
    if letters[0] == "S":
        return build(t.INT, "CAST(rpad({}, 6, '0') AS INTEGER)", text)
    return build(t.INT, "TRY_CAST({} AS INTEGER) + {}", text, 2000 if letters == "yy" else 0)


def _wall_clock(values: dict[str, Scalar]) -> Scalar:
    def field(letter: str, absent: int, low: int, high: int) -> Scalar:
        if letter not in values:
            return build(t.INT, "{}", absent)
        template = "CASE WHEN coalesce({0}, {1}) BETWEEN {2} AND {3} THEN coalesce({0}, {1}) END"
        return build(t.INT, template, values[letter], absent, low, high)

    year = field("y", 1970, 0, 999_999)
    day = build(t.DATE, "make_date({}, {}, {})", year, field("M", 1, 1, 12), field("d", 1, 1, 31))
    if "D" in values:
        template = (
            "invoke(lambda day: CASE WHEN year(day) = {0} AND (month(day) = {2}) IS NOT FALSE "
            "AND (day(day) = {3}) IS NOT FALSE THEN day END, "
            "make_date({0}, 1, 1) + ({1} - 1))"
        )
        month, day_of_month = (values.get(letter, constant(None, t.INT)) for letter in "Md")
        day = build(t.DATE, template, year, field("D", 1, 1, 366), month, day_of_month)
    if "H" in values or "k" in values:
        hour = build(t.INT, "{} + {} % 24", field("H", 0, 0, 23), field("k", 24, 1, 24))
        if "a" in values:
            template = "CASE WHEN ({0} // 12 * 12 = {1}) IS NOT FALSE THEN {0} END"
            hour = build(t.INT, template, hour, values["a"])
    else:
        halves = field("h", 12, 1, 12), field("K", 0, 0, 11), field("a", 0, 0, 12)
        hour = build(t.INT, "{} % 12 + {} + {}", *halves)
    clock = hour, field("m", 0, 0, 59), field("s", 0, 0, 59), field("S", 0, 0, 999_999)
    template = (
        "CAST({} AS TIMESTAMP) "
        "+ to_microseconds(CAST(({} * 60 + {}) * 60 + {} AS BIGINT) * 1000000 + {})"
    )
    return build(t.TIMESTAMP_NTZ, template, day, *clock)
