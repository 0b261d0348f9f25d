"""IN, EXISTS, scalar and lateral subqueries, which are evaluated for each row of their input.

    Δ(A ⊗ q(B)) = ΔA⁺ ⊗ q(B_new) - ΔA⁻ ⊗ q(B_old) + R ⊗ q(B_new) - R ⊗ q(B_old)

B stands for the parts of the subquery that do not read the input's columns, and R for the kept
rows of A that ΔB reaches through the subquery's conditions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from freshness_assets.compiler.plan import Apply, Column, Filter, Join, Node, Scalar
from freshness_assets.compiler.scalars.kinds import is_atomic
from freshness_assets.compiler.traversal import outer_reads, reads_of, walk
from freshness_assets.definitions.types import BOOLEAN
from freshness_assets.duck.text import Sql, all_of, sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.keys import Keys, KeySet
from freshness_assets.refresh.incremental.operator import Link, Operator, links, same
from freshness_assets.refresh.incremental.rules.keyed import Keyed
from freshness_assets.refresh.incremental.trees import (
    id_set,
    independent_parts,
    render_with,
    varies,
)
from freshness_assets.refresh.incremental.workspace import Workspace

_NAMES = {"in": "IN", "exists": "EXISTS", "scalar": "scalar"}


@dataclass(frozen=True)
class _Part:
    """A row of `operator` matters to an input row only if the two meet `conditions`."""

    operator: Operator
    conditions: tuple[Scalar, ...]


class SubqueryOperator(Keyed):
    """It follows the keyed rule only when its output is stored, with `key` as the key."""

    method = "evaluated again for the rows that the changes reach"

    def __init__(
        self, work: Workspace, node: Apply, source: Operator, parts: Sequence[Operator]
    ) -> None:
        super().__init__(work, node, [source, *parts])
        self.apply, self.source = node, source
        self.label = f"{_NAMES.get(node.kind, 'lateral')} subquery"
        self.parts = [_Part(part, self._conditions_on(part.node)) for part in parts]

    @property
    def recomputes_whole(self) -> bool:
        unlinked = (p for p in self.parts if not p.conditions)
        return self.source.reads_sources and not all(
            self._compares_with(part.operator.node) for part in unlinked
        )

    def _change(self) -> Change:
        reached = self.work.keep(self._reached())
        rows = Change.total([self.source.settled, Change(reached, reached)])
        return rows.each(self._evaluate)

    def touched(self) -> KeySet | None:
        rows = self.work.keep(bags.union([self.source.settled.rows, self._reached()]))
        return KeySet.of(self.work, [(rows, key_of(self.apply))]) if rows else None

    def recompute(self, side: Side, touched: KeySet) -> Sql | None:
        return self._rows(side, touched.on(key_of(self.apply)))

    @property
    def _passes(self) -> Mapping[Sql, Column]:
        return same(self.source.columns)

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        rows = self.source.rows(side, keys)
        if keys is None:
            whole = {part.operator.node: part.operator.rows(side) for part in self.parts}
            return rows and self._render(rows, whole)
        if not all(part.operator.is_small for part in self.parts):
            rows = self.work.keep(rows)
        return rows and self._evaluate(rows, side)

    def _evaluate(self, rows: Sql, side: Side) -> Sql:
        narrowed = {}
        for part in self.parts:
            inward = links(part.conditions, self.source.columns, part.operator.columns)
            keys = part.operator.partners(rows, inward)
            narrowed[part.operator.node] = part.operator.rows(side, keys)
        return self._render(rows, narrowed)

    def _render(self, rows: Sql, parts: Mapping[Node, Sql | None]) -> Sql:
        return render_with(self.node, {self.source.node: rows, **parts})

    def _reached(self) -> Sql | None:
        """The kept input rows whose subquery may give another answer, each as often as it is."""
        found: list[Sql | None] = []
        earlier: list[tuple[Sql, Sql]] = []
        for part in self.parts:
            if not (changed := part.operator.settled.rows):
                continue
            changed, conditions = self._reach(part, changed)
            if not conditions:
                self._note_recomputed(self.source)
                return self.source.kept()
            outward: list[Link] = links(conditions, part.operator.columns, self.source.columns)
            rows = self.source.kept(self.source.partners(changed, outward))
            meets = all_of(condition.sql for condition in conditions)
            rows = rows and sql("SELECT * FROM ({}) SEMI JOIN ({}) ON {}", rows, changed, meets)
            for other in earlier:
                rows = rows and sql("SELECT * FROM ({}) ANTI JOIN ({}) ON {}", rows, *other)
            earlier.append((changed, meets))
            found.append(rows)
        return bags.union(found)

    def _reach(self, part: _Part, changed: Sql) -> tuple[Sql, tuple[Scalar, ...]]:
        """IN is NULL, not false, beside a NULL: so one in the change reaches every input row,
        and any change reaches the rows that probe with one, as the subquery may now be empty.
        """
        if part.conditions or not self._compares_with(part.operator.node):
            return changed, part.conditions
        columns = part.operator.columns
        has_null = sql("SELECT 1 FROM ({}) WHERE {} IS NULL LIMIT 1", changed, columns[0].id)
        if len(columns) > 1 or not is_atomic(columns[0].type) or self.work.fetch(has_null):
            return changed, ()
        null = bags.padded(sql("SELECT 1"), (), columns)
        return bags.union([changed, null]) or changed, self._comparisons()

    def _conditions_on(self, part: Node) -> tuple[Scalar, ...]:
        outer = id_set(self.source.columns)
        known = outer | id_set(part.columns)
        return tuple(
            condition
            for condition in _conditions_above(self.apply.subquery, part, ())
            if id_set(condition.reads) <= known and id_set(condition.reads) & outer
        )

    def _compares_with(self, part: Node) -> bool:
        return self.apply.kind == "in" and part is self.apply.subquery

    def _comparisons(self) -> tuple[Scalar, ...]:
        pairs = zip(self.apply.probe, bags.references(self.apply.subquery.columns), strict=True)
        return tuple(
            Scalar(
                sql("({} IS NOT DISTINCT FROM {})", probe.sql, value.sql),
                BOOLEAN,
                probe.reads | value.reads,
                equality=(probe, value),
            )
            for probe, value in pairs
        )


def key_of(node: Apply) -> tuple[Scalar, ...]:
    """The input columns that decide what the subquery gives."""
    read = id_set(outer_reads(node.subquery) | reads_of(node.probe))
    return bags.references([column for column in node.input.columns if column.id in read])


def may_differ(node: Apply) -> bool:
    """Whether evaluating it twice over the same rows can give two answers."""
    parts = independent_parts(node.subquery)

    return any(varies(member) for member in walk(node.subquery, parts))


def _conditions_above(node: Node, part: Node, above: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
    """Those of the unbroken chain of filters and inner joins that ends at `part`."""
    if node is part:
        return above
    filters = isinstance(node, Filter) or (isinstance(node, Join) and node.kind == "inner")
    above = (*above, *node.conditions) if isinstance(node, Filter | Join) and filters else ()
    return tuple(found for child in node.inputs for found in _conditions_above(child, part, above))
