"""Keeps a Delta table quick to read and small on disk, without changing its rows."""

import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from urllib.parse import unquote

from freshness_assets.duck.text import identifier, joined, sql
from freshness_assets.libraries import DuckConnection
from freshness_assets.storage.location import ListedFile
from freshness_assets.tables.deletion_vectors import vector_path
from freshness_assets.tables.delta.actions import data_file
from freshness_assets.tables.delta.checkpoint_reader import Checkpoint
from freshness_assets.tables.delta.listing import list_log
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.errors import UnsupportedFeature
from freshness_assets.tables.scan import rows
from freshness_assets.tables.snapshot import DataFile, Snapshot
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.writing import FILE_SIZE, write_layout

CHANGE_FOLDER = "_change_data"

# A file that the log never named may belong to a write that is still going on.
_ORPHAN_AGE = timedelta(days=1)


def rewrite(
    connection: DuckConnection,
    snapshot: Snapshot,
    files: Sequence[DataFile],
    order_by: Sequence[str] = (),
    file_size: int = FILE_SIZE,
) -> Transaction:
    """Write the rows of `files` again, compacted and perhaps sorted. The caller commits."""
    query = rows(connection, writable(snapshot), files=files, verbatim=True)
    if order_by:
        query = sql("SELECT * FROM ({}) ORDER BY {}", query, joined(map(identifier, order_by)))
    added = write_layout(connection, snapshot.location, query, snapshot.layout, file_size)
    return Transaction("OPTIMIZE", added, tuple(files), moved={*added, *files})


def vacuum(snapshot: Snapshot, retention: timedelta, dry_run: bool = False) -> list[str]:
    """Delete the files that no version of the last `retention` needs, and return their paths."""
    table = writable(snapshot)
    now = time.time()
    # Listed before the log is read, so that a file committed in between is seen to be needed.
    stored = list(_stored_files(table))
    head = table.log.advance()
    if head is None:
        return []
    needed_until = _needed_until(head)
    expiry = now - retention.total_seconds()
    orphan_expiry = now - max(retention, _ORPHAN_AGE).total_seconds()
    doomed = []
    for entry in stored:
        until = needed_until.get(_key(entry.path))
        if entry.modified_ns / 1e9 <= orphan_expiry if until is None else until <= expiry:
            doomed.append(entry.path)
    if not dry_run:
        for path in doomed:
            (table.location / path).delete()
    return sorted(doomed)


def writable(snapshot: Snapshot) -> DeltaSnapshot:
    """The snapshot, if it is of a table that we may write."""
    if not isinstance(snapshot, DeltaSnapshot):
        raise UnsupportedFeature(f"{snapshot.name} is an Iceberg table, which is read-only here.")
    snapshot.protocol.check_writable(snapshot.name)
    return snapshot


def _stored_files(table: Snapshot) -> Iterator[ListedFile]:
    """Data, change and deletion-vector files, but none of a table that is nested in this one."""
    partitions = tuple(f"{name}=" for name in table.partition_columns)
    root = table.location
    yield from (entry for entry in root.entries() if _is_data(entry.path))
    for name in root.folders():
        hidden = name.startswith(("_", ".")) and not unquote(name).startswith(partitions)
        if name == CHANGE_FOLDER or not hidden:
            found = list((root / name).entries(recursive=True))
            if not any("_delta_log/" in entry.path for entry in found):
                yield from (e._replace(path=f"{name}/{e.path}") for e in found if _is_data(e.path))


def _is_data(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.endswith((".parquet", ".bin")) and not name.startswith(("_", "."))


def _key(path: str) -> str:
    """Files go by name alone, since a log may reach one by an absolute path or through a link."""
    return path.rpartition("/")[2]


def _needed_until(head: DeltaSnapshot) -> dict[str, float]:
    """For each file that the log names, the last moment at which it was part of the table."""
    listing = list_log(head.log.folder)
    until: dict[str, float] = {}

    def note(file: DataFile, moment: float) -> None:
        for path in (file.path, file.deletion_vector and vector_path(file.deletion_vector)):
            if path:
                until[_key(path)] = max(moment, until.get(_key(path), 0))

    start = min(listing.checkpoints) if 0 not in listing.commits else -1
    if start >= 0:
        for removal in Checkpoint(head.log.folder, listing.checkpoints[start]).actions("remove"):
            note(data_file(removal), (removal.get("deletionTimestamp") or 0) / 1000)
    for commit in head.commits_after(start):
        for file in (*commit.removed, *commit.moved_out, *commit.change_files):
            note(file, commit.timestamp.timestamp())
    for file in head.files:
        note(file, float("inf"))
    return until
