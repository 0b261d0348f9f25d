"""Plans a rewind over a project, and commits its steps."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from freshness_assets.definitions.datasets import Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.database import HistoryUnavailable
from freshness_assets.history.entries import Cause, RefreshResult
from freshness_assets.history.log import History
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.copy_history import keeping_in_step
from freshness_assets.refresh.record import (
    APP_ID,
    Checked,
    Record,
    RecordLost,
    new_token,
    read_record,
    write_record,
)
from freshness_assets.refresh.rewind.planning import (
    CannotRewind,
    RewindStep,
    goes_back_with_sources,
    matching_step,
    version_at,
)
from freshness_assets.refresh.rewind.preconditions import unmet_preconditions
from freshness_assets.refresh.streams.state import StreamState
from freshness_assets.tables.errors import CommitConflict, HistoryLost
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.timeline import REWIND_APP, REWOUND_TO, Timeline, previous_version
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.upkeep import writable
from freshness_assets.tables.warehouse import Warehouse

_MOST_RACES = 100

T = TypeVar("T")


def plan_rewind(graph: Graph, name: TableName, point: int | datetime) -> list[RewindStep]:
    """The tables that must go back, each after those it reads. Raises if any of them cannot."""
    warehouse, dataset = Warehouse.of(graph.settings), graph.datasets.get(name)
    if problem := graph.broken.get(name):
        raise DefinitionError(problem.message, problem.origin)
    if dataset and dataset.kind is not Kind.STREAMING_TABLE:
        raise DefinitionError(
            f"{name} is a {dataset.kind.replace('_', ' ')}, which follows its sources.\n"
            "Rewind the streaming table or source table that the bad rows came from."
        )
    below = graph.downstream([name])
    # Readers before what they read, so that none seems ahead of its source.
    readers = [(n, warehouse.own(n)) for n in reversed(graph.order) if n in below]
    table = warehouse.require(name)
    first = RewindStep(table, version_at(table, point))
    with _explaining(name):
        steps = [] if first.changes_nothing else [first]
        for step in steps:
            _require_possible(graph, step, _timelines(graph, name, {}), named=True)
    planned = {step.table.name: Timeline(table, step.version) for step in steps}
    for reader, snapshot in reversed(readers):
        if snapshot and (
            found := _step_behind(graph, snapshot, _timelines(graph, reader, planned))
        ):
            steps.append(found)
            planned[reader] = Timeline(snapshot, found.version)
    return steps


def rewind(graph: Graph, name: TableName, point: int | datetime, cause: Cause) -> list[RewindStep]:
    """Take the table and the streams downstream back, and give the steps that were planned."""
    warehouse = Warehouse.of(graph.settings)

    def take_first_step() -> list[RewindStep]:
        steps = plan_rewind(graph, name, point)
        if steps and steps[0].table.name == name:
            _commit(graph, steps[0], cause)
        return steps

    def take_later_step(reader: TableName) -> Snapshot | None:
        return (table := warehouse.own(reader)) and follow_sources(graph, table, {}, cause)

    steps, below = _racing(take_first_step), graph.downstream([name])
    for reader in (n for n in graph.order if n in below):
        _racing(partial(take_later_step, reader))
    return steps


def follow_sources(
    graph: Graph, table: Snapshot, pinned: Mapping[TableName, Snapshot], cause: Cause
) -> Snapshot:
    """The table once it holds nothing that a rewind of its sources has undone."""
    given = {name: Timeline(source) for name, source in pinned.items()}
    step = _step_behind(graph, table, _timelines(graph, table.name, given))
    return _commit(graph, step, cause) if step else table


def take_back_batch(
    graph: Graph, table: Snapshot, sources: Mapping[TableName, Snapshot]
) -> Snapshot:
    """A sink's table as it was before the batch that it holds, whose input is then read again.

    A function may have written part of that batch under its number, so it gets no more input.
    """
    record = read_record(table)
    assert record is not None
    step = RewindStep(table, previous_version(table.commit(record.data_version)))
    with _explaining(table.name):
        timelines = {name: Timeline(source) for name, source in sources.items()}
        _require_possible(graph, step, timelines, named=False)
    limits = record.state["flows"] if graph.datasets[table.name].sink_is_function else None
    return _commit(graph, step, Cause(detail="its sink refused a batch"), limits)


def _step_behind(
    graph: Graph, table: Snapshot, sources: Mapping[TableName, Timeline]
) -> RewindStep | None:
    if not goes_back_with_sources(graph, table.name):
        return None
    with _explaining(table.name):
        if step := matching_step(table, sources):
            _require_possible(graph, step, sources, named=False)
    return step


def _timelines(
    graph: Graph, name: TableName, given: Mapping[TableName, Timeline]
) -> dict[TableName, Timeline]:
    warehouse = Warehouse.of(graph.settings)
    latest = {n: warehouse.latest(n) for n in graph.parents(name) if n not in given}
    return {**{n: Timeline(table) for n, table in latest.items() if table}, **given}


def _require_possible(
    graph: Graph, step: RewindStep, sources: Mapping[TableName, Timeline], named: bool
) -> None:
    name = writable(step.table).name
    Warehouse.of(graph.settings).require_own(name)
    if unmet := next(unmet_preconditions(graph, step, sources, named), None):
        raise _refusal(name, unmet)


@contextmanager
def _explaining(name: TableName) -> Iterator[None]:
    try:
        yield
    except (HistoryLost, RecordLost) as error:
        raise _refusal(name, f"its history is gone ({error.problem.phrase})") from error


def _refusal(name: TableName, cause: str) -> CannotRewind:
    return CannotRewind(
        f"{name} cannot go back that far, and is as it was: {cause}.\n"
        "Rewind to a later point, or remove the bad rows at their source and load everything "
        "again with `freshness refresh --full`."
    )


def _racing(attempt: Callable[[], T]) -> T:
    for _ in range(_MOST_RACES):
        with suppress(CommitConflict):
            return attempt()
    return attempt()


def _commit(
    graph: Graph, step: RewindStep, cause: Cause, limits: Mapping[str, Any] | None = None
) -> Snapshot:
    started, table, earlier = time.time(), step.table, step.earlier
    files = earlier.live_files if earlier else {}
    apps = {REWIND_APP: table.version + 1}
    if record := _record_after(step):
        if limits:
            state = replace(StreamState.of(record), taken_back=limits)
            record = replace(record, state=state.to_json(), state_files=state.files)
        write_record(table.location, record)
        apps[APP_ID] = record.token
    transaction = Transaction(
        "RESTORE",
        added=[file for file in files.values() if file not in table.live_files],
        removed=[file for file in table.files if file not in files],
        transactions=apps,
        info={REWOUND_TO: step.version},
        restores=earlier,
    )
    after = Warehouse.of(graph.settings).commit(
        table.name, table, keeping_in_step(table, transaction)
    )
    if table.name in graph.datasets and not (graph.settings.scratch or table.name.path):
        change = (after.row_count or 0) - (table.row_count or 0)
        result = RefreshResult(
            subject=str(table.name),
            started_at=started,
            ended_at=time.time(),
            cause=cause,
            outcome="refreshed",
            reason=f"rewound to version {step.version}" if earlier else "rewound to its start",
            rows_added=max(change, 0),
            rows_removed=max(-change, 0),
            row_count=after.row_count,
            version=after.version,
            data_version=f"{after.id}:{after.version}",
        )
        with suppress(HistoryUnavailable):
            History.of(graph.settings).put(result)
    return after


def _record_after(step: RewindStep) -> Record | None:
    """The earlier record, whole but for what must never go back."""
    if (current := read_record(step.table)) is None:
        return None
    record = step.record or replace(
        current, definition="", sources={}, checked=Checked(), state={}, state_files=()
    )
    # A number that was once given out may be known outside the table.
    state = replace(step.state, identities=StreamState.of(current).identities)
    if state != StreamState.of(record):
        record = replace(record, state=state.to_json())
    version = step.table.version + 1
    return replace(
        record,
        token=new_token(),
        version=version,
        data_version=version,
        started_at=current.started_at,
        # An index may be ahead of its table, and the earlier runs have been deleted.
        indexes=current.indexes,
    )
