"""Aggregates that describe a distribution."""

from collections.abc import Callable
from dataclasses import replace
from typing import LiteralString

from freshness_assets.compiler.functions.aggregates import SUMMABLE, average, count
from freshness_assets.compiler.plan import Scalar, Volatility
from freshness_assets.compiler.reducers import ReducedRows, aggregate
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import build, each, fail, share
from freshness_assets.compiler.scalars.intervals import (
    DAY_TIME,
    YEAR_MONTH,
    is_year_month,
    length_of,
    of_length,
)
from freshness_assets.compiler.scalars.kinds import DATETIMES, is_numeric
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.signatures import (
    INTEGRAL,
    NUMERIC,
    ORDERABLE,
    kind,
    known,
    one_of,
    optional,
)
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import literal
from freshness_assets.problems import DefinitionError

Fractions = float | list[float] | None

_FRACTIONS = known(one_of(t.DOUBLE, t.ArrayType(t.DOUBLE)))
_RANKED = kind(
    "a number, date, timestamp or interval",
    lambda k: is_numeric(k) or k in DATETIMES or isinstance(k, t.IntervalType),
    t.DOUBLE,
)


def _moment(rows: ReducedRows, function: LiteralString, *values: Scalar) -> Scalar:
    return rows.reduce(t.DOUBLE, function, *values, depends_on=Volatility.ROUNDING)


def _same_in_duckdb(names: str, arity: int, function: LiteralString) -> None:
    @aggregate(names, *[t.DOUBLE] * arity)
    def body(rows: ReducedRows, *values: Scalar) -> Scalar:
        return _moment(rows, function, *values)


_same_in_duckdb("stddev_samp stddev std", 1, "stddev_samp")
_same_in_duckdb("stddev_pop", 1, "stddev_pop")
_same_in_duckdb("var_samp variance", 1, "var_samp")
_same_in_duckdb("var_pop", 1, "var_pop")
_same_in_duckdb("covar_pop", 2, "covar_pop")
_same_in_duckdb("covar_samp", 2, "covar_samp")
_same_in_duckdb("regr_sxx", 2, "regr_sxx")
_same_in_duckdb("regr_syy", 2, "regr_syy")
_same_in_duckdb("regr_sxy", 2, "regr_sxy")


@aggregate("corr", t.DOUBLE, t.DOUBLE)
def _corr(rows: ReducedRows, y: Scalar, x: Scalar) -> Scalar:
    spread = build(
        t.DOUBLE, "{} * {}", _moment(rows, "regr_sxx", y, x), _moment(rows, "regr_syy", y, x)
    )
    return build(t.DOUBLE, "{} / sqrt(nullif({}, 0))", _moment(rows, "regr_sxy", y, x), spread)


@aggregate("regr_slope", t.DOUBLE, t.DOUBLE)
def _slope(rows: ReducedRows, y: Scalar, x: Scalar) -> Scalar:
    return _where_x_varies(rows, "regr_slope", y, x)


@aggregate("regr_intercept", t.DOUBLE, t.DOUBLE)
def _intercept(rows: ReducedRows, y: Scalar, x: Scalar) -> Scalar:
    return _where_x_varies(rows, "regr_intercept", y, x)


@aggregate("regr_r2", t.DOUBLE, t.DOUBLE)
def _r2(rows: ReducedRows, y: Scalar, x: Scalar) -> Scalar:
    return _where_x_varies(rows, "regr_r2", y, x)


@aggregate("regr_count", NUMERIC, NUMERIC)
def _pairs(rows: ReducedRows, y: Scalar, x: Scalar) -> Scalar:
    return count(rows, y, x)


@aggregate("regr_avgx", NUMERIC, NUMERIC, modifiers=())
def _average_x(rows: ReducedRows, y: Scalar, x: Scalar) -> Scalar:
    return average(rows.having(y), x)


@aggregate("regr_avgy", NUMERIC, NUMERIC, modifiers=())
def _average_y(rows: ReducedRows, y: Scalar, x: Scalar) -> Scalar:
    return average(rows.having(x), y)


