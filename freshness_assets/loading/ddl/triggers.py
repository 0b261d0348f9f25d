"""The SCHEDULE and TRIGGER ON UPDATE clauses."""

from datetime import timedelta

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import quote_string
from freshness_assets.compiler.parsing.tokens import Lexeme
from freshness_assets.definitions.durations import largest_whole_unit, parse_duration
from freshness_assets.definitions.triggers import Cron, DatasetTrigger, Every, OnUpdate
from freshness_assets.loading.ddl.session import SqlSession

_LONGEST_ON_DATABRICKS = {"HOUR": 72, "DAY": 31, "WEEK": 8}


def read_trigger(cursor: Cursor, session: SqlSession) -> DatasetTrigger:
    origin = cursor.origin
    if cursor.expect("SCHEDULE", "TRIGGER") == "TRIGGER":
        cursor.expect("ON")
        cursor.expect("UPDATE")
        return OnUpdate(_throttle(cursor, session), origin)
    cursor.accept("REFRESH")
    if cursor.expect("EVERY", "CRON") == "EVERY":
        return Every(_period(cursor, session), origin)
    expression = cursor.string("a Quartz expression in quotes, such as '0 0 6 * * ?'")
    zone = "UTC"
    if cursor.at("AT"):
        cursor.expect("AT TIME ZONE")
        zone = cursor.string("a time zone in quotes, such as 'Europe/Paris'")
    return Cron(expression, zone, origin)


def describe_trigger(trigger: DatasetTrigger | None) -> str:
    """In the words of Databricks' DESCRIBE TABLE EXTENDED."""
    match trigger:
        case OnUpdate(at_most_every) if at_most_every:
            seconds = f"{at_most_every.total_seconds():f}".rstrip("0").rstrip(".")
            return f"TRIGGER ON UPDATE AT MOST EVERY INTERVAL {seconds} SECOND"
        case OnUpdate():
            return "TRIGGER ON UPDATE"
        case Every(interval):
            count, unit = largest_whole_unit(interval)
            return f"EVERY {count} {unit.upper()}S"
        case Cron(expression, zone):
            return f"CRON {quote_string(expression)} AT TIME ZONE {quote_string(zone)}"
    return "MANUAL"


def _throttle(cursor: Cursor, session: SqlSession) -> timedelta:
    if not cursor.at("AT"):
        return session.default_at_most_every
    origin = cursor.origin
    cursor.expect("AT MOST EVERY")
    if not cursor.accept("INTERVAL"):
        session.extend("Databricks needs the word INTERVAL after AT MOST EVERY.", origin)
    interval = parse_duration(_interval_text(cursor), origin)
    if interval < timedelta(minutes=1):
        session.extend("On Databricks, AT MOST EVERY must be at least 1 minute.", origin)
    return interval


def _period(cursor: Cursor, session: SqlSession) -> timedelta:
    origin = cursor.origin
    text = _interval_text(cursor)
    interval = parse_duration(text, origin)
    if interval < timedelta(seconds=1):
        raise cursor.error("SCHEDULE EVERY needs an interval of at least 1 second.")
    count, _, unit = text.upper().removesuffix("S").partition(" ")
    if not count.isdecimal() or int(count) > _LONGEST_ON_DATABRICKS.get(unit, 0):
        session.extend(
            "On Databricks, SCHEDULE EVERY takes 1 hour to 72 hours, 1 to 31 days or 1 to 8 weeks.",
            origin,
        )
    return interval


def _interval_text(cursor: Cursor) -> str:
    """`5 MINUTES`, `'5' MINUTE`, `'5 minutes'` or `1 HOUR 30 MINUTES`."""
    terms = []
    while cursor.peek().kind is Lexeme.STRING or cursor.peek().text[:1].isdecimal():
        amount = cursor.string() if cursor.peek().kind is Lexeme.STRING else cursor.take().text
        if not amount.rstrip()[-1:].isalpha():
            amount += " " + cursor.identifier("a unit, such as MINUTES")
        terms.append(amount)
    if not terms:
        raise cursor.unexpected("a length of time, such as 5 MINUTES")
    return " ".join(terms)
