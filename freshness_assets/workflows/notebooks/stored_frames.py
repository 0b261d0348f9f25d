"""The frames of a task whose rows are put in scratch: to keep them, or to hand them to Sail."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from pyspark.sql.connect.dataframe import DataFrame

from freshness_assets.compiler import tree
from freshness_assets.compiler.references import walk
from freshness_assets.dataframes.session import FrameSession
from freshness_assets.workflows.notebooks.engines import replace_method
from freshness_assets.workflows.notebooks.sail_views import numbered, written

if TYPE_CHECKING:
    from freshness_assets.workflows.notebooks.spark import ProjectSpark

_ONLY_ON_SAIL = (
    *("describe", "summary", "freqItems", "tail", "transpose"),
    *("sample", "sampleBy", "randomSplit"),
)
_RANDOM = ("uuid", "rand", "randn", "random", "shuffle", "monotonically_increasing_id")
_SENT_CALL = re.compile(r'function_name: "(\w+)"|(\w+)\s*\(')


def take_over_storage(spark: ProjectSpark) -> None:
    def on_sail(own: Any, frame: DataFrame, *given: Any, **named: Any) -> Any:
        is_stream = _is_ours(frame) and frame.isStreaming
        return own(frame if is_stream else spark.on_sail(frame), *given, **named)

    def checkpoint(_: Any, frame: DataFrame, *__: Any, **___: Any) -> DataFrame:
        return stored(spark, frame, frame.sparkSession)

    def persist(own: Any, frame: DataFrame, *given: Any, **named: Any) -> DataFrame:
        """Only a random value would differ if it were computed again."""
        if any(name.lower() in _RANDOM for name in _calls(frame)):
            plan = stored(spark, frame, frame.sparkSession)._plan
            plan._root_plan_id, frame._plan = frame._plan._plan_id, plan
        return frame

    for name in _ONLY_ON_SAIL:
        replace_method(DataFrame, name, on_sail)
    replace_method(DataFrame, "checkpoint", checkpoint)
    replace_method(DataFrame, "localCheckpoint", checkpoint)
    replace_method(DataFrame, "persist", persist)


def stored(spark: ProjectSpark, frame: DataFrame, session: Any) -> Any:
    """The rows that the frame has now, as a frame of `session`."""
    if not _is_ours(frame):
        return session.read.parquet(written(frame, spark.scratch)).toDF(*frame.columns)
    rows = numbered(frame)
    columns = ["NULL" if kind == "void" else name for name, kind in rows.dtypes]
    kept = rows.selectExpr("0 AS any_column", *(name for name in columns if name != "NULL"))
    kept.write.save(folder := f"{spark.scratch}/{uuid4().hex}")
    return session.read.load(folder).selectExpr(*columns).toDF(*frame.columns)


def _is_ours(frame: DataFrame) -> bool:
    return isinstance(frame.sparkSession, FrameSession)


def _calls(frame: Any) -> set[str]:
    session = frame.sparkSession
    if not _is_ours(frame):
        return set(map("".join, _SENT_CALL.findall(str(frame._plan.to_proto(session.client)))))
    return {n.name for n, _ in walk(session.lower(frame._plan)) if isinstance(n, tree.Call)}
