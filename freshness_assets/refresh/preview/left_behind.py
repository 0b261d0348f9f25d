"""The tables that a refresh built, and whose definitions have since been removed."""

from collections.abc import Iterator
from contextlib import suppress

from freshness_assets.definitions.graph import Graph
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.preview.plan import PlannedRefresh
from freshness_assets.refresh.record import APP_ID
from freshness_assets.tables.ownership import owner_of
from freshness_assets.tables.warehouse import Warehouse


def left_behind(graph: Graph) -> Iterator[PlannedRefresh]:
    """Tables that `tables` places elsewhere, and those of other targets, are someone else's."""
    warehouse, defined = Warehouse.of(graph.settings), {*graph.order, *graph.broken}
    for name in warehouse.names():
        if name in defined or str(name) in graph.settings.tables:
            continue
        with suppress(FreshnessError):
            table = warehouse.own(name)
            if table is None or APP_ID not in table.transactions:
                continue
            if owner_of(table) not in (None, graph.settings.target):
                continue
            if name in graph.datasets:
                cause = "it is now a plain view, so its table is no longer refreshed or read"
                yield PlannedRefresh(name, "left_behind", cause)
                continue
            readers = ", ".join(map(str, graph.children(name)))
            notes = [f"it is still read by {readers}"] if readers else []
            notes.append(f'to drop it, run: freshness sql "DROP TABLE {name}"')
            cause = "its definition is gone, so its table is no longer refreshed"
            yield PlannedRefresh(name, "left_behind", cause, tuple(notes))
