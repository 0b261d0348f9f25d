"""Aggregates that count, add up, pick or collect values."""

from dataclasses import replace
from decimal import Decimal
from typing import LiteralString

from freshness_assets.compiler.functions import arrays
from freshness_assets.compiler.functions.comparisons import in_spark_order
from freshness_assets.compiler.functions.strings import TEXT_OR_BYTES
from freshness_assets.compiler.plan import Scalar, SortKey, Volatility
from freshness_assets.compiler.reducers import ReducedRows, aggregate
from freshness_assets.compiler.scalars import decimals
from freshness_assets.compiler.scalars.expressions import attempt, build, converted, derived, share
from freshness_assets.compiler.scalars.intervals import (
    DAY_TIME,
    YEAR_MONTH,
    is_year_month,
    length_of,
    of_length,
)
from freshness_assets.compiler.scalars.kinds import is_atomic, is_natively_ordered, is_numeric
from freshness_assets.compiler.scalars.literals import MAX_PRECISION, constant
from freshness_assets.compiler.scalars.signatures import (
    ANY,
    ARRAY,
    INTEGRAL,
    ORDERABLE,
    kind,
    known,
    many,
    optional,
)
from freshness_assets.definitions import types as t
from freshness_assets.duck import types as duck
from freshness_assets.duck.text import Sql, literal, sql
from freshness_assets.problems import DefinitionError

SUMMABLE = kind(
    "a number or an interval", lambda k: is_numeric(k) or isinstance(k, t.IntervalType), t.DOUBLE
)
_AMOUNT = replace(
    SUMMABLE, target=lambda given: t.DOUBLE if given == t.TIMESTAMP else SUMMABLE.target(given)
)
_MOST_BY_KEY = 100_000
_FLAG = optional(known(kind("TRUE or FALSE", lambda given: given == t.BOOLEAN)))


def finish_sum(total: Sql, result: t.DataType) -> Sql:
    """Spark's `sum`, from DuckDB's."""
    return duck.cast(total, result)


def finish_average(total: Sql, count: Sql, argument: t.DataType, result: t.DataType) -> Sql:
    """Spark's `avg`, from DuckDB's `sum` and `count`."""
    if not (isinstance(argument, t.DecimalType) and isinstance(result, t.DecimalType)):
        return sql("(CAST({} AS DOUBLE) / nullif({}, 0))", total, count)
    if argument.precision + 10 + result.scale <= MAX_PRECISION - argument.scale:
        units = sql("CAST({} * {} AS HUGEINT)", total, 10**result.scale)
    else:
        digits = sql("CAST(replace(CAST({} AS VARCHAR), '.', '') AS HUGEINT)", total)
        units = sql("({} * {})", digits, 10 ** (result.scale - argument.scale))
    quotient = _rounded_quotient(Scalar(units, t.BIGINT), Scalar(count, t.BIGINT))
    unit = literal(Decimal(1).scaleb(-result.scale))
    return duck.cast(sql("CAST({} AS DECIMAL(38,0)) * {}", quotient.sql, unit), result)


@aggregate("count", many(ANY))
def count(rows: ReducedRows, *values: Scalar) -> Scalar:
    if len(values) > 1:
        return rows.having(*values).reduce(t.BIGINT, "count", build(t.VOID, "row({})", values))
    return rows.reduce(t.BIGINT, "count" if values else "count_star", *values)


@aggregate("count_if", t.BOOLEAN)
def _count_if(rows: ReducedRows, condition: Scalar) -> Scalar:
    return count(rows, build(t.BOOLEAN, "nullif({}, FALSE)", condition))


@aggregate("approx_count_distinct", ORDERABLE, optional(known(t.DOUBLE)))
def _approx_count_distinct(rows: ReducedRows, value: Scalar, _error: float | None = None) -> Scalar:
    """The exact count, which is within any error that may be asked for."""
    return count(replace(rows, distinct=True), value)


@aggregate("sum", _AMOUNT)
def _sum(rows: ReducedRows, value: Scalar) -> Scalar:
    return _summed(_total(rows, value), value.type)


@aggregate("try_sum", _AMOUNT)
def _try_sum(rows: ReducedRows, value: Scalar) -> Scalar:
    return attempt(lambda total: _summed(total, value.type), _total_or_null(rows, value))


@aggregate("avg mean", _AMOUNT)
def average(rows: ReducedRows, value: Scalar) -> Scalar:
    return share(lambda s, n: _averaged(s, n, value.type), _total(rows, value), count(rows, value))


@aggregate("try_avg", _AMOUNT)
def _try_average(rows: ReducedRows, value: Scalar) -> Scalar:
    return attempt(
        lambda s, n: _averaged(s, n, value.type), _total_or_null(rows, value), count(rows, value)
    )


@aggregate("max", ORDERABLE)
def _max(rows: ReducedRows, value: Scalar) -> Scalar:
    if is_natively_ordered(value.type):
        return rows.reduce(value.type, "max", value)
    return rows.reduce(value.type, "arg_max", value, in_spark_order(value))


