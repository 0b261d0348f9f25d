"""A task's `spark`: a session on Sail that reads and writes the project's tables.

`spark.sql`, streams and `DeltaTable` always run on the project's engine. See `engines`.
"""

import atexit
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import cache, cached_property, partial
from typing import Any, cast
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet
from pyspark.sql import Column
from pyspark.sql.connect.conf import RuntimeConf
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.readwriter import DataFrameReader
from pyspark.sql.connect.session import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from freshness_assets.commands.frame_writes import temporary_views
from freshness_assets.commands.results import Result
from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.compiler.parsing.tokens import is_code, name_value, scan
from freshness_assets.dataframes.expressions import name_parts
from freshness_assets.dataframes.reads import lower_read
from freshness_assets.dataframes.sql_text import QUERY_STARTS
from freshness_assets.definitions import types as t
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.ddl.session import AUTO_MERGE, OVERWRITE_MODE
from freshness_assets.loading.python.answers import with_known_functions
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.refresh.remote.spark_connect import connect
from freshness_assets.storage.paths import resolve
from freshness_assets.tables.delta.log import LOG_FOLDER
from freshness_assets.tables.warehouse import Warehouse
from freshness_assets.workflows.notebooks.engines import SailRead, on_sail, route_frames
from freshness_assets.workflows.notebooks.frame_session import TaskFrames
from freshness_assets.workflows.notebooks.sail_views import SailViews
from freshness_assets.workflows.notebooks.sail_writes import take_over_writes
from freshness_assets.workflows.notebooks.spark_errors import as_spark_raises
from freshness_assets.workflows.notebooks.stored_frames import stored, take_over_storage
from freshness_assets.workflows.notebooks.streaming.queries import TaskStreams
from freshness_assets.workflows.notebooks.streaming.writer import CHECKPOINTS, StreamWriter
from freshness_assets.workflows.notebooks.table_reads import history_query
from freshness_assets.workflows.sql import TaskSql

_ORIGIN = SourceLocation("spark.sql")
_ROWS_SENT_INLINE = 10_000
_SAYS_STREAM = re.compile(r"\b(FROM|JOIN)\s+STREAM\b\s*(\(|read_)", re.IGNORECASE)
_WITHOUT_SAIL = ("readStream", "streams", "frame_session", "catalog")
_READ_ON_SAIL = ("delta", "parquet")
_SHARED_SETTINGS = (OVERWRITE_MODE, AUTO_MERGE, CHECKPOINTS.lower(), "spark.sql.session.timezone")
_VERSION_SUFFIX = re.compile(r"(.*?)(@v?\d+)?\Z", re.DOTALL | re.IGNORECASE)


