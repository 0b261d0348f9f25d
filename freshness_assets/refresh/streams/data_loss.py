"""Keeps a full refresh from dropping rows of a streaming table that it cannot read again."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from freshness_assets.definitions.datasets import Flow
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.duck.text import identifier, joined, sql
from freshness_assets.ingest.inference.widening import widens_to
from freshness_assets.ingest.kafka.options import kafka_options
from freshness_assets.ingest.ledger import LedgerEntry, LedgerLost
from freshness_assets.ingest.listing import LandedFile, list_files
from freshness_assets.ingest.options import read_options
from freshness_assets.ingest.revisions import revision_of
from freshness_assets.problems import FreshnessError, counted
from freshness_assets.refresh.attempt import RefreshAttempt, Write
from freshness_assets.refresh.output import partition_columns
from freshness_assets.refresh.record import Record, RecordLost, read_record
from freshness_assets.refresh.streams.appended import is_same_log, takes_rows_away
from freshness_assets.refresh.streams.outside import outside_write
from freshness_assets.refresh.streams.pending import streamed_reads
from freshness_assets.refresh.streams.renames import under_current_names
from freshness_assets.refresh.streams.staging import fetch
from freshness_assets.refresh.streams.state import FlowState, StreamState
from freshness_assets.refresh.streams.topics import lost_messages, topics_of
from freshness_assets.storage.paths import locate
from freshness_assets.tables import scan
from freshness_assets.tables.delta.schema import plain_layout
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.timeline import Timeline
from freshness_assets.tables.warehouse import Warehouse

ALLOW_PROPERTY = "freshness.allow_data_loss"


class WouldLoseRows(FreshnessError):
    """A full refresh would drop rows that were written by hand, or whose sources are gone."""


def checked_for_loss(
    attempt: RefreshAttempt, record: Record | None, write: Write, allowed: bool
) -> Write:
    """Raises, and deletes the files of `write`, if it drops rows whose sources are gone.

    If that is `allowed`, the write notes it, for the streams downstream that still have the rows.
    `record` is that of the streaming table which `write` replaces; None if it is lost.
    """
    name, table = attempt.dataset.name, attempt.target
    causes = chain(_causes(attempt, record), _left_out(attempt, record, write))
    cause = next(causes, None) if table and table.files else None
    count = _dropped_rows(attempt, write) if cause else 0
    allowed |= attempt.dataset.properties.get(ALLOW_PROPERTY, "").strip().lower() == "true"
    if allowed or not count:
        lost_at = table.version + 1 if table and count else StreamState.of(record).lost_at
        is_stream = "flows" in write.state
        return replace(write, state={**write.state, "lost_at": lost_at}) if is_stream else write
    for file in write.added:
        (attempt.location / file.path).delete()
    raise WouldLoseRows(
        f"A full refresh would drop {counted(count, 'row')} of {name}, and "
        f"cannot read them all again: {cause}. The table is as it was.\n"
        f"To drop them, run `freshness refresh --full --allow-data-loss {name}`.\n"
        "In SQL, that is FULL ALLOW DATA LOSS; in Python, allow_data_loss=True; in a job, the "
        "parameter allow_data_loss: true; in the UI, the same in the Launchpad.",
        attempt.dataset.origin,
    )


def lost_files(loaded: Iterable[tuple[list[str], LedgerEntry]]) -> Iterator[str]:
    """A phrase for each file of `Ledger.loaded` whose loaded content is no longer there."""
    for places, entry in loaded:
        found = [still for place in places if (still := _holds(place, entry)) is not None]
        if not any(found):
            yield f"{places[0]} {'was overwritten' if found else 'is gone'}"


def passing_over(graph: Graph, flow: Flow) -> Iterator[str]:
    """A phrase for each folder or topic that the flow would pass over if it started again."""
    for read in streamed_reads(graph, flow):
        if not read_options(read).include_existing:
            yield f"includeExistingFiles => false passes over the files in {read.path}"
    for topics in topics_of(graph, flow):
        if kafka_options(topics).skips_existing:
            yield f"startingOffsets is latest, which passes over {topics.path}"


def _causes(attempt: RefreshAttempt, record: Record | None) -> Iterator[str]:
    if record is None:
        yield "the record of what it loaded is lost"
    elif attempt.target and (written := outside_write(attempt.target, StreamState.of(record))):
        yield written
    for flow in attempt.dataset.flows:
        yield from passing_over(attempt.graph, flow)
        if flow.snapshots and flow.cdc and flow.cdc.scd_type == 2:
            yield "its history comes from earlier snapshots"
    defined = {flow.name: flow for flow in attempt.dataset.flows}
    for flow_name, state in under_current_names(
        attempt.dataset, StreamState.of(record)
    ).flows.items():
        yield from filter(None, [state.outlived])
        yield from lost_messages(attempt.graph, defined.get(flow_name), state, FlowState())
        try:
            yield from lost_files(state.loaded(attempt.settings, attempt.private).loaded())
        except LedgerLost:
            yield "the list of the files that it loaded is lost"
        for name, (table_id, version) in state.tables.items():
            yield from _lost_rows(attempt, TableName.parse(name), table_id, version)


def _left_out(attempt: RefreshAttempt, record: Record | None, write: Write) -> Iterator[str]:
    """A phrase for each loaded file that `write` passes over, as `ignoreCorruptFiles` allows."""
    states = StreamState.of(record).flows.values()
    ledgers = [state.loaded(attempt.settings, attempt.private) for state in states]
    for flow in attempt.dataset.flows:
        unreadable = write.state.get("flows", {}).get(flow.name, {}).get("unreadable")
        for read in streamed_reads(attempt.graph, flow) if unreadable else ():
            for file in list_files(attempt.settings, read):
                if file.path in unreadable and any(ledger.find(file) for ledger in ledgers):
                    yield f"{file.path} can no longer be read"


def _holds(place: str, entry: LedgerEntry) -> bool | None:
    """Whether the file there still has the content that was loaded; None if there is none."""
    location = locate(place)
    if (listed := location.stat()) is None:
        return None
    file = LandedFile(place, "", location, listed.size, listed.modified_ns, 0, place)
    return entry.describes(file) or revision_of(file, entry) != "replaced"


def _lost_rows(
    attempt: RefreshAttempt, name: TableName, table_id: str, version: int
) -> Iterator[str]:
    source = attempt.sources.get(name) or Warehouse.of(attempt.settings).latest(name)
    if source is None:
        yield f"{name} is gone"
    elif not is_same_log(source, table_id, version) or source.version < version:
        yield f"{name} was dropped and created again"
    else:
        with suppress(RecordLost):
            if StreamState.of(read_record(source)).lost_at > version:
                yield f"a full refresh of {name} has dropped rows for good"
        try:
            for commit in filter(takes_rows_away, Timeline(source).since(version) or ()):
                yield f"version {commit.version} of {name} ({commit.operation}) removed rows"
        except HistoryLost:
            yield f"the history of {name} after version {version} is gone"


def _dropped_rows(attempt: RefreshAttempt, write: Write) -> int:
    """How many of the table's rows `write` does not give again, by the columns that both have."""
    old = attempt.target
    assert old is not None
    layout = plain_layout(write.schema, partition_columns(write.schema, attempt.dataset))
    files = [*write.added, *write.marked, *set(old.files).difference(write.removed)]
    types = {field.name.lower(): field.type for field in write.schema}
    shared = [
        field.name
        for field in old.schema
        if (new := types.get(field.name.lower()))
        and (widens_to(field.type, new) or widens_to(new, field.type))
    ]
    if not shared:
        return old.row_count or 1
    query = sql(
        "SELECT count(*) FROM (SELECT {0} FROM ({1}) EXCEPT ALL SELECT {0} FROM ({2}))",
        joined(map(identifier, shared)),
        scan.rows(attempt.connection, old, shared),
        scan.rows(attempt.connection, replace(old, layout=layout), shared, files),
    )
    return int(fetch(attempt, query)[0][0])
