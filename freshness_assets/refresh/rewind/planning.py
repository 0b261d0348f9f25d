"""Which version each table goes back to. Nothing here writes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from freshness_assets.definitions.datasets import Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.refresh.record import APP_ID, Record, RecordLost, read_record, record_of
from freshness_assets.refresh.streams.renames import under_later_names
from freshness_assets.refresh.streams.state import StreamState
from freshness_assets.tables.snapshot import Commit, Snapshot
from freshness_assets.tables.timeline import (
    EMPTY,
    Timeline,
    is_rewind,
    previous_version,
    version_as_of,
)
from freshness_assets.tables.warehouse import Warehouse


class CannotRewind(FreshnessError):
    """Going back needs history, private state or source files that are gone."""


@dataclass(frozen=True)
class RewindStep:
    """One table's way back to `version`, which may be `EMPTY`."""

    table: Snapshot
    version: int

    @cached_property
    def earlier(self) -> Snapshot | None:
        return None if self.version == EMPTY else self.table.at(self.version)

    @cached_property
    def record(self) -> Record | None:
        return read_record(self.earlier)

    @cached_property
    def state(self) -> StreamState:
        """A stream's positions as they were then, under the names that its flows have now."""
        state, later = StreamState.of(self.record), []
        for commit in self.table.commits_after(self.version) if state.flows else ():
            with suppress(RecordLost):
                if record := record_of(self.table, commit):
                    later.append(StreamState.of(record))
        return under_later_names(state, later)

    @cached_property
    def undone(self) -> list[Commit]:
        """The commits that changed something and will no longer count, newest first."""
        kept, found = Timeline(self.table, self.version), []
        for commit in Timeline(self.table).newest_first():
            if kept.passes_through(commit.version):
                break
            changes = commit.changes_data or commit.changes_metadata
            if (changes or APP_ID in commit.transactions) and not is_rewind(commit):
                found.append(commit)
        return found

    @property
    def changes_nothing(self) -> bool:
        commits = Timeline(self.table).since(self.version)
        return commits is not None and not self.undone


def version_at(table: Snapshot, point: int | datetime) -> int:
    """The version that `point` names, or the one that the table had at that time."""
    if isinstance(point, int):
        if not 0 <= point <= table.version:
            raise DefinitionError(
                f"{table.name} has no version {point}: it is at {table.version}.\n"
                f'`freshness sql "DESCRIBE HISTORY {table.name}"` lists its versions.'
            )
        return point
    return version_as_of(table, point)


def goes_back_with_sources(graph: Graph, name: TableName) -> bool:
    """Views take a rewind in as an ordinary change, unless a stream reads or joins them."""
    if graph.datasets[name].kind is Kind.STREAMING_TABLE:
        return True
    return any(goes_back_with_sources(graph, child) for child in graph.children(name))


def matching_step(table: Snapshot, sources: Mapping[TableName, Timeline]) -> RewindStep | None:
    """Back to the newest version that read nothing undone in `sources`; None if this one is."""
    record = read_record(table)
    if record is None or _is_kept(record, sources):
        return None
    # What the table was before a full refresh need not fit its definition.
    began, version = StreamState.of(record).began, table.version
    for commit in Timeline(table).newest_first():
        if commit.version < began:
            break
        if earlier := record_of(table, commit):
            if _is_kept(earlier, sources):
                # Rows that someone else wrote after it are kept in a stream, and not in a view.
                is_stream = earlier.kind == Kind.STREAMING_TABLE
                return RewindStep(table, version if is_stream else commit.version)
            version = previous_version(commit)
    return RewindStep(table, EMPTY)


def streams_left_ahead(graph: Graph, steps: Sequence[RewindStep]) -> Iterator[TableName]:
    """Those that hold rows which `steps` undo, and are broken or now read something else."""
    sources = {step.table.name: Timeline(step.table, step.version) for step in steps}
    warehouse = Warehouse.of(graph.settings)
    for name in sorted({*graph.datasets, *graph.broken} - sources.keys()) if steps else ():
        with suppress(FreshnessError):
            flows = StreamState.of(read_record(warehouse.own(name))).flows.values()
            for key, (table_id, version) in (pair for f in flows for pair in f.tables.items()):
                source = timeline_of(sources, TableName.parse(key), table_id)
                if (
                    source
                    and source.table.id == table_id
                    and version <= source.table.version
                    and not source.keeps(version)
                ):
                    yield name
                    break


def _is_kept(record: Record, sources: Mapping[TableName, Timeline]) -> bool:
    return all(
        timeline.keeps(seen.version)
        for name, seen in record.sources.items()
        if (timeline := timeline_of(sources, name, seen.id)) and timeline.table.id == seen.id
    )


def timeline_of(
    sources: Mapping[TableName, Timeline], name: TableName, table_id: str
) -> Timeline | None:
    """That of the source which was read under `name`, and may have been renamed since."""
    renamed = (timeline for timeline in sources.values() if timeline.table.id == table_id)
    return sources.get(name) or next(renamed, None)
