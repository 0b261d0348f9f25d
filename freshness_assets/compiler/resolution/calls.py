"""Finds what a call means: a scalar, aggregate or window function, or one of the project's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import library, tree
from freshness_assets.compiler.functions import arrays, structs
from freshness_assets.compiler.functions.elements import WrittenLambda
from freshness_assets.compiler.library import aggregates, generators
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.resolution import aggregations, naming, sql_functions, stars, windows
from freshness_assets.compiler.scalars.native import DUCKDB_PREFIX
from freshness_assets.compiler.scalars.signatures import LambdaArgument
from freshness_assets.definitions import types as t
from freshness_assets.definitions.queries import Query
from freshness_assets.duck.text import sql
from freshness_assets.problems import DefinitionError

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder

TABLE_FUNCTIONS = ("range", "read_files", "cloud_files", "read_kafka", "event_log", "table_changes")
SPECIAL_FORMS = ("struct", "grouping", "grouping_id", "window", "session_window")
_NAMED_PARAMETERS: dict[str, dict[str, object]] = {
    "mask": {"str": ..., "upperchar": "X", "lowerchar": "x", "digitchar": "n", "otherchar": None}
}
"""The functions that take arguments by name, with each parameter's default if it has one."""


def bind_call(call: tree.Call, binder: Binder) -> Scalar:
    name = call.name
    if not is_built_in(name):
        if call.parts not in binder.env.query.functions:
            raise unknown(call, binder.env.query)
        refuse_modifiers(call)
        return sql_functions.call_scalar(call, binder)
    if call.named:
        call = _by_position(call)
    if name in aggregates():
        bind = windows.bind_window if call.over else aggregations.bind_aggregate
        return bind(call, binder)
    refuse_modifiers(call)
    if name in generators() or name in TABLE_FUNCTIONS:
        place = "in FROM" if name in TABLE_FUNCTIONS else "alone in a select list, or in FROM"
        raise DefinitionError(f"{name} makes rows, so it can only stand {place}.")
    if name in SPECIAL_FORMS:
        return _special_form(call, binder)
    written = stars.expanded(call.arguments, binder)
    given = [
        _argument(naming.unaliased(node), binder, library.takes_lambda(name, n))
        for n, node in enumerate(written)
    ]
    if name == "arrays_zip":
        names = [naming.own_name(node) or str(n) for n, node in enumerate(written)]
        return arrays.named_zip(names, given, binder.env.context)
    return library.call(name, given, binder.env.context)


def is_built_in(name: str) -> bool:
    tables = (library.functions(), aggregates(), generators(), TABLE_FUNCTIONS, SPECIAL_FORMS)
    return any(name in table for table in tables) or name.startswith(DUCKDB_PREFIX)


def unknown(call: tree.Call, query: Query) -> DefinitionError:
    own = (".".join(parts) for parts in query.functions)
    others = [*aggregates(), *generators(), *TABLE_FUNCTIONS, *SPECIAL_FORMS, *own]
    return library.unknown_function(call.name, others)


def refuse_modifiers(call: tree.Call) -> None:
    """For a function that is no aggregate."""
    written = {
        "DISTINCT": call.distinct,
        "WITHIN GROUP": call.within_group,
        "FILTER": call.where,
        "IGNORE NULLS or RESPECT NULLS": call.ignore_nulls is not None,
        "OVER": call.over,
    }
    for modifier in filter(written.get, written):
        raise DefinitionError(f"{call.name} is not an aggregate, so it takes no {modifier}.")


def _special_form(call: tree.Call, binder: Binder) -> Scalar:
    if call.name == "struct":
        fields = stars.expanded(call.arguments, binder)
        names = [naming.field_name(node, position) for position, node in enumerate(fields)]
        return structs.struct_of(names, [binder.bind(naming.unaliased(node)) for node in fields])
    if call.name in ("window", "session_window"):
        name = tree.Name(call.at, call.parts)
        if binder.scope.find(name) is None:
            raise DefinitionError(f"{call.name}() can only stand in GROUP BY or in a select list.")
        return binder.bind(name)
    if binder.grouping is None:
        raise DefinitionError(f"{call.name} needs GROUP BY with ROLLUP, CUBE or GROUPING SETS.")
    return binder.grouping.indicator(call, binder)


def _by_position(call: tree.Call) -> tree.Call:
    parameters = _NAMED_PARAMETERS.get(call.name)
    if parameters is None:
        raise DefinitionError(f"{call.name} takes no named arguments.\nGive them by position.")
    given, arguments = dict(call.named), list(call.arguments)
    for name, default in list(parameters.items())[len(arguments) :]:
        if name not in given and default is ...:
            raise DefinitionError(f"{call.name} needs a value for its parameter {name}.")
        arguments.append(given.pop(name, tree.Literal(call.at, default, t.STRING)))
    for name in given:
        problem = f"is given {name} twice" if name in parameters else f"has no parameter {name}"
        raise DefinitionError(f"{call.name} {problem}.")
    return replace(call, arguments=tuple(arguments), named=())


def _argument(node: tree.Expression, binder: Binder, is_body: bool) -> Scalar | LambdaArgument:
    """Where a lambda function is wanted, any other expression is one that ignores its variables."""
    variable = sql("x{}_{}", len(binder.env.inside), binder.lambdas)
    if not isinstance(node, tree.Lambda):
        if is_body:
            inner = replace(binder, lambdas=binder.lambdas + 1)
            return WrittenLambda(0, lambda _: inner.bind(node), variable)
        return binder.bind(node)
    names = [name.lower() for name in node.parameters]
    if len(set(names)) < len(names):
        raise DefinitionError("A lambda function's variables need different names.", node.at)

    def apply(values: Sequence[Scalar]) -> Scalar:
        variables = {**binder.variables, **dict(zip(names, values, strict=True))}
        return replace(binder, variables=variables, lambdas=binder.lambdas + 1).bind(node.body)

    return WrittenLambda(len(names), apply, variable)
