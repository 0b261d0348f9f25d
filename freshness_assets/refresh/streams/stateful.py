"""Keeps an aggregate, DISTINCT, window or join over streams up to date, batch by batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from freshness_assets.compiler.plan import (
    Aggregate,
    Apply,
    Join,
    Node,
    Scan,
    Sort,
    UnionAll,
    Volatility,
)
from freshness_assets.compiler.render import render
from freshness_assets.compiler.traversal import own_volatility, walk
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.circuit import Circuit, Saved
from freshness_assets.refresh.incremental.determinism import own_nondeterminism
from freshness_assets.refresh.incremental.errors import CannotPatch
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.maintenance import STATE_FORMAT, check_format
from freshness_assets.refresh.incremental.operator import Operator
from freshness_assets.refresh.incremental.rules.partials import states_of
from freshness_assets.refresh.incremental.rules.rowwise import is_rowwise
from freshness_assets.refresh.incremental.rules.stored import Stored
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.trees import (
    frontier,
    render_around,
    scans,
    stands_alone,
)
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.streams.state_signature import state_signature

Reader = Callable[[Scan], Sql]


@dataclass(frozen=True)
class StatefulBatch:
    """What a batch adds to the query's result and takes from it, as bags that share no row."""

    added: Sql | None
    removed: Sql | None
    state: Mapping[str, Any]
    state_files: tuple[str, ...]


def needs_state(plan: Node) -> bool:
    """Whether the result for one batch depends on the batches before it."""
    return any(map(_combines_batches, walk(plan)))


def signature_of(plan: Node, time_zone: str) -> str:
    """Equal for two plans if one can go on from the other's state. See `state_signature`."""
    return state_signature(plan, *_parts_and_batches(plan), time_zone)


def apply_batch(
    attempt: RefreshAttempt, plan: Node, scan: Reader, state: Mapping[str, Any] | None
) -> StatefulBatch:
    """`scan` gives the batch's rows for a stream, and all of them for a static table.

    `state` is that of the last batch. Raises `CannotPatch` if it does not fit the plan.
    """
    check_format(state or {}, attempt.dataset.name)
    work = Workspace.of(attempt)
    parts, batches = _parts_and_batches(plan)
    absorbed = {node.inputs[0] for part in parts for node in walk(part) if _never_looks_back(node)}
    saved = list(state["stores"]) if state else None

    def leaf(node: Node) -> Operator | None:
        if node not in batches:
            return None
        if saved and node in absorbed and (position := len(circuit.stored)) < len(saved):
            # It keeps no rows, so it may have other columns than it had.
            saved[position] = Store(work, node.columns, (), whole=False).to_json()
        elif saved and (position := len(circuit.stored)) < len(saved):
            # Rows are stored by position, and an edit may have put their columns in another order.
            names, now = saved[position].get("names", ()), [c.name for c in node.columns]
            if names != now and sorted(names) == sorted(now):
                moved = Store(work, node.columns, (), f"store {position}").grown_from(
                    saved[position]
                )
                saved[position] = moved.to_json() if moved else saved[position]
        store = circuit.next_store(node.columns)
        return _Batch(work, node, render(node, scan), store, retained=node not in absorbed)

    circuit = Circuit(work, leaf, saved, columns_may_grow=True)
    operators = {part: circuit.operator(part) for part in parts}
    if plan not in operators:
        store = circuit.next_store(plan.columns)
        given = {part: operator.rows(Side.NEW) for part, operator in operators.items()}
        operators[plan] = result = _RecomputedTop(
            work, plan, render_around(plan, given, scan), store
        )
        circuit.stored.append(result)
    root = operators[plan]
    change = root.settled if state else work.settle(Change(root.rows(Side.NEW)), plan.columns)
    stores, files = circuit.save()
    if state and saved and "written" not in state:
        _require_same_names(saved, stores)
    has_grown = circuit.has_grown or (state or {}).get("grown", False)
    state = {"format": STATE_FORMAT, "stores": stores, **({"grown": True} if has_grown else {})}
    return StatefulBatch(change.added, change.removed, state, files)


def _parts_and_batches(plan: Node) -> tuple[Sequence[Node], list[Node]]:
    """The subtrees that change only when a batch comes, and the stateless ones inside those."""
    parts = frontier(plan, _follows_from_batches)
    return parts, [batch for part in parts for batch in frontier(part, _is_batch)]


def _require_same_names(before: Saved, after: Saved) -> None:
    """Format 1 did not store the query's text, so only its stored columns can show an edit."""
    for old, new in zip(before, after, strict=False):
        names = {name.lower() for name in old.get("names", ()) if name.isidentifier()}
        if gone := sorted(names.difference(map(str.lower, new["names"]))):
            raise CannotPatch(f'its stored rows have "{gone[0]}", which the query no longer has')


class _Batch(Stored):
    """A stream cannot be read twice, so its rows are kept if an operator may ask for them again."""

    label, method = "stream", "appends each batch"

    def __init__(
        self, work: Workspace, node: Node, batch: Sql, previous: Store, retained: bool
    ) -> None:
        super().__init__(work, node, [], previous)
        self.batch, self.retained = batch, retained

    def _build(self) -> Store:
        return self.previous.replaced(None, self.batch if self.retained else None).marked(
            self.retained
        )

    def _patch(self) -> tuple[Store, Change]:
        if not self.retained:
            return self.previous.marked(False), Change(self.batch)
        if not self.previous.whole:
            raise CannotPatch("its query now needs earlier rows of the stream, which were not kept")
        change = self.work.settle(Change(self.batch), self.columns)
        return (self.previous.extended(change.added) if change.added else self.previous), change

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        return self.store(side).rows(keys) if self.retained else self.batch


class _RecomputedTop(Stored):
    """The top of a query that reads static tables or the clock, computed whole for each batch."""

    label, method = "result", "recomputed"

    def __init__(self, work: Workspace, node: Node, result: Sql, previous: Store) -> None:
        super().__init__(work, node, [], previous)
        self.result = result

    def _build(self) -> Store:
        return self.previous.replaced(None, self.result)

    def _patch(self) -> tuple[Store, Change]:
        store = self._build()
        return store, Change(store.rows(), self.previous.rows())

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        return self.store(side).rows(keys)


def _streams(node: Node) -> bool:
    return any(found.streaming for found in scans(node))


def _combines_batches(node: Node) -> bool:
    if isinstance(node, Scan | UnionAll) or is_rowwise(node) or not _streams(node):
        return False
    if isinstance(node, Join) and node.kind == "inner":
        return _streams(node.left) and _streams(node.right)
    if isinstance(node, Apply) or (isinstance(node, Join) and node.kind != "full"):
        return _streams(node.inputs[1])
    return True


def _is_batch(node: Node) -> bool:
    return _streams(node) and not needs_state(node) and stands_alone(node)


def _follows_from_batches(node: Node) -> bool:
    """Whether its rows change only when a batch comes."""
    if _is_batch(node):
        return True
    if isinstance(node, Aggregate) and _never_looks_back(node) and _is_batch(node.input):
        # Each row is read once, with its batch, and so sees the clock as it was then.
        return Volatility.RANDOM not in own_volatility(node)
    steady = not own_nondeterminism(node) and Volatility.DATE not in own_volatility(node)
    return (
        steady
        and stands_alone(node)
        and bool(node.inputs)
        and all(map(_follows_from_batches, node.inputs))
    )


def _never_looks_back(node: Node) -> bool:
    """Whether it reads only the change of an input that is only ever added to."""
    return (
        bool(states_of(node))
        if isinstance(node, Aggregate)
        else isinstance(node, Sort) and node.limit is not None
    )
