"""Plans a chain, step by step."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.plan import Node
from freshness_assets.compiler.resolution import from_clause
from freshness_assets.compiler.resolution.dataframes import (
    combinations,
    groups,
    missing_values,
    projections,
    rows,
)
from freshness_assets.compiler.resolution.dataframes.state import Planned, PlannedFrame
from freshness_assets.compiler.resolution.environment import Environment, located
from freshness_assets.compiler.resolution.scopes import PlannedRelation
from freshness_assets.problems import DefinitionError


def plan_frame_query(relation: frame_tree.FrameRelation, env: Environment) -> Node:
    """The node's columns are exactly the frame's."""
    return rows.sorted_output(plan_chain(relation, env), env)


def plan_frame_source(relation: frame_tree.FrameRelation, env: Environment) -> PlannedRelation:
    if isinstance(relation, Planned):
        return relation.relation
    return plan_chain(relation, env).relation


def plan_chain(relation: tree.Relation, env: Environment) -> PlannedFrame:
    if isinstance(relation, frame_tree.Deferred):
        return plan_chain(relation.build(env.catalog, env.query), env)
    if not isinstance(relation, frame_tree.Chain):
        return PlannedFrame.of(from_clause.plan_source(relation, env))
    frame = plan_chain(relation.source, env)
    for step in relation.steps:
        if isinstance(step, frame_tree.Mark):
            frame = frame.marked(step)
            continue
        try:
            frame = _planners()[type(step)](step, frame, env).aged()
        except DefinitionError as error:
            raise located(error, step.at) from None
    return frame


@cache
def _planners() -> dict[type, Callable[[Any, PlannedFrame, Environment], PlannedFrame]]:
    return {
        frame_tree.SelectStep: groups.select,
        frame_tree.WithColumnsStep: projections.with_columns,
        frame_tree.DropStep: projections.drop,
        frame_tree.RenameStep: projections.rename,
        frame_tree.NamesStep: projections.name_all,
        frame_tree.SchemaStep: projections.to_schema,
        frame_tree.AliasStep: projections.alias,
        frame_tree.FilterStep: rows.filter_rows,
        frame_tree.SortStep: rows.sort,
        frame_tree.LimitStep: rows.limit,
        frame_tree.DeduplicateStep: rows.deduplicate,
        frame_tree.DeduplicateWithinWatermarkStep: rows.deduplicate,
        frame_tree.WatermarkStep: rows.watermark,
        frame_tree.AggregateStep: groups.aggregate,
        frame_tree.PivotStep: groups.pivot,
        frame_tree.UnpivotStep: groups.unpivot,
        frame_tree.JoinStep: combinations.join,
        frame_tree.SetStep: combinations.combine,
        frame_tree.FillStep: missing_values.fill,
        frame_tree.DropNullsStep: missing_values.drop,
        frame_tree.ReplaceStep: missing_values.substitute,
    }
