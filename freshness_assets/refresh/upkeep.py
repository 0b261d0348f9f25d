"""After a refresh: compaction, purging of deleted rows, clustering, and removal of old files.

None of it changes a row, so it wakes no view. Each step is safe to kill, and gives way to any
other writer.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import accumulate

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.libraries import DuckConnection
from freshness_assets.refresh.attempt import marks_deletes
from freshness_assets.refresh.incremental.clustering import CLUSTER_KEY, sorts_by
from freshness_assets.refresh.incremental.compaction import (
    FILE_SIZE,
    files_to_compact,
    files_to_purge,
)
from freshness_assets.refresh.record import Record, RecordLost, read_record
from freshness_assets.refresh.rewind.planning import goes_back_with_sources
from freshness_assets.refresh.rewind.retention import records_to_keep
from freshness_assets.tables.delta.delegated import clean_log
from freshness_assets.tables.delta.retention import FILE_RETENTION, retention_of
from freshness_assets.tables.errors import CommitConflict, HistoryLost
from freshness_assets.tables.pruning import bounds
from freshness_assets.tables.snapshot import DataFile, Snapshot
from freshness_assets.tables.upkeep import rewrite, vacuum, writable
from freshness_assets.tables.warehouse import PRIVATE_FOLDER, Warehouse

_SWEPT = "swept"
_LONGEST_BETWEEN_SWEEPS = timedelta(hours=6)
_DEEPEST_OVERLAP = 8


def after_commit(
    graph: Graph,
    dataset: Dataset,
    table: Snapshot,
    record: Record,
    connection: DuckConnection,
) -> None:
    """`table` is the snapshot that the commit of `record` made."""
    order = _cluster_names(graph, dataset, table, record)
    if (
        files := files_to_compact(table.files)
        or files_to_purge(table.files)
        or _tangled(table, order)
    ):
        transaction = rewrite(connection, table, files, order, FILE_SIZE)
        try:
            Warehouse.of(graph.settings).commit(dataset.name, table, transaction)
        except CommitConflict:
            for file in transaction.added:
                (table.location / file.path).delete()
    retention = retention_of(table.properties, FILE_RETENTION, graph.settings.file_retention)
    if _is_time_to_sweep(table, retention):
        retention = max(retention, _longest_backlog(graph, table))
        rewinds = goes_back_with_sources(graph, dataset.name)
        _sweep(table, [record, *(records_to_keep(table, retention) if rewinds else ())], retention)
        Warehouse.of(graph.settings).delete_expired()


def _cluster_names(graph: Graph, dataset: Dataset, table: Snapshot, record: Record) -> list[str]:
    keys = next((flow.cdc.keys for flow in dataset.flows if flow.cdc), ())
    if not sorts_by(table.schema, keys, marks_deletes(graph.settings, dataset, table)):
        keys = ()
    names = {field.name.lower(): field.name for field in table.schema}
    wanted = dataset.cluster_by or record.state.get(CLUSTER_KEY) or keys
    return [names[name.lower()] for name in wanted if name.lower() in names]


def _tangled(table: Snapshot, order: Sequence[str]) -> list[DataFile]:
    """The full-sized files, if looking up one key would open many of them.

    Sorting them costs as much as writing them, so it waits until a fair share overlap.
    """
    large = [file for file in table.files if file.size >= FILE_SIZE // 2]
    too_deep = max(_DEEPEST_OVERLAP, len(large) // 4)
    if not order or table.partition_columns or len(large) < too_deep:
        return []
    return large if _overlap(table, large, order[0]) >= too_deep else []


def _overlap(table: Snapshot, files: Sequence[DataFile], column: str) -> int:
    """The most files that span one value. Sorted files do not, however many of them hold it."""
    name = table.layout.stored[table.layout.position(column)].name

    def spans(file: DataFile) -> bool:
        low, high = ((file.stats.get(end) or {}).get(name) for end in ("minValues", "maxValues"))
        return low != high

    found = (bounds(table, file, column) for file in files if spans(file))
    ranges = [(b.low, b.high) for b in found if b.low is not None and b.high is not None]
    depths = accumulate(step for _, step in sorted(e for a, b in ranges for e in ((a, 1), (b, -1))))
    return max(depths, default=0)


def _is_time_to_sweep(table: Snapshot, retention: timedelta) -> bool:
    """A sweep lists every file, so it is done a few times in a retention period."""
    marker = table.location / PRIVATE_FOLDER / _SWEPT
    last = marker.stat()
    pause = min(retention / 4, _LONGEST_BETWEEN_SWEEPS).total_seconds()
    if last and time.time() - last.modified_ns / 1e9 < pause:
        return False
    marker.write(b"")
    return table.version > 0


def _sweep(table: Snapshot, records: Sequence[Record], retention: timedelta) -> None:
    """Private files stay if one of `records` names them, or if they are newer than one."""
    vacuum(table, retention)
    clean_log(writable(table), retention)
    private = table.location / PRIVATE_FOLDER
    entries = list(private.entries(recursive=True))
    needed = {_SWEPT, *(path for record in records for path in record.private_files)}
    # A refresh that may still commit began after this one's commit, and so did all its files.
    written = {entry.path: entry.modified_ns for entry in entries}
    ours = min(written.get(record.file, 0) for record in records)
    expiry = min(ours, time.time_ns() - int(retention.total_seconds() * 1e9))
    for entry in entries:
        if entry.modified_ns < expiry and entry.path not in needed:
            (private / entry.path).delete()


def _longest_backlog(graph: Graph, table: Snapshot) -> timedelta:
    """How far back the project's own datasets still have to read this table's changes."""
    warehouse, oldest = Warehouse.of(graph.settings), None
    for child in graph.children(table.name):
        with suppress(RecordLost, HistoryLost):
            record = read_record(warehouse.latest(child))
            seen = record.sources.get(table.name) if record else None
            if seen and seen.id == table.id and seen.version < table.version:
                since = table.at(seen.version).timestamp.timestamp()
                oldest = min(since, oldest or since)
    return timedelta(seconds=time.time() - oldest) if oldest else timedelta(0)
