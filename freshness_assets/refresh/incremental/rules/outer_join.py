"""Semi, anti, left and full joins, in which a row's fate depends on whether it has a partner.

    Δ(A ⋉ B) = ΔA⁺ ⋉ B_new - ΔA⁻ ⋉ B_old + gained - lost
    Δ(A ▷ B) = ΔA⁺ ▷ B_new - ΔA⁻ ▷ B_old + lost - gained
    Δ(A ⟕ B) = ΔA⁺ ⟕ B_new - ΔA⁻ ⟕ B_old + A_kept ⋈ ΔB + pad(lost - gained)
    Δ(A ⟗ B) = Δ(A ⟕ B) + pad(Δ(B ▷ A))

gained = (A_kept ⋉ ΔB⁺) ▷ B_old are the rows that found their first partner, and
lost = (A_kept ⋉ ΔB⁻) ▷ B_new those that lost their last.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from freshness_assets.compiler.plan import Column, Join, Scalar
from freshness_assets.compiler.render import render_over
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.operator import Operator, links, same
from freshness_assets.refresh.incremental.workspace import Workspace

_Kind = Literal["inner", "left", "full", "semi", "anti"]


class OuterJoin(Operator):
    method = "joins the changed rows, and revisits rows that gained or lost a partner"

    def __init__(self, work: Workspace, node: Join, left: Operator, right: Operator) -> None:
        super().__init__(work, node, [left, right])
        self.join, self.left, self.right = node, left, right
        self.label = f"{node.kind} join"
        self.rightward = links(node.conditions, left.columns, right.columns)
        self.leftward = links(node.conditions, right.columns, left.columns)

    def lookups(self) -> Iterable[tuple[Operator, Sequence[Scalar]]]:
        if self.left.is_updated:
            yield self.right, [value for _, value in self.rightward]
        if self.right.is_updated:
            yield self.left, [value for _, value in self.leftward]

    def _change(self) -> Change:
        kind: _Kind = "left" if self.join.kind == "full" else self.join.kind
        terms = [
            self.left.settled.each(lambda rows, side: self._against_right(kind, rows, side)),
            self._from_right(),
        ]
        if self.join.kind == "full":
            terms.append(self._unmatched_right())
        return Change.total(terms)

    def _from_right(self) -> Change:
        changed = self.right.settled
        if not changed.rows:
            return Change()
        kept = self.left.kept(self.left.partners(changed.rows, self.leftward))
        reached = self.work.keep(kept and self._render("semi", kept, changed.rows))
        if reached is None:
            return Change()

        def alone_on_other_side(rows: Sql, side: Side) -> Sql | None:
            other = Side.OLD if side is Side.NEW else Side.NEW
            # Most partners are only updated, which shows without a lookup.
            opposite = changed.removed if side is Side.NEW else changed.added
            unsure = self.work.keep(
                self._render("anti", self._render("semi", reached, rows), opposite)
            )
            return unsure and self._render("anti", unsure, self._partners(unsure, other))

        partnered = changed.each(alone_on_other_side).map(self._from_left)
        if self.join.kind == "semi":
            return partnered
        if self.join.kind == "anti":
            return partnered.inverse()
        pairs = changed.map(lambda rows: self._output(self._render("inner", reached, rows)))
        return Change.total([pairs, partnered.inverse()])

    def _unmatched_right(self) -> Change:
        node = Join(
            self.right.columns, self.join.right, self.join.left, "anti", self.join.conditions
        )
        unmatched = OuterJoin(self.work, node, self.right, self.left).change
        return unmatched.map(lambda rows: bags.padded(rows, self.right.columns, self.columns))

    @property
    def _passes(self) -> Mapping[Sql, Column]:
        return {} if self.join.kind == "full" else same(self.left.columns)

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        left = self.left.rows(side, keys)
        if keys is None:
            return self._output(self._render(self.join.kind, left, self.right.rows(side)))
        if not self.right.is_small:
            left = self.work.keep(left)
        return left and self._against_right(self.join.kind, left, side)

    def _against_right(self, kind: _Kind, left: Sql, side: Side) -> Sql | None:
        return self._output(self._render(kind, left, self._partners(left, side)))

    def _partners(self, left: Sql, side: Side) -> Sql | None:
        return self.right.rows(side, self.right.partners(left, self.rightward))

    def _render(self, kind: _Kind, left: Sql | None, right: Sql | None) -> Sql:
        """That kind of join on the same conditions, with all the columns it can give."""
        columns = self.left.columns + (() if kind in ("semi", "anti") else self.right.columns)
        inputs = bags.or_empty(left, self.left.columns), bags.or_empty(right, self.right.columns)
        return render_over(replace(self.join, kind=kind, columns=columns), inputs)

    def _output(self, rows: Sql) -> Sql | None:
        return bags.padded(rows, self.columns, self.columns)

    def _from_left(self, rows: Sql) -> Sql | None:
        return bags.padded(rows, self.left.columns, self.columns)
