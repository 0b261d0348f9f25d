"""`schema_of_json` and `schema_of_csv`, which type one constant sample while planning."""

import csv
import json
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import reduce

from freshness_assets.compiler.functions.csv_values import separator_of
from freshness_assets.compiler.functions.formats import OPTIONS, FormatSpec
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.coercion import wider_type
from freshness_assets.compiler.scalars.constants import fold
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.scalars.literals import MAX_PRECISION, constant, fits
from freshness_assets.compiler.scalars.registry import FunctionContext, function
from freshness_assets.compiler.scalars.signatures import exactly, known
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_CELL_SHAPES: dict[t.DataType, str] = {
    t.DOUBLE: ".*",
    t.DATE: r"\d{4}-\d\d-\d\d",
    t.TimeType(): r"\d\d:\d\d:\d\d(\.\d+)?",
    t.TIMESTAMP: r"\d{4}-.*",
    t.BOOLEAN: "(?i)true|false",
}
"""The types that are tried for a cell that is no whole number, and what it must look like."""


@function("schema_of_json", known(t.STRING), OPTIONS)
def _schema_of_json(text: str | None, options: Mapping[str, str] | None = None) -> Scalar:
    flags = _flags(options, "schema_of_json", "primitivesAsString", "prefersDecimal")
    try:
        sample = json.loads(text or "", parse_float=Decimal if "prefersDecimal" in flags else float)
    except ValueError as error:
        raise DefinitionError(f"schema_of_json is not given JSON: {error}.") from None
    return constant(declared(_inferred(sample, "primitivesAsString" in flags)))


@function("schema_of_csv", known(exactly(t.STRING)), OPTIONS)
def _schema_of_csv(
    text: str | None, options: Mapping[str, str] | None = None, *, context: FunctionContext
) -> Scalar:
    if not text:
        raise DefinitionError("schema_of_csv needs a line of CSV.")
    _flags(options, "schema_of_csv", "sep", "delimiter")
    style = FormatSpec.of("schema_of_csv", options, context, "sep", "delimiter")
    [cells] = csv.reader([text], delimiter=separator_of(style), escapechar="\\")
    fields = (t.Field(f"_c{n}", _cell_type(cell, style)) for n, cell in enumerate(cells))
    return constant(declared(t.StructType(tuple(fields))))


def _flags(options: Mapping[str, str] | None, name: str, *allowed: str) -> set[str]:
    """The options that are set to true. Any that is not allowed is refused."""
    given = {option.lower(): str(value).lower() for option, value in (options or {}).items()}
    for option in given.keys() - {each.lower() for each in allowed}:
        raise DefinitionError(
            f"The option {option} of {name} is not supported.\nIt takes {', '.join(allowed)}."
        )
    return {option for option in allowed if given.get(option.lower()) == "true"}


def _cell_type(cell: str, style: FormatSpec) -> t.DataType:
    if re.fullmatch(f"[-+]?[0-9]{{1,{MAX_PRECISION}}}", cell):
        return constant(int(cell)).type
    for candidate, shape in _CELL_SHAPES.items():
        if re.fullmatch(shape, cell):
            is_read = fold(
                build(t.BOOLEAN, "{} IS NOT NULL", style.read(constant(cell), candidate))
            )
            if is_read and is_read.value:
                return candidate
    return t.STRING


def _inferred(value: object, as_strings: bool) -> t.DataType:
    match value:
        case dict():
            fields = (t.Field(key, _inferred(value[key], as_strings)) for key in sorted(value))
            return t.StructType(tuple(fields))
        case list():
            types: list[t.DataType] = [t.VOID, *(_inferred(item, as_strings) for item in value)]
            return t.ArrayType(reduce(_merged, types))
        case _ if as_strings and value is not None:
            return t.STRING
        case int() if not isinstance(value, bool) and fits(value, t.BIGINT):
            return t.BIGINT
    return constant(value).type


def _merged(left: t.DataType, right: t.DataType) -> t.DataType:
    match left, right:
        case t.StructType(ours), t.StructType(theirs):
            types: dict[str, t.DataType] = {}
            for field in (*ours, *theirs):
                types[field.name] = _merged(types.get(field.name, t.VOID), field.type)
            return t.StructType(tuple(t.Field(name, types[name]) for name in sorted(types)))
        case t.ArrayType(a), t.ArrayType(b):
            return t.ArrayType(_merged(a, b))
    return t.STRING if t.STRING in (left, right) else wider_type(left, right) or t.STRING


def declared(data_type: t.DataType) -> str:
    """A type as the schema_of functions write it."""
    match data_type:
        case t.StructType(members):
            names = [f.name if f.name.isidentifier() else quote_name(f.name) for f in members]
            pairs = zip(names, members, strict=True)
            return f"STRUCT<{', '.join(f'{name}: {declared(f.type)}' for name, f in pairs)}>"
        case t.ArrayType(element):
            return f"ARRAY<{declared(element)}>"
    return "STRING" if data_type == t.VOID else str(data_type).upper()
