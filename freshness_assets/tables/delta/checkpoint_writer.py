"""Writes checkpoints, so that opening a table does not slow down as its history grows."""

import json
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.actions import Action, data_file, entry_name, parse_lines
from freshness_assets.tables.delta.checkpoint_reader import Checkpoint
from freshness_assets.tables.delta.listing import POINTER, list_recent
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.retention import FILE_RETENTION, retention_of
from freshness_assets.tables.errors import DamagedLog

if TYPE_CHECKING:
    import pyarrow

# Each entry after the checkpoint costs a new process one read, which is slow on an object store.
_LOCAL_INTERVAL = 100
_REMOTE_INTERVAL = 10
_KINDS = ("add", "remove", "txn", "domainMetadata")


def checkpoint_if_due(snapshot: DeltaSnapshot) -> None:
    chosen = protocol.setting(snapshot.properties, "delta.checkpointInterval")
    usual = _LOCAL_INTERVAL if snapshot.location.local else _REMOTE_INTERVAL
    interval = int(chosen) if chosen.isdecimal() and int(chosen) else usual
    if snapshot.version and snapshot.version % interval == 0:
        write_checkpoint(snapshot)


def write_checkpoint(snapshot: DeltaSnapshot) -> None:
    import pyarrow
    import pyarrow.compute as pc
    import pyarrow.parquet

    table = reconciled_actions(snapshot)
    kept_for = retention_of(snapshot.properties, FILE_RETENTION)
    removed_at = pc.struct_field(table["remove"], "deletionTimestamp")
    expired = pc.less(removed_at, int((time.time() - kept_for.total_seconds()) * 1000))
    table = table.filter(pc.invert(pc.fill_null(expired, False)))
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(table, sink, compression="snappy", store_schema=False)
    folder = snapshot.log.folder
    if not snapshot.log.is_anchored():
        return
    (folder / f"{snapshot.version:020d}.checkpoint.parquet").write(sink.getvalue().to_pybytes())
    pointer = {"version": snapshot.version, "size": table.num_rows}
    (folder / POINTER).write(json.dumps(pointer).encode())


def reconciled_actions(snapshot: DeltaSnapshot) -> "pyarrow.Table":
    """The last action on each file, transaction and domain, in a checkpoint's schema."""
    import pyarrow

    folder = snapshot.log.folder
    checkpoints = list_recent(folder, snapshot.version).checkpoints
    start = max((version for version in checkpoints if version <= snapshot.version), default=-1)
    recent = list(_logged_actions(snapshot, start))
    schema = _schema()
    untouched, earlier = schema.empty_table(), list[Action]()
    if start >= 0:
        untouched, earlier = _split(Checkpoint(folder, checkpoints[start]), recent, schema)
    last = {_key(action): action for action in (*earlier, *recent)}
    rows: list[Action] = [
        {"protocol": snapshot.state.protocol},
        {"metaData": snapshot.state.metadata},
    ]
    rows += [row for row in last.values() if not row.get("domainMetadata", {}).get("removed")]
    return pyarrow.concat_tables([pyarrow.Table.from_pylist(rows, schema), untouched])


def _logged_actions(snapshot: DeltaSnapshot, start: int) -> Iterator[Action]:
    for version in range(start + 1, snapshot.version + 1):
        source = snapshot.log.folder / entry_name(version)
        try:
            lines = parse_lines(source.read(), source)
        except FileNotFoundError:
            raise DamagedLog.at(source, "is missing") from None
        # Adds come last: where an entry removes and adds one file, the file stays.
        for kind in reversed(_KINDS):
            yield from ({kind: line[kind]} for line in lines if line.get(kind))


def _split(
    checkpoint: Checkpoint, recent: list[Action], schema: "pyarrow.Schema"
) -> tuple["pyarrow.Table", list[Action]]:
    """The rows that can be copied without being decoded, and the other actions."""
    import pyarrow
    import pyarrow.compute as pc

    table = checkpoint.as_table()
    if table is None or table.schema != schema:
        actions: list[Action] = [{k: body} for k in _KINDS for body in checkpoint.actions(k)]
        return schema.empty_table(), actions
    touched = [body["path"] for action in recent for body in action.values() if "path" in body]
    path = pc.coalesce(*(pc.struct_field(table[kind], "path") for kind in ("add", "remove")))
    # Writers may escape one path in two ways, so only paths with nothing escaped are matched here.
    doubtful = pc.or_(
        pc.is_in(path, pyarrow.array(map(unquote, touched), pyarrow.string())),
        pc.match_substring(path, "%"),
    )
    decoded = pc.fill_null(doubtful, True)
    rows = table.filter(decoded).to_pylist()
    return table.filter(pc.invert(decoded)), [{k: r[k]} for r in rows for k in _KINDS if r[k]]


def _key(action: Action) -> Any:
    ((kind, body),) = action.items()
    return data_file(body) if "path" in body else (kind, body.get("appId") or body.get("domain"))


def _schema() -> "pyarrow.Schema":
    import pyarrow as pa

    text, number, flag = pa.string(), pa.int64(), pa.bool_()
    texts, mapping = pa.list_(text), pa.map_(text, text)
    vector = {
        "storageType": text,
        "pathOrInlineDv": text,
        "offset": pa.int32(),
        "sizeInBytes": pa.int32(),
        "cardinality": number,
    }
    file = {
        "path": text,
        "partitionValues": mapping,
        "size": number,
        "dataChange": flag,
        "tags": mapping,
        "deletionVector": pa.struct(vector),
    }
    kinds = {
        "protocol": {
            "minReaderVersion": pa.int32(),
            "minWriterVersion": pa.int32(),
            "readerFeatures": texts,
            "writerFeatures": texts,
        },
        "metaData": {
            "id": text,
            "name": text,
            "description": text,
            "format": pa.struct({"provider": text, "options": mapping}),
            "schemaString": text,
            "partitionColumns": texts,
            "configuration": mapping,
            "createdTime": number,
        },
        "txn": {"appId": text, "version": number, "lastUpdated": number},
        "domainMetadata": {"domain": text, "configuration": text, "removed": flag},
        "add": {**file, "modificationTime": number, "stats": text, "clusteringProvider": text},
        "remove": {**file, "deletionTimestamp": number, "extendedFileMetadata": flag},
    }
    return pa.schema({kind: pa.struct(fields) for kind, fields in kinds.items()})
