"""A file's value as the type of its column, and the test for one that does not fit."""

from dataclasses import dataclass
from itertools import count

from freshness_assets.compiler.scalars.kinds import is_atomic, is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, any_of, identifier, joined, literal, sql
from freshness_assets.duck.types import cast, type_sql
from freshness_assets.ingest.inference.headers import name_key
from freshness_assets.ingest.inference.text_forms import TextForm, surely_text, trimmed
from freshness_assets.ingest.inference.widening import pointer, widens_to
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import RawColumn
from freshness_assets.ingest.text_values import plain_forms, read_any, read_plain, read_quickly

# Leaving out the tests for these makes a wide file far quicker to plan.
_SURE_TO_FIT: dict[t.DataType, TextForm] = {
    t.INT: TextForm.INT,
    t.BIGINT: TextForm.INT | TextForm.BIGINT,
    **{kind: plain_forms(kind) for kind in (t.DOUBLE, t.BOOLEAN, t.DATE, t.TIMESTAMP)},
}
_SAMPLE_MISLED = sql("error('A value is unlike those at the start of its file.')")


@dataclass(frozen=True)
class Converted:
    """SQL for a converted value, and a test that is true where some of the original is lost.

    `mismatch` is None where nothing can be lost.
    """

    value: Sql
    mismatch: Sql | None = None


def is_regular(column: RawColumn, forms: TextForm, target: t.DataType) -> bool:
    """Whether a column needs no parsing, or all its values are in a form that is quick to read."""
    return not _is_parsed(column, target) or forms in plain_forms(target)


def convert(
    column: RawColumn, forms: TextForm, target: t.DataType, locale: Sql | None, options: ReadOptions
) -> Converted:
    """Convert a column that was profiled in full, so that `forms` covers every value."""
    if column.native and column.type and target != t.STRING and widens_to(column.type, target):
        return Converted(cast(column.native, target))
    if target == t.VARIANT and column.type:
        return Converted(column.json)
    if not is_atomic(target) or target == t.VARIANT:
        document = sql("TRY_CAST({} AS JSON)", column.text)
        nested = _Nested(options).convert(document, column.type, target)
        unparsed = sql("{} IS NOT NULL AND {} IS NULL", column.text, document)
        return Converted(nested.value, any_of(filter(None, [unparsed, nested.mismatch])))
    if target in (t.STRING, t.BINARY):
        return Converted(column.text if target == t.STRING else sql("encode({})", column.text))
    if column.native and column.type and is_numeric(column.type) and is_numeric(target):
        narrowed = sql("TRY_CAST({} AS {})", column.native, type_sql(target))
        back = sql("TRY_CAST({}::VARCHAR AS {})", narrowed, type_sql(column.type))
        value = sql("CASE WHEN {} = {} THEN {} END", back, column.native, narrowed)
        return Converted(value, _lost(column.text, value))
    if not locale and target in _SURE_TO_FIT and forms in _SURE_TO_FIT[target]:
        return Converted(sql("TRY_CAST({} AS {})", column.text, type_sql(target)))
    value = read_plain(column.text, target)
    if locale or not is_regular(column, forms, target):
        value = read_any(column.text, target, locale or sql("FALSE"), options)
    return Converted(value, _lost(column.text, value))


def convert_unseen(
    column: RawColumn, target: t.DataType, all_null: bool, options: ReadOptions
) -> Converted:
    """Convert a column of which only a sample was profiled. A value unlike the sample raises."""
    text = column.text
    if all_null and not column.type:
        cases = [(surely_text(text), text)]
    elif _is_parsed(column, target):
        cases = read_quickly(text, target)
    else:
        return convert(column, TextForm.NOTHING, target, None, options)
    cases.append((sql("{} IS NOT NULL", text), _SAMPLE_MISLED))
    return Converted(sql("CASE {} END", joined((sql("WHEN {} THEN {}", *c) for c in cases), " ")))


def _is_parsed(column: RawColumn, target: t.DataType) -> bool:
    if column.native and column.type and _is_cast(column.type, target):
        return False
    return is_atomic(target) and target not in (t.STRING, t.BINARY, t.VARIANT)


def _is_cast(stored: t.DataType, target: t.DataType) -> bool:
    return widens_to(stored, target) or (is_numeric(stored) and is_numeric(target))


def _lost(text: Sql, value: Sql) -> Sql:
    return sql("CASE WHEN {} IS NULL THEN {} <> '' END", value, trimmed(text))


class _Nested:
    """Converts JSON values to any type. `shape` is the type seen at that place in the files."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._numbers = count()

    def convert(self, json: Sql, shape: t.DataType | None, target: t.DataType) -> Converted:
        text = sql("json_extract_string({}, '$')", json)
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
            return Converted(json)
        if target in (t.STRING, t.BINARY):
            return Converted(text if target == t.STRING else sql("encode({})", text))
        if shape == target and target in (t.DOUBLE, t.BOOLEAN, t.BIGINT):
            value = read_plain(text, target)
        else:
            value = read_any(text, target, sql("NULL"), self._options)
        return Converted(value, _lost(text, value))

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
        members, mismatches, used = [], [], []
        for field in target.fields:
            alike = [f for f in seen if name_key(f.name) == name_key(field.name)]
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
