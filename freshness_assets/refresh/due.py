"""Whether a dataset is due, from Delta logs and folder listings alone."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.ingest.listing import fingerprint
from freshness_assets.problems import FreshnessError, counted
from freshness_assets.refresh.hashes import definition_hash, description_hash, layout_hash
from freshness_assets.refresh.record import Record, RecordLost, SourceVersion, read_record
from freshness_assets.refresh.streams.pending import pending_files
from freshness_assets.refresh.streams.topics import pending_messages
from freshness_assets.scheduling.staleness import Staleness, earliest
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.snapshot import Commit, Snapshot

# The key, in the information of our commits, of when the oldest change in them was first made.
ORIGIN_KEY = "freshnessOldestChange"

# Under a long throttle a busy source gathers thousands of commits, of which only the first counts.
_first_changes: dict[tuple[str, str, int], Commit] = {}
_CACHED_CHANGES = 10_000


@dataclass(frozen=True)
class Standing:
    """A dataset's table against its definition and sources."""

    target: Snapshot | None
    record: Record | None
    staleness: Staleness | None
    files: str = ""
    """The fingerprint of the files that a materialized view would read."""
    lost_record: str | None = None


def find_standing(
    graph: Graph,
    dataset: Dataset,
    target: Snapshot | None,
    sources: Mapping[TableName, Snapshot],
    now: datetime,
    thorough: bool = False,
) -> Standing:
    """With `thorough`, every loaded file is looked at for a change, however many there are."""
    files, newest_file = "", None
    if dataset.kind is Kind.MATERIALIZED_VIEW and (reads := graph.inputs(dataset.name).files):
        files, newest_file = fingerprint(graph.settings, reads)
    try:
        record = read_record(target)
    except RecordLost as error:
        lost = str(error)
        return Standing(target, None, Staleness("outside", lost, recompute=lost), files, lost)
    if target is None or record is None:
        return Standing(target, None, _unbuilt(graph, dataset), files)

    found = [_edit(graph, dataset, record)]
    if dataset.kind is Kind.MATERIALIZED_VIEW:
        found += [_outside_write(target, record), _new_day(record, graph.settings.time_zone, now)]
        if files != record.files:
            arrived = max(newest_file or 0, record.started_at)
            found.append(Staleness("files", "the files that it reads changed", arrived, arrived))
    elif landed := pending_files(graph, dataset, record, now, thorough):
        reason = f"{counted(landed.count, 'new file')} landed"
        if landed.first:
            reason += f" ({landed.first}{', …' * (landed.count > 1)})"
        arrived = max(landed.oldest, record.started_at)
        found.append(Staleness("files", reason, arrived, arrived, ready_at=landed.ready_at))
    if dataset.kind is Kind.STREAMING_TABLE:
        found.append(pending_messages(graph, dataset, record, thorough))
    for name in feeding_tables(graph, dataset):
        if name in record.sources and name in sources:
            found.append(_source_change(sources[name], record.sources[name], record))
    if dataset.sink and target.files:
        since = record.started_at
        found.append(Staleness("source", "its last batch is yet to be delivered", since, since))
    if record.description != description_hash(dataset):
        found.append(Staleness("described", "its comments or properties were edited"))
    return Standing(target, record, _combined([s for s in found if s]), files)


def is_edited(graph: Graph, table: Snapshot) -> bool:
    """Whether we built the table from another definition than today's."""
    with suppress(RecordLost):
        record = read_record(table)
        return record is not None and record.definition != definition_hash(graph, table.name)
    return False


def feeding_tables(graph: Graph, dataset: Dataset) -> tuple[TableName, ...]:
    """The tables whose changes make `dataset` due: not those that a stream merely joins to."""
    inputs = graph.inputs(dataset.name)
    if dataset.kind is not Kind.STREAMING_TABLE or any(flow.snapshots for flow in dataset.flows):
        return inputs.tables
    streamed: set[object] = set()
    pending = [flow.query for flow in dataset.flows if not flow.once]
    views = {view.name: view for view in inputs.views}
    while pending:
        query = pending.pop()
        streamed |= query.streams
        for view in (views.pop(name) for name in query.tables.values() if name in views):
            within = (view, *graph.inputs(view.name).views)
            if view.name in streamed and not any(q.streams for v in within for q in v.queries):
                streamed.update(graph.inputs(view.name).tables)
            pending += view.queries
    return tuple(name for name in inputs.tables if name in streamed)


def landed_fingerprint(graph: Graph, name: TableName) -> str:
    """It changes with any file that the dataset reads. Empty if there is none to be listed."""
    with suppress(FreshnessError):
        if reads := graph.inputs(name).files:
            return fingerprint(graph.settings, reads)[0]
    return ""


