"""A DataFrame's plan as a chain of steps."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any, TypeVar

from pyspark.sql.connect import plan as client
from pyspark.sql.connect import proto
from pyspark.sql.connect.expressions import LiteralExpression
from pyspark.sql.pandas.types import from_arrow_schema

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.frame_tree import Chain, Step, rewritten, with_children_rewritten
from freshness_assets.compiler.references import walk
from freshness_assets.compiler.resolution import aggregations, naming
from freshness_assets.compiler.resolution.environment import located
from freshness_assets.dataframes import constants, udf_calls
from freshness_assets.dataframes.calls import LARGEST_CHOSEN_SEED
from freshness_assets.dataframes.data_types import read_schema
from freshness_assets.dataframes.expressions import ColumnLowering, name_parts
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, SourceLocation

if TYPE_CHECKING:
    from freshness_assets.dataframes.session import FrameSession

T = TypeVar("T", bound=tree.Syntax)

_JOINS: dict[int, Any] = {
    proto.Join.JOIN_TYPE_INNER: "inner",
    proto.Join.JOIN_TYPE_CROSS: "inner",
    proto.Join.JOIN_TYPE_LEFT_OUTER: "left",
    proto.Join.JOIN_TYPE_RIGHT_OUTER: "right",
    proto.Join.JOIN_TYPE_FULL_OUTER: "full",
    proto.Join.JOIN_TYPE_LEFT_SEMI: "semi",
    proto.Join.JOIN_TYPE_LEFT_ANTI: "anti",
}
# They say how to spread or watch the work, and change no row.
_WITHOUT_EFFECT = (
    client.Hint,
    client.Repartition,
    client.RepartitionByExpression,
    client.CollectMetrics,
)
_USE_AGG = "Compute the statistics that you need with agg."
_STATELESS = "Land the rows in a streaming table, and group them in a materialized view."
_UNSUPPORTED = {
    "StatDescribe": ("describe", _USE_AGG),
    "StatSummary": ("summary", _USE_AGG),
    "StatFreqItems": ("freqItems", "Use groupBy and count."),
    "StatSampleBy": ("sampleBy", "Filter on a hash of a key."),
    "Tail": ("tail", "Sort the other way round, and use limit."),
    "Transpose": ("transpose", "Use unpivot and pivot."),
    "CoGroupMap": ("cogroup", "Join the frames, and use applyInPandas."),
    "ApplyInPandasWithState": ("applyInPandasWithState", _STATELESS),
    "TransformWithStateInPandas": ("transformWithStateInPandas", _STATELESS),
    "TransformWithStateInPySpark": ("transformWithState", _STATELESS),
    "AsOfJoin": ("An as-of join", "Join on a range, and keep the first row of a window."),
    "NearestByJoin": ("nearestByJoin", "Join, and keep the first rows of a window."),
    "CommonInlineUserDefinedTableFunction": ("A UDTF", "Explode the array that a UDF returns."),
    "Parse": ("Reading a DataFrame of text", "Use from_json or from_csv."),
}


class Lowered(client.LogicalPlan):
    """A plan that was lowered when it was made: a read, or SQL."""

    def __init__(self, relation: tree.Relation) -> None:
        super().__init__(None)
        self.relation = relation


class RefusedRead(client.LogicalPlan):
    """It fails the datasets that use it, and not the whole file at whose top it may stand."""

    def __init__(self, error: DefinitionError) -> None:
        super().__init__(None)
        self.error = error


def lower(plan: client.LogicalPlan, session: FrameSession) -> Chain:
    """Its marks still hold the client's numbers for frames."""
    plans = [plan]
    while plans[-1]._child is not None:
        plans.append(plans[-1]._child)
    columns, at = ColumnLowering(session), session.origin(plans[-1])
    chain = Chain(at, tree.InlineTable(at, ()))
    for position, found in enumerate(reversed(plans)):
        at = session.origin(found)
        try:
            if position == 0:
                chain = Chain(at, _source(found, columns, at))
            else:
                chain = _continued(chain, _steps(found, chain, columns, at))
        except DefinitionError as error:
            raise located(error, at) from None
        chain = _continued(chain, [frame_tree.Mark(at, found._plan_id)])
    return chain


