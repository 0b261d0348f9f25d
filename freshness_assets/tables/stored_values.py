"""How a column's values are held in a data file or a partition's name."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, literal, sql
from freshness_assets.tables.snapshot import PhysicalLayout, StoredField, parts_of
from freshness_assets.tables.variant_encoding import exact_variant

Leaf = Callable[[Sql], Sql]

# Random, so that no value of a user's can be taken for one of `verbatim_variant`.
_VERBATIM = uuid.uuid4().hex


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


def without_voids(fields: list[tuple[t.Field, StoredField]]) -> list[tuple[t.Field, StoredField]]:
    """Delta leaves VOID fields out of its files. Parquet needs one field, if there is no other."""
    return [pair for pair in fields if pair[0].type != t.VOID] or fields[:1]


def file_columns(layout: PhysicalLayout) -> list[tuple[t.Field, StoredField]]:
    """The columns that the data files hold."""
    pairs = zip(layout.schema, layout.stored, strict=True)
    return without_voids([pair for pair in pairs if pair[0].name not in layout.partition_columns])


def is_null_at(value: Sql, data_type: t.DataType, path: Sequence[str]) -> Sql:
    """Whether the part at `path` is NULL anywhere in a value, although what holds it is not."""
    if not path:
        return sql("{} IS NULL", value)
    part = next(part for part in parts_of(data_type) if part.name == path[0])
    if isinstance(data_type, t.StructType):
        member = sql("struct_extract({}, {})", value, literal(part.name))
        return sql("({} IS NOT NULL AND {})", value, is_null_at(member, part.type, path[1:]))
    items = {"element": "{}", "key": "map_keys({})", "value": "map_values({})"}[part.name]
    missing = is_null_at(sql("item"), part.type, path[1:])
    return sql("list_bool_or(list_transform({}, lambda item: {}))", sql(items, value), missing)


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
                pairs = list(zip(fields, stored.children, strict=True))
                if self.storing:
                    pairs = without_voids(pairs)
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


def verbatim_variant(encoded: Sql) -> Sql:
    """JSON that stands for a Parquet variant's very bytes, with each number's own type."""
    return sql("to_json({0} || base64(({1}).metadata || ({1}).value))", literal(_VERBATIM), encoded)


def _stored_variant(value: Sql) -> Sql:
    return sql(
        "variant_to_parquet_variant(CASE WHEN starts_with({0}, {1})"
        " THEN variant_bytes_to_variant(from_base64(substr({0} ->> '$', {2})))"
        " ELSE {3} END)",
        value,
        literal(f'"{_VERBATIM}'),
        len(_VERBATIM) + 1,
        exact_variant(value),
    )


STORING = Conversion(
    {
        t.VARIANT: _stored_variant,
        # Untyped, so that it is written as Parquet's own null type.
        t.VOID: lambda value: sql("NULL"),
    },
    storing=True,
)


def field_ids(layout: PhysicalLayout) -> Sql:
    """The FIELD_IDS option for a table that maps its columns."""
    return _ids(file_columns(layout))


def _ids(fields: Iterable[tuple[t.Field, StoredField]], own: int | None = None) -> Sql:
    members = [] if own is None else [sql("__duckdb_field_id: {}", own)]
    for field, stored in fields:
        if _has_ids(stored):
            inner = list(zip(parts_of(field.type), stored.children, strict=True))
            ids = _ids(without_voids(inner), stored.id)
            members.append(sql("{}: {}", literal(stored.name), ids))
    return sql("{{{}}}", joined(members))


def _has_ids(field: StoredField) -> bool:
    return field.id is not None or any(map(_has_ids, field.children))
