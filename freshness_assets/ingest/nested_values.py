"""Converts JSON, or XML that was copied as JSON, to structs, arrays, maps and variants."""

from itertools import count

from freshness_assets.compiler.scalars.kinds import is_atomic, is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.json_keys import repeats_keys, repeats_keys_within
from freshness_assets.duck.json_numbers import MARK, marks_escaped, masked, unmasked
from freshness_assets.duck.text import Sql, any_of, identifier, joined, literal, sql
from freshness_assets.duck.variant_tags import TAG, escaped, plain, tag_start, untagged
from freshness_assets.ingest.fitting import Converted, TextRules, checked_value, from_base64
from freshness_assets.ingest.inference.headers import name_key
from freshness_assets.ingest.inference.text_forms import COMMA_OR_THOUSANDS_PATTERN, matches_pattern
from freshness_assets.ingest.inference.widening import pointer
from freshness_assets.ingest.scans import RawColumn
from freshness_assets.ingest.text_values import (
    read_any,
    read_plain,
)

_HUGE_EXPONENT = r"(^|[:,\[])\s*-?[\d.]+[eE][-+]?(30[89]|3[1-9]\d|[4-9]\d\d|[1-9]\d{3})"
_AMBIGUOUS = rf"\s*{COMMA_OR_THOUSANDS_PATTERN}\s*"
_UNMASKED_LEAF = unmasked(sql("leaf"))


def convert_document(column: RawColumn, target: t.DataType, rules: TextRules) -> Converted:
    """A nested value, or a VARIANT, from a column that holds JSON or the text of some."""
    parsed = sql("TRY_CAST({} AS JSON)", column.text)
    document, unparsed = column.document, None
    if not document or (column.type == t.STRING and not rules.value_tag):
        document = masked(parsed, spelling=True)
        unparsed = sql("{} IS NOT NULL AND {} IS NULL", column.text, parsed)
    nested = _Nested(rules, column.type == t.VARIANT).convert(sql("document"), column.type, target)
    template = "invoke(lambda document: {}, {})"
    mismatch = nested.mismatch and sql(template, nested.mismatch, document)
    return Converted(
        sql(template, nested.value, document), any_of(filter(None, [unparsed, mismatch]))
    )


def as_variant(json: Sql) -> Converted:
    """A VARIANT keeps one value of a repeated key, and no number beyond a DOUBLE's range."""
    beyond = sql("regexp_matches({}, {})", json, literal(_HUGE_EXPONENT))
    return Converted(escaped(json), any_of([repeats_keys_within(json), beyond]))


def for_each(items: Sql, item: Sql, one: Converted) -> Converted:
    """An array, given the conversion of its element `item`."""
    template = "list_transform({}, lambda {}: {})"
    return Converted(
        sql(template, items, item, one.value),
        one.mismatch and sql("list_bool_or({})", sql(template, items, item, one.mismatch)),
    )


def map_of(keys: Converted, values: Converted) -> Converted:
    """NULL, and a mismatch, if a key is lost or two have become one."""
    distinct = sql("list_unique({0}) = len({0})", keys.value)
    return Converted(
        sql("CASE WHEN {} THEN map({}, {}) END", distinct, keys.value, values.value),
        any_of(filter(None, [sql("({}) IS NOT TRUE", distinct), values.mismatch])),
    )


def _element_as(
    json: Sql, shape: t.DataType | None, target: t.DataType, value_tag: str
) -> tuple[Sql, t.DataType | None, Sql | None]:
    """An XML element in the form of its target, its shape then, and a test for what that loses."""
    if isinstance(target, t.ArrayType):
        template = (
            "CASE WHEN json_type({0}) IN ('OBJECT', 'VARCHAR') THEN to_json([{0}]) ELSE {0} END"
        )
        is_one = shape is not None and not isinstance(shape, t.ArrayType)
        return sql(template, json), t.ArrayType(shape) if shape and is_one else shape, None
    if not is_atomic(target):
        template = "CASE WHEN json_type({0}) = 'VARCHAR' THEN json_object({1}, {0}) ELSE {0} END"
        return sql(template, json, literal(value_tag)), shape, None
    if shape is not None and is_atomic(shape):
        return json, shape, None
    text = sql("json_extract({}, {})", json, literal(pointer(value_tag)))
    return sql("coalesce({}, {})", text, json), None, sql("{} IS NOT NULL", text)


