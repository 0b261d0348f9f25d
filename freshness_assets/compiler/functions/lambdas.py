"""Functions that take a lambda function."""

from freshness_assets.compiler.functions import arrays, maps
from freshness_assets.compiler.functions.elements import (
    WrittenLambda,
    comparable,
    each_as,
    each_indexed,
    element_type,
    entries,
    fields,
    map_type,
)
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import (
    common_type_of_kind,
    named_like,
    wider_type,
)
from freshness_assets.compiler.scalars.expressions import build, fail, share
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import ANY, ARRAY, LAMBDA, MAP, optional
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import sql
from freshness_assets.problems import DefinitionError


@function("transform", ARRAY, LAMBDA)
def _transform(array: Scalar, body: WrittenLambda) -> Scalar:
    if body.arity == 2:
        return each_indexed(array, lambda value, index: body.apply([value, index]), body.variable)
    return each_as(array, lambda value: _applied(body, value), body.variable)


@function("filter", ARRAY, LAMBDA)
def _filter(array: Scalar, test: WrittenLambda) -> Scalar:
    return share(lambda a: _where(a, _transform(a, test)), array, salt=test.variable)


@function("exists", ARRAY, LAMBDA)
def _exists(array: Scalar, test: WrittenLambda) -> Scalar:
    return _quantified(array, test, deciding=True)


@function("forall", ARRAY, LAMBDA)
def _forall(array: Scalar, test: WrittenLambda) -> Scalar:
    return _quantified(array, test, deciding=False)


@function("aggregate reduce", ARRAY, ANY, LAMBDA, optional(LAMBDA))
def _aggregate(
    array: Scalar, start: Scalar, merge: WrittenLambda, finish: WrittenLambda | None = None
) -> Scalar:
    """DuckDB's state and elements have one type, so each is a struct with room for both."""
    state, item = sql("{}_state", merge.variable), merge.variable
    so_far = Scalar(sql("struct_extract({}, 's')", state), start.type, array.reads)
    value = Scalar(sql("struct_extract({}, 'e')", item), element_type(array), array.reads)
    merged = _applied(merge, so_far, value)
    if wider_type(named_like(merged.type, start.type), start.type) != start.type:
        raise DefinitionError(
            f"The lambda function gives {str(merged.type).upper()}, but the starting value is "
            f"{str(start.type).upper()}.\nCast the starting value."
        )
    result = build(
        start.type,
        "struct_extract(list_reduce("
        "list_transform({array}, lambda e: struct_pack(s := CAST(NULL AS {kind}), e := e)),"
        " lambda {state}, {item}: struct_pack(s := {merged}, e := {value}),"
        " struct_pack(s := {start}, e := CAST(NULL AS {element}))), 's')",
        array=array,
        kind=start.type,
        state=state,
        item=item,
        merged=cast(merged, start.type),
        value=value,
        start=start,
        element=value.type,
    )
    if finish is None:
        return result
    finished = share(lambda total: _applied(finish, total), result, salt=finish.variable)
    return build(finished.type, "CASE WHEN {} IS NOT NULL THEN {} END", array, finished)


@function("zip_with", ARRAY, ARRAY, LAMBDA)
def _zip_with(left: Scalar, right: Scalar, merge: WrittenLambda) -> Scalar:
    return _over_pairs(arrays.zipped(["a", "b"], (left, right)), merge)


