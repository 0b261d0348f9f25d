"""Runs pieces of DataFrame code as the views of one pipeline, and gives what each comes to."""

import ast
import datetime
import json
import textwrap
from decimal import Decimal
from pathlib import Path

import pyarrow

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.execute import execute
from freshness_assets.commands.queries import run_query
from freshness_assets.definitions.names import TableName
from freshness_assets.loading import load_graph
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import FreshnessError, SourceLocation

BUNDLE = "resources: {pipelines: {p: {libraries: [{file: {path: cases.py}}]}}}\n"
PRELUDE = """\
from pyspark import pipelines as dp
from pyspark.sql import Window, functions as F, types as T
orders, customers, events = map(spark.table, ("orders", "customers", "events"))
"""


class Frames:
    """The value of each piece of code is that of its last line."""

    def __init__(self, root: Path, cases: dict[str, str]):
        execute(load_graph(root), (Path(__file__).parent / "tables.sql").read_text())
        (root / "databricks.yml").write_text(BUNDLE)
        (root / "cases.py").write_text(PRELUDE + "".join(map(_view, cases, cases.values())))
        self.graph = load_graph(root)
        assert not self.graph.stray_errors and self.graph.datasets, self.graph.problems[:3]

    def result(self, name):
        name = TableName("main", "default", name)
        if problem := self.graph.broken.get(name):
            raise FreshnessError(problem.message, problem.origin)
        return table_of(self.graph, self.graph.datasets[name].query)


def cases(file):
    return list(map(json.loads, (Path(__file__).parent / file).read_text().splitlines()))


def table_of(graph, query):
    """Columns as [name, type], and rows as JSON values in a fixed order."""
    if isinstance(query, str):
        query = SqlSession.start(graph.settings).query(query, SourceLocation("query.sql"))
    result = run_query(query, QueryCatalog(graph))
    columns = [[field.name, str(field.type)] for field in result.schema]
    cells = [[_plain(v, c.type) for v in c.to_pylist()] for c in result.rows.columns]
    return columns, in_order(map(list, zip(*cells, strict=True)))


def in_order(rows):
    return sorted(rows, key=repr)


def _view(name, code):
    *lines, last = ast.parse(code).body
    body = "\n".join(map(ast.unparse, [*lines, ast.Return(last.value)]))
    return f"\n@dp.temporary_view\ndef {name}():\n{textwrap.indent(body, '    ')}\n"


def _plain(value, arrow_type):
    match value:
        case list() if pyarrow.types.is_map(arrow_type):
            return {str(key): _plain(item, arrow_type.item_type) for key, item in value}
        case list():
            return [_plain(item, arrow_type.value_type) for item in value]
        case dict():
            return {key: _plain(item, arrow_type.field(key).type) for key, item in value.items()}
        case datetime.datetime():
            return value.replace(tzinfo=None).isoformat()
        case Decimal() | datetime.date():
            return str(value)
    return value
