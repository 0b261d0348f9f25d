"""Follows one Delta table's log, reading each entry once."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from threading import RLock
from typing import TypeVar

from freshness_assets.definitions.names import TableName
from freshness_assets.storage.location import ListedFile, Location
from freshness_assets.tables.delta import large_tables
from freshness_assets.tables.delta.actions import LogEntry, entry_name, parse_entry, without_files
from freshness_assets.tables.delta.checkpoint_reader import Checkpoint
from freshness_assets.tables.delta.listing import Listing, list_log, list_recent
from freshness_assets.tables.delta.metadata import TableMetadata
from freshness_assets.tables.delta.opening import with_deltalake
from freshness_assets.tables.delta.protocol import DeltaProtocol, mapping_mode
from freshness_assets.tables.delta.schema import read_layout
from freshness_assets.tables.delta.state import LiveFiles, State
from freshness_assets.tables.errors import DamagedLog, HistoryLost, UnsupportedFeature
from freshness_assets.tables.snapshot import Commit, DataFile, PhysicalLayout, Snapshot

LOG_FOLDER = "_delta_log"

_KEPT_ENTRIES = 128
_KEPT_SNAPSHOTS = 8

_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False, repr=False)
class DeltaSnapshot(Snapshot):
    metadata: TableMetadata
    protocol: DeltaProtocol
    state: State
    log: "DeltaLog"

    @property
    def live_files(self) -> Mapping[DataFile, DataFile]:
        return self.state.files.get()

    @property
    def field_metadata(self) -> dict[str, Mapping[str, object]]:
        """Each column's Delta metadata, by its name."""
        members = self.metadata.schema_document()["fields"]
        return {member["name"]: member.get("metadata") or {} for member in members}

    def at(self, version: int) -> "DeltaSnapshot":
        self._check_reachable(version, lowest=0)
        return self if version == self.version else self.log.snapshot(version)

    def commits_after(self, version: int) -> tuple[Commit, ...]:
        self._check_reachable(version, lowest=-1)
        return self.log.commits(range(version + 1, self.version + 1))

    def commit(self, version: int) -> Commit:
        self._check_reachable(version, lowest=0)
        return self.log.commits(range(version, version + 1))[0]

    def history(self) -> Iterator[Commit]:
        with suppress(HistoryLost):
            for version in range(self.version, -1, -1):
                yield from self.log.commits(range(version, version + 1))

    def _check_reachable(self, version: int, lowest: int) -> None:
        if not lowest <= version <= self.version:
            raise HistoryLost(f"{self.name} has no version {version}: it is at {self.version}.")


