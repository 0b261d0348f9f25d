"""Turns a transaction into the actions of one log entry."""

import json
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence

from freshness_assets.definitions.types import Schema
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.actions import Action, file_action
from freshness_assets.tables.delta.field_metadata import PHYSICAL_NAME, fields
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.metadata import TableMetadata
from freshness_assets.tables.delta.redefinition import metadata_after
from freshness_assets.tables.delta.retention import FILE_RETENTION, LOG_RETENTION, retention_of
from freshness_assets.tables.delta.schema import read_layout
from freshness_assets.tables.transaction import Transaction

_FEED_COLUMNS = ("_change_type", "_commit_version", "_commit_timestamp")
_CLUSTERING = "delta.clustering"
_ABOUT_THE_LOG = {"v2Checkpoint", "vacuumProtocolCheck"}


def entry_content(base: DeltaSnapshot | None, transaction: Transaction) -> bytes:
    if base:
        _check_allowed(base, transaction)
    now = time.time_ns() // 1_000_000
    actions = [
        {"commitInfo": _commit_info(base, transaction, now)},
        *_definition_actions(base, transaction),
        *_file_actions(transaction, now),
        # Without lastUpdated, no engine lets a transaction expire.
        *({"txn": {"appId": a, "version": v}} for a, v in transaction.transactions.items()),
    ]
    return "".join(json.dumps(action, separators=(",", ":")) + "\n" for action in actions).encode()


def _check_allowed(base: DeltaSnapshot, transaction: Transaction) -> None:
    base.protocol.check_writable(base.name)
    # A dataset's definition may lift the rule in the commit that rewrites it. REPLACE may not.
    replaced = transaction.replaces_table or transaction.restores
    properties = base.properties
    if transaction.properties is not None and not replaced:
        properties = transaction.properties
    deletes = not transaction.moved >= set(transaction.removed)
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
    if (
        repartitions
        and not transaction.renamed
        and len(set(transaction.removed)) < len(base.live_files)
    ):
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
        action = file_action(file, file not in transaction.moved)
        yield {"remove": {**action, "deletionTimestamp": now, "extendedFileMetadata": True}}
    for file in (*transaction.added, *transaction.marked):
        action = file_action(file, file not in transaction.moved)
        stats = {"stats": file.stats_json} if file.stats_json else {}
        yield {"add": {**action, "modificationTime": now, **stats}}
    for file in transaction.change_files:
        yield {"cdc": file_action(file, changes_data=False)}


def _definition_actions(base: DeltaSnapshot | None, transaction: Transaction) -> Iterator[Action]:
    """The protocol, the metadata and the clustering columns, each only if it changes."""
    metadata = metadata_after(base, transaction)
    lowest = base.protocol if base else protocol.DeltaProtocol()
    used: set[str] = set()
    if isinstance(transaction.restores, DeltaSnapshot):
        used |= transaction.restores.protocol.reader_features - _ABOUT_THE_LOG
    if changed := not base or metadata != base.metadata:
        document = metadata.schema_document()
        schema = read_layout(document, (), "none").schema
        if not transaction.restores:
            protocol.check_properties(metadata.properties, base.properties if base else {})
        _check_definition(schema, metadata.properties)
        keys = {key for _, noted in fields(document) for key in noted}
        used |= protocol.features_used(schema, metadata.properties, keys)
    needed = lowest.supporting(used)
    if not base or needed != lowest:
        yield {"protocol": needed.action()}
    if changed:
        yield {"metaData": metadata.action()}
    if base and "clustering" in lowest.features:
        yield from _clustering_actions(base, transaction, metadata)


def _check_definition(schema: Schema, properties: Mapping[str, str]) -> None:
    for name in (FILE_RETENTION, LOG_RETENTION):
        retention_of(properties, name)
    reserved = [column.name for column in schema if column.name.lower() in _FEED_COLUMNS]
    if reserved and protocol.is_on(properties, protocol.CHANGE_FEED):
        raise DefinitionError(
            f'A table with a change feed cannot have a column called "{reserved[0]}".\nRename it.'
        )


def _clustering_actions(
    base: DeltaSnapshot, transaction: Transaction, metadata: TableMetadata
) -> Iterator[Action]:
    """Liquid clustering may name only columns that exist. It knows them by physical name."""
    if metadata.partition_columns:
        raise DefinitionError(
            f"{base.name} uses liquid clustering, so it cannot be partitioned.\nDrop it first."
        )

    def columns(snapshot: DeltaSnapshot) -> list[list[str]]:
        return json.loads(snapshot.state.domains.get(_CLUSTERING, "{}")).get(
            "clusteringColumns", []
        )

    physical: dict[tuple[str, ...], list[str]] = {(): []}
    for path, noted in fields(metadata.schema_document()):
        physical[path] = [*physical.get(path[:-1], ()), noted.get(PHYSICAL_NAME, path[-1])]
    model = transaction.restores if isinstance(transaction.restores, DeltaSnapshot) else base
    wanted = [] if transaction.replaces_table else columns(model)
    kept = [path for path in wanted if path in physical.values()]
    if kept != columns(base):
        configuration = json.dumps({"clusteringColumns": kept, "domainName": _CLUSTERING})
        domain = {"domain": _CLUSTERING, "configuration": configuration, "removed": False}
        yield {"domainMetadata": domain}
