"""Runs Databricks SQL straight over TPC-H's Parquet files, with no Delta table in between."""

from pathlib import Path

import duckdb

from benchmarks.tpch import TABLES
from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.parser import parse_type
from freshness_assets.compiler.plan import Node
from freshness_assets.compiler.references import describe_query
from freshness_assets.compiler.render import render
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.types import Field, Schema
from freshness_assets.duck.python_functions import prepare
from freshness_assets.duck.text import Sql, identifier, literal, sql
from freshness_assets.problems import SourceLocation


class ParquetTables:
    """As much of a catalog as the 22 queries need. Each table is also a view in `connection`."""

    time_zone = "UTC"

    def __init__(self, folder: Path) -> None:
        self.connection = duckdb.connect()
        prepare(self.connection)
        self._schemas = {}
        for table in TABLES:
            name, path = identifier(table), literal(str(folder / f"{table}.parquet"))
            self.connection.execute(sql("CREATE VIEW {} AS FROM read_parquet({})", name, path))
            columns = self.connection.execute(sql("DESCRIBE {}", name)).fetchall()
            self._schemas[table] = tuple(Field(row[0], parse_type(row[1])) for row in columns)

    def schema(self, source: TableName, origin: SourceLocation) -> Schema:
        return self._schemas[source.table]

    def view(self, name: TableName) -> None:
        return None

    def plan(self, text: str) -> Node:
        query = describe_query(
            text,
            SourceLocation("queries.sql"),
            lambda parts, _: TableName.resolve(parts, "main", "default"),
            lambda *_: None,
        )
        return analyze(query, self)

    def select(self, node: Node) -> Sql:
        return render(node, lambda scan: sql("FROM {}", identifier(scan.source.table)))

    def rows(self, node: Node) -> list[tuple]:
        return self.connection.execute(self.select(node)).fetchall()
