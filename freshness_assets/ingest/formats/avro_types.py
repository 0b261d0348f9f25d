"""Avro's types as Arrow's, mapped as Spark maps them."""

from collections.abc import Callable
from typing import Any, NamedTuple
from uuid import UUID

import pyarrow as pa

from freshness_assets.ingest.scans import Malformed

_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "fixed": pa.binary(),
    "string": pa.string(),
    "enum": pa.string(),
}
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time64("us"),
    ("long", "time-micros"): pa.time64("us"),
    ("long", "timestamp-millis"): pa.timestamp("us", "UTC"),
    ("long", "timestamp-micros"): pa.timestamp("us", "UTC"),
    ("long", "timestamp-nanos"): pa.timestamp("ns", "UTC"),
    ("long", "local-timestamp-millis"): pa.timestamp("us"),
    ("long", "local-timestamp-micros"): pa.timestamp("us"),
    ("long", "local-timestamp-nanos"): pa.timestamp("ns"),
}
_WIDER = {frozenset(("int", "long")): pa.int64(), frozenset(("float", "double")): pa.float64()}


def _same(value: Any) -> Any:
    return value


class ArrowMapping(NamedTuple):
    """An Arrow type, and what makes a value that fastavro gives fit it."""

    arrow: pa.DataType
    convert: Callable[[Any], Any] = _same


class AvroTypes:
    """Maps the types of one schema, in which later parts may name earlier ones."""

    def __init__(self) -> None:
        self._schemas: dict[str, Any] = {}
        self._mapped: dict[str, ArrowMapping] = {}

    def row(self, schema: Any) -> ArrowMapping:
        """A file of anything but records has the one column `value`."""
        mapped = self._of(schema)
        if isinstance(schema, dict) and schema["type"] == "record":
            return mapped
        return ArrowMapping(
            pa.struct({"value": mapped.arrow}), lambda v: {"value": mapped.convert(v)}
        )

    def _of(self, schema: Any) -> ArrowMapping:
        if isinstance(schema, list):
            return self._union(schema)
        if isinstance(schema, str):
            if schema in self._schemas and schema not in self._mapped:
                raise Malformed(f"its Avro type {schema} holds itself, as no column can.")
            return self._mapped.get(schema) or ArrowMapping(_PRIMITIVES[schema])
        if "name" not in schema:
            return self._complex(schema)
        self._schemas[schema["name"]] = schema
        return self._mapped.setdefault(schema["name"], self._complex(schema))

    def _complex(self, schema: dict[str, Any]) -> ArrowMapping:
        kind, logical = schema["type"], schema.get("logicalType", "")
        if kind in ("record", "error"):
            return _struct({field["name"]: self._of(field["type"]) for field in schema["fields"]})
        if kind == "array":
            item = self._of(schema["items"])
            return _holding(pa.list_(item.arrow), item, lambda v: list(map(item.convert, v)))
        if kind == "map":
            held = self._of(schema["values"])
            arrow = pa.map_(pa.string(), held.arrow)
            return _holding(arrow, held, lambda v: {k: held.convert(x) for k, x in v.items()})
        if logical == "decimal" and kind in ("bytes", "fixed"):
            if schema["precision"] > 38:
                return ArrowMapping(pa.string(), lambda v: v if v is None else f"{v:f}")
            return ArrowMapping(pa.decimal128(schema["precision"], schema.get("scale", 0)))
        if logical == "uuid":
            return ArrowMapping(
                pa.string(), lambda v: v.hex() if type(v) is bytes else v and str(v)
            )
        if isinstance(kind, str) and (kind, logical) in _LOGICAL:
            return ArrowMapping(_LOGICAL[kind, logical])
        return self._of(kind)

    def _union(self, branches: list[Any]) -> ArrowMapping:
        """Of several kinds it is a struct, in which one of member0, member1, … is set.

        fastavro gives the value of a named branch as a pair of the name and the value.
        """
        branches = [branch for branch in branches if branch != "null"] or ["null"]
        names = [b.get("name") if isinstance(b, dict) else b for b in branches]
        if len(branches) == 1:
            only = self._of(branches[0])
            if names[0] not in self._schemas:
                return only
            return ArrowMapping(only.arrow, lambda v: only.convert(v[1] if type(v) is tuple else v))
        if wider := _WIDER.get(frozenset(map(str, branches))):
            return ArrowMapping(wider)
        members = [self._of(branch) for branch in branches]
        arrow = pa.struct({f"member{n}": member.arrow for n, member in enumerate(members)})

        def convert(value: Any) -> Any:
            if value is None:
                return None
            if isinstance(value, tuple):
                n, value = names.index(value[0]), value[1]
            else:
                unnamed = (n for n, name in enumerate(names) if name not in self._schemas)
                n = next((n for n in unnamed if _holds(members[n].arrow, value)), len(members))
            return {f"member{n}": members[n].convert(value)}

        return ArrowMapping(arrow, convert)


def _holds(arrow: pa.DataType, value: Any) -> bool:
    """Whether an unnamed branch of a union gives back the very value."""
    if isinstance(value, dict | list):
        return bool(pa.types.is_map(arrow) if isinstance(value, dict) else pa.types.is_list(arrow))
    value = str(value) if isinstance(value, UUID) else value
    try:
        kept = pa.scalar(value, arrow).as_py()
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return False
    return type(kept) is type(value) and (kept == value or value != value)


def _struct(members: dict[str, ArrowMapping]) -> ArrowMapping:
    if not members:
        return ArrowMapping(pa.string(), lambda value: None if value is None else "{}")
    arrow = pa.struct({name: member.arrow for name, member in members.items()})
    converted = {name: m.convert for name, m in members.items() if m.convert is not _same}
    if not converted:
        return ArrowMapping(arrow)
    return ArrowMapping(arrow, lambda v: v and v | {k: f(v[k]) for k, f in converted.items()})


def _holding(arrow: pa.DataType, held: ArrowMapping, convert: Callable[[Any], Any]) -> ArrowMapping:
    if held.convert is _same:
        return ArrowMapping(arrow)
    return ArrowMapping(arrow, lambda value: None if value is None else convert(value))
