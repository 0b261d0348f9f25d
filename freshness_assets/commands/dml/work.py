"""One attempt at a statement: the tables it pinned, its queries, and its commit."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.results import Result
from freshness_assets.compiler import tree
from freshness_assets.compiler.analysis import analyze, analyze_expression
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.plan import Column, Node, Scalar, Scan
from freshness_assets.compiler.references import TableResolver, describe_expression
from freshness_assets.compiler.render import render
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, Query, SqlFunction
from freshness_assets.definitions.types import Schema
from freshness_assets.duck.text import Sql, identifier, sql
from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.refresh.copy_history import keeping_in_step
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.errors import CommitConflict
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.upkeep import writable
from freshness_assets.tables.warehouse import Warehouse


@dataclass(frozen=True)
class DmlContext:
    """`open_catalog` gives a catalog that has pinned nothing yet."""

    graph: Graph
    resolve_table: TableResolver
    describe_query: Callable[[str, SourceLocation], Query]
    open_catalog: Callable[[], QueryCatalog]
    transactions: Mapping[str, int] = field(default_factory=dict)
    """The versions of applications that the statement's commit records."""
    commit_info: Mapping[str, str] = field(default_factory=dict)
    session_settings: Mapping[str, object] = field(default_factory=dict)
    """What SET has set, among it Spark's settings."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The script's, each as a constant in Databricks SQL."""

    def setting(self, key: str) -> str:
        found = (v for name, v in self.session_settings.items() if name.lower() == key.lower())
        return str(next(found, "")).strip("'\"").lower()


@dataclass(frozen=True)
class Outcome:
    """`counts` are named as Databricks names them, such as `num_affected_rows`."""

    message: str
    counts: Mapping[str, int] = field(default_factory=dict)
    preview: Result | None = None
    """Rows to show in place of the counts."""


