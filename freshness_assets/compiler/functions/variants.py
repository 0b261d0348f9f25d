"""VARIANT values, which are held as JSON with sorted keys, and with tags for the other types."""

from contextlib import suppress

from freshness_assets.compiler.functions import json_paths, json_values, maps
from freshness_assets.compiler.functions.formats import FormatSpec, written_type
from freshness_assets.compiler.functions.structs import struct_of
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast, try_cast, with_plain_variants
from freshness_assets.compiler.scalars.expressions import (
    build,
    converted,
    derived,
    each,
    fail,
    share,
)
from freshness_assets.compiler.scalars.kinds import is_atomic, is_numeric
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import FunctionContext, define, function
from freshness_assets.compiler.scalars.signatures import ANY, known, optional
from freshness_assets.compiler.tree import PathStep
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import joined, literal, sql
from freshness_assets.duck.variant_tags import HEADERS, tag_start, untagged
from freshness_assets.problems import DefinitionError

_TYPE = optional(known(t.STRING))
_STYLE = {"ignoreNullFields": "false", json_values.FOR_VARIANT: "true"}
HELD = "<variant>"
"""The function that takes back the JSON in which a variable holds a VARIANT, with its tags."""

define(HELD, [t.STRING], t.VARIANT, "{}", convert=True)
define("is_variant_null", [t.VARIANT], t.BOOLEAN, "coalesce(CAST({} AS VARCHAR) = 'null', FALSE)")


@function("try_parse_json", t.STRING)
def _try_parse_json(text: Scalar) -> Scalar:
    """Spark drops a decimal's trailing zeros, and DuckDB would keep one."""
    pattern = rf"({json_paths.STRING_PATTERN})|(\d)\.0+\b|(\d\.\d*[1-9])0+\b"
    trimmed = build(t.STRING, "regexp_replace({}, {}, '\\1\\3\\4', 'g')", text, pattern)

    def read(given: Scalar) -> Scalar:
        readings = json_paths.strict_document(given), json_paths.leading_document(given)
        return json_paths.escaped_piece(build(t.VARIANT, "coalesce({})", readings))

    return share(_unless_keys_repeat, _normalized(share(read, trimmed)))


def _unless_keys_repeat(piece: Scalar) -> Scalar:
    """NULL if an object in it has a key twice. DuckDB's own VARIANT then has a colon less."""
    template = (
        "CASE WHEN len(string_split({0}, ':')) > len(string_split("
        "TRY(CAST(CAST({0} AS VARIANT) AS JSON)), ':')) THEN NULL ELSE {0} END"
    )
    return build(t.VARIANT, template, piece)


def _normalized(piece: Scalar) -> Scalar:
    return json_paths.with_exact_numbers(
        lambda json: converted(t.VARIANT, "json_normalize({})", json),
        piece,
    )


@function("parse_json", t.STRING)
def _parse_json(text: Scalar) -> Scalar:
    def parsed(shared: Scalar) -> Scalar:
        failure = fail("parse_json is given a text that is not JSON, or repeats a key: ", shared)
        template = "CASE WHEN {} IS NOT NULL THEN coalesce({}, {}) END"
        return build(t.VARIANT, template, shared, _try_parse_json(shared), failure)

    return share(parsed, text)


@function("variant_get", t.VARIANT, t.STRING, _TYPE)
def _variant_get(value: Scalar, path: Scalar, target: str = "variant") -> Scalar:
    return from_variant(_at(value, path), written_type(target), lenient=False)


@function("try_variant_get", t.VARIANT, t.STRING, _TYPE)
def _try_variant_get(value: Scalar, path: Scalar, target: str = "variant") -> Scalar:
    return from_variant(_at(value, path), written_type(target), lenient=True)


@function("to_variant_object", ANY)
def to_variant(value: Scalar) -> Scalar:
    text = json_values.written(value, FormatSpec(_STYLE, FunctionContext()))
    return _normalized(json_paths.strict_document(text))


