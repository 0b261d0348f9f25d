"""Iceberg's schemas in our types."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pyiceberg import types as iceberg
from pyiceberg.table.metadata import TableMetadata

from freshness_assets.definitions import types as t
from freshness_assets.tables.errors import UnsupportedFeature
from freshness_assets.tables.snapshot import PhysicalLayout, StoredField

_PRIMITIVES: dict[type, t.DataType] = {
    iceberg.BooleanType: t.BOOLEAN,
    iceberg.IntegerType: t.INT,
    iceberg.LongType: t.BIGINT,
    iceberg.FloatType: t.FLOAT,
    iceberg.DoubleType: t.DOUBLE,
    iceberg.DateType: t.DATE,
    iceberg.TimestampType: t.TIMESTAMP_NTZ,
    iceberg.TimestamptzType: t.TIMESTAMP,
    iceberg.StringType: t.STRING,
    iceberg.UUIDType: t.STRING,
    iceberg.BinaryType: t.BINARY,
    iceberg.FixedType: t.BINARY,
    iceberg.UnknownType: t.VOID,
}


def layout_of(metadata: TableMetadata) -> PhysicalLayout:
    """Partitioning is hidden in Iceberg: every column is in the data files."""
    fields = metadata.schema().fields
    mapping = metadata.name_mapping()
    aliases = dict(_aliases(mapping.root)) if mapping else {}
    stored = tuple(_stored(field, aliases) for field in fields)
    return PhysicalLayout(tuple(map(_field, fields)), stored, by_id=True)


def _field(field: iceberg.NestedField) -> t.Field:
    if field.initial_default is not None:
        raise UnsupportedFeature(
            f'has an initial-default for "{field.name}", which is not supported.'
        )
    return t.Field(field.name, _type(field.field_type), not field.required, field.doc)


def _type(kind: iceberg.IcebergType) -> t.DataType:
    match kind:
        case iceberg.StructType():
            return t.StructType(tuple(map(_field, kind.fields)))
        case iceberg.ListType():
            return t.ArrayType(_type(kind.element_type))
        case iceberg.MapType():
            return t.MapType(_type(kind.key_type), _type(kind.value_type))
        case iceberg.DecimalType():
            return t.DecimalType(kind.precision, kind.scale)
    if type(kind) not in _PRIMITIVES:
        raise UnsupportedFeature(f"has a column of type {kind}, which is not supported.")
    return _PRIMITIVES[type(kind)]


def _stored(field: iceberg.NestedField, aliases: Mapping[int, tuple[str, ...]]) -> StoredField:
    parts: Sequence[iceberg.NestedField] = ()
    match field.field_type:
        case iceberg.StructType() as struct:
            parts = struct.fields
        case iceberg.ListType() as array:
            parts = (array.element_field,)
        case iceberg.MapType() as mapping:
            parts = (mapping.key_field, mapping.value_field)
    children = tuple(_stored(part, aliases) for part in parts)
    return StoredField(field.name, field.field_id, children, aliases.get(field.field_id, ()))


def _aliases(mapped: Sequence[Any]) -> Iterator[tuple[int, tuple[str, ...]]]:
    for field in mapped:
        yield field.field_id, tuple(field.names)
        yield from _aliases(field.fields)
