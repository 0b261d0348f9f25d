"""Inner and cross joins of any number of inputs, with the filters on them.

Δ(A ⋈ B) = ΔA⁺ ⋈ B_new - ΔA⁻ ⋈ B_old + A_kept ⋈ ΔB

A_kept is what A's old and new rows share. The shorter ΔA ⋈ B_new + A_old ⋈ ΔB gives the same
sum, but on the way it pairs deleted rows with inserted ones, and a division or a cast could fail
on such a pair.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import permutations

from freshness_assets.compiler.plan import Filter, Join, Node, Scalar
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.operator import Link, Operator, links, same
from freshness_assets.refresh.incremental.trees import frontier, render_with
from freshness_assets.refresh.incremental.workspace import Workspace

_Reader = Callable[[Operator, Keys | None], Sql | None]


class InnerJoin(Operator):
    """Nested joins are taken as one, since the order they were written in may hold a product."""

    label = "inner join"
    method = "joins the changed rows to their partners, looked up by key"

    def __init__(self, work: Workspace, node: Node, inputs: Sequence[Operator]) -> None:
        super().__init__(work, node, inputs)
        self.conditions = _conditions(node)

    def lookups(self) -> Iterable[tuple[Operator, Sequence[Scalar]]]:
        for near, far in permutations(self.inputs, 2):
            if near.is_updated:
                yield far, [value for _, value in self._links(near, far)]

    def _change(self) -> Change:
        # Kept rows are the dearest to find, so it is the smaller inputs that supply them.
        ordered = sorted(self.inputs, key=lambda source: source.size)
        changed = [source for source in ordered if source.settled]
        return Change.total(
            source.settled.each(partial(self._term, source, changed[:position]))
            for position, source in enumerate(changed)
        )

    def _term(
        self, changed: Operator, earlier: Sequence[Operator], rows: Sql, side: Side
    ) -> Sql | None:
        def read(source: Operator, keys: Keys | None) -> Sql | None:
            return source.kept(keys) if source in earlier else source.rows(side, keys)

        return self._join_from(changed, rows, read)

    def _push(self, keys: Keys) -> Keys | None:
        """The input whose part of the keys has the most values is the likeliest to be narrowed."""
        parts = [part for source in self.inputs if (part := keys.through(same(source.columns)))]
        if len(parts) < 2 or self.is_small:
            return next(iter(parts), None)
        return max(parts, key=lambda part: max(keys.set.distinct_counts[n] for n in part.values))

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        if keys is None:
            return self._join({source: source.rows(side) for source in self.inputs})
        start = next(source for source in self.inputs if keys.through(same(source.columns)))
        rows = start.rows(side, keys)
        if not all(source.is_small for source in self.inputs if source is not start):
            rows = self.work.keep(rows)
        return rows and self._join_from(start, rows, lambda other, by: other.rows(side, by))

    def _join_from(self, start: Operator, rows: Sql, read: _Reader) -> Sql | None:
        """Narrow each input to the partners of its neighbour's rows, then join what is left."""
        found: dict[Operator, Sql] = {start: rows}
        waiting = [source for source in self.inputs if source is not start]
        while not all(s.is_small for s in waiting) and (step := self._next(found, waiting)):
            near, far, between = step
            waiting.remove(far)
            partners = read(far, far.partners(found[near], between))
            if any(self._links(far, other) for other in waiting if not other.is_small):
                partners = self.work.keep(partners)
            if partners is None:
                return None
            found[far] = partners
        return self._join({**found, **{source: read(source, None) for source in waiting}})

    def _next(
        self, found: dict[Operator, Sql], waiting: Sequence[Operator]
    ) -> tuple[Operator, Operator, list[Link]] | None:
        """A link between large inputs is the likeliest to be a key, so it is followed first."""
        steps = [
            (near, far, between)
            for near in found
            for far in waiting
            if (between := self._links(near, far))
        ]
        return max(steps, key=lambda step: min(step[0].size, step[1].size), default=None)

    def _links(self, near: Operator, far: Operator) -> list[Link]:
        return links(self.conditions, near.columns, far.columns)

    def _join(self, rows: dict[Operator, Sql | None]) -> Sql | None:
        if not all(rows.values()):
            return None
        return render_with(self.node, {source.node: bag for source, bag in rows.items()})


def is_inner_join(node: Node) -> bool:
    if isinstance(node, Filter):
        return is_inner_join(node.input)
    return isinstance(node, Join) and node.kind == "inner"


def joined_nodes(node: Node) -> list[Node]:
    return frontier(node, lambda member: not is_inner_join(member))


def _conditions(node: Node) -> list[Scalar]:
    if not (isinstance(node, Filter | Join) and is_inner_join(node)):
        return []
    return [*node.conditions, *(found for child in node.inputs for found in _conditions(child))]
