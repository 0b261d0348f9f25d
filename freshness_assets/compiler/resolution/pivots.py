"""PIVOT and UNPIVOT."""

from __future__ import annotations

from dataclasses import replace

from freshness_assets.compiler import tree
from freshness_assets.compiler.functions import structs
from freshness_assets.compiler.parsing import expressions as syntax
from freshness_assets.compiler.plan import Filter, Node, Scalar, reference
from freshness_assets.compiler.resolution import (
    aggregations,
    expressions,
    generation,
    naming,
    queries,
)
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.grouping import Grouping
from freshness_assets.compiler.resolution.pending import Pending
from freshness_assets.compiler.resolution.scopes import (
    PlannedRelation,
    Resolved,
    Scope,
    ScopeColumn,
)
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import unify
from freshness_assets.compiler.scalars.constants import fold
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.scalars.kinds import is_numeric
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError


def plan_pivot(pivot: tree.Pivot, source: PlannedRelation, env: Environment) -> PlannedRelation:
    pending, grouping = Pending(env), Grouping(env)
    rows = expressions.Binder(env, source.scope, "PIVOT", pending)
    binder = replace(rows, grouping=grouping)
    if not all(map(aggregations.has_aggregate, pivot.aggregates)):
        raise DefinitionError("PIVOT takes aggregates, such as sum(amount), before FOR.")
    kept = _unread(source.scope, (*pivot.aggregates, *pivot.columns))
    keys = [Resolved(pivot.at, entry.name, entry.value) for entry in kept]
    for key in keys:
        grouping.add_key(key, key.value)
    names, values = [key.name for key in keys], [binder.bind(key) for key in keys]
    for written in pivot.values:
        grouping.only, label = _matching(pivot, written, rows)
        values += _cells(pivot, binder)
        several = len(pivot.aggregates) > 1
        names += [
            f"{label}_{naming.column_name(a)}" if several else label for a in pivot.aggregates
        ]
    node = pending.provide(grouping.plan(source.node, binder, pending), values)
    return PlannedRelation.of(queries.projected(node, names, values, env))


def plan_unpivot(
    unpivot: tree.Unpivot, source: PlannedRelation, env: Environment
) -> PlannedRelation:
    binder = expressions.Binder(env, source.scope, "UNPIVOT")
    groups = [columns for columns, _ in unpivot.groups]
    if any(len(columns) != len(unpivot.value_names) for columns in groups):
        raise DefinitionError(
            f"Each entry after IN must have {len(unpivot.value_names)} columns, as before FOR."
        )
    labels = [
        constant("_".join(c.parts[-1] for c in columns) if label is None else label)
        for columns, label in unpivot.groups
    ]
    values = [unify([binder.bind(c) for c in columns]) for columns in zip(*groups, strict=True)]
    names = [unpivot.label_name, *unpivot.value_names]
    rows = [structs.struct_of(names, row) for row in zip(labels, *values, strict=True)]
    made = generation.Generation.of_rows(binder.call("array", *rows), env)
    node: Node = made.over(source.node, Pending(env))
    if not unpivot.include_nulls:
        present = [binder.call("isnotnull", reference(column)) for column in made.columns[1:]]
        any_present = binder.call("or", *present) if present[1:] else present[0]
        node = Filter(node.columns, node, (any_present,))
    kept = _unread(source.scope, tuple(column for columns in groups for column in columns))
    return PlannedRelation(node, Scope(tuple(kept)) + made.scope())


def _unread(scope: Scope, roots: tuple[tree.Expression, ...]) -> list[ScopeColumn]:
    nodes = (node for root in roots for node in aggregations.outside_subqueries(root))
    found = [scope.find(node) for node in nodes if isinstance(node, tree.Name)]
    read = [entry for entry, _ in filter(None, found)]
    return [entry for entry in scope.visible if entry not in read]


def _matching(
    pivot: tree.Pivot, written: tree.Expression, binder: expressions.Binder
) -> tuple[Scalar, str]:
    """The condition on the rows of one entry after IN, and that entry's name."""
    node = naming.unaliased(written)
    wanted = [binder.bind(n) for n in (syntax.members(node) if pivot.columns[1:] else [node])]
    columns = [binder.bind(column) for column in pivot.columns]
    shown = (value if value.type in t.INTEGRAL else cast(value, t.STRING) for value in wanted)
    texts = [fold(value, binder.env.context.time_zone) for value in shown]
    if len(wanted) != len(columns) or None in texts:
        raise DefinitionError("PIVOT needs a constant for each column after FOR.", node.at)
    tests = [binder.call("<=>", c, cast(v, c.type)) for c, v in zip(columns, wanted, strict=True)]
    label = ", ".join("null" if text.value is None else str(text.value) for text in texts if text)
    if isinstance(written, tree.Aliased):
        label = written.names[0]
    elif tests[1:]:
        label = f"{{{label}}}"
    return binder.call("and", *tests) if tests[1:] else tests[0], label


def _cells(pivot: tree.Pivot, binder: expressions.Binder) -> list[Scalar]:
    """Where no row matches, Spark gives NULL even for a count, if all aggregates are numbers."""
    values = [binder.bind(naming.unaliased(aggregate)) for aggregate in pivot.aggregates]
    if not all(is_numeric(value.type) or value.type == t.BOOLEAN for value in values):
        return values
    rows = binder.bind(tree.Call(pivot.at, ("count",), (tree.Star(pivot.at),)))
    return [build(value.type, "CASE WHEN {} > 0 THEN {} END", rows, value) for value in values]
