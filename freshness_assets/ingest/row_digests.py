"""Finds the new rows of a file that is always written whole, so that its bytes prove nothing.

A digest is the number of rows and the sum of their hashes. New rows that stand together, at any
place, are the run whose hashes make up the difference. Scattered ones must be proposed, and the
digest confirms them. A hash covers the values as the file has them, so no edit of the query or of
the inferred types changes it. Should DuckDB change its hash, the file counts as overwritten.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import duckdb

from freshness_assets.compiler.scalars.kinds import is_atomic
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, all_of, joined, literal, sql
from freshness_assets.ingest.inference.headers import name_key
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.reader import OpenedFiles
from freshness_assets.ingest.scans import FILE, RawColumn, RawScan

_NO_ROWS = "0+0"


def row_digests(opened: OpenedFiles, files: Collection[LandedFile]) -> dict[LandedFile, str]:
    """For those of the opened `files` that are written whole, or that hold no table at all."""
    scanned = {file for rows in opened.groups for file in rows.group.files}
    digests = {file: _NO_ROWS for file in files if file not in scanned}
    for group in (rows.group for rows in opened.groups if rows.group.scan.written_whole):
        query = sql(
            "SELECT {0}, count(*) || '+' || sum({1}) FROM ({2}) GROUP BY {0}",
            *(FILE, _row_hash(group.scan), group.scan.select),
        )
        # A column that the stream does not select may be unreadable.
        with suppress(duckdb.InvalidInputException, duckdb.DataError):
            found = dict(opened.context.connection.execute(query).fetchall())
            digests |= {file: found.get(n, _NO_ROWS) for n, file in enumerate(group.files)}
    return digests


def added_rows(opened: OpenedFiles, digest: str) -> range | None:
    """The positions of one file's new rows; None unless all the others are those of `digest`."""
    if not opened.groups:
        return range(0) if digest == _NO_ROWS and not opened.unreadable else None
    scan, execute = opened.groups[0].group.scan, opened.context.connection.execute
    hashes = sql("SELECT {} AS hashed, position FROM ({})", _row_hash(scan), _numbered(scan))
    [(count, total)] = execute(sql("SELECT count(*), sum(hashed) FROM ({})", hashes)).fetchall()
    old_count, old_total = map(int, digest.split("+"))
    length, missing = count - old_count, (total or 0) - old_total
    if length <= 0:
        return range(0) if length == missing == 0 else None
    query = sql(
        "SELECT position FROM ({}) QUALIFY position >= {} AND {} = sum(hashed)"
        " OVER (ORDER BY position ROWS {} PRECEDING) LIMIT 1",
        *(hashes, length - 1, missing, length - 1),
    )
    return next((range(last + 1 - length, last + 1) for (last,) in execute(query).fetchall()), None)


def scattered_rows(
    opened: OpenedFiles, digest: str, names: Sequence[str], held: Sql
) -> list[int] | None:
    """Like `added_rows`, if the new rows are just those that `held` lacks, by these columns."""
    [rows] = opened.groups
    keys = [sql("key{}", n) for n in range(len(names))]
    values = (sql("{} AS {}", rows.values[name], k) for name, k in zip(names, keys, strict=True))
    query = sql(
        "SELECT count(*) FILTER (old) || '+' || coalesce(sum(hashed) FILTER (old), 0),"
        " list(position) FILTER (NOT old) FROM (SELECT position, hashed,"
        " EXISTS (FROM ({held}) held({keys}) WHERE {alike}) AS old"
        " FROM (SELECT position, {hashed} AS hashed, {values} FROM ({rows})) landed)",
        held=held,
        keys=joined(keys),
        alike=all_of(sql("held.{0} IS NOT DISTINCT FROM landed.{0}", key) for key in keys),
        hashed=_row_hash(rows.group.scan),
        values=joined(values),
        rows=_numbered(rows.group.scan),
    )
    [(of_others, positions)] = opened.context.connection.execute(query).fetchall()
    return positions or [] if of_others == digest else None


def without_rows(opened: OpenedFiles, positions: Sequence[int]) -> OpenedFiles:
    """One opened file, less the rows at those positions."""
    [rows] = opened.groups
    if isinstance(positions, range):
        left_out = sql("range({}, {})", positions.start, positions.stop)
    else:
        left_out = sql("unnest(CAST({} AS BIGINT[]))", literal(str(positions)))
    select = sql(
        "SELECT * EXCLUDE (position) FROM ({}) ANTI JOIN {} left_out(position) USING (position)",
        *(_numbered(rows.group.scan), left_out),
    )
    group = replace(rows.group, scan=replace(rows.group.scan, select=select))
    return replace(opened, groups=(replace(rows, group=group),))


def _numbered(scan: RawScan) -> Sql:
    """DuckDB runs this window on one thread, in the file's order."""
    return sql("SELECT *, row_number() OVER () - 1 AS position FROM ({})", scan.select)


def _row_hash(scan: RawScan) -> Sql:
    """The order of columns does not count, and neither does a column that is NULL."""
    cells = joined(map(_cell_hash, scan.columns))
    return sql("hash(coalesce(list_bit_xor([{}]::UBIGINT[]), 0))", cells)


def _cell_hash(column: RawColumn) -> Sql:
    """1 and 1.0 are the same, since pandas makes floats of integers as soon as one is missing."""

    def hashed(value: Sql, kind: str) -> Sql:
        return sql("hash(xor(hash({}), hash({})))", value, literal(f"{name} {kind}"))

    name, native, stored = name_key(column.name), column.native, column.type
    if not (native and stored and is_atomic(stored)):
        return sql("CASE WHEN {} IS NOT NULL THEN {} END", column.text, hashed(column.text, "text"))
    cases = [(sql("{} IS NOT NULL", native), hashed(native, str(stored)))]
    if stored in t.INTEGRAL or stored in t.FLOATING:
        whole = sql("TRY_CAST({} AS BIGINT)", native)
        cases.insert(0, (sql("{} = {}", whole, native), hashed(whole, "integer")))
    return sql("CASE {} END", joined((sql("WHEN {} THEN {}", *case) for case in cases), " "))
