"""`freshness explain`."""

from dataclasses import asdict
from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, JsonOption, ProjectOption, TargetOption
from freshness_assets.cli.output import print_json, show
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.views.explain import Explanation, explain, forecast

_STREAM = Explanation("incremental", "a streaming table takes in each new row or file once")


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
    plan = explain(graph, dataset) if is_view else _STREAM
    coming = forecast(graph, dataset) if is_view else None
    if as_json:
        details = {"policy": dataset.policy.value, "next": asdict(coming)} if coming else {}
        print_json({"dataset": dataset.name, **asdict(plan), **details})
        return
    show(f"{dataset.name}: {plan.strategy} ({plan.reason})")
    if coming:
        show(f"Policy: {dataset.policy.value}")
        show(f"Next refresh: {'fails' if coming.fails else coming.strategy} ({coming.reason})")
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
