"""A temporary warehouse in which each table that a statement names appears, without its rows."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from freshness_assets.commands.catalog import DROPPED_SUFFIX
from freshness_assets.commands.vetting.creations import CatalogAfterTasks, Creations
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.definitions.types import STRING, Field
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.refresh.schemas import Unknown
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.warehouse import Warehouse

_STAND_IN = Transaction("CREATE TABLE", schema=(Field("unknown", STRING),))


@dataclass
class NamedTables:
    """What one statement has named so far."""

    all: list[TableName] = field(default_factory=list)
    vague: set[TableName] = field(default_factory=set)
    """Those whose columns are not known, for which a table of one column stands in."""
    missing: dict[TableName, SourceLocation | None] = field(default_factory=dict)


class EmptyWarehouse:
    """For one task. It keeps `made` up to date with what statements do to its tables."""

    def __init__(self, graph: Graph, made: Creations, folder: Path) -> None:
        self._graph, self._made, own = graph, made, graph.settings
        folder.mkdir()
        self.settings = Settings(
            folder,
            catalog=own.catalog,
            schema=own.schema,
            time_zone=own.time_zone,
            parameters=own.parameters,
            engines=own.engines,
            sealed=True,
        )
        self._warehouse = Warehouse.of(self.settings)
        self.named = NamedTables()

    @property
    def graph(self) -> Graph:
        return replace(self._made.added_to(self._graph), settings=self.settings, deferred=None)

    def catalog(self, graph: Graph) -> CatalogAfterTasks:
        """Types the definitions of `graph` against the project's tables, as tasks leave them."""
        return CatalogAfterTasks(replace(graph, settings=self._graph.settings), self._made.tables)

    def is_stored(self, name: TableName) -> bool:
        """Whether the project's own warehouse has it, or may have."""
        catalog = CatalogAfterTasks(self._graph, {})
        with suppress(FreshnessError):
            return catalog.is_remote(name) or catalog.stored(name) is not None
        return True

    def exists(self, name: TableName) -> bool:
        made = self._made
        if name in made.tables or name in made.datasets or name in self._graph.datasets:
            return True
        return name in self._graph.broken or (name not in made.dropped and self.is_stored(name))

    def provide(self, name: TableName, origin: SourceLocation | None) -> None:
        self.named.all.append(name)
        if self._warehouse.own(name):
            return
        owner = replace(name, table=name.table.removesuffix(DROPPED_SUFFIX))
        if not self.exists(name) and owner not in self._graph.datasets:
            self.named.missing.setdefault(name, origin)
        elif name.table not in self._made.python_words or name in self.graph.datasets:
            with suppress(FreshnessError, Unknown):
                self._warehouse.commit(name, None, self._copy_of(name, origin))
                return
        self.named.vague.add(name)
        self._warehouse.commit(name, None, _STAND_IN)

    def forget(self, name: TableName) -> None:
        """Takes it out of this warehouse, so that it is made again when it is next named."""
        if self._warehouse.exists(name):
            self._warehouse.drop(name, purge=True)

    def forget_all(self) -> None:
        for name in self._warehouse.names():
            self.forget(name)

    def settle(self, changed: list[TableName], is_certain: bool) -> None:
        """After a statement. Unless it `is_certain`, the columns of `changed` are not known."""
        made = self._made
        for name in changed:
            table = self._warehouse.own(name)
            if is_certain and table is None:
                made.tables.pop(name, None)
                made.dropped.add(name)
            else:
                made.tables[name] = table if is_certain and table and table.schema else None
                made.dropped.discard(name)
                made.python_words.discard(name.table)
        unknown = (name for name in changed if made.tables.get(name) is None)
        for name in {*self.named.vague, *unknown}:
            self.forget(name)
        self.named = NamedTables()

    def _copy_of(self, name: TableName, origin: SourceLocation | None) -> Transaction:
        catalog = self.catalog(self.graph)
        if name in catalog.graph.datasets:
            schema = catalog.schema(name, origin or SourceLocation(""))
            return Transaction("CREATE TABLE", schema=schema)
        if name in self._graph.broken or (table := catalog.stored(name)) is None:
            raise Unknown
        return Transaction("CLONE", restores=table)
