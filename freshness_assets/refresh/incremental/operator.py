"""What every change rule offers to the rules above it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence

from freshness_assets.compiler.plan import Column, Node, Scalar
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental import bags, sizes
from freshness_assets.refresh.incremental.change import Change, Settled, Side
from freshness_assets.refresh.incremental.keys import Keys, KeySet, plain_column
from freshness_assets.refresh.incremental.once import once
from freshness_assets.refresh.incremental.trees import id_set
from freshness_assets.refresh.incremental.workspace import Workspace

Link = tuple[Scalar, Scalar]
"""A value of a near relation and one of a far one, which are equal in rows that join."""


class Operator(ABC):
    """A plan node during one refresh: its old rows, its new rows, and the change between them."""

    label: str
    """What users call it."""
    method: str
    """How it is kept up to date, for `explain`."""

    def __init__(self, work: Workspace, node: Node, inputs: Sequence["Operator"]) -> None:
        self.work = work
        self.node = node
        self.columns = node.columns
        self.inputs = tuple(inputs)

    @once
    def change(self) -> Change:
        return self._change()

    @once
    def settled(self) -> Settled:
        return self.work.settle(self.change, self.columns)

    def rows(self, side: Side, keys: Keys | None = None) -> Sql | None:
        """Exactly the rows that have one of `keys`, or without keys, all of them."""
        pushed = keys and self._push(keys)
        found = self._rows(side, pushed)
        if keys and (not pushed or len(pushed.values) < len(keys.values)):
            return keys.matching(found)
        return found

    def kept(self, keys: Keys | None = None) -> Sql | None:
        """The rows that were neither added nor removed."""
        if not self.settled.added:
            return self.rows(Side.NEW, keys)
        if not self.settled.removed:
            return self.rows(Side.OLD, keys)
        return bags.without(self.rows(Side.NEW, keys), self.settled.added, self.columns)

    def partners(self, rows: Sql, links: Sequence[Link]) -> Keys | None:
        """The keys that find this operator's partners for `rows`, if they are worth using."""
        if not links or self.is_small:
            return None
        near, far = zip(*links, strict=True)
        return KeySet.of(self.work, [(rows, near)]).on(far)

    @once
    def size(self) -> int:
        """Roughly how many rows are read to give all of its own."""
        return sum(source.size for source in self.inputs)

    @property
    def is_small(self) -> bool:
        return self.size < sizes.FEW_ROWS

    @property
    def reads_sources(self) -> bool:
        """Whether its rows come from source tables, rather than from stored state."""
        return any(source.reads_sources for source in self.inputs)

    @property
    def recomputes_whole(self) -> bool:
        """Whether even a small change has it computed from all its source rows."""
        return False

    @property
    def is_updated(self) -> bool:
        """Whether its rows are known to be replaced or deleted, and not only added to."""
        return any(source.is_updated for source in self.inputs)

    def lookups(self) -> Iterable[tuple["Operator", Sequence[Scalar]]]:
        """The inputs whose earlier rows its rule is likely to look up, and by which key."""
        return ()

    def anticipate(self, key: Sequence[Scalar]) -> None:
        """Say that rows will be looked up by `key`, so that a first build can index them."""
        columns = filter(None, map(plain_column, key))
        if passed := [self._passes[column.id] for column in columns if column.id in self._passes]:
            self._anticipate(passed)

    def _anticipate(self, key: Sequence[Column]) -> None:
        for source in self.inputs:
            source.anticipate(bags.references(key))

    def _note_recomputed(self, *inputs: "Operator") -> None:
        if any(source.reads_sources for source in inputs):
            self.work.recomputed.append(self.label)

    def _push(self, keys: Keys) -> Keys | None:
        """The part of `keys` that `_rows` can apply."""
        return keys.through(self._passes)

    @property
    def _passes(self) -> Mapping[Sql, Column]:
        """For each output column by which rows can be looked up, the column `_rows` wants."""
        return same(self.columns)

    @abstractmethod
    def _rows(self, side: Side, keys: Keys | None) -> Sql | None: ...

    @abstractmethod
    def _change(self) -> Change: ...


def operators_of(root: Operator) -> Iterator[Operator]:
    """It and all below it."""
    yield root
    for source in root.inputs:
        yield from operators_of(source)


def same(columns: Sequence[Column]) -> dict[Sql, Column]:
    return {column.id: column for column in columns}


def links(
    conditions: Sequence[Scalar], near: Sequence[Column], far: Sequence[Column]
) -> list[Link]:
    """The equalities among `conditions` that have one side in `near` and the other in `far`."""
    near_ids, far_ids = id_set(near), id_set(far)
    pairs = [condition.equality for condition in conditions if condition.equality]
    return [
        (a, b)
        for pair in pairs
        for a, b in (pair, pair[::-1])
        if a.reads and b.reads and id_set(a.reads) <= near_ids and id_set(b.reads) <= far_ids
    ]
