"""CAST and TRY_CAST."""

from freshness_assets.definitions import types as t
from freshness_assets.dialect.plan import Scalar
from freshness_assets.dialect.scalars.expressions import attempt, converted


def cast(value: Scalar, target: t.DataType) -> Scalar:
    return value if value.type == target else converted(target, "{}", value)


def try_cast(value: Scalar, target: t.DataType) -> Scalar:
    return attempt(lambda v: cast(v, target), value)
