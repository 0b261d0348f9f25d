"""Structs from and to one line of CSV."""

import re
from collections.abc import Mapping

from freshness_assets.compiler.functions.elements import fields
from freshness_assets.compiler.functions.formats import OPTIONS, FormatSpec, written_type
from freshness_assets.compiler.functions.json_paths import STRING_PATTERN
from freshness_assets.compiler.functions.structs import struct_of
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import build, share
from freshness_assets.compiler.scalars.kinds import is_atomic
from freshness_assets.compiler.scalars.registry import FunctionContext, function
from freshness_assets.compiler.scalars.signatures import STRUCT, known
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_OPTIONS = ("sep", "delimiter", "nullValue")
_BLANKS = "".join(map(chr, range(1, 33)))


@function("from_csv", t.STRING, known(t.STRING), OPTIONS)
def _from_csv(
    line: Scalar,
    schema: str | None,
    options: Mapping[str, str] | None = None,
    *,
    context: FunctionContext,
) -> Scalar:
    style = FormatSpec.of("from_csv", options, context, *_OPTIONS)
    target, separator = _flat(written_type(schema), "from_csv"), separator_of(style)
    escaped = re.escape(separator)
    pattern = rf'(?s)("(?:[^"\\]|\\.)*"|[^{escaped}]*){escaped}'

    def row(cells: Scalar) -> Scalar:
        values = [_cell(cells, n, field.type, style) for n, field in enumerate(target.fields, 1)]
        struct = struct_of([field.name for field in target.fields], values)
        return build(target, "CASE WHEN {} IS NOT NULL THEN {} END", cells, struct)

    template = "regexp_extract_all({} || {}, {}, 1)"
    return share(row, build(t.ArrayType(t.STRING), template, line, separator, pattern))


@function("to_csv", STRUCT, OPTIONS)
def _to_csv(
    value: Scalar, options: Mapping[str, str] | None = None, *, context: FunctionContext
) -> Scalar:
    style = FormatSpec.of("to_csv", options, context, *_OPTIONS, "quote", "escape", "quoteAll")
    quote, escape = style.options.get("quote", '"'), style.options.get("escape", "\\")
    if len(quote) != 1 or len(escape) != 1:
        raise DefinitionError("quote and escape must each be one character.")
    always = "|^" * (style.options.get("quoteAll", "").lower() == "true")
    separator = separator_of(style)
    _flat(value.type, "to_csv")

    def cell(position: int, field: Scalar) -> Scalar:
        """Spark decides on quotes before it trims a value's end."""
        started = build(t.STRING, "ltrim({}, {})", style.write(field), _BLANKS)
        return build(
            t.STRING,
            "CASE WHEN {0} IS NULL THEN {1} WHEN regexp_matches({3}, {2})"
            " THEN {4} || regexp_replace({0}, {5}, {6}, 'g') || {4} ELSE {0} END",
            build(t.STRING, "rtrim({}, {})", started, _BLANKS),
            style.options.get("nullValue", ""),
            f"^$|[\n\r{re.escape(quote + separator)}]{always}" + "|^#" * (position == 0),
            started,
            quote,
            f"([{re.escape(quote + escape)}])",
            escape.replace("\\", "\\\\") + "\\1",
        )

    def line(struct: Scalar) -> Scalar:
        template = "CASE WHEN {} IS NOT NULL THEN nullif(concat_ws({}, {}), '') END"
        cells = [cell(position, field) for position, field in enumerate(fields(struct))]
        return build(t.STRING, template, struct, separator, cells)

    return share(line, value)


def _cell(cells: Scalar, position: int, target: t.DataType, style: FormatSpec) -> Scalar:
    text = build(
        t.STRING,
        "nullif(CASE WHEN regexp_full_match({0}, {2})"
        " THEN regexp_replace({0}[2:-2], '\\\\([\"\\\\])', '\\1', 'g')"
        " ELSE nullif({0}, '') END, {1})",
        build(t.STRING, "{}[{}]", cells, position),
        style.options.get("nullValue", ""),
        f"(?s){STRING_PATTERN}",
    )
    if target == t.BOOLEAN:
        return build(
            target, "CASE lower({}) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END", text
        )
    if target in t.INTEGRAL or isinstance(target, t.DecimalType):
        text = build(t.STRING, "CASE WHEN {0} = trim({0}) THEN {0} END", text)
    return style.read(text, target)


def separator_of(style: FormatSpec) -> str:
    separator = style.options.get("sep", style.options.get("delimiter", ",")).replace("\\t", "\t")
    if len(separator) != 1:
        raise DefinitionError("The separator must be one character.")
    return separator


def _flat(data_type: t.DataType, name: str) -> t.StructType:
    if not isinstance(data_type, t.StructType) or not all(
        is_atomic(field.type) and field.type != t.BINARY for field in data_type.fields
    ):
        raise DefinitionError(f"{name} works on a struct of strings, numbers, dates and booleans.")
    return data_type
