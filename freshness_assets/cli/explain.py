"""`freshness explain`."""

from dataclasses import asdict
from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, JsonOption, ProjectOption, TargetOption
from freshness_assets.cli.output import print_json, show
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.types import Schema
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError, MissingTable, SourceLocation
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.schemas import InferredCatalog
from freshness_assets.refresh.views.explain import Explanation, advice, explain, forecast

_STREAM = Explanation("incremental", "a streaming table takes in each new row or file once")


class _BeforeFirstBuild(ProjectCatalog):
    """A dataset that is not built yet has the columns that its definition gives."""

    def schema(self, source: TableName | FileRead, origin: SourceLocation) -> Schema:
        try:
            return super().schema(source, origin)
        except MissingTable:
            if not isinstance(source, TableName) or source not in self.graph.datasets:
                raise
            if inferred := InferredCatalog(self.graph, reads_data=True).infer(source):
                return inferred
            raise


def command(
    name: Annotated[str, typer.Argument(help="A materialized view or streaming table.")],
    project: ProjectOption = HERE,
    target: TargetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how a dataset is refreshed: incrementally or not, and why."""
    graph = load_graph(project, target)
    dataset = _stored_dataset(graph, name)
    is_view = dataset.kind is Kind.MATERIALIZED_VIEW
    plan = explain(graph, dataset, _BeforeFirstBuild(graph)) if is_view else _STREAM
    coming = forecast(graph, dataset) if is_view else None
    hint = advice(graph, dataset)
    if as_json:
        details = {"policy": dataset.policy.value, "next": asdict(coming)} if coming else {}
        details |= {"advice": hint} if hint else {}
        print_json({"dataset": dataset.name, **asdict(plan), **details})
        return
    show(f"{dataset.name}: {plan.strategy} ({plan.reason})")
    if coming:
        show(f"Policy: {dataset.policy.value}")
        show(f"Next refresh: {'fails' if coming.fails else coming.strategy} ({coming.reason})")
    if hint:
        show(hint)
    if plan.steps:
        show("\n".join(["", *plan.steps]))


def _stored_dataset(graph: Graph, text: str) -> Dataset:
    name = graph.resolve(text)
    if problem := graph.broken.get(name):
        raise DefinitionError(problem.message, problem.origin)
    dataset = graph.datasets.get(name)
    if dataset is None or not dataset.stored:
        raise DefinitionError(
            f"{name} is {'a plain view' if dataset else 'a source'}, which is never refreshed.\n"
            f"`freshness lineage {name}` lists the datasets that read it."
        )
    return dataset
