"""Puts changed rows in the table in place of those with the same key and start."""

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.compiler.plan import Column, Node, Scalar, reference
from freshness_assets.compiler.render import render
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, all_of, identifier, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.hashes import layout_hash
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change
from freshness_assets.refresh.incremental.clustering import sorts_by
from freshness_assets.refresh.incremental.compaction import FILE_SIZE
from freshness_assets.refresh.incremental.indexes import OWN_TABLE, is_scattered
from freshness_assets.refresh.incremental.keys import Keys, KeySet
from freshness_assets.refresh.incremental.lookup import TableReader, is_hashable
from freshness_assets.refresh.incremental.retraction import own_table, take_out
from freshness_assets.refresh.incremental.source_changes import leave_exact_change
from freshness_assets.refresh.output import schema_of
from freshness_assets.refresh.streams.cdc.events import START, EventLayout
from freshness_assets.refresh.streams.identity import (
    advanced,
    identities,
    numbered,
    shaped,
)
from freshness_assets.refresh.streams.staging import staged
from freshness_assets.refresh.streams.state import StreamState
from freshness_assets.refresh.streams.target import (
    Edit,
    columns_of,
    fitted,
    grown_schema,
    kept_table,
)
from freshness_assets.tables.snapshot import Snapshot


def replace_rows(
    attempt: RefreshAttempt, layout: EventLayout, changes: Sql, state: StreamState
) -> Edit:
    """`changes` are rows as `rows_of` gives them, with `is_new` false for those that go."""
    dataset, table = attempt.dataset, kept_table(attempt)
    has_rows = bool(table and table.files)
    changes, count = staged(attempt, changes) if has_rows else (changes, None)
    node = _shaped(attempt, layout, sql("SELECT * FROM ({}) WHERE is_new", changes))
    schema = grown_schema(attempt, [schema_of(node, dataset)])
    edit = Edit(schema, state, file_size=FILE_SIZE)
    if count == 0:
        return edit
    keys = [layout.fields[position].name for position in layout.keys]
    key = [*keys, START] if layout.scd_type == 2 else keys
    if missing := {name.lower() for name in key} - {field.name.lower() for field in schema}:
        raise DefinitionError(
            f'The columns of {dataset.name} lack "{min(missing)}", which AUTO CDC needs.\n'
            "Declare it under that name.",
            dataset.origin,
        )
    added, gone = _in_table(attempt, node, schema), None
    if table and has_rows:
        touched = _in_table(attempt, _shaped(attempt, layout, changes), schema)
        reader = own_table(
            attempt, table, _named(table.schema, _names_read(attempt, table.schema, key))
        )
        gone = reader.work.keep(reader.rows(_keys(reader, touched, schema, key), positions=True))
        edit = replace(edit, removal=take_out(attempt, table, gone))
        held = gone and bags.by_name(gone, reader.columns)
        added = _with_numbers_of(held, added, key, attempt, table)
    elif is_scattered(columns := _named(schema, key)):
        indexed = sorted(column.name for column in columns if is_hashable(column.type))
        read = _names_read(attempt, schema, key)
        attempt.indexes.anticipate(OWN_TABLE, None, indexed, read)
    if identities(dataset) or sorts_by(schema, keys, attempt.marks_deletes):
        added = sql("SELECT * FROM ({}) ORDER BY {}", added, joined(map(identifier, key)))
    if identities(dataset):
        added, count = staged(attempt, numbered(added, dataset, state.identities))
        state = replace(state, identities=advanced(dataset, state.identities, count))
    if table and gone and attempt.graph.children(dataset.name) and _is_alike(schema, table):
        added, _ = staged(attempt, added)  # A default may be random.
        every = tuple(columns_of(schema))
        leave_exact_change(attempt, every, Change(bags.by_id(added, every), gone))
    return replace(edit, added=added, state=state)


def _shaped(attempt: RefreshAttempt, layout: EventLayout, rows: Sql) -> Node:
    return shaped(layout.output(rows), attempt.dataset, attempt.catalog)


def _in_table(attempt: RefreshAttempt, node: Node, schema: t.Schema) -> Sql:
    return fitted(
        bags.by_name(render(node, attempt.catalog.rows), node.columns), node.columns, schema
    )


def _named(schema: t.Schema, names: Sequence[str]) -> list[Column]:
    wanted = {name.lower() for name in names}
    return [column for column in columns_of(schema) if column.name.lower() in wanted]


def _names_read(attempt: RefreshAttempt, schema: t.Schema, key: Sequence[str]) -> list[str]:
    """What is read of a row that is replaced. Views downstream are told all of it."""
    wanted = {name.lower() for name in (*key, *identities(attempt.dataset))}
    has_readers = bool(attempt.graph.children(attempt.dataset.name))
    return [field.name for field in schema if has_readers or field.name.lower() in wanted]


def _keys(table: TableReader, touched: Sql, schema: t.Schema, key: Sequence[str]) -> Keys | None:
    """`touched` has the columns of `schema`, which may be wider than the table's."""
    stored = {column.name.lower(): column for column in table.columns}
    wanted, values = _named(schema, key), []
    for column in wanted:
        was = stored[column.name.lower()]
        widened = Scalar(cast(was.id, column.type), column.type, frozenset([was]))
        values.append(reference(was) if was.type == column.type else widened)
    rows = bags.by_id(touched, wanted)
    return KeySet.of(table.work, [(rows, bags.references(wanted))]).on(values)


def _is_alike(schema: t.Schema, table: Snapshot) -> bool:
    return layout_hash(schema, ()) == layout_hash(table.schema, ())


def _with_numbers_of(
    held: Sql | None, added: Sql, key: Sequence[str], attempt: RefreshAttempt, table: Snapshot
) -> Sql:
    """A row that is updated keeps its identity values."""
    stored = {field.name.lower() for field in table.schema}
    numbers = [identifier(name) for name in identities(attempt.dataset) if name in stored]
    if not (numbers and held):
        return added
    columns = [identifier(name) for name in key]
    same = all_of(sql("a.{0} IS NOT DISTINCT FROM b.{0}", column) for column in columns)
    return sql(
        "SELECT a.* REPLACE ({}) FROM ({}) AS a LEFT JOIN "
        "(SELECT DISTINCT ON ({}) * FROM ({})) AS b ON {}",
        joined(sql("coalesce(a.{0}, b.{0}) AS {0}", number) for number in numbers),
        *(added, joined(columns), held, same),
    )
