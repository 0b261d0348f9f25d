"""Flows that insert: their rows are appended, or folded into the groups that they belong to."""

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.compiler.plan import Node, Volatility
from freshness_assets.compiler.render import render
from freshness_assets.compiler.traversal import volatility_of
from freshness_assets.definitions.types import Schema
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.expectations import Checks
from freshness_assets.refresh.hashes import definition_hash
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
from freshness_assets.refresh.streams.staging import fetch, staged
from freshness_assets.refresh.streams.state import FlowState, StreamState
from freshness_assets.refresh.streams.stateful import apply_batch, needs_state
from freshness_assets.refresh.streams.target import (
    Edit,
    columns_of,
    earlier_drops,
    fitted,
    grown_schema,
    kept_table,
    named,
)


def insert_rows(attempt: RefreshAttempt, batches: Sequence[FlowBatch], state: StreamState) -> Edit:
    dataset = attempt.dataset
    nodes = [shaped(batch.node, dataset, batch.catalog) for batch in batches]
    schema = grown_schema(attempt, [schema_of(node, dataset) for node in nodes])
    added, removed, flows = [], [], dict(state.flows)
    for batch, node in zip(batches, nodes, strict=True):
        new, gone, flows[batch.flow.name] = _changes(attempt, batch, node)
        added += [fitted(named(node.columns, new), node.columns, schema)] if new else []
        removed += [(node, gone)] if gone else []
    edit = _retracted(attempt, Edit(schema, replace(state, flows=flows)), removed)
    rows = _union(added) or fitted(sql("SELECT 1 WHERE FALSE"), (), schema)
    if dataset.expectations and any(Volatility.RANDOM in volatility_of(node) for node in nodes):
        rows, _ = staged(attempt, rows)
    return _checked(attempt, edit, rows)


def _changes(
    attempt: RefreshAttempt, batch: FlowBatch, node: Node
) -> tuple[Sql | None, Sql | None, FlowState]:
    """The rows to add and to take out, by column id."""
    state = batch.state
    if batch.flow.once or not needs_state(node):
        rows = render(node, batch.scan) if batch.has_input else None
        return rows, None, replace(state, folded=None, folded_under="", folded_files=[])
    under = definition_hash(attempt.graph, attempt.dataset.name)
    edited = state.folded_under != under
    try:
        folded = apply_batch(attempt, node, batch.scan, state.folded, edited)
    except CannotPatch as error:
        name, what = attempt.dataset.name, "the edited query" if edited else "the new columns"
        raise DefinitionError(
            f"{name} cannot carry its earlier rows over to {what}: {error.problem.message}.\n"
            f"Undo the change, or start again with `freshness refresh --full {name}`.",
            attempt.dataset.origin,
        ) from error
    files = list(folded.state_files)
    state = replace(state, folded=folded.state, folded_under=under, folded_files=files)
    return folded.added, folded.removed, state


def _retracted(attempt: RefreshAttempt, edit: Edit, removed: Sequence[tuple[Node, Sql]]) -> Edit:
    """Rows are found without the columns that were numbered when they were written."""
    table = kept_table(attempt)
    if not removed or table is None:
        return edit
    unknown = identities(attempt.dataset).keys()
    given = {column.name.lower() for node, _ in removed for column in node.columns}
    matched = tuple(field for field in table.schema if field.name.lower() in given - unknown)
    rows = _union([fitted(named(n.columns, gone), n.columns, matched) for n, gone in removed])
    found = retract(attempt.connection, table, rows)
    # Otherwise a row that is missing was deleted, or dropped by an expectation.
    if edit.state.altered and found.count < _stored_among(attempt, removed, edit.schema):
        raise StreamStopped(
            f"{table.name} is stopped: someone else changed a row that this batch must replace, "
            "so its group would get a second row.\n"
            f"Undo that change, or start again with `freshness refresh --full {table.name}`.",
            attempt.dataset.origin,
        )
    return replace(edit, removed=found.files, survivors=found.survivors, rows_removed=found.count)


def _stored_among(
    attempt: RefreshAttempt, removed: Sequence[tuple[Node, Sql]], schema: Schema
) -> int:
    columns = columns_of(schema)
    rows = _union([fitted(named(n.columns, gone), n.columns, schema) for n, gone in removed])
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
    return replace(edit, added=named(columns, kept), checked=checked)


def _union(selects: Sequence[Sql]) -> Sql:
    return joined((sql("({})", select) for select in selects), " UNION ALL ")
