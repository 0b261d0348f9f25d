"""Flows that insert: their rows are appended, or folded into the groups that they belong to."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.plan import Node, Volatility
from freshness_assets.compiler.render import render
from freshness_assets.compiler.traversal import volatility_of
from freshness_assets.definitions.types import Schema
from freshness_assets.duck.text import Sql, sql, union_all
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.expectations import Checks
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.errors import CannotPatch
from freshness_assets.refresh.incremental.retraction import retract
from freshness_assets.refresh.output import schema_of
from freshness_assets.refresh.streams.appended import StreamStopped
from freshness_assets.refresh.streams.flows import FlowBatch
from freshness_assets.refresh.streams.identity import (
    advanced,
    identities,
    numbered,
    shaped,
)
from freshness_assets.refresh.streams.sinks import has_delivered
from freshness_assets.refresh.streams.staging import fetch, staged
from freshness_assets.refresh.streams.state import FlowState, StreamState
from freshness_assets.refresh.streams.state_signature import as_written, written_form
from freshness_assets.refresh.streams.stateful import apply_batch, needs_state, signature_of
from freshness_assets.refresh.streams.target import (
    Edit,
    columns_of,
    earlier_drops,
    fitted,
    grown_schema,
    kept_table,
)


def insert_rows(attempt: RefreshAttempt, batches: Sequence[FlowBatch], state: StreamState) -> Edit:
    dataset = attempt.dataset
    nodes = [shaped(batch.node, dataset, batch.catalog) for batch in batches]
    schema = grown_schema(attempt, [schema_of(node, dataset) for node in nodes])
    added, removed, flows = [], [], dict(state.flows)
    for batch, node in zip(batches, nodes, strict=True):
        new, gone, flows[batch.flow.name] = _changes(attempt, batch, node)
        added += [fitted(bags.by_name(new, node.columns), node.columns, schema)] if new else []
        removed += [(node, gone)] if gone else []
    edit = _retracted(attempt, Edit(schema, replace(state, flows=flows)), removed)
    rows = union_all(added) or fitted(sql("SELECT 1 WHERE FALSE"), (), schema)
    if dataset.expectations and any(Volatility.RANDOM in volatility_of(node) for node in nodes):
        rows, _ = staged(attempt, rows)
    return _checked(attempt, edit, rows)


def _changes(
    attempt: RefreshAttempt, batch: FlowBatch, node: Node
) -> tuple[Sql | None, Sql | None, FlowState]:
    """The rows to add and to take out, by column id."""
    state, stateful = batch.state, needs_state(node) and not batch.flow.once
    table = kept_table(attempt)
    has_given_rows = table and (table.files or has_delivered(table))
    if has_given_rows and not batch.is_first and stateful != bool(state.folded):
        now, then = ("now", "were not") if stateful else ("no longer", "were")
        raise _cannot_carry_over(
            attempt,
            f"it {now} combines rows over batches (as GROUP BY, DISTINCT, a window, LIMIT or a "
            f"join of streams does), and the stored rows {then} combined",
        )
    if not stateful:
        rows = render(node, batch.scan) if batch.has_input else None
        return rows, None, replace(state, folded=None, folded_files=[])
    written = written_form(attempt.graph, attempt.dataset, batch.flow)
    signature = signature_of(node, attempt.settings.time_zone)
    if state.folded and not _goes_on(attempt, batch, written, signature):
        raise _cannot_carry_over(
            attempt, "its grouping, or what it computes from earlier batches, has changed"
        )
    try:
        folded = apply_batch(attempt, node, batch.scan, state.folded)
    except CannotPatch as error:
        raise _cannot_carry_over(attempt, error.problem.message) from error
    document = {**folded.state, "written": written, "outline": signature}
    state = replace(state, folded=document, folded_files=list(folded.state_files))
    return folded.added, None if batch.flow.output_mode == "update" else folded.removed, state


def _goes_on(
    attempt: RefreshAttempt, batch: FlowBatch, written: Mapping[str, Any], signature: str
) -> bool:
    """Whether the flow's query was left alone, or edited only in what applies to new rows."""
    stored = batch.state.folded
    earlier = stored.get("written", written)
    if earlier == written or stored["outline"] == signature:
        return True
    if earlier["declared"] != written["declared"]:
        return False
    graph, query = as_written(attempt.graph, batch.flow, earlier)
    catalog = copy(batch.catalog)
    catalog.graph = graph
    try:
        node = shaped(analyze(query, catalog), attempt.dataset, catalog)
    except (FreshnessError, KeyError):
        # The earlier text names something that the query no longer reads.
        return False
    return signature_of(node, attempt.settings.time_zone) == signature


def _cannot_carry_over(attempt: RefreshAttempt, cause: str) -> DefinitionError:
    name = attempt.dataset.name
    return DefinitionError(
        f"{name} cannot carry its earlier rows over to the query as it is now: {cause}.\n"
        f"Undo the change, or start again with `freshness refresh --full {name}`.",
        attempt.dataset.origin,
    )


def _retracted(attempt: RefreshAttempt, edit: Edit, removed: Sequence[tuple[Node, Sql]]) -> Edit:
    """Rows are found without the columns that were numbered when they were written."""
    table = kept_table(attempt)
    if not removed or table is None:
        return edit
    unknown = identities(attempt.dataset).keys()
    given = {column.name.lower() for node, _ in removed for column in node.columns}
    matched = tuple(field for field in table.schema if field.name.lower() in given - unknown)
    rows = union_all(
        [fitted(bags.by_name(gone, n.columns), n.columns, matched) for n, gone in removed]
    )
    found = retract(attempt, table, rows)
    # Otherwise a row that is missing was deleted, or dropped by an expectation.
    has_grown = any(flow.folded and "grown" in flow.folded for flow in edit.state.flows.values())
    is_suspect = edit.state.altered or has_grown
    if is_suspect and found.count < _stored_among(attempt, removed, edit.schema):
        cause = "someone else changed" if edit.state.altered else "a source's wider type changed"
        raise StreamStopped(
            f"{table.name} is stopped: {cause} a row that this batch must replace, "
            "so its group would get a second row.\n"
            f"Undo that change, or start again with `freshness refresh --full {table.name}`.",
            attempt.dataset.origin,
        )
    return replace(edit, removal=found)


def _stored_among(
    attempt: RefreshAttempt, removed: Sequence[tuple[Node, Sql]], schema: Schema
) -> int:
    columns = columns_of(schema)
    rows = union_all(
        [fitted(bags.by_name(gone, n.columns), n.columns, schema) for n, gone in removed]
    )
    kept = Checks.of(attempt.dataset, columns, attempt.catalog).kept
    query = sql("SELECT count(*) FROM ({}) WHERE {}", bags.by_id(rows, tuple(columns)), kept)
    return int(fetch(attempt, query)[0][0])


def _checked(attempt: RefreshAttempt, edit: Edit, rows: Sql) -> Edit:
    dataset, next_values = attempt.dataset, edit.state.identities
    if identities(dataset):
        rows, count = staged(attempt, numbered(rows, dataset, next_values))
        state = replace(edit.state, identities=advanced(dataset, next_values, count))
        edit = replace(edit, state=state)
    columns = columns_of(edit.schema)
    checks = Checks.of(dataset, columns, attempt.catalog)
    if not checks:
        return replace(edit, added=rows)
    rows = bags.by_id(rows, tuple(columns))
    checked = checks.apply(attempt, rows, earlier_drops(attempt))
    kept = sql("SELECT * FROM ({}) WHERE {}", rows, checks.kept)
    return replace(edit, added=bags.by_name(kept, columns), checked=checked)
