"""Everything that can be found wrong with a project short of running it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.dialect.analysis import unknown_functions
from freshness_assets.dialect.parser import parse_query
from freshness_assets.dialect.references import table_key, walk
from freshness_assets.dialect.syntax import tree
from freshness_assets.files.options import check_read
from freshness_assets.loading.databricks import unportable
from freshness_assets.loading.project import Loaded, in_order
from freshness_assets.loading.schemas import InferredCatalog
from freshness_assets.loading.settings import SETTINGS_FILES
from freshness_assets.problems import FreshnessError, Problem, SourceLocation
from freshness_assets.tables.delta.protocol import is_honoured
from freshness_assets.triggers.target_lag import impossible_targets

_MOST_SUGGESTIONS = 20


def check_project(loaded: Loaded, databricks: bool = False) -> tuple[Problem, ...]:
    graph = loaded.graph
    catalog = InferredCatalog(graph)
    problems = [*graph.problems, *impossible_targets(graph), *_check_sources(catalog)]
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


def check_dataset(catalog: InferredCatalog, dataset: Dataset) -> Iterator[Problem]:
    """Functions and file options are checked even when a source's columns are unknown."""
    problems = [problem for read in dataset.files for problem in check_read(read)]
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


def _check_sources(catalog: InferredCatalog) -> Iterator[Problem]:
    graph = catalog.graph
    readers: dict[TableName, Query] = {}
    for dataset in graph.datasets.values():
        for query in dataset.queries:
            readers.update({n: query for n in query.tables.values() if n not in readers})
    missing = 0
    for source in (name for name in graph.sources if name.catalog != "system"):
        try:
            if catalog.is_remote(source):
                message = f"{source} is not on this machine, so queries over it are not typed."
            elif catalog.stored(source) is None:
                missing += 1
                hint = _similar(graph, source) if missing <= _MOST_SUGGESTIONS else ""
                advice = "\nCreate it, or say where it is under `tables` in freshness.yml."
                message = f"The source {source} does not exist yet.{hint or advice}"
            else:
                continue
        except FreshnessError as error:
            message = f"The source {source} cannot be read.\n{error.problem.message}"
        yield Problem(message, _where(source, readers.get(source), graph), "warning")


def similar_table(name: TableName, known: Iterable[TableName]) -> str:
    """Like `did_you_mean`, by the last part alone: a shared schema is no likeness."""
    by_table = {other.table: other for other in known}
    nearest = get_close_matches(name.table, by_table, n=1, cutoff=0.8)
    return f'\nDid you mean "{by_table[nearest[0]]}"?' if nearest else ""


def _similar(graph: Graph, source: TableName) -> str:
    """A dataset that reads the source cannot be what was meant."""
    below = graph.downstream([source])
    return similar_table(source, (name for name in graph.datasets if name not in below))


def _where(source: TableName, query: Query | None, graph: Graph) -> SourceLocation:
    if query is None:
        return next(d.origin for d in graph.datasets.values() if source in graph.parents(d.name))
    tables = (node for node, _ in walk(parse_query(query.text, query.origin)))
    return next(
        node.at
        for node in tables
        if isinstance(node, tree.Table) and query.tables.get(table_key(node)) == source
    )