@aggregate("min", ORDERABLE)
def _min(rows: ReducedRows, value: Scalar) -> Scalar:
    if is_natively_ordered(value.type):
        return rows.reduce(value.type, "min", value)
    return rows.reduce(value.type, "arg_min", value, in_spark_order(value))


@aggregate("max_by", ANY, ORDERABLE, optional(known(t.INT)))
def _max_by(rows: ReducedRows, value: Scalar, key: Scalar, *most: int | None) -> Scalar:
    return _by_key(rows, "arg_max", value, key, *most)


@aggregate("min_by", ANY, ORDERABLE, optional(known(t.INT)))
def _min_by(rows: ReducedRows, value: Scalar, key: Scalar, *most: int | None) -> Scalar:
    return _by_key(rows, "arg_min", value, key, *most)


@aggregate("bool_and every", t.BOOLEAN)
def _bool_and(rows: ReducedRows, value: Scalar) -> Scalar:
    return rows.reduce(t.BOOLEAN, "bool_and", value)


@aggregate("bool_or any some", t.BOOLEAN)
def _bool_or(rows: ReducedRows, value: Scalar) -> Scalar:
    return rows.reduce(t.BOOLEAN, "bool_or", value)


@aggregate("bit_and", INTEGRAL)
def _bit_and(rows: ReducedRows, value: Scalar) -> Scalar:
    return rows.reduce(value.type, "bit_and", value)


@aggregate("bit_or", INTEGRAL)
def _bit_or(rows: ReducedRows, value: Scalar) -> Scalar:
    return rows.reduce(value.type, "bit_or", value)


@aggregate("bit_xor", INTEGRAL)
def _bit_xor(rows: ReducedRows, value: Scalar) -> Scalar:
    return rows.reduce(value.type, "bit_xor", value)


@aggregate("first first_value any_value", ANY, _FLAG, modifiers=("distinct", "nulls"))
def _first(rows: ReducedRows, value: Scalar, ignore_nulls: bool = False) -> Scalar:
    rows = _picking(rows, value, ignore_nulls)
    return rows.reduce(value.type, "first", value, depends_on=Volatility.ROW_ORDER)


@aggregate("last last_value", ANY, _FLAG, modifiers=("distinct", "nulls"))
def _last(rows: ReducedRows, value: Scalar, ignore_nulls: bool = False) -> Scalar:
    rows = _picking(rows, value, ignore_nulls)
    return rows.reduce(value.type, "last", value, depends_on=Volatility.ROW_ORDER)


@aggregate("collect_list array_agg", ANY, modifiers=("distinct", "nulls"))
def collected(rows: ReducedRows, value: Scalar) -> Scalar:
    array = t.ArrayType(value.type)
    rows = replace(rows if rows.ignore_nulls is False else rows.having(value), ignore_nulls=None)
    values = rows.reduce(array, "list", value, depends_on=Volatility.ROW_ORDER)
    return build(array, "coalesce({}, [])", values)


@aggregate("collect_set", ORDERABLE)
def _collect_set(rows: ReducedRows, value: Scalar) -> Scalar:
    """Spark promises no order. Sorted, the result does not depend on that of the rows."""
    array = t.ArrayType(value.type)
    values = replace(rows, distinct=True).having(value).reduce(array, "list", value)
    return arrays.ordered(
        build(array, "coalesce({}, [])", values), descending=False, nulls_first=True
    )


@aggregate("collect_union", ARRAY)
def _collect_union(rows: ReducedRows, array: Scalar) -> Scalar:
    members = build(array.type, "flatten({})", collected(rows, array))
    present = build(array.type, "list_filter({}, lambda member: member IS NOT NULL)", members)
    return arrays.ordered(arrays.distinct(present), descending=False, nulls_first=True)


@aggregate(
    "listagg string_agg",
    TEXT_OR_BYTES,
    optional(known(TEXT_OR_BYTES)),
    modifiers=("distinct", "within_group"),
)
def _listagg(rows: ReducedRows, value: Scalar, separator: str | bytes | None = None) -> Scalar:
    if separator is not None and isinstance(separator, bytes) != (value.type == t.BINARY):
        raise DefinitionError("listagg takes strings or binary values, not one of each.")
    if value.type == t.BINARY:
        digits = separator.hex() if isinstance(separator, bytes) else None
        joined = _listagg(rows, build(t.STRING, "hex({})", value), digits)
        return build(t.BINARY, "unhex({})", joined)
    between = constant(separator or "")
    if rows.distinct and any(key.value.sql != value.sql for key in rows.order):
        # DuckDB sorts distinct values only by themselves, and these were cast to strings.
        values = arrays.distinct(collected(replace(rows, distinct=False), value))
        return build(t.STRING, "list_aggr({}, 'string_agg', {})", values, between)
    return rows.reduce(t.STRING, "string_agg", value, between, depends_on=Volatility.ROW_ORDER)


