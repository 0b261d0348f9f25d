"""Types wide enough for what several records or files hold."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from freshness_assets.compiler.scalars.coercion import wider_type
from freshness_assets.compiler.scalars.kinds import DATETIMES, as_decimal, is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.ingest.inference.headers import name_key
from freshness_assets.tables.snapshot import parts_of


def pointer(key: str) -> str:
    """The JSON pointer to an object's member."""
    return "/" + key.replace("~", "~0").replace("/", "~1")


def merged_shapes(types: Iterable[t.DataType], key: Callable[[str], str] = str) -> t.DataType:
    """What holds them all; text if nothing else does. Fields with one `key` are one field."""
    distinct = [each for each in dict.fromkeys(types) if each != t.VOID]
    if not distinct:
        return t.VOID
    if len(structs := [s for s in distinct if isinstance(s, t.StructType)]) == len(distinct):
        return t.StructType(merged_fields([f for struct in structs for f in struct.fields], key))
    if len(arrays := [a for a in distinct if isinstance(a, t.ArrayType)]) == len(distinct):
        return t.ArrayType(merged_shapes((array.element for array in arrays), key))
    if len(maps := [m for m in distinct if isinstance(m, t.MapType)]) == len(distinct):
        return t.MapType(
            merged_shapes((each.key for each in maps), key),
            merged_shapes((each.value for each in maps), key),
        )
    return reduce(lambda left, right: _wider_scalar(left, right) or t.STRING, distinct)


def merged_fields(fields: Sequence[t.Field], key: Callable[[str], str] = name_key) -> t.Schema:
    alike: dict[str, list[t.Field]] = {}
    for field in fields:
        alike.setdefault(key(field.name), []).append(field)
    return tuple(
        t.Field(same[0].name, merged_shapes((field.type for field in same), key))
        for same in alike.values()
    )


def storable(shape: t.DataType) -> t.DataType:
    """What was only ever null or empty is text."""
    match shape:
        case t.StructType(fields) if named := [field for field in fields if field.name.strip()]:
            return t.StructType(tuple(t.Field(f.name, storable(f.type)) for f in named))
        case t.ArrayType(element):
            return t.ArrayType(storable(element))
        case t.MapType(key, value):
            return t.MapType(key, storable(value))
    return t.STRING if shape == t.VOID or isinstance(shape, t.StructType) else shape


def evolved(known: t.DataType, seen: t.DataType, widen: bool) -> t.DataType:
    """`known` with the struct fields that it lacks, and with `widen`, wider numbers and times."""
    match known, seen:
        case t.StructType(fields), t.StructType(seen_fields):
            others = {name_key(field.name): field for field in seen_fields if field.name.strip()}
            kept = []
            for field in fields:
                other = others.pop(name_key(field.name), field)
                kept.append(t.Field(field.name, evolved(field.type, other.type, widen)))
            added = (t.Field(f.name, storable(f.type)) for f in others.values())
            return t.StructType((*kept, *added))
        case t.ArrayType(element), t.ArrayType(seen_element):
            return t.ArrayType(evolved(element, seen_element, widen))
    return (_wider_scalar(known, seen) if widen else None) or known


def may_round(narrow: t.DataType, wide: t.DataType) -> bool:
    """Whether a cast that `widens_to` allows can still change a number, as BIGINT to DOUBLE can."""
    if is_numeric(narrow) and is_numeric(wide) and narrow not in t.FLOATING:
        exact = as_decimal(narrow)
        if isinstance(wide, t.DecimalType):
            return exact.scale > wide.scale
        return wide in t.FLOATING and exact.precision > 15
    parts = {part.name.lower(): part.type for part in parts_of(wide)}
    return any(may_round(p.type, parts.get(p.name.lower(), p.type)) for p in parts_of(narrow))


def widens_to(narrow: t.DataType, wide: t.DataType) -> bool:
    """Whether a plain cast turns one into the other without losing a value or a field."""
    match narrow, wide:
        case t.StructType(fields), t.StructType(wide_fields):
            types = {field.name.lower(): field.type for field in wide_fields}
            return bool(fields) and all(
                f.name.lower() in types and widens_to(f.type, types[f.name.lower()]) for f in fields
            )
        case t.ArrayType(element), t.ArrayType(wide_element):
            return widens_to(element, wide_element)
        case t.MapType(key, value), t.MapType(wide_key, wide_value):
            return widens_to(key, wide_key) and widens_to(value, wide_value)
    return narrow in (wide, t.VOID) or _wider_scalar(narrow, wide) == wide


def _wider_scalar(left: t.DataType, right: t.DataType) -> t.DataType | None:
    numbers = is_numeric(left) and is_numeric(right)
    return wider_type(left, right) if numbers or {left, right} <= set(DATETIMES) else None
