"""Infers the dates and times inside XML elements that `dateFormat` or `timestampFormat` reads."""

from collections.abc import Iterator
from dataclasses import replace

from freshness_assets.compiler.scalars.kinds import DATETIMES, is_atomic
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, literal, sql
from freshness_assets.ingest.inference.text_forms import TextForm, classify
from freshness_assets.ingest.inference.text_types import inferred
from freshness_assets.ingest.inference.widening import pointer
from freshness_assets.ingest.scans import ReadContext


def with_nested_times(shape: t.StructType, records: Sql, context: ReadContext) -> t.StructType:
    """`records` has the column `json`. A column that is itself a time is left to its profile."""
    options = context.options
    nested = t.StructType(tuple(field for field in shape.fields if not is_atomic(field.type)))
    if not (options.date_format or options.timestamp_format):
        return shape
    leaves = list(_leaves(sql("[json]"), nested, options.value_tag))
    if not leaves:
        return shape
    query = sql(
        "SELECT position, bit_or({}) FROM (SELECT position, unnest(pieces) ->> '$' AS cell FROM"
        " (SELECT unnest([{}]) AS pieces, unnest(range({})) AS position FROM {}))"
        " WHERE cell IS NOT NULL GROUP BY ALL",
        *(classify(sql("cell"), options), joined(leaves), len(leaves), records),
    )
    forms = dict(context.connection.execute(query).fetchall())
    found = (inferred(TextForm(forms.get(position, 0))) for position in range(len(leaves)))

    def typed(leaf: t.DataType) -> t.DataType:
        return kind if (kind := next(found)) in DATETIMES else leaf

    fields = (
        field if is_atomic(field.type) else replace(field, type=t.with_leaves(field.type, typed))
        for field in shape.fields
    )
    return t.StructType(tuple(fields))


def _leaves(pieces: Sql, shape: t.DataType, value_tag: str) -> Iterator[Sql]:
    """For each leaf of the shape in turn, the list of its values in a list of JSON `pieces`.

    One element may stand for an array, and bare text for a struct.
    """
    match shape:
        case t.ArrayType(element):
            template = (
                "flatten(list_transform({}, lambda p:"
                " if(json_type(p) = 'ARRAY', json_extract(p, '$[*]'), [p])))"
            )
            yield from _leaves(sql(template, pieces), element, value_tag)
        case t.StructType(fields):
            template = (
                "list_transform({}, lambda p: if(json_type(p) = 'OBJECT', json_extract(p, {}), {}))"
            )
            for field in fields:
                bare = sql("p" if field.name == value_tag else "NULL")
                members = sql(template, pieces, literal(pointer(field.name)), bare)
                yield from _leaves(members, field.type, value_tag)
        case _:
            yield pieces
