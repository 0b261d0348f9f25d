"""The type of XML records. XML does not say what repeats, or what may have attributes."""

import re
from collections.abc import Hashable
from contextlib import suppress
from datetime import datetime
from functools import reduce

from freshness_assets.compiler.xml.parsing import XmlValue
from freshness_assets.definitions import types as t

_WHOLE = re.compile(r"-?(0|[1-9]\d{0,37})", re.ASCII)
_FRACTION = re.compile(r"-?(0|[1-9]\d*)(\.\d+([eE][-+]?\d{1,2})?|[eE][-+]?\d{1,2})", re.ASCII)
_MOMENT = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[-+]\d\d:?\d\d)?)?", re.ASCII
)
_KINDS_TO_A_LOOK = 100
_LONG = t.DecimalType(38, 0)
_WIDENING: tuple[tuple[t.DataType, ...], ...] = (
    (t.BIGINT, _LONG, t.DOUBLE),
    (t.DATE, t.TIMESTAMP),
)


class XmlShape:
    """Widens to hold each record that it is shown. Text that is `local_numbers` is a DOUBLE."""

    def __init__(self, value_tag: str, local_numbers: re.Pattern[str] | None = None) -> None:
        self._value_tag, self._local_numbers = value_tag, local_numbers
        self._seen: set[Hashable] = set()
        self._merged: t.DataType = t.StructType(())
        self._recent: t.DataType = t.VOID
        self._recent_kinds = 0

    @property
    def type(self) -> t.DataType:
        self._merged = merged_xml_types(self._merged, self._recent, self._value_tag)
        self._recent, self._recent_kinds = t.VOID, 0
        return self._merged

    def add(self, record: XmlValue) -> bool:
        """Whether `type` is worth another look, which costs as much as the type is large."""
        structure = _structure(record, self._local_numbers)
        if structure in self._seen:
            return False
        if len(self._seen) < 10_000:
            self._seen.add(structure)
        self._recent = merged_xml_types(self._recent, self._type_of(record), self._value_tag)
        self._recent_kinds += 1
        return len(self._seen) == 1 or self._recent_kinds >= _KINDS_TO_A_LOOK

    def _type_of(self, value: XmlValue) -> t.DataType:
        if isinstance(value, dict):
            return t.StructType(tuple(t.Field(k, self._type_of(value[k])) for k in sorted(value)))
        if isinstance(value, list):
            kinds = dict.fromkeys(map(self._type_of, value))
            return t.ArrayType(reduce(lambda a, b: merged_xml_types(a, b, self._value_tag), kinds))
        return _text_type(value, self._local_numbers)


def merged_xml_types(left: t.DataType, right: t.DataType, value_tag: str) -> t.DataType:
    """One element and several make an array; bare text and a struct make a struct."""
    if t.VOID in (left, right) or left == right:
        return right if left == t.VOID else left
    if isinstance(left, t.ArrayType) or isinstance(right, t.ArrayType):
        ours, theirs = (s.element if isinstance(s, t.ArrayType) else s for s in (left, right))
        return t.ArrayType(merged_xml_types(ours, theirs, value_tag))
    if isinstance(left, t.StructType) or isinstance(right, t.StructType):
        types: dict[str, t.DataType] = {}
        for side in (left, right):
            for f in side.fields if isinstance(side, t.StructType) else [t.Field(value_tag, side)]:
                types[f.name] = merged_xml_types(types.get(f.name, t.VOID), f.type, value_tag)
        return t.StructType(tuple(t.Field(name, types[name]) for name in sorted(types)))
    for order in _WIDENING:
        if left in order and right in order:
            return max(left, right, key=order.index)
    return t.STRING


def _structure(value: XmlValue, local_numbers: re.Pattern[str] | None) -> Hashable:
    """Equal for values of one type, and far quicker to make than the type."""
    if isinstance(value, dict):
        return tuple((name, _structure(member, local_numbers)) for name, member in value.items())
    if isinstance(value, list):
        return frozenset(_structure(item, local_numbers) for item in value)
    return id(_text_type(value, local_numbers))


def _text_type(text: str | None, local_numbers: re.Pattern[str] | None) -> t.DataType:
    """Digits with a leading zero are a code, and stay text."""
    if not text:
        return t.VOID
    if text[0] not in "-0123456789":
        return t.BOOLEAN if text.lower() in ("true", "false") else t.STRING
    if _WHOLE.fullmatch(text):
        return t.BIGINT if -(2**63) <= int(text) < 2**63 else _LONG
    if _FRACTION.fullmatch(text) or (local_numbers and local_numbers.fullmatch(text)):
        return t.DOUBLE
    if found := _MOMENT.fullmatch(text):
        with suppress(ValueError):
            datetime.fromisoformat(text)
            return t.TIMESTAMP if found[1] else t.DATE
    return t.STRING
