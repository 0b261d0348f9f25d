"""A source table. Its change comes from its log, its change feed, or our own change files."""

from freshness_assets.dialect.plan import Scan
from freshness_assets.duck.text import Sql, sql
from freshness_assets.refresh.views import bags
from freshness_assets.refresh.views.change import Change, Side
from freshness_assets.refresh.views.keys import Keys
from freshness_assets.refresh.views.lookup import Table, reading_cost
from freshness_assets.refresh.views.once import once
from freshness_assets.refresh.views.operator import Operator
from freshness_assets.refresh.views.source_changes import SourceChanges
from freshness_assets.refresh.views.workspace import Workspace


class Source(Operator):
    method = "its changes are read from its log"

    def __init__(self, work: Workspace, node: Scan, changes: SourceChanges) -> None:
        super().__init__(work, node, [])
        self.changes = changes
        self.label = str(node.source)

    @once
    def size(self) -> int:
        return reading_cost(self.changes.snapshot)

    @property
    def reads_sources(self) -> bool:
        return True

    def _change(self) -> Change:
        if not self.changes:
            return Change()
        rows = self.changes.rows(self.work.connection, self.columns)
        select = sql("SELECT {} FROM ({})", bags.ids(self.columns), rows)
        if self.changes.only_inserts:
            return Change(added=select)
        if len(self.changes.commits) > 1:
            # A row that came and went in between belongs to neither side, and may be a bad one.
            return self.work.settle_weighted(rows, self.columns)
        return Change(
            sql("{} WHERE {} > 0", select, bags.WEIGHT), sql("{} WHERE {} < 0", select, bags.WEIGHT)
        )

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        old = side is Side.OLD and self.changes
        snapshot = self.changes.before if old else self.changes.snapshot
        return Table(self.work, snapshot, self.columns).rows(keys)
