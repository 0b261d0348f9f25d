"""The columns of every dataset, worked out from its definition without building it."""

from collections.abc import Sequence
from contextlib import suppress

from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.plan import Scalar
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, KafkaRead
from freshness_assets.definitions.types import Field, Schema
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.hashes import definition_hash
from freshness_assets.refresh.planning import plan_rows
from freshness_assets.refresh.record import read_record
from freshness_assets.storage.paths import ICEBERG_SCHEME, table_location
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse


class Unknown(Exception):
    """The columns depend on something that is missing, broken or out of reach."""


class InferredCatalog(ProjectCatalog):
    """Unless it `reads_data`, it opens nothing but the Delta logs on this machine."""

    def __init__(self, graph: Graph, reads_data: bool = False) -> None:
        super().__init__(graph, settle_seconds=0)
        self._reads_data = reads_data
        self._inferred: dict[TableName, Schema | FreshnessError | None] = {}
        self._is_planning_stored = False

    def schema(self, source: TableName | FileRead, origin: SourceLocation) -> Schema:
        """Raises `Unknown` rather than blame a reader for the faults of what it reads."""
        with suppress(FreshnessError):
            if isinstance(source, FileRead):
                if self._reads_data or isinstance(source, KafkaRead):
                    return super().schema(source, origin)
            elif source in self.graph.datasets:
                return self.infer(source) or self._last_known(self.graph.datasets[source])
            elif source not in self.graph.broken and (table := self.stored(source)):
                return table.schema
        raise Unknown

    def history(self, name: TableName, points: Sequence[Scalar], as_changes: bool) -> TableName:
        """A plain view may read history, but only a query finds out which columns it has."""
        if self._is_planning_stored:
            return super().history(name, points, as_changes)
        raise Unknown

    def infer(self, name: TableName) -> Schema | None:
        """None if the columns cannot be known. Raises if the dataset's own definition is wrong."""
        pending = [name]
        while pending:  # Parents first, without recursion: a chain may be a thousand views long.
            dataset = self.graph.datasets[pending[-1]]
            read = (*self.graph.parents(dataset.name), *dataset.reads)
            waiting = [n for n in read if n in self.graph.datasets and n not in self._inferred]
            pending += waiting
            if not waiting and pending.pop() not in self._inferred:
                self._inferred[dataset.name] = self._attempt(dataset)
        found = self._inferred[name]
        if isinstance(found, FreshnessError):
            raise found
        return found

    def is_remote(self, name: TableName) -> bool:
        settings = self.graph.settings
        if settings.tables.get(str(name), "").startswith(ICEBERG_SCHEME):
            return True
        if table_location(settings, name).local is None:
            return True
        remote = settings.deferred and settings.deferred.uses_object_store
        return bool(remote) and not Warehouse.of(settings).exists(name)

    def stored(self, name: TableName) -> Snapshot | None:
        if not self._reads_data and self.is_remote(name):
            return None
        return Warehouse.of(self.graph.settings).latest(name)

    def _attempt(self, dataset: Dataset) -> Schema | FreshnessError | None:
        self._is_planning_stored = dataset.stored
        try:
            if dataset.query:
                return plan_rows(analyze(dataset.query, self), dataset, self).schema
            if dataset.flows:
                from freshness_assets.refresh.streams.plans import table_schema

                return self._with_kept_columns(dataset, table_schema(dataset, self))
        except Unknown:
            pass
        except FreshnessError as error:
            return error
        return None

    def _with_kept_columns(self, dataset: Dataset, schema: Schema) -> Schema:
        """A streaming table keeps the columns that an edited query no longer gives."""
        table, names = self.stored(dataset.name), {column.name.lower() for column in schema}
        kept = (c for c in (table.schema if table else ()) if c.name.lower() not in names)
        return (*schema, *kept)

    def _last_known(self, dataset: Dataset) -> Schema:
        """The declared columns, or those of a table that was built from this very definition."""
        typed = [Field(column.name, column.type) for column in dataset.columns if column.type]
        is_complete = dataset.kind is not Kind.STREAMING_TABLE or not any(
            f.cdc for f in dataset.flows
        )
        if typed and len(typed) == len(dataset.columns) and is_complete:
            return tuple(typed)
        table = self.stored(dataset.name) if dataset.stored else None
        record = read_record(table)
        if table and record and record.definition == definition_hash(self.graph, dataset.name):
            return table.schema
        raise Unknown
