"""Lengths of time as people write them: "5 minutes", "1 hour 30 minutes", "90s"."""

import re
from datetime import timedelta

from freshness_assets.problems import DefinitionError, SourceLocation, did_you_mean

_UNITS = {
    "week": timedelta(weeks=1),
    "day": timedelta(days=1),
    "hour": timedelta(hours=1),
    "minute": timedelta(minutes=1),
    "second": timedelta(seconds=1),
    "millisecond": timedelta(milliseconds=1),
}
_SHORT = {
    **{unit[0]: unit for unit in ("week", "day", "hour", "minute", "second")},
    "hr": "hour",
    "min": "minute",
    "sec": "second",
    "ms": "millisecond",
}
_TERM = re.compile(r"(\d{1,12}(?:\.\d{1,9})?)\s*([a-z]+)[\s,]*")
_LONGEST = timedelta(days=36500)


def parse_duration(
    text: str, origin: SourceLocation | None, longest: timedelta = _LONGEST
) -> timedelta:
    rest = text.strip().lower().removeprefix("interval").strip()
    seconds, position = 0.0, 0
    while term := _TERM.match(rest, position):
        seconds += float(term[1]) * _unit(term[2], origin).total_seconds()
        position = term.end()
    if not rest or position < len(rest):
        raise DefinitionError(
            f'"{text}" is not a length of time.\nWrite a number and a unit, such as "5 minutes".',
            origin,
        )
    if seconds > longest.total_seconds():
        raise DefinitionError(
            f'"{text}" is longer than the limit of {longest.days // 365} years.', origin
        )
    return timedelta(seconds=seconds)


def parse_positive_duration(text: str, origin: SourceLocation | None) -> timedelta:
    duration = parse_duration(text, origin)
    if not duration:
        raise DefinitionError(f'"{text}" is no time at all.\nGive a length above zero.', origin)
    return duration


def largest_whole_unit(duration: timedelta) -> tuple[int, str]:
    """Two hours are (2, "hour"), and ninety minutes are (90, "minute")."""
    unit = next((name for name, size in _UNITS.items() if not duration % size), "millisecond")
    return duration // _UNITS[unit], unit


def _unit(word: str, origin: SourceLocation | None) -> timedelta:
    singular = word.removesuffix("s")
    name = _SHORT.get(word) or _SHORT.get(singular) or singular
    if name not in _UNITS:
        advice = did_you_mean(word, [unit + "s" for unit in _UNITS])
        raise DefinitionError(
            f'"{word}" is not a unit of fixed length.'
            + (advice or "\nUse seconds, minutes, hours, days or weeks."),
            origin,
        )
    return _UNITS[name]
