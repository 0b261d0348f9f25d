"""Comparisons and logical operators."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import decimals
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import common_type, named_like
from freshness_assets.compiler.scalars.collations import comparison_key
from freshness_assets.compiler.scalars.expressions import build, derived, each, field_of, share
from freshness_assets.compiler.scalars.kinds import is_atomic, is_exact
from freshness_assets.compiler.scalars.padding import equally_padded
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import ANY, ORDERABLE, many
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, all_of, any_of, sql

define("not !", [t.BOOLEAN], t.BOOLEAN, "NOT {}")
define("isnull", [ANY], t.BOOLEAN, "{} IS NULL")
define("isnotnull", [ANY], t.BOOLEAN, "{} IS NOT NULL")


@function("and", t.BOOLEAN, many(t.BOOLEAN))
def _and(*conditions: Scalar) -> Scalar:
    return derived(sql("({})", all_of(c.sql for c in conditions)), t.BOOLEAN, conditions)


@function("or", t.BOOLEAN, many(t.BOOLEAN))
def _or(*conditions: Scalar) -> Scalar:
    return derived(sql("({})", any_of(c.sql for c in conditions)), t.BOOLEAN, conditions)


@function("= ==", ORDERABLE, ORDERABLE)
def equal(left: Scalar, right: Scalar) -> Scalar:
    a, b = map(comparison_key, _comparable([left, right]))
    return replace(build(t.BOOLEAN, "{} = {}", a, b), equality=(a, b))


@function("<=> equal_null", ORDERABLE, ORDERABLE)
def equal_or_both_null(left: Scalar, right: Scalar) -> Scalar:
    a, b = map(comparison_key, _comparable([left, right]))
    return replace(build(t.BOOLEAN, "{} IS NOT DISTINCT FROM {}", a, b), equality=(a, b))


def _comparison(symbol: Sql) -> Callable[[Scalar, Scalar], Scalar]:
    def compare(left: Scalar, right: Scalar) -> Scalar:
        a, b = map(in_spark_order, _comparable([left, right]))
        return build(t.BOOLEAN, "{} {} {}", a, symbol, b)

    return compare


for _symbol in (sql("!="), sql("<>"), sql("<"), sql("<="), sql(">"), sql(">=")):
    function(str(_symbol), ORDERABLE, ORDERABLE)(_comparison(_symbol))


@function("between", ORDERABLE, ORDERABLE, ORDERABLE)
def _between(value: Scalar, low: Scalar, high: Scalar) -> Scalar:
    at_least, at_most = _comparison(sql(">=")), _comparison(sql("<="))
    return share(lambda given: _and(at_least(given, low), at_most(given, high)), value)


@function("in", ORDERABLE, ORDERABLE, many(ORDERABLE))
def _in(*values: Scalar) -> Scalar:
    value, *choices = map(comparison_key, _comparable(values))
    return build(t.BOOLEAN, "{} IN ({})", value, choices)


def in_spark_order(value: Scalar) -> Scalar:
    """A value that DuckDB orders as Spark orders this one: a NULL inside it comes first."""

    def member(inner: Scalar) -> Scalar:
        return share(
            lambda m: build(m.type, "row({} IS NOT NULL, {})", m, in_spark_order(m)), inner
        )

    def struct(given: Scalar) -> Scalar:
        assert isinstance(given.type, t.StructType)
        members = [member(field_of(given, i)) for i in range(len(given.type.fields))]
        return build(given.type, "CASE WHEN {} IS NOT NULL THEN row({}) END", given, members)

    if is_atomic(value.type):
        return comparison_key(value)
    return each(value, member) if isinstance(value.type, t.ArrayType) else share(struct, value)


def _comparable(values: Sequence[Scalar]) -> list[Scalar]:
    """In one type. Literals are narrowed first, so that a column needs no cast to meet them."""
    types = [value.type for value in values]
    if all(map(is_exact, types)) and any(isinstance(each, t.DecimalType) for each in types):
        values = [decimals.operand(value) for value in values]
    first = values[0].type
    target = common_type(named_like(value.type, first) for value in values)
    return [cast(value, target) for value in equally_padded(values)]
