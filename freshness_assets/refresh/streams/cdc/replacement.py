"""Puts changed rows in the table in place of those with the same key and start."""

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.compiler.plan import Node
from freshness_assets.compiler.render import render
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, all_of, identifier, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental.compaction import FILE_SIZE
from freshness_assets.refresh.output import schema_of
from freshness_assets.refresh.streams.cdc.events import START, EventLayout
from freshness_assets.refresh.streams.cdc.lookup import key_range, same
from freshness_assets.refresh.streams.identity import (
    advanced,
    identities,
    numbered,
    shaped,
)
from freshness_assets.refresh.streams.staging import fetch, staged
from freshness_assets.refresh.streams.state import StreamState
from freshness_assets.refresh.streams.target import Edit, fitted, grown_schema, kept_table, named
from freshness_assets.tables import scan
from freshness_assets.tables.pruning import prune
from freshness_assets.tables.snapshot import Snapshot

_FILE, _ROW = identifier(scan.FILE), identifier(scan.ROW)


def replace_rows(
    attempt: RefreshAttempt, layout: EventLayout, changes: Sql, state: StreamState
) -> Edit:
    """`changes` are rows as `rows_of` gives them, with `is_new` false for those that go."""
    dataset, table = attempt.dataset, kept_table(attempt)
    changes, count = staged(attempt, changes)
    node = _shaped(attempt, layout, sql("SELECT * FROM ({}) WHERE is_new", changes))
    schema = grown_schema(attempt, [schema_of(node, dataset)])
    edit = Edit(schema, state, file_size=FILE_SIZE)
    if not count:
        return edit
    key = [layout.fields[position].name for position in layout.keys]
    key += [START] if layout.scd_type == 2 else []
    if missing := {name.lower() for name in key} - {field.name.lower() for field in schema}:
        raise DefinitionError(
            f'The columns of {dataset.name} lack "{min(missing)}", which AUTO CDC needs.\n'
            "Declare it under that name.",
            dataset.origin,
        )
    added = _in_table(attempt, node, schema)
    if table and table.files:
        touched = _in_table(attempt, _shaped(attempt, layout, changes), schema)
        edit, held = _without(attempt, table, edit, touched, key)
        added = _with_numbers_of(held, added, key, attempt, table)
    added = sql("SELECT * FROM ({}) ORDER BY {}", added, joined(map(identifier, key)))
    if identities(dataset):
        added, count = staged(attempt, numbered(added, dataset, state.identities))
        state = replace(state, identities=advanced(dataset, state.identities, count))
    return replace(edit, added=added, state=state)


def _shaped(attempt: RefreshAttempt, layout: EventLayout, rows: Sql) -> Node:
    return shaped(layout.output(rows), attempt.dataset, attempt.catalog)


def _in_table(attempt: RefreshAttempt, node: Node, schema: t.Schema) -> Sql:
    return fitted(named(node.columns, render(node, attempt.catalog.rows)), node.columns, schema)


def _without(
    attempt: RefreshAttempt, table: Snapshot, edit: Edit, touched: Sql, key: Sequence[str]
) -> tuple[Edit, Sql]:
    """Takes out the table's rows that have one of these keys, and gives a SELECT of them."""
    types = {field.name.lower(): field.type for field in edit.schema}
    stored = {field.name.lower() for field in table.schema}
    ranges = {
        name: found
        for name in key
        if (found := key_range(attempt, touched, identifier(name), types[name.lower()]))
    }
    candidates = prune(table, {name: found.condition for name, found in ranges.items()})
    wanted = [*key, *(name for name in identities(attempt.dataset) if name in stored)]
    columns = [identifier(name) for name in key]
    held, count = staged(
        attempt,
        sql(
            "SELECT * FROM (FROM ({}) WHERE {}) AS a SEMI JOIN ({}) AS b ON {}",
            scan.rows(attempt.connection, table, wanted, candidates, positions=True),
            all_of(found.test(identifier(name)) for name, found in ranges.items()),
            touched,
            same(columns, columns),
        ),
    )
    if not count:
        return edit, held
    hit = sorted(n for (n,) in fetch(attempt, sql("SELECT DISTINCT {} FROM ({})", _FILE, held)))
    files = tuple(candidates[index] for index in hit)
    survivors = sql(
        "SELECT * FROM ({rows}) AS a ANTI JOIN"
        " (SELECT list_position({hit}, {file}) - 1 AS file, {row} AS row FROM ({held})) AS b"
        " ON a.{file} = b.file AND a.{row} = b.row",
        rows=scan.rows(attempt.connection, table, None, files, positions=True),
        hit=cast(literal(hit), t.ArrayType(t.INT)),
        held=held,
        file=_FILE,
        row=_ROW,
    )
    return replace(edit, removed=files, survivors=survivors, rows_removed=count), held


def _with_numbers_of(
    held: Sql, added: Sql, key: Sequence[str], attempt: RefreshAttempt, table: Snapshot
) -> Sql:
    """A row that is updated keeps its identity values."""
    stored = {field.name.lower() for field in table.schema}
    numbers = [identifier(name) for name in identities(attempt.dataset) if name in stored]
    if not numbers:
        return added
    columns = [identifier(name) for name in key]
    return sql(
        "SELECT a.* REPLACE ({}) FROM ({}) AS a LEFT JOIN "
        "(SELECT DISTINCT ON ({}) * FROM ({})) AS b ON {}",
        joined(sql("coalesce(a.{0}, b.{0}) AS {0}", number) for number in numbers),
        *(added, joined(columns), held, same(columns, columns)),
    )
