"""Collations: their names, and the keys by which collated strings are compared.

DuckDB holds a collated string as any other. Whatever compares, groups or sorts one takes its key,
so incremental refresh sees nothing but ordinary expressions.
"""

import re
from dataclasses import replace
from functools import cache

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import build, each, field_of, share
from freshness_assets.compiler.scalars.kinds import is_collated, uncollated
from freshness_assets.definitions import types as t
from freshness_assets.duck.connection import sealed
from freshness_assets.duck.text import sql
from freshness_assets.problems import DefinitionError

BINARY = "UTF8_BINARY"
LOWER_CASE = "UTF8_LCASE"
_NAME = re.compile(
    r"(?:SYSTEM\.BUILTIN\.)?(?:(?P<bytes>UTF8_BINARY|UTF8_LCASE)|(?P<locale>UNICODE|[A-Z]{2,3})"
    r"(?:_(?P<script>[A-Z]{4}))?(?P<modifiers>(?:_C[IS])?(?:_A[IS])?|_A[IS]_C[IS]))(?P<trim>_RTRIM)?"
)
_STRENGTHS = {
    (False, False): "",
    (True, False): "-u-ks-level2",
    (False, True): "-u-kc-true-ks-level1",
    (True, True): "-u-ks-level1",
}
"""ICU's settings, by whether letter case and whether accents are ignored."""


def collated_string(name: str, explicit: bool = False) -> t.CollatedString:
    """The type of `STRING COLLATE name`, with the name as Spark spells it."""
    found = _NAME.fullmatch(name.upper())
    locale = found and found["locale"]
    if not found or (locale and locale != "UNICODE" and locale.lower() not in _languages()):
        raise DefinitionError(
            f"The collation {name} is not supported.\n"
            "Use UTF8_LCASE, or UNICODE or a language such as de, with _CI, _AI or _RTRIM."
        )
    parts = [found["bytes"] or (locale if locale == "UNICODE" else str(locale).lower())]
    parts += [found["script"].title()] if found["script"] else []
    parts += [word for word in ("CI", "AI") if word in (found["modifiers"] or "")]
    return t.CollatedString("_".join(parts) + (found["trim"] or ""), explicit)


def as_column(data_type: t.DataType) -> t.DataType:
    """The type of a column that holds such a value: its collation is no longer explicit."""

    def implicit(leaf: t.DataType) -> t.DataType:
        if not isinstance(leaf, t.CollatedString):
            return leaf
        return t.STRING if leaf.collation == BINARY else t.CollatedString(leaf.collation)

    return t.with_leaves(data_type, implicit) if is_collated(data_type) else data_type


def relabelled(value: Scalar, target: t.DataType) -> Scalar:
    """The same strings under other collations. The SQL names the type, as SQL stands for both."""
    if not is_collated(value.type) and not is_collated(target):
        return value
    if any(isinstance(k, t.MapType) and is_collated(k.key) for k in t.nested_types(target)):
        raise DefinitionError("The keys of a map cannot be collated.")
    labelled = build(target, "CASE WHEN {} IS NOT NULL THEN {} END", str(target), value)
    return replace(labelled, constant=value.constant)


def comparison_key(value: Scalar) -> Scalar:
    """A value without collations, which is equal to another's key if Spark takes them as equal."""
    if isinstance(value.type, t.Primitive) or not any(
        isinstance(inner, t.CollatedString | t.MapType) for inner in t.nested_types(value.type)
    ):
        return value
    match value.type:
        case t.ArrayType():
            return each(value, comparison_key)
        case t.StructType():
            return share(_struct_key, value)
        case t.MapType(key, item):
            pair = t.StructType((t.Field("key", key), t.Field("value", item)))
            entries = build(t.ArrayType(pair), "list_sort(map_entries({}))", value)
            pairs = comparison_key(entries)
            return build(uncollated(value.type), "map_from_entries({})", pairs)
    return _string_key(value)


def in_lower_case(text: Scalar) -> Scalar:
    """As UTF8_LCASE lowers: letter by letter, with one sigma, and İ as two characters."""
    template = "replace(lower(replace({}, 'İ', {})), 'ς', 'σ')"  # noqa: RUF001
    return build(t.STRING, template, text, "İ".lower())


def _struct_key(struct: Scalar) -> Scalar:
    assert isinstance(struct.type, t.StructType)
    keys = [comparison_key(field_of(struct, n)) for n in range(len(struct.type.fields))]
    target = uncollated(struct.type)
    template = "CASE WHEN {} IS NOT NULL THEN CAST(row({}) AS {}) END"
    return build(target, template, struct, keys, target)


def _string_key(text: Scalar) -> Scalar:
    assert isinstance(text.type, t.CollatedString)
    name = text.type.collation.removesuffix("_RTRIM")
    text = build(t.STRING, "{}" if name == text.type.collation else "rtrim({}, ' ')", text)
    if name in (BINARY, LOWER_CASE):
        return text if name == BINARY else in_lower_case(text)
    parts = name.replace("UNICODE", "und").split("_")
    locale = "-".join(part for part in parts if part not in ("CI", "AI"))
    return build(
        t.STRING, "icu_sort_key({}, {})", text, locale + _STRENGTHS["CI" in parts, "AI" in parts]
    )


@cache
def _languages() -> frozenset[str]:
    with sealed() as connection:
        rows = connection.execute(sql("SELECT collname FROM pragma_collations()")).fetchall()
    return frozenset(name for (name,) in rows) - {"nfc"}
