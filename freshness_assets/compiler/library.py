"""Every built-in function and operator, by name.

The modules of `functions` register what they declare when they are imported, which happens here
at the first look-up. A new module there needs no other mention.
"""

import pkgutil
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module

from freshness_assets.compiler import functions as families
from freshness_assets.compiler.functions.collated import call_collated
from freshness_assets.compiler.generators import GENERATORS, Generator
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.reducers import REDUCERS, Reducer
from freshness_assets.compiler.scalars.kinds import is_collated
from freshness_assets.compiler.scalars.native import DUCKDB_PREFIX, call_native, native_functions
from freshness_assets.compiler.scalars.registry import FUNCTIONS, Function, FunctionContext
from freshness_assets.compiler.scalars.signatures import LAMBDA, LambdaArgument
from freshness_assets.problems import DefinitionError, did_you_mean

_INSTEAD = {"input_file_name": "\nSelect _metadata.file_path."}


def functions() -> Mapping[str, Function]:
    """The scalar functions and the operators."""
    _import_families()
    return FUNCTIONS


def aggregates() -> Mapping[str, Reducer]:
    """The aggregate and window functions."""
    _import_families()
    return REDUCERS


def generators() -> Mapping[str, Generator]:
    _import_families()
    return GENERATORS


def call(
    name: str, arguments: Sequence[Scalar | LambdaArgument], context: FunctionContext
) -> Scalar:
    """Apply a function or operator. A `DefinitionError` from here has no origin yet."""
    name = name.lower()
    if name.startswith(DUCKDB_PREFIX):
        return call_native(name.removeprefix(DUCKDB_PREFIX), arguments)
    if name not in functions():
        raise unknown_function(name)
    if any(isinstance(given, Scalar) and is_collated(given.type) for given in arguments):
        return call_collated(functions()[name], arguments, context)
    return functions()[name].apply(arguments, context)


def takes_lambda(name: str, position: int) -> bool:
    parameters = functions()[name].parameters if name in functions() else ()
    return position < len(parameters) and parameters[position].target is LAMBDA.target


def unknown_function(name: str, others: Sequence[str] = ()) -> DefinitionError:
    """The refusal of a name that is neither a scalar function nor among `others`."""
    advice = _INSTEAD.get(name) or did_you_mean(name, [*functions(), *others])
    if not advice and name in native_functions():
        advice = f"\nFor DuckDB's function of that name, write {DUCKDB_PREFIX}{name}(…)."
    advice = advice or "\nSHOW FUNCTIONS lists those that are, and CREATE FUNCTION adds your own."
    return DefinitionError(f"The function {name} is not supported.{advice}")


@cache
def _import_families() -> None:
    for module in pkgutil.iter_modules(families.__path__):
        import_module(f"{families.__name__}.{module.name}")
