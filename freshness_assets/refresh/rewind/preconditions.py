"""What must still exist for a table to go back, and then to go on without losing a row."""

from collections.abc import Iterator, Mapping

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.refresh.record import read_record
from freshness_assets.refresh.rewind.lost_rows import rows_lost_for_good
from freshness_assets.refresh.rewind.planning import RewindStep, timeline_of
from freshness_assets.refresh.streams.appended import appended_files, is_same_log
from freshness_assets.refresh.streams.renames import under_current_names
from freshness_assets.refresh.streams.state import FlowState, StreamState, allows_reset
from freshness_assets.refresh.streams.topics import lost_messages
from freshness_assets.tables.deletion_vectors import vector_paths
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.timeline import Timeline
from freshness_assets.tables.warehouse import PRIVATE_FOLDER


def unmet_preconditions(
    graph: Graph, step: RewindStep, sources: Mapping[TableName, Timeline], named: bool
) -> Iterator[str]:
    """Why the step cannot be taken. Only the table that the user `named` may lose files' rows."""
    table, dataset = step.table, graph.datasets.get(step.table.name)
    if protocol.is_on(table.properties, protocol.APPEND_ONLY):
        yield "its property delta.appendOnly is true"
    if step.earlier is None and dataset and not allows_reset(dataset):
        yield "it would have to start again, and has pipelines.reset.allowed = false"
    if dataset and step.earlier and (step.record is None or step.record.kind != dataset.kind):
        yield f"it was not a {dataset.kind.replace('_', ' ')} of this project then"
    yield from _missing_files(step)
    now, then = StreamState.of(read_record(table)), step.state
    private = table.location / PRIVATE_FOLDER
    for name in then.files:
        if (private / name).stat() is None:
            yield f"its private state {private / name} is gone"
    for flow in then.flows.values():
        yield from _unreadable_history(flow, sources)
    if dataset:
        yield from _unreadable_messages(graph, dataset, now, then)
    if dataset and not named:
        yield from rows_lost_for_good(graph, dataset, step, sources)


def _missing_files(step: RewindStep) -> Iterator[str]:
    for file in step.earlier.files if step.earlier else ():
        if file not in step.table.live_files:
            for location in map(step.table.locate, (file.path, *vector_paths([file]))):
                if location.stat() is None:
                    yield f"its data file {location} is gone"


def _unreadable_history(flow: FlowState, sources: Mapping[TableName, Timeline]) -> Iterator[str]:
    """The flow will read its source tables' later commits again."""
    for key, (table_id, version) in flow.tables.items():
        source = timeline_of(sources, TableName.parse(key), table_id)
        if source is None or flow.retired or flow.ran_once or key in flow.former_tables:
            continue
        fault = f"it could not read {key} again from version {version}"
        if not is_same_log(source.table, table_id, version):
            yield f"{fault}, as that table was dropped and created again"
            continue
        try:
            appended_files(source, source.since(version) or [])
        except HistoryLost as error:
            yield f"{fault} ({error.problem.phrase})"


def _unreadable_messages(
    graph: Graph, dataset: Dataset, now: StreamState, then: StreamState
) -> Iterator[str]:
    """The flows will read again what they have read of Kafka since."""
    later, earlier = (under_current_names(dataset, state).flows for state in (now, then))
    for flow in (flow for flow in dataset.flows if flow.name in later):
        before = earlier.get(flow.name, FlowState())
        for cause in lost_messages(graph, flow, later[flow.name], before):
            yield f"it would give up rows that it cannot read again: {cause}"
