"""Constants, typed as Spark types them."""

from datetime import date, datetime
from decimal import Decimal

from freshness_assets.compiler.plan import Constant, Scalar
from freshness_assets.definitions import types as t
from freshness_assets.duck import types as duck
from freshness_assets.duck.text import literal
from freshness_assets.problems import DefinitionError

BITS: dict[t.DataType, int] = {t.TINYINT: 8, t.SMALLINT: 16, t.INT: 32, t.BIGINT: 64}
MAX_PRECISION = 38


def constant(value: object, data_type: t.DataType | None = None) -> Scalar:
    """A Python value as a literal. An aware datetime is a TIMESTAMP, a naive one an NTZ."""
    if data_type is None:
        data_type = _type_of(value)
    if isinstance(data_type, t.DecimalType) and isinstance(value, int):
        value = Decimal(value)
    text = literal(value)
    if not isinstance(value, str | bool | float | date) or data_type == t.FLOAT:
        text = duck.cast(text, data_type)
    return Scalar(text, data_type, constant=Constant(value))


def fits(value: int, integral: t.DataType) -> bool:
    limit = 1 << (BITS[integral] - 1)
    return -limit <= value < limit


def decimal_type_of(value: Decimal) -> t.DecimalType:
    """The narrowest type that holds every written digit."""
    scale = max(0, -int(value.as_tuple().exponent))
    precision = max(value.adjusted() + 1, 0) + scale
    if precision > MAX_PRECISION:
        raise DefinitionError(f"{value:f} has more than the 38 digits that a DECIMAL holds.")
    return t.DecimalType(max(precision, 1), scale)


def _type_of(value: object) -> t.DataType:
    match value:
        case None:
            return t.VOID
        case bool():
            return t.BOOLEAN
        case int() if fits(value, t.BIGINT):
            return t.INT if fits(value, t.INT) else t.BIGINT
        case int() | Decimal():
            return decimal_type_of(Decimal(value))
        case float():
            return t.DOUBLE
        case str():
            return t.STRING
        case bytes():
            return t.BINARY
        case datetime():
            return t.TIMESTAMP if value.tzinfo else t.TIMESTAMP_NTZ
        case date():
            return t.DATE
    raise TypeError(f"no Spark type for {value!r}")
