"""A file's value as the type of its column, and the test for one that does not fit."""

from dataclasses import dataclass
from itertools import count

from freshness_assets.compiler.scalars.kinds import is_atomic, is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.json_numbers import masked, unmasked
from freshness_assets.duck.text import Sql, any_of, identifier, joined, literal, sql
from freshness_assets.duck.types import cast, type_sql
from freshness_assets.ingest.inference.headers import name_key
from freshness_assets.ingest.inference.text_forms import (
    CODE_PATTERN,
    LIST_PATTERN,
    WHOLE_PATTERN,
    TextForm,
    matches_pattern,
    surely_text,
    trimmed,
)
from freshness_assets.ingest.inference.widening import may_round, pointer, widens_to
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import RawColumn
from freshness_assets.ingest.text_values import (
    is_rounded,
    plain_forms,
    read_any,
    read_plain,
    read_quickly,
)

# Leaving out the tests for these makes a wide file far quicker to plan.
_SURE_TO_FIT: dict[t.DataType, TextForm] = {
    t.INT: TextForm.INT,
    t.BIGINT: TextForm.INT | TextForm.BIGINT | TextForm.LONG,
    t.DOUBLE: plain_forms(t.DOUBLE) & ~(TextForm.LONG | TextForm.LEADING_ZERO),
    **{kind: plain_forms(kind) for kind in (t.BOOLEAN, t.DATE, t.TIMESTAMP)},
}
_NUMBERS_OR_NOT = TextForm.LEADING_ZERO | TextForm.COMMA | TextForm.THOUSANDS_OR_LIST
_UNMASKED_LEAF = unmasked(sql("leaf"))
_SAMPLE_MISLED = sql("error('A value is unlike those at the start of its file.')")


@dataclass(frozen=True)
class Converted:
    """SQL for a converted value, and a test that is true where some of the original is lost.

    `mismatch` is None where nothing can be lost.
    """

    value: Sql
    mismatch: Sql | None = None


@dataclass(frozen=True)
class TextRules:
    """How one column's text is read."""

    options: ReadOptions
    declared: bool
    """The user gave its type. Otherwise a code such as 007 is not taken for a number."""
    decimal_commas: bool
    """Whether 3,4 can be a number, and not only a list."""
    locale: Sql | None = None
    """Where it holds, 1,234 is a fraction and 01/02/2026 is in January."""


def is_regular(column: RawColumn, forms: TextForm, target: t.DataType) -> bool:
    """Whether a column needs no parsing, or all its values are in a form that is quick to read."""
    return not _is_parsed(column, target) or forms in plain_forms(target)


def convert(column: RawColumn, forms: TextForm, target: t.DataType, rules: TextRules) -> Converted:
    """Convert a column that was profiled in full, so that `forms` covers every value."""
    stored, text = column.type, column.text
    if column.native and stored and target != t.STRING and _casts_exactly(stored, target):
        return Converted(cast(column.native, target))
    if target == t.VARIANT and stored:
        return Converted(column.json)
    if not is_atomic(target) or target == t.VARIANT:
        return _from_document(column, target, rules)
    if target in (t.STRING, t.BINARY):
        return Converted(text if target == t.STRING else sql("encode({})", text))
    if column.native and stored and is_numeric(stored) and is_numeric(target):
        narrowed = sql("TRY_CAST({} AS {})", column.native, type_sql(target))
        back = sql("TRY_CAST({}::VARCHAR AS {})", narrowed, type_sql(stored))
        value = sql("CASE WHEN {} = {} THEN {} END", back, column.native, narrowed)
        return Converted(value, _lost(text, value))
    if not rules.locale and target in _SURE_TO_FIT and forms in _SURE_TO_FIT[target]:
        return Converted(sql("TRY_CAST({} AS {})", text, type_sql(target)))
    value = read_plain(text, target)
    if rules.locale or not is_regular(column, forms, target):
        value = read_any(text, target, rules.locale or sql("FALSE"), rules.options)
    may_be_code = bool(forms & _NUMBERS_OR_NOT) and not column.zero_padded
    return _checked(text, value, target, rules, may_be_code)


def convert_unseen(
    column: RawColumn, target: t.DataType, all_null: bool, rules: TextRules
) -> Converted:
    """Convert a column of which only a sample was profiled. A value unlike the sample raises."""
    text = column.text
    if all_null and not column.type:
        cases = [(surely_text(text), text)]
    elif column.zero_padded and _is_parsed(column, target):
        return convert(column, ~TextForm.NOTHING, target, rules)
    elif _is_parsed(column, target):
        cases = read_quickly(text, target)
    else:
        return convert(column, TextForm.NOTHING, target, rules)
    cases.append((sql("{} IS NOT NULL", text), _SAMPLE_MISLED))
    return Converted(sql("CASE {} END", joined((sql("WHEN {} THEN {}", *c) for c in cases), " ")))


def _casts_exactly(stored: t.DataType, target: t.DataType) -> bool:
    return widens_to(stored, target) and not may_round(stored, target)


