"""Gives each node of a plan its change rule, and each rule that stores rows its store."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from freshness_assets.compiler.plan import (
    Aggregate,
    Apply,
    Column,
    Join,
    Node,
    Recursion,
    Scalar,
    SetOperation,
    Shared,
    Sort,
    UnionAll,
    Values,
    Window,
)
from freshness_assets.refresh.incremental.change import Side
from freshness_assets.refresh.incremental.errors import CannotPatch
from freshness_assets.refresh.incremental.keys import plain_column
from freshness_assets.refresh.incremental.lookup import TableReader
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.rules.aggregate import Merged
from freshness_assets.refresh.incremental.rules.constant import ConstantRows
from freshness_assets.refresh.incremental.rules.distinct_counts import DistinctCounts, pair_nodes
from freshness_assets.refresh.incremental.rules.grouping_sets import expanded
from freshness_assets.refresh.incremental.rules.inner_join import (
    InnerJoin,
    is_inner_join,
    joined_nodes,
)
from freshness_assets.refresh.incremental.rules.keyed import Keyed
from freshness_assets.refresh.incremental.rules.limit import Limit
from freshness_assets.refresh.incremental.rules.materialized import (
    Materialized,
    MaterializedInView,
    materialized_under,
)
from freshness_assets.refresh.incremental.rules.outer_join import OuterJoin
from freshness_assets.refresh.incremental.rules.partials import States, states_of
from freshness_assets.refresh.incremental.rules.recursion import Recursive
from freshness_assets.refresh.incremental.rules.regrouped import Regrouped
from freshness_assets.refresh.incremental.rules.rowwise import RowWise, is_rowwise
from freshness_assets.refresh.incremental.rules.set_operation import SetDifference
from freshness_assets.refresh.incremental.rules.stored import Stored
from freshness_assets.refresh.incremental.rules.subquery import SubqueryOperator
from freshness_assets.refresh.incremental.rules.union import CteRead, Union
from freshness_assets.refresh.incremental.rules.window import Partitions
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.trees import independent_parts, likeness
from freshness_assets.refresh.incremental.workspace import Workspace

_STATE = re.compile(r"state_\d+")
Saved = Sequence[Mapping[str, Any]]


class Circuit:
    """The operators of one refresh. Stores are told apart by the order in which they are made.

    `leaf` gives the operators at which changes come in. `saved` is what `save` gave the last
    time, or None to build every store afresh. With `columns_may_grow`, stored rows take on new
    columns as NULL, and wider types. With `counts_distinct`, `count(DISTINCT …)` has a state
    of its own; a stream keeps its rows instead, so that its query can be edited.
    """

    def __init__(
        self,
        work: Workspace,
        leaf: Callable[[Node], Operator | None],
        saved: Saved | None,
        columns_may_grow: bool = False,
        counts_distinct: bool = False,
    ) -> None:
        self.work = work
        self.stored: list[Stored] = []
        self.has_grown = False
        self._leaf, self._saved, self._may_grow = leaf, saved, columns_may_grow
        self._counts_distinct = counts_distinct
        self._operators: dict[Node, Operator] = {}
        self._shared: dict[object, Node] = {}

    def operator(self, node: Node) -> Operator:
        if node not in self._operators:
            found = self._leaf(node) or self._materialized(node) or self._rule(node)
            if isinstance(found, Stored) and found not in self.stored:
                self.stored.append(found)
            self._operators[node] = found
        return self._operators[node]

    def view(self, node: Node, table: TableReader | None) -> Operator:
        """The operator for a plan all of whose rows, and no others, are in `table`."""
        if found := self._materialized_under(node):
            return MaterializedInView(self.work, node, self._keyed(found[0]), found[1], table)
        return self.operator(node)

    def next_store(
        self, columns: Sequence[Column], key: Sequence[Column] = (), states: States | None = None
    ) -> Store:
        """For the operator that is about to be made, once its inputs are."""
        store = Store(self.work, tuple(columns), tuple(key), f"store {len(self.stored)}")
        if self._saved is None:
            return store
        if len(self.stored) < len(self._saved):
            saved = self._saved[len(self.stored)]
            if store.fits(saved):
                return store.loaded(saved)
            if states:
                # A state is named by its position, which a wider type may move.
                keys = [name for name in saved.get("names", ()) if not _STATE.fullmatch(name)]
                earlier = states.earlier_columns(saved["types"][len(keys) :])
                saved = {**saved, "names": [*keys, *(c.name for c in earlier)] if earlier else ()}
            if self._may_grow and (grown := store.grown_from(saved)):
                self.has_grown |= bool(states and states.results) or len(saved["types"]) == len(
                    columns
                )
                return grown
        raise CannotPatch("its stored state does not fit its query")

    def save(self) -> tuple[Saved, tuple[str, ...]]:
        """Bring every store up to date. Gives them as JSON, and the private files they are in."""
        stores = [operator.store(Side.NEW) for operator in self.stored]
        return [s.to_json() for s in stores], tuple(path for s in stores for path in s.paths)

    def _materialized_under(self, node: Node) -> tuple[Node, tuple[Scalar, ...]] | None:
        found = materialized_under(node)
        is_merged = found and isinstance(found[0], Aggregate) and self._states_of(found[0])
        return None if is_merged else found

    def _states_of(self, node: Aggregate) -> States | None:
        return states_of(node, self._counts_distinct)

    def _keyed(self, node: Node) -> Keyed:
        match node:
            case Window():
                return Partitions(self.work, node, self.operator(node.input))
            case Aggregate():
                return Regrouped(self.work, node, self.operator(node.input))
            case Apply():
                source = self.operator(node.input)
                parts = [self.operator(part) for part in independent_parts(node.subquery)]
                return SubqueryOperator(self.work, node, source, parts)
            case Recursion():
                found = [part for child in node.inputs for part in independent_parts(child)]
                return Recursive(self.work, node, [self.operator(part) for part in found])
            case SetOperation():
                return SetDifference(self.work, node, [self.operator(n) for n in node.inputs])
        raise CannotPatch(f"no change rule covers its {type(node).__name__} operator")

    def _materialized(self, node: Node) -> Operator | None:
        if not (found := self._materialized_under(node)):
            return None
        keyed, key = self._keyed(found[0]), found[1]
        columns = [column for column in map(plain_column, key) if column]
        return Materialized(self.work, node, keyed, key, self.next_store(node.columns, columns))

    def _rule(self, node: Node) -> Operator:
        work = self.work
        if is_inner_join(node):
            return InnerJoin(work, node, [self.operator(n) for n in joined_nodes(node)])
        if isinstance(node, Shared):
            first = self.operator(self._shared.setdefault(likeness(node), node.input))
            return RowWise(work, node, CteRead(work, node.input, [first]))
        if is_rowwise(node):
            return RowWise(work, node, self.operator(node.inputs[0]))
        match node:
            case Values():
                return ConstantRows(work, node, [])
            case UnionAll():
                return Union(work, node, [self.operator(branch) for branch in node.branches])
            case Join():
                return OuterJoin(work, node, self.operator(node.left), self.operator(node.right))
            case Sort():
                source = self.operator(node.input)
                return Limit(work, node, source, self.next_store(source.columns))
            case Aggregate() if node.grouping_sets is not None:
                sets = [self.operator(branch) for branch in expanded(node).inputs]
                return Union(work, node, sets)
            case Aggregate() if states := self._states_of(node):
                source, key = self.operator(node.input), node.columns[: len(node.keys)]
                pairs = [self.operator(distinct) for distinct in pair_nodes(node, states)]
                store = self.next_store(key + states.columns, key, states)
                if pairs:
                    return DistinctCounts(work, node, source, states, store, pairs)
                return Merged(work, node, source, states, store)
        return self._keyed(node)
