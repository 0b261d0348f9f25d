"""The grammar of types and of column lists."""

from itertools import pairwise

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import Lexeme
from freshness_assets.compiler.scalars.collations import as_column, collated_string
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, did_you_mean

_PRIMITIVES = {
    name: data_type
    for data_type, names in {
        t.VOID: "VOID",
        t.BOOLEAN: "BOOLEAN",
        t.TINYINT: "TINYINT BYTE",
        t.SMALLINT: "SMALLINT SHORT",
        t.INT: "INT INTEGER",
        t.BIGINT: "BIGINT LONG",
        t.FLOAT: "FLOAT REAL",
        t.DOUBLE: "DOUBLE",
        t.STRING: "STRING VARCHAR CHAR CHARACTER",
        t.BINARY: "BINARY",
        t.DATE: "DATE",
        t.TIMESTAMP: "TIMESTAMP TIMESTAMP_LTZ",
        t.TIMESTAMP_NTZ: "TIMESTAMP_NTZ",
        t.VARIANT: "VARIANT",
    }.items()
    for name in names.split()
}
_YEAR_MONTH = ("YEAR", "MONTH")
_DAY_TIME = ("DAY", "HOUR", "MINUTE", "SECOND")


def data_type(cursor: Cursor) -> t.DataType:
    if cursor.accept("DECIMAL", "DEC", "NUMERIC"):
        return _decimal(cursor)
    if cursor.accept("TIME"):
        return _time(cursor)
    if cursor.accept("INTERVAL"):
        return _interval(cursor)
    if container := cursor.accept("ARRAY", "MAP", "STRUCT"):
        cursor.expect("<")
        found = _container(cursor, container)
        cursor.expect(">")
        return found
    return _primitive(cursor)


def column_type(cursor: Cursor) -> tuple[t.DataType, int | None]:
    """The type of a table's column, and the n of a CHAR(n). Elsewhere that is a plain STRING."""
    start, at = cursor.position, cursor.origin
    found = data_type(cursor)
    keys = [cursor.key(-back) for back in range(cursor.position - start, 0, -1)]
    chars = [
        n for n, pair in enumerate(pairwise(keys)) if pair in (("CHAR", "("), ("CHARACTER", "("))
    ]
    if any(chars):
        raise DefinitionError("CHAR(n) inside another type is not supported.\nWrite STRING.", at)
    return found, int(cursor.peek(start + 2 - cursor.position).text) if chars else None


def fields(cursor: Cursor) -> t.Schema:
    return tuple(cursor.listed(lambda: _field(cursor)))


def _field(cursor: Cursor) -> t.Field:
    name = cursor.identifier()
    cursor.accept(":")
    found = data_type(cursor)
    nullable = not cursor.accept("NOT NULL")
    return t.Field(name, found, nullable, cursor.string() if cursor.accept("COMMENT") else None)


def collation(cursor: Cursor) -> str:
    """Reads the name that follows COLLATE."""
    at, name = cursor.origin, ".".join(cursor.dotted_name("a collation"))
    try:
        collated_string(name)
    except DefinitionError as error:
        raise DefinitionError(error.problem.message, at) from None
    return name


def _time(cursor: Cursor) -> t.TimeType:
    at = cursor.origin
    sizes = cursor.bracketed(cursor.integer) if cursor.at("(") else [6]
    if len(sizes) > 1 or not 0 <= sizes[0] <= 6:
        raise DefinitionError("TIME takes a precision of 0 to 6.", at)
    cursor.accept("WITHOUT TIME ZONE")
    return t.TimeType(sizes[0])


def _primitive(cursor: Cursor) -> t.DataType:
    token = cursor.peek()
    if token.kind is not Lexeme.WORD:
        raise cursor.unexpected("a type")
    if token.key not in _PRIMITIVES:
        hint = did_you_mean(token.key, [*_PRIMITIVES, "DECIMAL"])
        raise cursor.error(f"The type {token.text} is not supported.{hint}")
    cursor.take()
    if token.key in ("VARCHAR", "CHAR", "CHARACTER") and cursor.accept("("):
        cursor.integer()
        cursor.expect(")")
    if token.key == "TIMESTAMP" and cursor.accept("WITHOUT TIME ZONE"):
        return t.TIMESTAMP_NTZ
    if _PRIMITIVES[token.key] == t.STRING and cursor.accept("COLLATE"):
        return as_column(collated_string(collation(cursor)))
    return _PRIMITIVES[token.key]


def _decimal(cursor: Cursor) -> t.DecimalType:
    at = cursor.origin
    sizes = cursor.bracketed(cursor.integer) if cursor.at("(") else []
    found = t.DecimalType(*sizes[:2])
    if len(sizes) > 2 or not 1 <= found.precision <= 38 or not 0 <= found.scale <= found.precision:
        raise DefinitionError(
            "DECIMAL takes a precision of 1 to 38, and a scale no greater than that.", at
        )
    return found


def _interval(cursor: Cursor) -> t.IntervalType:
    units = _YEAR_MONTH if cursor.at(*_YEAR_MONTH) else _DAY_TIME
    start = end = cursor.accept(*units) or ""
    if start and cursor.accept("TO"):
        end = cursor.accept(*units[units.index(start) + 1 :]) or ""
        if not end:
            raise cursor.unexpected("a smaller unit")
    return t.IntervalType(start.lower(), end.lower())


def _container(cursor: Cursor, container: str) -> t.DataType:
    if container == "STRUCT":
        return t.StructType(fields(cursor))
    first = data_type(cursor)
    if container == "ARRAY":
        return t.ArrayType(first)
    cursor.expect(",")
    return t.MapType(first, data_type(cursor))
