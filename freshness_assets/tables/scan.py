"""The rows of a table's files, as DuckDB SQL."""

import re
import uuid
from collections.abc import Mapping, Sequence

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.libraries import DuckConnection, pyarrow, pyroaring
from freshness_assets.tables.deletion_vectors import deleted_rows
from freshness_assets.tables.errors import UnsupportedFeature
from freshness_assets.tables.parquet import parquet_source, source_column
from freshness_assets.tables.snapshot import DataFile, Snapshot

FILE = "__freshness_file"
ROW = "__freshness_row"

_ZONED = re.compile(r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)$")


def rows(
    connection: DuckConnection,
    snapshot: Snapshot,
    columns: Sequence[str] | None = None,
    files: Sequence[DataFile] | None = None,
    positions: bool = False,
    verbatim: bool = False,
) -> Sql:
    """A SELECT, for `connection` only, of `columns` (default: all) from `files` (default: all).

    With `positions`, it also has FILE, an index into `files`, and ROW, the row's number there.
    With `verbatim`, the rows are only fit to be written again, which loses nothing of a VARIANT.
    """
    files = snapshot.files if files is None else files
    extras = {FILE: sql("file_index::INTEGER"), ROW: sql("file_row_number")} if positions else {}
    if not files:
        return no_rows(snapshot, columns, {FILE: t.INT, ROW: t.BIGINT} if positions else {})
    deleted = {i: deleted_rows(snapshot, f) for i, f in enumerate(files) if f.deletion_vector}
    query = select_from(connection, snapshot, columns, files, extras, verbatim=verbatim)
    return sql("{} ANTI {}", query, join_rows(connection, deleted)) if deleted else query


def select_from(
    connection: DuckConnection,
    snapshot: Snapshot,
    columns: Sequence[str] | None,
    files: Sequence[DataFile],
    extras: Mapping[str, Sql],
    change_type: bool = False,
    verbatim: bool = False,
) -> Sql:
    """Every row that the files hold, deleted or not. `extras` may use `file_index`."""
    layout = snapshot.layout
    outputs, stored = {}, []
    for name in _names(snapshot, columns):
        position = layout.position(name)
        column = layout.schema[position]
        if collation := layout.collations.get(column.name):
            raise UnsupportedFeature(
                f'The column "{column.name}" of {snapshot.name} has the collation {collation}, '
                "which is not supported.\nLeave it out of the query, or read a copy without one."
            )
        if column.name in layout.partition_columns:
            outputs[name] = _partition_value(files, layout.stored[position].name, column.type)
        else:
            outputs[name] = source_column(position)
            stored.append(position)
    source = parquet_source(connection, snapshot, files, stored, change_type, verbatim)
    return sql("SELECT {} FROM {}", _select_list({**outputs, **extras}), source)


def no_rows(
    snapshot: Snapshot, columns: Sequence[str] | None, extras: Mapping[str, t.DataType]
) -> Sql:
    layout = snapshot.layout
    types = {name: layout.schema[layout.position(name)].type for name in _names(snapshot, columns)}
    nulls = {name: cast(sql("NULL"), kind) for name, kind in {**types, **extras}.items()}
    return sql("SELECT {} WHERE FALSE", _select_list(nulls))


def per_file(values: Sequence[Sql], data_type: t.DataType) -> Sql:
    """An expression that has one value for all the rows of each file."""
    if len(set(values)) == 1:
        return cast(values[0], data_type)
    return sql("{}[file_index + 1]", cast(sql("[{}]", joined(values)), t.ArrayType(data_type)))


def join_rows(connection: DuckConnection, numbers: Mapping[int, "pyroaring.BitMap64"]) -> Sql:
    """A JOIN clause that matches the given row numbers of the files with the given indexes."""

    def listed(index: int, bitmap: "pyroaring.BitMap64") -> pyarrow.Table:
        buffers = [None, pyarrow.py_buffer(bitmap.to_array())]
        positions = pyarrow.Array.from_buffers(pyarrow.int64(), len(bitmap), buffers)
        return pyarrow.table({"file": pyarrow.repeat(index, len(bitmap)), "row": positions})

    name = f"listed_rows_{uuid.uuid4().hex}"
    connection.register(name, pyarrow.concat_tables(listed(*item) for item in numbers.items()))
    return sql(
        "JOIN {} AS listed ON listed.file = file_index AND listed.row = file_row_number",
        identifier(name),
    )


def partition_text(file: DataFile, stored_name: str, data_type: t.DataType) -> str | None:
    """Delta reads an empty value as NULL. A timestamp without a zone is taken to be in UTC."""
    values = file.partition_values
    if stored_name not in values:
        stored_name = next((key for key in values if key.lower() == stored_name.lower()), "")
    text = values.get(stored_name) or None
    if text and data_type == t.TIMESTAMP and not _ZONED.search(text):
        return text + ("+00:00" if ":" in text else " 00:00:00+00:00")
    return text


def _partition_value(files: Sequence[DataFile], stored_name: str, data_type: t.DataType) -> Sql:
    texts = [partition_text(file, stored_name, data_type) for file in files]
    if data_type == t.BINARY:
        return per_file([literal(text and text.encode()) for text in texts], data_type)
    return per_file([literal(text) for text in texts], data_type)


def _names(snapshot: Snapshot, columns: Sequence[str] | None) -> Sequence[str]:
    return [column.name for column in snapshot.schema] if columns is None else columns


def _select_list(outputs: Mapping[str, Sql]) -> Sql:
    """SQL has no SELECT of nothing, which is what a count of rows asks for."""
    named = (sql("{} AS {}", value, identifier(name)) for name, value in outputs.items())
    return joined(named) or sql("NULL AS __freshness_nothing")
