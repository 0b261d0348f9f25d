"""Parquet files that another engine wrote into a table's folder, checked before a commit."""

from collections.abc import Sequence
from typing import Any

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.types import cast, type_sql
from freshness_assets.libraries import DuckConnection, pq
from freshness_assets.problems import FreshnessError
from freshness_assets.storage.location import Location
from freshness_assets.tables.snapshot import DataFile
from freshness_assets.tables.statistics import stats_json

# Writers shorten the bounds of strings, and leave NaN out of those of floats.
_EXACT_BOUNDS = (*t.INTEGRAL, t.DATE)


def adopt(
    connection: DuckConnection, table: Location, folder: str, schema: t.Schema
) -> tuple[DataFile, ...]:
    """The files in `folder` that have rows, with statistics from their footers."""
    files = []
    for entry in sorted((table / folder).entries()):
        if entry.path.endswith(".parquet") and not entry.path.startswith(("_", ".")):
            path = f"{folder}/{entry.path}"
            with (table / path).open() as content:
                footer = pq.read_metadata(content)
            if footer.num_rows:
                files.append(DataFile(path, entry.size, {}, _statistics(footer, schema)))
    if files:
        _require_types(connection, adopted_rows(connection, table, files, schema), schema)
    table.flush([file.path for file in files])
    return tuple(files)


def adopted_rows(
    connection: DuckConnection, table: Location, files: Sequence[DataFile], schema: t.Schema
) -> Sql:
    if not files:
        nulls = (sql("{} AS {}", cast(sql("NULL"), f.type), identifier(f.name)) for f in schema)
        return sql("SELECT {} WHERE FALSE", joined(nulls))
    paths = [(table / file.path).for_duckdb(connection, file.size) for file in files]
    template = "SELECT * FROM read_parquet({}, hive_partitioning = false, can_have_nan = true)"
    return sql(template, literal(paths))


def _require_types(connection: DuckConnection, rows: Sql, schema: t.Schema) -> None:
    found = connection.sql(rows)
    written = dict(zip(found.columns, found.types, strict=True))
    for field in schema:
        if written.get(field.name) != connection.sqltype(type_sql(field.type)):
            raise FreshnessError(
                f'The engine wrote the {field.type} column "{field.name}" as '
                f"{written.get(field.name, 'nothing')}.\nCast it to another type in the query."
            )


def _statistics(footer: Any, schema: t.Schema) -> str:
    positions = {footer.schema.column(n).path: n for n in range(footer.num_columns)}
    groups = [footer.row_group(n) for n in range(footer.num_row_groups)]
    reported = {}
    for field in schema:
        if field.type in _EXACT_BOUNDS and field.name in positions:
            found = [group.column(positions[field.name]).statistics for group in groups]
            if all(each and each.has_min_max and each.has_null_count for each in found):
                reported[str(identifier(field.name))] = {
                    "min": str(min(each.min for each in found)),
                    "max": str(max(each.max for each in found)),
                    "null_count": str(sum(each.null_count for each in found)),
                }
    return stats_json(footer.num_rows, reported, [(field.name, field.type) for field in schema])
