"""Handing a sink's batch over. These run in the process that refreshes, without PySpark."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.frame_writes import FrameWrite, executor_with_views, write_frame
from freshness_assets.compiler.parsing.literals import quote_table
from freshness_assets.compiler.tree import Expression
from freshness_assets.definitions.datasets import SinkBatch
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.loading.python import interpreter
from freshness_assets.loading.python.answers import Answers, with_known_functions
from freshness_assets.loading.python.messages import BatchRequest, PipelineCode, Question
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.refresh.streams.sinks import write_once


@dataclass(frozen=True)
class SessionStatement:
    """SQL that a sink's function runs, with what its session has set."""

    text: str
    origin: SourceLocation
    namespace: tuple[str, str]
    views: Mapping[str, Query]
    columns: Mapping[str, Expression]


@dataclass(frozen=True)
class DeltaSink:
    """Appends each batch once: the target's own commit says which batch it was."""

    target: TableName
    origin: SourceLocation

    def __call__(self, graph: Graph, batch: SinkBatch) -> None:
        holder = quote_table(batch.table)
        rows = SqlSession.start(graph.settings).query(f"SELECT * FROM {holder}", self.origin)
        write = FrameWrite(rows, self.target, merge_schema=True)
        write_once(
            graph.settings,
            self.target,
            batch,
            lambda transactions: write_frame(graph, replace(write, transactions=transactions)),
        )


@dataclass(frozen=True)
class FunctionSink:
    """`foreach_batch_sink`."""

    code: PipelineCode
    key: str

    def __call__(self, graph: Graph, batch: SinkBatch) -> None:
        def answer(question: Question) -> Any:
            if question.kind != "execute":
                return Answers(QueryCatalog(graph))(question)  # Each sees the writes before it.
            try:
                return _execute(graph, question.about)
            except FreshnessError as error:
                return error.problem

        try:
            interpreter.ask(lambda _: BatchRequest(self.code, self.key, batch), answer)
        except FreshnessError as error:
            raise FreshnessError(
                f"{error.problem.message}\nBatch {batch.number} is kept, and will be given again.",
                error.problem.origin,
            ) from None


def _execute(graph: Graph, work: Any) -> Any:
    if isinstance(work, FrameWrite):
        return write_frame(graph, replace(work, rows=with_known_functions(work.rows, graph)))
    views = {name: with_known_functions(query, graph) for name, query in work.views.items()}
    executor = executor_with_views(graph, views)
    executor.session.catalog, executor.session.schema = work.namespace
    executor.session.columns = work.columns
    result = executor.run(work.text, work.origin)
    return (result.schema, result.rows) if result.schema else None
