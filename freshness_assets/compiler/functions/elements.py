"""Building blocks for functions that work on each element of an array or entry of a map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import build, field_of
from freshness_assets.compiler.scalars.kinds import is_orderable
from freshness_assets.compiler.scalars.signatures import LambdaArgument
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, sql
from freshness_assets.problems import DefinitionError


@dataclass(frozen=True)
class WrittenLambda(LambdaArgument):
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


def each_as(array: Scalar, body: Callable[[Scalar], Scalar], variable: Sql) -> Scalar:
    """The array of `body(element)`, for a body that may loop over the same array again."""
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
    return [field_of(struct, position) for position in range(len(struct.type.fields))]


def comparable(value: Scalar, name: str) -> Scalar:
    if not is_orderable(value.type):
        raise DefinitionError(f"{name} cannot compare values of {str(value.type).upper()}.")
    return value
