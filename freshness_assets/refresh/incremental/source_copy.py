"""A private copy of a source's rows, for one whose writer replaces most files to change a few rows.

An index of such files would be out of date at every commit. The copy is only ever added to, with
weighted rows from the source's change feed, so an index of it lasts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from freshness_assets.compiler.plan import Column
from freshness_assets.definitions.types import BIGINT
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.workspace import Workspace


@dataclass(frozen=True)
class SourceCopy:
    """The source's rows as of the last refresh are the sum of the rows in `store`."""

    store: Store

    @classmethod
    def unwritten(cls, work: Workspace, columns: Sequence[Column], label: str) -> "SourceCopy":
        return cls(Store(work, (*columns, Column(bags.WEIGHT, "weight", BIGINT)), (), label))

    @property
    def _columns(self) -> tuple[Column, ...]:
        return self.store.columns[:-1]

    def rows(self, keys: Keys, since: Change) -> Sql | None:
        """Those that have `keys`, after the change `since`."""
        later = keys.matching(self._weighted(since)) if since else None
        weighted = bags.union([self.store.rows(keys), later])
        return weighted and bags.copies(bags.netted(weighted, self._columns), self._columns)

    def after(self, change: Change) -> "SourceCopy":
        return replace(self, store=self.store.extended(self._weighted(change))) if change else self

    def holding(self, rows: Sql | None) -> "SourceCopy":
        return replace(self, store=self.store.replaced(None, self._weighted(Change(rows))))

    def _weighted(self, change: Change) -> Sql:
        return bags.weighted(change.added, change.removed, self._columns)
