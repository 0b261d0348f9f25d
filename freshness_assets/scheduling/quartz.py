"""Quartz cron expressions: `second minute hour day-of-month month day-of-week [year]`."""

import calendar
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from freshness_assets.definitions.triggers import Cron
from freshness_assets.problems import DefinitionError, SourceLocation, did_you_mean

_MAX_LENGTH = 1000
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])([01]?[0-9])(?::?([0-5][0-9]))?")

DaysOfMonth = Callable[[int, int], list[int]]


class _BadExpression(Exception):
    pass


@dataclass(frozen=True)
class _CronField:
    name: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def number(self, text: str) -> int:
        if text in self.names:
            return self.low + self.names.index(text)
        if re.fullmatch(r"[0-9]{1,4}", text) and self.low <= int(text) <= self.high:
            return int(text)
        names = f" or {self.names[0]}-{self.names[-1]}" if self.names else ""
        note = ", and 1 is Sunday" if self.names is _WEEKDAYS else ""
        raise _BadExpression(
            f'has "{text}" as its {self.name}.\nUse {self.low}-{self.high}{names}{note}.'
        )

    def values(self, text: str) -> tuple[int, ...]:
        return tuple(sorted({value for item in text.split(",") for value in self._item(item)}))

    def _item(self, text: str) -> list[int]:
        span, slash, step_text = text.partition("/")
        step = _CronField(f"{self.name} step", 0, self.high).number(step_text) if slash else 1
        if span == "*" or (slash and not span):
            first, last = self.low, self.high
        elif "-" in span:
            first, last = map(self.number, span.split("-", 1))
        else:
            first = self.number(span)
            last = self.high if slash and step else first
        if first <= last:
            return list(range(first, last + 1, step or 1))
        if self is _YEAR:
            raise _BadExpression(f'has the years "{span}".\nPut the earlier year first.')
        return [*range(first, self.high + 1), *range(self.low, last + 1)][:: step or 1]


_SECOND = _CronField("second", 0, 59)
_MINUTE = _CronField("minute", 0, 59)
_HOUR = _CronField("hour", 0, 23)
_DAY = _CronField("day of the month", 1, 31)
_MONTH = _CronField("month", 1, 12, _MONTHS)
_WEEKDAY = _CronField("day of the week", 1, 7, _WEEKDAYS)
_YEAR = _CronField("year", 1970, 2199)


@dataclass(frozen=True)
class Schedule:
    """The moments that an expression names, in a time zone."""

    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: DaysOfMonth
    months: tuple[int, ...]
    years: tuple[int, ...]
    zone: tzinfo

    def after(self, moment: datetime) -> datetime | None:
        """As in Quartz, a time that the clocks skip is left out, and one that they repeat
        counts once, the second time."""
        moment = moment.astimezone(UTC)
        # During the first pass of a repeated hour, earlier wall-clock times are still to come.
        ahead = (moment + timedelta(days=1)).astimezone(self.zone).replace(tzinfo=None)
        start = min(moment.astimezone(self.zone).replace(tzinfo=None), ahead - timedelta(days=1))
        for wall in self._wall_times(start):
            instant = wall.replace(tzinfo=self.zone, fold=1).astimezone(UTC)
            if instant > moment and instant.astimezone(self.zone).replace(tzinfo=None) == wall:
                return instant
        return None

    def _wall_times(self, start: datetime) -> Iterator[datetime]:
        for day in self._dates(start.date()):
            earliest = (start.hour, start.minute) if day == start.date() else (0, 0)
            for hour in self.hours:
                for minute in (m for m in self.minutes if (hour, m) >= earliest):
                    for second in self.seconds:
                        yield datetime.combine(day, time(hour, minute, second))

    def _dates(self, start: date) -> Iterator[date]:
        for year in self.years:
            for month in (m for m in self.months if (year, m) >= (start.year, start.month)):
                dates = (date(year, month, day) for day in self.days(year, month))
                yield from (day for day in dates if day >= start)


def parse(cron: Cron) -> Schedule:
    """Raises a DefinitionError that gives the fix, for a bad expression or time zone."""
    zone = find_zone(cron.time_zone, cron.origin)
    try:
        return _parse(cron.expression, zone)
    except _BadExpression as error:
        raise DefinitionError(f'"{cron.expression[:100]}" {error}', cron.origin) from None


def next_fire(cron: Cron, after: datetime) -> datetime | None:
    """The first fire time later than `after`, in UTC; None if there is none left."""
    return parse(cron).after(after) if after.year <= _YEAR.high else None


