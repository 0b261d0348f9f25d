"""One try at one dataset: see whether it is due, compute, commit."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.ingest.settling import settle_seconds
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.attempt import RefreshAttempt, Write
from freshness_assets.refresh.due import Standing, find_standing, is_edited
from freshness_assets.refresh.record import Record, new_token, read_record
from freshness_assets.refresh.startup import start_up
from freshness_assets.refresh.streams.sinks import BatchRefused, delivered, taken_back_versions
from freshness_assets.scheduling.staleness import earliest
from freshness_assets.tables.ownership import owner_of
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse

_log = logging.getLogger("freshness_assets")


class NeedsFullRefresh(FreshnessError):
    """Going on would discard rows that cannot be computed again."""


@dataclass(frozen=True)
class Refreshed:
    table: Snapshot
    record: Record
    write: Write | None = None
    """None if there was nothing to do."""
    origin: float | None = None
    """When the oldest change that it took in was made."""
    startup_seconds: float = 0.0


def refresh_once(
    graph: Graph,
    dataset: Dataset,
    target: Snapshot | None,
    sources: Mapping[TableName, Snapshot],
    *,
    full: bool = False,
    asked: bool = True,
    named: bool = False,
    allow_data_loss: bool = False,
    allow_breaking: bool = False,
    now: datetime | None = None,
) -> Refreshed:
    """Raises `CommitConflict` if someone else committed first.

    `asked` is set when a person or a schedule wants the table as of now, rather than a sensor
    that will come back: files are then waited for, and the clock is read again.
    `named` is set when a person chose this very dataset. `now` fixes the clock.
    """
    now = now or datetime.now(UTC)
    if dataset.sink and target:
        target = _without_batch(graph, dataset, target, sources, full)
    limits = None if full or not dataset.sink else taken_back_versions(target)
    sources = {**sources, **_as_of(sources, limits or {})}
    standing = find_standing(graph, dataset, target, sources, now, thorough=asked)
    if not asked and not standing.staleness and graph.inputs(dataset.name).outside_tables:
        # The sensor may have seen a loaded file change, which a quick look would not find.
        standing = find_standing(graph, dataset, target, sources, now, thorough=True)
    staleness, record = standing.staleness, standing.record
    protect_rows(dataset, standing, full, named)
    recompute = recompute_reason(standing, full, asked)
    # Only a look can tell whether there is a new snapshot.
    looks = asked and any(flow.snapshots for flow in dataset.flows)
    if target and record and not staleness and not recompute and not looks:
        if graph.settings.target and not owner_of(target):
            target = Warehouse.of(graph.settings).take_over(target)
        return Refreshed(target, record)

    # Imported late, so that an idle refresh loads neither DuckDB nor the compiler.
    startup = start_up(graph.settings, dataset.kind)
    from freshness_assets.refresh import upkeep
    from freshness_assets.refresh.catalog import ProjectCatalog
    from freshness_assets.refresh.commit import commit, restate
    from freshness_assets.refresh.connection import explaining_errors, open_engine

    with explaining_errors(dataset.origin), open_engine(graph.settings, now) as connection:
        attempt = RefreshAttempt(
            graph=graph,
            dataset=dataset,
            connection=connection,
            catalog=ProjectCatalog(graph, sources, connection, settle_seconds(dataset)),
            now=now,
            token=new_token(),
            location=Warehouse.of(graph.settings).location(dataset.name),
            sources=sources,
            target=target,
            record=record if record and record.kind == dataset.kind else None,
            recompute=recompute,
            full=full or (record is not None and record.kind != dataset.kind),
            settle=asked,
        )
        described = staleness is not None and staleness.kind == "described" and not recompute
        write = None if described else _compute(attempt, allow_breaking)
        if write is None:
            assert target and record
            if staleness is None or staleness.kind == "files":
                return Refreshed(target, record)
            write = restate(attempt, staleness.reason)
        elif full and _is_history(dataset, standing):
            from freshness_assets.refresh.streams.data_loss import checked_for_loss

            write = checked_for_loss(attempt, record, write, allow_data_loss)
        origin = earliest([staleness.origin if staleness else None, write.oldest_file])
        table, record = commit(attempt, write, standing.files, origin)
        try:
            with explaining_errors(dataset.origin):
                if not graph.settings.scratch:
                    upkeep.after_commit(graph, dataset, table, record, connection)
        except FreshnessError as error:
            _log.warning("%s is refreshed, and its upkeep is put off: %s", dataset.name, error)
    if dataset.sink:
        table = delivered(graph, dataset, table, restart=full, even_empty=limits is not None)
    return Refreshed(table, record, write, origin, startup)


def _without_batch(
    graph: Graph,
    dataset: Dataset,
    table: Snapshot,
    sources: Mapping[TableName, Snapshot],
    full: bool,
) -> Snapshot:
    """A sink's table once the batch that it held is delivered, or taken back to be made again."""
    from freshness_assets.refresh.rewind.planning import CannotRewind
    from freshness_assets.refresh.rewind.runner import take_back_batch

    if dataset.sink_is_function and table.files and not full and is_edited(graph, table):
        # As in Spark, the edited query makes the batch. If its input is gone, the batch stands.
        with suppress(CannotRewind):
            if _has_same_columns(table, sources):
                return take_back_batch(graph, table, sources)
    try:
        return delivered(graph, dataset, table)
    except BatchRefused:
        if not (full or is_edited(graph, table)):
            raise
    return table if full else take_back_batch(graph, table, sources)


