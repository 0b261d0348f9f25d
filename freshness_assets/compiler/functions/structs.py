"""Making structs."""

from collections.abc import Sequence

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.constants import fold
from freshness_assets.compiler.scalars.expressions import derived
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import ANY, many
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import identifier, joined, sql
from freshness_assets.problems import DefinitionError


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


@function("named_struct", many(ANY))
def _named_struct(*arguments: Scalar) -> Scalar:
    names = [fold(name) if name.type == t.STRING else None for name in arguments[::2]]
    if len(arguments) % 2 or not all(name and name.value is not None for name in names):
        raise DefinitionError("named_struct takes pairs of a constant string and a value.")
    return struct_of([str(name.value) for name in names if name], arguments[1::2])
