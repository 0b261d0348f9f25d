"""Takes rows out of a table by finding the files that hold them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from freshness_assets.compiler.plan import Column
from freshness_assets.duck.text import Sql, all_of, identifier, joined, sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.errors import CannotPatch
from freshness_assets.refresh.incremental.keys import KeySet
from freshness_assets.refresh.incremental.lookup import TableReader
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.tables import scan
from freshness_assets.tables.snapshot import DataFile, Snapshot

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FILE, _ROW = identifier(scan.FILE), identifier(scan.ROW)


@dataclass(frozen=True)
class Retraction:
    files: tuple[DataFile, ...] = ()
    """To be removed from the table."""
    survivors: Sql | None = None
    """Their other rows, with the table's column names, to be written again."""
    count: int = 0


def retract(connection: "DuckDBPyConnection", snapshot: Snapshot, rows: Sql) -> Retraction:
    """Remove one stored row for each of `rows`, which has some or all of the table's columns."""
    described = connection.execute(sql("SELECT * FROM ({}) LIMIT 0", rows)).description
    fields = [snapshot.schema[snapshot.layout.position(name)] for name, *_ in described]
    columns = tuple(Column(sql("t{}", n), f.name, f.type) for n, f in enumerate(fields))
    work = Workspace(connection, snapshot.location)
    kept = work.keep(bags.by_id(rows, columns))
    return retract_bag(TableReader(work, snapshot, columns), kept, None) if kept else Retraction()


def retract_bag(table: TableReader, rows: Sql, expected: int | None) -> Retraction:
    """If fewer than `expected` are found, the table does not hold what was computed before."""
    work, key = table.work, bags.references(table.columns)
    keys = KeySet.of(work, [(rows, key)]).on(key)
    assert keys is not None
    found = table.find(keys)
    stored = table.read(found, positions=True)
    hits, count = work.keep_counted(stored and _positions(stored, rows, table.columns))
    if expected is not None and count < expected:
        raise CannotPatch(f"{expected - count:,} of the rows to remove are not in the table")
    if hits is None:
        return Retraction()
    query = sql("SELECT {0} FROM ({1}) GROUP BY {0} ORDER BY {0}", _FILE, hits)
    numbers = [number for (number,) in work.fetch(query)] if len(found.files) > 1 else [0]
    files = tuple(found.files[number] for number in numbers)
    survivors = sql(
        "SELECT * EXCLUDE ({file}, {row}) FROM ({rows}) ANTI JOIN"
        " (SELECT list_position([{numbers}], {file}) - 1 AS {file}, {row} FROM ({hits}))"
        " USING ({file}, {row})",
        file=_FILE,
        row=_ROW,
        rows=scan.rows(work.connection, table.snapshot, None, files, positions=True),
        numbers=joined(sql("{}", number) for number in numbers),
        hits=hits,
    )
    return Retraction(files, survivors, count)


def _positions(stored: Sql, rows: Sql, columns: tuple[Column, ...]) -> Sql:
    """Of equal stored rows, as many are picked as `rows` has."""
    values = bags.identity(columns)
    named = [sql("wanted_{}", n) for n in range(len(values))]
    wanted = sql(
        "SELECT {}, count(*) AS copies, row_number() OVER () AS number FROM ({}) GROUP BY {}",
        joined(sql("{} AS {}", value, name) for value, name in zip(values, named, strict=True)),
        rows,
        joined(named),
    )
    equal = (sql("{} IS NOT DISTINCT FROM {}", *pair) for pair in zip(values, named, strict=True))
    return sql(
        "SELECT {}, {} FROM ({}) JOIN ({}) ON {}"
        " QUALIFY row_number() OVER (PARTITION BY number) <= copies",
        *(_FILE, _ROW, stored, wanted, all_of(equal)),
    )
