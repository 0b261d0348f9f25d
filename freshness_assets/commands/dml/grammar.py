"""The pieces of grammar that several statements share. Expressions are kept as their text."""

from collections.abc import Callable

from freshness_assets.compiler.parsing import expressions, queries
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.types import Field, Schema
from freshness_assets.problems import DefinitionError, did_you_mean


def text_of(cursor: Cursor, read: Callable[[Cursor], object]) -> str:
    start = cursor.token.start
    read(cursor)
    return cursor.text[start : cursor.tokens[cursor.position - 1].end]


def expression_text(cursor: Cursor) -> str:
    return text_of(cursor, expressions.expression)


def value_text(cursor: Cursor) -> str | None:
    """An expression, or None for the word DEFAULT."""
    if cursor.sees("DEFAULT") and cursor.ahead().key != ".":
        cursor.advance()
        return None
    return expression_text(cursor)


def alias(cursor: Cursor) -> str | None:
    if cursor.take("AS") or (
        cursor.token.key not in ("SET", "USING", "WHEN") and queries.sees_alias(cursor)
    ):
        return cursor.name()
    return None


def finish(cursor: Cursor) -> None:
    while cursor.take(";"):
        pass
    if cursor.token.kind != "end":
        cursor.expected("the end of the statement")


def column_named(name: str, schema: Schema, owner: object) -> Field:
    for column in schema:
        if column.name.lower() == name.lower():
            return column
    names = [column.name for column in schema]
    hint = did_you_mean(name, names) or f"\nIts columns are {', '.join(names)}."
    raise DefinitionError(f'{owner} has no column "{name}".{hint}')


def property_name(cursor: Cursor) -> str:
    return cursor.string() if cursor.token.kind == "string" else ".".join(cursor.dotted_name())


def properties(cursor: Cursor) -> dict[str, str]:
    """`(key = value, …)`"""
    return dict(cursor.enclosed_list(_property))


def _property(cursor: Cursor) -> tuple[str, str]:
    name = property_name(cursor)
    cursor.take("=")
    if cursor.token.kind == "number" or cursor.token.key in ("TRUE", "FALSE"):
        return name, cursor.advance().value.lower()
    return name, cursor.string()
