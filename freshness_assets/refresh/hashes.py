"""Hashes that tell whether a table was built from today's definition. They are stored state."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from freshness_assets.definitions.datasets import AutoCdc, Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query, SqlFunction
from freshness_assets.definitions.types import Schema

# Raise it when a release changes the answer of SQL that ran before: every view is then recomputed.
SEMANTICS_VERSION = 2

_definitions: WeakKeyDictionary[Graph, dict[TableName, str]] = WeakKeyDictionary()


def definition_hash(graph: Graph, name: TableName) -> str:
    """Covers all that decides a dataset's rows, and leaves out triggers, comments and layout."""
    known = _definitions.setdefault(graph, {})
    if name not in known:
        inputs = graph.inputs(name)
        known[name] = _digest(
            SEMANTICS_VERSION,
            graph.settings.time_zone,
            _dataset(graph.datasets[name]),
            {str(view.name): _dataset(view) for view in inputs.views},
            {str(function.name): _function(function) for function in inputs.functions},
        )
    return known[name]


def description_hash(dataset: Dataset) -> str:
    return _digest(dataset.comment, dataset.column_comments, stored_properties(dataset))


def layout_hash(schema: Schema, partition_columns: Sequence[str]) -> str:
    return _digest([[field.name, str(field.type)] for field in schema], list(partition_columns))


def stored_properties(dataset: Dataset) -> dict[str, str]:
    """The TBLPROPERTIES that go into the Delta table. Ours steer refreshes and stay in the file."""
    return {k: v for k, v in dataset.properties.items() if not k.startswith("freshness.")}


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _dataset(dataset: Dataset) -> list[Any]:
    return [
        dataset.kind.value,
        _query(dataset.query),
        dataset.python and [dataset.python.fingerprint, *map(str, dataset.python.inputs)],
        {flow.name: [_query(flow.query), flow.once, _cdc(flow.cdc)] for flow in dataset.flows},
        [
            [
                *(c.name, c.type and str(c.type), c.not_null, _query(c.default)),
                *(_query(c.generated), c.identity and [c.identity.start, c.identity.step]),
                *([c.width] if c.width and dataset.query else []),
            ]
            for c in dataset.columns
        ],
        [[rule.name, rule.action, _query(rule.condition)] for rule in dataset.expectations],
        [column.lower() for column in dataset.partitioned_by],
        dataset.keep_dropped_rows,
    ]


def _query(query: Query | None) -> list[Any] | None:
    if query is None:
        return None
    named = {*query.tables.items(), *query.functions.items()}
    return [query.fingerprint, sorted([*written, str(name)] for written, name in named)]


def _cdc(cdc: AutoCdc | None) -> list[Any] | None:
    if cdc is None:
        return None
    return [
        [key.lower() for key in cdc.keys],
        [_query(clause) for clause in (cdc.sequence_by, cdc.delete_when, cdc.truncate_when)],
        [[choice.excluded, choice.names] for choice in (cdc.columns, cdc.track_history)],
        cdc.ignore_null_updates,
        cdc.scd_type,
    ]


def _function(function: SqlFunction) -> list[Any]:
    parameters = [[p.name.lower(), str(p.type), _query(p.default)] for p in function.parameters]
    return [parameters, str(function.returns), _query(function.body)]
