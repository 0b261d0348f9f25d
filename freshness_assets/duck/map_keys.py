"""Finds and removes the repeated keys of maps, which DuckDB reads from Parquet unchecked."""

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, any_of, joined, literal, sql


def has_maps(data_type: t.DataType) -> bool:
    return any(isinstance(part, t.MapType) for part in t.nested_types(data_type))


def repeats_map_keys(value: Sql, data_type: t.DataType) -> Sql:
    """Whether any map in a value has a key twice."""

    def in_any(items: Sql, item_type: t.DataType) -> list[Sql]:
        test = repeats_map_keys(sql("item"), item_type)
        template = "list_bool_or(list_transform({}, lambda item: {}))"
        return [sql(template, items, test)] if has_maps(item_type) else []

    tests = []
    match data_type:
        case t.MapType(_, held):
            own = sql("list_unique(map_keys({0})) < cardinality({0})", value)
            tests = [own, *in_any(sql("map_values({})", value), held)]
        case t.ArrayType(element):
            tests = in_any(value, element)
        case t.StructType(fields):
            tests = [
                repeats_map_keys(_member(value, f), f.type) for f in fields if has_maps(f.type)
            ]
    return sql("({})", any_of(tests))


def with_last_values(value: Sql, data_type: t.DataType) -> Sql:
    """The value with only the last entry for each key of its maps, as Parquet prescribes."""
    if not has_maps(data_type):
        return value
    match data_type:
        case t.MapType(_, held):
            return sql(
                "invoke(lambda whole: map_from_entries(list_transform(list_filter("
                "map_entries(whole), lambda entry, place:"
                " NOT list_contains(map_keys(whole)[place + 1:], entry['key'])),"
                " lambda entry: {{key: entry['key'], value: {}}})), {})",
                *(with_last_values(sql("entry['value']"), held), value),
            )
        case t.ArrayType(element):
            item = with_last_values(sql("item"), element)
            return sql("list_transform({}, lambda item: {})", value, item)
    assert isinstance(data_type, t.StructType)
    members = (
        sql("{}: {}", literal(field.name), with_last_values(_member(value, field), field.type))
        for field in data_type.fields
    )
    return sql("CASE WHEN {} IS NOT NULL THEN {{{}}} END", value, joined(members))


def _member(struct: Sql, field: t.Field) -> Sql:
    return sql("struct_extract({}, {})", struct, literal(field.name))
