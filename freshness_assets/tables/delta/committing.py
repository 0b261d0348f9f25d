"""Turns a transaction into the actions of one log entry."""

import json
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from freshness_assets.definitions.types import Schema
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.actions import Action, file_action
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.metadata import TableMetadata
from freshness_assets.tables.delta.retention import FILE_RETENTION, LOG_RETENTION, retention_of
from freshness_assets.tables.delta.schema import plain_layout, schema_document
from freshness_assets.tables.errors import UnsupportedFeature
from freshness_assets.tables.transaction import Transaction

_FEED_COLUMNS = ("_change_type", "_commit_version", "_commit_timestamp")


def entry_content(base: DeltaSnapshot | None, transaction: Transaction) -> bytes:
    if base:
        _check_allowed(base, transaction)
    now = time.time_ns() // 1_000_000
    actions = [
        {"commitInfo": _commit_info(base, transaction, now)},
        *_definition_actions(base, transaction, now),
        *_file_actions(transaction, now),
        # Without lastUpdated, no engine lets a transaction expire.
        *({"txn": {"appId": a, "version": v}} for a, v in transaction.transactions.items()),
    ]
    return "".join(json.dumps(action, separators=(",", ":")) + "\n" for action in actions).encode()


def _check_allowed(base: DeltaSnapshot, transaction: Transaction) -> None:
    base.protocol.check_writable(base.name)
    properties = base.properties if transaction.properties is None else transaction.properties
    deletes = transaction.changes_data and not transaction.moved >= set(transaction.removed)
    if deletes and protocol.is_on(properties, protocol.APPEND_ONLY):
        raise DefinitionError(
            f"{base.name} is append-only, so its rows cannot be changed or deleted.\n"
            "Set its property delta.appendOnly to false."
        )
    for file in transaction.removed:
        if file not in base.live_files:
            raise ValueError(f"{file.path} is not a file of {base!r}")
    partitioning = transaction.partition_columns
    repartitions = partitioning is not None and _lower(partitioning) != _lower(
        base.partition_columns
    )
    if repartitions and len(set(transaction.removed)) < len(base.live_files):
        raise DefinitionError(
            f"The partition columns of {base.name} can change only when all of it is rewritten.\n"
            "Run a full refresh."
        )


def _lower(names: Sequence[str]) -> list[str]:
    return [name.lower() for name in names]


def _commit_info(base: DeltaSnapshot | None, transaction: Transaction, now: int) -> Action:
    info = {
        "timestamp": now,
        "operation": transaction.operation,
        "operationParameters": {},
        "engineInfo": "freshness-assets",
        # Makes the entry unique, so that a writer whose answer was lost can recognise it.
        "txnId": str(uuid.uuid4()),
        **transaction.info,
    }
    if base and protocol.is_on(base.properties, "delta.enableInCommitTimestamps"):
        info["inCommitTimestamp"] = max(now, round(base.timestamp.timestamp() * 1000) + 1)
    return info


def _file_actions(transaction: Transaction, now: int) -> Iterator[Action]:
    for file in transaction.removed:
        action = file_action(file, transaction.changes_data and file not in transaction.moved)
        yield {"remove": {**action, "deletionTimestamp": now, "extendedFileMetadata": True}}
    for file in transaction.added:
        action = file_action(file, transaction.changes_data and file not in transaction.moved)
        stats = {"stats": file.stats_json} if file.stats_json else {}
        yield {"add": {**action, "modificationTime": now, **stats}}
    for file in transaction.change_files:
        yield {"cdc": file_action(file, changes_data=False)}


def _definition_actions(
    base: DeltaSnapshot | None, transaction: Transaction, now: int
) -> Iterator[Action]:
    """The protocol and the metadata, each only if it changes."""
    old = base.metadata if base else TableMetadata(str(uuid.uuid4()), now)
    if isinstance(transaction.restores, DeltaSnapshot):
        if transaction.restores.metadata != old:
            yield {"metaData": transaction.restores.metadata.action()}
        return
    schema = transaction.schema or (base.schema if base else ())
    metadata = _metadata(base, old, transaction, schema)
    if metadata == old:
        return
    properties = metadata.properties
    protocol.check_properties(properties, old.properties)
    for name in (FILE_RETENTION, LOG_RETENTION):
        retention_of(properties, name)
    reserved = [column.name for column in schema if column.name.lower() in _FEED_COLUMNS]
    if reserved and protocol.is_on(properties, protocol.CHANGE_FEED):
        raise DefinitionError(
            f'A table with a change feed cannot have a column called "{reserved[0]}".\nRename it.'
        )
    keys = {key for noted in transaction.field_metadata.values() for key in noted}
    lowest = base.protocol if base else protocol.DeltaProtocol()
    needed = lowest.supporting(protocol.features_used(schema, properties, keys))
    if not base or needed != lowest:
        yield {"protocol": needed.action()}
    yield {"metaData": metadata.action()}


def _metadata(
    base: DeltaSnapshot | None, metadata: TableMetadata, transaction: Transaction, schema: Schema
) -> TableMetadata:
    if transaction.properties is not None:
        named = {protocol.canonical(name): v for name, v in transaction.properties.items()}
        metadata = replace(metadata, properties=named)
    if transaction.comment is not None:
        metadata = replace(metadata, comment=transaction.comment or None)
    partitioning = transaction.partition_columns
    if base and (transaction.schema, partitioning) == (None, None):
        return metadata
    if partitioning is None:
        partitioning = metadata.partition_columns
    document = schema_document(schema)
    if base and not transaction.replaces_table:
        document = _evolved(base, document)
    for member in document["fields"]:
        notes = transaction.field_metadata.get(member["name"], {})
        member["metadata"] |= {key: value for key, value in notes.items() if key != "comment"}
    if document != metadata.schema_document():
        metadata = replace(metadata, schema_json=json.dumps(document, separators=(",", ":")))
    return replace(metadata, partition_columns=plain_layout(schema, partitioning).partition_columns)


def _evolved(base: DeltaSnapshot, document: dict[str, Any]) -> dict[str, Any]:
    """Keep what other engines noted on the columns that stay, such as generation rules."""
    old = base.metadata.schema_document()["fields"]
    mapped = base.layout.stored[0].id is not None
    current = schema_document(base.schema)["fields"]
    kept = {
        member["name"]: (member, plain["type"]) for member, plain in zip(old, current, strict=True)
    }
    for member in document["fields"]:
        before, plain_type = kept.get(member["name"], ({}, None))
        if plain_type == member["type"]:
            notes = {k: v for k, v in (before.get("metadata") or {}).items() if k != "comment"}
            member.update(type=before["type"], metadata=notes | member["metadata"])
        elif mapped:
            raise UnsupportedFeature(
                f"{base.name} uses columnMapping, so its columns cannot be changed here.\n"
                "Change them with the engine that made it, or drop the table first."
            )
    return document
