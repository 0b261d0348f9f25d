"""Generators, wherever they stand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import tree
from freshness_assets.compiler.library import generators
from freshness_assets.compiler.plan import Column, Generate, Node, Scalar, reference, row_fields
from freshness_assets.compiler.resolution import calls, stars
from freshness_assets.compiler.resolution.environment import Environment, located
from freshness_assets.compiler.resolution.pending import Pending
from freshness_assets.compiler.resolution.scopes import Scope, ScopeColumn, check_width
from freshness_assets.compiler.scalars import registry
from freshness_assets.problems import DefinitionError

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder

_ARGUMENT_NAMES = ("collection", "input")


@dataclass(frozen=True)
class Generation:
    rows: Scalar
    columns: tuple[Column, ...]
    outer: bool = False

    @classmethod
    def of(cls, call: tree.Call, names: Sequence[str], binder: Binder) -> Generation:
        try:
            rows = _rows(call, binder)
        except DefinitionError as error:
            raise located(error, call.at) from None
        made = cls.of_rows(rows, binder.env, generators()[call.name].outer)
        if not names:
            return made
        check_width(names, len(made.columns), call.name, call.at)
        named = (replace(c, name=name) for c, name in zip(made.columns, names, strict=True))
        return replace(made, columns=tuple(named))

    @classmethod
    def of_rows(cls, rows: Scalar, env: Environment, outer: bool = False) -> Generation:
        columns = tuple(env.column(field.name, field.type) for field in row_fields(rows))
        return cls(rows, columns, outer)

    def over(self, node: Node, pending: Pending) -> Generate:
        node = pending.provide(node, [self.rows])
        return Generate((*node.columns, *self.columns), node, self.rows, self.outer)

    def scope(self, table: str | None = None) -> Scope:
        qualifier = (table.lower(),) if table else ()
        return Scope(tuple(ScopeColumn(c.name, reference(c), qualifier) for c in self.columns))


def is_generator(call: tree.Call) -> bool:
    return call.name in generators()


def _rows(call: tree.Call, binder: Binder) -> Scalar:
    if not calls.is_built_in(call.name):
        raise calls.unknown(call, binder.env.query)
    if not is_generator(call):
        raise DefinitionError(f"{call.name} makes no rows.\nUse explode or its like.")
    calls.refuse_modifiers(call)
    for name, _ in call.named:
        if name not in _ARGUMENT_NAMES:
            raise DefinitionError(f"{call.name} has no parameter {name}.")
    written = stars.expanded([*call.arguments, *(value for _, value in call.named)], binder)
    generator, given = generators()[call.name], [binder.bind(node) for node in written]
    return generator.body(
        *registry.bind(call.name, generator.parameters, given, binder.env.context)
    )
