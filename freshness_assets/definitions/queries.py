"""Databricks SQL as the project's files hold it, with the names in it resolved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.types import DataType
from freshness_assets.problems import SourceLocation

if TYPE_CHECKING:
    from freshness_assets.compiler.tree import Syntax


@dataclass(frozen=True)
class FileRead:
    """One call of `read_files` or `cloud_files`, or a reference such as csv.`path`.

    Option names are in lower case without a `cloudFiles.` prefix, and sorted.
    """

    path: str
    options: tuple[tuple[str, str], ...] = ()
    origin: SourceLocation | None = field(default=None, compare=False)


@dataclass(frozen=True, repr=False)
class KafkaRead(FileRead):
    """One call of `read_kafka`. `path` only names its topics; its options may hold credentials."""

    def __repr__(self) -> str:
        return self.path


@dataclass(frozen=True)
class Query:
    """A query or a scalar expression, with its parameters filled in. `origin` is its first line."""

    text: str
    origin: SourceLocation
    fingerprint: str
    """Its syntax tree as text, without differences of letter case that mean nothing."""
    tables: Mapping[tuple[str, ...], TableName] = field(default_factory=dict)
    """What each table reference means. Keys are its parts as written, in lower case."""
    files: tuple[FileRead, ...] = ()
    streams: frozenset[TableName | FileRead] = frozenset()
    """Those of `tables` and `files` that are read with STREAM."""
    functions: Mapping[tuple[str, ...], TableName] = field(default_factory=dict)
    """The calls of the project's own functions, keyed like `tables`."""
    syntax: "Syntax | None" = field(default=None, compare=False, repr=False)
    """The tree of a query that Python made. Its `text` is then only for display."""
    variable: Callable[[str], str | None] | None = field(default=None, compare=False, repr=False)
    """In a script, gives the value that a session variable has now, as a constant of SQL."""
    topics: tuple[KafkaRead, ...] = ()


@dataclass(frozen=True)
class Parameter:
    name: str
    type: DataType
    default: Query | None = None


@dataclass(frozen=True)
class SqlFunction:
    """`CREATE FUNCTION … RETURN body`. A table function's `returns` is a struct of its columns."""

    name: TableName
    parameters: tuple[Parameter, ...]
    returns: DataType | None
    body: Query
    origin: SourceLocation
    returns_table: bool = False
