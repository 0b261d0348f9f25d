"""`DataFrame.write` as what `commands.frame_writes` carries out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyspark.sql.connect import plan as client

from freshness_assets.commands.frame_writes import FrameWrite
from freshness_assets.dataframes.expressions import name_parts
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import DefinitionError, SourceLocation

if TYPE_CHECKING:
    from freshness_assets.dataframes.session import FrameSession

_MODES = {"errorifexists": "error", "default": "error"}
# An overwrite always takes the new schema.
_ALWAYS_DONE = ("overwriteschema",)


def lower_write(plan: Any, session: FrameSession, at: SourceLocation) -> FrameWrite:
    from freshness_assets.dataframes.session import reads_stream

    if not isinstance(plan, client.WriteOperation) or plan._child is None:
        method = "writeStream" if isinstance(plan, client.WriteStreamOperation) else "writeTo"
        raise DefinitionError(f"{method} is not supported here.\nUse write.saveAsTable.", at)
    options = {key.lower(): str(value) for key, value in plan.options.items() if value is not None}
    source, path = (plan.source or "delta").lower(), plan.path or options.pop("path", None)
    target: TableName | str
    if plan.table_name and source == "delta" and not path:
        target = session.names.name(name_parts(plan.table_name, at), at)
    elif path and not plan.table_name:
        target = TableName.of_path(path) if source == "delta" else path
    else:
        raise DefinitionError("A write takes the name of a Delta table, or else a path.", at)
    app, version = options.pop("txnappid", None), options.pop("txnversion", "")
    if bool(app) != version.isdecimal():
        raise DefinitionError("txnAppId and txnVersion, a whole number, go together.", at)
    mode = (plan.mode or "error").lower()
    if reads_stream(relation := session.lower(plan._child)):
        raise DefinitionError(
            "write needs all the rows, which a stream never has.\nUse writeStream.", at
        )
    write = FrameWrite(
        session.describe(relation),
        target,
        _MODES.get(mode, mode),
        source,
        tuple(plan.partitioning_cols),
        by_position=plan.table_save_method == "insert_into",
        merge_schema=options.pop("mergeschema", "").lower() == "true",
        header=source == "csv" and options.pop("header", "").lower() == "true",
        transactions={app: int(version)} if app else {},
        session_settings=session.names.write_settings,
    )
    if write.mode not in ("append", "overwrite", "ignore", "error"):
        raise DefinitionError(
            f'"{mode}" is not a mode.\nUse append, overwrite, ignore or error.', at
        )
    layout = {"bucketBy": plan.bucket_cols, "sortBy": plan.sort_cols}
    for name in (*filter(layout.get, layout), *options.keys() - _ALWAYS_DONE):
        raise DefinitionError(
            f"{name} is not supported in a write.\n"
            "Make the frame a temporary view, and use MERGE or INSERT in spark.sql.",
            at,
        )
    return write
