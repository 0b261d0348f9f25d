"""The syntax tree. Two nodes are equal if they say the same, wherever they stand."""

from __future__ import annotations

import typing
from collections.abc import Iterator
from dataclasses import dataclass, field

from freshness_assets.definitions.types import DataType
from freshness_assets.problems import SourceLocation


@dataclass(frozen=True)
class Syntax:
    at: SourceLocation = field(compare=False, repr=False)

    def children(self) -> Iterator[Syntax]:
        pending = list(vars(self).values())[:0:-1]
        while pending:
            value = pending.pop()
            if isinstance(value, Syntax):
                yield value
            elif isinstance(value, tuple):
                pending += reversed(value)


class Expression(Syntax):
    """Something that has a value."""


class Relation(Syntax):
    """Something that has rows."""


@dataclass(frozen=True)
class Literal(Expression):
    value: object
    type: DataType


@dataclass(frozen=True)
class TypedLiteral(Expression):
    """`DATE '2024-01-31'` and its like."""

    text: str
    type: DataType


@dataclass(frozen=True)
class Interval(Expression):
    """Amounts with singular units, such as `("1", "day")` or `("1-2", "year to month")`."""

    parts: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Name(Expression):
    parts: tuple[str, ...]


@dataclass(frozen=True)
class Star(Expression):
    qualifier: tuple[str, ...] = ()
    excluded: tuple[Name, ...] = ()


@dataclass(frozen=True)
class Aliased(Expression):
    """Only a generator takes more than one name."""

    value: Expression
    names: tuple[str, ...]


@dataclass(frozen=True)
class Operation(Expression):
    """`+`, `and`, `like`, `in`, `between` and the rest. `and`, `or` and `||` take any number."""

    operator: str
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Cast(Expression):
    value: Expression
    type: DataType
    lenient: bool = False


@dataclass(frozen=True)
class Case(Expression):
    branches: tuple[tuple[Expression, Expression], ...]
    otherwise: Expression | None


@dataclass(frozen=True)
class Subscript(Expression):
    value: Expression
    index: Expression


@dataclass(frozen=True)
class Member(Expression):
    value: Expression
    name: str


@dataclass(frozen=True)
class PathStep:
    """A key, an index, or None for `[*]`. A key in brackets is `exact` about letter case."""

    key: str | int | None
    exact: bool = False


@dataclass(frozen=True)
class JsonPath(Expression):
    value: Expression
    steps: tuple[PathStep, ...]


@dataclass(frozen=True)
class Lambda(Expression):
    parameters: tuple[str, ...]
    body: Expression


@dataclass(frozen=True)
class Ordering(Syntax):
    value: Expression
    descending: bool
    nulls_first: bool


@dataclass(frozen=True)
class Bound(Syntax):
    """One end of a frame. Without an `offset`, preceding and following are unbounded."""

    side: typing.Literal["preceding", "current", "following"]
    offset: Expression | None = None


@dataclass(frozen=True)
class Frame(Syntax):
    unit: typing.Literal["rows", "range"]
    start: Bound
    end: Bound


@dataclass(frozen=True)
class WindowSpec(Syntax):
    base: str | None = None
    partition: tuple[Expression, ...] = ()
    order: tuple[Ordering, ...] = ()
    frame: Frame | None = None


@dataclass(frozen=True)
class Call(Expression):
    """The name's parts, and the names of arguments, are in lower case."""

    parts: tuple[str, ...]
    arguments: tuple[Expression, ...] = ()
    named: tuple[tuple[str, Expression], ...] = ()
    distinct: bool = False
    within_group: tuple[Ordering, ...] = ()
    where: Expression | None = None
    ignore_nulls: bool | None = None
    over: WindowSpec | None = None

    @property
    def name(self) -> str:
        return ".".join(self.parts)


