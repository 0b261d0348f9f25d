"""A source table. Its change comes from its log, its change feed, or our own change files."""

from collections.abc import Callable

from freshness_assets.compiler.plan import Scan
from freshness_assets.duck.text import Sql, sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.file_diff import differing
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.lookup import TableReader, reading_cost
from freshness_assets.refresh.incremental.once import once
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.source_changes import SourceChanges
from freshness_assets.refresh.incremental.workspace import Workspace


class SourceTable(Operator):
    method = "its changes are read from its log"

    def __init__(self, work: Workspace, node: Scan, find: Callable[[], SourceChanges]) -> None:
        super().__init__(work, node, [])
        self._find = find
        self.label = str(node.source)

    @once
    def changes(self) -> SourceChanges:
        """Found late, so that a plan can be explained before its sources exist."""
        return self._find()

    @once
    def size(self) -> int:
        return reading_cost(self.changes.snapshot)

    @property
    def reads_sources(self) -> bool:
        return True

    def _change(self) -> Change:
        changes = self.changes
        if not changes:
            return Change()
        rows = changes.rows(self.work.connection, self.columns)
        if not changes.logged.files:
            return self.work.settle_signed(rows, self.columns)
        added, removed = changes.with_sign(1), changes.with_sign(-1)
        condition: Sql | None = sql("TRUE")
        if added and removed:
            table = TableReader(self.work, changes.snapshot, self.columns)
            condition = differing(table, [change.file for change in changes.logged.files], rows)
        if condition is None:
            return Change()
        # Over several commits a row can come and go. It is of neither side, and may be a bad one.
        if changes.only_inserts or (changes.is_by_file and len(changes.commits) == 1):
            return Change(self._read(added, condition), self._read(removed, condition))
        return self.work.settle_weighted(sql("FROM ({}) WHERE {}", rows, condition), self.columns)

    def _read(self, changes: SourceChanges, condition: Sql) -> Sql | None:
        if not changes:
            return None
        rows = changes.rows(self.work.connection, self.columns)
        return sql("SELECT {} FROM ({}) WHERE {}", bags.ids(self.columns), rows, condition)

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        old = side is Side.OLD and self.changes
        snapshot = self.changes.before if old else self.changes.snapshot
        return TableReader(self.work, snapshot, self.columns).rows(keys)