@aggregate("skewness", t.DOUBLE)
def _skewness(rows: ReducedRows, value: Scalar) -> Scalar:
    return _standardized_moment(rows, value, 3)


@aggregate("kurtosis", t.DOUBLE)
def _kurtosis(rows: ReducedRows, value: Scalar) -> Scalar:
    return build(t.DOUBLE, "{} - 3", _standardized_moment(rows, value, 4))


@aggregate("median", SUMMABLE)
def _median(rows: ReducedRows, value: Scalar) -> Scalar:
    return _percentile(rows, value, 0.5)


@aggregate("percentile", SUMMABLE, _FRACTIONS, optional(INTEGRAL))
def _percentile(
    rows: ReducedRows, value: Scalar, fractions: Fractions, frequency: Scalar | None = None
) -> Scalar:
    if isinstance(value.type, t.IntervalType):
        return _as_intervals(_percentile(rows, length_of(value), fractions, frequency), value.type)
    value, wanted = cast(value, t.DOUBLE), _checked(fractions)
    if frequency is None:
        return rows.reduce(wanted.type, "quantile_cont", value, wanted)
    negative = fail("The frequency given to percentile cannot be negative.")
    template = "CASE WHEN {1} < 0 THEN {2} ELSE repeat([{0}], {1}) END"
    copies = build(t.ArrayType(t.DOUBLE), template, value, frequency, negative)
    values = rows.reduce(t.ArrayType(copies.type), "list", copies)
    return build(wanted.type, "list_aggr(flatten({}), 'quantile_cont', {})", values, wanted)


@aggregate("percentile_cont", _FRACTIONS, modifiers=("within_group",))
def _continuous(rows: ReducedRows, fractions: Fractions) -> Scalar:
    return _within_group(rows, _percentile, fractions)


@aggregate("percentile_disc", _FRACTIONS, modifiers=("within_group",))
def _discrete(rows: ReducedRows, fractions: Fractions) -> Scalar:
    return _within_group(rows, _approximate, fractions)


@aggregate("percentile_approx approx_percentile", _RANKED, _FRACTIONS, optional(known(t.BIGINT)))
def _approximate(
    rows: ReducedRows, value: Scalar, fractions: Fractions, _accuracy: int = 0
) -> Scalar:
    """The exact value, which is within any accuracy that may be asked for."""
    result = t.ArrayType(value.type) if isinstance(fractions, list) else value.type
    wanted = _checked(fractions)
    if rows.over and isinstance(fractions, list):
        picks = [_discrete_over(rows, value, fraction) for fraction in fractions]
        return build(result, "CASE WHEN {} IS NOT NULL THEN [{}] END", picks[0], picks)
    if rows.over and isinstance(fractions, float):
        return _discrete_over(rows, value, fractions)

    # Spark finds the rank in floating point, where 0.55 * 100 is more than 55.
    def picked(values: Scalar) -> Scalar:
        def at(fraction: Scalar) -> Scalar:
            template = "{0}[greatest(CAST(ceil({1} * len({0})) AS BIGINT), 1)]"
            return build(value.type, template, values, fraction)

        found = each(wanted, at) if isinstance(fractions, list) else at(wanted)
        return build(result, "CASE WHEN {} IS NOT NULL THEN {} END", values, found)

    values = rows.having(value).reduce(t.ArrayType(value.type), "list", value)
    return share(picked, build(values.type, "list_sort({})", values))


def _discrete_over(rows: ReducedRows, value: Scalar, fraction: float) -> Scalar:
    """Where the rank is whole, DuckDB may round it the other way. So both rows are fetched."""
    less, more = constant(max(fraction - 1e-12, 0.0)), constant(min(fraction + 1e-12, 1.0))
    below, above = (rows.reduce(value.type, "quantile_disc", value, f) for f in (less, more))
    template = "CASE WHEN ceil({1} * {0}) = ceil({2} * {0}) THEN {3} ELSE {4} END"
    exact = constant(float(fraction))
    return build(value.type, template, count(rows, value), exact, less, below, above)


