"""The expressions that only DataFrames have, and structs matched by their fields' names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from freshness_assets.compiler import frame_tree
from freshness_assets.compiler.functions import structs
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.resolution import stars
from freshness_assets.compiler.resolution.dataframes.udfs import call_udf
from freshness_assets.compiler.scalars.expressions import build, each, field_of
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, did_you_mean

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder


def bind_frame_expression(node: frame_tree.FrameExpression, binder: Binder) -> Scalar:
    if isinstance(node, frame_tree.UdfCall):
        arguments = [binder.bind(given) for given in stars.expanded(node.arguments, binder)]
        return call_udf(node.function, arguments)
    assert isinstance(node, frame_tree.UpdatedStruct)
    replacement = binder.bind(node.replacement) if node.replacement else None
    return _updated(binder.bind(node.value), node.path, replacement)


def by_name(value: Scalar, shape: t.DataType) -> Scalar:
    """The value with its structs' fields in the order of `shape`, and NULL for those it lacks."""
    if isinstance(value.type, t.ArrayType) and isinstance(shape, t.ArrayType):
        element = shape.element
        is_flat = not any(isinstance(inner, t.StructType) for inner in t.nested_types(element))
        return (
            value if is_flat or value.type == shape else each(value, lambda e: by_name(e, element))
        )
    if not isinstance(value.type, t.StructType) or not isinstance(shape, t.StructType):
        return value
    positions = {field.name.lower(): n for n, field in enumerate(value.type.fields)}
    members = [
        by_name(field_of(value, positions[field.name.lower()]), field.type)
        if field.name.lower() in positions
        else constant(None, field.type)
        for field in shape.fields
    ]
    return value if value.type == shape else _like(value, [f.name for f in shape.fields], members)


def _updated(struct: Scalar, path: Sequence[str], replacement: Scalar | None) -> Scalar:
    if not isinstance(struct.type, t.StructType):
        method = "withField" if replacement else "dropFields"
        raise DefinitionError(f"{method} needs a struct, not {str(struct.type).upper()}.")
    members = {
        field.name.lower(): (field.name, field_of(struct, position))
        for position, field in enumerate(struct.type.fields)
    }
    key = path[0].lower()
    if len(path) > 1:
        if key not in members:
            raise DefinitionError(f'There is no field "{path[0]}".{did_you_mean(key, members)}')
        members[key] = path[0], _updated(members[key][1], path[1:], replacement)
    elif replacement:
        members[key] = path[0], replacement
    else:
        members.pop(key, None)
    if not members:
        raise DefinitionError("dropFields leaves no field.")
    names, fields = zip(*members.values(), strict=True)
    return _like(struct, names, fields)


def _like(struct: Scalar, names: Sequence[str], members: Sequence[Scalar]) -> Scalar:
    """A new struct, which is NULL where `struct` is."""
    rebuilt = structs.struct_of(names, members)
    return build(rebuilt.type, "CASE WHEN {} IS NOT NULL THEN {} END", struct, rebuilt)
