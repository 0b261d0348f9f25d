"""The steps of the pipe operator `|>`, and TABLESAMPLE.

Unlike a subquery, a step keeps the tables' names on the columns that it passes on, and the order
of the rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.compiler import plan, tree
from freshness_assets.compiler.plan import SortKey, extend, reference
from freshness_assets.compiler.resolution import (
    aggregations,
    expressions,
    from_clause,
    naming,
    selects,
    stars,
)
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.pending import Pending
from freshness_assets.compiler.resolution.scopes import (
    PlannedRelation,
    Resolved,
    Scope,
    ScopeColumn,
)
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, did_you_mean


def plan_step(step: tree.PipeStep, env: Environment) -> PlannedRelation:
    source, select, pending = from_clause.plan_source(step.input, env), step.select, Pending(env)
    binder = expressions.Binder(env, source.scope, f"|> {step.operator}", pending)
    if step.operator == "AGGREGATE":
        return _aggregated(_grouped(select, source), source, env)
    if step.operator == "WHERE":
        conditions = binder.conditions(select.items[0])
        return replace(source, node=selects.filtered(source.node, conditions, pending))
    for item in select.items:
        if aggregations.has_aggregate(item):
            message = f"|> {step.operator} cannot hold an aggregate function.\nUse |> AGGREGATE."
            raise DefinitionError(message, item.at)
        if step.operator == "EXTEND" and isinstance(item, tree.Star) and not item.qualifier:
            raise DefinitionError("|> EXTEND keeps every column already.\nLeave out *.", item.at)
    if select.distinct:
        return PlannedRelation.of(selects.plan_select(select, None, env, source))
    if step.operator in ("SET", "DROP"):
        for item in select.items:
            source = _changed(source, item, binder)
        return source
    extended, added = _extended(source, select.items, replace(binder, windows=dict(select.windows)))
    kept = source.scope.entries if step.operator == "EXTEND" else ()
    return replace(extended, scope=Scope((*kept, *added)))


def plan_order(step: tree.PipeOrder, env: Environment) -> PlannedRelation:
    source = from_clause.plan_source(step.input, env)
    binder = expressions.Binder(env, source.scope, "ORDER BY", Pending(env), windows={})
    for node in step.layout:
        binder.bind(node)
    if step.limit or step.offset:
        return _limited(source, step, *selects.limit_and_offset(step.limit, step.offset, binder))
    match step.order:
        case (tree.Ordering(value=tree.Name(parts=(word,)) as name) as key,) if (
            word.lower() == "all" and not source.scope.find(name)
        ):
            order = [replace(key, value=_column(e, key)) for e in source.scope.visible]
        case _:
            order = [
                replace(k, value=_by_position(k.value, source, "ORDER BY")) for k in step.order
            ]
    extended, values = _extended(source, [key.value for key in order], binder)
    keys = (
        SortKey(e.value, k.descending, k.nulls_first) for k, e in zip(order, values, strict=True)
    )
    return replace(extended, order=tuple(keys))


def plan_sample(sample: tree.Sample, env: Environment) -> PlannedRelation:
    source, pending = from_clause.plan_source(sample.input, env), Pending(env)
    binder = expressions.Binder(env, Scope(), "TABLESAMPLE", pending)
    if sample.rows:
        return _limited(source, sample, *selects.limit_and_offset(sample.rows, None, binder))
    if sample.fraction == 1:
        return source
    draw = binder.call("rand")
    if sample.seed is not None:
        # A hash of the row and the seed picks the same rows on every run and on every machine.
        values = [entry.value for entry in source.scope.visible]
        draw = build(
            t.DOUBLE,
            "md5_number_lower(CAST(row({}, {}) AS VARCHAR)) / 2 ** 64",
            sample.seed,
            values,
        )
    chosen = binder.call("<", draw, constant(sample.fraction, t.DOUBLE))
    return replace(source, node=selects.filtered(source.node, [chosen], pending))


def _limited(
    source: PlannedRelation, step: tree.Syntax, limit: int | None, offset: int
) -> PlannedRelation:
    orderings = (
        tree.Ordering(step.at, tree.Star(step.at), k.descending, k.nulls_first)
        for k in source.order
    )
    keys = tuple(map(aggregations.sort_key, orderings, (key.value for key in source.order)))
    return replace(source, node=plan.Sort(source.node.columns, source.node, keys, limit, offset))


def _extended(
    source: PlannedRelation, written: Sequence[tree.Expression], binder: expressions.Binder
) -> tuple[PlannedRelation, list[ScopeColumn]]:
    """`source` with a column more for each item, and how those would be named."""
    assert binder.pending
    items, generators = selects.bind_items(stars.expanded(written, binder), binder)
    node = source.node
    for generator in generators:
        node = generator.over(node, binder.pending)
    values = {binder.env.column(item.name, item.value.type): item.value for item in items}
    node = extend(binder.pending.provide(node, values.values()), values)
    return replace(source, node=node), [ScopeColumn(c.name, reference(c)) for c in values]


def _changed(
    source: PlannedRelation, item: tree.Expression, binder: expressions.Binder
) -> PlannedRelation:
    """Sets or drops one column. As `t.a`, it can still be read as it was."""
    name, visible = naming.column_name(item), Scope(tuple(source.scope.visible))
    found = visible.find(tree.Name(item.at, (name,)))
    if found is None:
        hint = did_you_mean(name, (entry.name for entry in visible.entries))
        raise DefinitionError(f'{binder.clause} names "{name}", which is not there.{hint}', item.at)
    old, new = found[0], list[ScopeColumn]()
    if isinstance(item, tree.Aliased):
        source, new = _extended(source, [item], replace(binder, scope=source.scope, windows={}))
    elif len(visible.entries) == 1:
        raise DefinitionError("|> DROP leaves no column.", item.at)
    earlier = [replace(old, hidden="join_key")] if old.qualifier else []
    entries = [
        kept for e in source.scope.entries for kept in ([*new, *earlier] if e is old else [e])
    ]
    return replace(source, scope=Scope(tuple(entries)))


def _aggregated(select: tree.Select, source: PlannedRelation, env: Environment) -> PlannedRelation:
    """A key that is listed twice is one column, and so its name is not ambiguous."""
    planned = PlannedRelation.of(selects.plan_select(select, None, env, source))
    if len(planned.node.columns) != len(select.items):
        return planned
    entries = (planned.scope.entries[select.items.index(item)] for item in select.items)
    return replace(planned, scope=Scope(tuple(entries)))


def _grouped(select: tree.Select, source: PlannedRelation) -> tree.Select:
    """AGGREGATE as a SELECT. The keys come first, and a position counts the input's columns."""
    for item in select.items:
        calls = (n for n in aggregations.outside_subqueries(item) if isinstance(n, tree.Call))
        if any(call.over for call in calls):
            message = "|> AGGREGATE cannot hold a window function.\nUse |> SELECT or |> EXTEND."
            raise DefinitionError(message, item.at)
        if not aggregations.has_aggregate(item):
            message = "Each item of |> AGGREGATE needs an aggregate function.\nMove it to GROUP BY."
            raise DefinitionError(message, item.at)
    if not select.group:
        return select
    if any(isinstance(key, tree.Star) for key in select.group.keys):
        raise DefinitionError("GROUP BY takes no *.\nList the columns.", select.group.at)
    keys = [_by_position(key, source, "GROUP BY") for key in select.group.keys]
    positions = (tree.Literal(key.at, n, t.INT) for n, key in enumerate(keys, 1))
    group = replace(select.group, keys=tuple(positions))
    return replace(select, items=(*keys, *select.items), group=group)


def _by_position(node: tree.Expression, source: PlannedRelation, clause: str) -> tree.Expression:
    position = naming.ordinal(node, len(source.scope.visible), clause)
    return node if position is None else _column(source.scope.visible[position], node)


def _column(entry: ScopeColumn, written: tree.Syntax) -> Resolved:
    return Resolved(written.at, entry.name, entry.value)
