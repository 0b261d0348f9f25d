"""GROUP BY: its keys, and the aggregates that the rest of the query asks of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import tree
from freshness_assets.compiler.library import aggregates
from freshness_assets.compiler.plan import (
    Aggregate,
    Aggregation,
    Column,
    Node,
    Scalar,
    Volatility,
    reference,
)
from freshness_assets.compiler.reducers import ReducedRows
from freshness_assets.compiler.resolution import aggregations, naming
from freshness_assets.compiler.resolution.commuting import commuted, commutes
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.pending import Pending
from freshness_assets.compiler.resolution.scopes import Resolved
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.collations import comparison_key
from freshness_assets.compiler.scalars.expressions import build, converted
from freshness_assets.compiler.scalars.kinds import is_atomic, is_collated, uncollated
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Aliases, Binder

_MAX_SET_KEYS = 63


class Grouping:
    def __init__(self, env: Environment) -> None:
        self.only: Scalar | None = None
        """A condition that the aggregates bound from now on apply to their rows."""
        self.computed_keys: set[Column] = set()
        """The keys that are more than a column of the input."""
        self._env = env
        self._keys: dict[str, tuple[Column, Scalar]] = {}
        self._written: list[tuple[tree.Expression, Column]] = []
        self._spellings: dict[Column, Scalar] = {}
        self._commuted: dict[str, Column] = {}
        self._aggregations: dict[str, tuple[Column, Aggregation]] = {}
        self._sets: tuple[tuple[int, ...], ...] | None = None
        self._set_id = env.column("grouping_id()", t.BIGINT)

    @classmethod
    def of(
        cls, group: tree.GroupBy | None, items: Sequence[tree.Expression], binder: Binder
    ) -> Grouping:
        grouping = cls(binder.env)
        if group is None:
            return grouping
        binder = binder.over_rows("GROUP BY")
        if group.everything and _has_column_all(group, items, binder):
            group = tree.GroupBy(group.at, (tree.Name(group.at, ("all",)),))
        if group.everything:
            for position, item in enumerate(items):
                if _is_key_of_all(item, items[:position], binder):
                    grouping._add_item(items, position, binder)
            return grouping
        positions = {key: grouping._add_written(key, items, binder) for key in group.keys}
        if group.sets is not None:
            grouping._add_sets(group, positions, items, binder)
        return grouping

    @property
    def columns(self) -> list[Column]:
        """Of the keys and the aggregates so far."""
        return [column for column, _ in (*self._keys.values(), *self._aggregations.values())]

    @property
    def values(self) -> list[Scalar]:
        """Of the keys, over the input rows."""
        return [value for _, value in self._keys.values()]

    def add_key(self, node: tree.Expression, value: Scalar) -> int:
        if t.VARIANT in t.nested_types(value.type) or is_collated(value.type):
            aggregations.require_orderable(value, "group by", node)
        key = comparison_key(value)
        if key.sql not in self._keys:
            column = self._env.column(naming.column_name(node), key.type, key.width)
            self._keys[key.sql] = column, key
            if value.column is None:
                self.computed_keys.add(column)
            if is_collated(value.type):
                self._spellings[column] = self._spelling(column, value)
        if not isinstance(node, tree.Name | Resolved) or value.column is None:
            self._written.append((node, self._keys[key.sql][0]))
        return list(self._keys).index(key.sql)

    def key_of(self, value: Scalar) -> Scalar | None:
        found = self._keys.get(comparison_key(value).sql)
        return self._read(found[0]) if found else None

    def key_for(self, node: tree.Expression, binder: Binder) -> Scalar | None:
        """The computed key that an expression spells, if there is one."""
        if isinstance(node, tree.Literal) and self._sets is None:
            return None
        for written, column in self._written:
            if written is node:
                return self._read(column)
        if not self._written or isinstance(node, tree.Name | tree.Literal | Resolved):
            return None
        parts = list(aggregations.outside_subqueries(node))
        names = {part.parts[0].lower() for part in parts if isinstance(part, tree.Name)}
        shadowed = names & {*binder.variables, *(binder.aliases if binder.aliases_first else ())}
        if not shadowed and (same := [c for written, c in self._written if written == node]):
            return self._read(same[0])
        if aggregations.has_aggregate(node) or any(isinstance(p, tree.Subquery) for p in parts):
            return None
        try:
            value = replace(binder, grouping=None, windows=None).bind(node)
        except DefinitionError:
            return None  # Binding its parts will say what is wrong, if anything is.
        if not value.reads:
            return None
        found = self._commuted and self._commuted.get(_commuted_sql(node, binder))
        return self.key_of(value) or (self._read(found) if found else None)

    def aggregated(self, aggregation: Aggregation) -> Scalar:
        value = aggregation.value
        if value.sql not in self._aggregations:
            column = self._env.column(aggregation.function, value.type)
            self._aggregations[value.sql] = column, aggregation
        return reference(self._aggregations[value.sql][0])

    def indicator(self, call: tree.Call, binder: Binder) -> Scalar:
        """`grouping(key)` or `grouping_id(keys)`."""
        if self._sets is None:
            raise DefinitionError(f"{call.name} needs ROLLUP, CUBE or GROUPING SETS.")
        keys = [self._read(column).sql for column, _ in self._keys.values()]
        asked = [binder.bind(argument).sql for argument in call.arguments]
        if call.name == "grouping_id":
            if asked and asked != keys:
                raise DefinitionError("grouping_id takes all the grouping columns in their order.")
            return reference(self._set_id)
        if len(asked) != 1 or asked[0] not in keys:
            raise DefinitionError("grouping takes one of the grouping columns.")
        shift = len(keys) - 1 - keys.index(asked[0])
        return converted(t.TINYINT, "({} >> {}) & 1", reference(self._set_id), shift)

    def plan(self, node: Node, binder: Binder, pending: Pending) -> Aggregate:
        if not self._keys and not self._aggregations:
            at = self._env.query.origin
            binder.bind(tree.Call(at, ("count",), (tree.Star(at),)))
        keys = tuple(self.values)
        calls = tuple(aggregation for _, aggregation in self._aggregations.values())
        columns = self.columns if self._sets is None else [*self.columns, self._set_id]
        node = pending.provide(node, [*keys, *(call.value for call in calls)])
        return Aggregate(tuple(columns), node, keys, calls, self._sets)

    def _read(self, key: Column) -> Scalar:
        return self._spellings.get(key) or reference(key)

    def _spelling(self, key: Column, value: Scalar) -> Scalar:
        """Of the strings that a collation takes as equal, a group shows the greatest in bytes."""
        plain, rows = (
            cast(value, uncollated(value.type)),
            ReducedRows(self._env.context, where=self.only),
        )
        greatest = aggregates()["max"].body(rows, plain)
        name = "max" if is_atomic(plain.type) else f"max of {plain.type}"
        found = self.aggregated(Aggregation(greatest, name, (plain,), where=self.only))
        return build(value.type, "CASE WHEN {} IS NOT NULL THEN {} END", reference(key), found)

    def _add_sets(
        self,
        group: tree.GroupBy,
        positions: dict[tree.Expression, int],
        items: Sequence[tree.Expression],
        binder: Binder,
    ) -> None:
        sets = group.sets or ()
        for key in (key for members in sets for key in members if key not in positions):
            positions[key] = self._add_written(key, items, binder)
        if len(self._keys) > _MAX_SET_KEYS:
            raise DefinitionError(f"Grouping sets take up to {_MAX_SET_KEYS} columns.", group.at)
        self._sets = tuple(tuple(sorted({positions[key] for key in keys})) for keys in sets)

    def _add_written(
        self, key: tree.Expression, items: Sequence[tree.Expression], binder: Binder
    ) -> int:
        position = naming.ordinal(key, len(items), "GROUP BY")
        if isinstance(key, tree.Name) and len(key.parts) == 1 and not binder.scope.find(key):
            name = key.parts[0].lower()
            position = next((n for n, item in enumerate(items) if _name(item) == name), None)
        if position is not None:
            return self._add_item(items, position, binder)
        return self._add_expression(key, replace(binder, aliases=_rebound(items)))

    def _add_item(self, items: Sequence[tree.Expression], position: int, binder: Binder) -> int:
        node = naming.unaliased(items[position])
        return self._add_expression(node, replace(binder, aliases=_rebound(items[:position])))

    def _add_expression(self, node: tree.Expression, binder: Binder) -> int:
        """`b + a` is the same key as `a + b`."""
        parts = aggregations.outside_subqueries(node)
        if any(isinstance(part, tree.Name) and binder.is_outer(part) for part in parts):
            raise DefinitionError("GROUP BY cannot read a column of the enclosing query.", node.at)
        value, either_way = binder.bind(node), _commuted_sql(node, binder)
        if either_way in self._commuted:
            value = next(v for c, v in self._keys.values() if c == self._commuted[either_way])
        position = self.add_key(node, value)
        if either_way:
            self._commuted[either_way] = self.columns[position]
        return position


def _commuted_sql(node: tree.Expression, binder: Binder) -> str:
    """The same for expressions that differ only in the order of operands. Empty if none has any."""
    parts = list(aggregations.outside_subqueries(node))
    if not any(map(commutes, parts)) or any(isinstance(part, tree.Subquery) for part in parts):
        return ""
    value = replace(binder, grouping=None, windows=None).bind(commuted(node))
    return "" if Volatility.RANDOM in value.volatility else value.sql


def _has_column_all(group: tree.GroupBy, items: Sequence[tree.Expression], binder: Binder) -> bool:
    """A column or an alias of that name comes before the keyword ALL."""
    return bool(binder.scope.find(tree.Name(group.at, ("all",)))) or "all" in map(_alias, items)


def _name(item: tree.Expression) -> str | None:
    """Its alias, or the name that Spark makes up for an expression."""
    return None if isinstance(item, tree.Name | Resolved) else naming.column_name(item).lower()


def _alias(item: tree.Expression) -> str | None:
    return item.names[0].lower() if isinstance(item, tree.Aliased) else None


def _rebound(items: Sequence[tree.Expression]) -> Aliases:
    """The select list's aliases, each standing for its expression over the input rows."""

    def binding(position: int) -> list[Callable[[Binder], Scalar]]:
        node, earlier = naming.unaliased(items[position]), items[:position]
        return [lambda binder: replace(binder, aliases=_rebound(earlier)).bind(node)]

    aliases = reversed(list(enumerate(map(_alias, items))))
    return {name: binding(position) for position, name in aliases if name}


def _is_key_of_all(
    item: tree.Expression, earlier: Sequence[tree.Expression], binder: Binder
) -> bool:
    """GROUP BY ALL takes the items that are not computed after grouping."""
    parts = list(aggregations.outside_subqueries(item))
    if aggregations.has_aggregate(item) or any(isinstance(p, tree.WindowSpec) for p in parts):
        return False
    names = [part for part in parts if isinstance(part, tree.Name)]
    aliases = set(map(_alias, earlier))
    is_lateral = any(n.parts[0].lower() in aliases and not binder.scope.find(n) for n in names)
    return not is_lateral or any(binder.scope.find(name) for name in names)
