"""A source table. Its change comes from its log, its change feed, or our own change files."""

from collections.abc import Callable, Sequence

from freshness_assets.compiler.plan import Column, Scan
from freshness_assets.duck.text import Sql, sql
from freshness_assets.refresh.incremental import bags, sizes
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.file_diff import differing
from freshness_assets.refresh.incremental.indexes import is_scattered
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.lookup import TableReader, is_hashable
from freshness_assets.refresh.incremental.once import once
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.source_changes import SourceChanges
from freshness_assets.refresh.incremental.source_copy import SourceCopy
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.tables.delta.protocol import CHANGE_FEED, DELETION_VECTORS, is_on


class SourceTable(Operator):
    method = "its changes are read from its log"

    def __init__(
        self,
        work: Workspace,
        node: Scan,
        find: Callable[[], SourceChanges],
        copy: SourceCopy,
        is_cdc: bool | None,
    ) -> None:
        """`is_cdc` says whether AUTO CDC feeds it. It is None for a table of another writer's."""
        super().__init__(work, node, [])
        self._find, self._copy, self._is_cdc = find, copy, is_cdc
        self._copy_keys: list[list[str]] = []
        self.label = str(node.source)

    @once
    def changes(self) -> SourceChanges:
        """Found late, so that a plan can be explained before its sources exist."""
        return self._find()

    @once
    def size(self) -> int:
        return sizes.reading_cost(self.changes.snapshot.files)

    @property
    def reads_sources(self) -> bool:
        return True

    @property
    def is_updated(self) -> bool:
        return bool(self._is_cdc) or self._has(CHANGE_FEED) or self._has(DELETION_VECTORS)

    def updated_copy(self) -> Store | None:
        """The copy of its rows for the next refresh, if it is worth having one."""
        copy, rows = self._copy, sizes.table_rows(self.changes.snapshot)
        if copy.store.exists and self.changes.row_count > rows // 4 + sizes.FEW_ROWS:
            return None
        # Rows that cancel each other gather in it, until it is written afresh.
        if copy.store.exists and copy.store.row_count <= 2 * rows + sizes.FEW_ROWS:
            return copy.after(self.settled).store
        if not (copy.store.exists or self._copy_keys):
            return None
        self.work.indexes.forget(self._index_label)
        store = copy.holding(self._rows(Side.NEW, None)).store
        for names in self._copy_keys:
            store.request_index([column for column in self.columns if column.name in names])
        return store

    def withdraw_requests(self) -> None:
        """Make no copy if it has none yet."""
        self._copy_keys.clear()

    def _has(self, property_name: str) -> bool:
        return is_on(self.changes.snapshot.properties, property_name)

    @property
    def _index_label(self) -> str:
        return f"{self.label} {self.changes.snapshot.id}"

    def _anticipate(self, key: Sequence[Column]) -> None:
        snapshot = self.changes.snapshot
        table = TableReader(self.work, snapshot, self.columns, self._index_label)
        if self._is_cdc is not None or self._has(DELETION_VECTORS) or not self._has(CHANGE_FEED):
            table.anticipate(key)
        elif is_scattered(key) and sizes.is_worth_indexing(snapshot.files, snapshot):
            self._copy_keys.append([column.name for column in key if is_hashable(column.type)])

    def _change(self) -> Change:
        changes = self.changes
        if not changes:
            return Change()
        rows = changes.rows(self.work.connection, self.columns)
        if not changes.logged.files:
            are_few = changes.row_count < sizes.FEW_ROWS
            settle = self.work.settle_weighted if are_few else self.work.settle_signed
            return settle(rows, self.columns)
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
        changes = self.changes
        if keys and self._copy.store.exists:
            return self._copy.rows(keys, self.settled if side is Side.NEW else Change())
        snapshot = changes.before if side is Side.OLD and changes else changes.snapshot
        if not (keys and changes.rewrites_much):
            return TableReader(self.work, snapshot, self.columns, self._index_label).rows(keys)
        table = TableReader(self.work, snapshot, self.columns)
        are_few = changes.row_count <= sizes.most_to_look_up(sizes.table_rows(snapshot))
        if are_few and (names := table.key_to_index(keys, table.find(keys))):
            self._copy_keys.append(names)
        return table.rows(keys)
