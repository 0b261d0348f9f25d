"""Which landed files a streaming table has yet to load. Sensors ask this about every second."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from freshness_assets.definitions.datasets import Dataset, Flow
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.queries import FileRead, Query
from freshness_assets.definitions.settings import Settings
from freshness_assets.ingest.ledger import Ledger, LedgerLost
from freshness_assets.ingest.listing import LandedFile, list_files
from freshness_assets.ingest.options import read_options
from freshness_assets.ingest.settling import open_for_writing, settle_seconds, settles_at
from freshness_assets.refresh.record import Record
from freshness_assets.refresh.streams.state import FlowState, StreamState
from freshness_assets.storage.paths import table_location
from freshness_assets.tables.warehouse import PRIVATE_FOLDER

_LOOK_AGAIN_SECONDS = 1.0


@dataclass(frozen=True)
class PendingFiles:
    """Times are seconds since the epoch. At `ready_at` the first of the files can be loaded."""

    count: int
    oldest: float
    newest: float
    ready_at: float


def pending_files(
    graph: Graph, dataset: Dataset, record: Record | None, now: datetime
) -> PendingFiles | None:
    try:
        files = {
            file
            for read, state, ledger in _watched(graph, dataset, record)
            for file in waiting_files(graph.settings, read, state, ledger)
        }
    except LedgerLost:
        # It is for the refresh to say so, and a full one does without the ledger.
        return PendingFiles(1, 0.0, 0.0, 0.0)
    if not files:
        return None
    by_age, seconds = sorted(files, key=lambda file: file.arrived), settle_seconds(dataset)
    closed = next((file for file in by_age if not open_for_writing(file)), None)
    ready_at = settles_at(closed, seconds) if closed else now.timestamp() + _LOOK_AGAIN_SECONDS
    return PendingFiles(len(files), by_age[0].arrived, by_age[-1].arrived, ready_at)


def passed_over(graph: Graph, dataset: Dataset, record: Record | None) -> list[str]:
    """A sentence for each file whose content is not in the table, and will not be.

    It looks at every file, so it is for `status` and `why`, not for sensors.
    """
    notes = {}
    for read, state, ledger in _watched(graph, dataset, record):
        for file in list_files(graph.settings, read):
            stamp, cause = state.unreadable.get(file.path, ("", ""))
            overwritten = ledger.stamp(file) not in (None, file.stamp)
            if stamp == file.stamp:
                notes[file.path] = f"{file.path} is left out: {cause}"
            elif overwritten and not read_options(read).allow_overwrites:
                notes[file.path] = (
                    f"{file.path} changed after it was loaded, and is not loaded again "
                    "without allowOverwrites => true."
                )
    return list(notes.values())


def waiting_files(
    settings: Settings, read: FileRead, state: FlowState, ledger: Ledger
) -> list[LandedFile]:
    """An empty file is not among them, since its writer may not have begun."""
    if read_options(read).allow_overwrites:
        new = [file for file in list_files(settings, read) if ledger.stamp(file) != file.stamp]
    else:
        new = list_files(settings, read, ledger.unseen)
    return [f for f in new if f.size and state.unreadable.get(f.path, [None])[0] != f.stamp]


def streamed_reads(graph: Graph, flow: Flow) -> tuple[FileRead, ...]:
    return tuple(dict.fromkeys(_streamed_in(graph, flow.query)))


def _streamed_in(graph: Graph, query: Query) -> Iterator[FileRead]:
    """`STREAM(view)` follows the view's own streams, or its only source if it has none."""
    yield from (read for read in query.files if read in query.streams)
    for name in query.tables.values():
        view = graph.datasets.get(name)
        if view is None or view.stored or view.query is None:
            continue
        inputs = graph.inputs(name)
        has_streams = any(q.streams for each in (view, *inputs.views) for q in each.queries)
        if name in query.streams and not has_streams:
            yield from inputs.files
        else:
            yield from _streamed_in(graph, view.query)


def _watched(
    graph: Graph, dataset: Dataset, record: Record | None
) -> Iterator[tuple[FileRead, FlowState, Ledger]]:
    if not graph.inputs(dataset.name).files:
        return
    flows = StreamState.of(record).flows
    private = table_location(graph.settings, dataset.name) / PRIVATE_FOLDER
    for flow in dataset.flows:
        if not (flow.once and flow.name in flows):
            state = flows.get(flow.name, FlowState())
            yield from ((r, state, state.loaded(private)) for r in streamed_reads(graph, flow))
