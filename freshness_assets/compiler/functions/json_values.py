"""Whole values from and to JSON text."""

import json
from collections.abc import Mapping
from dataclasses import replace

from freshness_assets.compiler.functions import json_paths, maps
from freshness_assets.compiler.functions.elements import entries, fields
from freshness_assets.compiler.functions.formats import OPTIONS, FormatSpec, written_type
from freshness_assets.compiler.functions.json_paths import PIECES
from freshness_assets.compiler.functions.structs import struct_of
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast, try_cast
from freshness_assets.compiler.scalars.expressions import build, derived, each, fail, share
from freshness_assets.compiler.scalars.fallbacks import Fallback
from freshness_assets.compiler.scalars.kinds import (
    DATETIMES,
    has_long_decimals,
    is_atomic,
    is_exact,
)
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import FunctionContext, function
from freshness_assets.compiler.scalars.signatures import kind, known
from freshness_assets.definitions import types as t
from freshness_assets.duck.json_keys import repeats_keys_within
from freshness_assets.duck.text import sql
from freshness_assets.duck.variant_tags import ALWAYS_TAGGED, tagged
from freshness_assets.problems import DefinitionError

_NESTED = kind("a STRUCT, ARRAY, MAP or VARIANT", lambda k: not is_atomic(k) or k == t.VARIANT)
_QUOTED_DOUBLE = '"(?:NaN|[-+]?Infinity|[-+]INF)"'
_SETTLED = Fallback("json_repeats", "without_repeated_fields", (t.STRING,) * 3, t.STRING)
FOR_VARIANT = "for a variant"
"""Set among a format's options to write the JSON of a VARIANT, in which dates keep their types."""
_MASKED = "masked numbers"
"""Set among a format's options while the JSON at hand has its long numbers masked."""


@function("from_json", t.STRING, known(t.STRING), OPTIONS)
def _from_json(
    text: Scalar,
    schema: str | None,
    options: Mapping[str, str] | None = None,
    *,
    context: FunctionContext,
) -> Scalar:
    target, style = written_type(schema), FormatSpec.of("from_json", options, context, "mode")
    if is_atomic(target) and target != t.VARIANT:
        raise DefinitionError("from_json makes a struct, an array or a map.")
    return share(lambda shared: from_text(shared, target, style, "from_json"), text)


@function("to_json", _NESTED, OPTIONS)
def _to_json(
    value: Scalar, options: Mapping[str, str] | None = None, *, context: FunctionContext
) -> Scalar:
    return written(value, FormatSpec.of("to_json", options, context, "ignoreNullFields"))


def written(value: Scalar, style: FormatSpec) -> Scalar:
    """The value as JSON text, or NULL."""
    if not is_atomic(value.type):
        return share(lambda shared: _written_nested(shared, style), value)
    if FOR_VARIANT in style.options and value.type in ALWAYS_TAGGED:
        return share(lambda v: derived(sql("({})", tagged(v.sql)), t.STRING, [v]), value)
    if FOR_VARIANT in style.options and value.type == t.VARIANT:
        return build(t.STRING, "CAST({} AS VARCHAR)", value)
    if FOR_VARIANT in style.options and value.type == t.STRING:
        return build(t.STRING, "CAST({} AS VARCHAR)", cast(value, t.VARIANT))
    if value.type == t.BINARY:
        return build(t.STRING, "'\"' || to_base64({}) || '\"'", value)
    if value.type == t.VARIANT:
        return cast(value, t.STRING)
    text = style.write(value)
    if value.type in t.FLOATING:
        return build(t.STRING, "regexp_replace({}, '^(NaN|-?Infinity)$', '\"\\1\"')", text)
    return text if is_exact(value.type) or value.type == t.BOOLEAN else _quoted(text)


def _quoted(text: Scalar) -> Scalar:
    return build(t.STRING, "CAST(to_json({}) AS VARCHAR)", text)


def _written_nested(value: Scalar, style: FormatSpec) -> Scalar:
    def or_null(member: Scalar) -> Scalar:
        return build(t.STRING, "coalesce({}, 'null')", written(member, style))

    def entry(pair: Scalar) -> Scalar:
        key, member = fields(pair)
        if not is_atomic(key.type):
            raise DefinitionError("A map whose keys are nested cannot be written as JSON.")
        return build(t.STRING, "{} || ':' || {}", _quoted(cast(key, t.STRING)), or_null(member))

    if isinstance(value.type, t.StructType):
        skips = style.options.get("ignoreNullFields", "true").lower() == "true"
        names = (json.dumps(field.name, ensure_ascii=False) + ":" for field in value.type.fields)
        members = [
            build(t.STRING, "{} || {}", name, written(field, style) if skips else or_null(field))
            for name, field in zip(names, fields(value), strict=True)
        ]
        inside = build(t.STRING, "concat_ws(',', {})", members)
    else:
        is_map = isinstance(value.type, t.MapType)
        texts = each(entries(value), entry) if is_map else each(value, or_null)
        inside = build(t.STRING, "list_aggr({}, 'string_agg', ',')", texts)
    opening, closing = "[]" if isinstance(value.type, t.ArrayType) else "{}"
    template = "CASE WHEN {} IS NOT NULL THEN concat({}, {}, {}) END"
    return build(t.STRING, template, value, opening, inside, closing)


