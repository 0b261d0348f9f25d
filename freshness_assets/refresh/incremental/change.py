"""How a bag of rows changed between the last refresh and this one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum

from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental.bags import union


class Side(Enum):
    OLD = "as of the last refresh"
    NEW = "as of this refresh"


@dataclass(frozen=True)
class Change:
    """new = old - removed + added. It is false if it is known to be empty.

    `added` is part of the new bag and `removed` part of the old. No rule makes up a row that
    neither holds, so no expression above can fail on a row that a recompute would never see.
    A row may be in both, and either may turn out to be empty, unless the change is `Settled`.
    """

    added: Sql | None = None
    removed: Sql | None = None

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)

    @property
    def rows(self) -> Sql | None:
        return union((self.added, self.removed))

    def map(self, step: Callable[[Sql], Sql | None]) -> "Change":
        return Change(self.added and step(self.added), self.removed and step(self.removed))

    def each(self, step: Callable[[Sql, Side], Sql | None]) -> "Change":
        """Like `map`, telling `step` which side the rows belong to."""
        return Change(
            self.added and step(self.added, Side.NEW), self.removed and step(self.removed, Side.OLD)
        )

    def inverse(self) -> "Change":
        return Change(self.removed, self.added)

    @staticmethod
    def total(changes: "Iterable[Change]") -> "Change":
        parts = list(changes)
        return Change(union(part.added for part in parts), union(part.removed for part in parts))


@dataclass(frozen=True)
class Settled(Change):
    """A change that is computed, in which no row is both added and removed."""

    rows_added: int = 0
    rows_removed: int = 0
