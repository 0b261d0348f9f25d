"""In a change feed, a row that goes in the very commit that brings its key again is no delete.

An overwrite or a restore gives a delete and an insert of one key, with one version.
"""

from collections.abc import Sequence

from freshness_assets.compiler.plan import FEED_COLUMNS, Column, Node, Projection
from freshness_assets.compiler.traversal import walk
from freshness_assets.duck.text import Sql, joined, sql


def without_replaced_rows(rows: Sql, node: Node, event: Sequence[Sql], deletes: Sql) -> Sql:
    """`rows` are those of `node`, and `event` is their keys and their sequence."""
    sources = {_name_at_source(column, node): column.id for column in node.columns}
    kind, version, timestamp = (sources.get(field.name) for field in FEED_COLUMNS)
    if (commit := version or timestamp) is None:
        return rows
    goes = (
        sql("({} OR {}::VARCHAR IS NOT DISTINCT FROM 'update_preimage')", deletes, kind)
        if kind
        else deletes
    )
    return sql(
        "SELECT * FROM ({0}) QUALIFY NOT {1} OR bool_and({1}) OVER (PARTITION BY {2})",
        *(rows, goes, joined([*event, commit])),
    )


def _name_at_source(column: Column, node: Node) -> str:
    """Its name before any projection renamed it."""
    for below in walk(node):
        if isinstance(below, Projection) and column in below.columns:
            column = below.values[below.columns.index(column)].column or column
    return column.name.lower()
