"""Joins a target to the one that it defers to, whose tables it reads until it builds its own."""

from collections import defaultdict
from dataclasses import replace

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.storage.paths import warehouse_location
from freshness_assets.tables.ownership import is_within


def deferring(graph: Graph, other: Graph, defer: ConfigNode) -> Graph:
    """`graph`, reading from `other`. It shares no warehouse and no history with it."""
    settings = graph.settings
    ours = warehouse_location(settings)
    for theirs in (other.settings, *other.settings.deferred_chain):
        there = warehouse_location(theirs)
        if is_within(ours, there) or is_within(there, ours):
            raise defer.error(
                f'"{graph.target}" would write in the warehouse of "{theirs.target}", {there}.\n'
                "Give it a `warehouse` of its own, outside that one."
            )
        if settings.history_url == theirs.history_url:
            settings = replace(settings, history_url=None)
    settings = replace(settings, deferred=other.settings, deferred_names=_renamed(graph, other))
    return replace(graph, settings=settings, deferred=other)


def _renamed(graph: Graph, other: Graph) -> dict[TableName, TableName]:
    """Pairs the names that one definition gives, or reads, under the two targets."""
    read, defined, theirs = {}, {}, _by_statement(other)
    for statement, datasets in _by_statement(graph).items():
        if len(datasets) != len(theirs[statement]):
            continue
        for dataset, twin in zip(datasets, theirs[statement], strict=True):
            defined[dataset.name] = twin.name
            for source in graph.parents(dataset.name):
                alike = [n for n in other.parents(twin.name) if n.table == source.table]
                if len(alike) == 1 and not source.path:
                    read[source] = alike[0]
    return {name: there for name, there in (read | defined).items() if name != there}


def _by_statement(graph: Graph) -> dict[object, list[Dataset]]:
    found: dict[object, list[Dataset]] = defaultdict(list)
    for dataset in graph.datasets.values():
        found[dataset.pipeline, dataset.origin, dataset.statement].append(dataset)
    return found
