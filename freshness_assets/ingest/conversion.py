"""A file's value as the type of its column, and the test for one that does not fit."""

from freshness_assets.compiler.functions.variants import to_variant
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.kinds import is_atomic, is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import joined, sql
from freshness_assets.duck.types import cast, type_sql
from freshness_assets.duck.variant_tags import ALWAYS_TAGGED
from freshness_assets.ingest.fitting import Converted, TextRules, checked_value, is_lost
from freshness_assets.ingest.inference.text_forms import (
    TextForm,
    surely_text,
)
from freshness_assets.ingest.inference.widening import may_round, widens_to
from freshness_assets.ingest.nested_values import as_variant, convert_document
from freshness_assets.ingest.scans import RawColumn
from freshness_assets.ingest.text_values import (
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
    if target == t.VARIANT and stored:
        return _native_variant(column, stored) if column.native else as_variant(column.json)
    is_element = rules.value_tag and stored and not is_atomic(stored)
    if is_element or not is_atomic(target) or target == t.VARIANT:
        return convert_document(column, target, rules)
    if target in (t.STRING, t.BINARY):
        return Converted(text if target == t.STRING else sql("encode({})", text))
    if column.native and stored and is_numeric(stored) and is_numeric(target):
        narrowed = sql("TRY_CAST({} AS {})", column.native, type_sql(target))
        back = sql("TRY_CAST({}::VARCHAR AS {})", narrowed, type_sql(stored))
        value = sql("CASE WHEN {} = {} THEN {} END", back, column.native, narrowed)
        return Converted(value, is_lost(text, value))
    if column.as_double and target == t.DOUBLE:
        return Converted(cast(column.as_double, target))
    if not rules.locale and target in _SURE_TO_FIT and forms in _SURE_TO_FIT[target]:
        return Converted(sql("TRY_CAST({} AS {})", text, type_sql(target)))
    value = read_plain(text, target)
    if rules.locale or not is_regular(column, forms, target):
        value = read_any(text, target, rules.locale or sql("FALSE"), rules.options)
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
    if {t.VARIANT, *ALWAYS_TAGGED}.isdisjoint(t.nested_types(stored)):
        return Converted(column.json)
    return Converted(to_variant(Scalar(column.native, stored)).sql)


def _casts_exactly(stored: t.DataType, target: t.DataType) -> bool:
    return widens_to(stored, target) and not may_round(stored, target)


def _is_parsed(column: RawColumn, target: t.DataType) -> bool:
    if column.as_double and target == t.DOUBLE:
        return False
    if column.native and column.type and _is_cast(column.type, target):
        return False
    return is_atomic(target) and target not in (t.STRING, t.BINARY, t.VARIANT)


def _is_cast(stored: t.DataType, target: t.DataType) -> bool:
    return widens_to(stored, target) or (is_numeric(stored) and is_numeric(target))
