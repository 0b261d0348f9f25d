"""Narrows a change that is known only as rewritten files to the key ranges that really differ.

Matching two files row by row is slow. Comparing a digest of each range of a column is hardly more
than reading them, and where the table is clustered by that column, few ranges differ.
"""

from collections.abc import Sequence

from freshness_assets.compiler.plan import Column
from freshness_assets.definitions.types import INTEGRAL
from freshness_assets.duck.text import Sql, any_of, joined, literal, sql
from freshness_assets.refresh.incremental import bags, sizes
from freshness_assets.refresh.incremental.lookup import TableReader
from freshness_assets.tables.pruning import bounds
from freshness_assets.tables.snapshot import DataFile

_RANGES = 1024
_WORTH_A_SECOND_READ = 10


def differing(table: TableReader, files: Sequence[DataFile], change: Sql) -> Sql | None:
    """A condition outside which the weighted rows `change`, read from `files`, cancel out.

    None if they all do.
    """
    found = _clustered_column(table, files)
    if found is None or sizes.row_total(files) < _WORTH_A_SECOND_READ * sizes.FEW_ROWS:
        return sql("TRUE")
    column, span = found
    bucket = sql("({} // {})", column.id, span // _RANGES + 1)
    query = sql(
        "SELECT {bucket}, min({key}), max({key}) FROM ({rows}) GROUP BY 1"
        " HAVING sum({w}) <> 0 OR sum(({hash} >> 1)::BIGINT * {w}) <> 0",
        bucket=bucket,
        key=column.id,
        rows=change,
        w=bags.WEIGHT,
        hash=bags.row_hash(table.columns),
    )
    ranges = table.work.fetch(query)
    tests = [sql("{} IS NULL", column.id) for number, *_ in ranges if number is None]
    if numbered := sorted(found for found in ranges if found[0] is not None):
        numbers = joined(literal(number) for number, *_ in numbered)
        ends = literal(numbered[0][1]), literal(numbered[-1][2])
        tests.append(sql("{} BETWEEN {} AND {} AND {} IN ({})", column.id, *ends, bucket, numbers))
    return any_of(tests) if tests else None


def _clustered_column(table: TableReader, files: Sequence[DataFile]) -> tuple[Column, int] | None:
    """The integer column of whose values `files` span the least share, and their span of it."""
    shares: list[tuple[float, int, Column, int]] = []
    for column in table.columns:
        if column.type in INTEGRAL and (span := _span(table, column, files)):
            whole = _span(table, column, table.snapshot.files) or span
            shares.append((round(span / whole, 1), len(shares), column, span))
    return min(shares)[2:] if shares else None


def _span(table: TableReader, column: Column, files: Sequence[DataFile]) -> int:
    found = [bounds(table.snapshot, file, column.name) for file in files]
    ends = [end for limits in found for end in (limits.low, limits.high) if end is not None]
    return max(ends) - min(ends) if ends else 0
