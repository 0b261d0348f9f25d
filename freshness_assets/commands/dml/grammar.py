"""The pieces of grammar that statements about a table share."""

from collections.abc import Callable
from typing import TypeVar

from freshness_assets.compiler.parser import parse_expression
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.types import Field, Schema
from freshness_assets.problems import DefinitionError, did_you_mean

T = TypeVar("T")


def expression_text(cursor: Cursor, *stops: str) -> str:
    """The expression that ends at one of `stops`, at a closing bracket or with the statement."""
    text, origin = cursor.until("an expression", *stops)
    parse_expression(text, origin)
    return text


def enclosed_expression(cursor: Cursor) -> str:
    text, origin = cursor.in_parentheses("an expression")
    parse_expression(text, origin)
    return text


def one_or_more(cursor: Cursor, read: Callable[[], T]) -> list[T]:
    """A list with or without parentheses."""
    return cursor.bracketed(read) if cursor.at("(") else cursor.listed(read)


def column_named(name: str, schema: Schema, owner: object) -> Field:
    for column in schema:
        if column.name.lower() == name.lower():
            return column
    names = [column.name for column in schema]
    hint = did_you_mean(name, names) or f"\nIts columns are {', '.join(names)}."
    raise DefinitionError(f'{owner} has no column "{name}".{hint}')
