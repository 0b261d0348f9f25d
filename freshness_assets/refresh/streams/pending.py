"""Which landed files a streaming table has yet to load. Sensors ask this about every second."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from weakref import WeakKeyDictionary

from freshness_assets.definitions.datasets import Dataset, Flow
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.queries import FileRead, Query
from freshness_assets.ingest.ledger import Ledger, LedgerLost
from freshness_assets.ingest.listing import LandedFile, ListedFolder, list_files
from freshness_assets.ingest.settling import open_for_writing, settle_seconds, settles_at
from freshness_assets.refresh.record import Record
from freshness_assets.refresh.streams.renames import under_current_names
from freshness_assets.refresh.streams.state import FlowState, StreamState
from freshness_assets.storage.paths import table_location
from freshness_assets.tables.warehouse import PRIVATE_FOLDER

_LOOK_AGAIN_SECONDS = 1.0
# Looking at every loaded file is done each time while it is quick, and otherwise this share of it.
_QUICK_SECONDS = 0.01
_SHARE_OF_TIME = 0.05


@dataclass(frozen=True)
class PendingFiles:
    """Times are seconds since the epoch. At `ready_at` the first of the files can be loaded."""

    count: int
    oldest: float
    newest: float
    ready_at: float
    first: str = ""
    """The path of the oldest."""


@dataclass
class _LastLook:
    """What the last look at every loaded file of a read found, and until when that will do."""

    ledger: Ledger
    until: float = 0.0
    touched: dict[str, frozenset[str]] = field(default_factory=dict)


_looks: WeakKeyDictionary[Graph, dict[tuple[str, str, FileRead], _LastLook]] = WeakKeyDictionary()


def pending_files(
    graph: Graph, dataset: Dataset, record: Record | None, now: datetime, thorough: bool = False
) -> PendingFiles | None:
    """Unless `thorough`, a change to one of very many loaded files shows some seconds late."""
    try:
        files = {
            file
            for flow, read, state, ledger in _watched(graph, dataset, record)
            for file in waiting_files(graph, flow, read, state, ledger, thorough)
        }
    except LedgerLost:
        # It is for the refresh to say so, and a full one does without the ledger.
        return PendingFiles(1, 0.0, 0.0, 0.0)
    if not files:
        return None
    by_age, seconds = sorted(files, key=lambda file: file.arrived), settle_seconds(dataset)
    closed = next((file for file in by_age if not open_for_writing(file)), None)
    ready_at = settles_at(closed, seconds) if closed else now.timestamp() + _LOOK_AGAIN_SECONDS
    return PendingFiles(len(files), by_age[0].arrived, by_age[-1].arrived, ready_at, by_age[0].path)


def passed_over(graph: Graph, dataset: Dataset, record: Record | None) -> list[str]:
    """A sentence for each file whose content is not in the table, and will not be.

    It looks at every file, so it is for `status` and `why`, not for sensors.
    """
    notes = {}
    for _, read, state, _ in _watched(graph, dataset, record):
        for file in list_files(graph.settings, read) if state.unreadable else ():
            stamp, cause = state.unreadable.get(file.path, ("", ""))
            if stamp == file.stamp:
                notes[file.path] = f"{file.path} is left out: {cause}"
    return list(notes.values())


def waiting_files(
    graph: Graph,
    flow: Flow,
    read: FileRead,
    state: FlowState,
    ledger: Ledger,
    thorough: bool = False,
) -> list[LandedFile]:
    """The new files, and the loaded ones whose size or time has changed. None is opened.

    An empty file is not among them, since its writer may not have begun. Of several links to one
    file, one is.
    """
    key = ledger.folder.url, flow.name, read
    look = _looks.setdefault(graph, {}).setdefault(key, _LastLook(ledger))
    thorough = thorough or time.monotonic() >= look.until
    if thorough or look.ledger.segments != ledger.segments:
        look.ledger = ledger
    ledger, spent = look.ledger, 0.0

    def unseen(folder: ListedFolder, names: frozenset[str]) -> frozenset[str]:
        nonlocal spent
        if not folder.is_local:
            return names
        started = time.monotonic()
        new = ledger.unseen(folder, names)
        if thorough:
            look.touched[folder.real] = ledger.touched(folder, names)
            spent += time.monotonic() - started
        return new | (look.touched.get(folder.real, frozenset()) & names)

    listed = list_files(graph.settings, read, unseen)
    if spent > _QUICK_SECONDS:
        look.until = time.monotonic() + spent / _SHARE_OF_TIME
    files: dict[str, LandedFile] = {}
    for file in sorted(listed, key=lambda file: file.linked):
        if not ((known := ledger.find(file)) and known.entry.describes(file)):
            files.setdefault(file.real, file)
    return [
        file
        for file in files.values()
        if file.size and state.unreadable.get(file.path, [None])[0] != file.stamp
    ]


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
) -> Iterator[tuple[Flow, FileRead, FlowState, Ledger]]:
    if not graph.inputs(dataset.name).files:
        return
    flows = under_current_names(dataset, StreamState.of(record)).flows
    private = table_location(graph.settings, dataset.name) / PRIVATE_FOLDER
    for flow in dataset.flows:
        if not (flow.once and flow.name in flows):
            state = flows.get(flow.name, FlowState())
            ledger = state.loaded(graph.settings, private)
            yield from ((flow, read, state, ledger) for read in streamed_reads(graph, flow))
