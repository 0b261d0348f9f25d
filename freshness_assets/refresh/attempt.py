"""What a strategy is given, and what it hands back to be committed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.definitions.types import Schema
from freshness_assets.history.entries import Strategy
from freshness_assets.libraries import DuckConnection
from freshness_assets.refresh.record import Checked, Clock, Record
from freshness_assets.storage.location import Location
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.snapshot import DataFile, Snapshot
from freshness_assets.tables.warehouse import PRIVATE_FOLDER

if TYPE_CHECKING:
    from freshness_assets.refresh.catalog import ProjectCatalog
    from freshness_assets.refresh.incremental.indexes import Indexes


@dataclass(frozen=True)
class RefreshAttempt:
    """One try at refreshing one dataset. Nothing it writes is real until its commit."""

    graph: Graph
    dataset: Dataset
    connection: DuckConnection
    """Its own, with the clock pinned at `now`; TEMP tables go when the attempt ends."""
    catalog: "ProjectCatalog"
    now: datetime
    token: int
    """Unique to the attempt, for naming private files."""
    location: Location
    sources: Mapping[TableName, Snapshot]
    target: Snapshot | None
    record: Record | None
    """Of our last commit to `target`; None if there is nothing of ours to build on."""
    recompute: str | None
    """Why a materialized view cannot be patched, if that is already known.

    If it is None, `record` is set, the target holds exactly the rows we last left, and
    definition, source ids and source schemas are as recorded.
    """
    full: bool
    """The user asked for a full refresh."""
    settle: bool
    """Wait for landed files that are still too new to load, rather than leave them for later."""

    @property
    def settings(self) -> Settings:
        return self.graph.settings

    @property
    def private(self) -> Location:
        return self.location / PRIVATE_FOLDER

    @cached_property
    def marks_deletes(self) -> bool:
        """Whether rows are taken out of the table by deletion vectors."""
        return marks_deletes(self.settings, self.dataset, self.target)

    @cached_property
    def indexes(self) -> "Indexes":
        from freshness_assets.refresh.incremental.indexes import Indexes

        is_view = self.dataset.kind is Kind.MATERIALIZED_VIEW
        afresh = self.record is None or self.full or (is_view and bool(self.recompute))
        saved = self.record.indexes if self.record and not afresh else ()
        return Indexes(self.connection, self.private, saved, afresh and self.marks_deletes)


def marks_deletes(settings: Settings, dataset: Dataset, table: Snapshot | None) -> bool:
    """The definition's property decides, then the table's, then the project's setting."""
    stored = protocol.marks_deletes(table.properties if table else {}, settings.deletion_vectors)
    return protocol.marks_deletes(dataset.properties, stored)


@dataclass(frozen=True)
class Write:
    """With no file added or removed and the schema as it was, only the record is committed."""

    strategy: Strategy
    reason: str
    schema: Schema
    added: tuple[DataFile, ...] = ()
    removed: tuple[DataFile, ...] = ()
    rows_added: int = 0
    rows_removed: int = 0
    checked: Checked = field(default_factory=Checked)
    state: Mapping[str, Any] = field(default_factory=dict)
    """JSON for the next attempt's `record.state`. It replaces the previous state."""
    state_files: tuple[str, ...] = ()
    """Every private file that `state` needs, old and new, relative to `Attempt.private`."""
    oldest_file: float | None = None
    """When the oldest landed file that this takes in arrived."""
    clock: Clock = "none"
    """How a materialized view's rows depend on the time, from its `ViewPlan`."""
    moved: frozenset[DataFile] = frozenset()
    """Those of `added` and `removed` that hold the same rows, written again."""
    marked: tuple[DataFile, ...] = ()
    """Some of `removed`, which stay under larger deletion vectors."""
    batches_left: int = 0
    """At most so many more refreshes take in what a limit on a stream's batch has left."""
    rows_read: int | None = None
    """The rows that streams gave the batch. They are counted only for a task's checkpoint."""