def from_text(text: Scalar, target: t.DataType, style: FormatSpec, caller: str) -> Scalar:
    """Spark makes a struct of NULLs of a text that is no object, and an array of a lone object."""
    piece = json_paths.document(text, named_numbers=True)
    if _needs_digits(target):
        piece = json_paths.with_masked_numbers(piece)
        style = replace(style, options={**style.options, _MASKED: "true"})
    piece = build(t.VARIANT, "json({})", piece)
    if isinstance(target, t.ArrayType) and isinstance(target.element, t.StructType):
        template = "CASE WHEN starts_with({0}, '{{') THEN to_json([{0}]) ELSE {0} END"
        piece = build(t.VARIANT, template, piece)
    value = _read(_without_repeated_fields(piece, target, style), target, style)
    if style.fails_fast:
        failure = fail(f"{caller} cannot read this as its schema: ", text)
        complete = _is_complete(piece, target, style)
        template = "CASE WHEN trim({}) = '' OR {} IS NULL THEN NULL WHEN {} THEN {} ELSE {} END"
        return build(target, template, text, text, complete, value, failure)
    if not isinstance(target, t.StructType):
        return value
    empty = struct_of(
        [f.name for f in target.fields], [constant(None, f.type) for f in target.fields]
    )
    return build(target, "CASE WHEN trim({}) <> '' THEN coalesce({}, {}) END", text, value, empty)


def _needs_digits(target: t.DataType) -> bool:
    """Whether it can hold a number more exactly than the DOUBLE that DuckDB would read."""
    return has_long_decimals(target) or t.VARIANT in t.nested_types(target)


def _read(piece: Scalar, target: t.DataType, style: FormatSpec) -> Scalar:
    """NULL if the piece is of another kind. One such element makes its whole array NULL."""

    def collection(shared: Scalar) -> Scalar:
        if isinstance(target, t.ArrayType):
            opening, inner, members = "[", target.element, _members(shared, target)
        else:
            assert isinstance(target, t.MapType)
            opening, inner, members = "{", target.value, _members(shared, target)
        values = each(members, lambda member: _read(member, inner, style))
        result = share(lambda found: _unless_lost(members, found), values)
        if isinstance(target, t.MapType):
            if target.key != t.STRING:
                raise DefinitionError("The keys of a map in JSON are strings.")
            keys = build(t.ArrayType(t.STRING), "json_keys({})", shared)
            result = maps.from_arrays(keys, result)
        return build(target, "CASE WHEN starts_with({}, {}) THEN {} END", shared, opening, result)

    def struct(shared: Scalar) -> Scalar:
        assert isinstance(target, t.StructType)

        def built(members: Scalar) -> Scalar:
            values = [
                _read(build(t.VARIANT, "{}[{}]", members, n), field.type, style)
                for n, field in enumerate(target.fields, 1)
            ]
            return struct_of([field.name for field in target.fields], values)

        result = share(built, _field_values(shared, target))
        return build(target, "CASE WHEN starts_with({}, '{{') THEN {} END", shared, result)

    if is_atomic(target):
        piece = json_paths.unmasked_piece(piece) if _MASKED in style.options else piece
        return share(lambda shared: _read_atom(shared, target, style), piece)
    return share(struct if isinstance(target, t.StructType) else collection, piece)


def _field_values(piece: Scalar, target: t.StructType) -> Scalar:
    names = (field.name.replace("~", "~0").replace("/", "~1") for field in target.fields)
    return build(PIECES, "json_extract({}, [{}])", piece, [constant("/" + n) for n in names])


