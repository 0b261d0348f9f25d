"""INSERT INTO and INSERT OVERWRITE."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from freshness_assets.commands.dml import grammar
from freshness_assets.commands.dml.grammar import column_named
from freshness_assets.commands.dml.new_rows import Rules, new_rows
from freshness_assets.commands.dml.row_changes import POSITION, Edits
from freshness_assets.commands.dml.updates import rows as counted
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.compiler.parsing import queries
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.compiler.plan import Column, Node, Projection, Scalar
from freshness_assets.definitions.types import DecimalType, Field, Primitive
from freshness_assets.duck.text import Sql, sql
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.writing import write_layout


def insert(cursor: Cursor, work: StatementAttempt) -> Outcome:
    overwrite = (cursor.take_any("INTO", "OVERWRITE") or cursor.expected("INTO")) == "OVERWRITE"
    if cursor.ahead().kind in ("word", "quoted"):
        cursor.take("TABLE")
    table = work.target(work.table_name(cursor), streaming_too=True)
    fixed = _partition_values(cursor, table) if cursor.take("PARTITION") else {}
    listed = _column_list(cursor, table)
    by_name = not listed and cursor.take("BY", "NAME")
    replaced = None
    if not overwrite and cursor.take("REPLACE", "WHERE"):
        replaced = grammar.expression_text(cursor)
    elif overwrite and fixed:
        replaced = _in_partition(table, fixed)
    rules = Rules.of(table)
    slots = listed or [column for column in table.schema if column.name not in fixed]
    node = _source(cursor, work, rules, slots)
    if by_name:
        slots = [column_named(column.name, table.schema, table.name) for column in node.columns]
    elif not listed and len(node.columns) < len(slots):
        slots = [column for column in slots if not rules.generation(column)]
    node, given = _matched(work, table, node, slots, fixed)
    if replaced:
        guard = {"delta.constraints.replace_where": replaced}
        rules = replace(rules, properties={**rules.properties, **guard})
    count = _store(work, table, new_rows(work, rules, node, given), overwrite, replaced)
    counts = {"num_affected_rows": count, "num_inserted_rows": count}
    return Outcome(f"Inserted {counted(count)} into {table.name}.", counts)


def _store(
    work: StatementAttempt, table: DeltaSnapshot, rows: Sql, overwrite: bool, replaced: str | None
) -> int:
    if replaced:
        edits = Edits(work, table)
        relation = f"{edits.relation} AS {quote_name(table.name.table)}"
        edits.delete(work.plan(f"SELECT {POSITION} FROM {relation} WHERE {replaced}"))
        count = edits.insert(rows)
        edits.commit("WRITE")
        return count
    added = write_layout(work.connection, table.location, rows, table.layout)
    removed = table.files if overwrite else ()
    if added or removed:
        info = {"operationParameters": {"mode": "Overwrite" if overwrite else "Append"}}
        work.commit(table.name, table, Transaction("WRITE", added, removed, info=info))
    return sum(file.row_count or 0 for file in added)


def _partition_values(cursor: Cursor, table: DeltaSnapshot) -> dict[str, str]:
    """The columns of `PARTITION (a = 1, b)` that have a value."""

    def entry(cursor: Cursor) -> tuple[str, str]:
        name = column_named(cursor.name(), table.schema, table.name).name
        if name not in table.partition_columns:
            raise DefinitionError(f'{table.name} is not partitioned by "{name}".', cursor.at)
        return name, grammar.expression_text(cursor) if cursor.take("=") else ""

    return {name: value for name, value in cursor.enclosed_list(entry) if value}


def _in_partition(table: DeltaSnapshot, fixed: Mapping[str, str]) -> str:
    return " AND ".join(
        f"{quote_name(column.name)} <=> {_typed(fixed[column.name], column)}"
        for column in table.schema
        if column.name in fixed
    )


def _column_list(cursor: Cursor, table: DeltaSnapshot) -> list[Field]:
    if not cursor.sees("(") or queries.sees_enclosed_query(cursor):
        return []
    names = cursor.enclosed_list(Cursor.name)
    return [column_named(name, table.schema, table.name) for name in names]


def _source(cursor: Cursor, work: StatementAttempt, rules: Rules, slots: Sequence[Field]) -> Node:
    start, at = cursor.position, cursor.at
    text = grammar.text_of(cursor, queries.query)
    grammar.finish(cursor)
    try:
        return work.plan(text, at)
    except DefinitionError:
        # The rows of VALUES may say DEFAULT, and need only fit the table and not each other.
        cursor.position = start
        with suppress(DefinitionError):
            return work.plan(_fitted_values(cursor, rules, slots), at)
        raise


def _fitted_values(cursor: Cursor, rules: Rules, slots: Sequence[Field]) -> str:
    def row(cursor: Cursor) -> str:
        cells = cursor.one_or_enclosed(grammar.value_text)
        if len(cells) != len(slots):
            cursor.expected(f"{len(slots)} values")
        pairs = zip(cells, slots, strict=True)
        return ", ".join(_typed(cell or rules.default(slot), slot) for cell, slot in pairs)

    cursor.expect("VALUES")
    rows = cursor.listed(row)
    grammar.finish(cursor)
    return "VALUES " + ", ".join(f"({cells})" for cells in rows)


def _typed(value: str, column: Field) -> str:
    atomic = isinstance(column.type, Primitive | DecimalType)
    return f"CAST({value} AS {column.type})" if atomic else value


def _matched(
    work: StatementAttempt,
    table: DeltaSnapshot,
    node: Node,
    slots: Sequence[Field],
    fixed: Mapping[str, str],
) -> tuple[Node, dict[str, Column]]:
    """The rows with the partition's values added, and which of their columns fills which."""
    if len(slots) != len(node.columns):
        raise DefinitionError(
            f"{table.name} takes {len(slots)} columns here "
            f"({', '.join(slot.name for slot in slots)}), and the rows have {len(node.columns)}.\n"
            f"List the columns that you give, as in INSERT INTO {table.name} (a, b)."
        )
    names = [*(slot.name for slot in slots), *fixed]
    for name in names:
        if names.count(name) > 1:
            raise DefinitionError(f'The column "{name}" is given a value twice.')
    if fixed:
        values = [Scalar(c.id, c.type, frozenset([c]), column=c) for c in node.columns]
        values += map(work.expression, fixed.values())
        pairs = enumerate(zip(names, values, strict=True))
        columns = (Column(sql("given{}", n), name, value.type) for n, (name, value) in pairs)
        node = Projection(tuple(columns), node, tuple(values))
    return node, dict(zip(names, node.columns, strict=True))