def first_change(snapshot: Snapshot, after: int) -> Commit | None:
    """The first commit after that version that changed rows. May raise `HistoryLost`."""
    if snapshot.version <= after:
        return None
    key = snapshot.location.url, snapshot.id, after
    commit = _first_changes.get(key)
    if commit is None or commit.version > snapshot.version:
        commit = next((c for c in snapshot.commits_after(after) if c.changes_data), None)
        if len(_first_changes) > _CACHED_CHANGES:
            _first_changes.clear()
        if commit:
            _first_changes[key] = commit
    return commit


def next_midnight(record: Record, time_zone: str) -> float | None:
    """When rows that depend on the clock go stale."""
    if record.clock == "none":
        return None
    zone = ZoneInfo(time_zone)
    tomorrow = datetime.fromtimestamp(record.computed_at, zone).date() + timedelta(days=1)
    return datetime.combine(tomorrow, time(), zone).timestamp()


def _unbuilt(graph: Graph, dataset: Dataset) -> Staleness:
    staleness = Staleness("new", "it has not been built yet", recompute="first build")
    reads = graph.inputs(dataset.name).files
    if not reads or graph.inputs(dataset.name).topics:
        return staleness
    newest = fingerprint(graph.settings, reads)[1]
    typed = any(c.type for c in dataset.columns) or any("schema" in dict(r.options) for r in reads)
    if newest or typed or feeding_tables(graph, dataset):
        return replace(staleness, since=newest)
    return replace(staleness, reason=f"no file has landed in {reads[0].path} yet", blocked=True)


def _edit(graph: Graph, dataset: Dataset, record: Record) -> Staleness | None:
    if record.definition == definition_hash(graph, dataset.name):
        return None
    upgraded = record.is_of_earlier_release
    reason = "an earlier release refreshed it last" if upgraded else "its definition changed"
    if not record.definition:
        reason = "it was rewound to its start"
    return Staleness("edited", reason, recompute=reason)


def _outside_write(target: Snapshot, record: Record) -> Staleness | None:
    if target.version == record.version:
        return None
    try:
        commit = first_change(target, record.version)
    except HistoryLost:
        commit, reason = None, "its own log was cleaned, so outside writes cannot be ruled out"
    else:
        if commit:
            reason = f"someone else wrote the table ({commit.operation}, version {commit.version})"
        elif layout_hash(target.schema, target.partition_columns) != record.layout:
            reason = "someone else changed the table's schema"
        elif target.version < record.version:
            reason = "someone else replaced the table's log"
        else:
            return None
    since = commit.timestamp.timestamp() if commit else None
    return Staleness("outside", reason, since, since, recompute=reason)


def _new_day(record: Record, time_zone: str, now: datetime) -> Staleness | None:
    midnight = next_midnight(record, time_zone)
    zone = ZoneInfo(time_zone)
    computed_on = datetime.fromtimestamp(record.computed_at, zone).date()
    if midnight is None or computed_on == now.astimezone(zone).date():
        return None
    reason = f"it reads the clock, and was computed on {computed_on}"
    return Staleness("clock", reason, midnight, midnight, recompute=reason)


def _source_change(source: Snapshot, recorded: SourceVersion, record: Record) -> Staleness | None:
    if source.id != recorded.id:
        fault = f"{source.name} was dropped and recreated"
    elif source.version < recorded.version:
        fault = f"{source.name} went back from version {recorded.version} to {source.version}"
    else:
        fault = f"the schema of {source.name} changed"
        try:
            commit = first_change(source, recorded.version)
        except HistoryLost:
            fault = f"the history of {source.name} after version {recorded.version} is gone"
        else:
            same_schema = source.schema_fingerprint == recorded.schema
            if commit:
                return _commits(source, commit, None if same_schema else fault)
            if same_schema:
                return None
    since = max(source.timestamp.timestamp(), record.started_at)
    return Staleness("source", fault, since, since, recompute=fault)


def _commits(source: Snapshot, first: Commit, fault: str | None) -> Staleness:
    versions = f"versions {first.version} to {source.version}"
    if first.version == source.version:
        versions = f"version {first.version}"
    since = first.timestamp.timestamp()
    origin = first.info.get(ORIGIN_KEY)
    origin = float(origin) if isinstance(origin, int | float) else since
    return Staleness("source", f"{source.name} changed ({versions})", since, origin, fault)


def _combined(found: list[Staleness]) -> Staleness | None:
    if len(found) <= 1:
        return found[0] if found else None
    return replace(
        found[0],
        reason="; ".join(staleness.reason for staleness in found),
        since=earliest(staleness.since for staleness in found),
        origin=earliest(staleness.origin for staleness in found),
        recompute=next((s.recompute for s in found if s.recompute), None),
        ready_at=None,
    )
