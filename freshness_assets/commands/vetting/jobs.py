"""Checks a project with its jobs: each task on what those before it make, and datasets on both."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from freshness_assets.commands.vetting.creations import CatalogAfterTasks, Creations
from freshness_assets.definitions import job_tasks as kinds
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.jobs import Job
from freshness_assets.loading.bundle.notebooks import (
    Cell,
    beside,
    read_cells,
    require_runnable,
    take_widgets,
)
from freshness_assets.loading.check import check_project
from freshness_assets.loading.ddl.scripts import split_script
from freshness_assets.loading.project import Loaded, in_order, load_project
from freshness_assets.problems import DefinitionError, Problem, SourceLocation
from freshness_assets.storage.flushing import throwaway_folder
from freshness_assets.storage.text import read_text

if TYPE_CHECKING:
    from freshness_assets.commands.vetting.statements import TaskVetter

_DRAFTS = "<made by a task>"


@dataclass
class _VettedJob:
    job: Job
    after: dict[str, Creations] = field(default_factory=dict)
    """By task: what it and the tasks that it depends on make."""
    problems: list[Problem] = field(default_factory=list)

    @property
    def made(self) -> Creations:
        awaited = {each.task_key for task in self.job.tasks for each in task.depends_on}
        return Creations.merged(made for key, made in self.after.items() if key not in awaited)


def check_with_tasks(loaded: Loaded, databricks: bool = False) -> tuple[Problem, ...]:
    """Jobs run in no known order, so each may count on what any other makes."""
    graph = loaded.graph
    with throwaway_folder() as root:
        folders = (root / str(number) for number in count())
        alone = [_vet_job(graph, job, Creations(), folders) for job in graph.jobs.values()]
        problems = []
        for vetted in alone:
            if vetted.problems and (others := [o.made for o in alone if o is not vetted]):
                given = Creations.merged(others)
                given.dropped.clear()
                vetted = _vet_job(graph, vetted.job, given, folders)
            problems += vetted.problems
        return in_order((*problems, *_check_datasets(loaded, alone, databricks)))


def catalog_after_tasks(graph: Graph) -> CatalogAfterTasks:
    """Knows the columns of the tables that the jobs' SQL creates, though no job has run."""
    with throwaway_folder() as root:
        folders = (root / str(number) for number in count())
        made = (_vet_job(graph, job, Creations(), folders).made for job in graph.jobs.values())
        return CatalogAfterTasks(graph, Creations.merged(made).tables)


def _vet_job(graph: Graph, job: Job, given: Creations, folders: Iterator[Path]) -> _VettedJob:
    # It brings all that runs SQL, which a project without jobs need not wait for.
    from freshness_assets.commands.vetting.statements import TaskVetter

    vetted = _VettedJob(job)
    for task in job.tasks:
        earlier = [vetted.after[each.task_key] for each in task.depends_on]
        made = vetted.after[task.key] = Creations.merged(earlier or [given])
        action = (
            task.action.task.action if isinstance(task.action, kinds.ForEachTask) else task.action
        )
        if task.disabled:
            continue
        if isinstance(action, kinds.SqlTask | kinds.NotebookTask | kinds.PythonTask):
            own = {} if isinstance(action, kinds.PythonTask) else action.parameters
            values = {k: None if "{{" in v else v for k, v in {**own, **job.parameters}.items()}
            vetter = TaskVetter(graph, made, values, next(folders))
            try:
                _vet_cells(vetter, _cells(graph.settings.root, action), values)
            except DefinitionError as error:
                vetter.problems.append(
                    Problem(error.problem.message, error.problem.origin or task.origin)
                )
            vetted.problems += vetter.problems
        made.is_incomplete |= isinstance(action, kinds.UnrunnableTask)
    return vetted


def _cells(
    root: Path, task: kinds.SqlTask | kinds.NotebookTask | kinds.PythonTask
) -> Iterator[Cell]:
    """A file that is not there is reported where the bundle is read."""
    if not (root / task.path).is_file():
        return
    if isinstance(task, kinds.NotebookTask):
        yield from _notebook_cells(root, (task.path,))
    else:
        language = "sql" if isinstance(task, kinds.SqlTask) else "python"
        yield Cell(language, read_text(root / task.path, task.path), SourceLocation(task.path))


def _notebook_cells(root: Path, files: tuple[str, ...]) -> Iterator[Cell]:
    """Those of the last file, with each `%run` in the place of what it runs."""
    for cell in read_cells(root, files[-1]):
        if cell.language != "run":
            yield cell
            continue
        try:
            file = beside(root, files[-1], cell.source.strip().strip("\"'"))
        except DefinitionError as error:
            raise DefinitionError(error.problem.message, cell.origin) from None
        if file in files:
            message = f"{file} is run by a notebook that it runs.\nRemove the loop."
            raise DefinitionError(message, cell.origin)
        yield from _notebook_cells(root, (*files, file))


def _vet_cells(
    vetter: "TaskVetter", cells: Iterator[Cell], given: Mapping[str, str | None]
) -> None:
    for cell in cells:
        require_runnable(cell)
        if cell.language == "python":
            vetter.note_python(cell.source)
        elif cell.language == "sql":
            text, widgets = take_widgets(cell.source)
            vetter.declare({name: value for name, value in widgets.items() if name not in given})
            script = split_script("\n" * (cell.origin.line - 1) + text, cell.origin.file)
            for statement in script.statements:
                vetter.vet(statement)


def _check_datasets(loaded: Loaded, jobs: list[_VettedJob], databricks: bool) -> Iterator[Problem]:
    """On the project as it is once the jobs have defined their functions and views."""
    graph, made = loaded.graph, Creations.merged(vetted.made for vetted in jobs)
    defined = {"function": graph.functions, "dataset": {*graph.datasets, *graph.broken}}
    drafts = {
        f"{_DRAFTS}/{role} {name}.sql": text
        for (role, name), text in made.statements.items()
        if name not in defined[role]
    }
    if drafts:
        loaded = load_project(graph.settings.root, graph.target, drafts)
        yield from _made_too_late(graph, loaded.graph, jobs)
    untyped = tuple(f"The source {n} does not exist" for n, t in made.tables.items() if t is None)
    for problem in check_project(loaded, databricks, CatalogAfterTasks(loaded.graph, made.tables)):
        is_drafted = problem.origin is not None and problem.origin.file.startswith(_DRAFTS)
        if not is_drafted and not problem.message.startswith(untyped):
            yield problem


def _made_too_late(before: Graph, after: Graph, jobs: list[_VettedJob]) -> Iterator[Problem]:
    """A job that alone creates a function must do so before it runs a pipeline that calls it."""
    for vetted in jobs:
        others = Creations.merged(other.made for other in jobs if other is not vetted)
        own = vetted.made.functions.keys() - others.functions.keys() - before.functions.keys()
        for task in vetted.job.tasks:
            if not isinstance(task.action, kinds.PipelineTask):
                continue
            late = own - vetted.after[task.key].functions.keys()
            for name, dataset in after.datasets.items():
                if dataset.pipeline == task.action.pipeline:
                    for function in (f for f in after.inputs(name).functions if f.name in late):
                        at = vetted.made.functions[function.name].origin
                        yield Problem(
                            f'The task "{task.key}" refreshes {name}, which calls {function.name} '
                            f"before {at} has created it.\nAdd that task to `depends_on`.",
                            task.origin,
                        )
