"""COPY INTO: adds the rows of the files that a table has not loaded before, in one commit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from freshness_assets.commands.dml.copy_statement import CopyStatement, read_copy
from freshness_assets.commands.dml.grammar import column_named
from freshness_assets.commands.dml.new_rows import Rules, new_rows
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.commands.results import Result
from freshness_assets.compiler.leaving import plain_rows
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.plan import Column, Node
from freshness_assets.definitions.types import Field, Schema
from freshness_assets.duck.text import Sql, sql
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.settling import changed
from freshness_assets.problems import DefinitionError, counted
from freshness_assets.refresh.copy_history import copied_files, noting
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.redefinition import layout_after
from freshness_assets.tables.errors import CommitConflict
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.writing import write_layout

if TYPE_CHECKING:
    from freshness_assets.ingest.reader import OpenedFiles

_PREVIEW_ROWS = 50


def copy_into(cursor: Cursor, work: StatementAttempt) -> Outcome:
    from freshness_assets.commands.dml.copy_files import opened_as, waiting_files

    name = work.table_name(cursor)
    copy, table = read_copy(cursor), work.target(name)
    settings, rules = work.context.graph.settings, Rules.of(table)
    slots = _slots(copy, table, rules)
    ledger = copied_files(settings, table)
    files, modified = waiting_files(settings, copy, ledger)
    notes = [
        f"{file.path} has changed since it was loaded, and is passed over." for file in modified
    ]
    opened = opened_as(work.connection, copy, files, slots) if files else None
    unreadable = opened.unreadable if opened else {}
    notes += [f"{file.path} is left out: {cause}" for file, cause in unreadable.items()]
    loaded, count = [file for file in files if file not in unreadable], 0
    if opened and opened.groups:
        node = _source(work, copy, opened)
        schema, given = _matched(copy, table, slots, node)
        rows = new_rows(work, replace(rules, schema=schema), node, given)
        if copy.validates:
            return _validated(work, schema, rows)
        transaction = Transaction("COPY INTO", schema=None if schema == table.schema else schema)
        layout = layout_after(table, transaction)
        added = write_layout(work.connection, table.location, rows, layout)
        transaction = replace(transaction, added=added, transactions=noting(ledger, loaded))
        _commit(work, table, transaction, loaded)
        count = sum(file.row_count or 0 for file in added)
    counts = dict.fromkeys(("num_affected_rows", "num_inserted_rows"), count)
    done = f"Copied {counted(count, 'row')} into {table.name}."
    message = "\n".join([done, *notes[:5], *[f"And {len(notes) - 5:,} more."] * (len(notes) > 5)])
    return Outcome(message, counts | {"num_skipped_corrupt_files": len(unreadable)})


def _slots(copy: CopyStatement, table: DeltaSnapshot, rules: Rules) -> Schema:
    """The columns that the files may fill, in order if that is how they are matched."""
    if not copy.by_position:
        return table.schema
    if copy.format != "csv" or (copy.format_options or {}).get("header", "").lower() == "true":
        raise DefinitionError(
            "Columns are matched by position only in CSV files without a header.\n"
            "Name them in a SELECT instead."
        )
    listed = tuple(column_named(name, table.schema, table.name) for name in copy.columns)
    return listed or tuple(column for column in table.schema if not rules.fills_itself(column))


def _source(work: StatementAttempt, copy: CopyStatement, opened: "OpenedFiles") -> Node:
    relation = work.offer_files(opened.schema.columns, opened.rows)
    limit = "" if copy.validated_rows is None else f"LIMIT {copy.validated_rows}"
    return work.plan(f"SELECT {copy.select_list or '*'}\nFROM {relation} {limit}", copy.origin)


def _matched(
    copy: CopyStatement, table: DeltaSnapshot, slots: Schema, node: Node
) -> tuple[Schema, dict[str, Column]]:
    """The table's schema after the statement, and which of the node's columns fills which."""
    from freshness_assets.ingest.inference.widening import evolved, storable

    names = [column.name for column in node.columns]
    if copy.by_position and copy.select_list:
        if len(names) != len(slots):
            raise DefinitionError(f"{table.name} takes {len(slots)} columns, not {len(names)}.")
        names = [slot.name for slot in slots]
    fields, given = {field.name.lower(): field for field in table.schema}, {}
    for name, column in zip(names, node.columns, strict=True):
        old = fields.get(name.lower(), Field(name, storable(column.type)))
        if old.name in given:
            raise DefinitionError(f'The column "{name}" is given a value twice.')
        fields[name.lower()] = replace(old, type=evolved(old.type, column.type, widen=False))
        given[old.name] = column
    new = [field.name for field in fields.values() if field not in table.schema]
    if new and not copy.merge_schema:
        header = "'header' = 'true' in FORMAT_OPTIONS, or BY POSITION"
        raise DefinitionError(
            f"The files have columns or fields that {table.name} lacks: {', '.join(new[:10])}.\n"
            + (f"Match them with {header}." if "_c0" in new else "Leave them out with a SELECT.")
            + " To add them, write COPY_OPTIONS ('mergeSchema' = 'true')."
        )
    return tuple(fields.values()), given


def _validated(work: StatementAttempt, schema: Schema, rows: Sql) -> Outcome:
    """Tries the rows against the table's types and rules, and shows the first."""
    kept = work.keep(rows)
    first = plain_rows(sql("FROM {} LIMIT {}", kept, _PREVIEW_ROWS), schema)
    return Outcome("", preview=Result(schema, work.connection.sql(first).to_arrow_table()))


def _commit(
    work: StatementAttempt,
    table: DeltaSnapshot,
    transaction: Transaction,
    files: Sequence[LandedFile],
) -> None:
    if moved := changed(files):
        for file in transaction.added:
            (table.location / file.path).delete()
        raise CommitConflict(f"{moved[0].path} changed while it was being read.")
    work.commit(table.name, table, transaction)
