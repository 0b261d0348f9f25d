"""`DataFrame.writeStream`: from the writer's options to a checkpoint, a sink and a trigger."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn
from uuid import uuid4

from pyspark.sql.connect.streaming.readwriter import DataStreamWriter

from freshness_assets.commands.frame_writes import FrameWrite
from freshness_assets.compiler import tree
from freshness_assets.compiler.scalars.intervals import MICROS, parse_amounts
from freshness_assets.dataframes.writes import table_named, with_options
from freshness_assets.definitions.datasets import Flow, SinkBatch
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.ddl.session import AUTO_MERGE
from freshness_assets.loading.python.answers import with_known_functions
from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.refresh.streams.sinks import write_once
from freshness_assets.tables.warehouse import Warehouse
from freshness_assets.workflows.notebooks.frame_session import TaskFrames
from freshness_assets.workflows.notebooks.streaming.checkpoint import Sink, StreamCheckpoint
from freshness_assets.workflows.notebooks.streaming.queries import StreamingQuery

_MODES = ("append", "update", "complete")
CHECKPOINTS = "spark.sql.streaming.checkpointLocation"
_OPTIONS = ("checkpointlocation", "path", "queryname")
_BUILT_IN = ("console", "noop", "memory")
_CONSOLE_OPTIONS = ("truncate", "numrows")

BatchFunction = Callable[[Any, int], None]


@dataclass(frozen=True)
class TableSink:
    """Writes each batch once: the table's own commit says which batch it was."""

    session: TaskFrames
    target: TableName
    write: FrameWrite

    def __call__(self, batch: SinkBatch) -> None:
        write, frame = self.write, _rows_of(batch, self.session, self.write.rows.origin)
        settings = self.session.project_spark.task_sql.graph.settings
        rows = replace(self.session.describe(frame), origin=write.rows.origin)

        def carry_out(transactions: Mapping[str, int]) -> None:
            self.session.task_backend.carry_out(
                replace(write, rows=rows, transactions=transactions)
            )

        write_once(settings, self.target, batch, carry_out)


@dataclass(frozen=True)
class BatchFunctionSink:
    """`foreachBatch`. After a failure or a kill it is given the same rows and number again."""

    session: TaskFrames
    function: BatchFunction
    origin: SourceLocation

    def __call__(self, batch: SinkBatch) -> None:
        spark = self.session.project_spark
        session = TaskFrames(spark, self.session)
        with spark.in_batch(session):
            self.function(_rows_of(batch, session, self.origin), batch.number)


