"""A Spark session on Sail that reads the project's tables, and writes them through our commits.

Sail runs the DataFrame API. SQL that names the project's tables runs as `freshness sql` does.
"""

import atexit
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn
from uuid import uuid4

from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.refresh.remote.spark_connect import connect
from freshness_assets.storage.paths import resolve
from freshness_assets.tables.delta.log import LOG_FOLDER
from freshness_assets.tables.warehouse import Warehouse
from freshness_assets.workflows.notebooks.streams import StreamRefusal
from freshness_assets.workflows.sql import TaskSql

if TYPE_CHECKING:
    import pyarrow as pa

_ORIGIN = SourceLocation("spark.sql")
_ROWS_SENT_INLINE = 10_000
_HARMLESS_OPTIONS = ("overwriteschema", "mergeschema")
_QUERY = re.compile(r"\s*(SELECT|VALUES|\()", re.IGNORECASE)


class ProjectSpark:
    def __init__(self, settings: Settings, sql: TaskSql, streams: StreamRefusal) -> None:
        self.session = _start(settings.time_zone)
        self._settings = settings
        self._sql = sql
        self._views: dict[str, Any] = {}
        self._scratch = tempfile.mkdtemp(prefix="freshness-spark-")
        atexit.register(shutil.rmtree, self._scratch, ignore_errors=True)
        self._take_over(streams)

    def frame(self, rows: "pa.Table | None") -> Any:
        import pyarrow.parquet

        if rows is None:
            return self.session.range(0).select()
        if rows.num_rows <= _ROWS_SENT_INLINE:
            return self.session.createDataFrame(rows)
        pyarrow.parquet.write_table(rows, path := f"{self._scratch}/{uuid4().hex}.parquet")
        return self.session.read.parquet(path)

    def share_views(self, text: str) -> None:
        """Let our SQL see the frames that it names as temporary views."""
        for name in self._views_in(text):
            self._run(
                f"CREATE OR REPLACE TEMP VIEW {_quoted(name)} AS {self._select(self._views[name])}"
            )

    def _take_over(self, streams: StreamRefusal) -> None:
        from pyspark.sql.connect.catalog import Catalog
        from pyspark.sql.connect.dataframe import DataFrame
        from pyspark.sql.connect.readwriter import DataFrameReader, DataFrameWriter

        session: Any = type(self.session)
        session.readStream = property(lambda _: streams.reader())
        _wrap(session, "sql", self._query)
        _wrap(DataFrameReader, "table", self._table)
        _wrap(DataFrameReader, "load", self._at_path)
        _wrap(DataFrameWriter, "save", self._at_path)
        _wrap(DataFrameWriter, "saveAsTable", self._save_as_table)
        _wrap(DataFrameWriter, "insertInto", self._insert_into)
        _wrap(DataFrame, "writeTo", _refuse_write_to)
        _wrap(DataFrame, "createTempView", self._note_view)
        _wrap(DataFrame, "createOrReplaceTempView", self._note_view)
        _wrap(Catalog, "tableExists", self._table_exists)
        _wrap(Catalog, "setCurrentCatalog", lambda _, __, name: self._run(f"USE CATALOG {name}"))
        _wrap(Catalog, "setCurrentDatabase", lambda _, __, name: self._run(f"USE SCHEMA {name}"))

    def _query(self, sail: Any, session: Any, text: str, args: Any = None, **frames: Any) -> Any:
        from pyspark.errors import PySparkException

        if frames or isinstance(args, list):
            return sail(session, text, args, **frames)
        if _QUERY.match(text) and self._views_in(text):
            # Sail knows none of the project's tables, so it fails unless it can do it all.
            with suppress(PySparkException):
                frame = sail(session, text, args)
                if frame.schema:
                    return frame
        self._sql.executor.parameters.update(args or {})
        self.share_views(text)
        return self.frame(self._run(text))

    def _table(self, sail: Any, reader: Any, tableName: str) -> Any:
        if tableName.lower() in self._views:
            return sail(reader, tableName)
        snapshot = Warehouse.of(self._settings).latest(self._resolve(tableName))
        if snapshot and snapshot.location.local and (snapshot.location.local / LOG_FOLDER).is_dir():
            return reader.format("delta").load(snapshot.location.url)
        return self.frame(self._run(f"SELECT * FROM {_quoted(tableName)}"))

    def _table_exists(self, _: Any, __: Any, tableName: str, dbName: str | None = None) -> bool:
        name = self._resolve(f"{dbName}.{tableName}" if dbName else tableName)
        view = self._sql.graph.datasets.get(name)
        stored = Warehouse.of(self._settings).latest(name) is not None
        return stored or tableName.lower() in self._views or bool(view and not view.stored)

    def _at_path(self, sail: Any, owner: Any, path: Any = None, *more: Any, **named: Any) -> Any:
        if isinstance(path, str):
            path = resolve(self._settings, path).url
        elif path is not None:
            path = [resolve(self._settings, one).url for one in path]
        return sail(owner, path, *more, **named)

    def _save_as_table(
        self,
        _: Any,
        writer: Any,
        name: str,
        format: str | None = None,
        mode: str | None = None,
        partitionBy: Any = None,
        **options: Any,
    ) -> None:
        writer = writer.mode(mode).options(**options)
        plan = _plain_write(writer.partitionBy(partitionBy) if partitionBy else writer)
        if (format or plan.source or "delta").lower() != "delta":
            raise FreshnessError('The project\'s tables are Delta.\nUse format("delta").')
        table, select = _quoted(name), self._select(_frame_of(writer))
        exists = self._table_exists(None, None, name)
        columns = ", ".join(map(_quoted, plan.partitioning_cols))
        layout = f"PARTITIONED BY ({columns})" if columns else ""
        if exists and plan.mode == "append":
            self._run(f"INSERT INTO {table} BY NAME {select}")
        elif not (exists and plan.mode == "ignore"):
            verb = "CREATE OR REPLACE" if plan.mode == "overwrite" else "CREATE"
            self._run(f"{verb} TABLE {table} {layout} AS {select}")

    def _insert_into(self, _: Any, writer: Any, tableName: str, overwrite: Any = None) -> None:
        replacing = _plain_write(writer).mode == "overwrite" if overwrite is None else overwrite
        verb = "OVERWRITE" if replacing else "INTO"
        self._run(f"INSERT {verb} {_quoted(tableName)} {self._select(_frame_of(writer))}")

    def _note_view(self, sail: Any, frame: Any, name: str) -> None:
        sail(frame, name)
        self._views[name.lower()] = frame

    def _views_in(self, text: str) -> list[str]:
        return [name for name in self._views if re.search(rf"(?i)\b{re.escape(name)}\b", text)]

    def _select(self, frame: Any) -> str:
        """A query of the frame's rows, which Sail writes out as Parquet."""
        import pyarrow.parquet

        frame.write.parquet(folder := f"{self._scratch}/{uuid4().hex}")
        if not os.path.isdir(folder):
            os.mkdir(folder)
            pyarrow.parquet.write_table(frame.limit(0).toArrow(), f"{folder}/empty.parquet")
        return f"SELECT * FROM parquet.`{folder}`"

    def _resolve(self, name: str) -> TableName:
        parts = tuple(part.strip("`").lower() for part in name.split("."))
        return self._sql.executor.session.name(parts, _ORIGIN)

    def _run(self, text: str) -> "pa.Table | None":
        return self._sql.run(text, _ORIGIN)


