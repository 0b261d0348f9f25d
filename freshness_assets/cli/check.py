"""`freshness check`"""

from collections.abc import Sequence
from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, JsonOption, ProjectOption, TargetOption
from freshness_assets.cli.output import print_json, progress, show, show_table
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.loading.ddl.alterations import kind_in_words
from freshness_assets.loading.ddl.triggers import describe_trigger
from freshness_assets.loading.project import load_project
from freshness_assets.problems import DefinitionError, Problem


def command(
    databricks: Annotated[
        bool, typer.Option("--databricks", help="Also report what Databricks would refuse.")
    ] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    target: TargetOption = None,
) -> None:
    """Validate the project without touching data.

    Every query is typed against the columns of its sources, which are read from their Delta
    logs. A source that does not exist yet, or is in an object store, is a warning. The SQL of
    jobs' tasks is tried on empty copies of its tables, in a temporary folder.
    Exits with 2 if there is an error.
    """
    from freshness_assets.commands.vetting.jobs import check_with_tasks

    datasets: list[Dataset] = []
    jobs: list[str] = []
    try:
        with progress("Checking"):
            loaded = load_project(project, target)
            problems: Sequence[Problem] = check_with_tasks(loaded, databricks)
        datasets = [loaded.parsed[name] for name in sorted(loaded.parsed)]
        jobs = list(loaded.graph.jobs)
    except DefinitionError as error:
        problems = [error.problem]
    if as_json:
        print_json(
            {
                "datasets": [_dataset_json(dataset) for dataset in datasets],
                "jobs": [{"key": key} for key in jobs],
                "problems": [_problem_json(problem) for problem in problems],
            }
        )
    else:
        _print_report(datasets, jobs, problems)
    if any(problem.severity == "error" for problem in problems):
        raise typer.Exit(2)


def _dataset_json(dataset: Dataset) -> dict[str, object]:
    return {
        "name": dataset.name,
        "kind": dataset.kind,
        "sources": sorted(map(str, dataset.reads)),
        "files": sorted({read.path for read in dataset.files}),
        "file": dataset.origin.file,
        "line": dataset.origin.line,
        "pipeline": dataset.pipeline,
        "trigger": describe_trigger(dataset.trigger),
    }


def _problem_json(problem: Problem) -> dict[str, object]:
    return {
        "severity": problem.severity,
        "file": problem.origin and problem.origin.file,
        "line": problem.origin and problem.origin.line,
        "message": problem.message,
    }


def _print_report(datasets: list[Dataset], jobs: list[str], problems: Sequence[Problem]) -> None:
    if datasets:
        rows = [(d.name, kind_in_words(d.kind), _refreshed_by(d), d.origin) for d in datasets]
        show_table(("dataset", "kind", "refresh", "defined at"), rows)
        show()
    for problem in problems:
        show(f"{problem.severity}: {problem}")
    errors = sum(problem.severity == "error" for problem in problems)
    counts = {
        "dataset": len(datasets),
        "job": len(jobs),
        "error": errors,
        "warning": len(problems) - errors,
    }
    show(", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items()))


def _refreshed_by(dataset: Dataset) -> str:
    if dataset.target_lag and not dataset.trigger:
        return f"TARGET LAG {dataset.properties.get('freshness.target_lag', dataset.target_lag)}"
    return describe_trigger(dataset.trigger) if dataset.stored else ""
