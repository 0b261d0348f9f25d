"""What every system table shares: the project stands in for an account's one workspace."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime

from freshness_assets.commands.results import Result, tabulate
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import SourceLocation
from freshness_assets.scheduling.datasets import moment

Row = Mapping[str, object]


def workspace_table(graph: Graph, columns: str, rows: Iterable[Row]) -> Result:
    ids = {"account_id": "local", "workspace_id": graph.settings.root.name}
    return tabulate(
        f"account_id STRING, workspace_id STRING, {columns}", ({**ids, **row} for row in rows)
    )


def last_edit(graph: Graph, origin: SourceLocation) -> datetime:
    with suppress(OSError):
        return moment((graph.settings.root / origin.file).stat().st_mtime)
    return datetime.now(UTC)


def pipeline_id(graph: Graph, dataset: str) -> str:
    """As on Databricks, a dataset outside any pipeline is a pipeline of its own."""
    found = graph.datasets.get(TableName.parse(dataset))
    return (found and found.pipeline) or dataset
