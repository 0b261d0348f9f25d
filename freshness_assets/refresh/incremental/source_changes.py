"""What changed in a source table, using the exact change files that our own views leave."""

from dataclasses import dataclass, replace
from functools import cached_property

from freshness_assets.compiler.plan import Column
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.libraries import DuckConnection
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change
from freshness_assets.refresh.incremental.sizes import row_total
from freshness_assets.refresh.record import APP_ID
from freshness_assets.tables.changes import WEIGHT, Changes, changes_in
from freshness_assets.tables.snapshot import Commit, DataFile, Snapshot
from freshness_assets.tables.warehouse import PRIVATE_FOLDER
from freshness_assets.tables.writing import write_parquet


@dataclass(frozen=True)
class SourceChanges:
    """From the version that a view recorded to `snapshot`."""

    snapshot: Snapshot
    commits: tuple[Commit, ...]
    """Those that changed rows."""
    logged: Changes
    exact: tuple[DataFile, ...]

    @classmethod
    def since(cls, snapshot: Snapshot, version: int) -> "SourceChanges":
        """May raise `HistoryLost`."""
        after = snapshot.commits_after(version) if snapshot.version > version else ()
        commits = tuple(commit for commit in after if commit.changes_data)
        exact = {c.version: file for c in commits if (file := _exact_file(snapshot, c))}
        logged = changes_in(snapshot, [c for c in commits if c.version not in exact])
        return cls(snapshot, commits, logged, tuple(exact.values()))

    def __bool__(self) -> bool:
        return bool(self.exact) or not self.logged.empty

    @cached_property
    def before(self) -> Snapshot:
        """The last version with the recorded rows, whose files are the likeliest to be there."""
        return self.snapshot.at(self.commits[0].parent)

    @property
    def only_inserts(self) -> bool:
        return not self.exact and self.logged.only_inserts

    @property
    def row_count(self) -> int:
        """How many signed rows must be read."""
        return self.logged.row_count + row_total(self.exact)

    @property
    def is_by_file(self) -> bool:
        """Whether the log alone tells the added rows from the removed ones."""
        return not self.exact and not self.logged.feed

    @cached_property
    def rewrites_much(self) -> bool:
        """Whether its commits wrote a large share of the table's Parquet files again."""
        marked = {file.path for commit in self.commits for file in commit.added}
        paths = {file.path for commit in self.commits for file in commit.removed} - marked
        if not paths:
            return False
        gone = (file for file in self.before.files if file.path in paths)
        return sum(file.size for file in gone) > self.before.size // 4

    def with_sign(self, weight: int) -> "SourceChanges":
        """The files that were added (1) or removed (-1)."""
        files = tuple(change for change in self.logged.files if change.weight == weight)
        return replace(self, logged=Changes(self.snapshot, files), exact=())

    def rows(self, connection: DuckConnection, columns: tuple[Column, ...]) -> Sql:
        """The changes as weighted rows."""
        names = list(dict.fromkeys(column.name for column in columns))
        values = bags.listed(sql("{} AS {}", identifier(c.name), c.id) for c in columns)
        select = "SELECT {}, {} AS {} FROM ({})"
        parts = [] if self.logged.empty else [self.logged.rows(connection, names)]
        if self.exact:
            paths = (
                self.snapshot.locate(f.path).for_duckdb(connection, f.size) for f in self.exact
            )
            parts.append(
                sql(
                    "FROM read_parquet({}, hive_partitioning = false, can_have_nan = true)",
                    literal(list(paths)),
                )
            )
        weight = identifier(WEIGHT), bags.WEIGHT
        return joined((sql(select, values, *weight, part) for part in parts), " UNION ALL ")


def leave_exact_change(
    attempt: RefreshAttempt, columns: tuple[Column, ...], change: Change
) -> None:
    """A commit that rewrites a file shows readers the whole file as changed. This is what did."""
    if not attempt.graph.children(attempt.dataset.name):
        return
    values = joined(sql("{} AS {}", column.id, identifier(column.name)) for column in columns)
    rows = bags.weighted(change.added, change.removed, columns)
    query = sql("SELECT {}, {} AS {} FROM ({})", values, bags.WEIGHT, identifier(WEIGHT), rows)
    write_parquet(attempt.connection, attempt.location / _path(attempt.token), query)


def withdraw_exact_change(attempt: RefreshAttempt) -> None:
    """For an attempt that goes on to commit another change than the one it left."""
    (attempt.location / _path(attempt.token)).delete()


def _exact_file(snapshot: Snapshot, commit: Commit) -> DataFile | None:
    token = commit.transactions.get(APP_ID)
    if token is None or not commit.removed:
        return None
    entry = (snapshot.location / _path(token)).stat()
    return entry and DataFile(_path(token), entry.size)


def _path(token: int) -> str:
    return f"{PRIVATE_FOLDER}/changes/{token}.parquet"
