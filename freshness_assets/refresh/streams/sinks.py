"""A sink is a streaming table that holds each batch only until the batch has been delivered.

So a delivery that fails, or is killed, is made again with the very same rows and number.
"""

from collections.abc import Callable

from freshness_assets.definitions.datasets import Dataset, SinkBatch
from freshness_assets.definitions.graph import Graph
from freshness_assets.refresh.record import read_record
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.warehouse import Warehouse

_DELIVERED = "freshness-assets-delivered-batches"
_DELIVERED_VERSION = "freshness-assets-delivered-version"


def delivered(graph: Graph, dataset: Dataset, table: Snapshot, restart: bool = False) -> Snapshot:
    """The table once its rows have been handed over. After a `restart`, batches count from 0."""
    record = read_record(table)
    number = 0 if restart else table.transactions.get(_DELIVERED, 0)
    if dataset.sink is None or record is None or not (table.files or restart):
        return table
    if table.files:
        dataset.sink(graph, SinkBatch(dataset.name, number, table.id, record.version))
        number += 1
    cleared = Transaction("DELIVER", removed=table.files, transactions={_DELIVERED: number})
    return Warehouse.of(graph.settings).commit(dataset.name, table, cleared)


def delivered_whole(graph: Graph, table: Snapshot, sink: Callable[[SinkBatch], None]) -> Snapshot:
    """For a sink that takes the whole result whenever it changes. The table keeps its rows."""
    record, number = read_record(table), table.transactions.get(_DELIVERED, 0)
    if record is None or table.transactions.get(_DELIVERED_VERSION) == record.data_version:
        return table
    sink(SinkBatch(table.name, number, table.id, record.data_version))
    versions = {_DELIVERED: number + 1, _DELIVERED_VERSION: record.data_version}
    noted = Transaction("DELIVER", transactions=versions)
    return Warehouse.of(graph.settings).commit(table.name, table, noted)
