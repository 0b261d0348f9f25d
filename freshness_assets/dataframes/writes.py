"""`DataFrame.write` and `writeTo` as what `commands.frame_writes` carries out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pyspark.sql.connect import plan as client
from pyspark.sql.connect.expressions import ColumnReference

from freshness_assets.commands.frame_writes import FrameWrite
from freshness_assets.dataframes.expressions import name_parts
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.loading.ddl.session import OVERWRITE_MODE
from freshness_assets.problems import DefinitionError, SourceLocation

if TYPE_CHECKING:
    from freshness_assets.dataframes.session import FrameSession

_MODES = {"errorifexists": "error", "default": "error"}
_MODES_OF_WRITE_TO = {"create": "error", "append": "append"}
_FILE_LAYOUT = ("optimizewrite", "autocompact", "maxrecordsperfile", "compression")
"""Options that change no row of a table. Its files are sized and compressed our way."""
_USE_SQL = "Make the frame a temporary view, and use MERGE or INSERT in spark.sql."


def lower_write(plan: Any, session: FrameSession, at: SourceLocation) -> FrameWrite:
    from freshness_assets.dataframes.session import reads_stream

    if isinstance(plan, client.WriteStreamOperation):
        raise DefinitionError("writeStream is not supported here.\nUse write.saveAsTable.", at)
    if reads_stream(relation := session.lower(plan._child)):
        raise DefinitionError(
            "write needs all the rows, which a stream never has.\nUse writeStream.", at
        )
    rows = replace(session.describe(relation), origin=at)
    lower = _of_write if isinstance(plan, client.WriteOperation) else _of_write_to
    write = replace(
        lower(plan, rows, session),
        location=plan.table_name and _path_of(plan),
        merge_schema=getattr(plan, "with_schema_evolution", False),
    )
    return with_options(write, plan.options, session.names.write_settings)


def _save_mode(given: str | None, at: SourceLocation) -> str:
    mode = (given or "error").lower()
    if (mode := _MODES.get(mode, mode)) not in ("append", "overwrite", "ignore", "error"):
        raise DefinitionError(
            f'"{given}" is not a mode.\nUse append, overwrite, ignore or error.', at
        )
    return mode


def with_options(
    write: FrameWrite, given: Mapping[str, str | None], settings: Mapping[str, object]
) -> FrameWrite:
    """`settings` are the session's. An option that would not be obeyed is refused."""
    at, overwrites = write.rows.origin, write.mode == "overwrite"
    options = {key.lower(): str(value) for key, value in given.items() if value is not None}
    options.pop("path", None)

    def is_on(key: str) -> bool:
        if (value := options.pop(key.lower(), "false").lower()) not in ("true", "false"):
            raise DefinitionError(f'{key} is true or false, not "{value}".', at)
        return value == "true"

    app, version = options.pop("txnappid", None), options.pop("txnversion", "")
    if bool(app) != version.isdecimal():
        raise DefinitionError("txnAppId and txnVersion, a whole number, go together.", at)
    if not options.get("replacewhere", "given").strip():
        raise DefinitionError("replaceWhere is blank.\nGive a condition, or remove it.", at)
    condition, partitions = options.pop("replacewhere", ""), "partitionoverwritemode"
    if condition and (not overwrites or options.get(partitions, "").lower() == "dynamic"):
        raise DefinitionError(
            'replaceWhere needs the mode "overwrite", and no partitionOverwriteMode.', at
        )
    if (how := options.pop(partitions, "").lower()) not in ("", "static", "dynamic"):
        raise DefinitionError(f'partitionOverwriteMode is static or dynamic, not "{how}".', at)
    properties = {k: str(v) for k, v in given.items() if k.lower().startswith("delta.")}
    note = options.pop("usermetadata", None)
    write = replace(
        write,
        merge_schema=is_on("mergeSchema") or write.merge_schema,
        overwrite_schema=(is_on("overwriteSchema") and overwrites) or write.overwrite_schema,
        replace_where=condition,
        properties={**properties, **write.properties},
        commit_info={} if note is None else {"userMetadata": note},
        transactions={app: int(version)} if app else {},
        session_settings={
            **settings,
            **({OVERWRITE_MODE: how} if how else {}),
            **write.session_settings,
        },
    )
    if write.format != "delta":
        options.pop("maxrecordsperfile", None)
        return replace(write, file_options=options)
    allowed = {*_FILE_LAYOUT, *map(str.lower, properties)}
    for key in (key for key in given if key.lower() in options.keys() - allowed):
        raise DefinitionError(f'The write option "{key}" is not supported.\n{_USE_SQL}', at)
    return write


def _of_write(plan: Any, rows: Query, session: FrameSession) -> FrameWrite:
    at, source, path = rows.origin, (plan.source or "delta").lower(), _path_of(plan)
    target: TableName | str
    if plan.table_name and source != "delta":
        raise DefinitionError('The project\'s tables are Delta.\nUse format("delta").', at)
    if plan.table_name:
        target = table_named(plan.table_name, session, at)
    elif path:
        target = TableName.of_path(path) if source == "delta" else path
    else:
        raise DefinitionError("A write takes the name of a Delta table, or else a path.", at)
    if plan.bucket_cols or plan.sort_cols:
        raise DefinitionError("Delta has no bucketBy or sortBy.\nUse clusterBy.", at)
    by_position, mode = plan.table_save_method == "insert_into", _save_mode(plan.mode, at)
    return FrameWrite(
        rows,
        target,
        mode,
        source,
        tuple(plan.partitioning_cols),
        by_position=by_position,
        cluster_columns=tuple(plan.clustering_cols),
    )


def _of_write_to(plan: Any, rows: Query, session: FrameSession) -> FrameWrite:
    at, partitions = rows.origin, [column._expr for column in plan.partitioning_columns]
    if (plan.provider or "delta").lower() != "delta":
        raise DefinitionError('The project\'s tables are Delta.\nRemove "using".', at)
    if plan.overwrite_condition is not None:
        raise DefinitionError(
            "writeTo(…).overwrite is not supported.\nUse write with the option replaceWhere.", at
        )
    if not all(isinstance(column, ColumnReference) for column in partitions):
        raise DefinitionError("Delta is partitioned by columns.\nAdd one with withColumn.", at)
    how = "dynamic" if plan.mode == "overwrite_partitions" else "static"
    return FrameWrite(
        rows,
        table_named(plan.table_name, session, at),
        _MODES_OF_WRITE_TO.get(plan.mode, "overwrite"),
        partition_columns=tuple(column._unparsed_identifier for column in partitions),
        overwrite_schema=plan.mode.endswith("replace"),
        keeps_properties=False,
        needs_table=not plan.mode.startswith("create"),
        cluster_columns=tuple(plan.clustering_columns),
        properties=dict(plan.table_properties),
        session_settings={OVERWRITE_MODE: how},
    )


def _path_of(plan: Any) -> str | None:
    options = {key.lower(): value for key, value in plan.options.items()}
    path = getattr(plan, "path", None) or options.get("path")
    return path and str(path)


def table_named(name: str, session: FrameSession, at: SourceLocation) -> TableName:
    if name.lower().startswith("delta.`"):
        return TableName.parse(name)
    return session.names.complete(name_parts(name.strip(), at), at)
