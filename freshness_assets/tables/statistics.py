"""Delta's file statistics, from those that DuckDB reports as it writes."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import identifier

_LONGEST_STRING = 64
_LAST_CHARACTER = "\U0010ffff"


def stats_json(
    row_count: int,
    reported: Mapping[str, Mapping[str, str]],
    columns: Iterable[tuple[str, t.DataType]],
) -> str:
    """Built as text, because `json` cannot write a decimal exactly."""
    sections: dict[str, list[str]] = {"minValues": [], "maxValues": [], "nullCount": []}
    for name, kind in columns:
        found = reported.get(identifier(name), {})
        if not isinstance(kind, t.Primitive | t.DecimalType) or kind in (t.VARIANT, t.VOID):
            continue
        key = json.dumps(name)
        if "null_count" in found:
            sections["nullCount"].append(f"{key}:{int(found['null_count'])}")
        if "min" in found and "max" in found and found.get("has_nan") != "true":
            low, high = _bound(found["min"], kind, False), _bound(found["max"], kind, True)
            if low and high:
                sections["minValues"].append(f"{key}:{low}")
                sections["maxValues"].append(f"{key}:{high}")
    body = ",".join(f'"{name}":{{{",".join(members)}}}' for name, members in sections.items())
    return f'{{"numRecords":{row_count},{body}}}'


def _bound(text: str, kind: t.DataType, upper: bool) -> str | None:
    """The JSON for a bound; None for one that other readers could not parse."""
    try:
        if kind in t.INTEGRAL or isinstance(kind, t.DecimalType):
            return f"{Decimal(text):f}"
        if kind in t.FLOATING:
            return json.dumps(float(text), allow_nan=False)
        if kind == t.BOOLEAN:
            return json.dumps(text in ("1", "true"))
        if kind == t.DATE:
            return json.dumps(date.fromisoformat(text).isoformat())
        if kind == t.TIMESTAMP:
            moment = datetime.fromisoformat(text).astimezone(UTC).replace(tzinfo=None)
            return json.dumps(moment.isoformat(timespec="microseconds") + "Z")
        if kind == t.TIMESTAMP_NTZ:
            return json.dumps(datetime.fromisoformat(text).isoformat(timespec="microseconds"))
    except (ValueError, ArithmeticError):
        return None
    return _string_bound(text, upper) if kind == t.STRING else None


def _string_bound(text: str, upper: bool) -> str | None:
    if len(text) <= _LONGEST_STRING:
        return json.dumps(text)
    if upper and text[_LONGEST_STRING] == _LAST_CHARACTER:
        return None
    return json.dumps(text[:_LONGEST_STRING] + (_LAST_CHARACTER if upper else ""))
