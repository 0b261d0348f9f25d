"""`DataFrame.write`: a query's rows into a Delta table, or into a folder of files."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.context import TEMPORARY
from freshness_assets.commands.dml.dispatch import execute_dml
from freshness_assets.commands.dml.work import DmlContext
from freshness_assets.commands.execute import Executor
from freshness_assets.commands.frame_files import write_files
from freshness_assets.commands.frame_statements import statements
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.tables.warehouse import Warehouse

_ROWS = TableName(*TEMPORARY, "written_rows")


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
    file_options: Mapping[str, str] = field(default_factory=dict)
    """For a format other than Delta, by their names in lower case."""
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
        write_files(graph.settings, executor, _ROWS.table, write)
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