def _as_intervals(lengths: Scalar, like: t.DataType) -> Scalar:
    if isinstance(lengths.type, t.ArrayType):
        return each(lengths, lambda length: _as_intervals(length, like))
    return of_length(cast(lengths, t.BIGINT), YEAR_MONTH if is_year_month(like) else DAY_TIME)


@aggregate("approx_top_k", ORDERABLE, optional(known(t.INT)), optional(known(t.INT)))
def _top_k(rows: ReducedRows, value: Scalar, most: int | None = 5, _tracked: int = 0) -> Scalar:
    """The exact counts of the most frequent values, NULL among them."""
    if not most or most < 0:
        raise DefinitionError("approx_top_k returns 1 value or more.")
    boxed = build(t.ArrayType(value.type), "[{}]", value)
    counts = rows.reduce(t.MapType(boxed.type, t.BIGINT), "histogram", boxed)
    entry = t.StructType((t.Field("item", value.type), t.Field("count", t.BIGINT)))
    template = (
        "coalesce(list_transform(list_sort(list_transform(map_entries({}),"
        " lambda e: struct_pack(n := -CAST(e.value AS BIGINT), item := e.key[1])))[:{}],"
        " lambda e: struct_pack(item := e.item, count := -e.n)), [])"
    )
    return build(t.ArrayType(entry), template, counts, most)


def _where_x_varies(rows: ReducedRows, function: LiteralString, y: Scalar, x: Scalar) -> Scalar:
    spread, value = _moment(rows, "regr_sxx", y, x), _moment(rows, function, y, x)
    return build(t.DOUBLE, "CASE WHEN {} <> 0 THEN {} END", spread, value)


def _standardized_moment(rows: ReducedRows, value: Scalar, power: int) -> Scalar:
    """In two passes: DuckDB's own sums of powers lose all their digits far from zero."""

    def moment(values: Scalar, mean: Scalar, deviation: Scalar) -> Scalar:
        template = "list_avg(list_transform({}, lambda e: pow((e - {}) / nullif({}, 0), {})))"
        return build(t.DOUBLE, template, values, mean, deviation, power)

    values = rows.reduce(t.ArrayType(t.DOUBLE), "list", value)
    return share(moment, values, _moment(rows, "avg", value), _moment(rows, "stddev_pop", value))


def _within_group(
    rows: ReducedRows,
    ascending: Callable[[ReducedRows, Scalar, Fractions], Scalar],
    fractions: Fractions,
) -> Scalar:
    if len(rows.order) == 1 and isinstance((value := rows.order[0].value).type, t.IntervalType):
        by_length = replace(rows, order=(replace(rows.order[0], value=length_of(value)),))
        return _as_intervals(_within_group(by_length, ascending, fractions), value.type)
    if len(rows.order) != 1 or not is_numeric(rows.order[0].value.type):
        raise DefinitionError("A percentile needs WITHIN GROUP (ORDER BY a number).")
    key, wanted = rows.order[0], _checked(fractions)
    value, rows = cast(key.value, t.DOUBLE), replace(rows, order=())
    if not key.descending:
        return ascending(rows, value, fractions)
    mirrored = ascending(rows, build(t.DOUBLE, "-{}", value), fractions)
    if isinstance(fractions, list):
        return build(wanted.type, "list_transform({}, lambda e: 0 - e)", mirrored)
    return build(wanted.type, "0 - {}", mirrored)


def _checked(fractions: Fractions) -> Scalar:
    members = fractions if isinstance(fractions, list) else [fractions]
    if not members or not all(f is not None and 0 <= f <= 1 for f in members):
        raise DefinitionError("A percentile's fraction is between 0 and 1.")
    if isinstance(fractions, list):
        return Scalar(literal([float(f) for f in fractions]), t.ArrayType(t.DOUBLE))
    return constant(float(fractions or 0))
