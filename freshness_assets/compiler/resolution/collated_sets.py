"""DISTINCT, INTERSECT and EXCEPT over collated strings, as groups by the strings' keys."""

from __future__ import annotations

from typing import LiteralString

from freshness_assets.compiler import tree
from freshness_assets.compiler.functions.structs import struct_of
from freshness_assets.compiler.plan import Node, Scalar, UnionAll, extend, reference
from freshness_assets.compiler.resolution import expressions, generation, grouping, queries
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.pending import Pending
from freshness_assets.compiler.resolution.scopes import Resolved, Scope
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.definitions import types as t
from freshness_assets.problems import SourceLocation

_COPIES: dict[tuple[str, bool], LiteralString] = {
    ("intersect", False): "least({0}, {1}, 1)",
    ("intersect", True): "least({0}, {1})",
    ("except", False): "CAST({0} > 0 AND {1} = 0 AS BIGINT)",
    ("except", True): "{0} - {1}",
}
"""How often a row is kept that each side has so many times, by operator and ALL."""


class _Groups:
    """The node's rows, grouped by its first `width` columns."""

    def __init__(
        self, node: Node, width: int, only: Scalar | None, at: SourceLocation, env: Environment
    ) -> None:
        self._node, self._at, self._grouping = node, at, grouping.Grouping(env)
        self._pending = Pending(env)
        self._rows = expressions.Binder(env, Scope(), "DISTINCT", self._pending, self._grouping)
        self._keys = [
            Resolved(at, column.name, reference(column)) for column in node.columns[:width]
        ]
        self._grouping.only = only
        for key in self._keys:
            self._grouping.add_key(key, key.value)

    def count(self, condition: Scalar) -> Scalar:
        self._grouping.only = condition
        return self._rows.bind(tree.Call(self._at, ("count",), (tree.Star(self._at),)))

    def plan(self, copies: Scalar | None = None) -> Node:
        """A row for each group, or as many as `copies` says."""
        env = self._rows.env
        node: Node = self._grouping.plan(self._node, self._rows, self._pending)
        if copies:
            rows = self._rows.call("array_repeat", struct_of(["copy"], [constant(True)]), copies)
            node = generation.Generation.of_rows(rows, env).over(node, self._pending)
        values = [self._rows.bind(key) for key in self._keys]
        return queries.projected(node, [key.name for key in self._keys], values, env)


def distinct(node: Node, at: SourceLocation, env: Environment) -> Node:
    return _Groups(node, len(node.columns), None, at, env).plan()


def set_operation(left: Node, right: Node, query: tree.Compound, env: Environment) -> Node:
    sides = [
        extend(side, {env.column("", t.BOOLEAN): constant(side is left)}) for side in (left, right)
    ]
    columns = tuple(env.column(column.name, column.type) for column in sides[0].columns)
    is_left = reference(columns[-1])
    groups = _Groups(UnionAll(columns, tuple(sides)), len(left.columns), is_left, query.at, env)
    counts = groups.count(is_left), groups.count(build(t.BOOLEAN, "NOT {}", is_left))
    return groups.plan(build(t.BIGINT, _COPIES[query.kind, query.keep_duplicates], *counts))