def _is_parsed(column: RawColumn, target: t.DataType) -> bool:
    if column.native and column.type and _is_cast(column.type, target):
        return False
    return is_atomic(target) and target not in (t.STRING, t.BINARY, t.VARIANT)


def _is_cast(stored: t.DataType, target: t.DataType) -> bool:
    return widens_to(stored, target) or (is_numeric(stored) and is_numeric(target))


def _checked(
    text: Sql, value: Sql, target: t.DataType, rules: TextRules, may_be_code: bool
) -> Converted:
    """A value read from text. A fraction with too many digits is both rounded and rescued."""
    if is_numeric(target) and may_be_code and not rules.declared:
        lists = [] if rules.decimal_commas else [LIST_PATTERN, r"\d+,(\d\d?|\d{4,})"]
        no_number = matches_pattern(trimmed(text), "|".join([CODE_PATTERN, *lists]))
        value = sql("CASE WHEN NOT {} THEN {} END", no_number, value)
    if not is_numeric(target) or target in t.INTEGRAL:
        return Converted(value, _lost(text, value))
    rounded = is_rounded(text, sql("number"), target)
    unfit = sql("regexp_full_match({}, {})", trimmed(text), literal(WHOLE_PATTERN))
    if target in t.FLOATING:
        unfit = sql("({} OR isinf(number) OR number = 0)", unfit)
    kept = sql("CASE WHEN {} AND {} THEN NULL ELSE number END", rounded, unfit)
    # DROPMALFORMED would drop the whole row for the sake of its last digits.
    drops = rules.options.mode == "DROPMALFORMED" and rules.declared
    lost = sql(
        "CASE WHEN number IS NULL THEN {} <> '' ELSE {} END",
        *(trimmed(text), sql("{} AND {}", rounded, unfit) if drops else rounded),
    )
    template = "invoke(lambda number: {}, {})"
    return Converted(sql(template, kept, value), sql(template, lost, value))


def _lost(text: Sql, value: Sql) -> Sql:
    return sql("CASE WHEN {} IS NULL THEN {} <> '' END", value, trimmed(text))


def _from_document(column: RawColumn, target: t.DataType, rules: TextRules) -> Converted:
    """A nested value, or a VARIANT, from a column that holds JSON or the text of some."""
    parsed = sql("TRY_CAST({} AS JSON)", column.text)
    document, unparsed = column.document, None
    if not document or column.type == t.STRING:
        document = masked(parsed, spelling=True)
        unparsed = sql("{} IS NOT NULL AND {} IS NULL", column.text, parsed)
    nested = _Nested(rules).convert(sql("document"), column.type, target)
    template = "invoke(lambda document: {}, {})"
    mismatch = nested.mismatch and sql(template, nested.mismatch, document)
    return Converted(
        sql(template, nested.value, document), any_of(filter(None, [unparsed, mismatch]))
    )


class _Nested:
    """Converts masked JSON to any type. `shape` is the type seen at that place in the files."""

    def __init__(self, rules: TextRules) -> None:
        self._rules = rules
        self._numbers = count()

    def convert(self, json: Sql, shape: t.DataType | None, target: t.DataType) -> Converted:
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
            return Converted(sql("{}::JSON", unmasked(json)))
        text = sql("invoke(lambda leaf: {}, json_extract_string({}, '$'))", _UNMASKED_LEAF, json)
        if target in (t.STRING, t.BINARY):
            return Converted(text if target == t.STRING else sql("encode({})", text))
        cell = sql("cell")
        as_written = shape == target and target in (t.DOUBLE, t.BOOLEAN, t.BIGINT)
        if as_written:
            value = read_plain(cell, target)
        else:
            value = read_any(cell, target, sql("NULL"), self._rules.options)
        leaf = _checked(cell, value, target, self._rules, may_be_code=not as_written)
        assert leaf.mismatch
        template = "invoke(lambda cell: {}, {})"
        return Converted(sql(template, leaf.value, text), sql(template, leaf.mismatch, text))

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
        return Converted(sql("struct_pack({})", joined(members)), any_of(mismatches))

    def _each(self, items: Sql, shape: t.DataType | None, target: t.DataType) -> Converted:
        item = sql("item{}", next(self._numbers))
        one = self.convert(item, shape, target)
        template = "list_transform({}, lambda {}: {})"
        return Converted(
            sql(template, items, item, one.value),
            one.mismatch and sql("list_bool_or({})", sql(template, items, item, one.mismatch)),
        )

    def _map(self, json: Sql, target: t.MapType) -> Converted:
        members = sql("TRY_CAST({} AS MAP(VARCHAR, JSON))", json)
        keys = sql("list_transform(map_keys({}), lambda name: to_json(name))", members)
        key = self._each(keys, None, target.key)
        value = self._each(sql("map_values({})", members), None, target.value)
        distinct = sql("list_unique({0}) = len({0})", key.value)
        return Converted(
            sql("CASE WHEN {} THEN map({}, {}) END", distinct, key.value, value.value),
            any_of(filter(None, [sql("({}) IS NOT TRUE", distinct), value.mismatch])),
        )
