"""Arrays."""

from collections.abc import Sequence

from freshness_assets.compiler.functions.comparisons import in_spark_order
from freshness_assets.compiler.functions.elements import comparable, element_type, listed
from freshness_assets.compiler.functions.structs import struct_of
from freshness_assets.compiler.plan import Scalar, Volatility
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import common_type, common_type_of_kind, unify
from freshness_assets.compiler.scalars.expressions import build, each, fail, share, volatile
from freshness_assets.compiler.scalars.kinds import is_natively_ordered
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import FunctionContext, bind, define, function
from freshness_assets.compiler.scalars.signatures import (
    ANY,
    ARRAY,
    LambdaArgument,
    exactly,
    known,
    many,
    optional,
)
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import sql
from freshness_assets.problems import DefinitionError

define("array_compact", [ARRAY], None, "list_filter({}, lambda e: e IS NOT NULL)")


@function("array", many(ANY))
def _array(*values: Scalar) -> Scalar:
    return listed(unify(values), common_type(value.type for value in values))


@function("array_append", ARRAY, ANY)
def _append(array: Scalar, value: Scalar) -> Scalar:
    array, value = _with_element(array, value)
    return build(array.type, "{} || [{}]", array, value)


@function("array_prepend", ARRAY, ANY)
def _prepend(array: Scalar, value: Scalar) -> Scalar:
    array, value = _with_element(array, value)
    return build(array.type, "[{}] || {}", value, array)


@function("array_insert", ARRAY, t.INT, ANY)
def _insert(array: Scalar, position: Scalar, value: Scalar) -> Scalar:
    """A position beyond either end pads the array with NULLs."""
    array, value = _with_element(array, value)
    return build(
        array.type,
        "CASE WHEN {a} IS NULL OR {p} IS NULL THEN NULL WHEN {p} = 0 THEN {zero}"
        " WHEN {p} > 0 THEN list_resize({a}, {p} - 1) || [{v}] || {a}[{p}:]"
        " WHEN -{p} > len({a}) THEN list_resize([{v}], -{p} - len({a})) || {a}"
        " ELSE list_resize({a}, len({a}) + {p} + 1) || [{v}] || {a}[len({a}) + {p} + 2:] END",
        a=array,
        p=position,
        v=value,
        zero=fail("The position 0 is invalid: an array's first element is 1."),
    )


@function("array_contains", ARRAY, ANY)
def contains(array: Scalar, value: Scalar) -> Scalar:
    template = (
        "CASE WHEN list_contains({0}, {1}) THEN TRUE"
        " WHEN {1} IS NOT NULL AND list_count({0}) = len({0}) THEN FALSE END"
    )
    return build(t.BOOLEAN, template, *_searched(array, value, "array_contains"))


@function("array_position", ARRAY, ANY)
def _position(array: Scalar, value: Scalar) -> Scalar:
    template = (
        "CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL"
        " THEN CAST(coalesce(list_position({0}, {1}), 0) AS BIGINT) END"
    )
    return build(t.BIGINT, template, *_searched(array, value, "array_position"))


@function("array_remove", ARRAY, ANY)
def _remove(array: Scalar, value: Scalar) -> Scalar:
    array, value = _searched(array, value, "array_remove")
    template = (
        "CASE WHEN {1} IS NOT NULL THEN list_filter({0}, lambda e: e IS DISTINCT FROM {1}) END"
    )
    return build(array.type, template, array, value)


@function("array_distinct", ARRAY)
def distinct(array: Scalar) -> Scalar:
    template = "list_filter({0}, lambda e, i: list_position({0}, e) = i)"
    return build(array.type, template, comparable(array, "array_distinct"))


@function("array_union", ARRAY, ARRAY)
def _union(left: Scalar, right: Scalar) -> Scalar:
    left, right = unify([left, right])
    return distinct(build(left.type, "{} || {}", left, right))


@function("array_intersect", ARRAY, ARRAY)
def _intersect(left: Scalar, right: Scalar) -> Scalar:
    return _by_membership(left, right, wanted=True)


@function("array_except", ARRAY, ARRAY)
def _except(left: Scalar, right: Scalar) -> Scalar:
    return _by_membership(left, right, wanted=False)


@function("arrays_overlap", ARRAY, ARRAY)
def _overlap(left: Scalar, right: Scalar) -> Scalar:
    template = (
        "CASE WHEN {0} IS NULL OR {1} IS NULL THEN NULL WHEN list_has_any({0}, {1}) THEN TRUE"
        " WHEN len({0}) = 0 OR len({1}) = 0"
        " OR list_count({0}) + list_count({1}) = len({0}) + len({1}) THEN FALSE END"
    )
    return build(t.BOOLEAN, template, *unify([comparable(left, "arrays_overlap"), right]))


@function("array_join", t.ArrayType(t.STRING), t.STRING, optional(t.STRING))
def _join(array: Scalar, separator: Scalar, replacement: Scalar | None = None) -> Scalar:
    if replacement:
        filled = (
            "CASE WHEN {1} IS NOT NULL THEN list_transform({0}, lambda e: coalesce(e, {1})) END"
        )
        array = build(array.type, filled, array, replacement)
    if separator.constant and separator.constant.value is not None:
        template = (
            "CASE WHEN {0} IS NOT NULL THEN coalesce(list_aggr({0}, 'string_agg', {1}), '') END"
        )
        return build(t.STRING, template, array, separator)
    return build(
        t.STRING,
        "CASE WHEN {0} IS NOT NULL THEN substring(coalesce(list_aggr("
        "list_transform({0}, lambda e: {1} || e), 'string_agg', ''), ''), length({1}) + 1) END",
        array,
        separator,
    )


