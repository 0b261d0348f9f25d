"""Joins of every kind, with ON, USING, NATURAL and LATERAL."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.compiler import plan, tree
from freshness_assets.compiler.cardinality import max_rows
from freshness_assets.compiler.plan import Column, Node, Scalar, Volatility, extend, reference
from freshness_assets.compiler.resolution import (
    expressions,
    from_clause,
    generation,
    selects,
    subqueries,
)
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.pending import Pending
from freshness_assets.compiler.resolution.scopes import PlannedRelation, Scope, ScopeColumn
from freshness_assets.compiler.traversal import volatility_of
from freshness_assets.problems import DefinitionError, did_you_mean


def plan_join(join: tree.JoinClause, env: Environment) -> PlannedRelation:
    left, pending = from_clause.plan_source(join.left, env), Pending(env)
    binder = expressions.Binder(env, left.scope, "ON", pending)
    if generated := _generated(join, left, binder):
        return generated
    right = from_clause.plan_source(
        join.right, subqueries.correlated(binder) if join.lateral else env
    )
    binder = replace(binder, scope=left.scope + right.scope)
    pairs = [
        (_key(name, left, join), _key(name, right, join)) for name in _using(join, left, right)
    ]
    conditions = [binder.call("=", a.value, b.value) for a, b in pairs] + binder.conditions(join.on)
    if env.is_strict and any(map(pending.is_random, conditions)):
        raise DefinitionError("ON cannot hold a random value.\nCompute it in a subquery.")
    combine = _lateral if join.lateral else _joined
    node = combine(join, left.node, right.node, conditions, pending)
    if join.kind in ("semi", "anti"):
        keys = [key for key, _ in pairs]
        return PlannedRelation(
            node, Scope((*keys, *(e for e in left.scope.entries if e not in keys)))
        )
    return _merged(PlannedRelation(node, binder.scope), pairs, join, binder)


def _generated(
    join: tree.JoinClause, left: PlannedRelation, binder: expressions.Binder
) -> PlannedRelation | None:
    """`t, LATERAL explode(t.a)` needs no subquery: it is a LATERAL VIEW."""
    alias = join.right if isinstance(join.right, tree.Renamed) else None
    right = alias.input if alias else join.right
    if not isinstance(right, tree.TableCall) or not generation.is_generator(right.call):
        return None
    always = join.on is None or (isinstance(join.on, tree.Literal) and join.on.value is True)
    fits = join.kind == "inner" or (join.kind == "left" and always)
    if not fits or join.using or join.natural or right.streaming:
        return None
    assert binder.pending
    made = generation.Generation.of(right.call, alias.columns if alias else (), binder)
    made = replace(made, outer=made.outer or join.kind == "left")
    scope = left.scope + made.scope(alias.name if alias else None)
    conditions = [] if always else replace(binder, scope=scope).conditions(join.on)
    node = made.over(left.node, binder.pending)
    return PlannedRelation(selects.filtered(node, conditions, binder.pending), scope)


def _joined(
    join: tree.JoinClause, left: Node, right: Node, conditions: Sequence[Scalar], pending: Pending
) -> Node:
    if join.kind == "inner":
        for subquery in pending.awaited_by(conditions) if pending.env.is_strict else ():
            _check_one_side(pending.correlation_of(subquery), left, right)
        plain = tuple(condition for condition in conditions if not pending.awaited_by([condition]))
        node = plan.Join((*left.columns, *right.columns), left, right, "inner", plain)
        return selects.filtered(node, [c for c in conditions if c not in plain], pending)
    for subquery in pending.awaited_by(conditions):
        reads = pending.inputs_of(subquery)
        if reads.isdisjoint(left.columns):
            right = pending.provide(right, [subquery])
        elif reads.isdisjoint(right.columns):
            left = pending.provide(left, [subquery])
        else:
            raise DefinitionError(
                f"A subquery in the ON of a {join.kind.upper()} JOIN can read only one side."
            )
    if join.kind == "right":
        return plan.Join((*right.columns, *left.columns), right, left, "left", tuple(conditions))
    columns = left.columns if join.kind in ("semi", "anti") else (*left.columns, *right.columns)
    return plan.Join(columns, left, right, join.kind, tuple(conditions))


def _check_one_side(reads: frozenset[Column], left: Node, right: Node) -> None:
    if not reads.isdisjoint(left.columns) and not reads.isdisjoint(right.columns):
        raise DefinitionError("A subquery in ON can read only one side.\nPut it in WHERE.")


def _lateral(
    join: tree.JoinClause, left: Node, right: Node, conditions: Sequence[Scalar], pending: Pending
) -> Node:
    if join.kind not in ("inner", "left"):
        raise DefinitionError("LATERAL goes only with an inner, cross or left join.")
    if join.using or join.natural:
        raise DefinitionError("LATERAL goes with ON, not with USING or NATURAL.")
    is_random = pending.env.is_strict and Volatility.RANDOM in volatility_of(right)
    if is_random and not _is_one_row(left, join.left):
        raise DefinitionError(
            "A LATERAL subquery cannot make random values.\nCompute them in the select list."
        )
    right = selects.filtered(right, conditions, pending)
    columns = (*left.columns, *right.columns)
    return plan.Apply(columns, left, right, "lateral" if join.kind == "inner" else "lateral_outer")


def _is_one_row(node: Node, written: tree.Relation) -> bool:
    if isinstance(written, tree.Renamed) and isinstance(written.input, tree.InlineTable):
        return len(written.input.rows) == 1
    return max_rows(node) <= 1


def _using(join: tree.JoinClause, left: PlannedRelation, right: PlannedRelation) -> Sequence[str]:
    if not join.natural:
        return join.using
    theirs = {entry.name.lower() for entry in right.scope.visible}
    ours = dict.fromkeys(entry.name.lower() for entry in left.scope.visible)
    return [name for name in ours if name in theirs]


def _key(name: str, side: PlannedRelation, join: tree.JoinClause) -> ScopeColumn:
    if join.natural:  # Of several columns with the name, Spark takes the first.
        return next(entry for entry in side.scope.visible if entry.name.lower() == name)
    found = side.scope.find(tree.Name(join.at, (name,)))
    if found is None:
        hint = did_you_mean(name, (entry.name for entry in side.scope.visible))
        raise DefinitionError(f'USING names "{name}", which one side of the join lacks.{hint}')
    return found[0]


def _merged(
    source: PlannedRelation,
    pairs: Sequence[tuple[ScopeColumn, ScopeColumn]],
    join: tree.JoinClause,
    binder: expressions.Binder,
) -> PlannedRelation:
    """The keys of USING come first, once each. The other copies need their table's name."""
    node, keys, copies = source.node, [], []
    for left, right in pairs:
        if join.kind == "full":
            value = binder.call("coalesce", left.value, right.value)
            node = extend(node, {binder.env.column(left.name, value.type): value})
            keys.append(ScopeColumn(left.name, reference(node.columns[-1])))
            copies += [left, right]
        else:
            keys.append(right if join.kind == "right" else left)
            copies.append(left if join.kind == "right" else right)
    others = [entry for entry in source.scope.entries if entry not in keys and entry not in copies]
    hidden = [replace(entry, hidden="join_key") for entry in copies]
    return PlannedRelation(node, Scope((*keys, *hidden, *others)))
