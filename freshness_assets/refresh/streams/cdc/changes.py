"""Applies a batch of events: Δ = rows(stored + new events) - rows(stored events), for its keys."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from freshness_assets.duck.text import Sql, all_of, joined, sql
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.cdc.events import Feed, event_layout
from freshness_assets.refresh.streams.cdc.lookup import key_range, same
from freshness_assets.refresh.streams.cdc.replacement import replace_rows
from freshness_assets.refresh.streams.cdc.store import EventStore
from freshness_assets.refresh.streams.cdc.versions import rows_of
from freshness_assets.refresh.streams.flows import FlowBatch
from freshness_assets.refresh.streams.staging import fetch, staged
from freshness_assets.refresh.streams.state import StreamState, stored_schema
from freshness_assets.refresh.streams.target import Edit, earlier_drops
from freshness_assets.tables.delta.schema import schema_document


def apply_changes(
    attempt: RefreshAttempt, batches: Sequence[FlowBatch], state: StreamState
) -> Edit:
    feeds = [Feed.of(attempt.dataset, b.flow, b.node, b.catalog) for b in batches]
    before = _open_store(attempt, feeds, state.cdc)
    layout, checked, selects = before.layout, earlier_drops(attempt), []
    for feed, batch in zip(feeds, batches, strict=True):
        select, checked = feed.events(attempt, batch.scan, layout, checked)
        selects.append(select)
    arrived = joined(selects, " UNION ALL ")
    events, count = staged(
        attempt, sql("SELECT * EXCLUDE (truncates) FROM ({}) WHERE NOT truncates", arrived)
    )
    truncates = any(feed.cdc.truncate_when for feed in feeds)
    after = _truncated(before, arrived) if truncates else before
    stored = before.events() if after is not before else _events_of_keys(before, events)
    changes = _changes(before, after, stored, events)
    after = after.adding(events, count)
    flows = {**state.flows, **{batch.flow.name: batch.state for batch in batches}}
    state = replace(state, flows=flows, cdc=_document(after, feeds, state.cdc))
    return replace(replace_rows(attempt, layout, changes, state), checked=checked)


def _changes(before: EventStore, after: EventStore, stored: Sql, events: Sql) -> Sql:
    """The rows that go, and those that come, which have `is_new`."""
    attempt, layout = before.attempt, before.layout
    if not before.segments:
        return sql("SELECT *, TRUE AS is_new FROM ({})", rows_of(after.live(events), layout))
    stored, _ = staged(attempt, stored)
    every = sql("({}) UNION ALL ({})", stored, events)
    return sql(
        "WITH old AS MATERIALIZED ({}), new AS MATERIALIZED ({})"
        " SELECT *, TRUE AS is_new FROM (FROM new EXCEPT FROM old)"
        " UNION ALL SELECT *, FALSE FROM (FROM old EXCEPT FROM new)",
        rows_of(before.live(stored), layout),
        rows_of(after.live(every), layout),
    )


def _events_of_keys(store: EventStore, events: Sql) -> Sql:
    layout = store.layout
    if not store.segments:
        return store.events()
    tests = []
    for position, column in zip(layout.keys, layout.key_columns, strict=True):
        if found := key_range(store.attempt, events, column, layout.fields[position].type):
            tests.append(found.test(column))
    return sql(
        "SELECT * FROM (FROM ({}) WHERE {}) AS a SEMI JOIN ({}) AS b ON {}",
        *(store.events(), all_of(tests), events, same(layout.key_columns, layout.key_columns)),
    )


def _truncated(store: EventStore, arrived: Sql) -> EventStore:
    """The same store, unless a truncate has come that is later than any before."""
    truncates = store.live(sql("SELECT seq FROM ({}) WHERE truncates", arrived))
    latest = sql("SELECT seq FROM ({}) ORDER BY {} DESC LIMIT 1", truncates, store.layout.ordered())
    return (
        store.truncating(latest)
        if fetch(store.attempt, sql("SELECT 1 FROM ({})", latest))
        else store
    )


def _open_store(
    attempt: RefreshAttempt, feeds: Sequence[Feed], earlier: Mapping[str, Any] | None
) -> EventStore:
    dataset = attempt.dataset
    if earlier is None:
        return EventStore(attempt, event_layout(dataset, feeds), (), None)
    for feed in feeds:
        if clause := _edited_clause(feed, earlier):
            raise DefinitionError(
                f"{clause} was edited, and the rows of {dataset.name} were made under the old one."
                f"\nUndo the edit, or start again with `freshness refresh --full {dataset.name}`.",
                feed.flow.origin,
            )
    layout = event_layout(dataset, feeds, stored_schema(earlier["schema"]))
    segments = tuple((name, count) for name, count in earlier["segments"])
    return EventStore(attempt, layout, segments, earlier["truncation"])


def _edited_clause(feed: Feed, earlier: Mapping[str, Any]) -> str | None:
    """SEQUENCE BY may gain a fallback for NULL, but other columns would be on another scale."""
    if not set(earlier.get("sequences", {}).get(feed.flow.name, ())) <= set(feed.sequenced_by):
        return "SEQUENCE BY"
    return next((c for c, value in feed.rules.items() if earlier["rules"][c] != value), None)


def _document(
    store: EventStore, feeds: Sequence[Feed], earlier: Mapping[str, Any] | None
) -> dict[str, Any]:
    sequences = {feed.flow.name: feed.sequenced_by for feed in feeds}
    return {
        "rules": feeds[0].rules,
        "sequences": {**(earlier or {}).get("sequences", {}), **sequences},
        "schema": schema_document(store.layout.schema),
        "segments": [list(segment) for segment in store.segments],
        "truncation": store.truncation,
    }