def _has_same_columns(table: Snapshot, sources: Mapping[TableName, Snapshot]) -> bool:
    """Whether the sources have the columns that they had for the table's last batch."""
    record = read_record(table)
    then = record.sources if record else {}
    return all(then[n].schema == s.schema_fingerprint for n, s in sources.items() if n in then)


def _as_of(
    sources: Mapping[TableName, Snapshot], versions: Mapping[str, int]
) -> dict[TableName, Snapshot]:
    return {name: s.at(versions[s.id]) for name, s in sources.items() if s.id in versions}


def _is_history(dataset: Dataset, standing: Standing) -> bool:
    """Whether the table's rows were loaded by a stream, and so may have outlived their sources."""
    if standing.record:
        return standing.record.kind == Kind.STREAMING_TABLE
    return bool(standing.lost_record) and dataset.kind is Kind.STREAMING_TABLE


def _compute(attempt: RefreshAttempt, allow_breaking: bool) -> Write | None:
    # Without a table of its own, readers have been reading that of the target deferred to.
    is_suspect = attempt.recompute and not allow_breaking
    table = Warehouse.of(attempt.settings).latest(attempt.dataset.name) if is_suspect else None
    if table and is_edited(attempt.graph, table):
        from freshness_assets.refresh.readers import sparing_readers

        return sparing_readers(attempt, table, _compute_rows)
    return _compute_rows(attempt)


def _compute_rows(attempt: RefreshAttempt) -> Write | None:
    if attempt.dataset.kind is Kind.STREAMING_TABLE:
        from freshness_assets.refresh.streams.compute import compute as compute_stream

        return compute_stream(attempt)
    from freshness_assets.refresh.views.compute import compute as compute_view

    return compute_view(attempt)


def recompute_reason(standing: Standing, full: bool, asked: bool) -> str | None:
    """Why a view is computed whole, as far as the logs can tell."""
    if full:
        return "a full refresh was asked for"
    if standing.staleness and standing.staleness.recompute:
        return standing.staleness.recompute
    if asked and standing.record and standing.record.clock == "time":
        return "its rows depend on the current time"
    return None


def protect_rows(dataset: Dataset, standing: Standing, full: bool, named: bool) -> None:
    """Raises if a refresh would replace rows that are not its to replace."""
    record, stream = standing.record, dataset.kind is Kind.STREAMING_TABLE
    foreign = standing.target and record is None and not standing.lost_record
    if full and (named or not foreign):
        return
    if standing.lost_record and stream:
        fault = f"{dataset.name} cannot tell what it has loaded: {standing.lost_record}"
    elif foreign:
        fault = f"{dataset.name} is already a table that this project did not write"
    elif record and record.kind == Kind.STREAMING_TABLE and not stream:
        fault = (
            f"{dataset.name} was a streaming table, whose rows a materialized view would replace"
        )
    else:
        return
    raise NeedsFullRefresh(
        f"{fault}.\nTo replace its rows, run `freshness refresh --full {dataset.name}`. "
        "To keep them, give the definition another name.",
        dataset.origin,
    )