def normalised(root: T) -> T:
    """With only the marks that are used, numbered from 0, so that equal code gives equal trees."""
    numbers: dict[int, int] = {}
    names: dict[int, set[str]] = defaultdict(set)
    for node, _ in walk(root):
        if isinstance(node, frame_tree.FrameName | frame_tree.FrameStar):
            numbers.setdefault(node.frame, len(numbers))
            names[node.frame].update(map(str.lower, getattr(node, "parts", ("",))))

    def change(node: tree.Syntax) -> tree.Syntax | None:
        match node:
            case frame_tree.FrameName() | frame_tree.FrameStar():
                return replace(node, frame=numbers[node.frame])
            case frame_tree.Mark(frame=frame):
                used = None if "" in names[frame] else tuple(sorted(names[frame]))
                return frame_tree.Mark(node.at, numbers[frame], used)
            case Chain():
                unused = (s for s in node.steps if isinstance(s, frame_tree.Mark))
                skipped = {id(mark) for mark in unused if mark.frame not in numbers}
                steps = tuple(step for step in node.steps if id(step) not in skipped)
                return with_children_rewritten(replace(node, steps=steps), change)
        return None

    return rewritten(root, change)


def _source(plan: Any, columns: ColumnLowering, at: SourceLocation) -> tree.Relation:
    match plan:
        case Lowered():
            return plan.relation
        case RefusedRead():
            raise plan.error
        case client.Range():
            bounds = (tree.Literal(at, n, t.BIGINT) for n in (plan._start, plan._end, plan._step))
            return tree.TableCall(at, tree.Call(at, ("range",), tuple(bounds)))
        case client.LocalRelation():
            rows: Any = plan._table
            given = plan._schema or from_arrow_schema(rows.schema)
            return columns.session.given_rows(rows, read_schema(given), at)
        case client.UnresolvedTableValuedFunction():
            return tree.TableCall(at, tree.Call(at, (plan._name,), columns.values(plan._args)))
    raise _unsupported(plan)


