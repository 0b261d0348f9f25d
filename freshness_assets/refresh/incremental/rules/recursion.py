"""A recursive CTE, which has no rule of its own: the keyed rule, with no key."""

from collections.abc import Mapping

from freshness_assets.compiler.plan import Column
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental.change import Side
from freshness_assets.refresh.incremental.keys import Keys, KeySet
from freshness_assets.refresh.incremental.rules.keyed import Keyed
from freshness_assets.refresh.incremental.trees import render_with


class Recursive(Keyed):
    """Its inputs are the parts of the CTE that do not read the CTE."""

    label = "recursive CTE"
    method = "recomputed on any change"
    has_key = False

    def touched(self) -> KeySet | None:
        return self._keys_in_changes(*((source, ()) for source in self.inputs))

    def recompute(self, side: Side, touched: KeySet) -> Sql | None:
        return self._rows(side, None)

    @property
    def _passes(self) -> Mapping[Sql, Column]:
        return {}

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        return render_with(self.node, {source.node: source.rows(side) for source in self.inputs})
