"""Rewrites one clause in the text of a CREATE statement, keeping its comments and layout."""

import re

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import quote_string
from freshness_assets.compiler.parsing.tokens import Lexeme, name_value, scan
from freshness_assets.loading.ddl.datasets import CLAUSES
from freshness_assets.loading.ddl.properties import read_property_key
from freshness_assets.problems import DefinitionError, SourceLocation

_BODY = ("AS", "FLOW INSERT", "FLOW AUTO")
_AFTER_TYPE = ("COMMENT", "CONSTRAINT", "DEFAULT", "GENERATED")
_TRIGGERS = ("TRIGGER ON", "SCHEDULE REFRESH", "SCHEDULE EVERY", "SCHEDULE CRON")


def with_trigger(text: str, origin: SourceLocation, clause: str) -> str:
    """An empty `clause` removes the trigger or schedule."""
    cursor = _seek(text, origin, *_TRIGGERS)
    if not cursor.at(*_TRIGGERS):
        return _insert(cursor, clause) if clause else text
    start = cursor.take().start
    cursor.until("the trigger", *CLAUSES, *_BODY)
    return _replace(text, start, cursor.peek(-1).end, clause)


def with_comment(text: str, origin: SourceLocation, comment: str) -> str:
    """An empty `comment` removes the clause."""
    clause = f"COMMENT {quote_string(comment)}" if comment else ""
    cursor = _seek(text, origin, "COMMENT")
    while cursor.at("COMMENT") and cursor.peek(1).kind is not Lexeme.STRING:
        cursor.take()
        if not cursor.at("COMMENT", *_BODY):
            cursor.until("a definition", "COMMENT", *_BODY)
    start = cursor.peek().start
    if not cursor.accept("COMMENT"):
        return _insert(cursor, clause) if clause else text
    cursor.string()
    return _replace(text, start, cursor.peek(-1).end, clause)


def with_column_comment(text: str, origin: SourceLocation, column: str, comment: str) -> str:
    """The statement has a column list that names `column`. An empty `comment` removes its own."""
    clause = f"COMMENT {quote_string(comment)}" if comment else ""
    cursor = Cursor(text, origin)
    cursor.until("a definition", "(")
    while cursor.accept("(", ","):
        is_wanted = name_value(cursor.take()).lower() == column.lower()
        if cursor.at("ARRAY <", "MAP <", "STRUCT <"):
            cursor.until("a type", ",", *_AFTER_TYPE, angles=True)
        if not cursor.at(",", ")", "COMMENT", "CONSTRAINT"):
            cursor.until("a column", ",", "COMMENT", "CONSTRAINT")
        start = end = cursor.peek(-1).end
        while not cursor.at(",", ")"):
            if cursor.at("COMMENT") and cursor.peek(1).kind is Lexeme.STRING:
                start = cursor.peek().start if clause else cursor.peek(-1).end
                cursor.take()
                cursor.string()
                end = cursor.peek(-1).end
            else:
                cursor.position += cursor.after_parentheses()
        if is_wanted and start < end:
            return _replace(text, start, end, clause)
        if is_wanted:
            return f"{text[:end]} {clause}{text[end:]}" if clause else text
    raise DefinitionError(
        f'The column "{column}" is not written out here.\nEdit it by hand.', origin
    )


def with_property(text: str, origin: SourceLocation, key: str, value: str | None) -> str:
    """A `value` of None removes the property."""
    item = "" if value is None else f"{quote_string(key)} = {quote_string(value)}"
    cursor = _seek(text, origin, "TBLPROPERTIES (")
    opening = cursor.peek().start
    if not cursor.accept("TBLPROPERTIES"):
        return _insert(cursor, f"TBLPROPERTIES ({item})") if item else text

    def read_item() -> tuple[int, int, str]:
        start, found = cursor.peek().start, read_property_key(cursor)
        cursor.until("the property's value", ",")
        return start, cursor.peek(-1).end, found

    items = cursor.bracketed(read_item)
    index = next((n for n, (_, _, found) in enumerate(items) if found == key), None)
    if index is None:
        end = items[-1][1] if items else cursor.peek(-1).start
        return text[:end] + ", " * bool(items) + item + text[end:] if item else text
    start, end, _ = items[index]
    if not item and len(items) == 1:
        start, end = opening, cursor.peek(-1).end
    elif not item:
        start, end = (items[index - 1][1], end) if index else (start, items[1][0])
    return _replace(text, start, end, item)


def _seek(text: str, origin: SourceLocation, *phrases: str) -> Cursor:
    """Stops at one of `phrases` or else at the query."""
    cursor = Cursor(text, origin)
    cursor.until("a definition", *phrases, *_BODY)
    return cursor


def _insert(cursor: Cursor, clause: str) -> str:
    text, at = cursor.text, cursor.peek().start
    if cursor.done:
        return f"{text}\n  {clause}"
    line_start = text.rfind("\n", 0, at) + 1
    indent = text[line_start:at]
    if indent.strip():
        return f"{text[:at]}{' ' * (not indent[-1].isspace())}{clause} {text[at:]}"
    return f"{text[:line_start]}{indent or '  '}{clause}\n{text[line_start:]}"


def _replace(text: str, start: int, end: int, new: str) -> str:
    comments = [token.text for token in scan(text[start:end]) if token.kind is Lexeme.COMMENT]
    if comments:
        return text[:start] + "".join(f"{comment}\n  " for comment in comments) + new + text[end:]
    if new:
        return text[:start] + new + text[end:]
    before, after = text[:start].rstrip(" \t"), text[end:]
    if before.endswith("\n") and after and (rest := re.match(r"[ \t]*\n", after)):
        return before + after[rest.end() :]
    return (before if after[:1] in ("", " ", "\n") else text[:start]) + after
