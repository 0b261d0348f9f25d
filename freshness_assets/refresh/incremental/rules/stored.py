"""Operators that keep rows between refreshes, and are read from there like a table."""

from abc import abstractmethod
from collections.abc import Sequence

from freshness_assets.compiler.plan import Column, Node
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.once import once
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.workspace import Workspace


class Stored(Operator):
    def __init__(
        self, work: Workspace, node: Node, inputs: Sequence[Operator], previous: Store
    ) -> None:
        super().__init__(work, node, inputs)
        self.previous = previous

    def store(self, side: Side) -> Store:
        return self.previous if side is Side.OLD else self._updated[0]

    @once
    def size(self) -> int:
        return self.previous.row_count

    @property
    def reads_sources(self) -> bool:
        return False

    @property
    def is_updated(self) -> bool:
        return True

    def _anticipate(self, key: Sequence[Column]) -> None:
        self.store(Side.NEW).anticipate(key)

    def _change(self) -> Change:
        return self._updated[1]

    @once
    def _updated(self) -> tuple[Store, Change]:
        return self._patch() if self.previous.exists else (self._build(), Change())

    @abstractmethod
    def _build(self) -> Store:
        """From all the new rows of its inputs."""

    @abstractmethod
    def _patch(self) -> tuple[Store, Change]: ...
