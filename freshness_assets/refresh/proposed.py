"""The columns that datasets would have, once the edits upstream of them were committed."""

from freshness_assets.compiler.plan import Scan
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.types import Schema
from freshness_assets.duck.text import Sql
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.planning import plan_rows
from freshness_assets.refresh.schemas import InferredCatalog, Unknown
from freshness_assets.refresh.streams.target import merged_schema
from freshness_assets.refresh.views.python_body import python_rows
from freshness_assets.storage.paths import table_location
from freshness_assets.tables.file_list import FileList
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse

Typed = Schema | FreshnessError | None
"""A dataset's columns, or what is wrong with its definition, or None if neither can be known."""


class ProposedCatalog(InferredCatalog):
    """Types datasets against columns that their upstreams do not have yet.

    A Polars function is called on frames without rows. Unless they are to be `cleared`,
    streaming tables must take the columns beside their old rows.
    """

    def __init__(self, graph: Graph, cleared: bool = False) -> None:
        super().__init__(graph, reads_data=True)
        self._cleared = cleared

    def assume(self, name: TableName, schema: Schema | None) -> None:
        self._inferred[name] = schema

    def typed(self, name: TableName) -> Typed:
        try:
            return self.infer(name)
        except FreshnessError as error:
            return error

    def snapshot(self, name: TableName, origin: SourceLocation | None = None) -> Snapshot:
        """A table without rows stands in for a dataset whose columns are to change."""
        schema = self._inferred.get(name)
        if isinstance(schema, tuple) and not self._is_stored_as(name, schema):
            return FileList.of(table_location(self.graph.settings, name), schema, ())
        return super().snapshot(name, origin)

    def rows(self, node: Scan) -> Sql:
        if isinstance(node.source, TableName) and isinstance(self.snapshot(node.source), FileList):
            raise Unknown
        return super().rows(node)

    def _attempt(self, dataset: Dataset) -> Typed:
        if not dataset.python:
            return super()._attempt(dataset)
        try:
            empty = {
                name: FileList.of(
                    table_location(self.graph.settings, name), self.schema(name, dataset.origin), ()
                )
                for name in dataset.python.inputs
            }
            inputs = ProjectCatalog(self.graph, empty)
            return plan_rows(python_rows(dataset, inputs), dataset, inputs).schema
        except Unknown:
            return None
        except FreshnessError as error:
            return error

    def _with_kept_columns(self, dataset: Dataset, schema: Schema) -> Schema:
        table = None if self._cleared else Warehouse.of(self.graph.settings).own(dataset.name)
        return merged_schema(dataset, [table.schema, schema]) if table and table.files else schema

    def _is_stored_as(self, name: TableName, schema: Schema) -> bool:
        table = self.stored(name)
        return table is not None and table.schema == schema