@function("array_max", ARRAY)
def _max(array: Scalar) -> Scalar:
    if is_natively_ordered(element_type(comparable(array, "array_max"))):
        return build(element_type(array), "list_max({})", array)
    return build(element_type(array), "{}[1]", ordered(array, descending=True, nulls_first=False))


@function("array_min", ARRAY)
def _min(array: Scalar) -> Scalar:
    if is_natively_ordered(element_type(comparable(array, "array_min"))):
        return build(element_type(array), "list_min({})", array)
    return build(element_type(array), "{}[1]", ordered(array, descending=False, nulls_first=False))


@function("array_repeat", ANY, t.INT)
def _repeat(value: Scalar, count: Scalar) -> Scalar:
    template = "CASE WHEN {1} IS NOT NULL THEN repeat([{0}], greatest({1}, 0)) END"
    return build(t.ArrayType(value.type), template, value, count)


@function("arrays_zip", ARRAY, many(ARRAY))
def _zip(*arrays: Scalar) -> Scalar:
    return zipped(list(map(str, range(len(arrays)))), arrays)


def named_zip(
    names: list[str], given: Sequence[Scalar | LambdaArgument], context: FunctionContext
) -> Scalar:
    """`arrays_zip` names each field after the column that it was written with."""
    arrays = bind("arrays_zip", (ARRAY, many(ARRAY)), given, context)
    return zipped(names, tuple(array for array in arrays if isinstance(array, Scalar)))


@function("flatten", ARRAY)
def _flatten(array: Scalar) -> Scalar:
    inner = element_type(array)
    if not isinstance(inner, t.ArrayType):
        raise DefinitionError(f"flatten takes an array of arrays, not {str(array.type).upper()}.")
    return build(inner, "CASE WHEN list_count({0}) = len({0}) THEN flatten({0}) END", array)


@function("slice", ARRAY, t.INT, t.INT)
def _slice(array: Scalar, start: Scalar, length: Scalar) -> Scalar:
    return build(
        array.type,
        "CASE WHEN {a} IS NULL OR {s} IS NULL OR {n} IS NULL THEN NULL"
        " WHEN {s} = 0 OR {n} < 0 THEN {invalid} WHEN {n} = 0 OR {s} < -len({a}) THEN {a}[1:0]"
        " ELSE {a}[{s}:][:{n}] END",
        a=array,
        s=start,
        n=length,
        invalid=fail("slice counts from 1, and its length cannot be negative."),
    )


@function("sort_array", ARRAY, optional(known(exactly(t.BOOLEAN))))
def _sort(array: Scalar, ascending: bool | None = True) -> Scalar:
    if ascending is None:
        return constant(None, array.type)
    return ordered(comparable(array, "sort_array"), descending=not ascending, nulls_first=ascending)


@function("shuffle", ARRAY)
def _shuffle(array: Scalar) -> Scalar:
    template = "list_select({0}, list_grade_up(list_transform({0}, lambda e: random())))"
    return volatile(build(array.type, template, array), Volatility.RANDOM)


def ordered(array: Scalar, *, descending: bool, nulls_first: bool) -> Scalar:
    order = ("DESC" if descending else "ASC", "NULLS FIRST" if nulls_first else "NULLS LAST")
    if is_natively_ordered(element_type(array)):
        return build(array.type, "list_sort({}, {}, {})", array, *order)
    template = "list_select({}, list_grade_up({}, {}, {}))"
    return share(lambda a: build(a.type, template, a, each(a, in_spark_order), *order), array)


def zipped(names: list[str], arrays: tuple[Scalar, ...]) -> Scalar:
    """Structs of the elements at each position; NULL if any array is."""

    def pairs(*shared: Scalar) -> Scalar:
        row = struct_of(names, [Scalar(sql("NULL"), element_type(a)) for a in shared]).type
        known_all = build(t.BOOLEAN, "list_count([{}]) = {}", _lengths(shared), len(shared))
        template = "CASE WHEN {} THEN CAST(list_zip({}) AS {}) END"
        return build(t.ArrayType(row), template, known_all, shared, t.ArrayType(row))

    return share(pairs, *arrays)


def _lengths(arrays: tuple[Scalar, ...]) -> list[Scalar]:
    return [build(t.BIGINT, "len({})", array) for array in arrays]


def _with_element(array: Scalar, value: Scalar) -> tuple[Scalar, Scalar]:
    wide = common_type_of_kind([element_type(array), value.type])
    return cast(array, t.ArrayType(wide)), cast(value, wide)


def _searched(array: Scalar, value: Scalar, name: str) -> tuple[Scalar, Scalar]:
    return _with_element(comparable(array, name), value)


def _by_membership(left: Scalar, right: Scalar, *, wanted: bool) -> Scalar:
    left, right = unify([left, right])
    template = (
        "CASE WHEN {1} IS NOT NULL"
        " THEN list_filter({0}, lambda e: (list_position({1}, e) IS NOT NULL) = {2}) END"
    )
    return build(left.type, template, distinct(left), right, wanted)
