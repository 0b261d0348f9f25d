"""A table's history without the commits that a rewind has undone.

A rewind is a commit that returns the table to an earlier version, and says which. Going back from
the newest version and following those links gives the commits that still count.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.snapshot import Commit, Snapshot

REWIND_APP = "freshness-rewind"
"""The app transaction that holds the version of the table's latest rewind."""
REWOUND_TO = "freshnessRewoundTo"
"""The key, in a rewind's commit information, of the version that it returned to."""
EMPTY = -1
"""The version before a table's first."""


def version_as_of(table: Snapshot, moment: datetime | None) -> int:
    for commit in table.history():
        if moment and commit.timestamp <= moment:
            return commit.version
    raise HistoryLost(f"The history of {table.name} does not reach back to {moment}.")


def rewound_since(table: Snapshot, version: int) -> bool:
    return table.transactions.get(REWIND_APP, EMPTY) > version


def is_rewind(commit: Commit) -> bool:
    return REWOUND_TO in commit.info


def previous_version(commit: Commit) -> int:
    """The version whose rows the commit started from, or returned to."""
    return int(commit.info.get(REWOUND_TO, commit.parent))


class Timeline:
    """The commits that lead to `tip`: the newest version, or one that a rewind would return to."""

    def __init__(self, table: Snapshot, tip: int | None = None) -> None:
        self.table = table
        self.tip = table.version if tip is None else tip
        self._reached, self._versions = self.tip, {self.tip}

    def newest_first(self) -> Iterator[Commit]:
        """Rewinds are among them. Raises `HistoryLost` where the log ends before the table does."""
        version = self.tip
        while version > EMPTY:
            yield (commit := self.table.commit(version))
            version = previous_version(commit)

    def keeps(self, version: int) -> bool:
        """Whether no change that the table had at `version` has been undone."""
        return self._meeting_point(version) is not None

    def since(self, version: int) -> list[Commit] | None:
        """The commits to apply to `version`, oldest first; None unless the timeline `keeps` it."""
        if self.is_straight_from(version):
            return list(self.table.commits_after(version))
        if (start := self._meeting_point(version)) is None:
            return None
        commits, at = [], self.tip
        while at > start:
            commits.append(self.table.commit(at))
            at = previous_version(commits[-1])
        return [commit for commit in reversed(commits) if not is_rewind(commit)]

    def is_straight_from(self, version: int) -> bool:
        """Whether every one of the table's commits after `version` counts."""
        return self.tip == self.table.version and not rewound_since(self.table, version)

    def _meeting_point(self, version: int) -> int | None:
        """A version of the timeline that has the same rows as `version`."""
        while not self.passes_through(version):
            commit = self.table.commit(version)
            if commit.changes_data and not is_rewind(commit):
                return None
            version = previous_version(commit)
        return version

    def passes_through(self, version: int) -> bool:
        """What is older than the log is older than any version that a rewind could return to."""
        if self.is_straight_from(version):
            return True
        with suppress(HistoryLost):
            while self._reached > version:
                self._reached = previous_version(self.table.commit(self._reached))
                self._versions.add(self._reached)
        return version in self._versions or version < self._reached
