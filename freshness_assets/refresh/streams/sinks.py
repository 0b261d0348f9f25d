"""A sink is a streaming table that holds each batch only until the batch has been delivered.

So a delivery that fails, or is killed, is made again with the very same rows and number.
"""

from collections.abc import Callable, Mapping

from freshness_assets.definitions.datasets import Dataset, SinkBatch
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.record import read_record
from freshness_assets.tables.snapshot import Commit, Snapshot
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.warehouse import Warehouse

_DELIVERED = "freshness-assets-delivered-batches"
_DELIVERED_VERSION = "freshness-assets-delivered-version"
_SINK_APP = "freshness-assets-sink-"


class BatchRefused(FreshnessError):
    """A table took none of a batch's rows, so an edited query may make the batch again."""


def write_once(
    settings: Settings,
    target: TableName,
    batch: SinkBatch,
    write: Callable[[Mapping[str, int]], None],
) -> None:
    """`write` is given the transaction by which the target's own commit says which batch it was."""
    app = _SINK_APP + batch.stream_id
    try:
        write({app: batch.version})
    except FreshnessError as error:
        table = Warehouse.of(settings).own(target)
        if table and table.transactions.get(app, -1) >= batch.version:
            raise
        raise BatchRefused(
            f"{error.problem.message}\nThe batch is kept for {target}. Change that table, or edit "
            "the stream's query, which then reads the same input again.",
            error.problem.origin,
        ) from error


def is_from_sink(commit: Commit) -> bool:
    """Whether the commit is a stream's write of a batch into its target."""
    return any(app.startswith(_SINK_APP) for app in commit.transactions)


def has_delivered(table: Snapshot) -> bool:
    return table.transactions.get(_DELIVERED, 0) > 0


def last_batch_number(table: Snapshot) -> int:
    return max(table.transactions.get(_DELIVERED, 0) - 1, 0)


def has_delivered_whole(table: Snapshot) -> bool:
    return _DELIVERED_VERSION in table.transactions


def taken_back_versions(table: Snapshot | None) -> dict[str, int] | None:
    """By the id of each streamed table, where a batch that is to be made again ended."""
    record = read_record(table)
    if not (flows := record and record.state.get("taken_back")):
        return None
    return dict(position for flow in flows.values() for position in flow["tables"].values())


def delivered(
    graph: Graph, dataset: Dataset, table: Snapshot, restart: bool = False, even_empty: bool = False
) -> Snapshot:
    """The table once its rows have been handed over. After a `restart`, batches count from 0."""
    record = read_record(table)
    number = 0 if restart else table.transactions.get(_DELIVERED, 0)
    if dataset.sink is None or record is None or not (table.files or restart or even_empty):
        return table
    if table.files or even_empty:
        dataset.sink(graph, SinkBatch(dataset.name, number, table.id, record.version))
        number += 1
    cleared = Transaction("DELIVER", removed=table.files, transactions={_DELIVERED: number})
    return Warehouse.of(graph.settings).commit(dataset.name, table, cleared)


def holds_new_result(table: Snapshot) -> bool:
    """Whether a sink that takes the whole result has yet to get this one."""
    record = read_record(table)
    return record is not None and table.transactions.get(_DELIVERED_VERSION) != record.data_version


def delivered_whole(graph: Graph, table: Snapshot, sink: Callable[[SinkBatch], None]) -> Snapshot:
    """For a sink that takes the whole result whenever it changes. The table keeps its rows."""
    record, number = read_record(table), table.transactions.get(_DELIVERED, 0)
    if record is None or not holds_new_result(table):
        return table
    sink(SinkBatch(table.name, number, table.id, record.data_version))
    versions = {_DELIVERED: number + 1, _DELIVERED_VERSION: record.data_version}
    noted = Transaction("DELIVER", transactions=versions)
    return Warehouse.of(graph.settings).commit(table.name, table, noted)
