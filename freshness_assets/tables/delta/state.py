"""What replaying a log up to some version gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

from freshness_assets.garbage import collection_paused
from freshness_assets.tables.delta.actions import Action, LogEntry, domains_of
from freshness_assets.tables.delta.checkpoint_reader import Checkpoint
from freshness_assets.tables.snapshot import Commit, DataFile

_Files = dict[DataFile, DataFile]

# Bounds the memory of a process that only watches a busy table.
_MAX_DEFERRED = 1000


class LiveFiles:
    """A list of files that is worked out when first needed, since a probe never needs it."""

    def __init__(self, base: Callable[[], _Files] = dict, commits: Sequence[Commit] = ()) -> None:
        self._state: _Files | tuple[Callable[[], _Files], Sequence[Commit]] = (base, commits)

    @classmethod
    def shared(cls, read: Callable[[], _Files]) -> "LiveFiles":
        """Read once, however many versions are replayed from it."""
        once = cache(read)
        return cls(lambda: once().copy())

    def after(self, commits: Sequence[Commit]) -> "LiveFiles":
        state = self._state
        if isinstance(state, dict):
            return LiveFiles(state.copy, commits)
        base, deferred = state
        if len(deferred) > _MAX_DEFERRED:
            return LiveFiles(self.get().copy, commits)
        return LiveFiles(base, (*deferred, *commits))

    def get(self) -> _Files:
        state = self._state
        if isinstance(state, dict):
            return state
        base, commits = state
        with collection_paused():
            files = base()
        for commit in commits:
            for file in (*commit.removed, *commit.moved_out):
                files.pop(file, None)
            files.update((file, file) for file in (*commit.added, *commit.moved_in))
        self._state = files
        return files


@dataclass(frozen=True)
class State:
    """The default is the state before a table's first commit."""

    version: int = -1
    timestamp: datetime = datetime.fromtimestamp(0, UTC)  # noqa: RUF009 (immutable)
    metadata: Action | None = None
    protocol: Action | None = None
    transactions: Mapping[str, int] = field(default_factory=dict)
    files: LiveFiles = field(default_factory=LiveFiles)
    domains: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, checkpoint: Checkpoint, version: int, timestamp: datetime) -> "State":
        return cls(
            version,
            timestamp,
            next(checkpoint.actions("metaData"), None),
            next(checkpoint.actions("protocol"), None),
            {txn["appId"]: txn["version"] for txn in checkpoint.actions("txn")},
            LiveFiles.shared(checkpoint.files),
            domains_of(checkpoint.actions("domainMetadata")),
        )

    def after(self, entries: Sequence[LogEntry]) -> "State":
        if not entries:
            return self
        metadata, protocol, transactions = self.metadata, self.protocol, dict(self.transactions)
        domains = dict(self.domains)
        for entry in entries:
            domains.update(entry.domains)
            metadata = entry.metadata or metadata
            protocol = entry.protocol or protocol
            transactions.update(entry.commit.transactions)
        last = entries[-1].commit
        files = self.files.after([entry.commit for entry in entries])
        return State(last.version, last.timestamp, metadata, protocol, transactions, files, domains)
