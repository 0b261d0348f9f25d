"""The rows that DROP ROW expectations removed, kept as signed rows in private Parquet files."""

import secrets
from typing import TYPE_CHECKING

from freshness_assets.definitions.types import STRING, ArrayType, Field, Schema
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.libraries import DuckConnection
from freshness_assets.refresh.record import Checked, read_record
from freshness_assets.storage.location import Location
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import PRIVATE_FOLDER
from freshness_assets.tables.writing import write_parquet

if TYPE_CHECKING:
    from freshness_assets.refresh.attempt import RefreshAttempt

DROPPED_BY = Field("_dropped_by", ArrayType(STRING))
_MOST_FILES = 32


def keep_dropped(
    attempt: "RefreshAttempt", rows: tuple[Sql, Sql, Sql], weight: Sql, onto: Checked
) -> tuple[str, ...]:
    """Store more dropped rows, and return all the files that then hold some."""
    columns, constraints, relation = rows
    query = sql(
        "SELECT {}, {} AS _dropped_by, CAST({} AS BIGINT) AS _dropped_count FROM {}",
        *(columns, constraints, weight, relation),
    )
    earlier = onto.dropped
    if len(earlier) >= _MOST_FILES:
        stored = _read(attempt.connection, attempt.private, earlier)
        query, earlier = _net(sql("{} UNION ALL BY NAME {}", query, stored)), ()
    name = f"{attempt.token}-dropped-{secrets.token_hex(4)}.parquet"
    write_parquet(attempt.connection, attempt.private / name, query)
    return *earlier, name


def dropped_schema(table: Snapshot) -> Schema:
    return *table.schema, DROPPED_BY


def dropped_rows(connection: DuckConnection, table: Snapshot) -> Sql:
    """A SELECT of the table's columns and `_dropped_by`, the constraints that each row broke."""
    fields = dropped_schema(table)
    nothing = joined(sql("{} AS {}", cast(sql("NULL"), f.type), identifier(f.name)) for f in fields)
    rows = sql("SELECT {}, 0 AS _dropped_count WHERE FALSE", nothing)
    if (record := read_record(table)) and record.checked.dropped:
        stored = _read(connection, table.location / PRIVATE_FOLDER, record.checked.dropped)
        rows = _net(sql("{} UNION ALL BY NAME {}", rows, stored))
    columns = joined(
        sql("{} AS {}", cast(identifier(f.name), f.type), identifier(f.name)) for f in fields
    )
    return sql("SELECT {} FROM ({}), range(_dropped_count) AS _copies(_copy)", columns, rows)


def _read(connection: DuckConnection, folder: Location, files: tuple[str, ...]) -> Sql:
    return sql(
        "SELECT * FROM read_parquet({}, union_by_name = true, hive_partitioning = false)",
        literal([(folder / name).for_duckdb(connection) for name in files]),
    )


def _net(rows: Sql) -> Sql:
    return sql(
        "SELECT * EXCLUDE (_dropped_count), CAST(sum(_dropped_count) AS BIGINT) AS _dropped_count"
        " FROM ({}) GROUP BY ALL HAVING sum(_dropped_count) > 0",
        rows,
    )
