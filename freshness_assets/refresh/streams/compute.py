"""Refreshes a streaming table: every flow's new rows, and its new position, in one write."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import duckdb

from freshness_assets.compiler.plan import Projection, Scan
from freshness_assets.compiler.traversal import walk
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.duck.text import sql
from freshness_assets.ingest.scans import NoFilesYet
from freshness_assets.ingest.settling import changed
from freshness_assets.problems import DefinitionError, FreshnessError, counted
from freshness_assets.refresh.attempt import RefreshAttempt, Write
from freshness_assets.refresh.commit import restate
from freshness_assets.refresh.streams.cdc.changes import apply_changes
from freshness_assets.refresh.streams.cdc.snapshots import NoSnapshotYet
from freshness_assets.refresh.streams.flows import FlowBatch, plan_flow
from freshness_assets.refresh.streams.inserts import insert_rows
from freshness_assets.refresh.streams.landed import LandedBatch
from freshness_assets.refresh.streams.outside import noting_outside_writes
from freshness_assets.refresh.streams.plans import declared_schema, has_cdc_flows, no_columns
from freshness_assets.refresh.streams.renames import under_current_names, with_queries
from freshness_assets.refresh.streams.repeats import require_no_repeat
from freshness_assets.refresh.streams.short_chars import short_chars
from freshness_assets.refresh.streams.staging import fetch
from freshness_assets.refresh.streams.state import StreamState, allows_reset
from freshness_assets.refresh.streams.target import (
    Edit,
    earlier_drops,
    grown_schema,
    kept_table,
    write_rows,
)
from freshness_assets.tables.errors import CommitConflict

_FILES_NAMED = 5


def compute(attempt: RefreshAttempt) -> Write | None:
    """None if there is nothing to take in, and nothing is to be committed."""
    _require_reset_allowed(attempt)
    state = StreamState.of(None if attempt.full else attempt.record)
    state = under_current_names(attempt.dataset, state)
    state = replace(state, short_chars=short_chars(attempt, state))
    if attempt.target and not state.flows:
        state = replace(state, began=attempt.target.version + 1)
    landed = {
        flow.name: LandedBatch(attempt, flow, state.flows.get(flow.name), state.limit_of(flow))
        for flow in attempt.dataset.flows
        if not (flow.once and flow.name in state.flows)
    }
    try:
        try:
            write = _load(attempt, state, landed, may_sample=True)
        except duckdb.InterruptException:
            raise
        except (duckdb.Error, DefinitionError):
            if not any(o.sampled for batch in landed.values() for o in batch.opened.values()):
                raise
            write = _load(attempt, state, landed, may_sample=False)
    except (duckdb.Error, FreshnessError):
        _require_unchanged(attempt, landed, None)
        raise
    _require_unchanged(attempt, landed, write)
    return write


def _load(
    attempt: RefreshAttempt, state: StreamState, landed: Mapping[str, LandedBatch], may_sample: bool
) -> Write | None:
    batches, waiting = _plan(attempt, state, landed, may_sample)
    is_again = state.taken_back is not None
    has_news = attempt.recompute or is_again or any(b.has_input or b.taken for b in batches)
    if not has_news and not any(batch.landed.examined for batch in batches):
        return None
    if not has_news:
        return _ledger_only(attempt, state, batches)
    require_no_repeat(attempt, state, batches)
    state = noting_outside_writes(attempt, state)
    if not batches:
        edit = _without_flows(attempt, state, waiting)
    elif _applies_changes(attempt.dataset, state):
        edit = apply_changes(attempt, batches, state)
    else:
        edit = insert_rows(attempt, batches, state)
    added, removed, moved, marked, rows_added = write_rows(attempt, edit)
    flows = dict(edit.state.flows)
    for batch in batches:
        flows[batch.flow.name] = batch.landed.state_after(flows[batch.flow.name])
    state = replace(edit.state, flows=with_queries(attempt.dataset, flows), taken_back=None)
    cleared = attempt.target.row_count or 0 if attempt.full and attempt.target else 0
    arrivals = [file.arrived for batch in batches for file in batch.landed.chosen]
    return Write(
        "incremental" if kept_table(attempt) else "full",
        _reason(attempt, batches),
        edit.schema,
        added,
        removed,
        rows_added,
        edit.removal.count + cleared,
        edit.checked or earlier_drops(attempt),
        state.to_json(),
        state.files,
        min(arrivals, default=None),
        moved=moved,
        marked=marked,
        batches_left=max(
            [int(is_again), *(b.messages.batches_left for b in batches if b.messages)]
        ),
        rows_read=_rows_read(attempt, batches, rows_added) if attempt.dataset.name.path else None,
    )


def _rows_read(attempt: RefreshAttempt, batches: Sequence[FlowBatch], rows_added: int) -> int:
    """Files are parsed a second time only if the query may change the number of rows."""
    nodes = [node for batch in batches for node in walk(batch.node)]
    if not any(b.computed for b in batches) and all(
        isinstance(n, Scan | Projection) for n in nodes
    ):
        return rows_added
    inputs = [appended.rows for batch in batches for appended in batch.appended.values()]
    inputs += [
        batch.landed.rows(read, [opened.schema.fields[0].name])
        for batch in batches
        for read, opened in batch.landed.opened.items()
    ]
    return sum(fetch(attempt, sql("SELECT count(*) FROM ({})", rows))[0][0] for rows in inputs)


def _ledger_only(
    attempt: RefreshAttempt, state: StreamState, batches: Sequence[FlowBatch]
) -> Write:
    """Notes files that changed and have no rows to give, so that they are not read again."""
    flows = {batch.flow.name: batch.landed.state_after(batch.state) for batch in batches}
    state = replace(state, flows={**state.flows, **flows})
    write = restate(attempt, _reason(attempt, batches))
    return replace(write, state=state.to_json(), state_files=state.files)


def _plan(
    attempt: RefreshAttempt, state: StreamState, landed: Mapping[str, LandedBatch], may_sample: bool
) -> tuple[list[FlowBatch], NoFilesYet | None]:
    """A flow that has no file yet to learn its columns from waits, and the others go on."""
    batches, waiting = [], None
    for flow in (flow for flow in attempt.dataset.flows if flow.name in landed):
        try:
            landed[flow.name].open(may_sample)
        except NoFilesYet as error:
            if landed[flow.name].chosen:
                raise
            waiting = waiting or error
            continue
        earlier, short = state.flows.get(flow.name), state.short_chars or {}
        try:
            batches.append(
                plan_flow(attempt, flow, landed[flow.name], earlier, short, state.limit_of(flow))
            )
        except NoSnapshotYet as error:
            waiting = waiting or error
    return batches, waiting


def _without_flows(attempt: RefreshAttempt, state: StreamState, waiting: NoFilesYet | None) -> Edit:
    if declared := declared_schema(attempt.dataset):
        return Edit(grown_schema(attempt, [declared]), state)
    if attempt.target:
        return Edit(attempt.target.schema, state)
    raise waiting or no_columns(attempt.dataset)


def _applies_changes(dataset: Dataset, state: StreamState) -> bool:
    is_cdc = has_cdc_flows(dataset)
    if state.flows and is_cdc != (state.cdc is not None):
        raise DefinitionError(
            f"{dataset.name} cannot change between inserting rows and AUTO CDC, and keep its rows."
            f"\nUndo the edit, or start again with `freshness refresh --full {dataset.name}`.",
            dataset.origin,
        )
    return is_cdc


def _require_reset_allowed(attempt: RefreshAttempt) -> None:
    dataset = attempt.dataset
    if attempt.full and attempt.target and not allows_reset(dataset):
        raise FreshnessError(
            f"{dataset.name} has pipelines.reset.allowed = false, which forbids a full refresh. "
            "Its rows are kept.\nRefresh it without --full, or remove the property.",
            dataset.origin,
        )


def _require_unchanged(
    attempt: RefreshAttempt, landed: Mapping[str, LandedBatch], write: Write | None
) -> None:
    """A writer that paused for longer than the settling time makes the refresh start again."""
    if moved := changed([file for batch in landed.values() for file in batch.examined]):
        for file in write.added if write else ():
            (attempt.location / file.path).delete()
        raise CommitConflict(f"{moved[0].path} changed while it was being read.")


def _reason(attempt: RefreshAttempt, batches: Sequence[FlowBatch]) -> str:
    taken = ", ".join(dict.fromkeys(part for batch in batches for part in batch.taken))
    reason = "; ".join(filter(None, [attempt.recompute, taken and f"took in {taken}"]))
    unreadable = [pair for batch in batches for pair in batch.landed.left_out.items()]
    notes = [f"{file.path} is left out: {cause}" for file, cause in unreadable[:_FILES_NAMED]]
    if len(unreadable) > _FILES_NAMED:
        notes.append(f"{len(unreadable) - _FILES_NAMED:,} more files are left out.")
    if assumed := [file.path for batch in batches for file in batch.landed.assumed_same]:
        notes.append(
            f"{min(assumed)}{f' and {len(assumed) - 1:,} more' * (len(assumed) > 1)}: saved again "
            "at the same size, and taken as unchanged, since an earlier release kept no digest."
        )
    if late := sum(batch.late_rows for batch in batches):
        notes.append(f"{counted(late, 'row')} behind the watermark dropped.")
    return "\n".join([reason or "no new rows", *notes])
