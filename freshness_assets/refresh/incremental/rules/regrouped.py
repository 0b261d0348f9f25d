"""Aggregates that have no partial state, such as `median`: the keyed rule, by group."""

from collections.abc import Iterable, Mapping, Sequence

from freshness_assets.compiler.plan import Aggregate, Column, Scalar
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental.change import Side
from freshness_assets.refresh.incremental.keys import Keys, KeySet
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.rules.keyed import Keyed
from freshness_assets.refresh.incremental.trees import render_with
from freshness_assets.refresh.incremental.workspace import Workspace


class Regrouped(Keyed):
    """Its output is always stored, so rows are never looked up here by any other key."""

    def __init__(self, work: Workspace, node: Aggregate, source: Operator) -> None:
        super().__init__(work, node, [source])
        self.source, self.group = source, node.keys
        self.has_key = bool(node.keys)
        if self.has_key:
            self.label, self.method = "aggregate", "recomputes the groups that changed"
        else:
            self.label, self.method = "aggregate without GROUP BY", "recomputed on any change"

    def lookups(self) -> Iterable[tuple[Operator, Sequence[Scalar]]]:
        yield self.source, self.group

    def touched(self) -> KeySet | None:
        return self._keys_in_changes((self.source, self.group))

    def recompute(self, side: Side, touched: KeySet) -> Sql | None:
        return self._rows(side, touched.on(self.group))

    @property
    def _passes(self) -> Mapping[Sql, Column]:
        return {}

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        return render_with(self.node, {self.source.node: self.source.rows(side, keys)})
