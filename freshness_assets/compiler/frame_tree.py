"""The syntax that only DataFrames have: steps that depend on their input's columns, and UDFs."""

from __future__ import annotations

import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from freshness_assets.compiler.tree import (
    Call,
    Expression,
    Literal,
    Name,
    Ordering,
    Relation,
    Star,
    Syntax,
    TableReference,
)
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.types import DataType, Schema
from freshness_assets.libraries import pyarrow

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.environment import Catalog

T = TypeVar("T")


class FrameRelation(Relation):
    """Rows that `resolution.dataframes` plans."""


class FrameExpression(Expression):
    """A value that `resolution.dataframes` binds."""


class Step(Syntax):
    """One method of a DataFrame."""


@dataclass(frozen=True)
class Chain(FrameRelation):
    """A source and the methods called on it. It is flat, since loops make chains of hundreds."""

    source: Relation
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Deferred(FrameRelation):
    """A frame whose function asks for columns or rows, and so runs again when it is planned."""

    digest: str
    """Of the function's code."""
    reads: tuple[Relation, ...] = field(compare=False, repr=False)
    """What it was seen to read when it was loaded."""
    build: Callable[[Catalog, Query], Relation] = field(compare=False, repr=False)


@dataclass(frozen=True)
class VersionedTable(TableReference):
    """A stream with the option `readChangeFeed` or `startingVersion`."""

    change_feed: bool = False
    start: int | typing.Literal["latest"] | None = None


@dataclass(frozen=True)
class FrameName(Name):
    """`df["a"]`: the column as it was where the chain has `Mark(frame)`."""

    frame: int = 0


@dataclass(frozen=True)
class FrameStar(Star):
    """`df["*"]`."""

    frame: int = 0


@dataclass(frozen=True)
class MatchingColumns(Expression):
    """`colRegex`."""

    pattern: str


@dataclass(frozen=True)
class SortedCall(Call):
    """An aggregate over a sorted frame, whose order it takes as `within_group`."""


@dataclass(frozen=True)
class Spelt(Expression):
    """An item of a select list whose name comes from `spelling`, which is never computed."""

    value: Expression
    spelling: Expression


@dataclass(frozen=True)
class InnerAlias(Expression):
    """In a spelling, an alias inside an expression. It only shows in the column's name."""

    value: Expression
    name: str


@dataclass(frozen=True)
class UpdatedStruct(FrameExpression):
    """`withField`, or without a `replacement`, `dropFields`."""

    value: Expression
    path: tuple[str, ...]
    replacement: Expression | None


@dataclass(frozen=True)
class Udf:
    """`run` takes a struct of arguments for each row, and gives structs of `value` and `error`."""

    name: str
    returns: DataType
    deterministic: bool
    digest: str
    run: Callable[[pyarrow.Array], pyarrow.Array] = field(compare=False, repr=False)


@dataclass(frozen=True)
class UdfCall(FrameExpression):
    function: Udf
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Mark(Step):
    """The place of a frame whose columns are named later. `names` is None if all are."""

    frame: int
    names: tuple[str, ...] | None = None


@dataclass(frozen=True)
class SelectStep(Step):
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class WithColumnsStep(Step):
    columns: tuple[tuple[str, Expression], ...]


@dataclass(frozen=True)
class DropStep(Step):
    names: tuple[str, ...]
    columns: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class RenameStep(Step):
    """The pairs apply one after another."""

    pairs: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class NamesStep(Step):
    """`toDF`."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class SchemaStep(Step):
    """`to`."""

    schema: Schema


@dataclass(frozen=True)
class AliasStep(Step):
    name: str


@dataclass(frozen=True)
class FilterStep(Step):
    condition: Expression


@dataclass(frozen=True)
class SortStep(Step):
    order: tuple[Ordering, ...]


@dataclass(frozen=True)
class LimitStep(Step):
    limit: int | None = None
    offset: int = 0


@dataclass(frozen=True)
class DeduplicateStep(Step):
    """Without `keys`, every column is one."""

    keys: tuple[str, ...] | None


@dataclass(frozen=True)
class DeduplicateWithinWatermarkStep(DeduplicateStep):
    """A key is forgotten once the watermark has passed its first row by the delay."""


@dataclass(frozen=True)
class WatermarkStep(Step):
    time: Name
    delay: Expression


@dataclass(frozen=True)
class AggregateStep(Step):
    """`sets` hold positions in `keys`. `unshown` aggregates are for a later filter or sort."""

    keys: tuple[Expression, ...]
    values: tuple[Expression, ...]
    sets: tuple[tuple[int, ...], ...] | None = None
    unshown: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class PivotStep(Step):
    keys: tuple[Expression, ...]
    values: tuple[Expression, ...]
    column: Expression
    labels: tuple[Expression, ...]


@dataclass(frozen=True)
class UnpivotStep(Step):
    keys: tuple[Expression, ...]
    values: tuple[Expression, ...] | None
    label_name: str
    value_name: str


@dataclass(frozen=True)
class JoinStep(Step):
    right: Chain
    kind: typing.Literal["inner", "left", "right", "full", "semi", "anti"]
    on: Expression | None = None
    using: tuple[str, ...] = ()
    lateral: bool = False


@dataclass(frozen=True)
class SetStep(Step):
    right: Chain
    kind: typing.Literal["union", "intersect", "except"]
    keep_duplicates: bool
    by_name: bool = False
    allow_missing: bool = False


@dataclass(frozen=True)
class FillStep(Step):
    """One value for the `columns` of its kind, or with `by_name` a value for each column."""

    columns: tuple[Name, ...]
    values: tuple[Expression, ...]
    by_name: bool


@dataclass(frozen=True)
class DropNullsStep(Step):
    """Keeps the rows with `least` values in `columns`, or by default with all."""

    columns: tuple[Name, ...]
    least: int | None


@dataclass(frozen=True)
class ReplaceStep(Step):
    columns: tuple[Name, ...]
    pairs: tuple[tuple[Expression, Expression], ...]


def rewritten(value: T, change: Callable[[Any], Syntax | None]) -> T:
    """The tree with what `change` gives for a node in its place. For None it looks inside."""
    found: Any = value
    if isinstance(value, tuple):
        found = tuple(rewritten(member, change) for member in value)
    elif isinstance(value, Syntax):
        found = change(value) or with_children_rewritten(value, change)
    return found


def with_children_rewritten(node: T, change: Callable[[Any], Syntax | None]) -> T:
    members = {k: v for k, v in vars(node).items() if isinstance(v, tuple | Syntax)}
    changes = {name: rewritten(member, change) for name, member in members.items()}
    return replace(typing.cast(Any, node), **changes) if changes else node


def with_columns(root: T, columns: Mapping[str, Expression]) -> T:
    """The tree with each of `columns` in place of the string that stands for it."""
    return rewritten(root, lambda n: columns.get(str(n.value)) if isinstance(n, Literal) else None)
