"""Looking at the tables and folders that job triggers watch, and noting what is new."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.job_triggers import FileArrival, TableUpdate
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.ingest.listing import LandedFile, ListedFolder, list_files
from freshness_assets.ingest.settling import DEFAULT_SETTLE_SECONDS, open_for_writing, settles_at
from freshness_assets.problems import FreshnessError
from freshness_assets.storage.paths import resolve, table_location
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse


@dataclass(frozen=True)
class Watch:
    """What one trigger remembers. Times are seconds since the epoch."""

    subject: str
    """The schedule or folder. With another, the trigger is a new one."""
    since: float
    """When the trigger was first seen. Nothing older fires it."""
    marks: Mapping[str, Any] | None = None
    """Each table's id and version, or each file's stamp. None before the first look."""
    pending: Mapping[str, Any] = field(default_factory=dict)
    """The tables, files or slots that no run has been started for."""
    last_change: float = 0.0
    request: Mapping[str, Any] | None = None
    """The run last asked for, and what was pending then."""
    losses: int = 0
    """How many runs in a row died with their process."""
    faults: tuple[str, ...] = ()
    """Why the trigger cannot be evaluated."""
    announced: tuple[str, ...] = ()
    """The faults that have been notified."""


def watch_tables(graph: Graph, rule: TableUpdate, watch: Watch, now: float) -> Watch:
    marks, faults = {}, []
    pending = {name: seen for name, seen in watch.pending.items() if name in map(str, rule.tables)}
    last_change = watch.last_change
    for watched in rule.tables:
        view = graph.datasets.get(watched)
        for table in graph.inputs(watched).tables if view and not view.stored else (watched,):
            key = str(table)
            if watch.marks and key in watch.marks:
                marks[key] = watch.marks[key]
            try:
                snapshot = Warehouse.of(graph.settings).latest(table)
                if snapshot is None:
                    marks[key] = None
                    faults += [] if table in graph.datasets else [_missing_table(graph, table)]
                    continue
                if _has_changed(snapshot, watch):
                    stamp = snapshot.timestamp.timestamp()
                    pending[str(watched)] = {"version": snapshot.version, "timestamp": stamp}
                    last_change = now
                marks[key] = [snapshot.id, snapshot.version]
            except FreshnessError as error:
                faults.append(f"{table} cannot be read: {str(error).splitlines()[0]}")
    return replace(
        watch, marks=marks, pending=pending, last_change=last_change, faults=tuple(faults)
    )


def watch_files(graph: Graph, rule: FileArrival, watch: Watch, now: float) -> Watch:
    """Files that are already known are not looked at again, so overwriting one changes nothing."""
    known, present = watch.marks or {}, set[str]()

    def unseen(folder: ListedFolder, names: frozenset[str]) -> frozenset[str]:
        paths = {f"{folder.path}/{name}": name for name in names}
        present.update(paths)
        return frozenset(name for path, name in paths.items() if path not in known)

    try:
        files = list_files(graph.settings, FileRead(rule.url.rstrip("/")), unseen)
        folder = resolve(graph.settings, rule.url).local
    except FreshnessError as error:
        return replace(watch, faults=(str(error).splitlines()[0],))
    marks = {path: stamp for path, stamp in known.items() if path in present}
    if watch.marks is None:
        marks = {file.path: file.stamp for file in files if file.arrived <= watch.since}
    pending = {file.path: file.stamp for file in files if file.path not in marks}
    moved = not pending.items() <= watch.pending.items()
    missing = folder is not None and not folder.exists()
    return replace(
        watch,
        marks=marks,
        pending=pending,
        last_change=now if moved else watch.last_change,
        faults=(f"the folder {folder} does not exist",) if missing else (),
    )


def being_written(graph: Graph, rule: FileArrival, watch: Watch, now: float) -> list[str]:
    """The new files that a run might find incomplete."""
    return [
        file.path
        for file in _files(graph, rule)
        if file.path in watch.pending
        and (0 < settles_at(file, DEFAULT_SETTLE_SECONDS) - now <= 60 or open_for_writing(file))
    ]


def overwritten(graph: Graph, rule: FileArrival, watch: Watch) -> list[str]:
    known = watch.marks or {}
    return [f.path for f in _files(graph, rule) if known.get(f.path, f.stamp) != f.stamp]


def folder_subject(rule: FileArrival) -> str:
    """A digest, because a URL may hold a secret."""
    return hashlib.sha256(rule.url.rstrip("/").encode()).hexdigest()[:16]


def _files(graph: Graph, rule: FileArrival) -> list[LandedFile]:
    try:
        return list_files(graph.settings, FileRead(rule.url.rstrip("/")))
    except FreshnessError:
        return []


def _has_changed(snapshot: Snapshot, watch: Watch) -> bool:
    """Only commits that change rows count: OPTIMIZE and new properties do not."""
    if watch.marks is None or str(snapshot.name) not in watch.marks:
        if watch.marks is not None or snapshot.timestamp.timestamp() <= watch.since:
            return False
        recent = takewhile(lambda c: c.timestamp.timestamp() > watch.since, snapshot.history())
        return any(commit.changes_data for commit in recent)
    table_id, version = watch.marks[str(snapshot.name)] or (None, -1)
    if table_id != snapshot.id or version > snapshot.version:
        return table_id is not None or bool(snapshot.files)
    try:
        return any(commit.changes_data for commit in snapshot.commits_after(version))
    except HistoryLost:
        return True


def _missing_table(graph: Graph, table: TableName) -> str:
    return f"the table {table} does not exist at {table_location(graph.settings, table)}"
