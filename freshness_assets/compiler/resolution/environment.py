"""What a part of a query can see besides its own FROM clause."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Protocol

from freshness_assets.compiler.plan import Column, Node, Scalar
from freshness_assets.compiler.scalars.collations import as_column
from freshness_assets.compiler.scalars.registry import FunctionContext
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, Query, SqlFunction
from freshness_assets.definitions.types import DataType, Schema
from freshness_assets.duck.text import Sql, sql
from freshness_assets.problems import DefinitionError, SourceLocation

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder

MAX_COLUMNS = 200_000


class Catalog(Protocol):
    """The project, as far as analysis needs it. An error without an origin is given one."""

    @property
    def time_zone(self) -> str: ...

    def schema(self, source: TableName | FileRead, origin: SourceLocation) -> Schema:
        """The schema of files ends with the struct `_metadata`."""

    def view(self, name: TableName) -> Dataset | None:
        """The plain view of that name, if it is one."""

    def function(self, name: TableName) -> SqlFunction: ...

    def event_log(self, of: TableName | str, origin: SourceLocation) -> TableName:
        """The table to scan for `event_log(TABLE(name))` or `event_log('pipeline')`."""

    def history(self, name: TableName, points: Sequence[Scalar], as_changes: bool) -> TableName:
        """The table to scan for `name` at a version or a moment, or for its changes from one."""


@dataclass(frozen=True)
class Environment:
    catalog: Catalog
    context: FunctionContext
    query: Query
    """The query, view or function whose text is being read."""
    numbers: Iterator[int]
    ctes: Mapping[str, Callable[[], Node]] = field(default_factory=dict)
    """Each call plans the CTE afresh, with ids of its own."""
    outer: Binder | None = None
    """Where the enclosing query holds this one, or the function whose body this is."""
    inside: tuple[TableName, ...] = ()
    """The views and functions that are being expanded."""

    @classmethod
    def of(cls, query: Query, catalog: Catalog) -> Environment:
        return cls(catalog, FunctionContext(catalog.time_zone), query, count())

    @property
    def is_strict(self) -> bool:
        """Whether to refuse what has an answer but Spark refuses. A stream may hold rows by it."""
        return not self.query.streams

    def entering(self, name: TableName, body: Query, at: SourceLocation) -> Environment:
        """For the body of a view or function, which sees nothing of its caller."""
        if name in self.inside:
            raise DefinitionError(f"{name} is defined in terms of itself.", at)
        inside = (*self.inside, name)
        return Environment(self.catalog, self.context, body, self.numbers, inside=inside)

    def column(self, name: str, data_type: DataType, width: int | None = None) -> Column:
        return Column(self.new_id(), name, as_column(data_type), width)

    def new_id(self) -> Sql:
        number = next(self.numbers)
        if number > MAX_COLUMNS:
            raise DefinitionError(
                f"With its views and CTEs written out, this query has over {MAX_COLUMNS} columns."
                "\nStore a part that is read many times as a materialized view.",
                self.query.origin,
            )
        return sql("c{}", number)


def located(error: DefinitionError, at: SourceLocation) -> DefinitionError:
    return error if error.problem.origin else type(error)(error.problem.message, at)