def _steps(plan: Any, below: Chain, columns: ColumnLowering, at: SourceLocation) -> list[Step]:
    session = columns.session
    match plan:
        case client.Project():
            return [frame_tree.SelectStep(at, columns.items(plan._columns))]
        case client.WithColumns():
            pairs = zip(plan._columnNames, columns.values(plan._columns), strict=True)
            return [frame_tree.WithColumnsStep(at, tuple(pairs))]
        case client.Filter():
            return [frame_tree.FilterStep(at, columns.value(plan.filter))]
        case client.Drop():
            names = tuple(c for c in plan._columns if isinstance(c, str))
            others = columns.values(c for c in plan._columns if not isinstance(c, str))
            return [frame_tree.DropStep(at, names, others)]
        case client.WithColumnsRenamed():
            return [frame_tree.RenameStep(at, tuple(plan._colsMap.items()))]
        case client.ToDF():
            return [frame_tree.NamesStep(at, tuple(plan._cols))]
        case client.ToSchema():
            return [frame_tree.SchemaStep(at, read_schema(plan._schema))]
        case client.SubqueryAlias():
            return [frame_tree.AliasStep(at, plan._alias)]
        case client.Sort():
            return [frame_tree.SortStep(at, tuple(map(columns.ordering, plan.columns)))]
        case client.Limit():
            return [frame_tree.LimitStep(at, plan.limit)]
        case client.Offset():
            return [frame_tree.LimitStep(at, offset=plan.offset)]
        case client.WithWatermark():
            time = tree.Name(at, name_parts(plan._event_time, at))
            return [
                frame_tree.WatermarkStep(
                    at, time, tree.Literal(at, plan._delay_threshold, t.STRING)
                )
            ]
        case client.Deduplicate():
            keys = None if plan.all_columns_as_keys else tuple(plan.column_names or ())
            if plan.within_watermark:
                return [frame_tree.DeduplicateWithinWatermarkStep(at, keys)]
            return [frame_tree.DeduplicateStep(at, keys)]
        case client.Aggregate():
            return [_aggregate(plan, below, columns, at)]
        case client.Unpivot():
            values = None if plan.values is None else columns.items(plan.values)
            labels = plan.variable_column_name, plan.value_column_name
            return [frame_tree.UnpivotStep(at, columns.items(plan.ids), values, *labels)]
        case client.Join() | client.LateralJoin():
            return [_join(plan, columns, at)]
        case client.SetOperation():
            return [_set_operation(plan, session, at)]
        case client.NAFill():
            fillers = columns.values(map(LiteralExpression._from_value, plan.values))
            return [frame_tree.FillStep(at, _names(plan.cols, at), fillers, vars(plan)["by_name"])]
        case client.NADrop():
            return [frame_tree.DropNullsStep(at, _names(plan.cols, at), plan.min_non_nulls)]
        case client.NAReplace():
            swaps = tuple((columns.value(a), columns.value(b)) for a, b in plan.replacements)
            return [frame_tree.ReplaceStep(at, _names(plan.cols, at), swaps)]
        case client.Sample():
            return [_sample(plan, at)]
        case client.StatCrosstab():
            return _crosstab(plan, below, session, at)
        case client.GroupMap():
            groups = columns.values(plan._grouping_cols)
            return udf_calls.map_groups(session, udf_calls.of_node(plan._function), groups, at)
        case client.MapPartitions():
            return udf_calls.map_batches(session, udf_calls.of_node(plan._function), at)
    if isinstance(plan, _WITHOUT_EFFECT):
        return []
    raise _unsupported(plan)


def _continued(chain: Chain, steps: list[Step]) -> Chain:
    """A filter or a sort may hold aggregates of the grouping just before it."""
    before = list(chain.steps)
    if steps and isinstance(steps[0], frame_tree.FilterStep | frame_tree.SortStep):
        passed = frame_tree.Mark | frame_tree.FilterStep
        position = max((n for n, s in enumerate(before) if not isinstance(s, passed)), default=-1)
        if position >= 0 and isinstance(grouping := before[position], frame_tree.AggregateStep):
            unshown = list(grouping.unshown)

            def change(node: tree.Syntax) -> tree.Syntax | None:
                if isinstance(node, tree.Relation):
                    return node
                if not isinstance(node, tree.Call) or not _is_aggregate(node):
                    return None
                name = f"aggregate {len(unshown)}"
                unshown.append(tree.Aliased(node.at, node, (name,)))
                return tree.Name(node.at, (name,))

            steps = [rewritten(steps[0], change)]
            before[position] = replace(grouping, unshown=tuple(unshown))
    return replace(chain, steps=(*before, *steps))


def _is_aggregate(call: tree.Call) -> bool:
    return aggregations.has_aggregate(replace(call, arguments=()))


def _aggregate(plan: Any, below: Chain, columns: ColumnLowering, at: SourceLocation) -> Step:
    keys, values = columns.items(plan._grouping_cols), columns.items(plan._aggregate_cols)
    positions = tuple(range(len(keys)))
    sets = None
    match plan._group_type:
        case "pivot":
            column = columns.value(plan._pivot_col)
            if plan._pivot_values is None:
                labels = _distinct_values(below, column, columns.session)
            else:
                labels = columns.values(plan._pivot_values)
            return frame_tree.PivotStep(at, keys, values, column, labels)
        case "rollup":
            sets = tuple(positions[:n] for n in range(len(keys), -1, -1))
        case "cube":
            sets = tuple(s for n in range(len(keys), -1, -1) for s in combinations(positions, n))
        case "grouping_sets":
            written = [
                naming.column_name(key).lower() for key in columns.values(plan._grouping_cols)
            ]
            chosen = [
                [naming.column_name(key).lower() for key in columns.values(members)]
                for members in plan._grouping_sets
            ]
            if stray := [name for members in chosen for name in members if name not in written]:
                raise DefinitionError(f'groupingSets lists "{stray[0]}" in a set, but not after.')
            sets = tuple(tuple(map(written.index, members)) for members in chosen)
    return frame_tree.AggregateStep(at, keys, values, sets)


