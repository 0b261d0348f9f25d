"""A typed query plan: relational operators over scalars that are already DuckDB SQL.

Every column has an id that is unique in its plan, and scalars name columns by id alone. So a
scalar's SQL is valid over any relation that has those columns: the input, an older version of
it, or its changes. The same query over the same schemas always gets the same ids.
"""

from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Literal

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.types import (
    BIGINT,
    STRING,
    TIMESTAMP,
    ArrayType,
    DataType,
    Field,
    Schema,
    StructType,
)
from freshness_assets.duck.text import Sql


class Volatility(Flag):
    """What, other than its input rows, a value depends on."""

    NONE = 0
    DATE = auto()
    """Today's date in the project's time zone."""
    TIME = auto()
    """The instant of the refresh."""
    RANDOM = auto()
    ROW_ORDER = auto()
    """The order in which rows happen to arrive: `first`, `collect_list`, ties in `row_number`."""
    ROUNDING = auto()
    """The order in which floating-point values are added up."""


@dataclass(frozen=True)
class Column:
    id: Sql
    """A bare identifier such as `c12`."""
    name: str
    type: DataType
    width: int | None = field(default=None, compare=False)
    """The n of a table's CHAR(n), for as long as the column is only passed on."""

    def __hash__(self) -> int:
        return hash(self.id)


@dataclass(frozen=True)
class Constant:
    value: object


@dataclass(frozen=True)
class Scalar:
    """An expression whose SQL needs no further parentheses and has exactly the type `type`."""

    sql: Sql
    type: DataType
    reads: frozenset[Column] = frozenset()
    volatility: Volatility = Volatility.NONE
    column: Column | None = None
    """Set if it is nothing but a reference to that column."""
    constant: Constant | None = None
    """Set if its value is known while planning."""
    equality: "tuple[Scalar, Scalar] | None" = None
    """Set if it is `a = b` or `a <=> b`, with both sides already of one type."""
    numbering: Sql | None = None
    """Set if it is `row_number() OVER (…)`: that call without its cast."""

    @property
    def width(self) -> int | None:
        return self.column.width if self.column else None


@dataclass(frozen=True)
class Aggregation:
    """One aggregate call. `value` is the whole call; the rest lets it be kept as partial states."""

    value: Scalar
    function: str
    """Spark's name for it, in lower case."""
    arguments: tuple[Scalar, ...]
    distinct: bool = False
    where: Scalar | None = None


@dataclass(frozen=True)
class SortKey:
    value: Scalar
    descending: bool = False
    nulls_first: bool = True


@dataclass(frozen=True, eq=False)
class Node:
    """An operator. Nodes compare by identity; `columns` is the output, in order."""

    columns: tuple[Column, ...]

    @property
    def inputs(self) -> "tuple[Node, ...]":
        found: list[Node] = []
        for value in vars(self).values():
            members = value if isinstance(value, tuple) else (value,)
            found += [member for member in members if isinstance(member, Node)]
        return tuple(found)


@dataclass(frozen=True, eq=False)
class Scan(Node):
    """The columns of a source that the query uses, by their names there."""

    source: TableName | FileRead
    streaming: bool = False
    skip_change_commits: bool = False


FEED_COLUMNS = (
    Field("_change_type", STRING),
    Field("_commit_version", BIGINT),
    Field("_commit_timestamp", TIMESTAMP),
)


@dataclass(frozen=True, eq=False)
class VersionedScan(Scan):
    """A stream that starts at a version, or reads the change feed and so has `FEED_COLUMNS`."""

    change_feed: bool = False
    start: int | Literal["latest"] | None = None


@dataclass(frozen=True, eq=False)
class Values(Node):
    """Rows that depend on no source: `VALUES`, `range()`, or a query without FROM."""

    select: Sql
    volatility: Volatility = Volatility.NONE


@dataclass(frozen=True, eq=False)
class Projection(Node):
    input: Node
    values: tuple[Scalar, ...]


@dataclass(frozen=True, eq=False)
class Filter(Node):
    input: Node
    conditions: tuple[Scalar, ...]


@dataclass(frozen=True, eq=False)
class Generate(Node):
    """A row for each element of the array of structs `rows`, whose fields are the added columns."""

    input: Node
    rows: Scalar
    outer: bool = False


