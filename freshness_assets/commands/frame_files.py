"""A frame's rows into a folder of Parquet, JSON, CSV or text: one new file to each partition."""

from __future__ import annotations

import gzip
import io
from collections import defaultdict
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import quote
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet

from freshness_assets.commands.dml.grammar import column_named
from freshness_assets.commands.execute import Executor
from freshness_assets.compiler.parsing.literals import quote_name, quote_string
from freshness_assets.definitions import types as t
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.ddl.session import OVERWRITE_MODE
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.storage.location import Location
from freshness_assets.storage.paths import resolve, warehouse_location
from freshness_assets.tables.delta.log import LOG_FOLDER
from freshness_assets.tables.warehouse import Warehouse

if TYPE_CHECKING:
    from freshness_assets.commands.frame_writes import FrameWrite

_TEXT_CODECS = ("none", "uncompressed", "gzip")
_CODECS = {
    "parquet": ("snappy", "zstd", "lz4", *_TEXT_CODECS),
    **dict.fromkeys(("json", "csv", "text"), _TEXT_CODECS),
}
"""The first of each format's is its default."""
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def write_files(settings: Settings, executor: Executor, view: str, write: FrameWrite) -> None:
    """Earlier files go last, so a write that fails, or that reads its own folder, loses nothing."""
    path, options = str(write.target), dict(write.file_options)
    if write.format not in _CODECS or write.transactions or write.replace_where:
        raise DefinitionError(
            "Files are written as Parquet, JSON, CSV or text, without txnVersion or replaceWhere.\n"
            'Use format("delta").'
        )
    codecs = _CODECS[write.format]
    if (codec := options.pop("compression", codecs[0]).lower()) not in codecs:
        raise DefinitionError(f'"{codec}" is not supported.\nUse {", ".join(codecs)}.')
    folder = _own_folder(settings, path)
    earlier = [entry.path for entry in folder.entries(recursive=True)]
    if any(LOG_FOLDER in file.split("/") for file in earlier):
        raise DefinitionError(
            f'{path} holds a Delta table.\nUse format("delta"), or another folder.'
        )
    if earlier and write.mode == "ignore":
        return
    if earlier and write.mode == "error":
        raise FreshnessError(f'The path {path} exists already.\nUse mode("overwrite") or "append".')
    header, parts = _partitions(executor, view, write, options)
    for partition, rows in parts.items():
        ending = ".gz" if codec == "gzip" and write.format != "parquet" else ""
        name = f"part-00000-{uuid4().hex}.{'txt' if write.format == 'text' else write.format}"
        content = _content(rows, write.format, header, codec)
        (folder / f"{partition}{name}{ending}").create(content)
    if write.mode == "overwrite":
        how = str(write.session_settings.get(OVERWRITE_MODE)).strip("'\"").lower()
        is_dynamic = write.partition_columns and how == "dynamic"
        _delete(folder, [p for p in earlier if not is_dynamic or p.startswith(tuple(parts))])


def _own_folder(settings: Settings, path: str) -> Location:
    """A blank parameter must not make a path of the project, its warehouse or all its volumes."""
    warehouse, folder = Warehouse.of(settings), resolve(settings, path)
    kept = (
        warehouse_location(settings),
        resolve(settings, settings.volumes),
        resolve(settings, "."),
    )
    if any(f"{place.url}/".startswith(f"{folder.url.rstrip('/')}/") for place in kept):
        raise DefinitionError(
            f'"{path}" holds the project or its data.\nWrite to a folder of its own.'
        )
    warehouse.deferred_folders.require_outside(folder, path)
    warehouse.require_own(TableName.of_path(path))
    return folder


def _partitions(
    executor: Executor, view: str, write: FrameWrite, options: dict[str, str]
) -> tuple[list[str], dict[str, pa.Table]]:
    """The header's line, if any, and the rows or lines by their folders, which end in a slash."""
    schema = executor.run(f"SELECT * FROM {view} LIMIT 0").schema
    keys = [column_named(name, schema, "The frame").name for name in write.partition_columns]
    columns = [column for column in schema if column.name not in keys]
    values, header = ", ".join(quote_name(column.name) for column in columns), []
    has_header = write.format == "csv" and options.pop("header", "").lower() == "true"
    if options.get("encoding", "").lower() in ("utf-8", "utf8"):
        del options["encoding"]
    pairs = ", ".join(quote_string(text) for pair in options.items() for text in pair)
    style = f", map({pairs})" if pairs else ""
    if write.format in ("json", "csv"):
        values = f"to_{write.format}(struct({values}){style})"
    elif options:
        raise DefinitionError(
            f'The write option "{min(options)}" is not supported for this format.'
        )
    elif write.format == "text" and [column.type for column in columns] != [t.STRING]:
        raise DefinitionError("Text is written from one column of strings.\nUse concat_ws.")
    if has_header:
        names = ", ".join(quote_string(column.name) for column in columns)
        header = executor.run(f"SELECT to_csv(struct({names}){style})").rows[0].to_pylist()
    texts = "".join(f"CAST({quote_name(key)} AS STRING), " for key in keys)
    rows = executor.run(f"SELECT {texts}{values} FROM {view}").rows
    if not keys:
        return header, {"": rows}
    positions = defaultdict(list)
    found = zip(*(column.to_pylist() for column in rows.columns[: len(keys)]), strict=True)
    for position, partition in enumerate(found):
        positions[tuple(value or _NO_VALUE for value in partition)].append(position)
    rows = rows.select(range(len(keys), rows.num_columns))
    return header, {
        "".join(
            f"{_escaped(k)}={_escaped(v)}/" for k, v in zip(keys, partition, strict=True)
        ): rows.take(taken)
        for partition, taken in positions.items()
    }


def _escaped(text: str) -> str:
    return quote(text, safe=" ")


def _content(rows: pa.Table, format: str, header: list[str], codec: str) -> bytes:
    if format == "parquet":
        content = io.BytesIO()
        pyarrow.parquet.write_table(
            rows, content, compression=codec.replace("uncompressed", "none")
        )
        return content.getvalue()
    text = "".join(f"{line or ''}\n" for line in (*header, *rows[0].to_pylist())).encode()
    return gzip.compress(text) if codec == "gzip" else text


def _delete(folder: Location, paths: list[str]) -> None:
    """With the folders that are left empty, which would still be listed as partitions."""
    for path in paths:
        (folder / path).delete()
    parents = {str(parent) for path in paths for parent in PurePosixPath(path).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        if not any((folder / parent).entries(recursive=True)):
            (folder / parent).delete_tree()
