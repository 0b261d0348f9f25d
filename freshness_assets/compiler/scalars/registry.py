"""How a scalar function or an operator is declared, and how its arguments are bound.

    define("upper ucase", [t.STRING], t.STRING, "upper({})")

    @function("round", NUMERIC, optional(known(t.INT)))
    def _round(value: Scalar, scale: int | None = 0) -> Scalar: ...

A body gets arguments already cast, and the `FunctionContext` if it has a keyword `context`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import LiteralString, TypeVar

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.constants import fold
from freshness_assets.compiler.scalars.expressions import build, converted
from freshness_assets.compiler.scalars.signatures import (
    LAMBDA,
    Accepted,
    Accepts,
    LambdaArgument,
    as_parameter,
)
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

Body = TypeVar("Body", bound=Callable[..., Scalar])


@dataclass(frozen=True)
class FunctionContext:
    """What a function may know about the session."""

    time_zone: str = "UTC"
    catalog: str = "main"
    schema: str = "default"


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Accepts, ...]
    body: Callable[..., Scalar]
    family: str
    """The name of the module that declares it."""

    def apply(
        self, arguments: Sequence[Scalar | LambdaArgument], context: FunctionContext
    ) -> Scalar:
        values = bind(self.name, self.parameters, arguments, context)
        code = self.body.__code__
        wants_context = "context" in code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        return self.body(*values, context=context) if wants_context else self.body(*values)


FUNCTIONS: dict[str, Function] = {}


def function(names: str, *accepted: Accepted) -> Callable[[Body], Body]:
    """Register the decorated body under each of the space-separated names."""

    def register(body: Body) -> Body:
        family = _declaring_module()
        for name in names.split():
            if name in FUNCTIONS:
                raise ValueError(f"{name} is already declared in {FUNCTIONS[name].family}")
            FUNCTIONS[name] = Function(name, tuple(map(as_parameter, accepted)), body, family)
        return body

    return register


def define(
    names: str,
    accepted: Sequence[Accepted],
    returns: t.DataType | None,
    template: LiteralString,
    *,
    convert: bool = False,
) -> None:
    """Register a function that is one template. It returns its first argument's type if None.

    With `convert`, the template's value is cast: DuckDB's `length` is a BIGINT, Spark's an INT.
    """

    @function(names, *accepted)
    def body(*arguments: Scalar) -> Scalar:
        make = converted if convert else build
        return make(returns or arguments[0].type, template, *arguments)


def bind(
    name: str,
    accepted: Sequence[Accepted],
    arguments: Sequence[Scalar | LambdaArgument],
    context: FunctionContext,
) -> list[object]:
    """Check the arguments' number and types, and convert each as its parameter says."""
    parameters = [as_parameter(each) for each in accepted]
    least = sum(parameter.required for parameter in parameters)
    endless = bool(parameters) and parameters[-1].repeats
    if len(arguments) < least or (len(arguments) > len(parameters) and not endless):
        most = " or more" if endless else f" to {len(parameters)}" * (least < len(parameters))
        noun = "argument" if (least, most) == (1, "") else "arguments"
        raise DefinitionError(f"{name} takes {least}{most} {noun}, not {len(arguments)}.")
    return [
        _convert(f"Argument {i + 1} of {name}", parameters[min(i, len(parameters) - 1)], a, context)
        for i, a in enumerate(arguments)
    ]


def _convert(
    what: str, parameter: Accepts, given: Scalar | LambdaArgument, context: FunctionContext
) -> object:
    if isinstance(given, LambdaArgument):
        if parameter.target is LAMBDA.target:
            return given
        raise DefinitionError(f"{what} must be {parameter.description}, not a lambda function.")
    target = parameter.target(given.type)
    if target is None:
        found = str(given.type).upper()
        raise DefinitionError(f"{what} must be {parameter.description}, not {found}.")
    value = cast(given, target)
    if not parameter.constant:
        return value
    folded = fold(value, context.time_zone)
    if folded is None:
        raise DefinitionError(f"{what} must be a constant.")
    return folded.value


def _declaring_module() -> str:
    import inspect

    frame = inspect.currentframe()
    while frame and frame.f_globals["__name__"] == __name__:
        frame = frame.f_back
    return frame.f_globals["__name__"].rpartition(".")[2] if frame else ""
