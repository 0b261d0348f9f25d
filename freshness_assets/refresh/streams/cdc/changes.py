"""Applies a batch of events: Δ = rows(stored + new events) - rows(stored events), for its keys."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from freshness_assets.compiler import tree
from freshness_assets.compiler.analysis import Catalog, analyze_expression
from freshness_assets.compiler.references import expression_of
from freshness_assets.definitions.queries import Query
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.streams.cdc.applied import AppliedEvents
from freshness_assets.refresh.streams.cdc.events import Feed, event_layout
from freshness_assets.refresh.streams.cdc.first_load import first_load
from freshness_assets.refresh.streams.cdc.replacement import replace_rows
from freshness_assets.refresh.streams.cdc.versions import rows_of
from freshness_assets.refresh.streams.flows import FlowBatch
from freshness_assets.refresh.streams.state import StreamState, stored_schema
from freshness_assets.refresh.streams.target import Edit, earlier_drops
from freshness_assets.tables.delta.schema import schema_document

_FALLBACKS = ("coalesce", "nvl", "ifnull")


def apply_changes(
    attempt: RefreshAttempt, batches: Sequence[FlowBatch], state: StreamState
) -> Edit:
    feeds = [Feed.of(attempt.dataset, b.flow, b.node, b.catalog) for b in batches]
    before = _open_store(attempt, feeds, state.cdc)
    layout, checked, selects = before.layout, earlier_drops(attempt), []
    for feed, batch in zip(feeds, batches, strict=True):
        select, checked = feed.events(attempt, batch.scan, layout, checked, batch.state.misfits)
        selects.append(select)
    arrived = joined(selects, " UNION ALL ")
    events = sql("SELECT * EXCLUDE (truncates) FROM ({}) WHERE NOT truncates", arrived)
    truncates = any(feed.cdc.truncate_when for feed in feeds)
    after, changes = _applied(before, _truncated(before, arrived) if truncates else before, events)
    flows = {**state.flows, **{batch.flow.name: batch.state for batch in batches}}
    state = replace(state, flows=flows, cdc=_document(after, feeds, state.cdc))
    return replace(replace_rows(attempt, layout, changes, state), checked=checked)


def _applied(
    before: AppliedEvents, truncated: AppliedEvents, events: Sql
) -> tuple[AppliedEvents, Sql]:
    """The state after `events`, and the rows that go and come. Those that come have `is_new`."""
    work, columns = before.store.work, before.store.columns

    def rows(deciding: Sql | None) -> Sql:
        return rows_of(bags.or_empty(deciding, columns), before.layout)

    if not before.store.row_count:
        after, loaded = first_load(truncated, events)
        return after, sql("SELECT *, TRUE AS is_new FROM ({})", loaded)
    events = bags.or_empty(work.keep(events), columns)
    keys = before.keys_of(events) if truncated is before else None
    held = before.store.held(keys)
    stored = held.rows
    deciding = work.keep(truncated.deciding(bags.union([events, stored]) or events))
    return truncated.replaced(held, deciding), sql(
        "WITH old AS MATERIALIZED ({}), new AS MATERIALIZED ({})"
        " SELECT *, TRUE AS is_new FROM (FROM new EXCEPT FROM old)"
        " UNION ALL SELECT *, FALSE FROM (FROM old EXCEPT FROM new)",
        *(rows(stored), rows(deciding)),
    )


def _truncated(applied: AppliedEvents, arrived: Sql) -> AppliedEvents:
    """`applied` itself, unless a truncate has come that is later than any before."""
    truncates = applied.live(sql("SELECT seq FROM ({}) WHERE truncates", arrived))
    order = applied.layout.ordered()
    latest = sql("SELECT seq FROM ({}) ORDER BY {} DESC LIMIT 1", truncates, order)
    found = applied.store.work.fetch(sql("SELECT 1 FROM ({})", latest))
    return applied.truncating(latest) if found else applied


def _open_store(
    attempt: RefreshAttempt, feeds: Sequence[Feed], earlier: Mapping[str, Any] | None
) -> AppliedEvents:
    dataset, work = attempt.dataset, Workspace.of(attempt)
    if earlier is None:
        return AppliedEvents.open(work, event_layout(dataset, feeds), None)
    for feed in feeds:
        if clause := _edited_clause(feed, earlier, attempt.catalog):
            raise DefinitionError(
                f"{clause} was edited, and the rows of {dataset.name} were made under the old one."
                f"\nUndo the edit, or start again with `freshness refresh --full {dataset.name}`.",
                feed.flow.origin,
            )
    layout = event_layout(dataset, feeds, stored_schema(earlier["schema"]))
    return AppliedEvents.open(work, layout, earlier)


def _edited_clause(feed: Feed, earlier: Mapping[str, Any], catalog: Catalog) -> str | None:
    """SEQUENCE BY may gain a fallback for NULL, but any other value would be on another scale."""
    text = earlier.get("sequence_texts", {}).get(feed.flow.name)
    if text and not _continues_sequence(feed, text, catalog):
        return "SEQUENCE BY"
    if not set(earlier.get("sequences", {}).get(feed.flow.name, ())) <= set(feed.sequenced_by):
        return "SEQUENCE BY"
    return next((c for c, value in feed.rules.items() if earlier["rules"][c] != value), None)


def _continues_sequence(feed: Feed, text: str, catalog: Catalog) -> bool:
    """Whether the two differ only in casts and fallbacks. Both are translated by this release."""
    now = feed.cdc.sequence_by
    if now.syntax or now.text == text:
        return True

    def core(query: Query) -> Sql:
        syntax = expression_of(query)
        while isinstance(syntax, tree.Call) and syntax.name in _FALLBACKS and syntax.arguments:
            syntax = syntax.arguments[0]
        while isinstance(syntax, tree.Cast):
            syntax = syntax.value
        return analyze_expression(replace(query, syntax=syntax), feed.node.columns, catalog).sql

    try:
        return core(now) == core(replace(now, text=text))
    except (DefinitionError, KeyError):
        return False


def _document(
    applied: AppliedEvents, feeds: Sequence[Feed], earlier: Mapping[str, Any] | None
) -> dict[str, Any]:
    sequences = {feed.flow.name: feed.sequenced_by for feed in feeds}
    clauses = {feed.flow.name: feed.cdc.sequence_by for feed in feeds}
    texts = {name: "" if clause.syntax else clause.text for name, clause in clauses.items()}
    return {
        "sequence_texts": {**(earlier or {}).get("sequence_texts", {}), **texts},
        "rules": feeds[0].rules,
        "sequences": {**(earlier or {}).get("sequences", {}), **sequences},
        "schema": schema_document(applied.layout.schema),
        **applied.to_json(),
    }
