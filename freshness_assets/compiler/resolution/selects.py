"""One SELECT, from its FROM clause to its LIMIT."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from freshness_assets.compiler import plan, tree
from freshness_assets.compiler.library import aggregates
from freshness_assets.compiler.plan import Node, Scalar, SortKey, reference
from freshness_assets.compiler.resolution import (
    aggregations,
    expressions,
    from_clause,
    generation,
    naming,
    queries,
    stars,
    time_grouping,
)
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.grouping import Grouping
from freshness_assets.compiler.resolution.pending import Pending
from freshness_assets.compiler.resolution.scopes import PlannedRelation, Resolved
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_Key = tuple[tree.Ordering, int | Scalar]
"""What to sort by: a value, or a position in the select list."""


@dataclass
class _Item:
    """A column of the select list."""

    name: str
    value: Scalar
    syntax: tree.Expression | None = None

    def read(self, binder: expressions.Binder) -> Scalar:
        """Its value, for an expression that names it."""
        assert binder.pending
        self.value = binder.pending.computed(self.value)
        return self.value


def plan_select(
    select: tree.Select,
    ordered: tree.Ordered | None,
    env: Environment,
    source: PlannedRelation | None = None,
) -> Node:
    """`source` is the FROM clause, if it has been planned already."""
    source, pending = source or from_clause.plan_source(select.source, env), Pending(env)
    if source.order and select == tree.Select(select.at, (tree.Star(select.at),), select.source):
        ordered = _in_piped_order(source.order, ordered, select)
    binder = expressions.Binder(env, source.scope, "WHERE", pending)
    node = filtered(source.node, binder.conditions(select.where), pending)
    source = time_grouping.with_time_window(select, PlannedRelation(node, source.scope), binder)
    binder = replace(binder, scope=source.scope, clause="SELECT", windows=dict(select.windows))
    written = stars.expanded(select.items, binder)
    if _is_grouped(select):
        if env.is_strict:
            _check_positions(select)
        binder = replace(binder, grouping=Grouping.of(select.group, written, binder))
    items, generators = bind_items(written, binder)
    binder = replace(binder, aliases=_aliases(items))
    having = replace(binder, clause="HAVING", windows=None).conditions(select.having)
    qualify = replace(binder, clause="QUALIFY").conditions(select.qualify)
    _check_windows(select, having, pending)
    keys = _sort_keys(ordered, items, binder) if ordered and not select.distinct else []
    _check_sorted_groups(keys, items, having, qualify, binder)

    node = binder.grouping.plan(source.node, binder, pending) if binder.grouping else source.node
    node = filtered(node, having, pending)
    for generator in generators:
        node = generator.over(node, pending)
    node = filtered(node, qualify, pending)
    node, keys = _output(node, items, keys, binder)
    if select.distinct:
        node = queries.distinct(node, select, env)
        keys = _distinct_sort_keys(ordered, items, node, binder) if ordered else []
    return _limited(node, len(items), keys, ordered, binder) if ordered else node


def _in_piped_order(
    keys: Sequence[SortKey], ordered: tree.Ordered | None, select: tree.Select
) -> tree.Ordered:
    """The rows come as the last `|> ORDER BY` left them, unless they are ordered again."""
    at, ordered = select.at, ordered or tree.Ordered(select.at, select)
    order = (
        tree.Ordering(at, Resolved(at, "", k.value), k.descending, k.nulls_first) for k in keys
    )
    return replace(ordered, order=ordered.order or tuple(order))


def filtered(node: Node, conditions: Sequence[Scalar], pending: Pending) -> Node:
    node = pending.provide(node, conditions)
    return plan.Filter(node.columns, node, tuple(conditions)) if conditions else node


def _is_grouped(select: tree.Select) -> bool:
    return bool(select.group or select.having or any(map(aggregations.has_aggregate, select.items)))


def _check_windows(select: tree.Select, having: Sequence[Scalar], pending: Pending) -> None:
    if select.having and pending.needs_window(having):
        raise DefinitionError(
            "HAVING cannot read a window function.\nPut the condition in QUALIFY.", select.having.at
        )
    if len(dict(select.windows)) < len(select.windows):
        raise DefinitionError("WINDOW defines one name twice.", select.windows[-1][1].at)


def _check_positions(select: tree.Select) -> None:
    keys = select.group.keys if select.group else ()
    positions = [key for key in keys if isinstance(key, tree.Literal) and key.type == t.INT]
    if positions and any(isinstance(item, tree.Star) for item in select.items):
        raise DefinitionError(
            "GROUP BY takes no position if the select list has a *.\nWrite GROUP BY ALL.",
            positions[0].at,
        )


def _check_sorted_groups(
    keys: Sequence[_Key],
    items: Sequence[_Item],
    having: Sequence[Scalar],
    qualify: Sequence[Scalar],
    binder: expressions.Binder,
) -> None:
    """Spark reaches the groups from ORDER BY only if nothing is computed or dropped in between."""
    grouping, pending = binder.grouping, binder.pending
    if not (keys and grouping and pending and binder.env.is_strict):
        return
    values = [item.value for item in items]
    unselected = set(grouping.columns).difference(*map(pending.inputs_of, values))
    drops = any(unselected & pending.inputs_of(condition) for condition in having)
    if not drops and not pending.needs_window([*values, *qualify]):
        return
    for key, value in keys:
        nodes = aggregations.outside_subqueries(key.value)
        calls = [n for n in nodes if isinstance(n, tree.Call) and not n.over]
        reads = pending.inputs_of(value) if isinstance(value, Scalar) and drops else frozenset()
        if (
            any(c.name in aggregates() for c in calls)
            or reads & unselected & grouping.computed_keys
        ):
            cause = "a HAVING that reads what is not selected" if drops else "a window function"
            raise DefinitionError(
                f"ORDER BY cannot compute this from the groups after {cause}.\n"
                "Put it in the select list, and order by its alias.",
                key.at,
            )


def bind_items(
    written: Sequence[tree.Expression], binder: expressions.Binder
) -> tuple[list[_Item], list[generation.Generation]]:
    items: list[_Item] = []
    generators = []
    aliases: dict[str, list[Callable[[expressions.Binder], Scalar]]] = {}
    binder = replace(binder, aliases=aliases)
    for item in written:
        node, names = naming.unaliased(item), item.names if isinstance(item, tree.Aliased) else ()
        if isinstance(node, tree.Call) and generation.is_generator(node):
            generators.append(generation.Generation.of(node, names, binder))
            added = [_Item(column.name, reference(column)) for column in generators[-1].columns]
        elif len(names) > 1:
            raise DefinitionError("Only a generator such as explode takes several names.", item.at)
        else:
            added = [_Item(naming.column_name(item), binder.bind(node), node)]
        items += added
        for found in added if names or _is_field(node, binder) else ():
            aliases.setdefault(found.name.lower(), []).append(found.read)
    return items, generators


def _is_field(node: tree.Expression, binder: expressions.Binder) -> bool:
    """Spark takes the last name of `a.b` for an alias, if `a` is a column."""
    found = binder.scope.find(node) if isinstance(node, tree.Name) and node.parts[1:] else None
    return bool(found and found[1])


def _aliases(items: Sequence[_Item]) -> expressions.Aliases:
    aliases = defaultdict(list)
    for item in items:
        aliases[item.name.lower()].append(item.read)
    return dict(aliases)


def _order_of(
    ordered: tree.Ordered, items: Sequence[_Item], binder: expressions.Binder
) -> list[tuple[tree.Ordering, int | None]]:
    """Each ordering, with the position of the column that it names if it is only that."""
    names = [item.name.lower() for item in items]
    found = []
    for key in ordered.order:
        position = naming.ordinal(key.value, len(items), "ORDER BY")
        if isinstance(key.value, tree.Name) and len(key.value.parts) == 1:
            name = key.value.parts[0].lower()
            if names.count(name) == 1:
                position = names.index(name)
            elif name == "all" and len(ordered.order) == 1 and not binder.scope.find(key.value):
                return [(key, n) for n in range(len(items))]
        found.append((key, position))
    return found


def _sort_keys(
    ordered: tree.Ordered, items: Sequence[_Item], binder: expressions.Binder
) -> list[_Key]:
    binder = replace(binder, clause="ORDER BY", aliases_first=True)
    for node in ordered.layout:
        replace(binder, clause="DISTRIBUTE BY").bind(node)
    return [
        (key, _sort_value(key.value, items, binder) if position is None else position)
        for key, position in _order_of(ordered, items, binder)
    ]


def _sort_value(
    node: tree.Expression, items: Sequence[_Item], binder: expressions.Binder
) -> Scalar:
    """A column that is merely passed on is looked up in the input, where keys can match it."""
    names = [item.syntax for item in items if item.syntax == tree.Name(node.at, (item.name,))]
    passed = {
        n.parts[0].lower() for n in names if isinstance(n, tree.Name) and binder.scope.find(n)
    }
    aliases = {name: read for name, read in binder.aliases.items() if name not in passed}
    try:
        return replace(binder, aliases=aliases).bind(node)
    except DefinitionError:
        with suppress(DefinitionError):  # The input may have what the select list lacks.
            return replace(binder, aliases={}).bind(node)
        raise


def _distinct_sort_keys(
    ordered: tree.Ordered, items: Sequence[_Item], node: Node, binder: expressions.Binder
) -> list[_Key]:
    """After DISTINCT only the select list is left to sort by."""
    outputs = expressions.Binder(
        binder.env, PlannedRelation.of(node).scope, "ORDER BY after DISTINCT"
    )
    texts = [item.value.sql for item in items]
    keys: list[_Key] = []
    for key, position in _order_of(ordered, items, binder):
        try:
            keys.append((key, outputs.bind(key.value) if position is None else position))
        except DefinitionError:
            if (text := binder.bind(key.value).sql) not in texts:
                raise
            keys.append((key, texts.index(text)))
    return keys


def _output(
    node: Node,
    items: Sequence[_Item],
    keys: Sequence[_Key],
    binder: expressions.Binder,
) -> tuple[Node, list[_Key]]:
    """The select list, followed by whatever else is sorted by."""
    names, values = [item.name for item in items], [item.value for item in items]
    positions: list[_Key] = []
    for key, value in keys:
        positions.append((key, value if isinstance(value, int) else len(values)))
        if isinstance(value, Scalar):
            names.append("")
            values.append(value)
    assert binder.pending
    node = binder.pending.provide(node, values)
    return queries.projected(node, names, values, binder.env), positions


def _limited(
    node: Node,
    width: int,
    keys: Sequence[_Key],
    ordered: tree.Ordered,
    binder: expressions.Binder,
) -> Node:
    order: list[SortKey] = []
    for key, value in keys:
        value = reference(node.columns[value]) if isinstance(value, int) else value
        if not value.constant:
            order.append(aggregations.sort_key(key, value))
    limit, offset = limit_and_offset(
        ordered.limit, ordered.offset, replace(binder, scope=PlannedRelation.of(node).scope)
    )
    return plan.Sort(node.columns[:width], node, tuple(order), limit, offset)


def limit_and_offset(
    limit: tree.Expression | None, offset: tree.Expression | None, binder: expressions.Binder
) -> tuple[int | None, int]:
    def count(clause: str, written: tree.Expression) -> int:
        found = expressions.Binder(binder.env, binder.scope, clause).whole_number(written)
        if found < 0:
            raise DefinitionError(f"{clause} cannot be negative.", written.at)
        return found

    return count("LIMIT", limit) if limit else None, count("OFFSET", offset) if offset else 0
