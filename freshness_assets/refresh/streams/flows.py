"""One flow's share of a refresh: its plan, and the new rows behind each of its streams."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.plan import Node, Scan, VersionedScan
from freshness_assets.compiler.traversal import walk
from freshness_assets.definitions.datasets import Flow
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, KafkaRead
from freshness_assets.duck.text import Sql
from freshness_assets.ingest.listing import list_files
from freshness_assets.problems import DefinitionError, counted
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.append_only import AppendOnlyOperators
from freshness_assets.refresh.streams.appended import Appended, appended_rows
from freshness_assets.refresh.streams.catalog import FlowCatalog
from freshness_assets.refresh.streams.cdc.snapshots import snapshot_events
from freshness_assets.refresh.streams.change_feed import versioned_rows
from freshness_assets.refresh.streams.landed import LandedBatch
from freshness_assets.refresh.streams.messages import MessageBatch
from freshness_assets.refresh.streams.misfits import misfit_columns
from freshness_assets.refresh.streams.short_chars import ShortChars, without_padding
from freshness_assets.refresh.streams.state import FlowState
from freshness_assets.refresh.streams.streamable import check_streamable
from freshness_assets.refresh.streams.topics import positions_of, stored_positions
from freshness_assets.tables.snapshot import Snapshot


@dataclass(frozen=True)
class FlowBatch:
    flow: Flow
    node: Node
    catalog: FlowCatalog
    landed: LandedBatch
    appended: Mapping[Scan, Appended]
    state: FlowState
    """With the tables' positions as they will be after this batch."""
    is_first: bool
    sources: Mapping[TableName, Snapshot]
    """The tables in which the flow has a position."""
    new_tables: tuple[TableName, ...]
    """Those of `sources` that it reads from their start."""
    messages: MessageBatch | None = None
    computed: Mapping[Scan, Sql] = field(default_factory=dict)
    """The rows behind the scans that stand for `AppendOnlyOperators`."""
    late_rows: int = 0
    snapshots: str = ""
    """Those that it takes in, if they change anything."""

    @property
    def has_input(self) -> bool:
        rows = any(not appended.is_empty for appended in self.appended.values())
        return self.is_first or rows or bool(self.landed.chosen or self.snapshots)

    def scan(self, node: Scan) -> Sql:
        """This batch for a stream, and all the rows of anything else."""
        short = self.catalog.short.get(str(node.source), ())
        return without_padding(self._rows(node), [c.name for c in node.columns if c.name in short])

    def _rows(self, node: Scan) -> Sql:
        if node in self.computed:
            return self.computed[node]
        if node in self.appended:
            return self.appended[node].rows
        if not isinstance(node.source, FileRead) or node.source not in self.catalog.opened:
            return self.catalog.rows(node)
        if not node.streaming:
            raise DefinitionError(
                f"{node.source.path} is read both with and without STREAM in one query.\n"
                "Read it into a table of its own, and join to that.",
                self.flow.origin,
            )
        return self.landed.rows(node.source, [column.name for column in node.columns])

    @property
    def taken(self) -> list[str]:
        """What the batch is made of, for the reason that a refresh gives."""
        parts = [appended.summary for appended in self.appended.values() if appended.summary]
        parts += filter(None, [self.snapshots])
        if files := len(self.landed.chosen) - len(self.landed.unreadable):
            parts.append(counted(files, "new file"))
        return parts or ([f"the flow {self.flow.name}"] if self.flow.once else [])


def plan_flow(
    attempt: RefreshAttempt,
    flow: Flow,
    landed: LandedBatch,
    earlier: FlowState | None,
    short: ShortChars,
    limit: FlowState | None,
) -> FlowBatch:
    """`landed` is open. No message is read beyond the positions of `limit`."""
    state = earlier or FlowState()
    catalog = FlowCatalog(attempt, landed.opened, short)
    if flow.snapshots:
        events = snapshot_events(attempt, flow, state.snapshot)
        state = replace(state, snapshot=events.latest)
        batch = FlowBatch(flow, events.node, catalog, landed, {}, state, earlier is None, {}, ())
        return replace(batch, snapshots=events.summary)
    node = analyze(flow.query, catalog)
    check_streamable(flow, node)
    appended, sources, new_tables, positions = {}, {}, [], dict(state.tables)
    messages = MessageBatch(attempt, flow, positions_of(state), is_first=state.offsets is None)
    messages.limits = positions_of(limit) if limit else {}
    for scan in walk(node):
        if not isinstance(scan, Scan) or not (scan.streaming or flow.once):
            continue
        if isinstance(scan.source, TableName):
            source = sources[scan.source] = catalog.snapshot(scan.source)
            key = _position_key(state, scan.source, source)
            position = state.tables.get(key)
            new_tables += [] if position else [scan.source]
            if scan.streaming:
                read = versioned_rows if isinstance(scan, VersionedScan) else appended_rows
                appended[scan] = read(attempt, scan, source, position)
            positions.pop(key, None)
            positions[str(scan.source)] = [source.id, source.version]
        elif isinstance(scan.source, KafkaRead):
            appended |= {scan: messages.appended(scan.source)} if scan.streaming else {}
        elif not scan.streaming:
            landed.read_whole.update(f for f in list_files(attempt.settings, scan.source) if f.size)
    misfits = misfit_columns(attempt, flow, node, catalog, landed.opened)
    state = replace(
        state,
        misfits=sorted(misfits.union(state.misfits)),
        tables=positions,
        offsets=stored_positions(messages.positions) if messages.taken else state.offsets,
        former_tables=sorted(positions.keys() - map(str, sources)),
        outlived=state.outlived or next((a.outlived for a in appended.values() if a.outlived), ""),
    )
    is_first = earlier is None
    batch = FlowBatch(
        flow, node, catalog, landed, appended, state, is_first, sources, tuple(new_tables), messages
    )
    return batch if flow.once else _with_operators_applied(attempt, batch)


def _with_operators_applied(attempt: RefreshAttempt, batch: FlowBatch) -> FlowBatch:
    earlier = None if batch.is_first else batch.state
    operators = AppendOnlyOperators(attempt, batch.flow, earlier, batch.scan)
    node = operators.applied(batch.node)
    state, late_rows = operators.state_after(batch.state), operators.late_rows
    return replace(batch, node=node, state=state, computed=operators.fresh, late_rows=late_rows)


def _position_key(state: FlowState, name: TableName, source: Snapshot) -> str:
    """A table keeps its position when it is renamed, or named by its path."""
    if str(name) in state.tables:
        return str(name)
    same = (key for key, (table_id, _) in state.tables.items() if table_id == source.id)
    return next(same, str(name))
