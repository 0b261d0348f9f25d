"""`DataFrame.write`: a query's rows into a Delta table, or into a folder of files."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from uuid import uuid4

import pyarrow.parquet

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.context import TEMPORARY
from freshness_assets.commands.dml.dispatch import execute_dml
from freshness_assets.commands.dml.work import DmlContext
from freshness_assets.commands.execute import Executor
from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.compiler.plan import Column
from freshness_assets.definitions import types as t
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.loading.ddl.session import AUTO_MERGE, OVERWRITE_MODE
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.storage.paths import resolve
from freshness_assets.tables.snapshot import Snapshot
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
    *preparations, statement = _statements(context, name, write)
    try:
        for text in preparations:
            execute_dml(text, write.rows.origin, context)
        execute_dml(statement, write.rows.origin, replace(context, transactions=write.transactions))
    except _AlreadyWritten:
        pass


def _statements(context: DmlContext, name: TableName, write: FrameWrite) -> list[str]:
    table = f"delta.{quote_name(name.path)}" if name.path else ".".join(map(quote_name, name.parts))
    select = f"SELECT * FROM {_ROWS.table}"
    into = f"INSERT {'OVERWRITE' if write.mode == 'overwrite' else 'INTO'} {table}"
    if write.by_position:
        return [f"{into} {select}"]
    existing = Warehouse.of(context.graph.settings).own(name)
    given = analyze(write.rows, QueryCatalog(context.graph)).columns
    stays = existing is not None and write.mode == "append"
    if existing and write.mode == "overwrite":
        stays = context.setting(OVERWRITE_MODE) == "dynamic" or _is_alike(existing, given, write)
    if existing is None or not stays:
        columns = ", ".join(map(quote_name, write.partition_columns))
        layout = f"PARTITIONED BY ({columns})" if columns else ""
        verbs = {"overwrite": "CREATE OR REPLACE TABLE", "ignore": "CREATE TABLE IF NOT EXISTS"}
        return [f"{verbs.get(write.mode, 'CREATE TABLE')} {table} {layout} AS {select}"]
    if not _is_partitioned_as(existing, write):
        raise DefinitionError(
            f"{name} is not partitioned by {', '.join(write.partition_columns)}.\n"
            "Remove partitionBy, or create the table again with those partitions.",
            write.rows.origin,
        )
    insert = f"{into} BY NAME {select}"
    if not write.merge_schema and context.setting(AUTO_MERGE) != "true":
        return [insert]
    present = {column.name.lower(): column.type for column in existing.schema}
    nested = (c for c in given if isinstance(c.type, t.StructType | t.ArrayType | t.MapType))
    if write.mode == "append" and any(
        present.get(c.name.lower(), c.type) != c.type for c in nested
    ):
        # Only a MERGE adds fields at any depth.
        source = f"USING {_ROWS.table} ON FALSE WHEN NOT MATCHED THEN INSERT *"
        return [f"MERGE WITH SCHEMA EVOLUTION INTO {table} {source}"]
    new = ", ".join(
        f"{quote_name(c.name)} {c.type}" for c in given if c.name.lower() not in present
    )
    return [f"ALTER TABLE {table} ADD COLUMNS ({new})", insert] if new else [insert]


def _is_alike(table: Snapshot, given: Sequence[Column], write: FrameWrite) -> bool:
    """Whether an overwrite changes only rows, so that the table keeps its properties and layout."""
    types = {column.name.lower(): column.type for column in table.schema}
    return _is_partitioned_as(table, write) and types == {c.name.lower(): c.type for c in given}


def _is_partitioned_as(table: Snapshot, write: FrameWrite) -> bool:
    """A write that names no partitions takes the table's."""
    named = [name.lower() for name in write.partition_columns]
    return not named or named == [name.lower() for name in table.partition_columns]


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