@dataclass(frozen=True)
class Subquery(Expression):
    """`probe` is what stands before IN. `table` is the argument `TABLE(t)`."""

    query: Relation
    kind: typing.Literal["scalar", "exists", "in", "table"]
    probe: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class TableReference(Relation):
    parts: tuple[str, ...]
    streaming: bool = False
    skip_change_commits: bool = False
    span: tuple[int, int] | None = field(default=None, compare=False, repr=False)
    """Where it stands in the text of a FROM clause."""
    version: str | None = None
    """The text of an expression for the version or the moment at which it is read."""


@dataclass(frozen=True)
class TableCall(Relation):
    call: Call
    streaming: bool = False


@dataclass(frozen=True)
class InlineTable(Relation):
    rows: tuple[tuple[Expression, ...], ...]


@dataclass(frozen=True)
class Renamed(Relation):
    input: Relation
    name: str | None
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class JoinClause(Relation):
    left: Relation
    right: Relation
    kind: typing.Literal["inner", "left", "right", "full", "semi", "anti"]
    on: Expression | None = None
    using: tuple[str, ...] = ()
    natural: bool = False
    lateral: bool = False


@dataclass(frozen=True)
class LateralView(Relation):
    input: Relation | None
    call: Call
    outer: bool
    name: str | None
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Pivot(Relation):
    input: Relation
    aggregates: tuple[Expression, ...]
    columns: tuple[Expression, ...]
    values: tuple[Expression, ...]


@dataclass(frozen=True)
class Unpivot(Relation):
    """Each of `groups` is the columns that make one row, and that row's label if one was given."""

    input: Relation
    value_names: tuple[str, ...]
    label_name: str
    groups: tuple[tuple[tuple[Name, ...], str | None], ...]
    include_nulls: bool


@dataclass(frozen=True)
class GroupBy(Syntax):
    """`sets` is None for a plain list of keys. `everything` is GROUP BY ALL."""

    keys: tuple[Expression, ...] = ()
    sets: tuple[tuple[Expression, ...], ...] | None = None
    everything: bool = False


@dataclass(frozen=True)
class Select(Relation):
    items: tuple[Expression, ...]
    source: Relation | None = None
    distinct: bool = False
    where: Expression | None = None
    group: GroupBy | None = None
    having: Expression | None = None
    windows: tuple[tuple[str, WindowSpec], ...] = ()
    qualify: Expression | None = None


@dataclass(frozen=True)
class Compound(Relation):
    kind: typing.Literal["union", "intersect", "except"]
    keep_duplicates: bool
    branches: tuple[Relation, ...]


@dataclass(frozen=True)
class Ordered(Relation):
    """`layout` is what DISTRIBUTE BY names: it must exist, but one machine has no use for it."""

    input: Relation
    order: tuple[Ordering, ...] = ()
    layout: tuple[Expression, ...] = ()
    limit: Expression | None = None
    offset: Expression | None = None


@dataclass(frozen=True)
class Sample(Relation):
    """TABLESAMPLE takes a number of `rows`, or else each row with the chance `fraction`."""

    input: Relation | None
    rows: Expression | None = None
    fraction: float = 1
    seed: int | None = None


@dataclass(frozen=True)
class WatermarkClause(Relation):
    """With a `name`, the event time is a new column."""

    input: Relation
    time: Expression
    name: str | None
    delay: Expression


@dataclass(frozen=True)
class PipeStep(Relation):
    """`|> SELECT`, EXTEND, SET, DROP, WHERE or AGGREGATE, with its list as that of `select`."""

    input: Relation
    operator: str
    select: Select


@dataclass(frozen=True)
class PipeOrder(Ordered):
    """`|> ORDER BY` or `|> LIMIT`, whose input is read as in a FROM clause."""


@dataclass(frozen=True)
class Cte(Syntax):
    name: str
    columns: tuple[str, ...]
    query: Relation
    max_depth: int = 100


@dataclass(frozen=True)
class With(Relation):
    ctes: tuple[Cte, ...]
    body: Relation
    recursive: bool = False
