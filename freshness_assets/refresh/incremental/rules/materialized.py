"""The keyed rule with the old rows read from storage, and not computed a second time.

    Δf(A) = f(A_new where key ∈ K) - stored where key ∈ K

Ties in `row_number`, `first` and `collect_list`, and floating-point sums, can come out
differently each time. A recomputed "old" row may then be one that was never stored.
"""

from collections.abc import Iterable, Mapping, Sequence

from freshness_assets.compiler.plan import (
    Aggregate,
    Apply,
    Column,
    Filter,
    Node,
    Projection,
    Recursion,
    Scalar,
    Shared,
    Window,
)
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.lookup import TableReader
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.rules import partials, subquery
from freshness_assets.refresh.incremental.rules.keyed import Keyed
from freshness_assets.refresh.incremental.rules.stored import Stored
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.trees import id_set, render_with, varies
from freshness_assets.refresh.incremental.workspace import Workspace


class Materialized(Stored):
    """`node` is the keyed operator with the filters and projections on top, which shrink it."""

    def __init__(
        self, work: Workspace, node: Node, keyed: Keyed, key: Sequence[Scalar], previous: Store
    ) -> None:
        super().__init__(work, node, keyed.inputs, previous)
        self.keyed, self.key = keyed, key
        self.label, self.method = keyed.label, f"{keyed.method}; old rows are read back"

    @property
    def recomputes_whole(self) -> bool:
        return self.keyed.recomputes_whole

    def lookups(self) -> Iterable[tuple[Operator, Sequence[Scalar]]]:
        return self.keyed.lookups()

    def _build(self) -> Store:
        return self.previous.replaced(
            None, _finish(self.node, self.keyed, self.keyed.rows(Side.NEW))
        )

    def _patch(self) -> tuple[Store, Change]:
        touched = self.keyed.touched()
        if touched is None:
            return self.previous, Change()
        keys = touched.on(self.key)
        fresh = self.work.keep(
            _finish(self.node, self.keyed, self.keyed.recompute(Side.NEW, touched))
        )
        held = self.previous.held(keys)
        change = self.work.settle(Change(fresh, held.rows), self.columns)
        return (self.previous.replaced(held, fresh) if change else self.previous), change

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        return self.store(side).rows(keys)


class MaterializedInView(Operator):
    """The same at the top of a plan, where the view's own table already holds the old rows."""

    def __init__(
        self,
        work: Workspace,
        node: Node,
        keyed: Keyed,
        key: Sequence[Scalar],
        view: TableReader | None,
    ) -> None:
        super().__init__(work, node, keyed.inputs)
        self.keyed, self.key, self.view = keyed, key, view
        self.label, self.method = keyed.label, f"{keyed.method}; old rows are read from the view"

    @property
    def recomputes_whole(self) -> bool:
        return self.keyed.recomputes_whole

    @property
    def is_updated(self) -> bool:
        return True

    def lookups(self) -> Iterable[tuple[Operator, Sequence[Scalar]]]:
        return self.keyed.lookups()

    def _change(self) -> Change:
        touched = self.keyed.touched()
        if touched is None:
            return Change()
        assert self.view is not None
        old = self.view.rows(touched.on(self.key))
        return Change(_finish(self.node, self.keyed, self.keyed.recompute(Side.NEW, touched)), old)

    @property
    def _passes(self) -> Mapping[Sql, Column]:
        return {}

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        return _finish(self.node, self.keyed, self.keyed.rows(side))


def _finish(node: Node, keyed: Keyed, rows: Sql | None) -> Sql | None:
    return rows and render_with(node, {keyed.node: rows})


def materialized_under(node: Node) -> tuple[Node, tuple[Scalar, ...]] | None:
    """The operator at or below `node` whose rows must be stored, and its key over `node`."""
    if (key := _own_key(node)) is not None:
        found = node, key
    elif isinstance(node, Shared):
        return None
    elif isinstance(node, Filter | Projection) and (below := materialized_under(node.input)):
        found = below
    else:
        return None
    keyed, values = found
    if isinstance(node, Projection):
        copies = {
            value.column.id: c
            for c, value in zip(node.columns, node.values, strict=True)
            if value.column
        }
        if not all(value.column and value.column.id in copies for value in values):
            return None
        return keyed, bags.references([copies[value.sql] for value in values])
    return found if all(id_set(v.reads) <= id_set(node.columns) for v in values) else None


def _own_key(node: Node) -> tuple[Scalar, ...] | None:
    match node:
        case Window() if varies(node):
            return node.partition
        case Aggregate(grouping_sets=None) if partials.states_of(node) is None:
            return bags.references(node.columns[: len(node.keys)])
        case Recursion():
            return ()
        case Apply() if subquery.may_differ(node):
            return subquery.key_of(node)
    return None
