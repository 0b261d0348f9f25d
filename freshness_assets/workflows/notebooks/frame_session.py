"""The session of a task's frames that run on the project's engine: streams and their batches."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.session import SparkSession

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.frame_writes import FrameWrite, write_frame
from freshness_assets.compiler import tree
from freshness_assets.dataframes import constants
from freshness_assets.dataframes.session import FrameSession
from freshness_assets.dataframes.udf_runs import UdfRun
from freshness_assets.dataframes.writes import lower_write
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.types import Schema
from freshness_assets.loading.python.answers import Answers, with_known_functions
from freshness_assets.loading.python.messages import Question
from freshness_assets.problems import SourceLocation
from freshness_assets.workflows.notebooks.catalog import TaskCatalog
from freshness_assets.workflows.notebooks.engines import session_of
from freshness_assets.workflows.notebooks.sail_views import select_of, written
from freshness_assets.workflows.notebooks.sail_writes import is_of_files, write_files
from freshness_assets.workflows.notebooks.spark_errors import as_spark_raises

if TYPE_CHECKING:
    from freshness_assets.workflows.notebooks.spark import ProjectSpark
    from freshness_assets.workflows.notebooks.streaming.queries import TaskStreams


class TaskFrames(FrameSession):
    """Each stream's batches get one of their own, so that their temporary views do not clash."""

    def __init__(self, spark: ProjectSpark, parent: TaskFrames | None = None) -> None:
        default, active = SparkSession._default_session, SparkSession.getActiveSession()
        sql = spark.task_sql
        self.task_backend = TaskBackend(spark)
        super().__init__(sql.graph.settings.root, sql.executor.session, self.task_backend)
        SparkSession._default_session, SparkSession._active_session.session = default, active
        self.project_spark = spark
        if parent:
            self.views, self.functions = dict(parent.views), parent.functions

    @property
    def streams(self) -> TaskStreams:  # type: ignore[override]
        return self.project_spark.streams

    @property
    def catalog(self) -> TaskCatalog:
        return TaskCatalog(self)

    def view(self, parts: tuple[str, ...]) -> tree.Relation | None:
        on_sail = self.project_spark.sail_views.get(".".join(parts))
        return super().view(parts) or (on_sail and self.lower(on_sail._plan))


class TaskBackend:
    """A `FrameBackend` that computes in this process. Each question sees the writes before it."""

    def __init__(self, spark: ProjectSpark) -> None:
        self._spark, self._sql = spark, spark.task_sql

    def schema(self, query: Query) -> Schema:
        return self._answer(Question("schema", query))

    def rows(self, query: Query) -> tuple[Schema, pa.Table]:
        return self._answer(Question("rows", query))

    def exists(self, name: TableName) -> bool:
        return self._answer(Question("exists", name))

    def execute(
        self,
        session: FrameSession,
        text: str,
        at: SourceLocation,
        columns: Mapping[str, tree.Expression],
    ) -> tree.Relation | None:
        with self._sql.turn, as_spark_raises():
            self._spark.share_sail_views(text)
            with self._sql.holding(session.described_views(text, at), columns):
                result = self._sql.result(text, at)
        return constants.of_table(result.rows, result.schema, at) if result.schema else None

    def write(self, session: FrameSession, plan: Any, at: SourceLocation) -> None:
        spark = self._spark
        frame = DataFrame(plan._child, session_of(plan._child) or spark.session)
        if is_of_files(plan):
            with as_spark_raises():
                write_files(spark, frame, plan)
        elif isinstance(frame.sparkSession, FrameSession):
            self.carry_out(lower_write(plan, session, at))
        else:
            folder, plan = written(frame, spark.scratch), copy(plan)
            try:
                plan._child = session.sql(select_of(frame, folder))._plan
                self.carry_out(lower_write(plan, session, at))
            finally:
                shutil.rmtree(folder)

    def carry_out(self, write: FrameWrite) -> None:
        with self._sql.turn, as_spark_raises():
            graph = self._sql.executor.graph
            write_frame(graph, replace(write, rows=with_known_functions(write.rows, graph)))

    def hosted(self, run: UdfRun, digest: str) -> Callable[[pa.Array], pa.Array]:
        return run

    def _answer(self, question: Question) -> Any:
        answers = Answers(QueryCatalog(self._sql.executor.graph))
        answer = answers(question)
        if answers.fault:
            with as_spark_raises():
                raise answers.fault
        return answer
