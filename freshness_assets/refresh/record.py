"""What each commit of ours says about itself: the definition and source versions behind the rows.

The record is an immutable `_freshness/<token>.json` in the table's folder, written before the
commit. The commit's app transaction holds the token, which survives checkpoints and log clean-up.
"""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any, Literal

from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import ExpectationCount
from freshness_assets.problems import FreshnessError
from freshness_assets.storage.location import Location
from freshness_assets.tables.snapshot import Commit, Snapshot
from freshness_assets.tables.warehouse import PRIVATE_FOLDER

FORMAT_VERSION = 2
APP_ID = "freshness-assets"

Clock = Literal["none", "date", "time"]


class RecordLost(FreshnessError):
    """The table's commit names a record that is missing or damaged."""


@dataclass(frozen=True)
class SourceVersion:
    id: str
    version: int
    schema: str

    @classmethod
    def of(cls, snapshot: Snapshot) -> "SourceVersion":
        return cls(snapshot.id, snapshot.version, snapshot.schema_fingerprint)


@dataclass(frozen=True)
class Checked:
    """Expectation counts, and the private files that hold the rows which were dropped."""

    counts: tuple[ExpectationCount, ...] = ()
    dropped: tuple[str, ...] = ()


@dataclass(frozen=True)
class Record:
    """Times are seconds since the epoch. Private files are relative to `_freshness/`."""

    token: int
    kind: str
    definition: str
    description: str
    """A hash of the comments and properties, which change no row."""
    sources: Mapping[TableName, SourceVersion]
    files: str
    """The fingerprint of the files that a materialized view read."""
    version: int
    """The table's version that this commit made."""
    layout: str
    """A hash of the table's columns and partitioning as of that version."""
    data_version: int
    """The latest of the table's versions that changed its rows or columns."""
    started_at: float
    clock: Clock
    """How the rows depend on the time they were computed at, which is `computed_at`."""
    computed_at: float
    checked: Checked = Checked()
    state: Mapping[str, Any] = field(default_factory=dict)
    state_files: tuple[str, ...] = ()
    dropped_batch: str = ""
    """Says so if an expectation dropped a whole batch, and no row has passed since."""
    indexes: Sequence[Mapping[str, Any]] = ()
    """What `Indexes.save` gave. No row depends on them."""
    format: int = FORMAT_VERSION
    """That of the release which made its definition's hash and its state."""

    @property
    def is_of_earlier_release(self) -> bool:
        return self.format < FORMAT_VERSION

    @property
    def index_files(self) -> tuple[str, ...]:
        return tuple(run["path"] for index in self.indexes for run in index["runs"])

    @property
    def file(self) -> str:
        return f"{self.token}.json"

    @property
    def private_files(self) -> tuple[str, ...]:
        """Everything in `_freshness/` that must stay for as long as this record does."""
        return self.file, *self.state_files, *self.index_files, *self.checked.dropped


def new_token() -> int:
    return secrets.randbits(63)


def write_record(table: Location, record: Record) -> None:
    stored = {
        **vars(record),
        "sources": {str(name): asdict(version) for name, version in record.sources.items()},
        "checked": asdict(record.checked),
    }
    (table / PRIVATE_FOLDER / record.file).stage(json.dumps(stored).encode())


def read_record(snapshot: Snapshot | None) -> Record | None:
    """The record of our latest commit up to `snapshot`; None if we never wrote the table."""
    token = None if snapshot is None else snapshot.transactions.get(APP_ID)
    if snapshot is None or token is None:
        return None
    return _read(snapshot.name, snapshot.location, token)


def record_of(table: Snapshot, commit: Commit) -> Record | None:
    """The record that one of the table's commits names; None if someone else made the commit."""
    token = commit.transactions.get(APP_ID)
    return None if token is None else _read(table.name, table.location, token)


@lru_cache(maxsize=8192)
def _read(name: TableName, table: Location, token: int) -> Record:
    path = f"{PRIVATE_FOLDER}/{token}.json"
    try:
        stored = json.loads((table / path).read())
        if (stored_format := stored["format"]) > FORMAT_VERSION:
            raise FreshnessError(
                f"{name} has refresh state of format {stored_format}, and this release reads "
                f"formats up to {FORMAT_VERSION}.\nUpgrade freshness-assets."
            )
        return _decode(stored)
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
        what = "missing" if isinstance(error, FileNotFoundError) else "damaged"
        raise RecordLost(f"its refresh record {path} is {what}") from error


def _decode(stored: dict[str, Any]) -> Record:
    counts = stored["checked"]["counts"]
    nested: dict[str, Any] = {
        "sources": {TableName.parse(n): SourceVersion(**v) for n, v in stored["sources"].items()},
        "checked": Checked(
            tuple(ExpectationCount(**c | {"samples": tuple(c["samples"])}) for c in counts),
            tuple(stored["checked"]["dropped"]),
        ),
        "state_files": tuple(stored["state_files"]),
    }
    return Record(**stored | nested)
