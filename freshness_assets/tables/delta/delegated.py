"""The work on a Delta log that the deltalake package does: checkpoints and cleaning.

A table is correct without either, so one that deltalake cannot open just goes without.
"""

import time
from datetime import timedelta
from operator import methodcaller

from freshness_assets.libraries import deltalake
from freshness_assets.tables.delta.checkpoint_reader import Checkpoint
from freshness_assets.tables.delta.listing import POINTER, list_log
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.opening import with_deltalake
from freshness_assets.tables.delta.protocol import setting
from freshness_assets.tables.delta.retention import LOG_RETENTION, retention_of

# Each entry after the checkpoint costs a new process one read, which is slow on an object store.
_LOCAL_INTERVAL = 100
_REMOTE_INTERVAL = 10
_CLEANUP = "delta.enableExpiredLogCleanup"


def checkpoint_if_due(snapshot: DeltaSnapshot) -> None:
    chosen = setting(snapshot.properties, "delta.checkpointInterval")
    usual = _LOCAL_INTERVAL if snapshot.location.local else _REMOTE_INTERVAL
    interval = int(chosen) if chosen.isdecimal() and int(chosen) else usual
    if snapshot.version and snapshot.version % interval == 0:
        write_checkpoint(snapshot)


def write_checkpoint(snapshot: DeltaSnapshot) -> None:
    def write(table: "deltalake.DeltaTable") -> None:
        table.create_checkpoint()
        snapshot.log.folder.flush([f"{snapshot.version:020d}.checkpoint.parquet", POINTER])
        snapshot.log.folder.await_flushes()

    with_deltalake(snapshot.log, snapshot.state, "write a checkpoint of", write)


def clean_log(snapshot: DeltaSnapshot, needed_for: timedelta = timedelta(0)) -> None:
    """Delete the entries older than the table's log retention, up to a checkpoint.

    Nothing is deleted while a reader needs the log for longer than that.
    """
    retention = retention_of(snapshot.properties, LOG_RETENTION)
    if needed_for > retention or setting(snapshot.properties, _CLEANUP) == "false":
        return
    listing = list_log(snapshot.log.folder)
    expiry = (time.time() - retention.total_seconds()) * 1e9
    if listing.checkpoints and any(e.modified_ns < expiry for e in listing.commits.values()):
        # The log before a checkpoint is all that could stand in for it, so it must prove readable.
        Checkpoint(snapshot.log.folder, listing.checkpoints[max(listing.checkpoints)]).files()
        with_deltalake(
            snapshot.log, snapshot.state, "clean the log of", methodcaller("cleanup_metadata")
        )
