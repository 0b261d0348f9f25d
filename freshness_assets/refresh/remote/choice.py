"""Which engine a dataset asks for, and whether its definition can be sent there."""

import os
import re
from collections.abc import Iterator

from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.settings import Settings
from freshness_assets.problems import FreshnessError, Problem

ENGINE_REASON = "its query runs on a Spark Connect engine"


def engine_url(settings: Settings, dataset: Dataset) -> str:
    """It may hold a token, so it belongs in no message."""
    assert dataset.engine
    if dataset.engine.startswith("sc://"):
        return dataset.engine
    variable = "FRESHNESS_ENGINE_" + re.sub(r"\W", "_", dataset.engine).upper()
    url = os.environ.get(variable) or settings.engines.get(dataset.engine, "")
    if not url.startswith("sc://"):
        raise FreshnessError(
            f'The engine "{dataset.engine}" has no URL that starts with sc://.\n'
            f"Give one under `engines` in freshness.yml, or in {variable}.",
            dataset.origin,
        )
    return url


def engine_problems(dataset: Dataset, graph: Graph) -> Iterator[Problem]:
    if not dataset.engine:
        return
    inputs = graph.inputs(dataset.name)
    unsendable = {
        "a streaming table": dataset.kind is Kind.STREAMING_TABLE,
        "a query of files": inputs.files,
        "a call of the project's own functions": inputs.functions,
        "a view or function that is written in Python": any(
            query.syntax for reached in (dataset, *inputs.views) for query in reached.queries
        ),
        "a plain view that has expectations or typed columns": any(
            view.expectations or any(column.type for column in view.columns)
            for view in inputs.views
        ),
    }
    for what in filter(unsendable.get, unsendable):
        yield Problem(
            f"freshness.engine cannot send {what} to an engine.\n"
            "Store that part as a dataset of its own, and read it from a materialized view.",
            dataset.origin,
        )
