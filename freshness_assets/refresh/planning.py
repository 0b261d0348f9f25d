"""A materialized view's typed plan, kept for as long as its definition and sources' schemas."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from freshness_assets.compiler.analysis import Catalog, analyze
from freshness_assets.compiler.cardinality import without_idle_limits
from freshness_assets.compiler.frame_tree import Deferred
from freshness_assets.compiler.plan import Column, Node, Volatility
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.types import Schema
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.clock import clock_of, split_stamps
from freshness_assets.refresh.expectations import Checks
from freshness_assets.refresh.output import partition_columns, schema_of, shape
from freshness_assets.refresh.record import Clock


@dataclass(frozen=True, eq=False)
class ViewPlan:
    node: Node
    """It gives the declared columns. Expectations are not applied yet."""
    schema: Schema
    partition_columns: tuple[str, ...]
    checks: Checks
    volatility: Volatility
    """Of the query and its expectations, leaving out `stamps`."""
    stamps: frozenset[Column]
    """Output columns that only say when their row was computed."""

    @property
    def clock(self) -> Clock:
        return clock_of(self.volatility)


_plans: WeakKeyDictionary[Graph, dict[TableName, tuple[object, ViewPlan]]] = WeakKeyDictionary()


def plan_view(graph: Graph, dataset: Dataset, catalog: Catalog) -> ViewPlan:
    """For a view written in SQL or with DataFrames."""
    assert dataset.query is not None
    if graph.datasets.get(dataset.name) is not dataset or _is_deferred(graph, dataset):
        return plan_rows(analyze(dataset.query, catalog), dataset, catalog)
    inputs = graph.inputs(dataset.name)
    sources: list[TableName | FileRead] = [*inputs.tables, *inputs.files]
    schemas = [catalog.schema(source, dataset.origin) for source in sources]
    known = _plans.setdefault(graph, {})
    planned = known.get(dataset.name)
    if planned is None or planned[0] != schemas:
        planned = schemas, plan_rows(analyze(dataset.query, catalog), dataset, catalog)
        known[dataset.name] = planned
    return planned[1]


def _is_deferred(graph: Graph, dataset: Dataset) -> bool:
    """Whether Python code has a say in the plan, which may then depend on its sources' rows."""
    queries = (each.query for each in (dataset, *graph.inputs(dataset.name).views))
    return any(query and isinstance(query.syntax, Deferred) for query in queries)


def plan_rows(rows: Node, dataset: Dataset, catalog: Catalog) -> ViewPlan:
    """For a view whose body gives `rows`."""
    for column in dataset.columns:
        if column.identity:
            raise DefinitionError(
                f'The identity column "{column.name}" would be renumbered by every recompute.\n'
                "Use a streaming table, or derive a key with xxhash64() or sha2().",
                column.origin,
            )
    node = shape(without_idle_limits(rows), dataset, catalog)
    schema = schema_of(node, dataset)
    checks = Checks.of(dataset, node.columns, catalog)
    volatility, stamps = split_stamps(node)
    return ViewPlan(
        node,
        schema,
        partition_columns(schema, dataset),
        checks,
        volatility | checks.volatility,
        stamps,
    )
