"""The rule for operators whose rows for one key depend only on their inputs' rows for that key.

Δf(A) = f(A_new where key ∈ K) - f(A_old where key ∈ K),  K = the keys in ΔA
"""

from abc import abstractmethod

from freshness_assets.compiler.plan import Scalar
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.keys import KeySet
from freshness_assets.refresh.incremental.operator import Operator


class Keyed(Operator):
    """With no key at all, any change recomputes the whole operator."""

    has_key = True

    @property
    def recomputes_whole(self) -> bool:
        return not self.has_key and self.reads_sources

    @abstractmethod
    def touched(self) -> KeySet | None:
        """The keys whose rows may have changed; None if there is none."""

    @abstractmethod
    def recompute(self, side: Side, touched: KeySet) -> Sql | None:
        """The rows for those keys."""

    def _change(self) -> Change:
        touched = self.touched()
        if touched is None:
            return Change()
        return Change(self.recompute(Side.NEW, touched), self.recompute(Side.OLD, touched))

    def _keys_in_changes(self, *keyed: tuple[Operator, tuple[Scalar, ...]]) -> KeySet | None:
        """The values that each operator's key takes in that operator's change."""
        parts = [(rows, key) for source, key in keyed if (rows := source.settled.rows)]
        if not parts:
            return None
        if not self.has_key:
            self._note_recomputed(*self.inputs)
        return KeySet.of(self.work, parts)
