"""Rows on their way out of the engine, to a user or to Python."""

from freshness_assets.compiler.plan import Node, Projection, Scalar, reference
from freshness_assets.compiler.scalars.casts import with_plain_variants
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, sql


def plain_plan(node: Node) -> Node:
    """The same columns, in which each VARIANT is ordinary JSON."""
    given = tuple(map(reference, node.columns))
    values = tuple(map(with_plain_variants, given))
    return node if values == given else Projection(node.columns, node, values)


def plain_rows(rows: Sql, schema: t.Schema) -> Sql:
    """A query's columns under the schema's names, in which each VARIANT is ordinary JSON."""
    names = [sql("v{}", position) for position in range(len(schema))]
    outputs = (
        sql("{} AS {}", with_plain_variants(Scalar(name, field.type)).sql, identifier(field.name))
        for name, field in zip(names, schema, strict=True)
    )
    return sql("SELECT {} FROM ({}) AS given({})", joined(outputs), rows, joined(names))
