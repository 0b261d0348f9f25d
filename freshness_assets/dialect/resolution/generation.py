"""Generators, wherever they stand, and the `window()` that puts a row into spans of time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from freshness_assets.definitions import types as t
from freshness_assets.dialect.functions import time_windows
from freshness_assets.dialect.generators import generators
from freshness_assets.dialect.plan import Column, Filter, Generate, Node, Scalar, extend, reference
from freshness_assets.dialect.resolution import aggregations, calls, stars
from freshness_assets.dialect.resolution.environment import Environment, located
from freshness_assets.dialect.resolution.pending import Pending
from freshness_assets.dialect.resolution.scopes import Entry, Scope, Source, check_width
from freshness_assets.dialect.scalars import registry
from freshness_assets.dialect.syntax import tree
from freshness_assets.problems import DefinitionError

if TYPE_CHECKING:
    from freshness_assets.dialect.resolution.expressions import Binder


@dataclass(frozen=True)
class Generation:
    rows: Scalar
    columns: tuple[Column, ...]
    outer: bool = False

    @classmethod
    def of(cls, call: tree.Call, names: Sequence[str], binder: Binder) -> Generation:
        try:
            if not is_generator(call):
                if not calls.is_built_in(call.name):
                    raise calls.unknown(call, binder.env.query)
                raise DefinitionError(f"{call.name} makes no rows.\nUse explode or its like.")
            calls.refuse_modifiers(call)
            generator = generators()[call.name]
            written = (*call.arguments, *(v for name, v in call.named if name in _ARGUMENT_NAMES))
            if len(written) < len(call.arguments) + len(call.named):
                raise DefinitionError(f"{call.name} has no parameter {call.named[-1][0]}.")
            given = [binder.bind(node) for node in stars.expanded(written, binder)]
            context = binder.env.context
            rows = generator.body(*registry.bind(call.name, generator.parameters, given, context))
        except DefinitionError as error:
            raise located(error, call.at) from None
        made = cls.of_rows(rows, binder.env, generator.outer)
        if not names:
            return made
        check_width(names, len(made.columns), call.name, call.at)
        named = (replace(c, name=name) for c, name in zip(made.columns, names, strict=True))
        return replace(made, columns=tuple(named))

    @classmethod
    def of_rows(cls, rows: Scalar, env: Environment, outer: bool = False) -> Generation:
        assert isinstance(rows.type, t.ArrayType) and isinstance(rows.type.element, t.StructType)
        columns = tuple(env.column(field.name, field.type) for field in rows.type.element.fields)
        return cls(rows, columns, outer)

    def over(self, node: Node, pending: Pending) -> Generate:
        node = pending.provide(node, [self.rows])
        return Generate((*node.columns, *self.columns), node, self.rows, self.outer)

    def scope(self, table: str | None = None) -> Scope:
        qualifier = (table.lower(),) if table else ()
        return Scope(tuple(Entry(c.name, reference(c), qualifier) for c in self.columns))


_ARGUMENT_NAMES = ("collection", "input")


def is_generator(call: tree.Call) -> bool:
    return call.name in generators()


def with_time_window(select: tree.Select, source: Source, binder: Binder) -> Source:
    """The rows with a column `window`, if the query calls `window()`."""
    roots = [*select.items, *filter(None, [select.group])]
    nodes = (node for root in roots for node in aggregations.outside_subqueries(root))
    written = [node for node in nodes if isinstance(node, tree.Call) and node.name == "window"]
    if not written:
        return source
    try:
        given = {tuple(map(binder.bind, call.arguments)) for call in written}
        if len(given) > 1:
            raise DefinitionError("A query can group by only one window().")
        context = binder.env.context
        time, *lengths = registry.bind("window", time_windows.PARAMETERS, given.pop(), context)
        assert isinstance(time, Scalar) and binder.pending
        spans = time_windows.spans(time, lengths)
    except DefinitionError as error:
        raise located(error, written[0].at) from None
    node = binder.pending.provide(source.node, [spans])
    node = Filter(node.columns, node, (binder.call("isnotnull", time),))
    if isinstance(spans.type, t.ArrayType):
        node = Generation.of_rows(spans, binder.env).over(node, binder.pending)
    else:
        node = extend(node, {binder.env.column("window", spans.type): spans})
    others = tuple(entry for entry in source.scope.entries if entry.name.lower() != "window")
    window = Entry("window", reference(node.columns[-1]), hidden="metadata")
    return Source(node, Scope((*others, window)))
