"""What an ad-hoc query can read beyond a dataset's reach: history, lineage and dropped rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from freshness_assets.commands.information_schema import information_table
from freshness_assets.commands.results import Result
from freshness_assets.commands.system_tables import SYSTEM_TABLES, events
from freshness_assets.compiler.plan import Scalar, Scan
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, KafkaRead
from freshness_assets.definitions.types import BIGINT, INTEGRAL, TIMESTAMP, Schema
from freshness_assets.duck.text import Sql, identifier, sql
from freshness_assets.ingest.kafka.rows import whole_topic
from freshness_assets.loading.source_warnings import similar_table
from freshness_assets.problems import DefinitionError, MissingTable, SourceLocation, did_you_mean
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.dropped import dropped_rows, dropped_schema
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.time_travel import ChangeFeed, Point, as_of, require_past
from freshness_assets.tables.warehouse import Warehouse

DROPPED_SUFFIX = "__dropped"


class QueryCatalog(ProjectCatalog):
    """For one statement, which can also read the results `held` under their names."""

    def __init__(self, graph: Graph, held: Mapping[TableName, Result] | None = None) -> None:
        super().__init__(graph)
        self._computed: dict[TableName | FileRead, Result] = {}
        self._feeds: dict[TableName | FileRead, ChangeFeed] = {}
        self._computed.update((held or {}).items())

    def event_log(self, of: TableName | str, origin: SourceLocation) -> TableName:
        name = TableName("system", "results", f"event_log_{len(self._computed)}")
        self._computed[name] = events.event_log(self.graph, of, origin)
        return name

    def history(self, name: TableName, points: Sequence[Scalar], as_changes: bool) -> TableName:
        table, (start, *end) = self.snapshot(name), map(self.point, points)
        held = TableName("system", "results", f"history_{len(self._snapshots) + len(self._feeds)}")
        if as_changes:
            self._feeds[held] = ChangeFeed.between(table, start, end[0] if end else None)
        else:
            require_past(table, start)
            self._snapshots[held] = as_of(table, start)
        return held

    def point(self, value: Scalar) -> Point:
        """A whole number is a version, and anything else a moment."""
        exact = cast(value, BIGINT if value.type in INTEGRAL else TIMESTAMP)
        ((point,),) = self.connection.execute(sql("SELECT {}", exact.sql)).fetchall()
        if not isinstance(point, int | datetime):
            raise DefinitionError("A version or a timestamp cannot be NULL, or out of range.")
        return point

    def snapshot(self, name: TableName, origin: SourceLocation | None = None) -> Snapshot:
        try:
            return super().snapshot(name, origin)
        except MissingTable:
            if name in self.graph.datasets:
                raise
            raise unknown_table(self.graph, name, origin) from None

    def schema(self, source: TableName | FileRead, origin: SourceLocation) -> Schema:
        if source in self._feeds:
            return self._feeds[source].schema
        if source in self._snapshots:
            return super().schema(source, origin)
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
        if isinstance(node.source, KafkaRead) and not node.streaming:
            return whole_topic(self.connection, self.graph.settings, node.source)
        if feed := self._feeds.get(node.source):
            return feed.rows(self.connection, [column.name for column in node.columns])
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
