"""`dropDuplicates` on a stream: new = first(batch) - seen, and then seen += keys(new).

It only ever adds rows, so to the rest of the query its result is one more stream.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from freshness_assets.compiler.plan import Column, FirstSeen, Node, Projection, Scan, reference
from freshness_assets.compiler.render import render
from freshness_assets.compiler.traversal import with_inputs
from freshness_assets.definitions.datasets import Flow
from freshness_assets.duck.text import Sql, identifier, joined, sql
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.keys import KeySet
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.streams.streamable import stream_scans


@dataclass
class SeenKeys:
    """`saved` holds a store for each `dropDuplicates`, and is None for a flow without rows yet."""

    attempt: RefreshAttempt
    flow: Flow
    saved: Sequence[Any] | None
    scan: Callable[[Scan], Sql]
    stores: list[Store] = field(default_factory=list)
    fresh: dict[Scan, Sql] = field(default_factory=dict)
    """The rows that pass, under the scan that stands for them."""

    def applied(self, node: Node) -> Node:
        """The plan with a scan of this batch's new rows in place of each `dropDuplicates`."""
        inputs = [self.applied(below) for below in node.inputs]
        if any(new is not old for new, old in zip(inputs, node.inputs, strict=True)):
            node = with_inputs(node, inputs)
        if not isinstance(node, FirstSeen) or not (streams := stream_scans(node)):
            return node
        names = _distinct_names(node.columns)
        columns = tuple(Column(sql("new_{}", c.id), names[c], c.type) for c in node.columns)
        stream = Scan(columns, streams[0].source, streaming=True)
        named = joined(sql("{} AS {}", c.id, identifier(names[c])) for c in node.columns)
        self.fresh[stream] = sql("SELECT {} FROM ({})", named, self._unseen(node))
        return Projection(node.columns, stream, tuple(map(reference, columns)))

    def _unseen(self, node: FirstSeen) -> Sql:
        work = Workspace.of(self.attempt)
        keys = tuple(dict.fromkeys(key.column for key in node.partition if key.column))
        store = self._opened(Store(work, keys, keys, f"seen {self.flow.name} {len(self.stores)}"))
        rows = render(replace(node, first_only=True), lambda s: self.fresh.get(s) or self.scan(s))
        first = work.keep(rows)
        values = list(map(reference, keys))
        if first and store.row_count:
            stored = store.rows(KeySet.of(work, [(first, values)]).on(values))
            known = stored and KeySet.of(work, [(stored, values)]).on(values)
            first = work.keep(known.others(first)) if known else first
        added = first and sql("SELECT {} FROM ({})", bags.ids(keys), first)
        if not store.exists:
            store = store.replaced(None, added)
        elif added:
            store = store.extended(added)
        self.stores.append(store)
        return bags.or_empty(first, node.columns)

    def _opened(self, store: Store) -> Store:
        if self.saved is None:
            return store
        saved = self.saved[len(self.stores)] if len(self.stores) < len(self.saved) else None
        if saved and list(map(str.lower, saved["names"])) == [c.name.lower() for c in store.key]:
            if store.fits(saved):
                return store.loaded(saved)
            if grown := store.grown_from(saved):
                return grown
        name = self.attempt.dataset.name
        raise DefinitionError(
            f"The rows of {name} were not deduplicated by these columns, so their keys are unknown."
            f"\nUndo the change, or start again with `freshness refresh --full {name}`.",
            self.flow.origin,
        )


def _distinct_names(columns: Sequence[Column]) -> dict[Column, str]:
    names: dict[Column, str] = {}
    for column in columns:
        name = column.name or "number"
        while name.lower() in map(str.lower, names.values()):
            name += "_"
        names[column] = name
    return names
