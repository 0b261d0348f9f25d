"""How a column's values are put into a data file or a partition's name."""

from collections.abc import Iterable

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.tables.delta.schema import holds
from freshness_assets.tables.snapshot import Layout, StoredField, parts_of


def partition_string(value: Sql, data_type: t.DataType) -> Sql:
    """Delta's spelling of a partition value, whatever the connection's time zone."""
    if data_type == t.TIMESTAMP:
        return sql("strftime(make_timestamp(epoch_us({})), '%Y-%m-%dT%H:%M:%S.%fZ')", value)
    if data_type == t.TIMESTAMP_NTZ:
        return sql("strftime({}, '%Y-%m-%d %H:%M:%S.%f')", value)
    text = sql("CAST({} AS VARCHAR)", value)
    if data_type in t.FLOATING:
        return sql("replace(replace({}, 'inf', 'Infinity'), 'nan', 'NaN')", text)
    return text


def stored_value(value: Sql, data_type: t.DataType, stored: StoredField) -> Sql:
    """The value with its struct fields under their stored names, and variants in binary."""
    if not stored.maps_parts and not holds(data_type, t.VARIANT):
        return value
    parts = list(zip(parts_of(data_type), stored.children, strict=True))
    match data_type:
        case t.ArrayType(element):
            item = stored_value(sql("item"), element, stored.children[0])
            return sql("list_transform({}, lambda item: {})", value, item)
        case t.MapType():
            entry = _packed(sql("entry"), parts)
            return sql(
                "map_from_entries(list_transform(map_entries({}), lambda entry: {}))", value, entry
            )
        case t.StructType():
            present = _packed(value, parts)
        case _:
            present = sql("variant_to_parquet_variant(CAST({} AS VARIANT))", value)
    return sql("CASE WHEN {} IS NOT NULL THEN {} END", value, present)


def _packed(value: Sql, parts: Iterable[tuple[t.Field, StoredField]]) -> Sql:
    members = (
        sql(
            "{}: {}",
            literal(stored.name),
            stored_value(sql("({}).{}", value, identifier(part.name)), part.type, stored),
        )
        for part, stored in parts
    )
    return sql("{{{}}}", joined(members))


def field_ids(layout: Layout) -> Sql:
    """The FIELD_IDS option for a table that maps its columns."""
    return _ids(
        stored
        for column, stored in zip(layout.schema, layout.stored, strict=True)
        if column.name not in layout.partition_columns
    )


def _ids(fields: Iterable[StoredField], own: int | None = None) -> Sql:
    members = [] if own is None else [sql("__duckdb_field_id: {}", own)]
    members += (
        sql("{}: {}", literal(field.name), _ids(field.children, field.id))
        for field in fields
        if field.id is not None or field.maps_parts
    )
    return sql("{{{}}}", joined(members))
