"""A file's value as the type of its column, and the test for one that does not fit."""

from dataclasses import replace

from freshness_assets.compiler.functions.variants import to_variant
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.kinds import DATETIMES, is_atomic, is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.json_numbers import masked
from freshness_assets.duck.text import Sql, any_of, identifier, joined, sql
from freshness_assets.duck.types import cast, type_sql
from freshness_assets.duck.variant_tags import ALWAYS_TAGGED, escaped
from freshness_assets.ingest.fitting import (
    Converted,
    TextRules,
    checked_value,
    from_base64,
    is_lost,
)
from freshness_assets.ingest.inference.headers import name_key
from freshness_assets.ingest.inference.text_forms import (
    TextForm,
    surely_text,
)
from freshness_assets.ingest.inference.widening import may_round, widens_to
from freshness_assets.ingest.nested_values import as_variant, convert_document, for_each, map_of
from freshness_assets.ingest.scans import RawColumn
from freshness_assets.ingest.text_values import (
    cast_plain,
    from_wall_clock,
    plain_forms,
    read_any,
    read_plain,
    read_quickly,
)
from freshness_assets.tables.variant_encoding import variant_json

# Leaving out the tests for these makes a wide file far quicker to plan.
_SURE_TO_FIT: dict[t.DataType, TextForm] = {
    t.INT: TextForm.INT,
    t.BIGINT: TextForm.INT | TextForm.BIGINT | TextForm.LONG,
    t.DOUBLE: plain_forms(t.DOUBLE) & ~(TextForm.LONG | TextForm.LEADING_ZERO),
    **{kind: plain_forms(kind) for kind in (t.BOOLEAN, t.DATE, t.TIMESTAMP)},
}
_NUMBERS_OR_NOT = TextForm.LEADING_ZERO | TextForm.COMMA | TextForm.THOUSANDS_OR_LIST
_SAMPLE_MISLED = sql("error('A value is unlike those at the start of its file.')")


def is_regular(column: RawColumn, forms: TextForm, target: t.DataType) -> bool:
    """Whether a column needs no parsing, or all its values are in a form that is quick to read."""
    return not _is_parsed(column, target) or forms in plain_forms(target)


def convert(column: RawColumn, forms: TextForm, target: t.DataType, rules: TextRules) -> Converted:
    """Convert a column that was profiled in full, so that `forms` covers every value."""
    stored, text = column.type, column.text
    if column.native and stored and target != t.STRING and _casts_exactly(stored, target):
        return Converted(cast(column.native, target))
    if column.native and (stored, target) == (t.TIMESTAMP_NTZ, t.TIMESTAMP):
        return Converted(from_wall_clock(column.native, target))
    if target == t.VARIANT and stored:
        return _native_variant(column, stored) if column.native else as_variant(column.json)
    if column.native and stored and not is_atomic(target) and type(stored) is type(target):
        return _by_parts(column.native, stored, target, rules)
    if column.native and stored and _needs_tags(stored) and not is_atomic(target):
        variant = to_variant(Scalar(column.native, stored)).sql
        column = replace(column, type=t.VARIANT, document=masked(variant, spelling=True))
    is_element = rules.value_tag and stored and not is_atomic(stored)
    if is_element or not is_atomic(target) or target == t.VARIANT:
        return convert_document(column, target, rules)
    if column.native and (stored, target) == (t.BINARY, t.STRING):
        value = sql("TRY(decode({}))", column.native)
        return Converted(value, is_lost(text, value))
    if target == t.BINARY and stored and not (column.native or rules.value_tag):
        return from_base64(text)
    if target in (t.STRING, t.BINARY):
        return Converted(text if target == t.STRING else sql("encode({})", text))
    if column.native and stored and is_numeric(stored) and is_numeric(target):
        narrowed = sql("TRY_CAST({} AS {})", column.native, type_sql(target))
        back = sql("TRY_CAST({}::VARCHAR AS {})", narrowed, type_sql(stored))
        if target in t.FLOATING and stored in t.FLOATING and not rules.declared:
            back = narrowed
        value = sql("CASE WHEN {} = {} THEN {} END", back, column.native, narrowed)
        return Converted(value, is_lost(text, value))
    if column.as_double and target == t.DOUBLE:
        return Converted(cast(column.as_double, target))
    if not rules.locale and target in _SURE_TO_FIT and forms in _SURE_TO_FIT[target]:
        return Converted(cast_plain(text, target))
    value = read_plain(text, target)
    if rules.locale or not is_regular(column, forms, target):
        value = read_any(text, target, rules.locale or sql("FALSE"), rules.options)
    if column.is_iso and target in DATETIMES:
        unformatted = replace(rules.options, date_format=None, timestamp_format=None)
        as_iso = read_any(text, target, sql("NULL"), unformatted)
        value = sql("CASE WHEN {} THEN {} ELSE {} END", column.is_iso, as_iso, value)
    may_be_code = bool(forms & _NUMBERS_OR_NOT) and not column.zero_padded
    return checked_value(text, value, target, rules, may_be_code)


