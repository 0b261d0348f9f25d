"""What works here and would be refused on Databricks, for `check --databricks`."""

from collections.abc import Iterator

from freshness_assets.compiler.references import calls_in
from freshness_assets.compiler.scalars.native import DUCKDB_PREFIX
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.triggers import OnUpdate
from freshness_assets.loading.ddl.properties import OWN_PROPERTIES, TRIGGER
from freshness_assets.problems import Problem

_MOST_TABLES = 10
_MOST_VIEWS = 30


def unportable(graph: Graph, dataset: Dataset) -> Iterator[Problem]:
    trigger, inputs = dataset.trigger, graph.inputs(dataset.name)
    if isinstance(trigger, OnUpdate):
        limits = (("tables", inputs.tables, _MOST_TABLES), ("views", inputs.views, _MOST_VIEWS))
        for what, read, most in limits:
            if len(read) > most:
                yield Problem(
                    f"On Databricks a trigger watches at most {most} {what}, and {dataset.name} "
                    f"reads {len(read)}.\nSplit it into several materialized views.",
                    trigger.origin,
                )
    own = [key for key in dataset.properties if key in OWN_PROPERTIES]
    if dataset.in_python and trigger and not dataset.trigger_is_default:
        own.append(TRIGGER)
    for key in own:
        message = f"Databricks stores the property {key}, but does not act on it."
        yield Problem(message, dataset.origin, "warning")
    calls = [call for query in dataset.queries for call in calls_in(query)]
    calls += [call for rule in dataset.expressions for call in calls_in(rule, is_expression=True)]
    for call in calls:
        if call.name.startswith(DUCKDB_PREFIX):
            yield Problem(f"{call.name} is a function of DuckDB, which Databricks lacks.", call.at)
    if dataset.python:
        yield Problem("Databricks cannot run a view that is written with Polars.", dataset.origin)
