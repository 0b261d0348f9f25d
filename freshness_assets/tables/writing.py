"""Writes query results as Parquet files, which a commit can then make part of a table."""

import errno
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.libraries import DuckConnection
from freshness_assets.problems import FreshnessError
from freshness_assets.storage.local import LocalLocation
from freshness_assets.storage.location import Location
from freshness_assets.tables.delta.schema import plain_layout
from freshness_assets.tables.errors import reading_files
from freshness_assets.tables.snapshot import DataFile, PhysicalLayout
from freshness_assets.tables.statistics import stats_json
from freshness_assets.tables.stored_values import (
    STORING,
    field_ids,
    file_columns,
    is_null_at,
    partition_string,
)

FILE_SIZE = 64 << 20


def write_files(
    connection: DuckConnection,
    location: Location,
    query: Sql,
    schema: t.Schema,
    partition_columns: Sequence[str] = (),
    file_size: int = FILE_SIZE,
) -> tuple[DataFile, ...]:
    """Write the columns of `query` that `schema` names. No rows give no file."""
    return write_layout(
        connection, location, query, plain_layout(schema, partition_columns), file_size
    )


def write_layout(
    connection: DuckConnection,
    location: Location,
    query: Sql,
    layout: PhysicalLayout,
    file_size: int = FILE_SIZE,
    folder: str = "",
) -> tuple[DataFile, ...]:
    """Like `write_files`, for a table that may map its columns; into `folder` of the table's."""
    prefix = f"part-{uuid.uuid4()}"
    with _staged(location) as root:
        target = root / folder if folder else root
        target.make_folder()
        try:
            with reading_files():
                statement = _copy(query, layout, target, prefix, file_size)
                reports = connection.execute(statement).fetchall()
            files = tuple(_data_file(root, layout, report) for report in reports)
            _check_partitions(layout, files)
        except BaseException as error:
            for leftover in target.local.rglob(f"{prefix}-*"):
                leftover.unlink(missing_ok=True)
            if layout.partition_columns and os.strerror(errno.ENAMETOOLONG) in str(error):
                raise FreshnessError(
                    f"A value of {' or '.join(layout.partition_columns)} is too long to name a "
                    "partition's folder.\nPartition by a shorter column, or use CLUSTER BY."
                ) from error
            raise
        for file in files:
            if not file.row_count:
                (root / file.path).delete()
            elif root != location:
                (location / file.path).upload(root.local / file.path)
    files = tuple(file for file in files if file.row_count)
    location.flush([file.path for file in files])
    return files


def write_parquet(connection: DuckConnection, location: Location, query: Sql) -> int:
    """Write one file in DuckDB's own types, under a name that nobody reads yet; count its rows."""
    folder = LocalLocation(str(location.local.parent)) if location.local else location
    with _staged(folder) as root:
        root.make_folder()
        target = root / location.name
        try:
            with reading_files():
                statement = sql("COPY ({}) TO {} (FORMAT parquet)", query, literal(target.url))
                ((count,),) = connection.execute(statement).fetchall()
        except BaseException:
            with suppress(OSError):
                target.local.unlink()
            raise
        if root != folder:
            location.upload(target.local)
    folder.flush([location.name])
    return int(count)


@contextmanager
def _staged(location: Location) -> Iterator[LocalLocation]:
    """Where DuckDB writes: the folder itself, or a temporary one to upload from."""
    if isinstance(location, LocalLocation):
        yield location
    else:
        with tempfile.TemporaryDirectory(prefix="freshness-upload-") as folder:
            yield LocalLocation(folder)


def _copy(query: Sql, layout: PhysicalLayout, target: Location, prefix: str, file_size: int) -> Sql:
    outputs, partitions = [], {}
    written = {column.name for column, _ in file_columns(layout)}
    for column, stored in zip(layout.schema, layout.stored, strict=True):
        value = _not_null(layout, column, cast(identifier(column.name), column.type))
        if column.name in layout.partition_columns:
            value = partition_string(value, column.type)
            partitions[column.name] = identifier(stored.name)
        elif column.name in written:
            value = STORING.of(value, column.type, stored)
        else:
            continue
        outputs.append(sql("{} AS {}", value, identifier(stored.name)))
    options = [
        sql("FORMAT parquet, RETURN_STATS, OVERWRITE_OR_IGNORE"),
        sql("FILENAME_PATTERN {}, FILE_SIZE_BYTES {}", literal(prefix + "-{i}"), file_size),
    ]
    if partitions:
        keys = joined(partitions[name] for name in layout.partition_columns)
        options.append(sql("PARTITION_BY ({})", keys))
    if layout.stored[0].id is not None:
        options.append(sql("FIELD_IDS {}", field_ids(layout)))
    return sql(
        "COPY (SELECT {} FROM ({})) TO {} ({})",
        joined(outputs),
        query,
        literal(target.url),
        joined(options),
    )


def _not_null(layout: PhysicalLayout, column: t.Field, value: Sql) -> Sql:
    """The value, or an error if it is NULL, or has a part that is, where the schema forbids it."""
    refusals = []
    for path in sorted(path for path in layout.required if path[0] == column.name):
        complaint = f'The column "{".".join(path)}" is NOT NULL, but a row has NULL in it.'
        missing = is_null_at(value, column.type, path[1:])
        refusals.append(sql("WHEN {} THEN error({})", missing, literal(complaint)))
    return sql("CASE {} ELSE {} END", joined(refusals, " "), value) if refusals else value


def _data_file(root: LocalLocation, layout: PhysicalLayout, report: Sequence[Any]) -> DataFile:
    path, row_count, size, _, reported, partition_values = report[:6]
    columns = [(stored.name, column.type) for column, stored in file_columns(layout)]
    relative = Path(path).relative_to(root.local).as_posix()
    stats = stats_json(row_count, reported, columns)
    return DataFile(relative, size, partition_values or {}, stats)


def _check_partitions(layout: PhysicalLayout, files: Sequence[DataFile]) -> None:
    for column, stored in zip(layout.schema, layout.stored, strict=True):
        if any(file.partition_values.get(stored.name) == "" for file in files):
            raise FreshnessError(
                f'The partition column "{column.name}" has an empty string, which Delta would '
                f"turn into NULL.\nSelect nullif({column.name}, '') instead, or partition by "
                "another column."
            )