def convert_unseen(
    column: RawColumn, target: t.DataType, all_null: bool, rules: TextRules
) -> Converted:
    """Convert a column of which only a sample was profiled. A value unlike the sample raises."""
    text = column.text
    if all_null and not column.type:
        cases = [(surely_text(text), text)]
    elif (column.zero_padded or rules.value_tag) and _is_parsed(column, target):
        return convert(column, ~TextForm.NOTHING, target, rules)
    elif _is_parsed(column, target):
        cases = read_quickly(text, target)
    else:
        return convert(column, TextForm.NOTHING, target, rules)
    cases.append((sql("{} IS NOT NULL", text), _SAMPLE_MISLED))
    return Converted(sql("CASE {} END", joined((sql("WHEN {} THEN {}", *c) for c in cases), " ")))


def _native_variant(column: RawColumn, stored: t.DataType) -> Converted:
    """Spark 4.0 writes a VARIANT as a struct of two binaries, without Parquet's annotation."""
    assert column.native
    members = {f.name: f.type for f in stored.fields} if isinstance(stored, t.StructType) else {}
    if members == {"metadata": t.BINARY, "value": t.BINARY}:
        return Converted(variant_json(column.native, annotated=False))
    if not _needs_tags(stored):
        return Converted(escaped(column.json))
    return Converted(to_variant(Scalar(column.native, stored)).sql)


def _by_parts(value: Sql, stored: t.DataType, target: t.DataType, rules: TextRules) -> Converted:
    """Each part of a typed struct, array or map is converted as a column of its type would be."""

    def part(member: Sql, has: t.DataType, wanted: t.DataType) -> Converted:
        return convert(RawColumn.of_value("", member, has), ~TextForm.NOTHING, wanted, rules)

    def each(items: Sql, has: t.DataType, wanted: t.DataType) -> Converted:
        item = sql("part{}", len(list(t.nested_types(stored))))
        return for_each(items, item, part(item, has, wanted))

    match stored, target:
        case t.ArrayType(has), t.ArrayType(wanted):
            return each(value, has, wanted)
        case t.MapType() as seen, t.MapType() as new:
            keys = each(sql("map_keys({})", value), seen.key, new.key)
            found = map_of(keys, each(sql("map_values({})", value), seen.value, new.value))
            assert found.mismatch
            return Converted(found.value, sql("{} IS NOT NULL AND ({})", value, found.mismatch))
    assert isinstance(stored, t.StructType) and isinstance(target, t.StructType)
    key = str if rules.options.case_sensitive else name_key
    unused = {f: sql("struct_extract_at({}, {})", value, n) for n, f in enumerate(stored.fields, 1)}
    members, mismatches = [], []
    for field in target.fields:
        alike = [f for f in unused if key(f.name) == key(field.name)]
        member = Converted(sql("NULL"))
        if source := min(alike, key=lambda f: f.name != field.name, default=None):
            member = part(unused.pop(source), source.type, field.type)
        members.append(sql("{} := {}", identifier(field.name), cast(member.value, field.type)))
        mismatches += [member.mismatch] if member.mismatch else []
    mismatches += [sql("{} IS NOT NULL", left_out) for left_out in unused.values()]
    packed = sql("CASE WHEN {} IS NOT NULL THEN struct_pack({}) END", value, joined(members))
    return Converted(packed, any_of(mismatches) if mismatches else None)


def _needs_tags(stored: t.DataType) -> bool:
    """Whether it may hold, at any depth, a value of a type that JSON lacks."""
    return not {t.VARIANT, *ALWAYS_TAGGED}.isdisjoint(t.nested_types(stored))


def _casts_exactly(stored: t.DataType, target: t.DataType) -> bool:
    gets_zone = t.TIMESTAMP_NTZ in t.nested_types(stored) and t.TIMESTAMP in t.nested_types(target)
    return stored == target or (
        widens_to(stored, target) and not (gets_zone or may_round(stored, target))
    )


def _is_parsed(column: RawColumn, target: t.DataType) -> bool:
    if column.as_double and target == t.DOUBLE:
        return False
    if column.native and column.type and _is_cast(column.type, target):
        return False
    return is_atomic(target) and target not in (t.STRING, t.BINARY, t.VARIANT)


def _is_cast(stored: t.DataType, target: t.DataType) -> bool:
    return widens_to(stored, target) or (is_numeric(stored) and is_numeric(target))
