"""A task's `spark`, whose frames and statements run on the project's engine."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet
from pyspark.sql import Column
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.session import SparkSession

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.execute import is_query
from freshness_assets.commands.frame_writes import FrameWrite, write_frame
from freshness_assets.commands.results import Result
from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import quote_name, type_text
from freshness_assets.compiler.parsing.tokens import is_code, name_value, scan
from freshness_assets.compiler.references import syntax_of
from freshness_assets.dataframes.session import FrameSession, reads_stream
from freshness_assets.dataframes.sql_text import no_result, with_session_names
from freshness_assets.dataframes.udf_runs import UdfRun
from freshness_assets.dataframes.writes import lower_write
from freshness_assets.definitions import types as t
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.loading.python.answers import Answers, with_known_functions
from freshness_assets.loading.python.messages import Question
from freshness_assets.problems import SourceLocation
from freshness_assets.workflows.notebooks import views
from freshness_assets.workflows.notebooks.catalog import TaskCatalog
from freshness_assets.workflows.notebooks.spark_errors import as_spark_raises
from freshness_assets.workflows.notebooks.table_reads import TaskReader
from freshness_assets.workflows.sql import TaskSql

if TYPE_CHECKING:
    from freshness_assets.workflows.notebooks.spark import ProjectSpark
    from freshness_assets.workflows.notebooks.streaming.queries import TaskStreams

_MOST_CONSTANTS = 1000


class TaskFrames(FrameSession):
    """Each stream's batches get one of their own, so that their temporary views do not clash."""

    names: Any

    def __init__(self, spark: ProjectSpark, parent: TaskFrames | None = None) -> None:
        default, active = SparkSession._default_session, SparkSession.getActiveSession()
        sql = spark.task_sql
        self.task_backend = TaskBackend(sql)
        super().__init__(sql.graph.settings.root, sql.executor.session, self.task_backend)
        SparkSession._default_session, SparkSession._active_session.session = default, active
        self.project_spark = spark
        self._spilled: dict[int, tree.Relation] = {}
        if parent:
            self.views, self.functions = dict(parent.views), parent.functions

    @cached_property
    def scratch(self) -> str:
        """A folder that goes with the session's last frame, as a batch's soon does."""
        folder = tempfile.mkdtemp(dir=self.project_spark.scratch)
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    @property
    def streams(self) -> TaskStreams:  # type: ignore[override]
        return self.project_spark.streams

    @property
    def catalog(self) -> TaskCatalog:  # type: ignore[override]
        return TaskCatalog(self)

    @property
    def read(self) -> TaskReader:
        return TaskReader(self)

    def sql(self, sqlQuery: str, args: Any = None, **kwargs: Any) -> DataFrame:
        """A query is computed when its rows are needed. Any other statement runs now."""
        at, text = self.origin(), sqlQuery
        code = [token.text for token in scan(text) if is_code(token)]
        is_one_query = is_query(Cursor(text, at)) and ";" not in code[:-1]
        given = args.values() if isinstance(args, Mapping) else ()
        has_python = (
            kwargs or isinstance(args, list) or any(isinstance(value, Column) for value in given)
        )
        # A variable may have another value by the time that the rows are needed.
        if is_one_query and self.names.variables.keys().isdisjoint(map(str.lower, code)):
            return self.analysed(super().sql(text, args, **kwargs))
        if has_python:
            return super().sql(text, args, **kwargs)
        sql = self.project_spark.task_sql
        with sql.turn, sql.binding(args or {}):
            return self.frame_of(self.run(text, at), at)

    def run(
        self, text: str, at: SourceLocation, columns: Mapping[str, tree.Expression] | None = None
    ) -> Result:
        """Run statements, which see the frames' temporary views and the registered functions."""
        sql = self.project_spark.task_sql
        words = {name_value(token).lower() for token in scan(text) if is_code(token)}
        with sql.turn, as_spark_raises(), views.shared(self, text, at, columns or {}):
            if words & self.functions.keys():
                self.names.with_udfs = lambda syntax: with_session_names(syntax, self)
            try:
                return sql.result(text, at)
            finally:
                self.names.with_udfs = None

    def frame_of(self, result: Result, at: SourceLocation) -> DataFrame:
        if not result.schema:
            return self.frame(no_result(at))
        return self.frame(self.given_rows(result.rows, result.schema, at))

    def analysed(self, frame: DataFrame) -> DataFrame:
        """As in classic Spark, a table or a column that is not there fails the call itself."""
        if not reads_stream(self.lower(frame._plan)):
            _ = frame.schema
            frame._cached_schema = None
        return frame

    def frame(self, relation: tree.Relation) -> DataFrame:
        frame = super().frame(views.with_full_names(relation, self.names.name))
        self.reads.clear()
        return frame

    def describe(self, value: Any, text: str = "") -> Query:
        self.names.functions = self.project_spark.task_sql.executor.graph.functions
        return replace(super().describe(value, text), variable=self.names.value_of)

    def view(self, parts: tuple[str, ...]) -> tree.Relation | None:
        return super().view(parts) or views.of_sql(self, parts)

    def given_rows(
        self, rows: pa.Table | None, schema: t.Schema, at: SourceLocation
    ) -> tree.Relation:
        """Many rows are read from a file in scratch, where few are constants of the query."""
        kinds = [kind for column in schema for kind in t.nested_types(column.type)]
        is_plain = not any(k == t.VARIANT or isinstance(k, t.IntervalType) for k in kinds)
        if rows is None or rows.num_rows * len(schema) <= _MOST_CONSTANTS or not is_plain:
            return super().given_rows(rows, schema, at)
        if id(rows) not in self._spilled:
            path = f"{self.scratch}/{uuid4().hex}.parquet"
            names = [f"c{position}" for position in range(len(schema))]
            pyarrow.parquet.write_table(rows.rename_columns(names), path)
            values = (
                "NULL" if column.type == t.VOID else f"CAST({name} AS {type_text(column.type)})"
                for name, column in zip(names, schema, strict=True)
            )
            select = f"SELECT {', '.join(values)} FROM parquet.{quote_name(path)}"
            read = syntax_of(self.names.query(select, at))
            named = tree.Renamed(at, read, None, tuple(column.name for column in schema))
            self._spilled[id(rows)] = named
            weakref.finalize(rows, self._spilled.pop, id(rows))
        return self._spilled[id(rows)]


class TaskBackend:
    """A `FrameBackend` that computes in this process. Each question sees the writes before it."""

    def __init__(self, sql: TaskSql) -> None:
        self._sql = sql

    def schema(self, query: Query) -> t.Schema:
        return self._answer(Question("schema", query))

    def rows(self, query: Query) -> tuple[t.Schema, pa.Table]:
        return self._answer(Question("rows", query))

    def exists(self, name: TableName) -> bool:
        return self._answer(Question("exists", name))

    def execute(
        self, session: Any, text: str, at: SourceLocation, columns: Mapping[str, tree.Expression]
    ) -> tree.Relation | None:
        result = session.run(text, at, columns)
        return session.given_rows(result.rows, result.schema, at) if result.schema else None

    def write(self, session: FrameSession, plan: Any, at: SourceLocation) -> None:
        if (getattr(plan, "source", None) or "").lower() == "noop":
            session.rows(session.lower(plan._child), "write")
        else:
            self.carry_out(lower_write(plan, session, at))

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
