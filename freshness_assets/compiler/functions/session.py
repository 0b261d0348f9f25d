"""The clock, the session, chance, and raising errors."""

from getpass import getuser

from freshness_assets.compiler.plan import Scalar, Volatility
from freshness_assets.compiler.scalars import zones
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import build, converted, volatile
from freshness_assets.compiler.scalars.from_string import NOW, TODAY
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import FunctionContext, function
from freshness_assets.compiler.scalars.signatures import ANY, NUMERIC, exactly, known, optional
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_SEED = optional(known(exactly(t.INT, t.BIGINT)))
_ALPHANUMERIC = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

function("current_timestamp now getdate")(lambda: NOW)
function("current_date curdate")(lambda: TODAY)
function("localtimestamp")(lambda: zones.wall_clock(NOW))
function("current_timezone")(lambda *, context: constant(context.time_zone))
function("current_catalog")(lambda *, context: constant(context.catalog))
function("current_user user session_user")(lambda: constant(getuser()))
function("typeof", ANY)(lambda value: constant(str(value.type)))


@function("current_schema current_database")
def _current_schema(*, context: FunctionContext) -> Scalar:
    return constant(context.schema)


@function("rand random", _SEED)
def _rand(seed: int | None = None) -> Scalar:
    """Spark's sequence for a seed depends on its partitions, so a seed fixes nothing here."""
    return volatile(build(t.DOUBLE, "random()"), Volatility.RANDOM)


@function("randn", _SEED)
def _randn(seed: int | None = None) -> Scalar:
    return build(t.DOUBLE, "sqrt(-2 * ln(1 - {})) * cos(2 * pi() * {})", _rand(), _rand())


@function("uniform", NUMERIC, NUMERIC, _SEED)
def _uniform(low: Scalar, high: Scalar, seed: int | None = None) -> Scalar:
    a, b = cast(low, t.DOUBLE), cast(high, t.DOUBLE)
    value = build(t.DOUBLE, "{0} + ({1} - {0}) * {2}", a, b, _rand())
    if low.reads or high.reads:
        raise DefinitionError("The bounds of uniform must be constants.")
    return cast(value, max(low.type, high.type, key=_breadth))


def _breadth(number: t.DataType) -> tuple[int, int]:
    """`uniform` has the type of its broader bound, not one that holds both."""
    if isinstance(number, t.DecimalType):
        return 1, number.precision
    return (2, t.FLOATING.index(number)) if number in t.FLOATING else (0, t.INTEGRAL.index(number))


@function("randstr", known(t.INT), _SEED)
def _randstr(length: int | None, seed: int | None = None) -> Scalar:
    if (length or 0) < 0:
        raise DefinitionError("The length of randstr cannot be negative.")
    letter = build(t.STRING, "{}[1 + CAST(floor({} * 62) AS INTEGER)]", _ALPHANUMERIC, _rand())
    return build(t.STRING, "concat('', {})", [letter] * (length or 0) or "")


@function("uuid")
def _uuid() -> Scalar:
    return volatile(converted(t.STRING, "uuid()"), Volatility.RANDOM)


@function("raise_error", t.STRING)
def _raise_error(message: Scalar) -> Scalar:
    """Unlike `fail`, it may stand anywhere: DuckDB drops from `coalesce` what can only be NULL."""
    return build(t.VOID, "CAST(concat('«', {}, '»') AS INTEGER)", message)


@function("assert_true", t.BOOLEAN, optional(t.STRING))
def _assert_true(condition: Scalar, message: Scalar | None = None) -> Scalar:
    failure = _raise_error(message or constant("The condition of assert_true is not true."))
    return converted(t.VOID, "CASE WHEN {} THEN NULL ELSE {} END", condition, failure)