@function("array_sort", ARRAY, optional(LAMBDA))
def _array_sort(array: Scalar, compare: WrittenLambda | None = None) -> Scalar:
    if compare is None:
        return arrays.ordered(comparable(array, "array_sort"), descending=False, nulls_first=False)

    def precedes(left: Scalar, right: Scalar) -> Scalar:
        order = _applied(compare, left, right)
        if order.type != t.INT:
            raise DefinitionError("The lambda function of array_sort must give an INT.")
        failure = fail("The lambda function of array_sort gave NULL.")
        return build(t.INT, "CAST(coalesce({}, {}) < 0 AS INTEGER)", order, failure)

    def by_rank(values: Scalar) -> Scalar:
        def rank(value: Scalar) -> Scalar:
            before = each_as(
                values, lambda other: precedes(other, value), sql("{}_b", compare.variable)
            )
            return build(t.BIGINT, "list_sum({})", before)

        ranks = each_as(values, rank, compare.variable)
        template = "CASE WHEN len({0}) < 2 THEN {0} ELSE list_select({0}, list_grade_up({1})) END"
        return build(values.type, template, values, ranks)

    return share(by_rank, array, salt=compare.variable)


@function("map_filter", MAP, LAMBDA)
def _map_filter(mapping: Scalar, test: WrittenLambda) -> Scalar:
    kept = share(lambda e: _where(e, _over_pairs(e, test)), entries(mapping), salt=test.variable)
    return build(mapping.type, "map_from_entries({})", kept)


@function("transform_keys", MAP, LAMBDA)
def _transform_keys(mapping: Scalar, body: WrittenLambda) -> Scalar:
    def transformed(shared: Scalar) -> Scalar:
        return maps.from_arrays(_over_pairs(entries(shared), body), maps.values_of(shared))

    return share(transformed, mapping, salt=body.variable)


@function("transform_values", MAP, LAMBDA)
def _transform_values(mapping: Scalar, body: WrittenLambda) -> Scalar:
    def transformed(shared: Scalar) -> Scalar:
        return maps.from_arrays(maps.keys_of(shared), _over_pairs(entries(shared), body))

    return share(transformed, mapping, salt=body.variable)


@function("map_zip_with", MAP, MAP, LAMBDA)
def _map_zip_with(left: Scalar, right: Scalar, merge: WrittenLambda) -> Scalar:
    key_type = common_type_of_kind([map_type(left).key, map_type(right).key])

    def merged(*sides: Scalar) -> Scalar:
        def value(key: Scalar) -> Scalar:
            found = [build(map_type(m).value, "map_extract_value({}, {})", m, key) for m in sides]
            return _applied(merge, key, *found)

        both = build(t.ArrayType(key_type), "{} || {}", *map(maps.keys_of, sides))
        keys = arrays.distinct(both)
        return maps.from_arrays(keys, each_as(keys, value, merge.variable))

    sides = (cast(m, t.MapType(key_type, map_type(m).value)) for m in (left, right))
    return share(merged, *sides, salt=merge.variable)


def _applied(body: WrittenLambda, *values: Scalar) -> Scalar:
    if body.arity not in (0, len(values)):
        raise DefinitionError(
            f"This lambda function needs {len(values)} variable{'s' * (len(values) > 1)}, "
            f"not {body.arity}."
        )
    return body.apply(values)


def _over_pairs(pairs: Scalar, body: WrittenLambda) -> Scalar:
    return each_as(pairs, lambda pair: _applied(body, *fields(pair)), body.variable)


def _flags(results: Scalar) -> Scalar:
    if element_type(results) not in (t.BOOLEAN, t.VOID):
        raise DefinitionError("This lambda function must give a BOOLEAN.")
    return cast(results, t.ArrayType(t.BOOLEAN))


def _where(array: Scalar, results: Scalar) -> Scalar:
    template = "list_where({}, list_transform({}, lambda e: e IS TRUE))"
    return build(array.type, template, array, _flags(results))


def _quantified(array: Scalar, test: WrittenLambda, *, deciding: bool) -> Scalar:
    """One element with the `deciding` result settles it; otherwise a NULL leaves it unknown."""
    results = _flags(each_as(array, lambda value: _applied(test, value), test.variable))
    template = (
        "CASE WHEN list_contains({0}, {1}) THEN {1}"
        " WHEN list_count({0}) = len({0}) THEN NOT {1} END"
    )
    return build(t.BOOLEAN, template, results, deciding)
