"""The grammar of types and of column lists."""

from freshness_assets.compiler.parsing.cursor import Cursor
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
    if cursor.take_any("DECIMAL", "DEC", "NUMERIC"):
        return _decimal(cursor)
    if cursor.take("INTERVAL"):
        return _interval(cursor)
    if container := cursor.take_any("ARRAY", "MAP", "STRUCT"):
        cursor.expect("<")
        with cursor.nested():
            found = _container(cursor, container)
        cursor.expect(">")
        return found
    return _primitive(cursor)


def field(cursor: Cursor) -> t.Field:
    name = cursor.new_name()
    cursor.take(":")
    found = data_type(cursor)
    nullable = not cursor.take("NOT", "NULL")
    return t.Field(name, found, nullable, cursor.string() if cursor.take("COMMENT") else None)


def collation(cursor: Cursor) -> None:
    """Reads what follows COLLATE, which can only be the default."""
    if not cursor.take("UTF8_BINARY"):
        cursor.refuse(f"COLLATE {cursor.token.value}", "Compare lower(…) of both sides instead.")


def _primitive(cursor: Cursor) -> t.DataType:
    token = cursor.token
    if token.kind != "word":
        cursor.expected("a type")
    if token.key not in _PRIMITIVES:
        hint = did_you_mean(token.key, [*_PRIMITIVES, "DECIMAL"])
        raise DefinitionError(f"The type {token.value} is not supported.{hint}", token.at)
    cursor.advance()
    if token.key in ("VARCHAR", "CHAR", "CHARACTER") and cursor.sees("("):
        cursor.enclosed(Cursor.integer)
    if token.key == "TIMESTAMP" and cursor.take("WITHOUT", "TIME", "ZONE"):
        return t.TIMESTAMP_NTZ
    if _PRIMITIVES[token.key] == t.STRING and cursor.take("COLLATE"):
        collation(cursor)
    return _PRIMITIVES[token.key]


def _decimal(cursor: Cursor) -> t.DecimalType:
    at = cursor.at
    sizes = cursor.enclosed_list(Cursor.integer) if cursor.sees("(") else ()
    found = t.DecimalType(*sizes[:2])
    if len(sizes) > 2 or not 1 <= found.precision <= 38 or found.scale > found.precision:
        raise DefinitionError(
            "DECIMAL takes a precision of 1 to 38, and a scale no greater than that.", at
        )
    return found


def _interval(cursor: Cursor) -> t.IntervalType:
    units = _YEAR_MONTH if cursor.token.key in _YEAR_MONTH else _DAY_TIME
    start = end = cursor.take_any(*units) or ""
    if start and cursor.take("TO"):
        end = cursor.take_any(*units[units.index(start) + 1 :]) or cursor.expected("a smaller unit")
    return t.IntervalType(start.lower(), end.lower())


def _container(cursor: Cursor, container: str) -> t.DataType:
    if container == "STRUCT":
        return t.StructType(cursor.listed(field))
    first = data_type(cursor)
    if container == "ARRAY":
        return t.ArrayType(first)
    cursor.expect(",")
    return t.MapType(first, data_type(cursor))
