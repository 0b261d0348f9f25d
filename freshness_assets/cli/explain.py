"""`freshness explain`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, get_args

import typer

from freshness_assets.cli.options import HERE, JsonOption, ProjectOption, TargetOption
from freshness_assets.cli.output import print_json, show
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import Strategy
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.preview.plan import PlannedRefresh
from freshness_assets.refresh.preview.planner import plan_refresh
from freshness_assets.refresh.proposed import ProposedCatalog
from freshness_assets.refresh.schemas import Unknown
from freshness_assets.refresh.views.explain import Explanation, advice, explain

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
    planned = plan_refresh(graph, [dataset.name])
    plan, coming = (
        _explain_view(graph, dataset, planned) if is_view else _STREAM,
        planned[dataset.name],
    )
    hint = advice(graph, dataset)
    if as_json:
        details: dict[str, object] = {"policy": dataset.policy.value} if is_view else {}
        details["next"] = _next_document(coming)
        details |= {"advice": hint} if hint else {}
        print_json({"dataset": dataset.name, **asdict(plan), **details})
        return
    show(f"{dataset.name}: {plan.strategy} ({plan.reason})")
    if is_view:
        show(f"Policy: {dataset.policy.value}")
    show(f"Next refresh: {coming}")
    if hint:
        show(hint)
    if plan.steps:
        show("\n".join(["", *plan.steps]))


def _explain_view(
    graph: Graph, dataset: Dataset, planned: Mapping[TableName, PlannedRefresh]
) -> Explanation:
    """On the columns that its upstreams will have. Failing that, on those that they have."""
    catalog = ProposedCatalog(graph)
    for name, each in planned.items():
        catalog.assume(name, each.schema)
    with suppress(Unknown):
        return explain(graph, dataset, catalog)
    return explain(graph, dataset)


def _next_document(coming: PlannedRefresh) -> dict[str, object]:
    return {
        "action": coming.action,
        "strategy": coming.action if coming.action in get_args(Strategy) else "none",
        "reason": coming.reason,
        "fails": coming.action == "fail",
    }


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
