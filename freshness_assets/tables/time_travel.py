"""A table's earlier versions, chosen by number or by time, and its change feed between two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.libraries import DuckConnection
from freshness_assets.tables.changes import WEIGHT, changes_in
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.evolution import RESHAPED, extends
from freshness_assets.tables.feed import trusted_feed
from freshness_assets.tables.parquet import CHANGE_TYPE
from freshness_assets.tables.scan import no_rows, per_file, select_from
from freshness_assets.tables.snapshot import Commit, DataFile, Snapshot
from freshness_assets.tables.timeline import version_as_of

Point = int | datetime
"""A version, or a moment."""

_VERSION, _TIMESTAMP = "_commit_version", "_commit_timestamp"
_FEED_COLUMNS = {CHANGE_TYPE: t.STRING, _VERSION: t.BIGINT, _TIMESTAMP: t.TIMESTAMP}


def as_of(table: Snapshot, point: Point) -> Snapshot:
    """The table as it was then."""
    return table.at(point if isinstance(point, int) else version_as_of(table, point))


def require_past(table: Snapshot, point: Point) -> None:
    """A query of a moment after the last commit would give other rows once there is a next one."""
    if isinstance(point, datetime) and point > table.timestamp:
        raise HistoryLost(
            f"{_spelled(point)} is after the latest version of {table.name}.\n"
            f"Ask for version {table.version}, or for {_spelled(table.timestamp)} or earlier."
        )


@dataclass(frozen=True)
class ChangeFeed:
    """The rows that `commits` changed, in the columns of `table`."""

    table: Snapshot
    commits: Sequence[Commit]

    @classmethod
    def between(cls, table: Snapshot, start: Point, end: Point | None) -> "ChangeFeed":
        """Both ends are included."""
        require_past(table, start)
        first = table.at(start if isinstance(start, int) else _first_since(table, start))
        last = table
        if end is not None:
            last = as_of(table, min(end, table.version) if isinstance(end, int) else end)
        if last.version < first.version:
            raise HistoryLost(
                f"The changes of {table.name} would start at version {first.version} and end "
                f"before it, at {last.version}."
            )
        commits = last.commits_after(first.version - 1)
        for version in (first, *(last.at(c.version) for c in commits if c.changes_metadata)):
            _require_feed(version, last)
        for commit in commits:
            if RESHAPED in commit.info:
                raise _columns_changed(table, commit.version)
        fits = extends(table.layout, last.layout) and set(last.schema) <= set(table.schema)
        return cls(table if fits else last, [commit for commit in commits if commit.changes_data])

    @cached_property
    def schema(self) -> t.Schema:
        return (*self.table.schema, *(t.Field(*column) for column in _FEED_COLUMNS.items()))

    def rows(self, connection: DuckConnection, columns: Sequence[str]) -> Sql:
        """A SELECT, for `connection` only, of at least `columns`."""
        stored = [name for name in columns if name not in _FEED_COLUMNS]
        selects = joined(self._selects(connection, stored), " UNION ALL BY NAME ")
        return selects or no_rows(self.table, stored, _FEED_COLUMNS)

    def _selects(self, connection: DuckConnection, columns: Sequence[str]) -> Iterator[Sql]:
        """One for all change files, one for all appends, and one for each other commit."""
        logged: list[tuple[DataFile, Commit]] = []
        appended: list[tuple[DataFile, Commit]] = []
        for commit in self.commits:
            if change_files := trusted_feed(self.table, commit):
                logged += [(file, commit) for file in change_files]
            elif not commit.removed and not any(file.deletion_vector for file in commit.added):
                appended += [(file, commit) for file in commit.added]
            else:
                changes = changes_in(self.table.at(commit.version), [commit], only_appends=True)
                yield sql(
                    "SELECT *, CASE WHEN {} > 0 THEN 'insert' ELSE 'delete' END AS {}, {}"
                    " FROM ({})",
                    identifier(WEIGHT),
                    identifier(CHANGE_TYPE),
                    joined(sql("{} AS {}", v, identifier(k)) for k, v in _stamps([commit]).items()),
                    replace(changes, snapshot=self.table).rows(connection, columns),
                )
        for pairs, kind in ((logged, identifier(CHANGE_TYPE)), (appended, literal("insert"))):
            if pairs:
                files, commits = zip(*pairs, strict=True)
                extras = {CHANGE_TYPE: kind, **_stamps(commits)}
                yield select_from(connection, self.table, columns, files, extras, pairs is logged)


def _stamps(commits: Sequence[Commit]) -> dict[str, Sql]:
    """The commit columns, for files that each belong to the commit in the same place."""
    return {
        _VERSION: per_file([literal(commit.version) for commit in commits], t.BIGINT),
        _TIMESTAMP: per_file([literal(c.timestamp.isoformat()) for c in commits], t.TIMESTAMP),
    }


def _first_since(table: Snapshot, moment: datetime) -> int:
    """The first version committed at that moment or later."""
    first = table.version
    for commit in table.history():
        if commit.timestamp < moment:
            return first
        first = commit.version
    return first if first == 0 else as_of(table, moment).version


def _require_feed(version: Snapshot, last: Snapshot) -> None:
    if not protocol.is_on(version.properties, protocol.CHANGE_FEED):
        raise HistoryLost(
            f"{version.name} recorded no change feed at version {version.version}.\n"
            f"Set its property {protocol.CHANGE_FEED} to true, and start from that version."
        )
    if not extends(last.layout, version.layout):
        raise _columns_changed(last, version.version)


def _columns_changed(table: Snapshot, version: int) -> HistoryLost:
    return HistoryLost(
        f"The columns of {table.name} changed within this range, at or after version {version}.\n"
        "Ask for the changes before that and after it separately."
    )


def _spelled(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
