"""What a complete dataset must satisfy, as far as its text can tell."""

from collections.abc import Iterator

from freshness_assets.compiler.references import says_stream
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.triggers import Cron
from freshness_assets.ingest.settling import settle_seconds
from freshness_assets.problems import DefinitionError, Problem
from freshness_assets.refresh.remote.choice import engine_problems
from freshness_assets.scheduling import quartz


def review(dataset: Dataset, graph: Graph) -> Iterator[Problem]:
    try:
        if isinstance(dataset.trigger, Cron):
            quartz.parse(dataset.trigger)
        settle_seconds(dataset)
    except DefinitionError as error:
        yield Problem(error.problem.message, error.problem.origin or dataset.origin)
    for name in (name for name in dataset.reads if name.catalog == "system" and dataset.stored):
        yield Problem(
            f"A stored dataset cannot read {name}, because it has no versions to follow.\n"
            "Query it with `freshness sql`, or make this a plain view.",
            dataset.origin,
        )
    yield from engine_problems(dataset, graph)
    if dataset.kind is Kind.STREAMING_TABLE:
        yield from _review_flows(dataset, graph)
    elif dataset.stored and dataset.query and _streams(dataset.query, graph):
        yield Problem(
            "A materialized view cannot read a STREAM.\n"
            "Remove STREAM, or write CREATE STREAMING TABLE.",
            dataset.query.origin,
        )
    if not dataset.stored and dataset.expectations:
        yield Problem(
            "A plain view's expectations drop or fail rows, but their counts are not reported.\n"
            "Make it a materialized view or a streaming table to get them as checks.",
            dataset.expectations[0].origin,
            "warning",
        )


def _review_flows(table: Dataset, graph: Graph) -> Iterator[Problem]:
    if not table.flows:
        yield Problem(
            f"Nothing writes to {table.name}.\nAdd AS and a query, or a CREATE FLOW into it.",
            table.origin,
            "warning",
        )
    for flow in table.flows:
        # A stream from a broken view or an unknown function is reported where it is at fault.
        in_doubt = says_stream(flow.query) or any(
            name in graph.broken for name in graph.inputs(table.name).tables
        )
        if not (flow.once or flow.snapshots or in_doubt or _streams(flow.query, graph)):
            yield Problem(
                f"{table.name} is a streaming table, and this query reads no stream.\n"
                "Write FROM STREAM(source), or CREATE MATERIALIZED VIEW for a batch query.",
                flow.query.origin,
            )


def _streams(query: Query, graph: Graph) -> bool:
    """Whether it reads a stream, itself or through plain views."""
    read = (graph.datasets.get(name) for name in query.tables.values())
    views = [view for view in read if view and not view.stored]
    views += [deeper for view in views for deeper in graph.inputs(view.name).views]
    return bool(query.streams) or any(view.query and view.query.streams for view in views)
