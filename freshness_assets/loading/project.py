"""Loads a folder. A faulty definition fails only itself, and only Python code opens a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.assembly import Assembly, assemble
from freshness_assets.loading.bundle import Bundle, load_bundle
from freshness_assets.loading.ddl.files import ParsedStatement
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.loading.deferral import deferring
from freshness_assets.loading.discovery import Library, read_libraries
from freshness_assets.loading.mentions import broken_reads
from freshness_assets.loading.rules import review
from freshness_assets.loading.scopes import link
from freshness_assets.loading.targets import choose_target, is_read_under, owner_name
from freshness_assets.problems import DefinitionError, Problem, SourceLocation


@dataclass(frozen=True)
class Loaded:
    """The graph, and what `check` and edits need to know of the files behind it."""

    graph: Graph
    parsed: Mapping[TableName, Dataset]
    """Includes the broken datasets whose statements could be read."""
    entries: tuple[ParsedStatement, ...]
    texts: Mapping[str, str]
    extensions: tuple[Problem, ...]


def load_graph(folder: Path | str, target: str | None = None) -> Graph:
    """Raises only if the folder, `freshness.yml` or the target is wrong."""
    return load_project(folder, target).graph


def load_project(
    folder: Path | str, target: str | None = None, drafts: Mapping[str, str] | None = None
) -> Loaded:
    """`drafts` stand in for the SQL files of those names, to try an edit before it is saved."""
    chosen = choose_target(_root(Path(folder)), target)
    bundle = load_bundle(chosen.settings, chosen.name)
    targets = bundle.targets or chosen.settings.declared_targets
    settings = replace(chosen.settings, target=owner_name(bundle.target, targets))
    libraries = read_libraries(settings, bundle, drafts or {})
    libraries = [library for library in libraries if is_read_under(bundle.target, library.file)]
    texts = {library.file: library.text for library in libraries}
    if any(pipeline.python_files for pipeline in bundle.pipelines.values()):
        libraries = _with_python(settings, bundle, libraries)
    entries = [item.entry for item in link(libraries)]
    assembly = assemble(entries, bundle.views, settings)
    _review_configurations(settings, bundle, assembly)
    graph = _graph(settings, bundle, assembly)
    failures = len(assembly.broken)
    for name, dataset in graph.datasets.items():
        for problem in review(dataset, graph):
            if problem.severity == "error":
                assembly.fail(name, problem)
            else:
                assembly.problems.append(problem)
    if len(assembly.broken) > failures:
        graph = _graph(settings, bundle, assembly)
    problems = (*bundle.problems, *_loose_problems(libraries), *assembly.problems)
    extensions = (*bundle.extensions, *(p for each in libraries for p in each.content.extensions))
    graph = replace(
        graph,
        problems=in_order(problems),
        targets=targets,
        broken_jobs=bundle.broken_jobs,
        broken_reads=broken_reads(graph, assembly, entries),
    )
    if chosen.defer:
        graph = deferring(graph, load_graph(folder, chosen.defer.text()), chosen.defer)
    return Loaded(graph, assembly.datasets, tuple(entries), texts, extensions)


def in_order(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """By file and line, without repeats."""
    return tuple(sorted(dict.fromkeys(problems), key=lambda p: p.origin or SourceLocation("")))


def _root(folder: Path) -> Path:
    if folder.is_file():
        raise DefinitionError(f"{folder} is a file, and a project is a folder.\nGive its folder.")
    if not folder.is_dir():
        raise DefinitionError(
            f"The project's folder {folder} does not exist.\n`freshness init DIR` writes one."
        )
    return folder.resolve()


def _with_python(settings: Settings, bundle: Bundle, sql: list[Library]) -> list[Library]:
    """Code that asks about a dataset which is not built yet runs twice, once the graph is known."""
    from freshness_assets.loading.python.pipelines import read_python
    from freshness_assets.refresh.schemas import InferredCatalog

    pipelines = [pipeline for pipeline in bundle.pipelines.values() if pipeline.python_files]
    python = read_python(pipelines, InferredCatalog(Graph(settings), reads_data=True))
    if python.lacked_answers:
        entries = [item.entry for item in link(python.beside(sql))]
        graph = _graph(settings, bundle, assemble(entries, bundle.views, settings))
        python = read_python(pipelines, InferredCatalog(graph, reads_data=True))
    return python.beside(sql)


def _graph(settings: Settings, bundle: Bundle, assembly: Assembly) -> Graph:
    functions = {n: f for n, f in assembly.functions.items() if n not in assembly.broken_functions}
    return Graph(
        settings,
        assembly.sound(),
        dict(assembly.broken),
        functions,
        bundle.jobs,
        bundle.pipelines,
        target=bundle.target,
    )


def _review_configurations(settings: Settings, bundle: Bundle, assembly: Assembly) -> None:
    """A Spark setting that is refused fails each dataset of its pipeline."""
    session = SqlSession.start(settings)
    for pipeline in bundle.pipelines.values():
        try:
            for key, value in pipeline.configuration.items():
                session.review_setting(key, value, pipeline.origin)
        except DefinitionError as error:
            for dataset in assembly.datasets.values():
                if dataset.pipeline == pipeline.key:
                    assembly.fail(dataset.name, error.problem)
    assembly.problems += session.problems


def _loose_problems(libraries: list[Library]) -> list[Problem]:
    """Those that belong to no dataset."""
    problems: list[Problem] = []
    for library in libraries:
        problems += library.content.problems
        problems += [e.problem for e in library.content.entries if e.problem and not e.name]
    return problems
