"""ORDER BY with LIMIT or OFFSET.

    top_n(A_new) = top_n(P + ΔA, up to the last row of P)

P is a stored prefix of A in sorted order, longer than is asked for so that deletes seldom use it
up. Ties are broken by the other columns, which gives every row one place.
"""

from collections.abc import Mapping

from freshness_assets.compiler.plan import Column, Sort
from freshness_assets.compiler.render import sort_key
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.rules.stored import Stored
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.workspace import Workspace

SPARE_ROWS = 1000


class Limit(Stored):
    label = "ORDER BY with LIMIT"
    method = "merges the changed rows into the stored leading rows"

    def __init__(self, work: Workspace, node: Sort, source: Operator, previous: Store) -> None:
        super().__init__(work, node, [source], previous)
        self.sort, self.source = node, source
        self.needed = node.offset + (node.limit or 0)
        self.capacity = None if node.limit is None else 2 * self.needed + SPARE_ROWS
        ordered = (sort_key(key) for key in node.keys if not key.value.constant)
        self.order = joined([*ordered, *bags.identity(source.columns)])

    def _build(self) -> Store:
        return self._store_leading(self.source.rows(Side.NEW), whole=True)

    def _patch(self) -> tuple[Store, Change]:
        change = self.source.settled
        if not change:
            return self.previous, Change()
        prefix = self.previous.rows()
        rows = bags.without(bags.union([prefix, change.added]), change.removed, self.source.columns)
        whole = self.previous.whole
        if rows and prefix and not whole:
            rows = self._up_to_last(rows, prefix)
        store = self._store_leading(rows, whole)
        if not store.whole and store.row_count < max(self.needed, 1):
            self._note_recomputed(self.source)
            store = self._build()
        return store, Change(self._page(store), self._page(self.previous))

    @property
    def _passes(self) -> Mapping[Sql, Column]:
        return {}

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        return self._page(self.store(side))

    def _up_to_last(self, rows: Sql, prefix: Sql) -> Sql:
        """Past the prefix's last row, unknown rows may lie between the known ones."""
        return sql(
            "SELECT {ids} FROM ("
            " SELECT *, max(stored) OVER (ORDER BY {order}"
            "  RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS covered"
            " FROM (SELECT *, 0 AS stored FROM ({rows}) UNION ALL SELECT *, 1 FROM ({prefix}))"
            ") WHERE covered = 1 AND stored = 0",
            ids=bags.ids(self.source.columns),
            order=self.order,
            rows=rows,
            prefix=prefix,
        )

    def _store_leading(self, rows: Sql | None, whole: bool) -> Store:
        """`whole` says that `rows` are all the input has."""
        if rows and self.capacity is not None:
            rows = sql("SELECT * FROM ({}) ORDER BY {} LIMIT {}", rows, self.order, self.capacity)
        store = self.previous.replaced(None, rows)
        return store.marked(whole and store.row_count != self.capacity)

    def _page(self, store: Store) -> Sql | None:
        rows = store.rows()
        limit = sql("ALL") if self.sort.limit is None else self.sort.limit
        return rows and sql(
            "SELECT {} FROM (SELECT * FROM ({}) ORDER BY {} LIMIT {} OFFSET {})",
            *(bags.ids(self.columns), rows, self.order, limit, self.sort.offset),
        )
