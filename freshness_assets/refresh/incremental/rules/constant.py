"""Rows that depend on no source, such as VALUES.

ΔC = ∅
"""

from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.trees import render_with


class ConstantRows(Operator):
    label = "constant rows"
    method = "never change"

    def _change(self) -> Change:
        return Change()

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        rows = render_with(self.node, {})
        return keys.matching(rows) if keys else rows
