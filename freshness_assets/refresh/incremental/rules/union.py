"""UNION ALL.

Δ(A + B) = ΔA + ΔB
"""

from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.operator import Operator


class Union(Operator):
    label = "UNION ALL"
    method = "passes on the changes of each branch"

    def _change(self) -> Change:
        return Change.total(map(self._branch_change, self.inputs))

    def _branch_change(self, branch: Operator) -> Change:
        return branch.change.map(lambda rows: bags.renamed(rows, branch.columns, self.columns))

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        return bags.union(
            bags.renamed(
                branch.rows(side, keys and keys.moved(self.columns, branch.columns)),
                branch.columns,
                self.columns,
            )
            for branch in self.inputs
        )


class CteRead(Union):
    """A further read of a CTE, which has column ids of its own."""

    label = "projection"
