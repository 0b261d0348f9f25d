"""Everything that can be found wrong with a project short of running it."""

from collections.abc import Iterator
from dataclasses import replace

from freshness_assets.compiler.analysis import unknown_functions
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.ingest.kafka.client_config import client_config
from freshness_assets.ingest.kafka.options import unstreamed
from freshness_assets.ingest.options import check_read
from freshness_assets.loading.bundle.reading import CLOUD_ONLY
from freshness_assets.loading.databricks import unportable
from freshness_assets.loading.job_warnings import check_jobs
from freshness_assets.loading.project import Loaded, in_order, load_graph
from freshness_assets.loading.settings import SETTINGS_FILES
from freshness_assets.loading.source_warnings import check_sources
from freshness_assets.problems import DefinitionError, FreshnessError, Problem, SourceLocation
from freshness_assets.refresh.schemas import InferredCatalog
from freshness_assets.scheduling.target_lag import impossible_targets
from freshness_assets.tables.delta.protocol import is_honoured


def check_project(
    loaded: Loaded, databricks: bool, catalog: InferredCatalog
) -> tuple[Problem, ...]:
    graph = loaded.graph
    problems = [*graph.problems, *impossible_targets(graph), *check_sources(catalog)]
    problems += [*check_jobs(catalog), *_check_other_targets(graph)]
    for dataset in graph.datasets.values():
        problems += check_dataset(catalog, dataset)
        problems += unportable(graph, dataset) if databricks else ()
    for function in graph.functions.values():
        problems += unknown_functions(function.body, is_expression=not function.returns_table)
    if databricks and graph.settings.default_trigger != "manual":
        message = "Databricks has no default_trigger.\nWrite TRIGGER ON UPDATE on each dataset."
        problems.append(Problem(message, SourceLocation(SETTINGS_FILES[0]), "warning"))
    if not (problems or loaded.parsed or graph.jobs or graph.functions):
        message = "The folder holds no definitions.\nAdd a .sql file, or try `freshness init DIR`."
        problems.append(Problem(message, severity="warning"))
    return in_order((*problems, *(loaded.extensions if databricks else ())))


def _check_other_targets(graph: Graph) -> Iterator[Problem]:
    """A variable without a value is only a warning there, as a deployment may set it."""
    known = set(graph.problems)
    for target in (target for target in graph.targets if target != graph.target):
        try:
            problems = load_graph(graph.settings.root, target).problems
        except DefinitionError as error:
            problems = (error.problem,)
        for problem in (problem for problem in problems if problem not in known):
            known.add(problem)
            if "set BUNDLE_VAR_" in problem.message:
                problem = replace(problem, severity="warning")
            if not problem.message.startswith(CLOUD_ONLY):
                yield replace(problem, message=f'Under the target "{target}": {problem.message}')


def check_dataset(catalog: InferredCatalog, dataset: Dataset) -> Iterator[Problem]:
    """Functions and file options are checked even when a source's columns are unknown."""
    problems = [problem for read in dataset.files for problem in check_read(read)]
    problems += _check_topics(catalog.graph, dataset)
    problems += [p for query in dataset.queries for p in unknown_functions(query)]
    problems += [p for rule in dataset.expressions for p in unknown_functions(rule, True)]
    yield from problems
    if all(problem.severity == "warning" for problem in problems):
        try:
            catalog.infer(dataset.name)
        except FreshnessError as error:
            yield replace(error.problem, origin=error.problem.origin or dataset.origin)
    if ignored := [key for key in dataset.properties if not is_honoured(key)]:
        message = f"These properties are not stored, and have no effect here: {', '.join(ignored)}."
        yield Problem(message, dataset.origin, "warning")


def _check_topics(graph: Graph, dataset: Dataset) -> Iterator[Problem]:
    """No broker is asked, and no secret need be set."""
    for read in dataset.topics:
        try:
            client_config(graph.settings, read, with_secrets=False)
        except DefinitionError as error:
            yield error.problem
    if dataset.kind is Kind.MATERIALIZED_VIEW:
        yield from (unstreamed(read).problem for read in graph.inputs(dataset.name).topics)