class StatementAttempt:
    """Also the analyzer's catalog: the project's own, plus the relations given to `offer`."""

    def __init__(self, context: DmlContext, origin: SourceLocation, ctes: str = "") -> None:
        self.context = context
        self.origin = origin
        self.ctes = ctes
        self.catalog = context.open_catalog()
        self.connection = self.catalog.connection
        self.time_zone = self.catalog.time_zone
        self.warehouse = Warehouse.of(context.graph.settings)
        self._offered: dict[object, tuple[Schema, Callable[[Sequence[str]], Sql]]] = {}
        self._kept: list[Sql] = []
        self.new_schema: Schema | None = None
        self.new_field_metadata: dict[str, dict[str, Any]] = {}
        """With `new_schema`, what the statement's commit changes besides the rows."""

    def table_name(self, cursor: Cursor) -> TableName:
        at = cursor.origin
        return self.name_of(tree.TableReference(at, cursor.dotted_name("a table's name")))

    def name_of(self, table: tree.TableReference) -> TableName:
        if table.version:
            raise DefinitionError("Only a table's latest version can be changed.", table.at)
        parts = table.parts
        if len(parts) == 2 and parts[0].lower() == "delta" and "/" in parts[1]:
            return TableName.of_path(parts[1])
        return self.context.resolve_table(tuple(part.lower() for part in parts), table.at)

    def require_source(self, name: TableName, streaming_too: bool = False) -> None:
        """A streaming table is a history, so its rows, and only they, may be changed by hand."""
        graph = self.context.graph
        dataset = graph.datasets.get(name)
        if dataset and streaming_too and dataset.kind is Kind.STREAMING_TABLE:
            return
        if definition := dataset or graph.broken.get(name):
            kind = dataset.kind.replace("_", " ") if dataset else "dataset"
            raise DefinitionError(
                f"{name} is a {kind}, defined at {definition.origin}.\n"
                "Change its definition or its sources instead."
            )

    def require_managed(self, name: TableName) -> None:
        """Raise unless the table's folder is the warehouse's to move or delete."""
        self.require_source(name)
        if name.path or str(name) in self.context.graph.settings.tables:
            raise DefinitionError(
                f"{name} is kept outside the warehouse, so its files are not ours to move or "
                "delete.\nDo that yourself, or take it out of `tables` in freshness.yml."
            )

    def target(self, name: TableName, streaming_too: bool = False) -> DeltaSnapshot:
        self.require_source(name, streaming_too)
        self.warehouse.require_own(name)
        return writable(self.catalog.snapshot(name, self.origin))

    def offer(self, label: str, schema: Schema, rows: Sql) -> str:
        """Make a DuckDB query readable from Databricks SQL, under the name that is returned."""
        name = TableName("__freshness", "statement", label)
        self._offered[name] = schema, lambda _: rows
        return str(name)

    def offer_files(self, schema: Schema, rows: Callable[[Sequence[str]], Sql]) -> str:
        """Like `offer`, for files, whose `_metadata` is hidden. `rows` selects by name."""
        self._offered[FileRead("offered")] = schema, rows
        return "read_files('offered')"

    def plan(self, text: str, origin: SourceLocation | None = None) -> Node:
        query = self.context.describe_query(self.ctes + text, origin or self.origin)
        if query.streams:
            raise DefinitionError("Only a streaming table can read a STREAM.\nLeave the word out.")
        return analyze(query, self)

    def select(self, node: Node) -> Sql:
        rows = render(node, self._rows)
        return sql("FROM ({}) LIMIT 0", rows) if self.context.graph.settings.sealed else rows

    def value(self, text: str, columns: Sequence[Column] = ()) -> Scalar:
        """An expression of the statement's own, which may use the script's variables."""
        query = replace(self._described(text), variable=self.context.variables.get)
        return analyze_expression(query, columns, self)

    def expression(self, text: str, columns: Sequence[Column] = ()) -> Scalar:
        """One that is stored with a table, and so may use nothing of the script."""
        return analyze_expression(self._described(text), columns, self)

    def _described(self, text: str) -> Query:
        return describe_expression(text, self.origin, self.context.resolve_table, lambda *_: None)

    def keep(self, query: Sql) -> Sql:
        """Run the query once, and name the temporary table that holds its rows."""
        name = identifier(f"kept_{uuid.uuid4().hex}")
        self.connection.execute(sql("CREATE TEMP TABLE {} AS {}", name, query))
        self._kept.append(name)
        return name

    def count(self, relation: Sql) -> int:
        rows = self.connection.execute(sql("SELECT count(*) FROM {}", relation)).fetchall()
        return int(rows[0][0])

    def commit(self, name: TableName, base: Snapshot | None, transaction: Transaction) -> Snapshot:
        versions = {**transaction.transactions, **self.context.transactions}
        written = sum(file.row_count or 0 for file in transaction.added)
        metrics = {"numOutputRows": str(written), "numFiles": str(len(transaction.added))}
        info: dict[str, Any] = {"operationMetrics": metrics} if transaction.added else {}
        info = {**info, **transaction.info, **self.context.commit_info}
        transaction = replace(transaction, transactions=versions, info=info)
        noted = dict(transaction.field_metadata)
        for column, added in self.new_field_metadata.items():
            noted[column] = {**noted.get(column, {}), **added}
        schema = transaction.schema or self.new_schema
        transaction = replace(transaction, schema=schema, field_metadata=noted)
        try:
            return self.warehouse.commit(name, base, keeping_in_step(base, transaction))
        except (CommitConflict, DefinitionError):
            for path in transaction.written:
                (self.warehouse.location(name) / path).delete()
            raise

    def release(self) -> None:
        for name in self._kept:
            self.connection.execute(sql("DROP TABLE {}", name))

    def schema(self, source: TableName | FileRead, origin: SourceLocation) -> Schema:
        offered = self._offered.get(source)
        return offered[0] if offered else self.catalog.schema(source, origin)

    def view(self, name: TableName) -> Dataset | None:
        return self.catalog.view(name)

    def function(self, name: TableName) -> SqlFunction:
        return self.catalog.function(name)

    def event_log(self, of: TableName | str, origin: SourceLocation) -> TableName:
        return self.catalog.event_log(of, origin)

    def history(self, name: TableName, points: Sequence[Scalar], as_changes: bool) -> TableName:
        return self.catalog.history(name, points, as_changes)

    def _rows(self, node: Scan) -> Sql:
        offered = self._offered.get(node.source)
        names = [column.name for column in node.columns]
        return offered[1](names) if offered else self.catalog.rows(node)