class ProjectSpark:
    """Sail starts when it is first needed."""

    def __init__(self, sql: TaskSql) -> None:
        self.task_sql, self._settings = sql, sql.graph.settings
        self.streams = TaskStreams()
        self.scratch = tempfile.mkdtemp(prefix="freshness-spark-")
        atexit.register(shutil.rmtree, self.scratch, ignore_errors=True)
        self.sail_views = SailViews(sql, self.scratch)
        self._frames = ContextVar("frames", default=TaskFrames(self))  # noqa: B039 (one to a task)
        route_frames(self._frames.get)
        take_over_storage(self)
        frames, sessions = cast(Any, DataFrame), cast(Any, SparkSession)
        frames.writeStream = property(StreamWriter)
        sessions.active = staticmethod(lambda: self.session)

    @cached_property
    def session(self) -> Any:
        session = _start(self._settings.time_zone)
        self._take_over(session)
        return session

    @property
    def frame_session(self) -> TaskFrames:
        return self._frames.get()

    def on_sail(self, frame: Any) -> Any:
        """The frame's rows, for what only Sail can do."""
        is_ours = isinstance(frame.sparkSession, TaskFrames)
        return stored(self, frame, self.session) if is_ours else frame

    def attribute(self, name: str) -> Any:
        """What `spark.<name>` is."""
        return getattr(self._frames.get() if name in _WITHOUT_SAIL else self.session, name)

    @contextmanager
    def in_batch(self, frames: TaskFrames) -> Iterator[None]:
        """In this thread, `spark` also sees the temporary views of a batch."""
        earlier = self._frames.set(frames)
        try:
            yield
        finally:
            self._frames.reset(earlier)

    def frame(self, rows: pa.Table | None) -> Any:
        if rows is None:
            return self.session.range(0).select()
        rows = _with_durations(rows)
        if rows.num_rows <= _ROWS_SENT_INLINE:
            # PySpark would infer no columns without rows, and take TIMESTAMP_NTZ for TIMESTAMP.
            return self.session.createDataFrame(rows, from_arrow_schema(rows.schema, True))
        pyarrow.parquet.write_table(rows, path := f"{self.scratch}/{uuid4().hex}.parquet")
        return self.session.read.parquet(path)

    def share_views(self, text: str) -> None:
        """Let our SQL see the frames that it names as temporary views."""
        self.share_sail_views(text)
        views, graph = self._frames.get().described_views(text, _ORIGIN), self.task_sql.graph
        known = {name: with_known_functions(query, graph) for name, query in views.items()}
        with self.task_sql.turn:
            self.task_sql.executor.session.views.update(temporary_views(known))

    def share_sail_views(self, text: str) -> None:
        self.sail_views.share(text, set(self._frames.get().views))

    def _take_over(self, sail: Any) -> None:
        session = type(sail)
        for name in _WITHOUT_SAIL:
            setattr(session, name, property(partial(self._attribute_of, name)))
        on_sail(type(sail.client), "register_udf", self._register)
        on_sail(DataFrameReader, "_df", self._read)
        on_sail(session, "sql", self._query)
        on_sail(DataFrameReader, "table", self._table)
        on_sail(DataFrameReader, "load", self._load)
        take_over_writes(self)
        on_sail(RuntimeConf, "set", self._set)
        on_sail(RuntimeConf, "get", self._get)
        on_sail(RuntimeConf, "unset", self._unset)
        on_sail(DataFrame, "createTempView", self._note_view)
        on_sail(DataFrame, "createOrReplaceTempView", self._note_view)
        on_sail(DataFrame, "createGlobalTempView", self._note_global_view)
        on_sail(DataFrame, "createOrReplaceGlobalTempView", self._note_global_view)

    def _attribute_of(self, name: str, _: Any) -> Any:
        return self.attribute(name)

    def _query(self, _: Any, __: Any, sqlQuery: str, args: Any = None, **formats: Any) -> Any:
        """Its rows become a frame of Sail's, unless it reads a stream or a batch."""
        text, frames = sqlQuery, self._frames.get()
        words = {name_value(token).lower() for token in scan(text) if is_code(token)}
        is_query = Cursor(text, _ORIGIN).at(*QUERY_STARTS)
        ours = any(getattr(given, "sparkSession", None) is frames for given in formats.values())
        if ours or any(map(self._is_stream, words)) or (is_query and _SAYS_STREAM.search(text)):
            return frames.sql(text, args, **formats)
        values = args.values() if isinstance(args, Mapping) else ()
        has_columns = any(isinstance(value, Column) for value in values)
        if formats or has_columns or isinstance(args, list) or words & frames.functions.keys():
            frame = frames.sql(text, args, **formats)
            if is_query and not _sail_holds(frames.backend.schema(frames.describe(frame))):
                return frame
            rows = frame.toArrow() if is_query else None
        else:
            with self.task_sql.turn:
                self.share_sail_views(text)
                with self.task_sql.binding(args or {}):
                    result = self._run(text)
            if is_query and not _sail_holds(result.schema):
                return frames.sql(text, args)
            rows = result.rows if result.schema else None
        if not is_query:
            return self.frame(rows)
        return self._as_read(
            self.frame(rows), lambda: frames.lower(frames.sql(text, args, **formats)._plan)
        )

    def _is_stream(self, name: str) -> bool:
        """Whether it names a temporary view of a stream or of a batch."""
        executor = self.task_sql.executor
        view = next((v for v in executor.session.views.values() if v.name.table == name), None)
        within = (view, *executor.graph.inputs(view.name).views) if view else ()
        streams = any(query.streams for each in within for query in each.queries)
        return streams or name in ("global_temp", *self._frames.get().views)

    def _as_read(self, frame: Any, lower: Callable[[], tree.Relation]) -> Any:
        return DataFrame(SailRead(frame._plan, lower), self.session)

    def _read(self, sail: Any, reader: Any, plan: Any) -> Any:
        frames = self._frames.get()
        at = frames.origin()
        if (getattr(plan, "_format", None) or "delta").lower() not in _READ_ON_SAIL:
            return frames.frame(lower_read(plan, frames, at))
        return self._as_read(sail(reader, plan), lambda: lower_read(plan, frames, at))

    def _register(self, sail: Any, client: Any, *function: Any, **named: Any) -> Any:
        self._frames.get().client.register_udf(*function, **named)
        return sail(client, *function, **named)

    def _table(self, sail: Any, reader: Any, tableName: str) -> Any:
        if self._is_stream(tableName.lower()):
            return self._frames.get().table(tableName)
        if self.sail_views.get(tableName) is not None:
            return sail(reader, tableName)
        name, version = next(_VERSION_SUFFIX.finditer(tableName)).groups("")
        table = _quoted(name) + version
        if (query := history_query(table, reader._options)) or version:
            return self.session.sql(query or f"SELECT * FROM {table}")
        snapshot = Warehouse.of(self._settings).latest(self._resolve(tableName))
        if snapshot and not _sail_holds(snapshot.schema):
            return self._frames.get().table(tableName)
        if snapshot and snapshot.location.local and (snapshot.location.local / LOG_FOLDER).is_dir():
            return reader.format("delta").load(snapshot.location.url)
        return self.session.sql(f"SELECT * FROM {_quoted(tableName)}")

    def _load(
        self,
        sail: Any,
        reader: Any,
        path: Any = None,
        format: str | None = None,
        schema: Any = None,
        **options: Any,
    ) -> Any:
        given = reader.options(**options)._options
        for key in [key for key in given if key.lower() == "path"]:
            path = path or given[key]
            del given[key]
        format = format or reader._format or "delta"
        is_delta = isinstance(path, str) and format.lower() == "delta"
        if is_delta and (query := history_query(f"delta.{quote_name(path)}", given)):
            return self.session.sql(query)
        table = is_delta and Warehouse.of(self._settings).latest(TableName.of_path(path))
        if is_delta and not table:
            with as_spark_raises():
                raise FreshnessError(f"The path {path} holds no Delta table.")
        if table and not _sail_holds(table.schema):
            return self._frames.get().read.load(path)
        return self._at_path(sail, reader, path, format, schema)

    def _at_path(self, sail: Any, owner: Any, path: Any = None, *more: Any, **named: Any) -> Any:
        if isinstance(path, str):
            path = resolve(self._settings, path).url
        elif path is not None:
            path = [resolve(self._settings, one).url for one in path]
        return sail(owner, path, *more, **named)

    def _set(self, sail: Any, conf: Any, key: str, value: Any) -> None:
        """The project's engine has to know parameters, and the settings that change a result."""
        if key.lower() in _SHARED_SETTINGS or not key.startswith("spark."):
            self._frames.get().conf.set(key, value)
        sail(conf, key, value)

    def _get(self, sail: Any, conf: Any, key: str, *default: Any, **named: Any) -> Any:
        given = self.task_sql.executor.session.parameters
        return str(given[key]) if key in given else sail(conf, key, *default, **named)

    def _unset(self, sail: Any, conf: Any, key: str) -> None:
        sail(conf, key)
        self._frames.get().conf.unset(key)

    def _note_view(self, sail: Any, frame: Any, name: str) -> None:
        sail(frame, name)
        self.sail_views.add(name, frame)
        self._frames.get().views.pop(name.lower(), None)

    def _note_global_view(self, _: Any, frame: Any, name: str) -> None:
        frames = self._frames.get()
        frames.create_view(f"global_temp.{name}", frames.lower(frame._plan))

    def _resolve(self, name: str) -> TableName:
        parts = tuple(part.lower() for part in name_parts(name, _ORIGIN))
        return self.task_sql.executor.session.name(parts, _ORIGIN)

    def _run(self, text: str) -> Result:
        with as_spark_raises():
            return self.task_sql.result(text, _ORIGIN)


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


def _sail_holds(schema: t.Schema) -> bool:
    """It would take a VARIANT for text, a VOID for a number, and a collation for none."""
    kinds = (kind for column in schema for kind in t.nested_types(column.type))
    return not any(k in (t.VARIANT, t.VOID) or isinstance(k, t.CollatedString) for k in kinds)


def _quoted(name: str) -> str:
    """A table's dotted name, as SQL."""
    return ".".join(map(quote_name, name_parts(name, _ORIGIN)))


def _with_durations(rows: pa.Table) -> pa.Table:
    """PySpark takes an interval only as a length of time."""
    for position, column in enumerate(rows.schema):
        if column.type == pa.month_day_nano_interval():
            values = rows[position].to_pylist()
            if any(value and value.months for value in values):
                raise FreshnessError(
                    f'The column "{column.name}" is an interval of months, which spark.sql cannot '
                    "give.\nCast it to INT or STRING in the query."
                )
            lengths = [v and timedelta(v.days, microseconds=v.nanoseconds // 1000) for v in values]
            rows = rows.set_column(position, column.name, pa.array(lengths, pa.duration("us")))
    return rows
