"""`dropDuplicates` on a stream: new = first(batch) - seen, and then seen += keys(new).

A key expires if its event time is part of it, or under `dropDuplicatesWithinWatermark`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from freshness_assets.compiler.event_time import micros
from freshness_assets.compiler.plan import Column, FirstSeen, reference
from freshness_assets.compiler.render import render_over
from freshness_assets.definitions import types as t
from freshness_assets.definitions.datasets import Flow
from freshness_assets.duck.text import Sql, sql
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental import bags, sizes
from freshness_assets.refresh.incremental.keys import KeySet
from freshness_assets.refresh.incremental.store import Store
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.streams.state_signature import key_signature, written_form
from freshness_assets.refresh.streams.watermark import Advance

_EXPIRY = Column(sql("expiry"), "expires at", t.BIGINT)
# Writing a large store again for every batch would cost more than the expired keys do.
_MOST_EXPIRED = 1 / 4


@dataclass
class SeenKeys:
    """`saved` holds a store for each `dropDuplicates`, and is None for a flow without rows yet."""

    attempt: RefreshAttempt
    flow: Flow
    saved: Sequence[Any] | None
    stores: list[Store] = field(default_factory=list)
    _signatures: list[str] = field(default_factory=list)

    def unseen(self, node: FirstSeen, batch: Sql, advance: Advance) -> Sql | None:
        work, expiry = Workspace.of(self.attempt), _expiry(node)
        keys = tuple(dict.fromkeys(key.column for key in node.partition if key.column))
        label = f"seen {self.flow.name} {len(self.stores)}"
        self._signatures.append(key_signature(node))
        store = self._opened(Store(work, (*keys, _EXPIRY) if expiry else keys, keys, label))
        first = work.keep(render_over(replace(node, first_only=True), [batch]))
        values = list(map(reference, keys))
        if first and store.row_count:
            stored = store.rows(KeySet.of(work, [(first, values)]).on(values))
            stored = _unless(stored, advance.is_late(_EXPIRY.id)) if expiry else stored
            known = stored and KeySet.of(work, [(stored, values)]).on(values)
            first = work.keep(known.others(first)) if known else first
        kept = sql("{}, {} AS {}", bags.ids(keys), expiry, _EXPIRY.id) if expiry else bags.ids(keys)
        added = first and sql("SELECT {} FROM ({})", kept, first)
        expired = advance.has_ended(_EXPIRY.id) if expiry else sql("FALSE")
        if not store.exists or (expiry and added and _is_worth_purging(store, expired)):
            store = store.replaced(None, _unless(bags.union([store.rows(), added]), expired))
        elif added:
            store = store.extended(_unless(added, expired))
        self.stores.append(store)
        return first

    def to_json(self) -> list[Any]:
        if self.saved is not None and len(self.saved) != len(self.stores):
            raise self._edited("were deduplicated, and its new rows would not be")
        pairs = zip(self.stores, self._signatures, strict=True)
        return [{**store.to_json(), "signature": s, "written": self._written} for store, s in pairs]

    @cached_property
    def _written(self) -> dict[str, Any]:
        return written_form(self.attempt.graph, self.attempt.dataset, self.flow)

    def _has_other_keys(self, saved: Mapping[str, Any]) -> bool:
        """A release may change a signature, so it counts only if the query was edited too."""
        is_edited = saved.get("written", self._written) != self._written
        return is_edited and saved["signature"] != self._signatures[-1]

    def _opened(self, store: Store) -> Store:
        if self.saved is None:
            return store
        saved = self.saved[len(self.stores)] if len(self.stores) < len(self.saved) else None
        names = [column.name.lower() for column in store.columns]
        if (
            saved
            and list(map(str.lower, saved["names"])) == names
            and not self._has_other_keys(saved)
        ):
            if store.fits(saved):
                return store.loaded(saved)
            if grown := store.grown_from(saved):
                return grown
        raise self._edited("were not deduplicated by these columns and this watermark")

    def _edited(self, fault: str) -> DefinitionError:
        name = self.attempt.dataset.name
        return DefinitionError(
            f"The rows of {name} {fault}."
            f"\nUndo the change, or start again with `freshness refresh --full {name}`.",
            self.flow.origin,
        )


def _expiry(node: FirstSeen) -> Sql | None:
    """The watermark at which a row's key is forgotten, if there is one."""
    if node.time and node.within is not None:
        return sql("coalesce({}, 0) + {}", micros(node.time), node.within)
    return micros(node.time) if node.time and node.time in node.partition else None


def _is_worth_purging(store: Store, expired: Sql) -> bool:
    if store.row_count <= sizes.FEW_ROWS or not (rows := store.rows()):
        return True
    [(count,)] = store.work.fetch(sql("SELECT count(*) FROM ({}) WHERE {}", rows, expired))
    return bool(count >= store.row_count * _MOST_EXPIRED)


def _unless(rows: Sql | None, condition: Sql) -> Sql | None:
    return rows and sql("SELECT * FROM ({}) WHERE NOT {}", rows, condition)
