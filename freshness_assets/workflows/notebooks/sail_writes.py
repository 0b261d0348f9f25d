"""`write` of a frame of Sail's. The project's engine writes the tables, and Sail the paths."""

from typing import Any, NoReturn

from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.readwriter import DataFrameWriter

from freshness_assets.commands.frame_writes import FrameWrite, write_frame
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.storage.paths import resolve
from freshness_assets.tables.warehouse import Warehouse
from freshness_assets.workflows.notebooks.engines import on_sail
from freshness_assets.workflows.notebooks.sail_views import written
from freshness_assets.workflows.sql import TaskSql

_ORIGIN = SourceLocation("spark.sql")
_KNOWN_OPTIONS = ("overwriteschema", "mergeschema")


class SailWrites:
    def __init__(self, sql: TaskSql, scratch: str) -> None:
        self._sql, self._settings, self._scratch = sql, sql.graph.settings, scratch

    def take_over(self) -> None:
        on_sail(DataFrameWriter, "save", self._save)
        on_sail(DataFrameWriter, "saveAsTable", self._save_as_table)
        on_sail(DataFrameWriter, "insertInto", self._insert_into)
        on_sail(DataFrame, "writeTo", _refuse_write_to)

    def _save(self, sail: Any, writer: Any, path: Any = None, *more: Any, **named: Any) -> Any:
        options = {key.lower(): value for key, value in writer._write.options.items()}
        if path := path or options.get("path"):
            warehouse, folder = Warehouse.of(self._settings), resolve(self._settings, str(path))
            warehouse.deferred_folders.require_outside(folder, str(path))
            warehouse.require_own(TableName.of_path(str(path)))
            path = folder.url
        writer._write.source = writer._write.source or "delta"
        return sail(writer, path, *more, **named)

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
        names = self._sql.executor.session
        options = {key.lower(): str(value).lower() for key, value in plan.options.items()}
        write = FrameWrite(
            names.query(self._select(_frame_of(writer)), _ORIGIN),
            names.name(tuple(part.strip("`").lower() for part in name.split(".")), _ORIGIN),
            (plan.mode or "error").lower(),
            partition_columns=tuple(plan.partitioning_cols),
            merge_schema=options.get("mergeschema") == "true",
            session_settings=names.write_settings,
        )
        with self._sql.turn:
            write_frame(self._sql.executor.graph, write)

    def _insert_into(self, _: Any, writer: Any, tableName: str, overwrite: Any = None) -> None:
        replacing = _plain_write(writer).mode == "overwrite" if overwrite is None else overwrite
        verb = "OVERWRITE" if replacing else "INTO"
        self._sql.run(
            f"INSERT {verb} {quoted(tableName)} {self._select(_frame_of(writer))}", _ORIGIN
        )

    def _select(self, frame: Any) -> str:
        return f"SELECT * FROM parquet.`{written(frame, self._scratch)}`"


def _frame_of(writer: Any) -> Any:
    return DataFrame(writer._df, writer._spark)


def _plain_write(writer: Any) -> Any:
    for option in writer._write.options:
        if option.lower() not in _KNOWN_OPTIONS:
            raise FreshnessError(
                f'The write option "{option}" is not supported.\n'
                "Make the frame a temporary view, and use MERGE or INSERT in spark.sql."
            )
    return writer._write


def _refuse_write_to(*_: Any) -> NoReturn:
    raise FreshnessError("writeTo is not supported.\nUse write.saveAsTable.")


def quoted(name: str) -> str:
    """A table's dotted name, as SQL."""
    return ".".join(quote_name(part.strip("`")) for part in name.split("."))
