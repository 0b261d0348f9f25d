"""Materialized views, streaming tables and plain views."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import Any, Literal

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, KafkaRead, Query
from freshness_assets.definitions.triggers import DatasetTrigger
from freshness_assets.definitions.types import DataType
from freshness_assets.problems import SourceLocation
from freshness_assets.secrets import without_credentials

COLUMN_COMMENT = "freshness.comment."
"""Followed by a column's name, the property that comments on it."""


class Kind(StrEnum):
    MATERIALIZED_VIEW = "materialized_view"
    STREAMING_TABLE = "streaming_table"
    VIEW = "view"


class RefreshPolicy(StrEnum):
    AUTO = "AUTO"
    INCREMENTAL = "INCREMENTAL"
    INCREMENTAL_STRICT = "INCREMENTAL STRICT"
    FULL = "FULL"


@dataclass(frozen=True)
class Expectation:
    """A row passes only if `condition` is TRUE for it."""

    name: str
    condition: Query
    action: Literal["warn", "drop", "fail"]
    origin: SourceLocation


@dataclass(frozen=True)
class Identity:
    always: bool = True
    start: int = 1
    step: int = 1


@dataclass(frozen=True)
class DeclaredColumn:
    """An entry of a dataset's column list."""

    name: str
    origin: SourceLocation
    type: DataType | None = None
    comment: str | None = None
    not_null: bool = False
    default: Query | None = None
    generated: Query | None = None
    identity: Identity | None = None
    width: int | None = None
    """The n of a CHAR(n)."""


@dataclass(frozen=True)
class ColumnChoice:
    """`a, b`, or with `excluded`, `* EXCEPT (a, b)`. The default is every column."""

    names: tuple[str, ...] = ()
    excluded: bool = True


@dataclass(frozen=True)
class AutoCdc:
    """How a flow's rows are applied as changes (`AUTO CDC`, `APPLY CHANGES`)."""

    keys: tuple[str, ...]
    sequence_by: Query
    delete_when: Query | None = None
    truncate_when: Query | None = None
    ignore_null_updates: bool = False
    columns: ColumnChoice = ColumnChoice()
    scd_type: Literal[1, 2] = 1
    track_history: ColumnChoice = ColumnChoice()


SNAPSHOT_VERSION = "__snapshot_version"
SNAPSHOT_DELETED = "__snapshot_deleted"


@dataclass(frozen=True)
class Snapshots:
    """A flow's source is the whole of its rows, and their changes are found by comparison."""

    following: Callable[[Any, Any], Iterator[tuple[Query, Any]]] | None = None
    """Given a catalog and the last version, the later snapshots. Without it, the flow's query."""


@dataclass(frozen=True)
class SinkBatch:
    """The rows of `table`. `version` only ever rises, and `number` starts again when reset."""

    table: TableName
    number: int
    stream_id: str
    version: int


@dataclass(frozen=True)
class Flow:
    """A query that feeds a streaming table. The table's own `AS` query is a flow named ""."""

    name: str
    query: Query
    origin: SourceLocation
    once: bool = False
    cdc: AutoCdc | None = None
    snapshots: Snapshots | None = None
    into_sink: bool = False
    output_mode: Literal["append", "update", "complete"] | None = None
    """Of a `writeStream`. Without one, groups are updated in place unless a watermark ends them."""


@dataclass(frozen=True)
class PythonBody:
    """A materialized view written as a function from Polars frames, one per input, to a frame."""

    function: Callable[..., Any]
    inputs: tuple[TableName, ...]
    text: str
    fingerprint: str


@dataclass(frozen=True)
class Dataset:
    """Views have a `query` or a `python` body; streaming tables have `flows`."""

    name: TableName
    kind: Kind
    origin: SourceLocation
    statement: str = ""
    """The CREATE statement as written, for display."""
    query: Query | None = None
    python: PythonBody | None = None
    flows: tuple[Flow, ...] = ()
    columns: tuple[DeclaredColumn, ...] = ()
    expectations: tuple[Expectation, ...] = ()
    comment: str | None = None
    properties: Mapping[str, str] = field(default_factory=dict)
    partitioned_by: tuple[str, ...] = ()
    cluster_by: tuple[str, ...] = ()
    key_columns: tuple[str, ...] = ()
    """The columns that its informational PRIMARY KEY, FOREIGN KEY and UNIQUE constraints list."""
    policy: RefreshPolicy = RefreshPolicy.AUTO
    trigger: DatasetTrigger | None = None
    """With the project's default applied. None is manual."""
    trigger_is_default: bool = False
    target_lag: timedelta | None = None
    max_age: timedelta | None = None
    keep_dropped_rows: bool = False
    engine: str | None = None
    """The name or URL of the Spark Connect engine that runs its query."""
    private: bool = False
    pipeline: str | None = None
    sink_is_function: bool = False
    """Whether `sink` runs the user's code, which may have done part of a batch that failed."""
    sink: Callable[[Any, SinkBatch], None] | None = None
    """Given the graph, it takes each batch of a streaming table, which then lets the rows go."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "statement", without_credentials(self.statement))

    @property
    def stored(self) -> bool:
        return self.kind is not Kind.VIEW

    @property
    def column_comments(self) -> dict[str, str]:
        """By column name. Properties hold those of columns that no column list names."""
        noted = {
            key.removeprefix(COLUMN_COMMENT): comment
            for key, comment in self.properties.items()
            if key.startswith(COLUMN_COMMENT)
        }
        return noted | {column.name: column.comment for column in self.columns if column.comment}

    @property
    def in_python(self) -> bool:
        """Whether a pipeline's Python declares it."""
        return self.statement.startswith("@") or self.origin.file.lower().endswith(".py")

    @property
    def queries(self) -> tuple[Query, ...]:
        return (self.query,) if self.query else tuple(flow.query for flow in self.flows)

    @property
    def expressions(self) -> tuple[Query, ...]:
        """The scalar SQL in the column list and in the flows' CDC clauses."""
        found: list[Query | None] = [rule.condition for rule in self.expectations]
        for column in self.columns:
            found += [column.default, column.generated]
        for cdc in (flow.cdc for flow in self.flows if flow.cdc):
            found += [cdc.sequence_by, cdc.delete_when, cdc.truncate_when]
        return tuple(expression for expression in found if expression)

    @property
    def reads(self) -> tuple[TableName, ...]:
        """The tables and plain views that the definition itself names."""
        named = {name for query in self.queries for name in query.tables.values()}
        return tuple(sorted(named.union(self.python.inputs if self.python else ())))

    @property
    def files(self) -> tuple[FileRead, ...]:
        return tuple(dict.fromkeys(read for query in self.queries for read in query.files))

    @property
    def topics(self) -> tuple[KafkaRead, ...]:
        return tuple(dict.fromkeys(read for query in self.queries for read in query.topics))
