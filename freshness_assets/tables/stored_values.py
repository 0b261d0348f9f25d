"""How a column's values are held in a data file or a partition's name."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, literal, sql
from freshness_assets.tables.snapshot import PhysicalLayout, StoredField, parts_of

Leaf = Callable[[Sql], Sql]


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


@dataclass(frozen=True)
class Conversion:
    """Rebuilds a value, at any depth, on its way into a file or out of one."""

    leaves: Mapping[t.DataType, Leaf]
    storing: bool

    def of(self, value: Sql, data_type: t.DataType, stored: StoredField) -> Sql:
        if not self._alters(data_type, stored):
            return value
        match data_type:
            case t.VOID:
                return self.leaves[data_type](value)
            case t.ArrayType(element):
                item = self.of(sql("item"), element, stored.children[0])
                return sql("list_transform({}, lambda item: {})", value, item)
            case t.MapType(key, held):
                return sql(
                    "map_from_entries(list_transform(map_entries({}),"
                    " lambda entry: {{key: {}, value: {}}}))",
                    value,
                    self.of(sql("struct_extract(entry, 'key')"), key, stored.children[0]),
                    self.of(sql("struct_extract(entry, 'value')"), held, stored.children[1]),
                )
            case t.StructType(fields):
                pairs = zip(fields, stored.children, strict=True)
                present = sql("{{{}}}", joined(self._member(value, *pair) for pair in pairs))
            case _:
                present = self.leaves[data_type](value)
        return sql("CASE WHEN {} IS NOT NULL THEN {} END", value, present)

    def _member(self, struct: Sql, field: t.Field, stored: StoredField) -> Sql:
        old, new = (field.name, stored.name) if self.storing else (stored.name, field.name)
        value = sql("struct_extract({}, {})", struct, literal(old))
        return sql("{}: {}", literal(new), self.of(value, field.type, stored))

    def _alters(self, data_type: t.DataType, stored: StoredField) -> bool:
        pairs = zip(parts_of(data_type), stored.children, strict=True)
        named = isinstance(data_type, t.StructType)
        return data_type in self.leaves or any(
            (named and part.name != child.name) or self._alters(part.type, child)
            for part, child in pairs
        )


STORING = Conversion(
    {
        t.VARIANT: lambda value: sql("variant_to_parquet_variant(CAST({} AS VARIANT))", value),
        # Untyped, so that it is written as Parquet's own null type.
        t.VOID: lambda value: sql("NULL"),
    },
    storing=True,
)


def field_ids(layout: PhysicalLayout) -> Sql:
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
        if _has_ids(field)
    )
    return sql("{{{}}}", joined(members))


def _has_ids(field: StoredField) -> bool:
    return field.id is not None or any(map(_has_ids, field.children))
