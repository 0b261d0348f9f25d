"""`spark.read` and `spark.readStream`: tables, and files as `read_files` reads them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pyspark.sql.connect import plan as client

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.parsing.literals import schema_text
from freshness_assets.dataframes.data_types import read_schema
from freshness_assets.dataframes.expressions import name_parts
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, SourceLocation
from freshness_assets.secrets import concealed, redacted

if TYPE_CHECKING:
    from freshness_assets.dataframes.session import FrameSession

_FILE_FORMATS = ("csv", "json", "parquet", "text", "binaryfile", "excel", "avro", "orc", "xml")
_LATEST_ONLY = "Queries read each table's latest version."
_USE_SKIP = "Use skipChangeCommits, which passes over every commit that updates or deletes."
_REFUSED_TABLE_OPTIONS = {
    "versionAsOf": _LATEST_ONLY,
    "timestampAsOf": _LATEST_ONLY,
    "startingTimestamp": "Use startingVersion. DESCRIBE HISTORY gives the time of each.",
    "endingVersion": _LATEST_ONLY,
    "endingTimestamp": _LATEST_ONLY,
    "ignoreChanges": _USE_SKIP,
    "ignoreDeletes": _USE_SKIP,
}


def lower_read(plan: Any, session: FrameSession, at: SourceLocation) -> tree.Relation:
    streaming = bool(getattr(plan, "_is_streaming", False))
    if isinstance(plan, client.Read):
        parts = name_parts(plan.table_name.strip(), at)
        return session.view(parts) or _table(parts, plan.options, streaming, session, at)
    if not isinstance(plan, client.DataSource):
        raise DefinitionError("This way of reading is not supported.\nUse table or load.", at)
    options = {key.lower(): value for key, value in (plan._options or {}).items()}
    source = (plan._format or "delta").lower()
    if source == "kafka":
        return _kafka(options, bool(plan._schema or plan._paths), streaming, at)
    if source not in ("delta", "cloudfiles", *_FILE_FORMATS):
        raise DefinitionError(
            f'The source "{plan._format}" is not supported.\n'
            "Land its data as files or as a Delta table, and read that.",
            at,
        )
    paths = [*(plan._paths or ()), *filter(None, [options.pop("path", None)])]
    if not paths:
        raise DefinitionError("load needs a path.", at)
    if any(redacted(path) != path for path in paths):
        raise DefinitionError(
            "This path holds a secret, and paths are stored and shown.\n"
            "Take it from the pipeline's configuration, or map it under `locations`.",
            at,
        )
    if [options.get("basepath", "").rstrip("/")] == [path.rstrip("/") for path in paths]:
        del options["basepath"]
    if plan._schema:
        options["schema"] = schema_text(read_schema(plan._schema))
    first, *others = (
        _table(("delta", path if "/" in path else f"./{path}"), options, streaming, session, at)
        if source == "delta"
        else _files(path, _file_options(source, options, streaming, at), streaming, at)
        for path in paths
    )
    unions = (
        frame_tree.SetStep(at, frame_tree.Chain(at, other), "union", True, True, True)
        for other in others
    )
    return frame_tree.Chain(at, first, tuple(unions)) if others else first


def _table(
    parts: tuple[str, ...],
    given: Mapping[str, str],
    streaming: bool,
    session: FrameSession,
    at: SourceLocation,
) -> tree.Relation:
    options = {key.lower(): value for key, value in given.items() if value is not None}
    options = {key: value for key, value in options.items() if value.lower() != "false"}
    skips = options.pop("skipchangecommits", None) is not None
    feed = any((options.pop("readchangefeed", None), options.pop("readchangedata", None)))
    start: Any = options.pop("startingversion", "").lower() or None
    for name, advice in _REFUSED_TABLE_OPTIONS.items():
        if name.lower() in options:
            raise DefinitionError(f"The read option {name} is not supported.\n{advice}", at)
    if options:
        session.names.warn(f"These options have no effect on a table: {', '.join(options)}.", at)
    if not feed and start is None:
        return tree.TableReference(at, parts, streaming, skips and streaming)
    if not streaming:
        raise DefinitionError(
            "readChangeFeed and startingVersion are supported only in a stream.\n"
            "Use spark.readStream.",
            at,
        )
    if start not in (None, "latest") and not start.isdecimal():
        raise DefinitionError(f'startingVersion is a number or "latest", not "{start}".', at)
    start = int(start) if start and start.isdecimal() else start
    return frame_tree.VersionedTable(at, parts, True, skips, change_feed=feed, start=start)


def _file_options(
    source: str, given: Mapping[str, str], streaming: bool, at: SourceLocation
) -> dict[str, str]:
    """With the defaults of Auto Loader or of Spark's own readers, where `read_files` has others."""
    options = {key.removeprefix("cloudfiles."): value for key, value in given.items()}
    for key, default in (
        ("mergeschema", "false"),
        ("columnnameofcorruptrecord", "_corrupt_record"),
    ):
        if options.get(key, "").lower() == default:
            del options[key]
    if source != "cloudfiles":
        options = {"format": source, "schemaevolutionmode": "none"} | options
        options = options if streaming else {"recursivefilelookup": "false"} | options
    elif "format" not in options:
        raise DefinitionError('Auto Loader needs the option "cloudFiles.format".', at)
    is_csv = options["format"].lower() == "csv"
    if "infercolumntypes" in options:
        options.pop("inferschema", None)
    elif "inferschema" not in options and (is_csv or source == "cloudfiles"):
        options["infercolumntypes"] = "false"
    if is_csv and (source != "cloudfiles" or "schema" in options):
        options.setdefault("header", "false")
    return options


def _files(
    path: str, options: Mapping[str, str], streaming: bool, at: SourceLocation
) -> tree.Relation:
    named = tuple((key, tree.Literal(at, options[key], t.STRING)) for key in sorted(options))
    call = tree.Call(at, ("read_files",), (tree.Literal(at, path, t.STRING),), named)
    return tree.TableCall(at, call, streaming)


def _kafka(
    options: Mapping[str, str | None], is_shaped: bool, streaming: bool, at: SourceLocation
) -> tree.Relation:
    if is_shaped:
        raise DefinitionError(
            "Kafka has fixed columns, and takes no schema or path.\nUse from_json on its value.",
            at,
        )
    named = tuple(
        (key, tree.Literal(at, concealed(value), t.STRING))
        for key, value in sorted(options.items())
        if value is not None
    )
    return tree.TableCall(at, tree.Call(at, ("read_kafka",), (), named), streaming)
