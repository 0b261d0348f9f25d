"""Databricks SQL text to a syntax tree, a type or a schema."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeVar

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import data_types, expressions, queries
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.types import DataType, Schema
from freshness_assets.problems import DefinitionError, SourceLocation

T = TypeVar("T")


@lru_cache(maxsize=2048)
def parse_query(text: str, origin: SourceLocation) -> tree.Relation:
    return parse_whole(Cursor(text, origin), queries.query)


@lru_cache(maxsize=2048)
def parse_expression(text: str, origin: SourceLocation) -> tree.Expression:
    return parse_whole(Cursor(text, origin), expressions.expression)


def parse_type(text: str, origin: SourceLocation | None = None) -> DataType:
    return _parse_fragment(text, origin, data_types.data_type)


def parse_schema(text: str, origin: SourceLocation | None = None) -> Schema:
    """Reads `a INT NOT NULL, b STRING COMMENT '…'`."""
    return _parse_fragment(text, origin, lambda cursor: cursor.listed(data_types.field))


def parse_whole(cursor: Cursor, read: Callable[[Cursor], T]) -> T:
    with bounded_depth(cursor.at):
        found = read(cursor)
    while cursor.take(";"):
        pass
    if cursor.token.kind != "end":
        cursor.expected("the end")
    return found


@contextmanager
def bounded_depth(origin: SourceLocation | None) -> Iterator[None]:
    """Turns an exhausted stack into a message."""
    try:
        yield
    except RecursionError:
        raise DefinitionError(
            "This query has too many levels of operators, subqueries or views.\n"
            "Store a part of it as a materialized view.",
            origin,
        ) from None


def _parse_fragment(text: str, origin: SourceLocation | None, read: Callable[[Cursor], T]) -> T:
    try:
        return parse_whole(Cursor(text, origin or SourceLocation("")), read)
    except DefinitionError as error:
        if origin:
            raise
        raise DefinitionError(error.problem.message) from None
