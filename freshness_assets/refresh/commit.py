"""Makes a `Write` real: its record first, then one guarded Delta commit that names it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from freshness_assets.definitions.types import Schema
from freshness_assets.refresh.attempt import RefreshAttempt, Write
from freshness_assets.refresh.dropped_batches import dropped_batch
from freshness_assets.refresh.due import ORIGIN_KEY
from freshness_assets.refresh.hashes import (
    definition_hash,
    description_hash,
    layout_hash,
    stored_properties,
)
from freshness_assets.refresh.output import partition_columns
from freshness_assets.refresh.record import APP_ID, Record, SourceVersion, write_record
from freshness_assets.storage.location import StorageError
from freshness_assets.tables.errors import CommitConflict
from freshness_assets.tables.file_list import FileList
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.warehouse import Warehouse


def commit(
    attempt: RefreshAttempt, write: Write, files: str, origin: float | None
) -> tuple[Snapshot, Record]:
    """`origin` is when the oldest change in it was made. Raises `CommitConflict` to a loser."""
    dataset, target, earlier = attempt.dataset, attempt.target, attempt.record
    schema = _described(write.schema, attempt)
    partitions = partition_columns(schema, dataset)
    layout = layout_hash(schema, partitions)
    relaid = target is None or layout != layout_hash(target.schema, target.partition_columns)
    version = target.version + 1 if target else 0
    changed = relaid or bool(write.added or write.removed)
    restated = write.strategy == "none"
    record = Record(
        token=attempt.token,
        kind=dataset.kind.value,
        definition=definition_hash(attempt.graph, dataset.name),
        description=description_hash(dataset),
        sources={name: SourceVersion.of(source) for name, source in attempt.sources.items()},
        files=files,
        version=version,
        layout=layout,
        data_version=earlier.data_version if earlier and not changed else version,
        started_at=attempt.now.timestamp(),
        clock=write.clock,
        computed_at=earlier.computed_at if earlier and restated else attempt.now.timestamp(),
        checked=write.checked,
        state=write.state,
        state_files=write.state_files,
        dropped_batch=dropped_batch(attempt, write),
        indexes=attempt.indexes.save(_table_after(attempt, write, partitions), write.state_files),
    )
    transaction = Transaction(
        "REFRESH" if target else "CREATE TABLE AS SELECT",
        added=write.added,
        removed=write.removed,
        marked=write.marked,
        moved=write.moved,
        transactions={APP_ID: attempt.token},
        info={} if origin is None else {ORIGIN_KEY: origin},
    )
    if relaid or not earlier or _redefined(earlier, record):
        transaction = replace(
            transaction,
            schema=schema,
            partition_columns=partitions,
            properties=stored_properties(dataset),
            comment=dataset.comment or "",
        )
    write_record(attempt.location, record)
    try:
        table = Warehouse.of(attempt.settings).commit(dataset.name, target, transaction)
    except CommitConflict:
        with suppress(StorageError):
            (attempt.private / record.file).delete()
            for path in transaction.written:
                (attempt.location / path).delete()
            for path in attempt.indexes.written:
                (attempt.private / path).delete()
        raise
    # An index run is large, and whoever still names one can do without it.
    with suppress(StorageError):
        for path in {*(earlier.index_files if earlier else ())} - {*record.index_files}:
            (attempt.private / path).delete()
    return table, record


def restate(attempt: RefreshAttempt, reason: str) -> Write:
    """A write that leaves the rows and the private state as they are."""
    target, record = attempt.target, attempt.record
    assert target is not None and record is not None
    return Write(
        "none",
        reason,
        target.schema,
        checked=record.checked,
        state=record.state,
        state_files=record.state_files,
        clock=record.clock,
    )


def _table_after(attempt: RefreshAttempt, write: Write, partitions: Sequence[str]) -> Snapshot:
    removed = set(write.removed)
    kept = (file for file in attempt.target.files if file not in removed) if attempt.target else ()
    files = (*kept, *write.marked, *write.added)
    return FileList.of(attempt.location, write.schema, files, partitions)


def _redefined(earlier: Record, record: Record) -> bool:
    return (earlier.definition, earlier.description) != (record.definition, record.description)


def _described(schema: Schema, attempt: RefreshAttempt) -> Schema:
    comments = {name.lower(): text for name, text in attempt.dataset.column_comments.items()}
    return tuple(replace(field, comment=comments.get(field.name.lower())) for field in schema)
