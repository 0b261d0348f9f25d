"""The good rows that a table downstream of a rewind would give up and never get back.

It also gives up what it took from its other sources meanwhile. Those rows return only if a flow
still reads that source, and the source still has them.
"""

from collections.abc import Iterator, Mapping

from freshness_assets.definitions.datasets import Dataset, Flow, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.ingest.listing import list_files
from freshness_assets.refresh.record import read_record, record_of
from freshness_assets.refresh.rewind.planning import RewindStep, timeline_of
from freshness_assets.refresh.streams.appended import is_same_log, takes_rows_away
from freshness_assets.refresh.streams.data_loss import lost_files, passing_over
from freshness_assets.refresh.streams.pending import streamed_reads
from freshness_assets.refresh.streams.renames import under_current_names
from freshness_assets.refresh.streams.state import FlowState, StreamState
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.timeline import Timeline
from freshness_assets.tables.warehouse import PRIVATE_FOLDER, Warehouse

_NO_LONGER = "which the flow that loaded it no longer reads"


def rows_lost_for_good(
    graph: Graph, dataset: Dataset, step: RewindStep, sources: Mapping[TableName, Timeline]
) -> Iterator[str]:
    """A phrase for each such loss."""
    if dataset.kind is Kind.MATERIALIZED_VIEW and _is_streamed(graph, step.table):
        yield from _of_streamed_view(step, sources)
    now = under_current_names(dataset, StreamState.of(read_record(step.table))).flows
    then = under_current_names(dataset, step.state).flows
    defined = {flow.name: flow for flow in dataset.flows}
    for name, state in now.items():
        flow, earlier = defined.get(name), then.get(name, FlowState())
        if flow and name not in then:
            yield from (f"it would start again, and {why}" for why in passing_over(graph, flow))
        causes = [
            *_of_files(graph, step, flow, state),
            *_of_tables(flow, state, earlier, sources),
            *([state.outlived] if name not in then else []),
        ]
        if flow is None and (state.offsets, state.snapshot) != (earlier.offsets, earlier.snapshot):
            causes.append(f"they came by the flow {name}, which is no longer defined")
        for cause in filter(None, causes):
            yield f"it would give up rows that it cannot read again: {cause}"


def _is_streamed(graph: Graph, view: Snapshot) -> bool:
    """Whether a streaming table has a position in it, or in a view of it."""
    warehouse = Warehouse.of(graph.settings)
    for name in graph.children(view.name):
        if (reader := warehouse.own(name)) is None:
            continue
        flows = StreamState.of(read_record(reader)).flows.values()
        if any(table_id == view.id for flow in flows for table_id, _ in flow.tables.values()):
            return True
        if graph.datasets[name].kind is Kind.MATERIALIZED_VIEW and _is_streamed(graph, reader):
            return True
    return False


def _of_streamed_view(step: RewindStep, sources: Mapping[TableName, Timeline]) -> Iterator[str]:
    """A view catches up in one commit, from which a stream gets nothing if it removes rows."""
    if not any(commit.added and not commit.removed for commit in step.undone):
        return
    first = step.record or record_of(step.table, step.undone[-1])
    for name, seen in first.sources.items() if first else ():
        source = timeline_of(sources, name, seen.id)
        for commit in (source and source.since(seen.version)) or ():
            if commit.removed:
                yield (
                    f"a stream of it would give up rows that it cannot read again, as version "
                    f"{commit.version} of {name} ({commit.operation}) removed or changed rows"
                )


def _of_files(graph: Graph, step: RewindStep, flow: Flow | None, now: FlowState) -> Iterator[str]:
    private = step.table.location / PRIVATE_FOLDER
    earlier = {
        (places[0], entry.length, entry.digest)
        for state in step.state.flows.values()
        for places, entry in state.loaded(graph.settings, private).loaded()
    }
    ledger = now.loaded(graph.settings, private)
    later = [(at, e) for at, e in ledger.loaded() if (at[0], e.length, e.digest) not in earlier]
    yield from lost_files(later)
    if later and not (flow and flow.once):
        reads = streamed_reads(graph, flow) if flow else ()
        listed = (ledger.find(file) for read in reads for file in list_files(graph.settings, read))
        read_again = {known.entry for known in listed if known}
        yield from (f"{at[0]}, {_NO_LONGER}" for at, entry in later if entry not in read_again)


def _of_tables(
    flow: Flow | None, now: FlowState, then: FlowState, sources: Mapping[TableName, Timeline]
) -> Iterator[str]:
    started = {position[0]: position[1] for position in then.tables.values()}
    for key, (table_id, version) in now.tables.items():
        source = timeline_of(sources, TableName.parse(key), table_id)
        since = then.tables[key][1] if key in then.tables else started.get(table_id)
        if source is None or flow is None or key in now.former_tables:
            if _gave_rows(source, since, version):
                yield f"{key}, {_NO_LONGER}"
        elif since is None:
            # The flow will start with the rows that the source has now.
            if not is_same_log(source.table, table_id, version):
                yield f"{key} was dropped and created again"
            else:
                for commit in filter(takes_rows_away, source.since(version) or ()):
                    yield f"version {commit.version} of {key} ({commit.operation}) removed rows"


def _gave_rows(source: Timeline | None, since: int | None, until: int) -> bool:
    """Whether the source may have gained rows between those versions that no rewind undoes."""
    if since is None or source is None:
        return since != until
    return any(c.changes_data and c.version <= until for c in source.since(since) or ())
