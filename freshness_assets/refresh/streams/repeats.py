"""Refuses an edit after which a flow would load what the table has already taken in."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from freshness_assets.definitions.names import TableName
from freshness_assets.ingest.listing import LandedFile, list_files
from freshness_assets.ingest.revisions import revision_of
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.record import read_record
from freshness_assets.refresh.streams.flows import FlowBatch
from freshness_assets.refresh.streams.state import FlowState, StreamState
from freshness_assets.refresh.streams.target import kept_table
from freshness_assets.refresh.streams.topics import positions_of
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import PRIVATE_FOLDER, Warehouse


def require_no_repeat(
    attempt: RefreshAttempt, state: StreamState, batches: Sequence[FlowBatch]
) -> None:
    """Raises if one flow gives up a source while another, or itself, takes up the same records.

    Flows that are defined side by side may read the same source. AUTO CDC drops repeats itself.
    """
    table = kept_table(attempt)
    if table is None or not table.files or state.cdc or not attempt.recompute:
        return
    defined = {flow.name for flow in attempt.dataset.flows}
    running = {batch.flow.name: batch for batch in batches}
    for name, earlier in state.flows.items():
        if name in defined and name not in running:
            continue
        successor = running.get(name)
        for batch in batches:
            if earlier.retired and not _is_late_heir(earlier, batch, batches):
                continue
            # A flow that is edited as a new one joins it may have been split in two.
            is_edited = earlier.query and successor and not earlier.is_of(successor.flow)
            is_split = is_edited and batch.is_first
            if shared := _taken_over(attempt, earlier, None if is_split else successor, batch):
                raise _refusal(attempt, name, batch, shared)


def _is_late_heir(retired: FlowState, batch: FlowBatch, batches: Sequence[FlowBatch]) -> bool:
    """Whether a new flow may stand for one that was removed earlier, having none beside it."""
    sources = {*batch.sources, *(read.path for read in batch.landed.files)}
    beside = (other for other in batches if not other.is_first)
    return bool(retired.query and batch.is_first) and all(
        sources.isdisjoint({*other.sources, *(read.path for read in other.landed.files)})
        for other in beside
    )


def _taken_over(
    attempt: RefreshAttempt,
    earlier: FlowState,
    successor: FlowBatch | None,
    batch: FlowBatch,
) -> str | None:
    """What `batch` starts to read of the sources that `successor` no longer does."""
    if not earlier.query:
        # Format 1 noted neither which sources were given up long ago, nor what a ONCE flow read.
        if not (batch.is_first or batch.new_tables):
            return None
        if batch.flow.once and not (earlier.tables or earlier.ledger or successor):
            return "what may be the same rows"
    edited = successor is None or not earlier.is_of(successor.flow)
    if edited and batch.messages and batch is not successor:
        still_read = successor.messages.partitions if successor and successor.messages else set()
        if again := (batch.messages.started - still_read).intersection(positions_of(earlier)):
            return f"the topic {min(again).topic}"
    ledger = earlier.loaded(attempt.settings, attempt.private)
    files = batch.landed.unknown
    if edited and batch is not successor:
        repeated = {f.real: f for f in files if (k := ledger.find(f)) and k.entry.was_loaded}
        for file, known in ledger.moved(files).items():
            if revision_of(file, known.entry) != "replaced":
                repeated[file.real] = file
        for file in _files_of(attempt, successor) if repeated else ():
            repeated.pop(file.real, None)
        if repeated:
            return min(file.path for file in repeated.values())
    kept = {source.id for source in successor.sources.values()} if successor else set()
    given_up = {
        origin
        for name, (table_id, _) in earlier.tables.items()
        if table_id not in kept and name not in earlier.former_tables
        for origin in (table_id, *_origins(attempt, TableName.parse(name), set()))
    }
    behind = [file.path for file in files if file.real.rpartition("/")[0] in given_up]
    if behind and (batch.is_first or batch is successor):
        return min(behind)
    if edited and not (successor and successor.landed.files):
        given_up |= ledger.real_folders
    for name in batch.new_tables:
        if given_up.intersection(_origins(attempt, name, set())):
            return f"the rows of {name}"
    return None


def _files_of(attempt: RefreshAttempt, batch: FlowBatch | None) -> Iterator[LandedFile]:
    for read in batch.landed.files if batch else ():
        yield from list_files(attempt.settings, read)


def _origins(attempt: RefreshAttempt, name: TableName, seen: set[TableName]) -> Iterator[str]:
    """The id of a table, and the ids and folders of all that it was streamed or cloned from."""
    seen.add(name)
    with suppress(FreshnessError):
        if table := Warehouse.of(attempt.settings).latest(name):
            yield table.id
            for flow in StreamState.of(read_record(table)).flows.values():
                yield from flow.loaded(
                    attempt.settings, table.location / PRIVATE_FOLDER
                ).real_folders
                for source in set(map(TableName.parse, flow.tables)) - seen:
                    yield from _origins(attempt, source, seen)
            if (original := _cloned_from(table)) and original not in seen:
                yield from _origins(attempt, original, seen)


def _cloned_from(table: Snapshot) -> TableName | None:
    first = table.commit(0) if isinstance(table, DeltaSnapshot) else None
    if first is None or first.operation != "CLONE" or not first.added:
        return None
    with suppress(KeyError, ValueError):
        return TableName.parse(first.info["operationParameters"]["source"])
    return None


def _refusal(attempt: RefreshAttempt, old: str, batch: FlowBatch, shared: str) -> DefinitionError:
    name = attempt.dataset.name
    before, after = (f"the flow {n}" if n else "its own query" for n in (old, batch.flow.name))
    if old == batch.flow.name:
        fault = f"{after} now reads {shared}, and took in the same records from its earlier source"
        ways = "Undo the edit. If the records are new, read them in a flow beside the earlier one"
    else:
        fault = f"{after} would read {shared} from the start, as {before} already did"
        ways = (
            "If it is the same flow, change its name and its query in separate refreshes. "
            "If it is a new one, define both, the earlier one as it was,"
        )
    return DefinitionError(
        f"{name} would get rows twice: {fault}.\n{ways} for one refresh.\n"
        f"To start again, run `freshness refresh --full {name}`.",
        batch.flow.origin,
    )
