"""Takes rows out of a table by position: by deletion vectors, or by writing their files again."""

from collections.abc import Sequence
from dataclasses import dataclass

from freshness_assets.duck.text import Sql, identifier, literal, sql
from freshness_assets.libraries import DuckConnection, numpy, pyroaring
from freshness_assets.tables import scan
from freshness_assets.tables.deletion_vectors import deleted_rows, with_vectors
from freshness_assets.tables.snapshot import DataFile, Snapshot

_FILE, _ROW = identifier(scan.FILE), identifier(scan.ROW)


@dataclass(frozen=True)
class Removal:
    """A commit removes `files`, adds `marked`, and adds new files that hold `survivors`."""

    files: tuple[DataFile, ...] = ()
    marked: tuple[DataFile, ...] = ()
    """Some of `files`, under larger deletion vectors. Their Parquet files are still in use."""
    survivors: Sql | None = None
    """The remaining rows of the others, with the table's column names."""
    count: int = 0


def remove_rows(
    connection: DuckConnection, snapshot: Snapshot, positions: Sql | None, most_marked: float
) -> Removal:
    """`positions` has each row once, as `scan.FILE` (in `snapshot.files`) and `scan.ROW`.

    A file gets a deletion vector if that leaves at most the share `most_marked` of it deleted.
    """
    if positions is None:
        return Removal()
    query = sql("SELECT {0}, count(*) FROM ({1}) GROUP BY {0} ORDER BY {0}", _FILE, positions)
    counts: dict[int, int] = dict(connection.execute(query).fetchall())
    to_mark, to_rewrite = list[int](), list[int]()
    for number, count in counts.items():
        file = snapshot.files[number]
        # Delta wants a row count beside a vector.
        if file.row_count is None:
            to_rewrite.append(number)
        elif count < file.row_count:
            (to_mark if deleted_share(file, count) <= most_marked else to_rewrite).append(number)
    return Removal(
        tuple(snapshot.files[number] for number in counts),
        with_vectors(snapshot.location, _vectors(connection, snapshot, positions, to_mark)),
        _survivors(connection, snapshot, positions, to_rewrite),
        sum(counts.values()),
    )


def deleted_share(file: DataFile, more: int = 0) -> float:
    """The share of the Parquet file's rows that are deleted, after `more` are."""
    deleted = file.deletion_vector.cardinality if file.deletion_vector else 0
    return (deleted + more) / max((file.row_count or 0) + deleted, 1)


def _vectors(
    connection: DuckConnection, snapshot: Snapshot, positions: Sql, numbers: Sequence[int]
) -> dict[DataFile, "pyroaring.BitMap64"]:
    if not numbers:
        return {}

    vectors = {number: deleted_rows(snapshot, snapshot.files[number]) for number in numbers}
    query = sql("SELECT {0}, {1} FROM ({2}) ORDER BY {0}", _FILE, _ROW, positions)
    for batch in connection.sql(query).to_arrow_reader():
        files, rows = (column.to_numpy() for column in batch.columns)
        found, starts = numpy.unique(files, return_index=True)
        for number, part in zip(found.tolist(), numpy.split(rows, starts[1:]), strict=False):
            if number in vectors:
                vectors[number].update(part.tolist())
    return {snapshot.files[number]: rows for number, rows in vectors.items()}


def _survivors(
    connection: DuckConnection, snapshot: Snapshot, positions: Sql, numbers: Sequence[int]
) -> Sql | None:
    if not numbers:
        return None
    files = [snapshot.files[number] for number in numbers]
    return sql(
        "SELECT * EXCLUDE ({file}, {row}) FROM ({rows}) ANTI JOIN"
        " (SELECT list_position({numbers}, {file}) - 1 AS {file}, {row} FROM ({positions}))"
        " USING ({file}, {row})",
        file=_FILE,
        row=_ROW,
        rows=scan.rows(connection, snapshot, None, files, positions=True, verbatim=True),
        numbers=literal(list(numbers)),
        positions=positions,
    )
