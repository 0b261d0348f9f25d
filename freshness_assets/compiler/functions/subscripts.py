"""One member of an array, map or struct, and the sizes of collections."""

from freshness_assets.compiler.functions.elements import element_type, map_type
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import common_type, converts_implicitly
from freshness_assets.compiler.scalars.collations import as_column
from freshness_assets.compiler.scalars.expressions import build, converted, each, fail, share
from freshness_assets.compiler.scalars.kinds import is_collated, is_numeric
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import ANY, ARRAY, kind
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, did_you_mean

COLLECTION = kind(
    "an ARRAY or a MAP",
    lambda given: isinstance(given, t.ArrayType | t.MapType),
    t.ArrayType(t.VOID),
)

define("array_size", [ARRAY], t.INT, "len({})", convert=True)


def subscript(value: Scalar, index: Scalar) -> Scalar:
    """`value[index]`. An array's first element is 0."""
    if isinstance(value.type, t.MapType):
        return _value_at(value, index)
    is_name = index.constant and isinstance(index.constant.value, str)
    inner = value.type.element if isinstance(value.type, t.ArrayType) else value.type
    if index.constant and is_name and isinstance(inner, t.StructType):
        return member(value, str(index.constant.value))
    if not isinstance(value.type, t.ArrayType):
        raise DefinitionError(f"[…] needs an ARRAY or a MAP, not {str(value.type).upper()}.")

    def element(array: Scalar, position: Scalar) -> Scalar:
        template = (
            "CASE WHEN len({0}) <= {1} OR len({0}) >= 0 AND {1} < 0 THEN {2} ELSE {0}[{1} + 1] END"
        )
        return build(
            element_type(array), template, array, position, _outside(array, position, "get")
        )

    return share(element, value, _position(index))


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
        case t.MapType(key) if not is_numeric(key) or name.isdigit():
            return subscript(value, constant(name))
    advice = f"\nFor a key of JSON, write :{name}." if value.type in (t.STRING, t.VARIANT) else ""
    raise DefinitionError(f'{str(value.type).upper()} has no field "{name}".{advice}')


@function("size cardinality", COLLECTION)
def _size(value: Scalar) -> Scalar:
    if isinstance(value.type, t.MapType):
        return converted(t.INT, "cardinality({})", value)
    return converted(t.INT, "len({})", value)


@function("get", kind("an ARRAY", lambda given: isinstance(given, t.ArrayType)), t.INT)
def _get(array: Scalar, index: Scalar) -> Scalar:
    template = "CASE WHEN {1} >= 0 THEN {0}[CAST({1} AS BIGINT) + 1] END"
    return build(element_type(array), template, array, index)


@function("element_at", COLLECTION, ANY)
def _element_at(value: Scalar, index: Scalar) -> Scalar:
    if isinstance(value.type, t.MapType):
        return _value_at(value, index)

    def element(array: Scalar, position: Scalar) -> Scalar:
        found, failure = (
            _try_element_at(array, position),
            _outside(array, position, "try_element_at"),
        )
        template = "CASE WHEN abs({}) > len({}) THEN {} ELSE {} END"
        return build(found.type, template, position, array, failure, found)

    return share(element, value, _position(index))


@function("try_element_at", COLLECTION, ANY)
def _try_element_at(value: Scalar, index: Scalar) -> Scalar:
    if isinstance(value.type, t.MapType):
        return _value_at(value, index)
    if index.constant and index.constant.value:
        return build(element_type(value), "{}[{}]", value, _position(index))
    failure = fail("The index 0 is invalid: an array's first element is 1.")
    template = "CASE WHEN {1} = 0 AND {0} IS NOT NULL THEN {2} ELSE {0}[{1}] END"
    return build(element_type(value), template, value, _position(index), failure)


def _position(index: Scalar) -> Scalar:
    if index.type not in (*t.INTEGRAL, t.STRING, t.VOID):
        raise DefinitionError(f"An array's index is a whole number, not {str(index.type).upper()}.")
    return cast(index, t.BIGINT)


def _outside(array: Scalar, position: Scalar, lenient: str) -> Scalar:
    size = build(t.BIGINT, "len({})", array)
    advice = f" elements. Use {lenient}() to get NULL instead."
    return fail("The index ", position, " is outside an array of ", size, advice)


def _value_at(mapping: Scalar, key: Scalar) -> Scalar:
    found = map_type(mapping)
    if is_collated(as_column(key.type)):
        raise DefinitionError("A map cannot be searched by a collated string.")
    is_text = found.key == t.STRING and converts_implicitly(key.type, t.STRING)
    wide = t.STRING if is_text else common_type([found.key, key.type])
    mapping = cast(mapping, t.MapType(wide, found.value))
    return build(found.value, "map_extract_value({}, {})", mapping, cast(key, wide))