def from_variant(value: Scalar, target: t.DataType, lenient: bool) -> Scalar:
    """CAST, or TRY_CAST if `lenient`. JSON's null is NULL in any other type."""
    if target == t.VARIANT:
        return value

    def checked(piece: Scalar) -> Scalar:
        result = _atom(piece, target) if is_atomic(target) else _nested(piece, target, lenient)
        if lenient:
            return result
        failure = fail(
            "The VARIANT ", cast(piece, t.STRING), f" cannot be cast to {str(target).upper()}."
        )
        template = "CASE WHEN CAST({} AS VARCHAR) <> 'null' THEN coalesce({}, {}) END"
        return build(target, template, piece, result, failure)

    return share(checked, value)


def members_at(variant: Scalar, path: str) -> Scalar:
    """The variants that a path with a wildcard finds."""
    return json_paths.with_exact_numbers(
        lambda json: build(json_paths.PIECES, "json_extract({}, {})", json, path), variant
    )


def _at(value: Scalar, path: Scalar) -> Scalar:
    if path.constant is None or path.constant.value is None:
        return json_paths.with_exact_numbers(lambda v: json_paths.at_computed_path(v, path), value)
    steps = json_paths.parse_path(str(path.constant.value))
    if steps is None or PathStep(None) in steps:
        raise DefinitionError(f"{path.constant.value} is not a path such as $.a.b[0].")
    return json_paths.extract(value, steps)


def _atom(piece: Scalar, target: t.DataType) -> Scalar:
    """A tagged value is cast from its own type. It is NULL if there is no such cast."""
    branches = []
    for source in HEADERS:
        value = constant(None, target)
        with suppress(DefinitionError):
            value = try_cast(derived(untagged(piece.sql, source), source, [piece]), target)
        branches.append(
            sql(
                "WHEN starts_with({}, {}) THEN {}", piece.sql, literal(tag_start(source)), value.sql
            )
        )
    other = share(lambda json: _json_atom(json, target), with_plain_variants(piece))
    return derived(sql("(CASE {} ELSE {} END)", joined(branches, " "), other.sql), target, [piece])


def _json_atom(piece: Scalar, target: t.DataType) -> Scalar:
    def unquoted(json: Scalar) -> Scalar:
        return build(t.STRING, "json_extract_string({}, '$')", json)

    text = build(
        t.STRING,
        "CASE WHEN starts_with({}, '\"') THEN {} ELSE {} END",
        *(piece, unquoted(piece), json_paths.with_exact_numbers(unquoted, piece)),
    )
    if target == t.STRING:
        return text
    sources: dict[str, t.DataType] = {}
    if is_numeric(target) or target in (t.BOOLEAN, t.TIMESTAMP):
        fraction: t.DataType = t.STRING if isinstance(target, t.DecimalType) else t.DOUBLE
        fraction = t.DecimalType(38, 18) if target == t.BIGINT else fraction
        sources = {"BIGINT": t.BIGINT, "UBIGINT": t.DecimalType(20, 0), "DOUBLE": fraction}
    if is_numeric(target) or target == t.BOOLEAN:
        sources["BOOLEAN"] = t.BOOLEAN
    result = constant(None, target)
    for kind, source in {**sources, "VARCHAR": t.STRING}.items():
        value = try_cast(build(source, "TRY_CAST({} AS {})", text, source), target)
        template = "CASE WHEN json_type({}) = {} THEN {} ELSE {} END"
        result = build(target, template, piece, kind, value, result)
    return result


def _nested(piece: Scalar, target: t.DataType, lenient: bool) -> Scalar:
    def members(path: str, inner: t.DataType) -> Scalar:
        found = members_at(piece, path)
        return each(found, lambda member: from_variant(member, inner, lenient))

    match target:
        case t.ArrayType(element):
            kind, result = "ARRAY", members("$[*]", element)
        case t.MapType(_, value):
            keys = build(t.ArrayType(t.STRING), "json_keys({})", piece)
            kind, result = "OBJECT", cast(maps.from_arrays(keys, members("$.*", value)), target)
        case t.StructType(fields):
            found = [json_paths.extract(piece, [PathStep(field.name)]) for field in fields]
            values = [from_variant(v, f.type, lenient) for v, f in zip(found, fields, strict=True)]
            kind, result = "OBJECT", struct_of([field.name for field in fields], values)
    return build(target, "CASE WHEN json_type({}) = {} THEN {} END", piece, kind, result)
