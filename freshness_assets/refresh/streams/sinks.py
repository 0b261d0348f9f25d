"""A sink is a streaming table that holds each batch only until the batch has been delivered.

So a delivery that fails, or is killed, is made again with the very same rows and number.
"""

from freshness_assets.definitions.datasets import Dataset, SinkBatch
from freshness_assets.definitions.graph import Graph
from freshness_assets.refresh.record import read_record
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.warehouse import Warehouse

_DELIVERED = "freshness-assets-delivered-batches"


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
