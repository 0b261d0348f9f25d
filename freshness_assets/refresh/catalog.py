"""What the names in a project's queries mean, and the rows behind them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from freshness_assets.compiler.plan import Scalar, Scan
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, KafkaRead, SqlFunction
from freshness_assets.definitions.types import Schema
from freshness_assets.duck.text import Sql
from freshness_assets.ingest.kafka.options import message_schema, unstreamed
from freshness_assets.ingest.settling import DEFAULT_SETTLE_SECONDS
from freshness_assets.libraries import DuckConnection
from freshness_assets.problems import DefinitionError, MissingTable, SourceLocation
from freshness_assets.refresh.connection import open_engine
from freshness_assets.tables import scan
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse

if TYPE_CHECKING:
    from freshness_assets.ingest.batch import BatchFiles


class ProjectCatalog:
    """Each table and folder is pinned when first used. `snapshots` are pinned already."""

    def __init__(
        self,
        graph: Graph,
        snapshots: Mapping[TableName, Snapshot] | None = None,
        connection: DuckConnection | None = None,
        settle_seconds: float = DEFAULT_SETTLE_SECONDS,
    ) -> None:
        self.graph = graph
        self.time_zone = graph.settings.time_zone
        self._snapshots = dict(snapshots or {})
        self._connection = connection
        self._settle_seconds = settle_seconds

    @cached_property
    def connection(self) -> DuckConnection:
        return self._connection or open_engine(self.graph.settings)

    @cached_property
    def files(self) -> "BatchFiles":
        from freshness_assets.ingest.batch import BatchFiles

        return BatchFiles(self.graph.settings, self.connection, self._settle_seconds)

    def snapshot(self, name: TableName, origin: SourceLocation | None = None) -> Snapshot:
        if name not in self._snapshots:
            latest = Warehouse.of(self.graph.settings).latest(name)
            if latest is None:
                self._refuse_broken(name, origin)
                raise MissingTable(str(name), name in self.graph.datasets, origin)
            self._snapshots[name] = latest
        return self._snapshots[name]

    def schema(self, source: TableName | FileRead, origin: SourceLocation) -> Schema:
        if isinstance(source, KafkaRead):
            return message_schema(source)
        if isinstance(source, FileRead):
            return self.files.schema(source)
        if schema := self.snapshot(source, origin).schema:
            return schema
        raise DefinitionError(
            f"{source} has no columns yet.\nLoad it with COPY INTO and mergeSchema.", origin
        )

    def rows(self, node: Scan) -> Sql:
        """A SELECT of all the rows of a scan's source, as `compiler.render` wants it."""
        names = [column.name for column in node.columns]
        if isinstance(node.source, KafkaRead):
            raise unstreamed(node.source)
        if isinstance(node.source, FileRead):
            return self.files.rows(node.source, names)
        return scan.rows(self.connection, self.snapshot(node.source), names)

    def view(self, name: TableName) -> Dataset | None:
        dataset = self.graph.datasets.get(name)
        return dataset if dataset and not dataset.stored else None

    def function(self, name: TableName) -> SqlFunction:
        self._refuse_broken(name, None)
        return self.graph.functions[name]

    def event_log(self, of: TableName | str, origin: SourceLocation) -> TableName:
        raise DefinitionError(
            "A dataset cannot read event_log(), because every refresh would change its source.\n"
            "Query it with `freshness sql`.",
            origin,
        )

    def history(self, name: TableName, points: Sequence[Scalar], as_changes: bool) -> TableName:
        if as_changes:
            raise DefinitionError(
                "A dataset cannot read table_changes().\nA materialized view follows its sources' "
                "changes by itself. To keep them, INSERT them into a table from a job."
            )
        raise DefinitionError(
            "A dataset cannot use time travel: it follows its sources' latest versions.\n"
            f"Read a copy, made with CREATE TABLE … SHALLOW CLONE {name} VERSION AS OF …."
        )

    def _refuse_broken(self, name: TableName, origin: SourceLocation | None) -> None:
        if problem := self.graph.broken.get(name):
            raise DefinitionError(f"The definition of {name} is broken.\n{problem}", origin)
