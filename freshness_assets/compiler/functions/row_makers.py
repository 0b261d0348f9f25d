"""Generators: `explode` and its like."""

from freshness_assets.compiler.functions import json_paths
from freshness_assets.compiler.functions.elements import (
    each_indexed,
    element_type,
    entries,
    fields,
    listed,
)
from freshness_assets.compiler.functions.structs import struct_of
from freshness_assets.compiler.functions.variants import members_at
from freshness_assets.compiler.generators import generator
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import common_type_of_kind
from freshness_assets.compiler.scalars.expressions import build, each, share
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.signatures import ANY, ARRAY, kind, known, many
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import sql
from freshness_assets.problems import DefinitionError

_COLLECTION = kind("an ARRAY or a MAP", lambda given: isinstance(given, t.ArrayType | t.MapType))
_TEXT = kind("STRING", lambda given: given == t.STRING)


@generator("explode explode_outer", _COLLECTION)
def _explode(collection: Scalar) -> Scalar:
    if isinstance(collection.type, t.MapType):
        return entries(collection)
    return each(collection, lambda value: struct_of(["col"], [value]))


@generator("posexplode posexplode_outer", _COLLECTION)
def _posexplode(collection: Scalar) -> Scalar:
    is_map = isinstance(collection.type, t.MapType)

    def row(value: Scalar, position: Scalar) -> Scalar:
        if is_map:
            return struct_of(["pos", "key", "value"], [position, *fields(value)])
        return struct_of(["pos", "col"], [position, value])

    return each_indexed(entries(collection) if is_map else collection, row, sql("exploded"))


@generator("inline inline_outer", ARRAY)
def _inline(array: Scalar) -> Scalar:
    if not isinstance(element_type(array), t.StructType):
        raise DefinitionError(f"inline takes an array of structs, not {str(array.type).upper()}.")
    return array


@generator("stack", known(t.INT), ANY, many(ANY))
def _stack(count: int | None, *values: Scalar) -> Scalar:
    if not count or not 0 < count <= 10_000:
        raise DefinitionError("stack makes between 1 and 10,000 rows.")
    width = -(-len(values) // count)
    cells = [*values, *[constant(None)] * (width * count - len(values))]
    types = [common_type_of_kind([cell.type for cell in cells[n::width]]) for n in range(width)]
    names = [f"col{n}" for n in range(width)]
    rows = [
        struct_of(names, list(map(cast, cells[start : start + width], types)))
        for start in range(0, len(cells), width)
    ]
    return listed(rows, rows[0].type)


@generator("json_tuple", t.STRING, _TEXT, many(_TEXT))
def _json_tuple(text: Scalar, *keys: Scalar) -> Scalar:
    def row(document: Scalar) -> Scalar:
        values = [json_paths.as_text(json_paths.at_last_key(document, key)) for key in keys]
        return struct_of([f"c{n}" for n in range(len(keys))], values)

    made = share(row, json_paths.loose_document(text))
    return listed([made], made.type)


@generator("variant_explode variant_explode_outer", t.VARIANT)
def _variant_explode(value: Scalar) -> Scalar:
    row = t.StructType(
        (t.Field("pos", t.INT), t.Field("key", t.STRING), t.Field("value", t.VARIANT))
    )
    return build(
        t.ArrayType(row),
        "list_transform(list_zip(CAST(json_keys({0}) AS VARCHAR[]),"
        " CAST({1} || {2} AS JSON[])),"
        " lambda e, i: struct_pack(pos := CAST(i - 1 AS INTEGER), key := e[1], value := e[2]))",
        value,
        members_at(value, "$.*"),
        members_at(value, "$[*]"),
    )
