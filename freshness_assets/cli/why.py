"""`freshness why`."""

from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, ProjectOption, TargetOption
from freshness_assets.cli.output import show
from freshness_assets.definitions.jobs import runnable_jobs
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.status.why import explain_dataset
from freshness_assets.workflows.why import explain_job, not_loaded


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A dataset, or a job's key or name.")],
    project: ProjectOption = HERE,
    target: TargetOption = None,
) -> None:
    """Say why a dataset or job last ran, and why it is not running now."""
    graph = load_graph(project, target)
    jobs = runnable_jobs(graph.jobs, graph.pipelines)
    keys = {job.name: key for key, job in jobs.items()} | {key: key for key in jobs}
    if name in keys:
        show("\n".join(explain_job(graph, keys[name])))
        return
    try:
        dataset = graph.resolve(name)
    except DefinitionError:
        if hint := did_you_mean(name, keys) + not_loaded(graph):
            raise DefinitionError(f'The project has no dataset or job "{name}".{hint}') from None
        raise
    show("\n".join(explain_dataset(graph, dataset)))
