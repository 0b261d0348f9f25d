"""What an ad-hoc query can read beyond a dataset's reach: history, lineage and dropped rows."""

from collections.abc import Mapping
from dataclasses import replace

from freshness_assets.commands.information_schema import information_table
from freshness_assets.commands.results import Result
from freshness_assets.commands.system_tables import SYSTEM_TABLES, events
from freshness_assets.compiler.plan import Scan
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.types import Schema
from freshness_assets.duck.text import Sql, identifier, sql
from freshness_assets.loading.source_warnings import similar_table
from freshness_assets.problems import DefinitionError, MissingTable, SourceLocation, did_you_mean
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.dropped import dropped_rows, dropped_schema
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse

DROPPED_SUFFIX = "__dropped"


class QueryCatalog(ProjectCatalog):
    """For one statement, which can also read the results `held` under their names."""

    def __init__(self, graph: Graph, held: Mapping[TableName, Result] | None = None) -> None:
        super().__init__(graph)
        self._computed: dict[TableName | FileRead, Result] = {}
        self._computed.update((held or {}).items())

    def event_log(self, of: TableName | str, origin: SourceLocation) -> TableName:
        name = TableName("system", "results", f"event_log_{len(self._computed)}")
        self._computed[name] = events.event_log(self.graph, of, origin)
        return name

    def snapshot(self, name: TableName, origin: SourceLocation | None = None) -> Snapshot:
        try:
            return super().snapshot(name, origin)
        except MissingTable:
            if name in self.graph.datasets:
                raise
            raise unknown_table(self.graph, name, origin) from None

    def schema(self, source: TableName | FileRead, origin: SourceLocation) -> Schema:
        if source not in self._computed and isinstance(source, TableName):
            if source.schema == "information_schema":
                self._computed[source] = information_table(self.graph, source, origin)
            elif source.catalog == "system":
                self._computed[source] = system_table(self.graph, source, origin)
            elif owner := self._dropped_from(source, origin):
                return dropped_schema(owner)
        if source in self._computed:
            return self._computed[source].schema
        return super().schema(source, origin)

    def rows(self, node: Scan) -> Sql:
        if node.source in self._computed:
            self.connection.register(str(node.source), self._computed[node.source].rows)
            return sql("SELECT * FROM {}", identifier(str(node.source)))
        if isinstance(node.source, TableName) and (owner := self._dropped_from(node.source, None)):
            return dropped_rows(self.connection, owner)
        return super().rows(node)

    def _dropped_from(self, name: TableName, origin: SourceLocation | None) -> Snapshot | None:
        owner = replace(name, table=name.table.removesuffix(DROPPED_SUFFIX))
        if name in self.graph.datasets or owner not in self.graph.datasets:
            return None
        if not self.graph.datasets[owner].keep_dropped_rows:
            raise DefinitionError(
                f"{owner} does not keep the rows that its expectations drop.\n"
                "Add TBLPROPERTIES ('freshness.keep_dropped_rows' = 'true') to it.",
                origin,
            )
        return self.snapshot(owner, origin)


def system_table(graph: Graph, name: TableName, origin: SourceLocation | None) -> Result:
    if str(name) not in SYSTEM_TABLES:
        hint = did_you_mean(str(name), SYSTEM_TABLES) or f"\nUse {', '.join(SYSTEM_TABLES)}."
        raise DefinitionError(f"There is no system table {name}.{hint}", origin)
    return SYSTEM_TABLES[str(name)](graph)


def unknown_table(graph: Graph, name: TableName, origin: SourceLocation | None) -> DefinitionError:
    known = sorted({*graph.datasets, *Warehouse.of(graph.settings).names()})
    advice = similar_table(name, known) or "\nSHOW TABLES IN catalog.schema lists those that do."
    return DefinitionError(f"The table {name} does not exist.{advice}", origin)
