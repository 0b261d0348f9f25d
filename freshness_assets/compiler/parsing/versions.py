"""Reads the clause that picks an earlier version of a table."""

import re

from freshness_assets.compiler.parsing import data_types, literals
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.problems import SourceLocation

_BY_NUMBER = ("VERSION AS OF", "SYSTEM_VERSION AS OF")
_BY_TIME = ("TIMESTAMP AS OF", "SYSTEM_TIME AS OF")
_COMPACT_TIME = re.compile(r"(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d{3})")
_IN_PATH = re.compile(r"(.*/.*)(@(?:[vV][0-9]{1,18}|[0-9]{17}))")


def table_version(cursor: Cursor) -> str | None:
    """If such a clause comes next, an expression: a BIGINT for a version, or else a TIMESTAMP."""
    if cursor.accept("@"):
        if re.fullmatch(r"V[0-9]{1,18}", cursor.key()):
            return f"{cursor.take().text[1:]}L"
        if moment := _COMPACT_TIME.fullmatch(cursor.key()):
            cursor.take()
            return "TIMESTAMP '{}-{}-{} {}:{}:{}.{}'".format(*moment.groups())
        raise cursor.unexpected("a version such as v3, or a time as yyyyMMddHHmmssSSS")
    phrases = (*_BY_NUMBER, *_BY_TIME)
    phrase = cursor.accept(*phrases, *(f"FOR {phrase}" for phrase in phrases))
    if phrase is None:
        return None
    start = cursor.peek().start
    _skip_operand(cursor)
    while cursor.accept("+", "-", "*", "/", "||"):
        _skip_operand(cursor)
    text = cursor.text[start : cursor.peek(-1).end]
    # By way of a string, so that a fraction is refused and not cut.
    return f"bigint(string({text}))" if phrase.endswith(_BY_NUMBER) else f"timestamp({text})"


def without_version(
    parts: tuple[str, ...], at: SourceLocation
) -> tuple[tuple[str, ...], str | None]:
    """Takes the `@v3` or `@20260308000000000` off a name such as delta.`/path@v3`."""
    if len(parts) == 2 and parts[0].lower() == "delta" and (found := _IN_PATH.fullmatch(parts[1])):
        return (parts[0], found[1]), table_version(Cursor(found[2], at))
    return parts, None


def _skip_operand(cursor: Cursor) -> None:
    """A constant, a call or something in parentheses. What follows may be the table's alias."""
    if literals.constant(cursor) is None:
        if not cursor.at("("):
            cursor.identifier("a version or a timestamp")
        if cursor.at("("):
            cursor.position += cursor.after_parentheses()
    while cursor.accept("::"):
        data_types.data_type(cursor)