def _without_repeated_fields(document: Scalar, target: t.DataType, style: FormatSpec) -> Scalar:
    """Of a repeated key, Spark keeps the last value that is null or can be read.

    It is settled once for the document: a test in each struct makes the SQL slow to plan.
    """
    if not any(isinstance(part, t.StructType) for part in t.nested_types(target)):
        return document
    atoms = list(dict.fromkeys(filter(is_atomic, t.nested_types(target))))

    def shape(data_type: t.DataType) -> object:
        match data_type:
            case t.StructType(fields):
                return {field.name: shape(field.type) for field in fields}
            case t.ArrayType(element):
                return ["array", shape(element)]
            case t.MapType(_, held):
                return ["map", shape(held)]
        return atoms.index(data_type)

    def fits(member: Scalar, atom: t.DataType) -> Scalar:
        if atom in (t.STRING, t.VARIANT):
            return constant(True)
        return build(t.BOOLEAN, "{} IS NOT NULL", _read(member, atom, style))

    def verdicts(member: Scalar) -> Scalar:
        return build(t.VARIANT, "json_array({})", [member, *(fits(member, a) for a in atoms)])

    def settled(shared: Scalar) -> Scalar:
        members = build(PIECES, "json_extract({}, '$..*')", shared)
        judged = build(t.STRING, "CAST(to_json({}) AS VARCHAR)", each(members, verdicts))
        text = build(t.STRING, "CAST({} AS VARCHAR)", shared)
        kept = _SETTLED(text, constant(json.dumps(shape(target))), judged)
        template = "CASE WHEN {} THEN CAST({} AS JSON) ELSE {} END"
        return build(t.VARIANT, template, repeats_keys_within(shared.sql), kept, shared)

    return share(settled, document)


def _members(piece: Scalar, target: t.DataType) -> Scalar:
    path = "$[*]" if isinstance(target, t.ArrayType) else "$.*"
    return build(PIECES, "json_extract({}, {})", piece, path)


def _unless_lost(members: Scalar, values: Scalar) -> Scalar:
    present = "len(list_filter({}, lambda e: CAST(e AS VARCHAR) <> 'null'))"
    template = "CASE WHEN list_count({0}) >= {1} THEN {0} END"
    return build(values.type, template, values, build(t.BIGINT, present, members))


def _is_complete(piece: Scalar, target: t.DataType, style: FormatSpec) -> Scalar:
    """Whether every value in the piece that the schema asks for can be read."""

    def is_fine(member: Scalar, wanted: t.DataType) -> Scalar:
        template = "coalesce(CAST({} AS VARCHAR), 'null') = 'null' OR {}"
        return build(t.BOOLEAN, template, member, _is_complete(member, wanted, style))

    def are_fine(members: Scalar, wanted: t.DataType) -> Scalar:
        flags = each(members, lambda member: is_fine(member, wanted))
        return build(t.BOOLEAN, "NOT list_contains({}, FALSE)", flags)

    parts = [build(t.BOOLEAN, "{} IS NOT NULL", _read(piece, target, style))]
    if isinstance(target, t.StructType):
        for field in target.fields:
            parts.append(are_fine(json_paths.all_at_key(piece, constant(field.name)), field.type))
    elif isinstance(target, t.ArrayType | t.MapType):
        inner = target.element if isinstance(target, t.ArrayType) else target.value
        parts.append(are_fine(_members(piece, target), inner))
    return build(t.BOOLEAN, "list_bool_and([{}])", parts)


def _read_atom(piece: Scalar, target: t.DataType, style: FormatSpec) -> Scalar:
    raw = build(t.STRING, "CAST({} AS VARCHAR)", piece)
    text = build(t.STRING, "json_extract_string({}, '$')", piece)
    string = build(t.STRING, "CASE WHEN starts_with({}, '\"') THEN {} END", raw, text)
    if target == t.VARIANT:
        return json_paths.escaped_piece(piece)
    if target == t.STRING:
        return json_paths.as_text(piece)
    if target == t.BOOLEAN:
        return build(target, "CASE {} WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END", raw)
    if target in t.INTEGRAL:
        return try_cast(raw, target)
    if target in t.FLOATING:
        template = "CASE WHEN regexp_full_match({0}, {1}) THEN trim({0}, '\"') ELSE {0} END"
        return try_cast(build(t.STRING, template, raw, _QUOTED_DOUBLE), target)
    if isinstance(target, t.DecimalType):
        return try_cast(
            build(
                t.STRING, "replace({}, ',', '')", build(t.STRING, "coalesce({}, {})", string, raw)
            ),
            target,
        )
    if target == t.BINARY:
        return build(target, "TRY(from_base64({}))", string)
    if target not in DATETIMES and not isinstance(target, t.IntervalType | t.TimeType):
        raise DefinitionError(f"from_json cannot read {str(target).upper()}.")
    value = style.read(string, target)
    if target == t.DATE:
        days = "CASE WHEN regexp_full_match({0}, '-?[0-9]{{1,3}}') THEN CAST({0} AS INTEGER) END"
        return build(
            target, "coalesce({}, DATE '1970-01-01' + {})", value, build(t.INT, days, string)
        )
    if target != t.TIMESTAMP:
        return value
    return build(target, "coalesce({}, {})", value, try_cast(try_cast(raw, t.BIGINT), target))