class _Nested:
    """Converts masked JSON to any type. `shape` is the type seen at that place in the files."""

    def __init__(self, rules: TextRules, has_tags: bool) -> None:
        self._rules, self._has_tags = rules, has_tags
        self._numbers = count()

    def convert(self, json: Sql, shape: t.DataType | None, target: t.DataType) -> Converted:
        tag = self._rules.value_tag
        if not tag or target == t.VARIANT:
            return self._convert(json, shape, target)
        element, shape, lost = _element_as(json, shape, target, tag)
        name = sql("element{}", next(self._numbers))
        inner, template = self._convert(name, shape, target), "invoke(lambda {}: {}, {})"
        mismatch = inner.mismatch and sql(template, name, inner.mismatch, element)
        return Converted(
            sql(template, name, inner.value, element), any_of(filter(None, [lost, mismatch]))
        )

    def _convert(self, json: Sql, shape: t.DataType | None, target: t.DataType) -> Converted:
        match target:
            case t.StructType():
                return self._container(json, "OBJECT", self._struct(json, shape, target))
            case t.ArrayType(element):
                seen = shape.element if isinstance(shape, t.ArrayType) else None
                items = sql("json_extract({}, '$[*]')", json)
                return self._container(json, "ARRAY", self._each(items, seen, element))
            case t.MapType():
                return self._container(json, "OBJECT", self._map(json, target))
        if target == t.VARIANT:
            whole = sql("{}::JSON", unmasked(json))
            return Converted(whole) if self._has_tags else as_variant(whole)
        text = sql("invoke(lambda leaf: {}, json_extract_string({}, '$'))", _UNMASKED_LEAF, json)
        if self._has_tags:
            text = sql(
                "CASE WHEN starts_with({}, {}) THEN json_extract_string({}, '$') ELSE {} END",
                *(json, literal(f'"{TAG}'), plain(json), plain(text)),
            )
        if target == t.BINARY and self._has_tags:
            is_binary = sql("starts_with({}, {})", json, literal(tag_start(target)))
            template = "CASE WHEN {} THEN {} ELSE encode({}) END"
            return Converted(sql(template, is_binary, untagged(json, target), text))
        if target == t.BINARY and not self._rules.value_tag:
            return from_base64(text)
        if target in (t.STRING, t.BINARY):
            return Converted(text if target == t.STRING else sql("encode({})", text))
        cell = sql("cell")
        as_written = shape == target and target in (t.DOUBLE, t.BOOLEAN, t.BIGINT)
        if self._rules.value_tag and self._rules.options.decimal_comma is not None:
            # XML has no numbers of its own, only text.
            as_written &= target != t.DOUBLE
        if as_written:
            value = read_plain(cell, target)
        elif is_numeric(target):
            value = self._number(cell, json, target)
        else:
            value = read_any(cell, target, sql("NULL"), self._rules.options)
        leaf = checked_value(cell, value, target, self._rules, may_be_code=not as_written)
        assert leaf.mismatch
        template = "invoke(lambda cell: {}, {})"
        return Converted(sql(template, leaf.value, text), sql(template, leaf.mismatch, text))

    def _number(self, text: Sql, json: Sql, target: t.DataType) -> Sql:
        """Only `locale` can tell what the string 1,234 is. JSON's own numbers have points."""
        options = self._rules.options
        is_string = sql("regexp_matches({}, {})", json, literal(f'^"[^{MARK}]'))
        value = read_any(text, target, is_string if options.decimal_comma else sql("NULL"), options)
        if options.decimal_comma is not None:
            return value
        return sql("CASE WHEN NOT {} THEN {} END", matches_pattern(text, _AMBIGUOUS), value)

    def _container(self, json: Sql, kind: str, inner: Converted) -> Converted:
        matches = sql("json_type({}) = {}", json, literal(kind))
        return Converted(
            sql("CASE WHEN {} THEN {} END", matches, inner.value),
            sql(
                "CASE WHEN {} THEN {} ELSE json_type({}) <> 'NULL' END",
                *(matches, inner.mismatch or sql("FALSE"), json),
            ),
        )

    def _struct(self, json: Sql, shape: t.DataType | None, target: t.StructType) -> Converted:
        seen = shape.fields if isinstance(shape, t.StructType) else ()
        key = str if self._rules.options.case_sensitive else name_key
        members, mismatches, used = [], [], []
        for field in target.fields:
            alike = [f for f in seen if key(f.name) == key(field.name)]
            alike.sort(key=lambda other: other.name != field.name)
            names = [f.name for f in alike] or [field.name]
            found = [sql("json_extract({}, {})", json, literal(pointer(name))) for name in names]
            member_shape = alike[0].type if len(alike) == 1 else None
            member = self.convert(sql("coalesce({})", joined(found)), member_shape, field.type)
            members.append(sql("{} := {}", identifier(field.name), member.value))
            mismatches += [member.mismatch] if member.mismatch else []
            mismatches += [sql("list_count([{}]) > 1", joined(found))] if len(found) > 1 else []
            used += names
        if not seen or not {field.name for field in seen} <= set(used):
            mismatches.append(sql("NOT list_has_all({}, json_keys({}))", literal(used), json))
        if not self._rules.value_tag:
            mismatches.append(repeats_keys(json))
        return Converted(sql("struct_pack({})", joined(members)), any_of(mismatches))

    def _each(self, items: Sql, shape: t.DataType | None, target: t.DataType) -> Converted:
        item = sql("item{}", next(self._numbers))
        return for_each(items, item, self.convert(item, shape, target))

    def _map(self, json: Sql, target: t.MapType) -> Converted:
        members = sql("TRY_CAST({} AS MAP(VARCHAR, JSON))", json)
        name = marks_escaped(sql("to_json(name)"))
        keys = sql("list_transform(map_keys({}), lambda name: {})", members, name)
        key = self._each(keys, None, target.key)
        return map_of(key, self._each(sql("map_values({})", members), None, target.value))
