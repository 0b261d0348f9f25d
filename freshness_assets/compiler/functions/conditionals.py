"""CASE, and the functions that choose among values or handle NULL."""

from freshness_assets.compiler.functions.comparisons import (
    equal,
    equal_or_both_null,
    in_spark_order,
)
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import unify
from freshness_assets.compiler.scalars.expressions import build, derived, share
from freshness_assets.compiler.scalars.kinds import is_natively_ordered, uncollated
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import ANY, ORDERABLE, many, one_of
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.problems import DefinitionError

_FLOATING = one_of(t.DOUBLE, t.FLOAT)

define("isnan", [_FLOATING], t.BOOLEAN, "coalesce(isnan({}), FALSE)")


@function("case", ANY, ANY, many(ANY))
def case(*parts: Scalar) -> Scalar:
    """Conditions alternate with their values, and a last odd one is the ELSE."""
    conditions = parts[:-1:2]
    for condition in conditions:
        if condition.type not in (t.BOOLEAN, t.VOID):
            raise DefinitionError(
                f"A condition must be BOOLEAN, not {str(condition.type).upper()}."
            )
    *values, otherwise = unify([*parts[1::2], parts[-1] if len(parts) % 2 else constant(None)])
    branches = (
        sql("WHEN {} THEN {}", cast(condition, t.BOOLEAN).sql, value.sql)
        for condition, value in zip(conditions, values, strict=True)
    )
    text = sql("(CASE {} ELSE {} END)", joined(branches, " "), otherwise.sql)
    return derived(text, otherwise.type, parts)


function("if iff", t.BOOLEAN, ANY, ANY)(case)


@function("coalesce", ANY, many(ANY))
def _coalesce(*values: Scalar) -> Scalar:
    unified = unify(values)
    return build(unified[0].type, "coalesce({})", unified)


function("nvl ifnull", ANY, ANY)(_coalesce)


@function("nvl2", ANY, ANY, ANY)
def _nvl2(tested: Scalar, present: Scalar, absent: Scalar) -> Scalar:
    return case(build(t.BOOLEAN, "{} IS NOT NULL", tested), present, absent)


@function("nullif", ORDERABLE, ORDERABLE)
def _nullif(value: Scalar, unwanted: Scalar) -> Scalar:
    return share(lambda given: case(equal(given, unwanted), constant(None), given), value)


@function("nullifzero", ORDERABLE)
def _nullifzero(value: Scalar) -> Scalar:
    return _nullif(value, constant(0))


@function("zeroifnull", ANY)
def _zeroifnull(value: Scalar) -> Scalar:
    return _coalesce(value, constant(0))


@function("nanvl", _FLOATING, _FLOATING)
def _nanvl(value: Scalar, replacement: Scalar) -> Scalar:
    a, b = unify([value, replacement])
    return build(a.type, "CASE WHEN isnan({0}) THEN {1} ELSE {0} END", a, b)


@function("greatest", ORDERABLE, ORDERABLE, many(ORDERABLE))
def _greatest(*values: Scalar) -> Scalar:
    return _extreme(sql("greatest"), values)


@function("least", ORDERABLE, ORDERABLE, many(ORDERABLE))
def _least(*values: Scalar) -> Scalar:
    return _extreme(sql("least"), values)


def match_first(value: Scalar, *parts: Scalar) -> Scalar:
    """`decode` with three or more arguments: keys alternate with results, and NULL matches NULL."""

    def choose(given: Scalar) -> Scalar:
        keys = range(0, len(parts) - 1, 2)
        tested = (equal_or_both_null(given, p) if i in keys else p for i, p in enumerate(parts))
        # Spark's missing default is a NULL of type STRING, which widens the result.
        return case(*tested, *[constant(None, t.STRING)] * (1 - len(parts) % 2))

    return share(choose, value)


def _extreme(name: Sql, values: tuple[Scalar, ...]) -> Scalar:
    types = {uncollated(value.type) for value in values} - {t.VOID}
    if t.STRING in types and len(types) > 1:
        raise DefinitionError(f"{name} cannot compare a STRING with another type.\nCast it.")
    unified = unify(values)
    data_type = unified[0].type
    if is_natively_ordered(data_type):
        return build(data_type, "{}({})", name, unified)

    def keyed(value: Scalar) -> Scalar:
        template = "CASE WHEN {0} IS NOT NULL THEN {{'key': {1}, 'value': {0}}} END"
        return build(data_type, template, value, in_spark_order(value))

    return build(data_type, "({}({})).value", name, [share(keyed, value) for value in unified])
