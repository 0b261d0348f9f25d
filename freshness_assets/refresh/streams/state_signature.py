"""Tells an edit that applies to a stream's new rows from one that would change earlier results."""

import hashlib
from collections.abc import Collection, Iterator, Sequence

from freshness_assets.compiler.plan import Aggregate, Join, Node, Sort
from freshness_assets.compiler.render import sort_key, without_ids
from freshness_assets.compiler.traversal import reads_of, scalars_of, stored_kind
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql


def state_signature(plan: Node, parts: Sequence[Node], batches: Collection[Node]) -> str:
    """A hash of what `parts` do with the `batches` below them, and of the plan's column names."""
    above = [node for part in parts for node in _above(part, batches)]
    read = reads_of(scalar for node in above for scalar in scalars_of(node))
    inputs = [column for batch in batches for column in batch.columns if column in read]
    named = (*plan.columns, *sorted(inputs, key=lambda column: column.name.lower()))
    names = (sql("{} AS {}", column.id, identifier(column.name.lower())) for column in named)
    text = joined([*map(_step, above), *names])
    return hashlib.sha256(without_ids(text).encode()).hexdigest()[:16]


def _above(node: Node, batches: Collection[Node]) -> Iterator[Node]:
    if node not in batches:
        yield node
        for child in node.inputs:
            yield from _above(child, batches)


def _step(node: Node) -> Sql:
    values: list[Sql] = [scalar.sql for scalar in scalars_of(node)]
    settings: object = None
    match node:
        case Join():
            settings = node.kind
        case Aggregate():
            settings = node.grouping_sets
        case Sort():
            settings, values = (node.limit, node.offset), list(map(sort_key, node.keys))
    return sql("{}({})", literal(f"{stored_kind(node)} {settings}"), joined(values))
