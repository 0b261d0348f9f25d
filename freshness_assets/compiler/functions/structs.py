"""Structs and their fields."""

from collections.abc import Sequence

from freshness_assets.compiler.functions import subscripts
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.constants import fold
from freshness_assets.compiler.scalars.expressions import build, derived, each
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import ANY, many
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import identifier, joined, sql
from freshness_assets.problems import DefinitionError, did_you_mean


def struct_of(names: Sequence[str], values: Sequence[Scalar]) -> Scalar:
    if not names or not all(names) or len({name.lower() for name in names}) < len(names):
        raise DefinitionError(
            f"A struct needs fields with different names, not ({', '.join(names)}).\n"
            "Name them with AS."
        )
    pairs = list(zip(names, values, strict=True))
    text = joined(sql("{} := {}", identifier(name), value.sql) for name, value in pairs)
    data_type = t.StructType(tuple(t.Field(name, value.type) for name, value in pairs))
    return derived(sql("struct_pack({})", text), data_type, values)


def member(value: Scalar, name: str) -> Scalar:
    """`value.name`: a struct's field, that field of each struct in an array, or a map's value."""
    match value.type:
        case t.StructType(members):
            for field in members:
                if field.name.lower() == name.lower():
                    return build(field.type, "struct_extract({}, {})", value, field.name)
            names = [field.name for field in members]
            hint = did_you_mean(name, names) or f"\nIts fields are {', '.join(names)}."
            raise DefinitionError(f'The struct has no field "{name}".{hint}')
        case t.ArrayType(t.StructType()):
            return each(value, lambda element: member(element, name))
        case t.MapType():
            return subscripts.subscript(value, constant(name))
    advice = f"\nFor a key of JSON, write :{name}." if value.type in (t.STRING, t.VARIANT) else ""
    raise DefinitionError(f'{str(value.type).upper()} has no field "{name}".{advice}')


@function("named_struct", many(ANY))
def _named_struct(*arguments: Scalar) -> Scalar:
    names = [fold(name) if name.type == t.STRING else None for name in arguments[::2]]
    if len(arguments) % 2 or not all(name and name.value is not None for name in names):
        raise DefinitionError("named_struct takes pairs of a constant string and a value.")
    return struct_of([str(name.value) for name in names if name], arguments[1::2])
