"""INTERSECT and EXCEPT, with or without ALL: the keyed rule, with the whole row as the key."""

from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental.bags import references
from freshness_assets.refresh.incremental.change import Side
from freshness_assets.refresh.incremental.keys import Keys, KeySet
from freshness_assets.refresh.incremental.rules.keyed import Keyed
from freshness_assets.refresh.incremental.trees import render_with


class SetDifference(Keyed):
    label = "INTERSECT or EXCEPT"
    method = "counts the changed rows on both sides again"

    def touched(self) -> KeySet | None:
        return self._keys_in_changes(*((s, references(s.columns)) for s in self.inputs))

    def recompute(self, side: Side, touched: KeySet) -> Sql | None:
        return self._rows(side, touched.on(references(self.columns)))

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        given = {
            source.node: source.rows(side, keys and keys.moved(self.columns, source.columns))
            for source in self.inputs
        }
        return render_with(self.node, given)