def _distinct_values(
    below: Chain, column: tree.Expression, session: FrameSession
) -> tuple[tree.Expression, ...]:
    at, name = column.at, tree.Name(column.at, ("value",))
    steps: list[Step] = [
        frame_tree.SelectStep(at, (tree.Aliased(at, column, name.parts),)),
        frame_tree.DeduplicateStep(at, None),
        frame_tree.SortStep(at, (tree.Ordering(at, name, False, True),)),
    ]
    (field,), rows = session.rows(_continued(below, steps), "pivot without a list of values")
    return tuple(constants.of_type(value, field.type, at) for value in rows[0].to_pylist())


def _crosstab(plan: Any, below: Chain, session: FrameSession, at: SourceLocation) -> list[Step]:
    def text(name: str) -> tree.Expression:
        shown = tree.Cast(at, tree.Name(at, name_parts(name, at)), t.STRING)
        return tree.Call(at, ("coalesce",), (shown, tree.Literal(at, "null", t.STRING)))

    key = tree.Aliased(at, text(plan.col1), (f"{plan.col1}_{plan.col2}",))
    count = tree.Call(at, ("count",), (tree.Star(at),))
    labels = _distinct_values(below, text(plan.col2), session)
    return [
        frame_tree.PivotStep(at, (key,), (count,), text(plan.col2), labels),
        frame_tree.FillStep(at, (), (tree.Literal(at, 0, t.INT),), by_name=False),
    ]


def _join(plan: Any, columns: ColumnLowering, at: SourceLocation) -> Step:
    given = [] if plan.on is None else plan.on if isinstance(plan.on, list | tuple) else [plan.on]
    using = tuple(each for each in given if isinstance(each, str))
    conditions = columns.values(each for each in given if not isinstance(each, str))
    if using and conditions:
        raise DefinitionError("join takes names or conditions, not both.")
    on = tree.Operation(at, "and", conditions) if conditions[1:] else next(iter(conditions), None)
    right, lateral = columns.session.lower(plan.right), isinstance(plan, client.LateralJoin)
    return frame_tree.JoinStep(at, right, _JOINS[plan.how], on, using, lateral)


def _set_operation(plan: Any, session: FrameSession, at: SourceLocation) -> Step:
    options = plan.is_all, plan.by_name, plan.allow_missing_columns
    return frame_tree.SetStep(at, session.lower(plan.other), plan.set_op, *options)


def _sample(plan: Any, at: SourceLocation) -> Step:
    if plan.deterministic_order or plan.with_replacement or plan.seed <= LARGEST_CHOSEN_SEED:
        what = "randomSplit" if plan.deterministic_order else "sample with a seed or replacement"
        raise DefinitionError(
            f"{what} is not supported: its rows depend on how Spark lays out its partitions.\n"
            "Filter on a hash of a key."
        )
    operands = tree.Call(at, ("rand",)), tree.Literal(at, float(plan.upper_bound), t.DOUBLE)
    return frame_tree.FilterStep(at, tree.Operation(at, "<", operands))


def _names(names: list[str] | None, at: SourceLocation) -> tuple[tree.Name, ...]:
    return tuple(tree.Name(at, name_parts(name, at)) for name in names or ())


def _unsupported(plan: client.LogicalPlan) -> DefinitionError:
    kind = type(plan).__name__
    method, advice = _UNSUPPORTED.get(kind, (kind, "docs/python.md lists what is."))
    return DefinitionError(f"{method} is not supported.\n{advice}")
