"""Groups by event time: each is given once, when the watermark passes it, and is then forgotten.

all = open ⊕ batch;  result = all that have ended;  open = the rest
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from freshness_assets.compiler.event_time import micros, session_input
from freshness_assets.compiler.plan import Aggregate, Column, TimeWindow, reference
from freshness_assets.compiler.render import render_over
from freshness_assets.compiler.traversal import reads_of, scalars_of
from freshness_assets.definitions.datasets import Flow
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.keys import KeySet
from freshness_assets.refresh.incremental.rules.partials import SIGN, STORED, States, states_of
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.trees import render_with
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.streams.state_signature import state_signature, written_form
from freshness_assets.refresh.streams.watermark import Advance


@dataclass
class OpenWindows:
    """`saved` holds a store for each operator, and is None for a flow that has not run yet."""

    attempt: RefreshAttempt
    flow: Flow
    saved: Sequence[Any] | None
    stores: list[Store] = field(default_factory=list)
    _signatures: list[str] = field(default_factory=list)

    def groups(self, node: Aggregate, key: int, batch: Sql, advance: Advance) -> Sql | None:
        """A group is kept as partial states if its aggregates have them, and else as its rows."""
        signature = state_signature(node, [node], [node.input], self.attempt.settings.time_zone)
        read, states = reads_of(scalars_of(node)), states_of(node)
        if states:
            outputs = node.columns[: len(node.keys)]
            store, keys = (
                self._opened((*outputs, *states.columns), signature),
                bags.references(outputs),
            )
            new = self._work.keep(_gathered(node, states, batch))
        else:
            columns = tuple(column for column in node.input.columns if column in read)
            store, keys = self._opened(columns, signature), node.keys
            new = self._work.keep(sql("SELECT {} FROM ({})", bags.ids(columns), batch))
        rows = bags.union([store.rows(), new])
        if states and rows and new:
            rows = self._work.keep(_merged(node, states, rows))
        given = self._close(store, rows, new, advance.has_ended(micros(keys[key])), bool(states))
        if self.flow.output_mode == "update":
            touched = new and KeySet.of(self._work, [(new, keys)]).on(keys)
            given = touched.matching(rows) if touched else None
        if given is None:
            return None
        return _finished(node, states, given) if states else render_over(node, [given])

    def sessions(self, node: TimeWindow, batch: Sql, advance: Advance) -> Sql | None:
        """The rows of the sessions that have ended. A new row can join two, so rows are kept."""
        below = session_input(node)
        assert below is not None
        columns = tuple(column for column in node.columns if column not in node.made)
        store = self._opened(columns, " ".join(column.name.lower() for column in columns))
        new = self._work.keep(sql("SELECT {} FROM ({})", bags.ids(columns), batch))
        rows = bags.padded(bags.union([store.rows(), new]), columns, below.columns)
        rows = rows and self._work.keep(render_with(node, {below: rows}))
        return self._close(store, rows, new, advance.has_ended(micros(reference(node.window))))

    def to_json(self) -> list[Any]:
        if self.saved is not None and len(self.saved) != len(self.stores):
            raise self._edited()
        pairs = zip(self.stores, self._signatures, strict=True)
        return [{**store.to_json(), "signature": s, "written": self._written} for store, s in pairs]

    @cached_property
    def _work(self) -> Workspace:
        return Workspace.of(self.attempt)

    @cached_property
    def _written(self) -> dict[str, Any]:
        return written_form(self.attempt.graph, self.attempt.dataset, self.flow)

    def _close(
        self, store: Store, rows: Sql | None, new: Sql | None, ended: Sql, merges: bool = False
    ) -> Sql | None:
        """Gives the `rows` that have ended, and stores the others. `new` ones are among them."""
        closed = rows and self._work.keep(sql("SELECT * FROM ({}) WHERE {}", rows, ended))
        if closed or (new and merges) or not store.exists:
            template = "SELECT {} FROM ({}) WHERE NOT {}"
            store = store.replaced(
                None, rows and sql(template, bags.ids(store.columns), rows, ended)
            )
        elif new:
            store = store.extended(new)
        self.stores.append(store)
        return closed or None

    def _opened(self, columns: tuple[Column, ...], signature: str) -> Store:
        """A release may change a signature, so it counts only if the query was edited too."""
        store = Store(self._work, columns, ())
        self._signatures.append(signature)
        if self.saved is None:
            return store
        saved = self.saved[len(self.stores)] if len(self.stores) < len(self.saved) else None
        if saved and (saved["signature"] == signature or saved["written"] == self._written):
            if store.fits(saved):
                return store.loaded(saved)
            if grown := store.grown_from(saved):
                return grown
        raise self._edited()

    def _edited(self) -> DefinitionError:
        name = self.attempt.dataset.name
        return DefinitionError(
            f"{name} cannot carry its windows over to the query as it is now: its watermark, its "
            "grouping or its aggregates have changed.\n"
            f"Undo the change, or start again with `freshness refresh --full {name}`.",
            self.flow.origin,
        )


def _gathered(node: Aggregate, states: States, rows: Sql) -> Sql:
    keys = (sql("{} AS {}", k.sql, c.id) for k, c in zip(node.keys, node.columns, strict=False))
    return _grouped(node, [*keys, *(p.gathered(STORED) for p in states.partials)], rows)


def _merged(node: Aggregate, states: States, rows: Sql) -> Sql:
    keys = (column.id for column in node.columns[: len(node.keys)])
    signed = sql("SELECT *, {} AS {} FROM ({})", STORED, SIGN, rows)
    return _grouped(node, [*keys, *(partial.merged for partial in states.partials)], signed)


def _grouped(node: Aggregate, values: Sequence[Sql], rows: Sql) -> Sql:
    positions = joined(sql("{}", n + 1) for n in range(len(node.keys)))
    return sql("SELECT {} FROM ({}) GROUP BY {}", joined(values), rows, positions)


def _finished(node: Aggregate, states: States, rows: Sql) -> Sql:
    values = [*(column.id for column in node.columns[: len(node.keys)]), *states.results]
    named = (sql("{} AS {}", v, column.id) for v, column in zip(values, node.columns, strict=True))
    return sql("SELECT {} FROM ({})", joined(named), rows)
