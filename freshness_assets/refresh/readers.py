"""Refuses an edit after which a dataset downstream could no longer be refreshed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import cast

from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.plan import Scan
from freshness_assets.compiler.traversal import walk
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.types import Schema
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.refresh.attempt import RefreshAttempt, Write
from freshness_assets.refresh.due import is_edited
from freshness_assets.refresh.planning import plan_view
from freshness_assets.refresh.proposed import ProposedCatalog
from freshness_assets.refresh.schemas import Unknown
from freshness_assets.tables.snapshot import Snapshot
from freshness_assets.tables.warehouse import Warehouse


class BreakingEdit(DefinitionError):
    """Committing the edit would make a dataset downstream fail."""

    breaks_readers = True


def sparing_readers(
    attempt: RefreshAttempt, table: Snapshot, compute: Callable[[RefreshAttempt], Write | None]
) -> Write | None:
    """Computes an edited dataset that is now `table`, or raises `BreakingEdit`.

    A query's columns are known beforehand. Those of a stream or a Polars function are not.
    """
    graph, dataset = attempt.graph, attempt.dataset
    if dataset.query:
        schema = plan_view(graph, dataset, attempt.catalog).schema
        require_readers_fit(graph, table, schema, attempt.full)
    if (write := compute(attempt)) is None:
        return None
    try:
        if not dataset.query:
            require_readers_fit(graph, table, write.schema, attempt.full)
        if write.removed and dataset.kind is Kind.MATERIALIZED_VIEW and not attempt.full:
            _require_streams_go_on(graph, dataset.name)
    except BreakingEdit:
        for file in write.added:
            (attempt.location / file.path).delete()
        raise
    return write


def require_readers_fit(graph: Graph, table: Snapshot, schema: Schema, cleared: bool) -> None:
    """Raises `BreakingEdit` if a dataset can be typed against `table`, and not with `schema`."""
    if schema != table.schema and (readers := dict(_untyped(graph, table, schema, cleared))):
        raise _refusal(graph, table.name, readers)


def _require_streams_go_on(graph: Graph, name: TableName) -> None:
    """For an edit that takes rows out of a view. Raises `BreakingEdit` if a stream follows it."""
    stop = "It streams from {}, and would stop at the rows that the edit changes."
    readers = {
        reader.name: FreshnessError(stop.format(name), reader.origin)
        for reader in streaming_readers(graph, name)
        if _takes_only_appends(graph, reader, name)
    }
    if readers:
        raise _refusal(graph, name, readers)


def streaming_readers(graph: Graph, name: TableName) -> list[Dataset]:
    """The streaming tables that read the table and are built already."""
    readers = (graph.datasets[child] for child in graph.children(name))
    warehouse = Warehouse.of(graph.settings)
    return [d for d in readers if d.kind is Kind.STREAMING_TABLE and warehouse.own(d.name)]


def _untyped(
    graph: Graph, table: Snapshot, schema: Schema, cleared: bool
) -> Iterator[tuple[TableName, FreshnessError]]:
    """A reader that is wrong by itself is not this edit's doing.

    Two edits may each be enough to break a reader, so each is also tried without the others.
    """
    name = table.name
    below = {name, *graph.downstream([name])}
    readers = [n for n in graph.datasets if n != name and below.intersection(graph.parents(n))]
    beside = graph.upstream(readers).intersection(graph.order) - below
    warehouse = Warehouse.of(graph.settings)
    built = {other: found for other in beside if (found := warehouse.latest(other))}
    edited = {other for other, found in built.items() if is_edited(graph, found)}
    moving = edited | graph.downstream(edited)

    @cache
    def world(with_edit: bool, with_other_edits: bool) -> ProposedCatalog:
        catalog = ProposedCatalog(graph, cleared)
        catalog.assume(name, schema if with_edit else table.schema)
        for other, found in built.items():
            if not (with_other_edits and other in moving):
                catalog.assume(other, found.schema)
        return catalog

    for reader in sorted(readers):
        if not isinstance(world(True, True).typed(reader), FreshnessError):
            continue
        for others in (True, False) if moving else (True,):
            error = world(True, others).typed(reader)
            is_broken = isinstance(error, FreshnessError)
            if is_broken and isinstance(world(False, others).typed(reader), tuple):
                yield reader, cast(FreshnessError, error)
                break


def _takes_only_appends(graph: Graph, reader: Dataset, name: TableName) -> bool:
    catalog = ProposedCatalog(graph)
    for parent in graph.parents(reader.name):
        if parent in graph.datasets and (table := catalog.stored(parent)):
            catalog.assume(parent, table.schema)
    with suppress(Unknown, FreshnessError):
        plans = (analyze(flow.query, catalog) for flow in reader.flows if not flow.once)
        scans = (node for plan in plans for node in walk(plan) if isinstance(node, Scan))
        return any(s.source == name and s.streaming and not s.skip_change_commits for s in scans)
    return False


def _refusal(
    graph: Graph, name: TableName, readers: Mapping[TableName, FreshnessError]
) -> BreakingEdit:
    causes = (f"{reader}: {str(error).splitlines()[0]}" for reader, error in readers.items())
    return BreakingEdit(
        "\n".join(
            [
                f"The edit to {name} would break {', '.join(map(str, readers))}, so the table is "
                "left as it was.",
                *causes,
                "Change the readers too, or undo the edit. To commit it as it is, pass "
                "--allow-breaking to `freshness refresh` or `freshness dev`.",
            ]
        ),
        graph.datasets[name].origin,
    )