@cache
def _start(time_zone: str) -> Any:
    os.environ.setdefault("RUST_LOG", "error")
    from pysail.spark import SparkConnectServer

    server = SparkConnectServer("127.0.0.1", 0)
    server.start()
    atexit.register(server.stop)
    host, port = server.listening_address or ("", 0)
    os.environ["SPARK_REMOTE"] = f"sc://{host}:{port}"
    session = connect(os.environ["SPARK_REMOTE"], time_zone)
    session._set_default_and_active_session(session)  # For a notebook's own getOrCreate().
    return session


def _wrap(owner: type, name: str, replacement: Callable[..., Any]) -> None:
    """The replacement is given the library's own method first."""
    own = getattr(getattr(owner, name), "sail", getattr(owner, name))

    def method(*arguments: Any, **named: Any) -> Any:
        return replacement(own, *arguments, **named)

    vars(method)["sail"] = own
    setattr(owner, name, method)


def _frame_of(writer: Any) -> Any:
    from pyspark.sql.connect.dataframe import DataFrame

    return DataFrame(writer._df, writer._spark)


def _plain_write(writer: Any) -> Any:
    for option in writer._write.options:
        if option.lower() not in _HARMLESS_OPTIONS:
            raise FreshnessError(
                f'The write option "{option}" is not supported.\n'
                "Make the frame a temporary view, and use MERGE or INSERT in spark.sql."
            )
    return writer._write


def _refuse_write_to(*_: Any) -> NoReturn:
    raise FreshnessError("writeTo is not supported.\nUse write.saveAsTable.")


def _quoted(name: str) -> str:
    return ".".join(quote_name(part.strip("`")) for part in name.split("."))
