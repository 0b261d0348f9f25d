"""The Delta table in one folder, through any number of drops and re-creations."""

from threading import RLock

from freshness_assets.definitions.names import TableName
from freshness_assets.storage.location import Location, StorageError
from freshness_assets.tables.delta.actions import entry_name, parse_entry
from freshness_assets.tables.delta.committing import entry_content
from freshness_assets.tables.delta.delegated import checkpoint_if_due
from freshness_assets.tables.delta.log import LOG_FOLDER, DeltaLog, DeltaSnapshot
from freshness_assets.tables.errors import CommitConflict, DamagedLog
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.transaction import Transaction

_LOAD_ATTEMPTS = 3


class DeltaFolder:
    def __init__(self, name: TableName, location: Location) -> None:
        self.name = name
        self.location = location
        self._lock = RLock()
        self._log: DeltaLog | None = None

    def latest(self) -> DeltaSnapshot | None:
        with self._lock:
            try:
                return (self._log and self._log.advance()) or self._load()
            except DamagedLog:
                # A later checkpoint may have made the damaged entry unnecessary.
                return self._load()

    def _load(self) -> DeltaSnapshot | None:
        self._log = None
        for _ in range(_LOAD_ATTEMPTS):
            log = DeltaLog(self.name, self.location)
            if log.load() is None:
                return None
            if head := log.advance():
                self._log = log
                return head
        raise StorageError(f"The log of {self.name} keeps being replaced while it is read.")

    def commit(self, base: Snapshot | None, transaction: Transaction) -> DeltaSnapshot:
        with self._lock:
            head = self.latest()
            if _identity(head) != _identity(base):
                raise self._conflict()
            version = head.version + 1 if head else 0
            target = self.location / LOG_FOLDER / entry_name(version)
            content = entry_content(head, transaction)
            self.location.await_flushes()
            try:
                written = target.create(content)
            except FileExistsError:
                raise self._conflict() from None
            self._log = head.log if head else DeltaLog(self.name, self.location)
            snapshot = self._log.accept(head, [parse_entry(version, content, written, target)])
        checkpoint_if_due(snapshot)
        return snapshot

    def move(self, target: Location) -> None:
        with self._lock:
            self._log = None
            self.location.move_tree(target)

    def delete(self) -> None:
        with self._lock:
            self._log = None
            if self.location.local is None:
                _delete_log(self.location / LOG_FOLDER)
            self.location.delete_tree()

    def _conflict(self) -> CommitConflict:
        return CommitConflict(f"Someone else changed {self.name} at the same time.\nTry again.")


def _identity(snapshot: Snapshot | None) -> tuple[object, ...]:
    return (snapshot.id, snapshot.version) if snapshot else ()


def _delete_log(folder: Location) -> None:
    """Oldest first and before the data, so that a half-dropped table never reads as whole."""
    for entry in sorted(folder.entries()):
        (folder / entry.path).delete()
