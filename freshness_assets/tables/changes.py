"""What happened to a table's rows between two versions, as a bag of rows with signed weights."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, literal, sql
from freshness_assets.libraries import DuckConnection, pyroaring
from freshness_assets.tables.deletion_vectors import deleted_rows
from freshness_assets.tables.errors import HistoryLost, MissingFile
from freshness_assets.tables.evolution import extends
from freshness_assets.tables.feed import trusted_feed
from freshness_assets.tables.scan import join_rows, no_rows, per_file, select_from
from freshness_assets.tables.snapshot import Commit, DataFile, Snapshot

WEIGHT = "__freshness_weight"

_FEED_WEIGHT = sql(
    "CASE WHEN _change_type IN ('insert', 'update_postimage') THEN 1"
    " WHEN _change_type IN ('delete', 'update_preimage') THEN -1"
    " ELSE error('A change file has the unknown change type ' || coalesce(_change_type, 'NULL'))"
    " END::BIGINT"
)


@dataclass(frozen=True)
class FileChange:
    """A file's rows, each inserted (1) or deleted (-1).

    With `unless`, the same Parquet file under another deletion vector, only the rows it lacks.
    """

    file: DataFile
    weight: int
    unless: DataFile | None = None


@dataclass(frozen=True)
class Changes:
    """The old rows plus these are the new rows. A row may be both deleted and inserted."""

    snapshot: Snapshot
    files: tuple[FileChange, ...] = ()
    feed: tuple[DataFile, ...] = ()

    @property
    def empty(self) -> bool:
        return not self.files and not self.feed

    @property
    def only_inserts(self) -> bool:
        return not self.feed and all(change.weight > 0 for change in self.files)

    @cached_property
    def size(self) -> int:
        """The bytes of the files to read."""
        read = {file.path: file.size for file in (*(c.file for c in self.files), *self.feed)}
        return sum(read.values())

    @cached_property
    def row_count(self) -> int:
        """How many signed rows there are; an estimate for files without statistics."""
        counts = (
            max(c.file.estimated_rows - (c.unless.estimated_rows if c.unless else 0), 0)
            for c in self.files
        )
        return sum(counts) + sum(file.estimated_rows for file in self.feed)

    def rows(self, connection: DuckConnection, columns: Sequence[str] | None = None) -> Sql:
        """A SELECT, for `connection` only, of `columns` and WEIGHT, which is 1 or -1."""
        selects = list(self._selects(connection, columns))
        return joined(selects, " UNION ALL ") or no_rows(self.snapshot, columns, {WEIGHT: t.BIGINT})

    def _selects(self, connection: DuckConnection, columns: Sequence[str] | None) -> Iterator[Sql]:
        def select(changes: Sequence[FileChange]) -> Sql:
            weight = per_file([literal(change.weight) for change in changes], t.BIGINT)
            files = [change.file for change in changes]
            return select_from(connection, self.snapshot, columns, files, {WEIGHT: weight})

        if whole := [change for change in self.files if not change.unless]:
            deleted = {
                index: deleted_rows(self.snapshot, change.file)
                for index, change in enumerate(whole)
                if change.file.deletion_vector
            }
            query = select(whole)
            yield sql("{} ANTI {}", query, join_rows(connection, deleted)) if deleted else query
        if partial := dict(self._differences()):
            listed = join_rows(connection, dict(enumerate(partial.values())))
            yield sql("{} SEMI {}", select(list(partial)), listed)
        if self.feed:
            extras = {WEIGHT: _FEED_WEIGHT}
            yield select_from(connection, self.snapshot, columns, self.feed, extras, True)

    def _differences(self) -> Iterator[tuple[FileChange, "pyroaring.BitMap64"]]:
        for change in self.files:
            if change.unless:
                kept_out = deleted_rows(self.snapshot, change.unless)
                if only := kept_out - deleted_rows(self.snapshot, change.file):
                    yield change, only


def changes_in(
    snapshot: Snapshot,
    commits: Sequence[Commit],
    only_appends: bool = False,
    columns: Collection[str] | None = None,
) -> Changes:
    """The changes that some of the commits up to the snapshot made.

    With `only_appends`, no earlier row is compared, so the first commit may change the columns.
    With `columns`, no other will be read, so what became of the others does not matter.
    """
    chosen = {commit.version for commit in commits}
    span = snapshot.commits_after(min(commit.parent for commit in commits)) if commits else ()
    if not any(commit.changes_data or commit.changes_metadata for commit in span):
        return Changes(snapshot)
    start = span[0].parent
    before = snapshot.at(start) if start >= 0 else None
    for commit in span[1:] if only_appends else span:
        if commit.changes_metadata and commit.version > 0:
            _check_comparable(snapshot.at(commit.version - 1), snapshot, columns)
    ledger = _FileTally(before.live_files if before else {})
    feed: list[DataFile] = []
    for commit in span:
        wanted = commit.version in chosen
        change_files = trusted_feed(snapshot, commit) if wanted else ()
        ledger.apply(commit, counted=wanted and not change_files)
        feed += change_files
    changes = Changes(snapshot, tuple(_paired(ledger.weights)), tuple(feed))
    _check_present(changes)
    return changes


class _FileTally:
    """Counts a file only when it really comes or goes: a log may add or remove one twice."""

    def __init__(self, before: Mapping[DataFile, DataFile]) -> None:
        self.weights: Counter[DataFile] = Counter()
        self._before = before
        self._since: dict[DataFile, DataFile | None] = {}

    def apply(self, commit: Commit, counted: bool) -> None:
        for files, weight in ((commit.removed, int(counted)), (commit.moved_out, 0)):
            for file in files:
                if live := self._live(file):
                    self.weights[live] -= weight
                self._since[file] = None
        for files, weight in ((commit.added, int(counted)), (commit.moved_in, 0)):
            for file in files:
                if not self._live(file):
                    self.weights[file] += weight
                self._since[file] = file

    def _live(self, file: DataFile) -> DataFile | None:
        return self._since[file] if file in self._since else self._before.get(file)


def _paired(weights: Mapping[DataFile, int]) -> Iterator[FileChange]:
    """A file that only changed its deletion vector changed by the vectors' difference."""
    by_path: dict[str, tuple[list[DataFile], list[DataFile]]] = defaultdict(lambda: ([], []))
    for file, weight in weights.items():
        by_path[file.path][weight > 0].extend([file] * abs(weight))
    for gone, come in by_path.values():
        if len(gone) == len(come) == 1:
            yield FileChange(gone[0], -1, unless=come[0])
            if gone[0].deletion_vector:
                yield FileChange(come[0], 1, unless=gone[0])
        else:
            yield from (FileChange(file, -1) for file in gone)
            yield from (FileChange(file, 1) for file in come)


def _check_comparable(
    earlier: Snapshot, snapshot: Snapshot, columns: Collection[str] | None
) -> None:
    """Old files are read in the new schema, which is right only if columns were just added."""
    old, new = earlier.layout, snapshot.layout
    if not extends(new, old, columns):
        raise HistoryLost(
            f"The columns or partitioning of {snapshot.name} changed after version "
            f"{earlier.version}, so its earlier rows cannot be compared with its later ones."
        )


def _check_present(changes: Changes) -> None:
    """Find out now, while the caller can still choose to recompute, that a file was vacuumed."""
    snapshot = changes.snapshot
    gone = (c.file for c in changes.files if not c.unless and c.file not in snapshot.live_files)
    for file in gone:
        if snapshot.locate(file.path).stat() is None:
            raise MissingFile.at(snapshot.locate(file.path))