class DeltaLog:
    """One life of a table.

    The newest file that we have read is its anchor. While that very file is in place, all that is
    cached belongs to the table in the folder. Once it is gone, because the table was dropped or
    its log cleaned, this object is abandoned and reads nothing more.
    """

    def __init__(self, name: TableName, location: Location) -> None:
        self.name = name
        self.location = location
        self.folder = location / LOG_FOLDER
        self._lock = RLock()
        self._entries: dict[int, LogEntry] = {}
        self._snapshots: dict[int, DeltaSnapshot] = {}
        self._head: DeltaSnapshot | None = None
        self._start: State | None = None
        self._anchor = (self.folder, "")
        self._next = self.folder

    def load(self) -> DeltaSnapshot | None:
        """Read the log for the first time. None if there is no table."""
        listing = list_recent(self.folder)
        version = listing.newest
        if version is None:
            return None
        state = self._replay(listing, version)
        anchor = listing.commits.get(version) or listing.checkpoints[version][0]
        return self._move_head(state, self.folder / anchor.path, anchor.tag)

    def advance(self) -> DeltaSnapshot | None:
        """The newest snapshot; None if this object must be abandoned."""
        with self._lock:
            assert self._head
            entries: list[LogEntry] = []
            if self._next.stat():
                while entry := self._read(self._head.version + len(entries) + 1):
                    entries.append(entry)
            # Checked last, so that it vouches for what was just read.
            if not self.is_anchored():
                return None
            if not entries:
                return self._head
            return self.accept(self._head, entries)

    def accept(self, base: DeltaSnapshot | None, entries: list[LogEntry]) -> DeltaSnapshot:
        """The snapshot after entries that follow `base` directly."""
        with self._lock:
            state = (base.state if base else State()).after(entries)
            for entry in entries:
                _remember(self._entries, entry.commit.version, entry, _KEPT_ENTRIES)
            if self._head and self._head.version >= state.version:
                return self._snapshots.get(state.version) or self._snapshot_of(state)
            return self._move_head(state, self.folder / entry_name(state.version), entries[-1].tag)

    def snapshot(self, version: int) -> DeltaSnapshot:
        with self._lock:
            if version in self._snapshots:
                return self._snapshots[version]
            with self._reading_history(version):
                state = self._reach(version)
            return self._snapshot_of(state)

    def _reach(self, version: int) -> State:
        """From a state in memory if the log still leads on from it, else from a checkpoint."""
        known = (self._start, *(snapshot.state for snapshot in self._snapshots.values()))
        near = {s.version: s for s in known if s and 0 <= version - s.version <= _KEPT_ENTRIES}
        if near:
            with suppress(DamagedLog):
                return self._roll(near[max(near)], version)
        return self._replay(list_recent(self.folder, version), version)

    def commits(self, versions: range) -> tuple[Commit, ...]:
        with self._lock:
            if all(version in self._entries for version in versions):
                return tuple(self._entries[version].commit for version in versions)
            with self._reading_history(versions.start - 1):
                return tuple(self._entry(version).commit for version in versions)

    @contextmanager
    def _reading_history(self, version: int) -> Iterator[None]:
        lost = f"The history of {self.name} from version {max(version, 0)} is lost"
        damage = None
        try:
            yield
        except DamagedLog as error:
            damage = str(error).splitlines()[0].partition(": ")[2]
        if not self.is_anchored():
            self._entries.clear()
            raise HistoryLost(f"{lost}: the table was replaced, or its log cleaned up.")
        if damage:
            raise HistoryLost(f"{lost}, as its log was cleaned up or damaged: {damage}")

    def is_anchored(self) -> bool:
        file, tag = self._anchor
        entry = file.stat()
        return entry is not None and entry.tag == tag

    def _move_head(self, state: State, anchor: Location, tag: str) -> DeltaSnapshot:
        self._head = self._snapshot_of(state)
        self._anchor = (anchor, tag)
        self._next = self.folder / entry_name(state.version + 1)
        return self._head

    def _replay(self, listing: Listing, version: int) -> State:
        """From the newest checkpoint that can be read, or else from the first commit."""
        start = max((v for v in listing.checkpoints if v <= version), default=None)
        if start is None:
            return self._roll_far(State(), 0, listing, version)
        parts = listing.checkpoints[start]
        try:
            timestamp = datetime.fromtimestamp(parts[0].modified_ns / 1e9, UTC)
            if start == version and version in listing.commits:
                timestamp = self._entry(version).commit.timestamp
            checkpoint = Checkpoint(self.folder, parts)
            state = State.of(checkpoint, start, timestamp)
        except DamagedLog:
            whole = list_log(self.folder)
            older = {v: found for v, found in whole.checkpoints.items() if v < start}
            if not older and 0 not in whole.commits:
                raise
            return self._replay(Listing(whole.commits, older), version)
        return self._roll_far(state, checkpoint.action_count(), listing, version)

    def _roll_far(self, start: State, actions: int, listing: Listing, version: int) -> State:
        """On from a checkpoint of so many actions. deltalake lists a large table's files."""
        self._start = start
        versions = range(start.version + 1, version + 1)
        sizes = (listing.commits[v].size for v in versions if v in listing.commits)
        if self._head or not large_tables.is_large(actions, sum(sizes)):
            return self._roll(start, version)
        unread = {v: self._fetch(v) for v in versions}
        state = start.after(
            [
                parse_entry(v, without_files(text), file, source)
                for v, (text, file, source) in unread.items()
            ]
        )
        logged = LiveFiles(
            lambda: start.after([parse_entry(v, *unread[v]) for v in versions]).files.get()
        )

        def listed() -> dict[DataFile, DataFile]:
            if "deletionVectors" in DeltaProtocol.of(state.protocol or {}).reader_features:
                return logged.get()
            read = partial(large_tables.listed_files, logged=logged.get)
            return with_deltalake(self, state, "list the files of", read) or logged.get()

        return replace(state, files=LiveFiles.shared(listed))

    def _roll(self, state: State, version: int) -> State:
        return state.after([self._entry(v) for v in range(state.version + 1, version + 1)])

    def _entry(self, version: int) -> LogEntry:
        entry = self._entries.get(version) or parse_entry(version, *self._fetch(version))
        _remember(self._entries, version, entry, _KEPT_ENTRIES)
        return entry

    def _fetch(self, version: int) -> tuple[bytes, ListedFile, Location]:
        source = self.folder / entry_name(version)
        try:
            return *source.read_with_entry(), source
        except FileNotFoundError:
            raise DamagedLog.at(source, "is missing") from None

    def _read(self, version: int) -> LogEntry | None:
        source = self.folder / entry_name(version)
        with suppress(FileNotFoundError):
            return parse_entry(version, *source.read_with_entry(), source)
        return None

    def _snapshot_of(self, state: State) -> DeltaSnapshot:
        try:
            snapshot = _describe(self, state)
        except UnsupportedFeature as error:
            raise UnsupportedFeature(f"{self.name} {error.problem.message}") from None
        except (KeyError, TypeError, ValueError, AttributeError):
            raise DamagedLog.at(self.folder, "has no valid metadata and protocol") from None
        _remember(self._snapshots, state.version, snapshot, _KEPT_SNAPSHOTS)
        return snapshot


def _describe(log: DeltaLog, state: State) -> DeltaSnapshot:
    protocol = DeltaProtocol.of(state.protocol or {})
    protocol.check_readable()
    metadata = TableMetadata.of(state.metadata or {})
    mapped = "columnMapping" in protocol.reader_features
    mode = mapping_mode(metadata.properties) if mapped else "none"
    return DeltaSnapshot(
        log.name,
        log.location,
        metadata.id,
        state.version,
        state.timestamp,
        _layout(metadata.schema_json, metadata.partition_columns, mode),
        metadata.properties,
        metadata.comment,
        state.transactions,
        metadata,
        protocol,
        state,
        log,
    )


@lru_cache(maxsize=4096)
def _layout(schema: str, partition_columns: tuple[str, ...], mode: str) -> PhysicalLayout:
    return read_layout(json.loads(schema), partition_columns, mode)


def _remember(cache: dict[int, _Value], version: int, value: _Value, limit: int) -> None:
    cache[version] = value
    if len(cache) > limit:
        del cache[next(iter(cache))]
