"""RESTORE, OPTIMIZE, REORG and VACUUM."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from freshness_assets.commands.dml import grammar
from freshness_assets.commands.dml.declarations import CLUSTERING
from freshness_assets.commands.dml.row_changes import Edits
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.compiler.parsing.versions import table_version
from freshness_assets.history.entries import Cause
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.record import RecordLost, read_record
from freshness_assets.refresh.rewind.runner import rewind
from freshness_assets.refresh.streams.state import StreamState
from freshness_assets.tables import scan, upkeep
from freshness_assets.tables.deletion_vectors import vector_path
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.retention import FILE_RETENTION, retention_of
from freshness_assets.tables.errors import MissingFile
from freshness_assets.tables.removal import deleted_share
from freshness_assets.tables.snapshot import DataFile
from freshness_assets.tables.time_travel import as_of
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.writing import FILE_SIZE

_WORTH_PURGING = 0.05


def restore(cursor: Cursor, work: StatementAttempt) -> Outcome:
    """On a streaming table it is a rewind, since its positions must go back with its rows."""
    cursor.accept("TABLE")
    table = work.target(work.table_name(cursor), streaming_too=True)
    cursor.accept("TO")
    if not (written := table_version(cursor)):
        raise cursor.unexpected("VERSION AS OF or TIMESTAMP AS OF")
    earlier = as_of(table, work.catalog.point(work.value(written)))
    cursor.finish()
    added = [file for file in earlier.files if file not in table.live_files]
    removed = [file for file in table.files if file not in earlier.live_files]
    notes = [f"Restored {table.name} to version {earlier.version}."]
    if table.name in work.context.graph.datasets or _has_positions(table):
        steps = rewind(work.context.graph, table.name, earlier.version, Cause(detail="RESTORE"))
        others = (step.table.name for step in steps if step.table.name != table.name)
        notes += (f"{name} went back with it." for name in others)
    else:
        for file in added:
            vector = vector_path(file.deletion_vector) if file.deletion_vector else None
            for needed in map(table.locate, filter(None, (file.path, vector))):
                if needed.stat() is None:
                    raise MissingFile.at(needed)
        work.commit(table.name, table, Transaction("RESTORE", added, removed, restores=earlier))
    counts = {"num_removed_files": len(removed), "num_restored_files": len(added)}
    return Outcome("\n".join(notes), counts)


def _has_positions(table: DeltaSnapshot) -> bool:
    """A streaming table keeps them while its definition is gone, and goes on if that returns."""
    with suppress(RecordLost):
        return bool(StreamState.of(read_record(table)).flows)
    return False


def optimize(cursor: Cursor, work: StatementAttempt) -> Outcome:
    table = _stored(cursor, work)
    cursor.accept("FULL")
    files = table.files
    if cursor.accept("WHERE"):
        files = _files_with(work, table, grammar.expression_text(cursor, "ZORDER BY"))
    order = json.loads(table.properties.get(CLUSTERING, "[]"))
    if cursor.accept("ZORDER BY"):
        order = grammar.one_or_more(cursor, cursor.identifier)
    cursor.finish()
    order = [grammar.column_named(name, table.schema, table.name).name for name in order]
    worn = (file for file in files if deleted_share(file) > _WORTH_PURGING)
    chosen = files if order else list(dict.fromkeys([*_fragments(files), *worn]))
    return _rewrite(work, table, chosen, order, "OPTIMIZE")


def reorganize(cursor: Cursor, work: StatementAttempt) -> Outcome:
    """REORG … APPLY (PURGE) writes the files that have deletion vectors again, without them."""
    cursor.accept("TABLE")
    table = _stored(cursor, work)
    files = table.files
    if cursor.accept("WHERE"):
        files = _files_with(work, table, grammar.expression_text(cursor, "APPLY"))
    for word in ("APPLY", "(", "PURGE", ")"):
        cursor.expect(word)
    cursor.finish()
    return _rewrite(work, table, [file for file in files if file.deletion_vector], (), "REORG")


def _rewrite(
    work: StatementAttempt,
    table: DeltaSnapshot,
    chosen: Sequence[DataFile],
    order: Sequence[str],
    operation: str,
) -> Outcome:
    added: Sequence[DataFile] = ()
    if chosen:
        transaction = upkeep.rewrite(work.connection, table, chosen, order)
        work.commit(table.name, table, replace(transaction, operation=operation))
        added = transaction.added
    counts = {"num_files_removed": len(chosen), "num_files_added": len(added)}
    return Outcome(f"Rewrote {len(chosen):,} files of {table.name} as {len(added):,}.", counts)


def _files_with(
    work: StatementAttempt, table: DeltaSnapshot, condition: str
) -> tuple[DataFile, ...]:
    relation = f"{Edits(work, table).relation} AS {quote_name(table.name.table)}"
    node = work.plan(f"SELECT DISTINCT {scan.FILE} FROM {relation} WHERE {condition}")
    indexes = sorted(work.connection.execute(work.select(node)).fetchall())
    return tuple(table.files[index] for (index,) in indexes)


def _fragments(files: Sequence[DataFile]) -> list[DataFile]:
    """The small files that have another in their partition to be joined with."""
    partitions = defaultdict(list)
    for file in files:
        if file.size < FILE_SIZE // 2:
            partitions[frozenset(file.partition_values.items())].append(file)
    return [file for small in partitions.values() if len(small) > 1 for file in small]


def vacuum(cursor: Cursor, work: StatementAttempt) -> Outcome:
    table = _stored(cursor, work)
    usual = work.context.graph.settings.file_retention
    retention, dry_run = retention_of(table.properties, FILE_RETENTION, usual), False
    while word := cursor.accept("RETAIN", "DRY", "FULL"):
        if word == "RETAIN":
            retention = timedelta(hours=_hours(cursor))
        elif word == "DRY":
            cursor.expect("RUN")
            dry_run = True
    cursor.finish()
    paths = upkeep.vacuum(table, retention, dry_run)
    if dry_run:
        message = "\n".join([f"VACUUM would delete {len(paths):,} files of {table.name}.", *paths])
        return Outcome(message)
    work.warehouse.delete_expired()
    message = f"Deleted {len(paths):,} files that {table.name} no longer needs."
    return Outcome(message, {"num_deleted_files": len(paths)})


def _hours(cursor: Cursor) -> float:
    text = cursor.peek().text
    if not text.replace(".", "").isdecimal() or len(text) > 7:
        raise cursor.unexpected("a number of hours")
    cursor.take()
    cursor.expect("HOURS")
    return float(text)


def _stored(cursor: Cursor, work: StatementAttempt) -> DeltaSnapshot:
    """These statements change no row, so they may be used on a dataset."""
    name = work.table_name(cursor)
    if work.view(name):
        raise DefinitionError(f"{name} is a plain view, which has no files.")
    work.warehouse.require_own(name)
    return upkeep.writable(work.catalog.snapshot(name, work.origin))
