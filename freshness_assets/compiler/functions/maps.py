"""Maps. As in Spark, a NULL or repeated key is an error."""

from freshness_assets.compiler.functions import arrays
from freshness_assets.compiler.functions.elements import (
    comparable,
    element_type,
    entries,
    listed,
    map_type,
)
from freshness_assets.compiler.functions.regular_expressions import split
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import common_type, unify
from freshness_assets.compiler.scalars.expressions import build, each
from freshness_assets.compiler.scalars.kinds import is_collated
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import ANY, ARRAY, MAP, many, optional
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError


@function("map_entries", MAP)
def _entries(mapping: Scalar) -> Scalar:
    return entries(mapping)


@function("map", many(ANY))
def _map(*arguments: Scalar) -> Scalar:
    if len(arguments) % 2:
        raise DefinitionError("map takes pairs of a key and a value.")
    keys, values = (
        listed(unify(members), common_type(member.type for member in members))
        for members in (arguments[::2], arguments[1::2])
    )
    return from_arrays(keys, values)


@function("map_from_arrays", ARRAY, ARRAY)
def from_arrays(keys: Scalar, values: Scalar) -> Scalar:
    if is_collated(keys.type):
        raise DefinitionError("The keys of a map cannot be collated.")
    kind = t.MapType(element_type(comparable(keys, "A map's key")), element_type(values))
    return build(kind, "map({}, {})", keys, values)


@function("map_from_entries", ARRAY)
def _from_entries(array: Scalar) -> Scalar:
    entry = element_type(array)
    if not isinstance(entry, t.StructType) or len(entry.fields) != 2:
        raise DefinitionError("map_from_entries takes an array of structs with two fields.")
    kind = t.MapType(entry.fields[0].type, entry.fields[1].type)
    return build(kind, "CASE WHEN list_count({0}) = len({0}) THEN map_from_entries({0}) END", array)


@function("map_keys", MAP)
def keys_of(mapping: Scalar) -> Scalar:
    return build(t.ArrayType(map_type(mapping).key), "map_keys({})", mapping)


@function("map_values", MAP)
def values_of(mapping: Scalar) -> Scalar:
    return build(t.ArrayType(map_type(mapping).value), "map_values({})", mapping)


@function("map_contains_key", MAP, ANY)
def _contains_key(mapping: Scalar, key: Scalar) -> Scalar:
    return arrays.contains(keys_of(mapping), key)


@function("map_concat", many(MAP))
def _concat(*maps: Scalar) -> Scalar:
    if not maps:
        return cast(_map(), t.MapType(t.STRING, t.STRING))
    maps = tuple(unify(maps))
    combined = entries(maps[0])
    for other in maps[1:]:
        combined = build(combined.type, "{} || {}", combined, entries(other))
    return build(maps[0].type, "map_from_entries({})", combined)


@function("str_to_map", t.STRING, optional(t.STRING), optional(t.STRING))
def _str_to_map(
    text: Scalar, between: Scalar | None = None, within: Scalar | None = None
) -> Scalar:
    def pair(entry: Scalar) -> Scalar:
        halves = split(entry, within or constant(":"), constant(2))
        kind = t.StructType((t.Field("key", t.STRING), t.Field("value", t.STRING)))
        return build(kind, "struct_pack(key := {0}[1], value := {0}[2])", halves)

    pairs = each(split(text, between or constant(",")), pair)
    return _from_entries(pairs)