class StreamWriter(DataStreamWriter):
    _session: TaskFrames

    def __init__(self, frame: Any) -> None:
        if not frame.isStreaming:
            raise DefinitionError("writeStream needs a frame that reads a stream.\nUse write.")
        super().__init__(frame._plan, frame.sparkSession)
        self._frame = frame
        self._function: BatchFunction | None = None

    def foreachBatch(self, func: BatchFunction) -> StreamWriter:
        self._function = func
        return self

    def foreach(self, f: Any) -> NoReturn:
        raise DefinitionError("foreach is not supported.\nUse foreachBatch.")

    table = DataStreamWriter.toTable

    def _start_internal(  # type: ignore[override]
        self, path: str | None = None, tableName: str | None = None, **named: Any
    ) -> StreamingQuery:
        for method in ("format", "outputMode", "partitionBy", "queryName"):
            if (value := named.pop(method, None)) is not None:
                getattr(self, method)(value)
        self.options(**named, **({"path": path} if path else {}))
        session, at, given = self._session, self._session.origin(), self._write_proto
        spark, options = session.project_spark, self._options()
        graph, mode = spark.task_sql.executor.graph, self._mode()
        query = with_known_functions(replace(session.describe(self._frame), origin=at), graph)
        target, interval = self._target(tableName, options.get("path"), at), self._interval()
        name = given.query_name or options.get("queryname")
        if given.format.lower() == "memory":
            target = self._in_memory(name, at)
        sink: Sink
        if target:
            write = FrameWrite(
                query,
                target,
                "overwrite" if mode == "complete" else "append",
                partition_columns=tuple(given.partitioning_column_names),
                location=tableName and options.get("path"),
                cluster_columns=tuple(given.clustering_column_names),
            )
            write = with_options(
                write,
                {key: value for key, value in given.options.items() if key.lower() not in _OPTIONS},
                {AUTO_MERGE: session.names.write_settings.get(AUTO_MERGE)},
            )
            sink = TableSink(session, target, write)
        else:
            sink = BatchFunctionSink(session, self._function or self._built_in(options), at)
        folder = options.get("checkpointlocation")
        if not folder and (root := session.conf.get(CHECKPOINTS, None)):
            folder = f"{root.rstrip('/')}/{name or uuid4()}"
        if target and not folder and given.format.lower() != "memory":
            raise DefinitionError(
                "A stream into a table needs a folder to keep its position in.\n"
                'Add .option("checkpointLocation", …).'
            )
        flow = Flow("", query, at, output_mode=mode)
        folder = folder or f"{spark.scratch}/{uuid4().hex}"
        checkpoint = StreamCheckpoint(graph, folder, flow, sink, is_function=target is None)
        running = StreamingQuery(name, checkpoint, interval, spark.streams)
        spark.streams.require_apart(running)
        if target:
            self._prepare(target, running, checkpoint, sink)
        spark.streams.start(running)
        return running

    def _prepare(
        self, target: TableName, query: StreamingQuery, checkpoint: StreamCheckpoint, sink: Sink
    ) -> None:
        """As in Spark, the table exists once the stream has started, for the next one to read."""
        graph = self._session.project_spark.task_sql.executor.graph
        if target in graph.datasets or target in graph.broken:
            raise DefinitionError(
                f"{target} is a dataset of the project, which only its own refresh writes.\n"
                "Write to another table, or add a flow to its definition."
            )
        warehouse = Warehouse.of(graph.settings)
        warehouse.require_own(target, may_be_deferred=True)
        if warehouse.own(target) is None:
            done = query.take_batch(waits=True)
            if warehouse.own(target) is None:
                sink(SinkBatch(checkpoint.name, 0, done.table.id, done.record.version))

    def _in_memory(self, name: str | None, at: SourceLocation) -> TableName:
        """A table in scratch, behind a temporary view of the query's name."""
        if not name or self._mode() == "update":
            raise DefinitionError(
                "The memory sink needs a queryName, and the output mode append or complete."
            )
        path = f"{self._session.project_spark.scratch}/{uuid4().hex}"
        self._session.create_view(name, tree.TableReference(at, ("delta", path)))
        return TableName.of_path(path)

    def _options(self) -> dict[str, str]:
        given, source = self._write_proto, self._write_proto.format.lower()
        if source not in ("", "delta", *_BUILT_IN):
            raise DefinitionError(
                f'The sink "{given.format}" is not supported.\n'
                "Write to a Delta table, or use foreachBatch."
            )
        # The options of a table are checked with its write. Spark gives a function none of them.
        known = (*_OPTIONS, "mergeschema", *_CONSOLE_OPTIONS * (source == "console"))
        for key in given.options if self._function or source in _BUILT_IN else ():
            if key.lower() not in known:
                raise DefinitionError(
                    f'The option "{key}" of writeStream has no effect on this sink.\nRemove it.'
                )
        return {key.lower(): value for key, value in given.options.items()}

    def _mode(self) -> Any:
        mode = self._write_proto.output_mode.strip().lower() or "append"
        if mode not in _MODES:
            raise DefinitionError(f'"{mode}" is not an output mode.\nUse {", ".join(_MODES)}.')
        return mode

    def _target(self, table: str | None, path: str | None, at: SourceLocation) -> TableName | None:
        is_elsewhere = self._function or self._write_proto.format.lower() in _BUILT_IN
        if bool(table or path) == bool(is_elsewhere):
            raise DefinitionError(
                "A stream has exactly one sink.\nGive it a table, a path or foreachBatch."
            )
        if is_elsewhere:
            return None
        if self._mode() == "update":
            raise DefinitionError(
                "A Delta table takes the output modes append and complete.\n"
                "For update, merge each batch in foreachBatch."
            )
        return table_named(table, self._session, at) if table else TableName.of_path(str(path))

    def _interval(self) -> float | None:
        given = self._write_proto
        match given.WhichOneof("trigger"):
            case "available_now" | "once":
                return None
            case None:
                return 0
            case "processing_time_interval":
                amounts = parse_amounts(given.processing_time_interval)
                if all(amount >= 0 and unit in MICROS for amount, unit in amounts):
                    return float(sum(amount * MICROS[unit] for amount, unit in amounts)) / 1e6
        raise DefinitionError(
            "This trigger is not supported.\n"
            'Use availableNow, once, or a processingTime such as "10 seconds".'
        )

    def _built_in(self, options: dict[str, str]) -> BatchFunction:
        def show(rows: Any, number: int) -> None:
            print(f"Batch: {number}")
            rows.show(int(options.get("numrows", 20)), options.get("truncate", "") != "false")

        return show if self._write_proto.format.lower() == "console" else lambda *_: None


def _rows_of(batch: SinkBatch, session: TaskFrames, at: SourceLocation) -> Any:
    return session.frame(tree.TableReference(at, ("delta", str(batch.table.path))))
