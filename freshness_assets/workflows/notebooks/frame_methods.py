"""The methods of a DataFrame that a task has and a pipeline has not."""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import Any, NoReturn
from uuid import uuid4

from pyspark import StorageLevel
from pyspark.sql.connect.dataframe import DataFrame

from freshness_assets.compiler import tree
from freshness_assets.compiler.frame_tree import AliasStep, JoinStep, Mark, UdfCall
from freshness_assets.compiler.references import walk
from freshness_assets.dataframes.session import FrameSession
from freshness_assets.problems import DefinitionError
from freshness_assets.workflows.notebooks import sail

_RANDOM = ("uuid", "rand", "randn", "random", "shuffle", "monotonically_increasing_id")


def install() -> None:
    methods: dict[str, Callable[..., Any]] = {
        "checkpoint": _checkpoint,
        "localCheckpoint": _checkpoint,
        "persist": _persist,
        "tail": lambda frame, num: frame.collect()[-num:] if num else [],
        "foreach": _foreach,
        "observe": _observe,
        "mergeInto": _refuse_merge_into,
        "foreachPartition": lambda frame, f: f(frame.toLocalIterator()) and None,
        "explain": lambda *_, **__: print("There is no plan of Spark's. Use EXPLAIN in SQL."),
    }
    frames: Any = DataFrame
    for name, method in methods.items():
        setattr(frames, name, method)
    frames.storageLevel = StorageLevel.NONE
    initialise = frames.__init__

    def with_steps_of_sail(frame: DataFrame, plan: Any, session: Any) -> None:
        if isinstance(session, FrameSession) and sail.is_needed_for(plan, session):
            plan = _in_place_of(plan, sail.computed(plan, session, _stored))
        initialise(frame, plan, session)

    frames.__init__ = with_steps_of_sail
    frames._check_same_session = lambda _, other: other


def _stored(frame: Any) -> tuple[str, list[str]]:
    """A Delta table in scratch with the frame's rows, and the SQL for each of its columns there."""
    rows = frame.toDF(*(f"c{position}" for position in range(len(frame.columns))))
    columns = ["NULL" if kind == "void" else name for name, kind in rows.dtypes]
    kept = rows.selectExpr("0 AS any_column", *(name for name in columns if name != "NULL"))
    kept.write.save(folder := f"{frame.sparkSession.scratch}/{uuid4().hex}")
    return folder, columns


def _checkpoint(frame: Any, *_: Any, **__: Any) -> DataFrame:
    folder, columns = _stored(frame)
    return frame.sparkSession.read.load(folder).selectExpr(*columns).toDF(*frame.columns)


def _persist(frame: Any, *_: Any, **__: Any) -> DataFrame:
    """Only a random value or a UDF's could differ if it were computed again."""
    session = frame.sparkSession
    chain = session.lower(frame._plan)
    if any(_may_vary(node) for node, _ in walk(chain)) and not frame.isStreaming:
        kept = session.lower(_checkpoint(frame)._plan)
        # The frames that it was made from still name its columns, unless a join has mixed them.
        after_joins = takewhile(lambda step: not isinstance(step, JoinStep), chain.steps[::-1])
        labels = [step for step in after_joins if isinstance(step, Mark | AliasStep)]
        steps = (*kept.steps, *labels[::-1])
        stored = session.frame(replace(kept, steps=steps))
        # DeltaTable's merge looks for its source's alias in the client's plan.
        alias = next((step.name for step in labels if isinstance(step, AliasStep)), None)
        frame._plan = _in_place_of(frame._plan, stored.alias(alias) if alias else stored)
    return frame


def _may_vary(node: tree.Syntax) -> bool:
    return isinstance(node, UdfCall) or (isinstance(node, tree.Call) and node.name in _RANDOM)


def _foreach(frame: DataFrame, f: Callable[[Any], None]) -> None:
    for row in frame.toLocalIterator():
        f(row)


def _observe(frame: DataFrame, observation: Any, *metrics: Any) -> DataFrame:
    """An `Observation` gets its values at once. A mere name is for listeners."""
    if not isinstance(observation, str):
        observation._result = frame.agg(*metrics).collect()[0].asDict()
    return frame


def _refuse_merge_into(*_: Any, **__: Any) -> NoReturn:
    raise DefinitionError("mergeInto is not supported.\nUse DeltaTable's merge, or MERGE in SQL.")


def _in_place_of(plan: Any, frame: DataFrame) -> Any:
    """The frame's plan, under the number by which Columns know the other."""
    frame._plan._root_plan_id = plan._plan_id
    return frame._plan
