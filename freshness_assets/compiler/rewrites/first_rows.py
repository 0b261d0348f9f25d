"""Tells a `row_number()` window that only each partition's first row is wanted.

DuckDB can then keep one row to a key and sort nothing, but only if it sees the bare call compared
with 1. Spark's INT result would hide that behind a cast.
"""

from dataclasses import replace

from freshness_assets.compiler.plan import Column, Filter, Node, Projection, Scalar, Shared, Window
from freshness_assets.compiler.traversal import with_inputs


def mark_first_rows(node: Node) -> Node:
    node = with_inputs(node, [mark_first_rows(child) for child in node.inputs])
    if isinstance(node, Filter):
        for column in filter(None, map(_equal_to_one, node.conditions)):
            node = replace(node, input=_marked(node.input, column))
    return node


def _equal_to_one(condition: Scalar) -> Column | None:
    for one, other in (condition.equality, condition.equality[::-1]) if condition.equality else ():
        if one.constant and one.constant.value == 1:
            return other.column
    return None


def _marked(node: Node, column: Column) -> Node:
    """A shared CTE has other readers, and another window function needs the other rows."""
    match node:
        case Projection() if not isinstance(node, Shared) and column in node.columns:
            source = node.values[node.columns.index(column)].column
            return replace(node, input=_marked(node.input, source)) if source else node
        case Window(functions=[function]) if function.numbering and column == node.columns[-1]:
            return replace(node, first_only=True)
    return node