@aggregate("mode", optional(ORDERABLE), _FLAG, modifiers=("within_group",))
def _mode(rows: ReducedRows, value: Scalar | None = None, _deterministic: bool = False) -> Scalar:
    """Of values that are equally frequent, the first in order."""
    order = (SortKey(value),) if value else rows.order
    if len(order) != 1 or (value and rows.order):
        raise DefinitionError("Write mode(value), or mode() WITHIN GROUP (ORDER BY value).")
    key = order[0].value
    if value is None and not is_atomic(key.type):
        raise DefinitionError("mode() WITHIN GROUP cannot take an array or a struct.")
    return replace(rows, order=order).reduce(key.type, "mode", key)


def _by_key(
    rows: ReducedRows, function: LiteralString, value: Scalar, key: Scalar, *most: int | None
) -> Scalar:
    """The value with the extreme key, or an array of the `most` extreme. It may be NULL."""
    key, order = in_spark_order(key), Volatility.ROW_ORDER
    if not most:
        return rows.reduce(value.type, function + "_null", value, key, depends_on=order)
    if not 0 < (most[0] or 0) <= _MOST_BY_KEY:
        raise DefinitionError(f"max_by and min_by return between 1 and {_MOST_BY_KEY} values.")
    boxed = build(t.ArrayType(value.type), "[{}]", value)
    found = rows.reduce(boxed.type, function, boxed, key, constant(most[0]), depends_on=order)
    return build(boxed.type, "flatten({})", found)


def _picking(rows: ReducedRows, value: Scalar, ignore_nulls: bool) -> ReducedRows:
    ignore_nulls = ignore_nulls or bool(rows.ignore_nulls)
    if rows.over is None:
        return replace(rows.having(value) if ignore_nulls else rows, ignore_nulls=False)
    if rows.where or rows.distinct:
        raise DefinitionError("first and last take no FILTER or DISTINCT together with OVER.")
    return replace(rows, ignore_nulls=ignore_nulls)


def _total(rows: ReducedRows, value: Scalar) -> Scalar:
    """DuckDB's sum: a HUGEINT, a DECIMAL(38, s) or a DOUBLE."""
    if isinstance(value.type, t.IntervalType):
        value = length_of(value)
    rounding = Volatility.ROUNDING if value.type in t.FLOATING else Volatility.NONE
    return rows.reduce(value.type, "sum", value, depends_on=rounding)


def _total_or_null(rows: ReducedRows, value: Scalar) -> Scalar:
    """DuckDB's sum of long decimals raises if it overflows, so each is added up in two halves."""
    if not isinstance(value.type, t.DecimalType) or value.type.precision + 10 <= MAX_PRECISION:
        return _total(rows, value)
    wide = t.DecimalType(MAX_PRECISION, value.type.scale)
    if rows.distinct:
        values = rows.reduce(t.ArrayType(value.type), "list", value)
        return attempt(lambda given: build(wide, "list_sum({})", given), values)
    digits = build(t.BIGINT, "CAST(replace(CAST({} AS VARCHAR), '.', '') AS HUGEINT)", value)
    high = rows.reduce(t.BIGINT, "sum", build(t.BIGINT, "{} // {}", digits, 10**18))
    low = rows.reduce(t.BIGINT, "sum", build(t.BIGINT, "{} % {}", digits, 10**18))
    return attempt(
        lambda a, b: decimals.scaled(build(t.BIGINT, "{} * {} + {}", a, 10**18, b), wide), high, low
    )


def _summed(total: Scalar, argument: t.DataType) -> Scalar:
    result: t.DataType = t.BIGINT if argument in t.INTEGRAL else t.DOUBLE
    if isinstance(argument, t.IntervalType):
        return of_length(converted(t.BIGINT, "{}", total), argument)
    if isinstance(argument, t.DecimalType):
        result = t.DecimalType(min(argument.precision + 10, MAX_PRECISION), argument.scale)
    return derived(finish_sum(total.sql, result), result, [total])


def _averaged(total: Scalar, rows: Scalar, argument: t.DataType) -> Scalar:
    result: t.DataType = t.DOUBLE
    if isinstance(argument, t.IntervalType):
        # Spark adds them up as an interval, which can overflow.
        total = converted(t.INT if is_year_month(argument) else t.BIGINT, "{}", total)
        wide = build(t.BIGINT, "CAST({} AS HUGEINT)", total)
        length = converted(t.BIGINT, "{}", _rounded_quotient(wide, rows))
        return of_length(length, YEAR_MONTH if is_year_month(argument) else DAY_TIME)
    if isinstance(argument, t.DecimalType):
        sizes = (min(size + 4, MAX_PRECISION) for size in (argument.precision, argument.scale))
        result = t.DecimalType(*sizes)
    return derived(finish_average(total.sql, rows.sql, argument, result), result, [total, rows])


def _rounded_quotient(total: Scalar, rows: Scalar) -> Scalar:
    """Of whole numbers, with a half rounded away from zero."""
    return build(t.BIGINT, "({0} + sign({0}) * ({1} // 2)) // nullif({1}, 0)", total, rows)
