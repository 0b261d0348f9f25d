"""Delta's schema JSON, to and from our types."""

import re
from collections.abc import Sequence
from typing import Any

from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta.field_metadata import (
    COLUMN_ID,
    DECLARED_TYPE,
    PHYSICAL_NAME,
    parts,
)
from freshness_assets.tables.errors import UnsupportedFeature
from freshness_assets.tables.snapshot import PhysicalLayout, StoredField

_PRIMITIVES = {
    "void": t.VOID,
    "boolean": t.BOOLEAN,
    "byte": t.TINYINT,
    "short": t.SMALLINT,
    "integer": t.INT,
    "long": t.BIGINT,
    "float": t.FLOAT,
    "double": t.DOUBLE,
    "string": t.STRING,
    "binary": t.BINARY,
    "date": t.DATE,
    "timestamp": t.TIMESTAMP,
    "timestamp_ntz": t.TIMESTAMP_NTZ,
    "variant": t.VARIANT,
}
_NAMES: dict[t.DataType, str] = {data_type: name for name, data_type in _PRIMITIVES.items()}
_DECIMAL = re.compile(r"decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)")
_BOUNDED_STRING = re.compile(r"(var)?char\(\d+\)")
_CHAR = re.compile(r"char\((\d+)\)")
_UNPARTITIONABLE = (t.BINARY, t.VARIANT, t.VOID)


def read_layout(
    document: Any, partition_columns: Sequence[str], mapping_mode: str
) -> PhysicalLayout:
    schema = tuple(_field(member) for member in document["fields"])
    spelling = {column.name.lower(): column.name for column in schema}
    return PhysicalLayout(
        schema,
        _stored_parts(document, mapped=mapping_mode != "none"),
        tuple(spelling[column.lower()] for column in partition_columns),
        by_id=mapping_mode == "id",
        required=frozenset(p for p, part in parts(document) if not part.get("nullable", True)),
        collations={
            path[0]: collation
            for path, part in parts(document)
            for collation in ((part.get("metadata") or {}).get("__COLLATIONS") or {}).values()
            if collation.upper() != "SPARK.UTF8_BINARY"
        },
    )


def _field(member: Any) -> t.Field:
    noted, data_type = member.get("metadata") or {}, _type(member["type"])
    char = (
        _CHAR.fullmatch(str(noted.get(DECLARED_TYPE, member["type"])))
        if data_type == t.STRING
        else None
    )
    nullable, width = member.get("nullable", True), int(char[1]) if char else None
    return t.Field(member["name"], data_type, nullable, noted.get("comment"), width)


def _type(document: Any) -> t.DataType:
    match document:
        case {"type": "struct", "fields": members}:
            return t.StructType(tuple(map(_field, members)))
        case {"type": "array", "elementType": element}:
            return t.ArrayType(_type(element))
        case {"type": "map", "keyType": key, "valueType": value}:
            return t.MapType(_type(key), _type(value))
        case str() if document in _PRIMITIVES:
            return _PRIMITIVES[document]
        case str() if decimal := _DECIMAL.fullmatch(document):
            return t.DecimalType(int(decimal[1]), int(decimal[2]))
        case str() if _BOUNDED_STRING.fullmatch(document):
            return t.STRING
    raise UnsupportedFeature(f"has a column of type {document}, which is not supported.")


def _stored_parts(document: Any, mapped: bool) -> tuple[StoredField, ...]:
    match document:
        case {"type": "struct", "fields": members}:
            return tuple(_stored_field(member, mapped) for member in members)
        case {"type": "array", "elementType": element}:
            return (StoredField("element", None, _stored_parts(element, mapped)),)
        case {"type": "map", "keyType": key, "valueType": value}:
            return (
                StoredField("key", None, _stored_parts(key, mapped)),
                StoredField("value", None, _stored_parts(value, mapped)),
            )
    return ()


def _stored_field(member: Any, mapped: bool) -> StoredField:
    metadata = (member.get("metadata") or {}) if mapped else {}
    return StoredField(
        metadata.get(PHYSICAL_NAME, member["name"]),
        metadata.get(COLUMN_ID),
        _stored_parts(member["type"], mapped),
    )


def plain_layout(schema: t.Schema, partition_columns: Sequence[str] = ()) -> PhysicalLayout:
    """The layout of a table without column mapping. Refuses what Delta cannot store."""
    document = schema_document(schema)
    types = {column.name.lower(): column.type for column in schema}
    for name in partition_columns:
        kind = types.get(name.lower())
        if kind is None:
            raise DefinitionError(f'The partition column "{name}" is not a column of the table.')
        if kind in _UNPARTITIONABLE or not isinstance(kind, t.Primitive | t.DecimalType):
            raise DefinitionError(f'A table cannot be partitioned by "{name}", of type {kind}.')
    if len({name.lower() for name in partition_columns}) < len(partition_columns):
        raise DefinitionError("PARTITIONED BY names a column twice.")
    if schema and len(partition_columns) == len(schema):
        raise DefinitionError("A table needs a column that is not a partition column.")
    return read_layout(document, partition_columns, "none")


def schema_document(schema: t.Schema) -> dict[str, Any]:
    seen: set[str] = set()
    for column in schema:
        if column.name.lower() in seen:
            raise DefinitionError(
                f'Two columns are called "{column.name}", if letter case is ignored.\n'
                "Rename one with AS."
            )
        seen.add(column.name.lower())
    return {"type": "struct", "fields": [_field_document(column) for column in schema]}


def _field_document(column: t.Field) -> dict[str, Any]:
    is_char = column.width and column.type == t.STRING
    noted = {"comment": column.comment, DECLARED_TYPE: is_char and f"char({column.width})"}
    return {
        "name": column.name,
        "type": _type_document(column.type, column.name),
        "nullable": column.nullable,
        "metadata": {key: value for key, value in noted.items() if value},
    }


def _type_document(data_type: t.DataType, column: str) -> Any:
    match data_type:
        case t.StructType(fields) if fields:
            # A NULL struct has NULL fields, which strict readers refuse unless they are nullable.
            return schema_document(tuple(t.Field(f.name, f.type, True, f.comment) for f in fields))
        case t.ArrayType(element):
            inner = _type_document(element, column)
            return {"type": "array", "elementType": inner, "containsNull": True}
        case t.MapType(key, value):
            return {
                "type": "map",
                "keyType": _type_document(key, column),
                "valueType": _type_document(value, column),
                "valueContainsNull": True,
            }
        case t.DecimalType():
            return str(data_type)
        case t.Primitive() if data_type in _NAMES:
            return _NAMES[data_type]
    is_text = isinstance(data_type, t.CollatedString)
    advice = "Cast it to STRING, and use COLLATE where it is read." if is_text else None
    raise DefinitionError(
        f'A Delta table cannot store "{column}", of type {data_type}.\n'
        + (advice or "Cast it to a number or a string.")
    )
