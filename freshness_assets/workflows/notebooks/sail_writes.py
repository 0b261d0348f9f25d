"""A task's writes, of either engine's frames. Ours writes the tables, and Sail other files."""

import shutil
from copy import copy
from pathlib import Path
from typing import Any
from uuid import uuid4

from pyspark.sql import functions
from pyspark.sql import types as spark
from pyspark.sql.connect import plan as plans
from pyspark.sql.connect.client import SparkConnectClient
from pyspark.sql.connect.dataframe import DataFrame

from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.dataframes.writes import path_of, save_mode
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.ddl.session import OVERWRITE_MODE
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.storage.location import Location
from freshness_assets.storage.paths import resolve
from freshness_assets.tables.warehouse import Warehouse
from freshness_assets.workflows.notebooks.engines import on_sail

_WRITES = (plans.WriteOperation, plans.WriteOperationV2)
_FILE_OPTIONS = {
    "parquet": (),
    "text": (),
    "avro": (),
    "json": (),
    "csv": ("header", "sep", "delimiter", "quote", "escape", "nullvalue"),
}
"""Those that Sail obeys, besides compression. It would pass over any other."""
_OF_TABLES = ("mergeschema", "overwriteschema", "maxrecordsperfile")
"""Spark's own files have no use for these either, or change no row by them."""
_PATTERNS = {
    "dateformat": (spark.DateType, "yyyy-MM-dd"),
    "timestampformat": (spark.TimestampType, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"),
    "timestampntzformat": (spark.TimestampNTZType, "yyyy-MM-dd'T'HH:mm:ss.SSS"),
}


def take_over_writes(task: Any) -> None:
    """The plan of a write comes to `task`'s backend, where it would have gone to Sail."""

    def execute(sail: Any, client: Any, command: Any, *more: Any, **named: Any) -> Any:
        if not isinstance(command, _WRITES):
            return sail(client, command, *more, **named)
        frames = task.frame_session
        frames.backend.write(frames, command, frames.origin())
        return None, {}, None

    def command(sail: Any, plan: Any, client: Any) -> Any:
        return sail(plan, client) if hasattr(plan, "is_staged") else plan

    on_sail(SparkConnectClient, "execute_command", execute)
    for write in _WRITES:
        on_sail(write, "command", command)


def is_of_files(plan: Any) -> bool:
    is_save = isinstance(plan, plans.WriteOperation) and not plan.table_name
    return is_save and (plan.source or "delta").lower() != "delta"


def write_files(task: Any, frame: DataFrame, plan: Any) -> None:
    """Sail writes to scratch first, so a write that fails, or reads its folder, loses nothing."""
    names, source, path = task.frame_session.names, plan.source.lower(), path_of(plan) or ""
    mode, settings = save_mode(plan.mode, task.frame_session.origin()), task.task_sql.graph.settings
    if source == "noop":
        frame.count()
        return
    if source not in _FILE_OPTIONS or not path.strip("/. "):
        raise DefinitionError(
            f"A write takes a path, and one of the formats delta, {', '.join(_FILE_OPTIONS)}."
        )
    warehouse, folder = Warehouse.of(settings), resolve(settings, path)
    warehouse.deferred_folders.require_outside(folder, path)
    warehouse.require_own(TableName.of_path(path))
    earlier = [entry.path for entry in folder.entries(recursive=True)]
    if earlier and mode == "ignore":
        return
    if earlier and mode == "error":
        raise FreshnessError(f'The path {path} exists already.\nUse mode("overwrite") or "append".')
    options = {key.lower(): value for key, value in plan.options.items() if value is not None}
    how = options.pop("partitionoverwritemode", names.write_settings.get(OVERWRITE_MODE))
    staged = _staged(task.on_sail(_with_times_as_text(frame, plan, options)), plan, options, task)
    files = [file.relative_to(staged) for file in staged.rglob("*") if file.is_file()]
    for file in files:
        (folder / file.as_posix()).write((staged / file).read_bytes())
    shutil.rmtree(staged, ignore_errors=True)
    if mode == "overwrite":
        by_partition = plan.partitioning_cols and str(how).lower() == "dynamic"
        filled = {file.parent for file in files}
        _delete(folder, [p for p in earlier if not by_partition or Path(p).parent in filled])


def _with_times_as_text(frame: DataFrame, plan: Any, options: dict[str, str]) -> DataFrame:
    """Sail has no options for the patterns, and other defaults than Spark."""
    if plan.source.lower() not in ("csv", "json"):
        return frame
    patterns = {kind: options.pop(key, usual) for key, (kind, usual) in _PATTERNS.items()}
    texts = {
        field.name: functions.date_format(quote_name(field.name), patterns[type(field.dataType)])
        for field in frame.schema
        if type(field.dataType) in patterns and field.name not in plan.partitioning_cols
    }
    return frame.withColumns(texts) if texts else frame


def _staged(frame: DataFrame, plan: Any, options: dict[str, str], task: Any) -> Path:
    source = plan.source.lower()
    options = {k: v for k, v in options.items() if k not in ("path", *_OF_TABLES)}
    if options.get("encoding", "").lower() in ("utf-8", "utf8"):
        del options["encoding"]
    known = (*_FILE_OPTIONS[source], "compression")
    layout = {"bucketBy": plan.bucket_cols, "sortBy": plan.sort_cols}
    asked = (key for key in plan.options if key.lower() in options.keys() - set(known))
    for name in (*asked, *filter(layout.get, layout)):
        raise DefinitionError(
            f"{name} is not supported in a write of {source}.\nIts options are {', '.join(known)}."
        )
    staged, client = copy(plan), frame.sparkSession.client
    staged._child, staged.options, staged.mode, staged.is_staged = frame._plan, options, None, True
    staged.path = f"{task.scratch}/{uuid4().hex}"
    client.execute_command(staged.command(client), frame._plan.observations)
    return Path(staged.path)


def _delete(folder: Location, paths: list[str]) -> None:
    """With the folders that are left empty, which would still be listed as partitions."""
    for path in paths:
        (folder / path).delete()
    for parent in sorted({p for path in paths for p in Path(path).parents[:-1]}, reverse=True):
        if not any((folder / parent.as_posix()).entries(recursive=True)):
            (folder / parent.as_posix()).delete_tree()