def row_fields(rows: Scalar) -> Schema:
    """The fields of the structs in an array."""
    assert isinstance(rows.type, ArrayType) and isinstance(rows.type.element, StructType)
    return rows.type.element.fields


@dataclass(frozen=True, eq=False)
class Join(Node):
    """A cross join is an inner one without conditions. WHERE's equalities are moved in here."""

    left: Node
    right: Node
    kind: Literal["inner", "left", "full", "semi", "anti"]
    conditions: tuple[Scalar, ...]


@dataclass(frozen=True, eq=False)
class Apply(Node):
    """A subquery, evaluated for each input row. Scalars inside it may read the input's columns.

    It adds one column, or for a lateral join the subquery's own.
    """

    input: Node
    subquery: Node
    kind: Literal["scalar", "exists", "in", "lateral", "lateral_outer"]
    probe: tuple[Scalar, ...] = ()
    """For `in`, the values that are compared with the subquery's columns."""


@dataclass(frozen=True, eq=False)
class Aggregate(Node):
    """Outputs the keys, then the aggregations. DISTINCT is one without aggregations.

    With `grouping_sets` (of positions in `keys`), the last column is Spark's `grouping_id()`.
    """

    input: Node
    keys: tuple[Scalar, ...]
    aggregations: tuple[Aggregation, ...]
    grouping_sets: tuple[tuple[int, ...], ...] | None = None


@dataclass(frozen=True, eq=False)
class Window(Node):
    """Adds a column for each of `functions`, whole `… OVER (…)` calls that share `partition`."""

    input: Node
    partition: tuple[Scalar, ...]
    functions: tuple[Scalar, ...]
    first_only: bool = False
    """Its one function numbers the rows, and only those numbered 1 are given."""


@dataclass(frozen=True, eq=False)
class FirstSeen(Window):
    """The numbering behind `dropDuplicates`. On a stream, a key's first row stays first."""

    time: Scalar | None = None
    """The event time, if the rows have a watermark."""
    within: int | None = None
    """For `dropDuplicatesWithinWatermark`, how many microseconds a key is kept past `time`."""


@dataclass(frozen=True, eq=False)
class UnionAll(Node):
    """Branches match `columns` by position and have their types."""

    branches: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class SetOperation(Node):
    left: Node
    right: Node
    kind: Literal["intersect", "except"]
    keep_duplicates: bool = False


@dataclass(frozen=True, eq=False)
class Sort(Node):
    """ORDER BY, LIMIT and OFFSET. Without the last two it matters only at a plan's root."""

    input: Node
    keys: tuple[SortKey, ...] = field(default=())
    limit: int | None = None
    offset: int = 0


@dataclass(frozen=True, eq=False)
class Recursion(Node):
    """A recursive CTE: `anchor`, then `step` over the last rows made, until it makes none."""

    anchor: Node
    step: Node
    name: Sql
    max_depth: int


@dataclass(frozen=True, eq=False)
class WorkingTable(Node):
    """In the `step` of the recursion `name`, the last rows made. `of` is that node's columns."""

    name: Sql
    of: tuple[Column, ...]


@dataclass(frozen=True, eq=False)
class Shared(Projection):
    """One of several reads of a CTE that is costly, or could differ, if computed again.

    Those with one `name` are computed once, as long as their inputs are alike but for their ids.
    """

    name: Sql


@dataclass(frozen=True, eq=False)
class Watermark(Projection):
    """Passes a stream's rows on, and makes `time` their event time. `delay` is in microseconds."""

    time: Column
    delay: int


@dataclass(frozen=True, eq=False)
class TimeWindow(Projection):
    """Passes rows on, and says that `window` is a span of their event time."""

    window: Column
    made: frozenset[Column]
    """The columns that were added to compute it."""
    row_end: Scalar | None = None
    """For sessions, when that of one row alone would end."""
    session_keys: tuple[Scalar, ...] = ()


def reference(column: Column) -> Scalar:
    return Scalar(column.id, column.type, frozenset({column}), column=column)


def extend(node: Node, values: dict[Column, Scalar]) -> Projection:
    passed = map(reference, node.columns)
    return Projection((*node.columns, *values), node, (*passed, *values.values()))
