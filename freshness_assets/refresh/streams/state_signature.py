"""Tells an edit that applies to a stream's new rows from one that would change earlier results.

A signature is made from translated SQL, which any release may change. So the user's own text is
stored beside it, and two signatures that differ count only if this release gives both.
"""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from freshness_assets.compiler.plan import (
    Aggregate,
    Column,
    Join,
    Node,
    Projection,
    Scalar,
    Sort,
    UnionAll,
    Window,
)
from freshness_assets.compiler.render import sort_key, without_ids
from freshness_assets.compiler.traversal import reads_of, scalars_of, stored_kind, walk
from freshness_assets.definitions.datasets import Dataset, Flow
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.types import TIMESTAMP
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.refresh.incremental.rules.partials import states_of
from freshness_assets.secrets import without_credentials


def state_signature(
    plan: Node, parts: Sequence[Node], batches: Collection[Node], time_zone: str
) -> str:
    """A hash of what `parts` do with the `batches` below them, and of the plan's column names.

    Of the batches themselves it covers only how the keys that rows are matched by are computed.
    """
    above = [node for part in parts for node in walk(part, batches)]
    renamings = [node for node in above if _only_renames(node)]
    above = [node for node in above if node not in renamings]
    same: dict[str, str] = {
        column.id: earlier.id
        for node in renamings
        for column, earlier in zip(node.columns, node.inputs[0].columns, strict=True)
        if column.id != earlier.id
    }
    values = {node: _values(node, batches) for node in above}
    read = reads_of(scalar for scalars in values.values() for scalar in scalars)
    inputs = [column for batch in batches for column in batch.columns if column in read]
    named = (*plan.columns, *sorted(inputs, key=lambda column: column.name.lower()))
    names = (sql("{} AS {}", column.id, identifier(column.name.lower())) for column in named)
    makers = {column: node for node in walk(plan) for column in node.columns}
    keys = [_derivation(key, makers) for node in above for key in _keys(node)]
    if any(_is_zoned(key, makers) for node in above for key in _keys(node)):
        keys.append(literal(time_zone))
    steps = (_step(node, values[node]) for node in above)
    return _hashed(without_ids(joined([*steps, *names, *keys]), same))


def key_signature(node: Window) -> str:
    """A hash of how the keys that the node matches rows by are computed."""
    makers = {column: below for below in walk(node) for column in below.columns}
    return _hashed(without_ids(joined(_derivation(key, makers) for key in node.partition)))


def written_form(graph: Graph, dataset: Dataset, flow: Flow) -> dict[str, Any]:
    """All that a flow's plan is made from, as the user wrote it. It is plain JSON."""
    inputs = graph.inputs(dataset.name)
    declared = [
        [c.name, str(c.type), *(query and query.text for query in (c.default, c.generated))]
        for holder in (dataset, *inputs.views)
        for c in holder.columns
    ]
    return {
        "query": _text_of(flow.query),
        "views": {str(view.name): _text_of(view.query) for view in inputs.views if view.query},
        "functions": {str(function.name): function.body.text for function in inputs.functions},
        "declared": _hashed(json.dumps([graph.settings.time_zone, declared])),
    }


def as_written(graph: Graph, flow: Flow, form: Mapping[str, Any]) -> tuple[Graph, Query]:
    """The project and the flow's query with the texts of an earlier `written_form`."""
    views = {
        name: replace(view, query=_with_text(view.query, text))
        for name, view in graph.datasets.items()
        if view.query and (text := form["views"].get(str(name)))
    }
    functions = {
        name: replace(function, body=replace(function.body, text=text))
        for name, function in graph.functions.items()
        if (text := form["functions"].get(str(name)))
    }
    earlier = replace(
        graph, datasets={**graph.datasets, **views}, functions={**graph.functions, **functions}
    )
    return earlier, _with_text(flow.query, form["query"])


def _text_of(query: Query) -> str:
    """A DataFrame has no text to plan again. Its fingerprint tells only whether it was edited."""
    return f"DataFrame {query.fingerprint}" if query.syntax else without_credentials(query.text)


def _with_text(query: Query, text: str) -> Query:
    return query if _text_of(query) == text else replace(query, text=text, syntax=None)


def _only_renames(node: Node) -> bool:
    """As each step of a DataFrame's may. It leaves no trace, so SQL can be ported."""
    if not isinstance(node, Projection):
        return False
    return tuple(value.column for value in node.values) == tuple(node.input.columns)


def _values(node: Node, batches: Collection[Node]) -> Sequence[Scalar]:
    """A grouping that keeps no rows is known by its keys' derivations, wherever they are made."""
    if isinstance(node, Aggregate) and node.input in batches and states_of(node):
        return [call.value for call in node.aggregations]
    return list(scalars_of(node))


def _step(node: Node, scalars: Sequence[Scalar]) -> Sql:
    values: list[Sql] = [scalar.sql for scalar in scalars]
    if isinstance(node, Projection | Aggregate):
        values += [column.id for column in node.columns]
    settings: object = None
    match node:
        case Join():
            settings = node.kind
        case Aggregate():
            settings = node.grouping_sets
        case Sort():
            settings, values = (node.limit, node.offset), list(map(sort_key, node.keys))
    return sql("{}({})", literal(f"{stored_kind(node)} {settings}"), joined(values))


def _keys(node: Node) -> Sequence[Scalar]:
    match node:
        case Aggregate():
            return node.keys
        case Window():
            return node.partition
        case Join():
            return node.conditions
    return ()


def _derivation(value: Scalar, makers: Mapping[Column, Node]) -> Sql:
    """How a value follows from its source's columns. A mere change of name leaves no trace."""
    if value.column:
        return _origin(value.column, makers)
    reads = sorted(value.reads, key=lambda column: column.name.lower())
    text = joined([value.sql, *(_origin(column, makers) for column in reads)])
    return literal(_hashed(without_ids(text)))


def _is_zoned(value: Scalar, makers: Mapping[Column, Node]) -> bool:
    """Whether it is computed from a timestamp, as a day is, and so may follow the time zone."""
    for column in value.reads:
        if column.type == TIMESTAMP and not value.column:
            return True
        if isinstance(maker := makers.get(column), Projection):
            source = maker.values[maker.columns.index(column)]
            if source.column != column and _is_zoned(source, makers):
                return True
    return False


def _origin(column: Column, makers: Mapping[Column, Node]) -> Sql:
    match maker := makers.get(column):
        case Projection():
            value = maker.values[maker.columns.index(column)]
            if value.column != column:
                return _derivation(value, makers)
        case UnionAll():
            # The first branch stands for all, so that another stream can be added.
            first = maker.branches[0].columns[maker.columns.index(column)]
            if first != column:
                return _origin(first, makers)
    return literal(column.name.lower())


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
