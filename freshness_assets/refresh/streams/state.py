"""How far a streaming table has got. It is part of the record, so it commits with the rows."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from freshness_assets.definitions.datasets import Dataset, Flow
from freshness_assets.definitions.settings import Settings
from freshness_assets.definitions.types import Schema
from freshness_assets.ingest.ledger import Ledger
from freshness_assets.refresh.record import Record
from freshness_assets.storage.location import Location
from freshness_assets.tables.delta.schema import read_layout


@dataclass(frozen=True)
class FlowState:
    """Every member is plain JSON."""

    tables: Mapping[str, list[Any]] = field(default_factory=dict)
    """The id of each streamed table, and the version up to which it has been read.

    A ONCE flow notes all the tables that it read.
    """
    former_tables: list[str] = field(default_factory=list)
    """Those of `tables` that the flow's query no longer reads."""
    ledger: list[list[Any]] = field(default_factory=list)
    schemas: Mapping[str, Any] = field(default_factory=dict)
    """The columns of the files read so far, by their folder."""
    unreadable: Mapping[str, list[str]] = field(default_factory=dict)
    """The stamp of each file that was left out, and why it was."""
    folded: Any = None
    """The state of its aggregates, windows and joins, with the query that it was made by."""
    folded_files: list[str] = field(default_factory=list)
    seen_keys: list[Any] = field(default_factory=list)
    """A store of keys for each `dropDuplicates`."""
    open_windows: list[Any] = field(default_factory=list)
    """A store for each grouping by event time, of the groups that have not ended."""
    seen_files: list[str] = field(default_factory=list)
    """The files of `seen_keys` and of `open_windows`."""
    watermarks: list[int | None] = field(default_factory=list)
    """In microseconds since the epoch."""
    offsets: list[list[Any]] | None = None
    """For each partition of Kafka that it has read, a `TopicPartition` and an `OffsetRange`."""
    snapshot: list[Any] | None = None
    """The version of the last snapshot that it applied."""
    query: list[str] = field(default_factory=list)
    """Hashes of the query's text and of its fingerprint, by which a renamed flow is known.

    After a rewind, also those of the queries that the flow had in the commits that were undone.
    """
    retired: bool = False
    """Whether the flow was out of the definition at the last commit."""
    ran_once: bool = False
    outlived: str = ""
    """Why some of the rows that it loaded are no longer in its sources, if it saw them go."""
    misfits: list[str] = field(default_factory=list)
    """The columns, in lower case, in which a file's value that did not fit has become NULL."""

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "FlowState":
        """Format 1 also stored a hash of the definition."""
        return cls(**{name: value for name, value in stored.items() if name != "folded_under"})

    def loaded(self, settings: Settings, private: Location) -> Ledger:
        return Ledger(settings, private, tuple((name, count) for name, count in self.ledger))

    def is_of(self, flow: Flow) -> bool:
        """The text outlasts a release's way of making fingerprints, and those outlast a layout."""
        return not set(self.query).isdisjoint(query_hashes(flow))

    def noting(self, flow: Flow) -> "FlowState":
        return replace(self, query=query_hashes(flow), retired=False, ran_once=flow.once)


@dataclass(frozen=True)
class StreamState:
    """A flow that has run has an entry, and keeps it even while it is out of the definition."""

    flows: Mapping[str, FlowState] = field(default_factory=dict)
    identities: Mapping[str, int] = field(default_factory=dict)
    """The next value of each identity column."""
    cdc: Mapping[str, Any] | None = None
    version: int | None = None
    """The table's version that took in the last batch."""
    began: int = 0
    """The table's version that took in the first batch, as after a full refresh."""
    lost_at: int = 0
    """The table's latest version in which a full refresh dropped rows that it could not read."""
    altered: bool = False
    """Whether someone else has written rows, which no flow can make again or find as its own."""
    short_chars: Mapping[str, list[str]] | None = None
    """The sources' CHAR(n) columns that are read without padding. None in format 1."""
    taken_back: Mapping[str, Mapping[str, Any]] | None = None
    """Each flow's state after a batch that is to be made again, from the same input and no more."""

    def limit_of(self, flow: Flow) -> FlowState | None:
        limit = (self.taken_back or {}).get(flow.name)
        return None if limit is None else FlowState.of(limit)

    @classmethod
    def of(cls, record: Record | None) -> "StreamState":
        if record is None or "flows" not in record.state:
            return cls()
        flows = {name: FlowState.of(flow) for name, flow in record.state["flows"].items()}
        return cls(**{**record.state, "flows": flows})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def takes_rows_back(self) -> bool:
        return self.cdc is not None or any(flow.folded for flow in self.flows.values())

    @property
    def files(self) -> tuple[str, ...]:
        names = [name for flow in self.flows.values() for name, _ in flow.ledger]
        names += [name for flow in self.flows.values() for name in flow.folded_files]
        names += [name for flow in self.flows.values() for name in flow.seen_files]
        names += [name for flow in (self.taken_back or {}).values() for name, _ in flow["ledger"]]
        if self.cdc:
            names += self.cdc.get("files", ())
            names += [name for name, _ in self.cdc.get("segments", ())]  # Format 1.
            names += filter(None, [self.cdc["truncation"]])
        return tuple(names)


def allows_reset(dataset: Dataset) -> bool:
    return dataset.properties.get("pipelines.reset.allowed", "true").strip().lower() == "true"


def query_hashes(flow: Flow) -> list[str]:
    """The text of a DataFrame is only for display, and flows made in a loop share it."""
    query = flow.query
    texts = query.fingerprint if query.syntax else query.text.strip(), query.fingerprint
    return [hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16] for text in texts]


def stored_schema(document: Any) -> Schema:
    """The inverse of `schema_document`."""
    return read_layout(document, (), "none").schema
