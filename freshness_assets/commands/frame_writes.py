"""`DataFrame.write`: a query's rows into a Delta table, or into a folder of files."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from uuid import uuid4

import pyarrow.parquet

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.context import TEMPORARY
from freshness_assets.commands.dml.dispatch import execute_dml
from freshness_assets.commands.dml.work import DmlContext
from freshness_assets.commands.execute import Executor
from freshness_assets.commands.frame_statements import statements
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.storage.paths import resolve
from freshness_assets.tables.warehouse import Warehouse

_ROWS = TableName(*TEMPORARY, "written_rows")
_LINES = {"json": "to_json(struct(*))", "csv": "to_csv(struct(*))"}


@dataclass(frozen=True)
class FrameWrite:
    """`mode` is append, overwrite, ignore or error. Without a table, `target` is a folder."""

    rows: Query
    target: TableName | str
    mode: str = "append"
    format: str = "delta"
    partition_columns: tuple[str, ...] = ()
    by_position: bool = False
    merge_schema: bool = False
    overwrite_schema: bool = False
    keeps_properties: bool = True
    """Whether a table whose schema is overwritten keeps its properties."""
    replace_where: str = ""
    needs_table: bool = False
    location: str | None = None
    """Where the writer expects a named table to be kept."""
    cluster_columns: tuple[str, ...] = ()
    properties: Mapping[str, str] = field(default_factory=dict)
    """For a table that the write creates or replaces."""
    commit_info: Mapping[str, str] = field(default_factory=dict)
    header: bool = False
    transactions: Mapping[str, int] = field(default_factory=dict)
    """A table that already has these versions is not written again."""
    session_settings: Mapping[str, object] = field(default_factory=dict)


class _AlreadyWritten(Exception):
    pass


def temporary_views(views: Mapping[str, Query]) -> dict[TableName, Dataset]:
    named = {TableName(*TEMPORARY, name): query for name, query in views.items()}
    return {name: Dataset(name, Kind.VIEW, q.origin, query=q) for name, q in named.items()}


def executor_with_views(graph: Graph, views: Mapping[str, Query]) -> Executor:
    executor = Executor(graph)
    executor.session.views.update(temporary_views(views))
    return executor


def write_frame(graph: Graph, write: FrameWrite) -> None:
    executor = executor_with_views(graph, {_ROWS.table: write.rows})
    if isinstance(write.target, str):
        _write_file(graph, executor, write.target, write)
        return
    session, name = executor.session, write.target
    graph = replace(graph, datasets={**graph.datasets, **session.views})

    def open_catalog() -> QueryCatalog:
        """The version that is checked is the one that the statement commits onto."""
        catalog = QueryCatalog(graph)
        if write.transactions and Warehouse.of(graph.settings).own(name):
            has = catalog.snapshot(name).transactions
            if all(
                has.get(app, version - 1) >= version for app, version in write.transactions.items()
            ):
                raise _AlreadyWritten
        return catalog

    context = DmlContext(
        graph, session.name, session.query, open_catalog, session_settings=write.session_settings
    )
    *preparations, statement = statements(context, name, write, _ROWS.table)
    last = replace(context, transactions=write.transactions, commit_info=write.commit_info)
    try:
        for text in preparations:
            execute_dml(text, write.rows.origin, context)
        execute_dml(statement, write.rows.origin, last)
    except _AlreadyWritten:
        pass


def _write_file(graph: Graph, executor: Executor, path: str, write: FrameWrite) -> None:
    """The rows become one new file of the folder."""
    if write.format not in ("parquet", *_LINES) or write.partition_columns or write.transactions:
        raise DefinitionError(
            "Files are written as Parquet, JSON or CSV, without partitionBy or txnVersion.\n"
            'Use format("delta").'
        )
    folder = resolve(graph.settings, path)
    Warehouse.of(graph.settings).deferred_folders.require_outside(folder, path)
    if write.mode != "append" and any(folder.entries(recursive=True)):
        if write.mode == "ignore":
            return
        raise FreshnessError(f'{path} already has files, which are never replaced.\nUse "append".')
    content = io.BytesIO()
    if write.format == "parquet":
        rows = executor.run(f"SELECT * FROM {_ROWS.table}").rows
        pyarrow.parquet.write_table(rows, content)
    else:
        lines = (
            executor.run(f"SELECT {_LINES[write.format]} FROM {_ROWS.table}").rows[0].to_pylist()
        )
        if write.header:
            names = executor.run(f"SELECT * FROM {_ROWS.table} LIMIT 0").schema
            lines.insert(0, ",".join('"{}"'.format(c.name.replace('"', '""')) for c in names))
        content.write("".join(f"{line}\n" for line in lines).encode())
    (folder / f"part-{uuid4().hex}.{write.format}").create(content.getvalue())