def find_zone(name: str, origin: SourceLocation | None = None) -> tzinfo:
    """An IANA zone, or a fixed offset as Java writes it, such as GMT+2."""
    if offset := _OFFSET.fullmatch(name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(size if offset[1] == "+" else -size)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        zones = sorted(available_timezones())
        by_city = [zone for zone in zones if zone.lower().endswith("/" + name.lower())]
        hint = f'\nDid you mean "{by_city[0]}"?' if by_city else did_you_mean(name[:100], zones)
        raise DefinitionError(
            f'"{name[:100]}" is not a time zone.'
            + (hint or '\nUse an IANA name, such as "UTC" or "America/New_York".'),
            origin,
        ) from None


@lru_cache(maxsize=4096)
def _parse(expression: str, zone: tzinfo) -> Schedule:
    fields = expression.upper().split()
    if len(expression) > _MAX_LENGTH:
        raise _BadExpression(f"is longer than {_MAX_LENGTH} characters.\nUse ranges and steps.")
    if len(fields) == 5:
        raise _BadExpression(
            "has 5 fields, and a Quartz expression starts with seconds.\n"
            f'Did you mean "{_from_unix(*fields)}"?'
        )
    if len(fields) not in (6, 7):
        raise _BadExpression(
            "is not a Quartz expression, which has 6 or 7 fields.\nWrite second, minute, hour, "
            'day of the month, month, day of the week and optionally year: "0 0 6 * * ?".'
        )
    second, minute, hour, day, month, weekday, *year = fields
    if (day == "?") == (weekday == "?"):
        fields[3], fields[5] = _with_question_mark(day, weekday)
        raise _BadExpression(
            'needs "?" as exactly one of its day of the month and its day of the week.\n'
            f'Did you mean "{" ".join(fields)}"?'
        )
    return Schedule(
        _SECOND.values(second),
        _MINUTE.values(minute),
        _HOUR.values(hour),
        _by_weekday(weekday) if day == "?" else _by_day(day),
        _MONTH.values(month),
        _YEAR.values(year[0] if year else "*"),
        zone,
    )


def _with_question_mark(day: str, weekday: str) -> tuple[str, str]:
    if weekday in "*?":
        return day.replace("?", "*"), "?"
    if day in "*?":
        return "?", weekday
    raise _BadExpression(
        "gives both a day of the month and a day of the week, and Quartz takes only one.\n"
        'Write "?" for the other, in an expression that starts with seconds: "0 0 6 1 * ?".'
    )


def _from_unix(minute: str, hour: str, day: str, month: str, weekday: str) -> str:
    """Unix counts weekdays from 0, so they are spelt out."""
    weekday = re.sub(r"(?<![/#0-9])[0-7](?![0-9])", lambda n: _WEEKDAYS[int(n[0]) % 7], weekday)
    day, weekday = _with_question_mark(day, "*" if weekday == "SUN-SUN" else weekday)
    return f"0 {minute} {hour} {day} {month} {weekday}"


def _by_day(text: str) -> DaysOfMonth:
    rules = [_day_rule(item) for item in text.split(",")]
    return lambda year, month: sorted({day for rule in rules for day in rule(year, month)})


def _day_rule(text: str) -> DaysOfMonth:
    special = re.fullmatch(r"(?:L(?:-([^W]+))?|([0-9]+)(?=W))(W?)", text)
    if not special:
        listed = _DAY.values(text)
        return lambda year, month: [day for day in listed if day <= _length(year, month)]
    back = _CronField("distance from the last day", 0, 30).number(special[1] or "0")
    fixed = _DAY.number(special[2]) if special[2] else None

    def days(year: int, month: int) -> list[int]:
        day = fixed or _length(year, month) - back
        if not 1 <= day <= _length(year, month):
            return []
        return [_nearest_weekday(year, month, day) if special[3] else day]

    return days


def _nearest_weekday(year: int, month: int, day: int) -> int:
    """Monday to Friday, without leaving the month."""
    working = (d for d in range(1, _length(year, month) + 1) if date(year, month, d).weekday() < 5)
    return min(working, key=lambda other: abs(other - day))


def _by_weekday(text: str) -> DaysOfMonth:
    chosen = slice(None)
    if "," in text and re.search(r"#|L(,|$)", text):
        raise _BadExpression('lists several days of the week with "L" or "#".\nGive one day.')
    if "#" in text:
        name, _, week = text.partition("#")
        nth = _CronField('week after "#"', 1, 5).number(week)
        weekdays, chosen = (_WEEKDAY.number(name),), slice(nth - 1, nth)
    elif text.endswith("L") and text != "L":
        weekdays, chosen = (_WEEKDAY.number(text[:-1]),), slice(-1, None)
    listed = _WEEKDAY.values(text.replace("L", "7")) if chosen == slice(None) else weekdays

    def days(year: int, month: int) -> list[int]:
        every = range(1, _length(year, month) + 1)
        return [d for d in every if date(year, month, d).isoweekday() % 7 + 1 in listed][chosen]

    return days


def _length(year: int, month: int) -> int:
    return calendar.monthrange(year, month)[1]
