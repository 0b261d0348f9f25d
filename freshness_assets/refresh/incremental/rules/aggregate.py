"""GROUP BY and DISTINCT, kept as one row of partial states to a group.

    state_new(g) = state_old(g) ⊕ state(ΔA⁺ in g) ⊖ state(ΔA⁻ in g)

Where ⊖ cannot be done, as when a group loses its maximum, that group alone is gathered again.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from freshness_assets.compiler.plan import Aggregate, Column, Scalar
from freshness_assets.duck.text import Sql, any_of, joined, sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.keys import Keys, KeySet
from freshness_assets.refresh.incremental.operator import Operator, same
from freshness_assets.refresh.incremental.rules.partials import ADDED, REMOVED, SIGN, STORED, States
from freshness_assets.refresh.incremental.rules.stored import Stored
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.workspace import Workspace


class Merged(Stored):
    method = "merges the changed rows into stored partial states"

    def __init__(
        self, work: Workspace, node: Aggregate, source: Operator, states: States, previous: Store
    ) -> None:
        super().__init__(work, node, [source], previous)
        self.source, self.states, self.group = source, states, node.keys
        self.key_columns = node.columns[: len(node.keys)]
        self.label = "aggregate" if node.aggregations else "DISTINCT"

    def lookups(self) -> Iterable[tuple[Operator, Sequence[Scalar]]]:
        if self.states.stale and self.source.is_updated:
            yield self.source, self.group

    def _build(self) -> Store:
        return self.previous.replaced(None, self._gather(self.source.rows(Side.NEW), STORED))

    def _patch(self) -> tuple[Store, Change]:
        delta = self.work.keep(bags.union(self._deltas()))
        if delta is None:
            return self.previous, Change()
        group = bags.references(self.key_columns)
        keys = KeySet.of(self.work, [(delta, group)]).on(group)
        held = self.previous.held(keys)
        old = held.rows
        merged = self._merge(bags.union([delta, old and self._signed(old, STORED)]) or delta)
        fresh = self.work.keep(self._repair(merged, may_be_stale=bool(self._source_change.removed)))
        return self.previous.replaced(held, fresh), Change(self._finish(fresh), self._finish(old))

    @property
    def _source_change(self) -> Change:
        return self.source.settled if self.states.rounds else self.source.change

    def _deltas(self) -> Iterator[Sql]:
        """Signed rows of states, for the groups that changed."""
        change = self._source_change
        for rows, sign in ((change.added, ADDED), (change.removed, REMOVED)):
            if rows:
                yield self._signed(self._gather(rows, sign), sign)

    @property
    def _passes(self) -> Mapping[Sql, Column]:
        return same(self.key_columns)

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        return self._finish(self.store(side).rows(keys))

    def _gather(self, rows: Sql | None, sign: int) -> Sql:
        """The state of each group in `rows`."""
        pairs = zip(self.group, self.key_columns, strict=True)
        values = [sql("{} AS {}", value.sql, column.id) for value, column in pairs]
        values += [partial.gathered(sign) for partial in self.states.partials]
        rows = bags.or_empty(rows, self.source.columns)
        return sql("SELECT {} FROM ({}) GROUP BY {}", joined(values), rows, self._positions)

    def _signed(self, states: Sql, sign: int) -> Sql:
        return sql("SELECT *, {} AS {} FROM ({})", sign, SIGN, states)

    def _merge(self, signed: Sql) -> Sql:
        """The groups that still have rows. Without GROUP BY there is one even if it has none."""
        values = [column.id for column in self.key_columns]
        values += [partial.merged for partial in self.states.partials]
        return sql(
            "SELECT {}, ({}) IS TRUE AS stale FROM ({}) GROUP BY {} HAVING {}",
            joined(values),
            any_of(self.states.stale),
            signed,
            self._positions,
            self.states.has_rows if self.group else sql("TRUE"),
        )

    def _repair(self, merged: Sql, may_be_stale: bool) -> Sql | None:
        """The merged states, with the stale ones gathered again from the input."""
        select = "SELECT * EXCLUDE (stale) FROM ({}) WHERE {}"
        if not (may_be_stale and self.states.stale):
            return sql(select, merged, sql("TRUE"))
        if not (kept := self.work.keep(merged)):
            return None
        sound = sql(select, kept, sql("NOT stale"))
        if not (stale := self.work.keep(sql(select, kept, sql("stale")))):
            return sound
        if not self.group:
            self._note_recomputed(self.source)
        keys = KeySet.of(self.work, [(stale, bags.references(self.key_columns))]).on(self.group)
        return bags.union([sound, self._gather(self.source.rows(Side.NEW, keys), STORED)])

    def _finish(self, states: Sql | None) -> Sql | None:
        results = zip(self.states.results, self.columns[len(self.group) :], strict=True)
        values = [column.id for column in self.key_columns]
        values += [sql("{} AS {}", result, column.id) for result, column in results]
        return states and sql("SELECT {} FROM ({})", bags.listed(values), states)

    @property
    def _positions(self) -> Sql:
        return joined(sql("{}", n + 1) for n in range(len(self.group))) or sql("()")
