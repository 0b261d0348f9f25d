"""What a function accepts in each position, and how an argument is converted to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars import kinds
from freshness_assets.compiler.scalars.coercion import converts_implicitly
from freshness_assets.definitions import types as t


@dataclass(frozen=True)
class LambdaArgument:
    """An argument such as `(x, i) -> x + i`. `apply` types its body for the given variables."""

    arity: int
    """0 for a plain expression, which takes any number of variables."""
    apply: Callable[[Sequence[Scalar]], Scalar]


@dataclass(frozen=True)
class Accepts:
    description: str
    target: Callable[[t.DataType], t.DataType | None]
    """The type that an argument is cast to, or None if it is not accepted."""
    required: bool = True
    repeats: bool = False
    constant: bool = False


Accepted = Accepts | t.DataType


def one_of(*types: t.DataType) -> Accepts:
    """Any of these types as it is, or else whatever converts implicitly to one of them."""

    def target(given: t.DataType) -> t.DataType | None:
        if given in types:
            return given
        return next((wanted for wanted in types if converts_implicitly(given, wanted)), None)

    return Accepts(" or ".join(str(data_type).upper() for data_type in types), target)


def kind(
    description: str, test: Callable[[t.DataType], bool], otherwise: t.DataType | None = None
) -> Accepts:
    """Any type that passes the test. NULL, and a string if it can, is cast to `otherwise`."""

    def target(given: t.DataType) -> t.DataType | None:
        if test(given):
            return given
        untyped = given in (t.VOID, t.STRING)
        return (
            otherwise if otherwise and untyped and converts_implicitly(given, otherwise) else None
        )

    return Accepts(description, target)


def exactly(*types: t.DataType) -> Accepts:
    """One of these types, or NULL as the first. Spark converts nothing else for some functions."""
    description = " or ".join(str(data_type).upper() for data_type in types)
    targets: dict[t.DataType, t.DataType] = {t.VOID: types[0], **{each: each for each in types}}
    return Accepts(description, targets.get)


def optional(accepted: Accepted) -> Accepts:
    return replace(as_parameter(accepted), required=False)


def many(accepted: Accepted) -> Accepts:
    """Zero or more, in the last position."""
    return replace(as_parameter(accepted), required=False, repeats=True)


def known(accepted: Accepted) -> Accepts:
    """A constant expression. The function is given its Python value, which may be None."""
    return replace(as_parameter(accepted), constant=True)


def as_parameter(accepted: Accepted) -> Accepts:
    return accepted if isinstance(accepted, Accepts) else one_of(accepted)


ANY = kind("any value", lambda _: True)
ORDERABLE = kind("a value that can be compared", kinds.is_orderable)
NUMERIC = kind("a number", kinds.is_numeric, t.DOUBLE)
INTEGRAL = kind("a whole number", t.INTEGRAL.__contains__, t.BIGINT)
MOMENT = one_of(t.TIMESTAMP, t.TIMESTAMP_NTZ)
ARRAY = kind("an ARRAY", lambda given: isinstance(given, t.ArrayType), t.ArrayType(t.VOID))
MAP = kind("a MAP", lambda given: isinstance(given, t.MapType), t.MapType(t.VOID, t.VOID))
STRUCT = kind("a STRUCT", lambda given: isinstance(given, t.StructType))
LAMBDA = kind("a lambda function such as x -> x + 1", lambda _: False)
