"""What the statements of one script share."""

from collections.abc import Container
from dataclasses import dataclass, field, replace

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import SqlFunction
from freshness_assets.history.entries import Cause, RefreshResult
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import SourceLocation
from freshness_assets.tables.warehouse import Warehouse

TEMPORARY = ("system", "session")


@dataclass
class ScriptSession(SqlSession):
    """Unlike a file's session, it knows which temporary views and functions exist."""

    views: dict[TableName, Dataset] = field(default_factory=dict)
    functions: Container[TableName] = ()

    def name(self, parts: tuple[str, ...], origin: SourceLocation | None = None) -> TableName:
        temporary = TableName(*TEMPORARY, parts[0].lower())
        if len(parts) == 1 and temporary in self.views:
            return temporary
        return super().name(parts, origin)

    def function(self, parts: tuple[str, ...], origin: SourceLocation) -> TableName | None:
        temporary = TableName(*TEMPORARY, parts[0].lower()) if len(parts) == 1 else None
        candidates = (temporary, super().function(parts, origin))
        return next((name for name in candidates if name in self.functions), None)


@dataclass
class ScriptContext:
    project: Graph
    """As its files are now: an edit replaces it."""
    session: ScriptSession
    cause: Cause
    functions: dict[TableName, SqlFunction] = field(default_factory=dict)
    """The temporary ones."""
    refreshes: list[RefreshResult] = field(default_factory=list)

    @property
    def graph(self) -> Graph:
        """The project, with the script's temporary views and functions."""
        if not self.session.views and not self.functions:
            return self.project
        return replace(
            self.project,
            datasets={**self.project.datasets, **self.session.views},
            functions={**self.project.functions, **self.functions},
        )

    @property
    def warehouse(self) -> Warehouse:
        return Warehouse.of(self.project.settings)
