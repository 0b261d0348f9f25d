"""The session of a task's frames that run on the project's engine: streams and their batches."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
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
from freshness_assets.workflows.sql import TaskSql

if TYPE_CHECKING:
    from freshness_assets.workflows.notebooks.spark import ProjectSpark
    from freshness_assets.workflows.notebooks.streaming.queries import TaskStreams


class TaskFrames(FrameSession):
    """Each stream's batches get one of their own, so that their temporary views do not clash."""

    def __init__(self, spark: ProjectSpark, parent: TaskFrames | None = None) -> None:
        default, active = SparkSession._default_session, SparkSession.getActiveSession()
        sql = spark.task_sql
        self.task_backend = TaskBackend(sql, spark.share_sail_views)
        super().__init__(sql.graph.settings.root, sql.executor.session, self.task_backend)
        SparkSession._default_session, SparkSession._active_session.session = default, active
        self.project_spark = spark
        if parent:
            self.views, self.functions = dict(parent.views), parent.functions

    @property
    def streams(self) -> TaskStreams:  # type: ignore[override]
        return self.project_spark.streams

    def view(self, parts: tuple[str, ...]) -> tree.Relation | None:
        on_sail = self.project_spark.sail_views.get(".".join(parts))
        return super().view(parts) or (on_sail and self.lower(on_sail._plan))


class TaskBackend:
    """A `FrameBackend` that computes in this process. Each question sees the writes before it."""

    def __init__(self, sql: TaskSql, share_sail_views: Callable[[str], None]) -> None:
        self._sql, self._share_sail_views = sql, share_sail_views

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
        with self._sql.turn:
            self._share_sail_views(text)
            with self._sql.holding(session.described_views(text, at), columns):
                result = self._sql.result(text, at)
        return constants.of_table(result.rows, result.schema, at) if result.schema else None

    def write(self, session: FrameSession, plan: Any, at: SourceLocation) -> None:
        self.carry_out(lower_write(plan, session, at))

    def carry_out(self, write: FrameWrite) -> None:
        with self._sql.turn:
            graph = self._sql.executor.graph
            write_frame(graph, replace(write, rows=with_known_functions(write.rows, graph)))

    def hosted(self, run: UdfRun, digest: str) -> Callable[[pa.Array], pa.Array]:
        return run

    def _answer(self, question: Question) -> Any:
        answers = Answers(QueryCatalog(self._sql.executor.graph))
        answer = answers(question)
        if answers.fault:
            raise answers.fault
        return answer
