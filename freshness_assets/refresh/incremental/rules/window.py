"""Window functions, and so QUALIFY: the keyed rule, with the partition as the key."""

from collections.abc import Iterable, Mapping, Sequence

from freshness_assets.compiler.plan import Column, Scalar, Window
from freshness_assets.compiler.render import render_over
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental.change import Side
from freshness_assets.refresh.incremental.keys import Keys, KeySet, plain_column
from freshness_assets.refresh.incremental.operator import Operator, same
from freshness_assets.refresh.incremental.rules.keyed import Keyed
from freshness_assets.refresh.incremental.workspace import Workspace


class Partitions(Keyed):
    def __init__(self, work: Workspace, node: Window, source: Operator) -> None:
        super().__init__(work, node, [source])
        self.source, self.partition = source, node.partition
        self.has_key = bool(node.partition)
        if self.has_key:
            self.label, self.method = "window", "recomputes the partitions that changed"
        else:
            self.label, self.method = "window without PARTITION BY", "recomputed on any change"

    def lookups(self) -> Iterable[tuple[Operator, Sequence[Scalar]]]:
        yield self.source, self.partition

    def touched(self) -> KeySet | None:
        return self._keys_in_changes((self.source, self.partition))

    def recompute(self, side: Side, touched: KeySet) -> Sql | None:
        return self._rows(side, touched.on(self.partition))

    @property
    def _passes(self) -> Mapping[Sql, Column]:
        return same([column for column in map(plain_column, self.partition) if column])

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        rows = self.source.rows(side, keys)
        return rows and render_over(self.node, [rows])
