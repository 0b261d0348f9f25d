"""Warnings about what a project reads and does not make. Only this machine is looked at."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from freshness_assets.compiler import tree
from freshness_assets.compiler.references import syntax_of, table_key, walk
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.ingest.listing import watched_folder
from freshness_assets.loading.settings import SETTINGS_FILES
from freshness_assets.problems import FreshnessError, Problem, SourceLocation
from freshness_assets.refresh.record import read_record
from freshness_assets.refresh.schemas import InferredCatalog
from freshness_assets.storage.paths import resolve, table_location
from freshness_assets.tables.warehouse import PRIVATE_FOLDER

_MOST_SUGGESTIONS = 20


def check_sources(catalog: InferredCatalog) -> Iterator[Problem]:
    yield from _check_tables(catalog)
    yield from _check_taken_names(catalog)
    yield from check_folders(catalog.graph)
    yield from _check_max_ages(catalog.graph)


def _check_taken_names(catalog: InferredCatalog) -> Iterator[Problem]:
    for name in catalog.graph.order:
        with suppress(FreshnessError):
            folder = table_location(catalog.graph.settings, name).local
            # Every table of ours has a private folder, so that few logs need opening.
            if not folder or os.path.isdir(os.path.join(folder, PRIVATE_FOLDER)):
                continue
            if (table := catalog.stored(name)) and read_record(table) is None:
                message = (
                    f"{name} is already a table that this project did not write.\n"
                    f"Rename the definition, or replace its rows: freshness refresh --full {name}"
                )
                yield Problem(message, catalog.graph.datasets[name].origin, "warning")


def check_folders(graph: Graph) -> Iterator[Problem]:
    for read in dict.fromkeys(read for found in graph.datasets.values() for read in found.files):
        try:
            folder, _ = watched_folder(graph.settings, read)
            local = resolve(graph.settings, folder).local
        except FreshnessError as error:
            yield Problem(error.problem.message, read.origin, "warning")
            continue
        if local and not os.path.exists(local):
            advice = "Put files there, or map it to a folder under `locations` in freshness.yml."
            yield Problem(
                f"The path {folder} does not exist yet.\n{advice}", read.origin, "warning"
            )


def _check_max_ages(graph: Graph) -> Iterator[Problem]:
    for name in graph.settings.max_age.keys() - graph.sources:
        advice = similar_table(name, graph.sources) or (
            "\nFor a dataset, set the property freshness.max_age in its definition."
        )
        message = f"max_age names {name}, which is no source of any dataset.{advice}"
        yield Problem(message, SourceLocation(SETTINGS_FILES[0]), "warning")


def _check_tables(catalog: InferredCatalog) -> Iterator[Problem]:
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
                message = _absence(graph, source, missing)
            else:
                continue
        except FreshnessError as error:
            message = f"The source {source} cannot be read.\n{error.problem.message}"
        yield Problem(message, _where(source, readers.get(source), graph), "warning")


def missing_sources(graph: Graph, sources: Iterable[TableName]) -> Iterator[Problem]:
    """For sources that are known not to exist, the line at which each dataset names them."""
    for number, source in enumerate(sources, start=1):
        message = _absence(graph, source, number)
        queries = (query for dataset in graph.datasets.values() for query in dataset.queries)
        naming = [query for query in queries if source in query.tables.values()]
        for origin in [_where(source, q, graph) for q in naming] or [_where(source, None, graph)]:
            yield Problem(message, origin, "warning")


def _absence(graph: Graph, source: TableName, number: int) -> str:
    hint = _similar(graph, source) if number <= _MOST_SUGGESTIONS else ""
    advice = "\nCreate it, or say where it is under `tables` in freshness.yml."
    return f"The source {source} does not exist yet.{hint or advice}"


def similar_table(name: TableName, known: Iterable[TableName]) -> str:
    """Like `did_you_mean`, by the last part alone: a shared schema is no likeness."""
    by_table = {other.table: other for other in known}
    nearest = get_close_matches(name.table, by_table, n=1, cutoff=0.8)
    return f'\nDid you mean "{by_table[nearest[0]]}"?' if nearest else ""


def _similar(graph: Graph, source: TableName) -> str:
    """A dataset that reads the source cannot be what was meant."""
    below = graph.downstream([source])
    others = (*graph.datasets, *_neighbours(graph, source))
    return similar_table(source, (name for name in others if name not in below and name != source))


def _neighbours(graph: Graph, source: TableName) -> list[TableName]:
    """The tables in the folder of the source's schema."""
    with suppress(FreshnessError, OSError):
        if source.path is None and (folder := table_location(graph.settings, source).local):
            logs = Path(folder).parent.glob("*/_delta_log")
            return [replace(source, table=log.parent.name) for log in logs]
    return []


def _where(source: TableName, query: Query | None, graph: Graph) -> SourceLocation:
    if query is None:
        return next(d.origin for d in graph.datasets.values() if source in graph.parents(d.name))
    tables = (node for node, _ in walk(syntax_of(query)))
    return next(
        node.at
        for node in tables
        if isinstance(node, tree.TableReference) and query.tables.get(table_key(node)) == source
    )
