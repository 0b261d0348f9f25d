"""Databricks SQL text to a syntax tree, a type or a schema."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeVar

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import data_types, dml, expressions, queries
from freshness_assets.compiler.parsing.adapter import lowered
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.types import DataType, Schema
from freshness_assets.problems import DefinitionError, SourceLocation

T = TypeVar("T")


@lru_cache(maxsize=2048)
def parse_query(text: str, origin: SourceLocation) -> tree.Relation:
    with bounded_depth(origin):
        return lowered(Cursor(text, origin), "a query", queries.query)


@lru_cache(maxsize=2048)
def parse_expression(text: str, origin: SourceLocation) -> tree.Expression:
    with bounded_depth(origin):
        return lowered(Cursor(text, origin), "an expression", expressions.expression)


def parse_dml(text: str, origin: SourceLocation) -> dml.RowStatement:
    with bounded_depth(origin):
        return lowered(Cursor(text, origin), "a query", dml.statement)


def parse_type(text: str, origin: SourceLocation | None = None) -> DataType:
    return _parse_fragment(text, origin, data_types.data_type)


def parse_schema(text: str, origin: SourceLocation | None = None) -> Schema:
    """Reads `a INT NOT NULL, b STRING COMMENT '…'`."""
    return _parse_fragment(text, origin, data_types.fields)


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
    cursor = Cursor(text, origin or SourceLocation(""))
    try:
        with bounded_depth(origin):
            found = read(cursor)
        cursor.finish()
    except DefinitionError as error:
        if origin:
            raise
        raise DefinitionError(error.problem.message) from None
    return found
