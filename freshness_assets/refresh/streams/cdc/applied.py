"""The events applied so far that still decide a row, kept by key in private state."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from freshness_assets.compiler.plan import Column
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, literal, sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.exact_cast import exact_cast
from freshness_assets.refresh.incremental.keys import Keys, KeySet
from freshness_assets.refresh.incremental.store import Held, Store
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.streams.cdc.events import EventLayout
from freshness_assets.refresh.streams.cdc.versions import deciding_events
from freshness_assets.refresh.streams.state import stored_schema
from freshness_assets.tables.writing import write_parquet


@dataclass(frozen=True)
class AppliedEvents:
    """`store` holds only what `deciding` gives."""

    layout: EventLayout
    store: Store
    truncation: str | None = None
    """The private file that holds the sequence of the latest truncate."""

    @classmethod
    def open(
        cls, work: Workspace, layout: EventLayout, saved: Mapping[str, Any] | None
    ) -> "AppliedEvents":
        """Events that were saved with fewer or narrower columns are written again."""
        columns = _columns(layout.schema)
        key = tuple(columns[2 + position] for position in layout.keys)
        empty = cls(
            layout, Store(work, columns, key, "events"), saved["truncation"] if saved else None
        )
        if saved is None:
            return empty
        if "segments" in saved:  # Format 1 kept them in plain Parquet files.
            parts = [empty._read(name) for name, _ in saved["segments"]]
        elif empty.store.fits(saved["events"]):
            return replace(empty, store=empty.store.loaded(saved["events"]))
        else:
            earlier = Store(work, _columns(stored_schema(saved["schema"])), ())
            widened = joined(
                sql("{} AS {}", exact_cast(old.id, old.type, new.type, old.name), old.id)
                for old, new in zip(earlier.columns, columns, strict=False)
            )
            stored = earlier.loaded(saved["events"]).rows()
            parts = [sql("SELECT {} FROM ({})", widened, stored)] if stored else []
        rows = joined([bags.or_empty(None, columns), *parts], " UNION ALL BY NAME ")
        typed = layout.typed(layout.values, sql("seq"), sql("deleted"))
        return empty.replaced(None, empty.deciding(sql("SELECT {} FROM ({})", typed, rows)))

    def keys_of(self, events: Sql) -> Keys | None:
        key = bags.references(self.store.key)
        return KeySet.of(self.store.work, [(events, key)]).on(key)

    def live(self, events: Sql) -> Sql:
        """Those of `events` that come after the latest truncate."""
        if self.truncation is None:
            return events
        return sql(
            "SELECT * FROM ({0}) WHERE {1} > (SELECT {1} FROM ({2}))",
            *(events, self.layout.ordered(), self._read(self.truncation)),
        )

    def deciding(self, events: Sql) -> Sql:
        return deciding_events(self.live(events), self.layout)

    def truncating(self, sequence: Sql) -> "AppliedEvents":
        work, name = self.store.work, f"events-{secrets.token_hex(8)}.parquet"
        write_parquet(work.connection, work.private / name, sequence)
        return replace(self, truncation=name)

    def replaced(self, held: Held | None, deciding: Sql | None) -> "AppliedEvents":
        """With `deciding` in place of those events, or else of all."""
        return replace(self, store=self.store.replaced(held, deciding))

    def to_json(self) -> dict[str, Any]:
        store = self.store
        return {"events": store.to_json(), "files": store.paths, "truncation": self.truncation}

    def _read(self, name: str) -> Sql:
        work = self.store.work
        path = literal((work.private / name).for_duckdb(work.connection))
        return sql(
            "SELECT * FROM read_parquet({}, hive_partitioning = false, can_have_nan = true)", path
        )


def _columns(schema: t.Schema) -> tuple[Column, ...]:
    """The columns of events, for an `EventLayout.schema`."""
    sequence, *fields = schema
    return (
        Column(sql("seq"), "seq", sequence.type),
        Column(sql("deleted"), "deleted", t.BOOLEAN),
        *(Column(sql("v{}", n), field.name, field.type) for n, field in enumerate(fields)),
    )
