"""Answering a pipeline's Python when it asks for a frame's columns or rows."""

from dataclasses import dataclass, field, replace
from typing import Any

from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.leaving import plain_plan
from freshness_assets.compiler.render import render
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.types import Field
from freshness_assets.loading.python.messages import Question
from freshness_assets.problems import FreshnessError, Problem
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.connection import explaining_errors
from freshness_assets.refresh.schemas import InferredCatalog, Unknown
from freshness_assets.tables.warehouse import Warehouse


@dataclass
class Answers:
    """Names mean what they do in `within`, the definition on whose behalf the code runs."""

    catalog: ProjectCatalog
    within: Query | None = None
    given: list[tuple[Question, Any]] = field(default_factory=list)
    fault: Exception | None = None
    """What prevented the last answer that could not be given."""

    def __call__(self, question: Question) -> Any:
        try:
            value = self._answer(question)
        except FreshnessError as error:
            is_unbuilt = isinstance(self.catalog, InferredCatalog) and question.kind == "rows"
            self.fault, value = Unknown() if is_unbuilt else error, error.problem
        except Unknown as error:
            self.fault, value = (
                error,
                Problem("A table or folder that this reads is not there yet."),
            )
        self.given.append((question, value))
        return value

    def _answer(self, question: Question) -> Any:
        graph, query = self.catalog.graph, question.about
        if isinstance(query, TableName):
            is_view = self.catalog.view(query) is not None
            will_be_built = isinstance(self.catalog, InferredCatalog) and query in graph.datasets
            return (
                is_view or will_be_built or Warehouse.of(graph.settings).latest(query) is not None
            )
        tables, functions = dict(query.tables), dict(query.functions)
        if self.within:
            tables = {key: self.within.tables.get(key, name) for key, name in tables.items()}
            functions |= self.within.functions
        query = with_known_functions(replace(query, tables=tables, functions=functions), graph)
        with explaining_errors(query.origin):
            node = analyze(query, self.catalog)
            schema = tuple(Field(column.name, column.type) for column in node.columns)
            if question.kind == "schema":
                return schema
            select = render(plain_plan(node), self.catalog.rows)
            rows = self.catalog.connection.sql(select).to_arrow_table()
        return schema, rows.rename_columns([column.name for column in schema])


def with_known_functions(query: Query, graph: Graph) -> Query:
    """The interpreter takes every call for one of the project's functions, as it knows none."""
    known = {key: name for key, name in query.functions.items() if name in graph.functions}
    return replace(query, functions=known)
