"""Functions made by CREATE FUNCTION, whose bodies are written out where they are called."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import tree
from freshness_assets.compiler.parser import parse_expression, parse_query
from freshness_assets.compiler.plan import Node, Scalar, Volatility, reference
from freshness_assets.compiler.resolution import queries
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.scopes import Scope, ScopeColumn, check_width
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.definitions import types as t
from freshness_assets.definitions.queries import Parameter, SqlFunction
from freshness_assets.problems import DefinitionError, did_you_mean

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder


def call_scalar(call: tree.Call, binder: Binder) -> Scalar:
    function = binder.env.catalog.function(binder.env.query.functions[call.parts])
    if function.returns_table:
        raise DefinitionError(f"{call.name} returns a table, so it can only stand in FROM.")
    syntax = parse_expression(function.body.text, function.body.origin)
    value = _within(function, call, binder).bind(syntax)
    return cast(value, function.returns) if function.returns else value


def call_table(call: tree.Call, binder: Binder) -> Node:
    function = binder.env.catalog.function(binder.env.query.functions[call.parts])
    if not function.returns_table:
        raise DefinitionError(f"{call.name} returns a value, so it cannot stand in FROM.")
    inner = _within(function, call, binder)
    env = replace(inner.env, outer=inner)
    node = queries.plan_query(parse_query(function.body.text, function.body.origin), env)
    if not isinstance(function.returns, t.StructType):
        return node
    fields = function.returns.fields
    names = [field.name for field in fields]
    check_width(names, len(node.columns), f"The body of {call.name}", function.origin)
    values = [cast(reference(c), field.type) for c, field in zip(node.columns, fields, strict=True)]
    return queries.projected(node, names, values, env)


def _within(function: SqlFunction, call: tree.Call, binder: Binder) -> Binder:
    """For the body, whose only columns are the parameters."""
    env = binder.env.entering(function.name, function.body, call.at)
    empty = replace(binder.over_rows(f"the body of {call.name}"), scope=Scope(), variables={})
    given = _arguments(function, call, binder.bind)
    entries = []
    for parameter in function.parameters:
        value = given.get(parameter.name.lower()) or _default(parameter, call, empty, env)
        value = _passed(value, parameter, call)
        if Volatility.RANDOM in value.volatility:
            if binder.pending is None or binder.lambdas:
                raise DefinitionError(f"{call.name} cannot take a random argument here.")
            value = binder.pending.computed(value)
        entries.append(ScopeColumn(parameter.name, value, function.name.parts))
    return replace(empty, env=env, scope=Scope(tuple(entries)), in_function=True)


def _arguments(
    function: SqlFunction, call: tree.Call, bind: Callable[[tree.Expression], Scalar]
) -> dict[str, Scalar]:
    names = [parameter.name.lower() for parameter in function.parameters]
    if len(call.arguments) > len(names):
        raise DefinitionError(
            f"{call.name} takes {len(names)} arguments, not {len(call.arguments)}."
        )
    given = dict(zip(names, call.arguments, strict=False))
    for name, node in call.named:
        if name in given:
            raise DefinitionError(f"{call.name} is given {name} twice.")
        if name not in names:
            raise DefinitionError(
                f"{call.name} has no parameter {name}.{did_you_mean(name, names)}"
            )
        given[name] = node
    return {name: bind(node) for name, node in given.items()}


def _default(parameter: Parameter, call: tree.Call, empty: Binder, env: Environment) -> Scalar:
    default = parameter.default
    if default is None:
        raise DefinitionError(f"{call.name} needs a value for its parameter {parameter.name}.")
    binder = replace(empty, env=replace(env, query=default))
    return binder.bind(parse_expression(default.text, default.origin))


def _passed(value: Scalar, parameter: Parameter, call: tree.Call) -> Scalar:
    try:
        return cast(value, parameter.type)
    except DefinitionError:
        raise DefinitionError(
            f"The parameter {parameter.name} of {call.name} is {str(parameter.type).upper()}, "
            f"not {str(value.type).upper()}."
        ) from None
