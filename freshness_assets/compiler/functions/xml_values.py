"""Values from and to XML text, which pass through JSON, and the XPath functions."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from freshness_assets.compiler.functions import json_values, schema_inference
from freshness_assets.compiler.functions.formats import OPTIONS, FormatSpec, written_type
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import build, converted, fail, share
from freshness_assets.compiler.scalars.fallbacks import Fallback
from freshness_assets.compiler.scalars.kinds import is_numeric
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import FunctionContext, function
from freshness_assets.compiler.scalars.signatures import kind, known
from freshness_assets.compiler.xml.inference import XmlShape
from freshness_assets.compiler.xml.parsing import XmlError, XmlStyle, parse_record
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_TO_JSON = Fallback("xml", "xml_to_json", (t.STRING, t.STRING), t.STRING)
_FROM_JSON = Fallback("xml", "json_to_xml", (t.STRING, t.STRING), t.STRING)
_XPATH = Fallback("xpath", "xpath", (t.STRING, t.STRING), t.STRING)

_STRUCT = kind("a STRUCT or VARIANT", lambda k: isinstance(k, t.StructType) or k == t.VARIANT)
_NAMING = ("rowTag", "attributePrefix", "valueTag", "nullValue")
_READING = (*_NAMING, "mode", "excludeAttribute", "ignoreNamespace", "ignoreSurroundingSpaces")


@function("from_xml", t.STRING, known(t.STRING), OPTIONS)
def _from_xml(
    text: Scalar,
    schema: str | None,
    options: Mapping[str, str] | None = None,
    *,
    context: FunctionContext,
) -> Scalar:
    target, spec = written_type(schema), FormatSpec.of("from_xml", options, context, *_READING)
    if not isinstance(target, t.StructType) and target != t.VARIANT:
        raise DefinitionError("from_xml makes a struct or a VARIANT.")
    plan = [asdict(_style(spec)), _form(target), spec.fails_fast]

    def read(document: Scalar) -> Scalar:
        value = json_values.from_text(document, target, spec, "from_xml")
        if not spec.fails_fast:
            return value
        failure = fail("from_xml is given a text that is not XML: ", text)
        template = "CASE WHEN starts_with({}, '{{\"_corrupt_record\": ') THEN {} ELSE {} END"
        return build(target, template, document, failure, value)

    return share(read, _TO_JSON(text, constant(json.dumps(plan))))


@function("to_xml", _STRUCT, OPTIONS)
def _to_xml(
    value: Scalar, options: Mapping[str, str] | None = None, *, context: FunctionContext
) -> Scalar:
    if t.BINARY in t.nested_types(value.type):
        raise DefinitionError("to_xml cannot write BINARY.\nGive it base64(…) or hex(…) of that.")
    spec = FormatSpec.of("to_xml", options, context, *_NAMING, "indent")
    style = asdict(_style(spec)) | {"row_tag": spec.options.get("rowTag", "ROW")}
    plan = json.dumps([style, spec.options.get("indent", "    ")])
    with_nulls = FormatSpec({**spec.options, "ignoreNullFields": "false"}, context)
    return _FROM_JSON(json_values.written(value, with_nulls), constant(plan))


@function("schema_of_xml", known(t.STRING), OPTIONS)
def _schema_of_xml(
    text: str | None, options: Mapping[str, str] | None = None, *, context: FunctionContext
) -> Scalar:
    style = _style(FormatSpec.of("schema_of_xml", options, context, *_READING))
    shape = XmlShape(style.value_tag)
    try:
        shape.add(parse_record(text or "", style))
    except XmlError as error:
        raise DefinitionError(f"schema_of_xml is not given XML: {error}") from None
    return constant(schema_inference.declared(shape.type))


def _style(spec: FormatSpec) -> XmlStyle:
    """A text is one record whatever its root is named, so `rowTag` is left out."""
    given = spec.options
    return XmlStyle(
        None,
        given.get("attributePrefix", "_"),
        given.get("valueTag", "_VALUE"),
        given.get("excludeAttribute", "").lower() == "true",
        given.get("ignoreNamespace", "").lower() == "true",
        given.get("ignoreSurroundingSpaces", "").lower() != "false",
        given.get("nullValue"),
    )


def _form(target: t.DataType) -> Any:
    """What the kernel needs to know of a type."""
    match target:
        case t.StructType(fields):
            return ["struct", {field.name: _form(field.type) for field in fields}]
        case t.ArrayType(element):
            return ["array", _form(element)]
        case t.MapType(_, value):
            return ["map", _form(value)]
    return "number" if is_numeric(target) else str(target)


def _evaluated(text: Scalar, path: str | None, wrapper: str) -> Scalar:
    """The JSON of an XPath result, after the XPath function `wrapper`. NULL for an empty text."""
    from freshness_assets.compiler.kernels.xpath import compiled

    if not path:
        return constant(None, t.STRING)
    try:
        compiled(path)
    except ValueError:
        raise DefinitionError(f"{path} is not an XPath expression.") from None
    found = _XPATH(build(t.STRING, "nullif({}, '')", text), constant(f"{wrapper}({path})"))

    def checked(result: Scalar) -> Scalar:
        cause = build(t.STRING, "json_extract_string({}, '$.error')", result)
        failure = fail("An XPath function cannot read its XML: ", cause)
        template = "CASE WHEN starts_with({0}, '{{') THEN {1} ELSE {0} END"
        return build(t.STRING, template, result, failure)

    return share(checked, found)


@function("xpath", t.STRING, known(t.STRING))
def _xpath(text: Scalar, path: str | None) -> Scalar:
    failure = fail("xpath needs a path that finds nodes, unlike ", path or "")
    template = (
        "CASE WHEN starts_with({0}, '[') THEN {0}::JSON::VARCHAR[] WHEN {0} > '' THEN {1} END"
    )
    return build(t.ArrayType(t.STRING), template, _evaluated(text, path, ""), failure)


def _xpath_value(target: t.DataType, text: Scalar, path: str | None) -> Scalar:
    wrapper = "number" if is_numeric(target) else str(target)
    found = build(t.STRING, "json_extract_string({}, '$')", _evaluated(text, path, wrapper))
    if target not in t.INTEGRAL:
        return converted(target, "{}", found)
    # As Java turns a double into an integer: NaN is 0, and what is too large is the largest.
    bits = 63 if target == t.BIGINT else 31
    whole = converted(
        t.BIGINT,
        "CASE WHEN isnan({0}) THEN 0 WHEN {0} >= {1} THEN {1} WHEN {0} <= {2} THEN {2}"
        " ELSE trunc({0})::BIGINT END",
        *(converted(t.DOUBLE, "{}", found), 2**bits - 1, -(2**bits)),
    )
    if target == t.SMALLINT:
        whole = build(t.BIGINT, "(({} + 32768) & 65535) - 32768", whole)
    return cast(whole, target)


def _define_xpath(names: str, target: t.DataType) -> None:
    @function(names, t.STRING, known(t.STRING))
    def typed(text: Scalar, path: str | None) -> Scalar:
        return _xpath_value(target, text, path)


_define_xpath("xpath_string", t.STRING)
_define_xpath("xpath_boolean", t.BOOLEAN)
_define_xpath("xpath_short", t.SMALLINT)
_define_xpath("xpath_int", t.INT)
_define_xpath("xpath_long", t.BIGINT)
_define_xpath("xpath_float", t.FLOAT)
_define_xpath("xpath_double xpath_number", t.DOUBLE)
