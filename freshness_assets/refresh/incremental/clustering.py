"""The columns by which a view's files are sorted, so that a change touches few of them."""

from collections.abc import Sequence

from freshness_assets.compiler.plan import Aggregate, Column, Node, Sort, Window
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.types import Schema
from freshness_assets.duck.text import Sql, sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.indexes import is_scattered
from freshness_assets.refresh.incremental.keys import plain_column
from freshness_assets.refresh.incremental.rules.rowwise import is_rowwise, passed_through
from freshness_assets.tables.pruning import is_prunable

CLUSTER_KEY = "cluster_by"
"""Where, in a record's state, upkeep finds the columns to sort files by."""


def cluster_columns(dataset: Dataset, node: Node) -> list[Column]:
    """CLUSTER BY, or else the GROUP BY or PARTITION BY columns that reach the output."""
    if dataset.partitioned_by:
        return []  # DuckDB's partitioned writer does not keep the order of rows.
    by_name = {column.name.lower(): column for column in node.columns}
    declared = [by_name[name.lower()] for name in dataset.cluster_by]
    return declared or [column for column in _keys(node) if is_prunable(column.type)]


def sorts_by(schema: Schema, key: Sequence[str], marks_deletes: bool) -> bool:
    """Whether an AUTO CDC table is sorted by its key. An index serves a key of text better."""
    names = {name.lower() for name in key}
    return not (marks_deletes and is_scattered([f for f in schema if f.name.lower() in names]))


def clustered(rows: Sql, by: list[Column]) -> Sql:
    return sql("SELECT * FROM ({}) ORDER BY {}", rows, bags.ids(by)) if by else rows


def _keys(node: Node) -> list[Column]:
    """None under an ORDER BY, whose order a recompute keeps."""
    if isinstance(node, Aggregate):
        return list(node.columns[: len(node.keys)])
    if isinstance(node, Window):
        key = {column.id for column in map(plain_column, node.partition) if column}
        return [column for column in node.columns if column.id in key]
    if isinstance(node, Sort) or not is_rowwise(node):
        return []
    passed = passed_through(node)
    outputs = {passed[column.id].id: column for column in node.columns if column.id in passed}
    return [outputs[key.id] for key in _keys(node.inputs[0]) if key.id in outputs]
