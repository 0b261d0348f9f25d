"""The entries of a Delta log, and the actions in them."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

from freshness_assets.storage.location import ListedFile, Location
from freshness_assets.tables.errors import DamagedLog
from freshness_assets.tables.snapshot import Commit, DataFile, DeletionVector

Action = Mapping[str, Any]

_FILE_ACTION = re.compile(rb'\n\{"(?:add|remove)":.*(?=\n)')


@dataclass(frozen=True)
class LogEntry:
    """One version's JSON file. `tag` tells it from a file that later takes its name."""

    commit: Commit
    metadata: Action | None
    protocol: Action | None
    tag: str
    domains: Mapping[str, str]
    """The configuration of each metadata domain that the entry sets or removes."""


def entry_name(version: int) -> str:
    return f"{version:020d}.json"


def parse_lines(content: bytes, source: Location) -> list[Action]:
    try:
        actions = [json.loads(line) for line in content.splitlines() if line.strip()]
    except ValueError:
        raise DamagedLog.at(source, "is not valid JSON") from None
    if not actions or not all(isinstance(action, dict) for action in actions):
        raise DamagedLog.at(source, "holds no actions")
    return actions


def parse_entry(version: int, content: bytes, file: ListedFile, source: Location) -> LogEntry:
    found: dict[str, list[Action]] = {}
    for action in parse_lines(content, source):
        for kind, body in action.items():
            if body is not None:
                found.setdefault(kind, []).append(body)
    if found.keys().isdisjoint(("commitInfo", "add", "remove", "metaData", "protocol", "txn")):
        raise DamagedLog.at(source, "holds no actions")
    try:
        commit = _commit(version, found, file)
        domains = domains_of(found.get("domainMetadata", ()))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise DamagedLog.at(source, f"has a malformed action ({error})") from None
    metadata = found["metaData"][-1] if "metaData" in found else None
    protocol = found["protocol"][-1] if "protocol" in found else None
    return LogEntry(commit, metadata, protocol, file.tag, domains)


def without_files(content: bytes) -> bytes:
    """An entry less its add and remove actions. The first line stays, so that it is never empty."""
    return _FILE_ACTION.sub(b"", content)


def domains_of(actions: Iterable[Action]) -> dict[str, str]:
    return {a["domain"]: "{}" if a.get("removed") else a["configuration"] for a in actions}


def _commit(version: int, found: Mapping[str, list[Action]], file: ListedFile) -> Commit:
    def files(kind: str, changing: bool) -> tuple[DataFile, ...]:
        actions = found.get(kind, ())
        return tuple(data_file(a) for a in actions if a.get("dataChange", True) == changing)

    info = found.get("commitInfo", [{}])[0]
    milliseconds = info.get("inCommitTimestamp") or info.get("timestamp")
    seconds = milliseconds / 1000 if isinstance(milliseconds, int) else file.modified_ns / 1e9
    return Commit(
        version,
        version - 1,
        datetime.fromtimestamp(seconds, UTC),
        str(info.get("operation") or "UNKNOWN"),
        added=files("add", True),
        removed=files("remove", True),
        change_files=tuple(map(data_file, found.get("cdc", ()))),
        moved_in=files("add", False),
        moved_out=files("remove", False),
        changes_metadata="metaData" in found,
        info=info,
        transactions={txn["appId"]: int(txn["version"]) for txn in found.get("txn", ())},
    )


def data_file(action: Action) -> DataFile:
    """The file of an add, remove or cdc action, from JSON or from a checkpoint."""
    vector = action.get("deletionVector")
    return DataFile(
        unquote(action["path"]),
        int(action.get("size") or 0),
        dict(action.get("partitionValues") or ()),
        action.get("stats"),
        deletion_vector(vector) if vector else None,
        action["path"],
    )


def deletion_vector(vector: Action) -> DeletionVector | None:
    if not vector.get("storageType"):
        return None
    return DeletionVector(
        vector["storageType"],
        vector["pathOrInlineDv"],
        vector.get("offset"),
        vector["sizeInBytes"],
        vector["cardinality"],
    )


def file_action(file: DataFile, changes_data: bool) -> dict[str, Any]:
    """What add, remove and cdc actions share."""
    action = {
        "path": file.logged_path or quote(file.path, safe="/="),
        "partitionValues": file.partition_values,
        "size": file.size,
        "dataChange": changes_data,
    }
    if vector := file.deletion_vector:
        action["deletionVector"] = {
            "storageType": vector.storage,
            "pathOrInlineDv": vector.reference,
            "sizeInBytes": vector.size,
            "cardinality": vector.cardinality,
            **({} if vector.offset is None else {"offset": vector.offset}),
        }
    return action
