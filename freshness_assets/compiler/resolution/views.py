"""Plain views, which are written out where they are read."""

from __future__ import annotations

from dataclasses import replace

from freshness_assets.compiler import tree
from freshness_assets.compiler.plan import Filter, Node, Scalar, Scan, reference
from freshness_assets.compiler.references import expression_of, syntax_of
from freshness_assets.compiler.resolution import expressions, queries
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.scopes import PlannedRelation, check_width
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import build, fail
from freshness_assets.compiler.traversal import walk, with_inputs
from freshness_assets.definitions import types as t
from freshness_assets.definitions.datasets import Dataset, Expectation
from freshness_assets.problems import DefinitionError


def plan_view(view: Dataset, table: tree.TableReference, env: Environment) -> Node:
    if view.query is None:
        raise DefinitionError(f"The view {view.name} has no query.", view.origin)
    env = env.entering(view.name, view.query, table.at)
    node = queries.plan_query(syntax_of(view.query), env)
    if view.columns:
        names = [column.name for column in view.columns]
        check_width(names, len(node.columns), f"The view {view.name}", view.origin)
        pairs = zip(node.columns, view.columns, strict=True)
        values = [cast(reference(found), wanted.type or found.type) for found, wanted in pairs]
        node = queries.projected(node, names, values, env)
    # A row that one expectation drops must still fail another.
    for action in ("fail", "drop"):
        rules = [rule for rule in view.expectations if rule.action == action]
        if rules:
            node = Filter(node.columns, node, tuple(_test(r, view, node, env) for r in rules))
    return node


def streamed(node: Node, table: tree.TableReference) -> Node:
    """`STREAM(x)`: the streams that x already reads, or else its only source as one."""
    scans = [below for below in walk(node) if isinstance(below, Scan)]
    streams = [scan for scan in scans if scan.streaming] or scans
    if not streams or (len(streams) > 1 and not streams[0].streaming):
        raise DefinitionError(
            f"STREAM cannot tell which source of {'.'.join(table.parts)} to follow.\n"
            "Put STREAM on that source, inside the view."
        )

    def marked(node: Node) -> Node:
        if isinstance(node, Scan) and node in streams:
            skips = node.skip_change_commits or table.skip_change_commits
            return replace(node, streaming=True, skip_change_commits=skips)
        return with_inputs(node, [marked(below) for below in node.inputs])

    return marked(node)


def _test(rule: Expectation, view: Dataset, node: Node, env: Environment) -> Scalar:
    condition = rule.condition
    binder = expressions.Binder(
        replace(env, query=condition), PlannedRelation.of(node).scope, "EXPECT"
    )
    passes = binder.condition(expression_of(condition))
    if rule.action == "drop":
        return passes
    failure = fail(f"A row of {view.name} violates its expectation {rule.name}: {condition.text}")
    return build(t.BOOLEAN, "CASE WHEN {} THEN TRUE ELSE {} END", passes, failure)
