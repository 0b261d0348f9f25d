"""A streaming table's columns, from its definition and its sources' schemas alone."""

from freshness_assets.compiler.analysis import Catalog, analyze
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.types import Field, Schema
from freshness_assets.duck.text import sql
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.expectations import Checks
from freshness_assets.refresh.output import partition_columns, schema_of
from freshness_assets.refresh.streams.cdc.events import Feed, event_layout
from freshness_assets.refresh.streams.identity import shaped
from freshness_assets.refresh.streams.streamable import check_streamable
from freshness_assets.refresh.streams.target import columns_of, merged_schema


def table_schema(dataset: Dataset, catalog: Catalog) -> Schema:
    """What a first build would give. Raises `DefinitionError` for whatever it would refuse."""
    planned = [(flow, analyze(flow.query, catalog)) for flow in dataset.flows]
    for flow, node in planned:
        check_streamable(flow, node)
    nodes, is_cdc = [node for _, node in planned], has_cdc_flows(dataset)
    if is_cdc:
        feeds = [Feed.of(dataset, flow, node, catalog) for flow, node in planned]
        for feed in feeds:
            feed.checks(dataset, catalog)
        nodes = [event_layout(dataset, feeds).output(sql("SELECT 1"))]
    outputs = [schema_of(shaped(node, dataset, catalog), dataset) for node in nodes]
    schema = merged_schema(dataset, outputs) or declared_schema(dataset)
    if not schema:
        raise no_columns(dataset)
    if not is_cdc:
        Checks.of(dataset, columns_of(schema), catalog)
    partition_columns(schema, dataset)
    return schema


def has_cdc_flows(dataset: Dataset) -> bool:
    kinds = {flow.cdc is not None for flow in dataset.flows}
    if len(kinds) > 1:
        raise DefinitionError(
            f"{dataset.name} has both AUTO CDC flows and flows that insert.\n"
            "Make them all AUTO CDC; a backfill can be AUTO CDC ONCE.",
            dataset.origin,
        )
    return True in kinds


def declared_schema(dataset: Dataset) -> Schema:
    """Empty unless every listed column has a type."""
    typed = tuple(Field(column.name, column.type) for column in dataset.columns if column.type)
    return typed if len(typed) == len(dataset.columns) else ()


def no_columns(dataset: Dataset) -> DefinitionError:
    return DefinitionError(
        f"{dataset.name} has no query, no flow and no typed columns.\n"
        "Add AS SELECT …, or a CREATE FLOW that inserts into it.",
        dataset.origin,
    )
