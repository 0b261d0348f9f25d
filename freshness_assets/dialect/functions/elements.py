"""Building blocks for functions that work on each element of an array or entry of a map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import blake2b

from freshness_assets.definitions import types as t
from freshness_assets.dialect.plan import Scalar
from freshness_assets.dialect.scalars.expressions import build, share
from freshness_assets.dialect.scalars.kinds import is_atomic, is_orderable
from freshness_assets.dialect.scalars.parameters import Lambda
from freshness_assets.duck.text import Sql, identifier, sql
from freshness_assets.problems import DefinitionError


@dataclass(frozen=True)
class WrittenLambda(Lambda):
    variable: Sql
    """A name that no enclosing lambda function uses."""


def element_type(array: Scalar) -> t.DataType:
    assert isinstance(array.type, t.ArrayType)
    return array.type.element


def map_type(mapping: Scalar) -> t.MapType:
    assert isinstance(mapping.type, t.MapType)
    return mapping.type


def listed(values: Sequence[Scalar], element: t.DataType) -> Scalar:
    array = t.ArrayType(element)
    return build(array, "[{}]", values) if values else build(array, "CAST([] AS {})", array)


def each(array: Scalar, body: Callable[[Scalar], Scalar], variable: Sql | None = None) -> Scalar:
    variable = variable or _variable(array, body)
    value = body(Scalar(variable, element_type(array), array.reads))
    return build(
        t.ArrayType(value.type), "list_transform({}, lambda {}: {})", array, variable, value
    )


def each_indexed(array: Scalar, body: Callable[[Scalar, Scalar], Scalar], variable: Sql) -> Scalar:
    """The body also gets the position, from 0."""
    index = Scalar(sql("CAST({}_i - 1 AS INTEGER)", variable), t.INT, array.reads)
    value = body(Scalar(variable, element_type(array), array.reads), index)
    template = "list_transform({0}, lambda {1}, {1}_i: {2})"
    return build(t.ArrayType(value.type), template, array, variable, value)


def entries(mapping: Scalar) -> Scalar:
    kind = map_type(mapping)
    entry = t.StructType((t.Field("key", kind.key), t.Field("value", kind.value)))
    return build(t.ArrayType(entry), "map_entries({})", mapping)


def fields(struct: Scalar) -> list[Scalar]:
    assert isinstance(struct.type, t.StructType)
    return [build(f.type, "struct_extract({}, {})", struct, f.name) for f in struct.type.fields]


def comparable(value: Scalar, name: str) -> Scalar:
    if not is_orderable(value.type):
        raise DefinitionError(f"{name} cannot compare values of {str(value.type).upper()}.")
    return value


def sortable(value: Scalar) -> Scalar:
    """A key that DuckDB orders as Spark orders `value`: a NULL inside it comes first, not last."""
    return value if is_atomic(value.type) else share(_nested_key, value)


def _nested_key(value: Scalar) -> Scalar:
    if isinstance(value.type, t.ArrayType):
        return each(value, _flagged)
    keys = [_flagged(field) for field in fields(value)]
    return build(value.type, "CASE WHEN {} IS NOT NULL THEN row({}) END", value, keys)


def _flagged(value: Scalar) -> Scalar:
    return build(value.type, "row({} IS NOT NULL, {})", value, sortable(value))


def _variable(array: Scalar, body: Callable[..., Scalar]) -> Sql:
    """Named after its content, so equal expressions get equal SQL and nested ones never clash."""
    content = f"{array.sql}\0{getattr(body, '__qualname__', '')}"
    return identifier("e" + blake2b(content.encode(), digest_size=4).hexdigest())
