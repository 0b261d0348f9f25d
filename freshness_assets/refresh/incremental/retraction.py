"""Takes rows out of a dataset's table, given their values."""

from collections.abc import Sequence

from freshness_assets.compiler.plan import Column
from freshness_assets.duck.text import Sql, all_of, identifier, joined, sql
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental import bags, sizes
from freshness_assets.refresh.incremental.index import HASH, Index
from freshness_assets.refresh.incremental.indexes import OWN_TABLE
from freshness_assets.refresh.incremental.keys import KeySet
from freshness_assets.refresh.incremental.lookup import Found, TableReader
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.tables import scan
from freshness_assets.tables.removal import Removal, remove_rows
from freshness_assets.tables.snapshot import Snapshot

_FILE, _ROW = identifier(scan.FILE), identifier(scan.ROW)
# Writing the smaller part of a file again costs less than marking the rest and purging it later.
_MOST_MARKED = 0.5


def own_table(attempt: RefreshAttempt, table: Snapshot, columns: Sequence[Column]) -> TableReader:
    """Without deletion vectors, scattered changes rewrite files faster than an index could pay."""
    label = OWN_TABLE if attempt.marks_deletes else None
    return TableReader(Workspace.of(attempt), table, tuple(columns), label)


def take_out(attempt: RefreshAttempt, table: Snapshot, positions: Sql | None) -> Removal:
    most_marked = _MOST_MARKED if attempt.marks_deletes else 0
    return remove_rows(attempt.connection, table, positions, most_marked)


def retract(attempt: RefreshAttempt, table: Snapshot, rows: Sql) -> Removal:
    """Remove one stored row for each of `rows`, which has some or all of the table's columns."""
    described = attempt.connection.execute(sql("SELECT * FROM ({}) LIMIT 0", rows)).description
    fields = [table.schema[table.layout.position(name)] for name, *_ in described]
    columns = tuple(Column(sql("t{}", n), f.name, f.type) for n, f in enumerate(fields))
    reader = own_table(attempt, table, columns)
    kept, count = reader.work.keep_counted(bags.by_id(rows, columns))
    return take_out(attempt, table, kept and locate(reader, columns, kept, count)[0])


def locate(
    table: TableReader, matched: Sequence[Column], rows: Sql, count: int
) -> tuple[Sql | None, int]:
    """One stored row, with its position, for each of the `count` rows, and how many were found.

    `rows` has the columns `matched`. The reader's other columns are read from the table.
    """
    work, names = table.work, tuple(column.name for column in matched)
    others = [column.name for column in table.columns if column not in matched]
    known = work.indexes.of(table.label, table.snapshot, others) if table.label else []
    index = next((index for index in known if index.key == names), None)
    if index and (hits := _by_hash(table, matched, index, rows, count)):
        return hits, count
    key = bags.references(matched)
    keys = KeySet.of(work, [(rows, key)]).on(key)
    assert keys is not None
    found = table.find(keys)
    are_few = count <= sizes.most_to_look_up(sizes.table_rows(table.snapshot))
    pays = are_few and sizes.is_worth_indexing(found.files, table.snapshot)
    if table.label and work.indexes.available and pays and not index:
        work.indexes.request(table.label, table.snapshot, names, others)
    return work.keep_counted(_by_value(table, matched, found, _counted(rows, matched)))


def _by_hash(
    table: TableReader, matched: Sequence[Column], index: Index, rows: Sql, count: int
) -> Sql | None:
    """None unless all are found. The index holds only a hash of each row, and that will do:
    the rows are in the table, so where no more than their number have their hash, those are they.
    """
    work, snapshot = table.work, table.snapshot
    others = [column for column in table.columns if column not in matched]
    indexed = work.indexes.look_up(index, snapshot, work.hashes(rows, matched))
    held = [HASH, _FILE, _ROW, *(sql("{} AS {}", identifier(c.name), c.id) for c in others)]
    read = [sql("{} AS {}", bags.row_hash(matched), HASH), _FILE, _ROW, *(c.id for c in others)]
    parts = (held, indexed.rows), (read, table.read(Found(indexed.others), positions=True))
    candidates = bags.union(r and sql("SELECT {} FROM ({})", joined(v), r) for v, r in parts)
    if candidates is None:
        return None
    hits, found = work.keep_counted(
        sql(
            "SELECT *, count(*) OVER (PARTITION BY number) = copies AS sure FROM ({})"
            " JOIN (SELECT *, {} AS {} FROM ({})) USING ({})",
            *(candidates, bags.row_hash(matched), HASH, _counted(rows, matched), HASH),
        )
    )
    if hits is None or found < count:
        return None
    located = sql("SELECT {}, {}, {} FROM ({})", bags.ids(table.columns), _FILE, _ROW, hits)
    unsure = sql("FROM ({}) WHERE NOT sure", hits)
    if not (places := work.fetch(sql("SELECT DISTINCT {} FROM ({})", _FILE, unsure))):
        return located
    wanted = sql("SELECT DISTINCT ON (number) {}, copies, number {}", bags.ids(matched), unsure)
    files = Found([snapshot.files[place] for (place,) in places])
    compared = _by_value(table, matched, files, wanted)
    hits, found = work.keep_counted(bags.union([sql("{} WHERE sure", located), compared]))
    return hits if found == count else None


def _counted(rows: Sql, columns: Sequence[Column]) -> Sql:
    """Each distinct row once, with its `copies` and a `number` of its own."""
    return sql(
        "SELECT {}, count(*) AS copies, row_number() OVER () AS number FROM ({}) GROUP BY {}",
        *(bags.ids(columns), rows, joined(bags.identity(columns))),
    )


def _by_value(
    table: TableReader, matched: Sequence[Column], found: Found, wanted: Sql
) -> Sql | None:
    """Of equal stored rows, as many are picked as are wanted."""
    pairs = [(value, sql("wanted_{}", n)) for n, value in enumerate(bags.identity(matched))]
    stored = table.read(found, positions=True)
    return stored and sql(
        "SELECT {}, {}, {} FROM ({}) JOIN (SELECT {}, copies, number FROM ({})) ON {}"
        " QUALIFY row_number() OVER (PARTITION BY number) <= copies",
        *(bags.ids(table.columns), _FILE, _ROW, stored),
        *(joined(sql("{} AS {}", *pair) for pair in pairs), wanted),
        all_of(sql("{} IS NOT DISTINCT FROM {}", *pair) for pair in pairs),
    )
