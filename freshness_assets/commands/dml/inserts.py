"""INSERT INTO and INSERT OVERWRITE."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from freshness_assets.commands.dml.grammar import column_named
from freshness_assets.commands.dml.new_rows import Rules, new_rows
from freshness_assets.commands.dml.row_changes import POSITION, Edits
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.compiler.parsing.dml import Insert
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.compiler.plan import Column, Node, Projection, reference
from freshness_assets.definitions.types import DecimalType, Field, Primitive
from freshness_assets.duck.text import Sql, sql
from freshness_assets.loading.ddl.session import OVERWRITE_MODE
from freshness_assets.problems import DefinitionError, counted
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.writing import write_layout


def insert(statement: Insert, work: StatementAttempt) -> Outcome:
    overwrite, replaced = statement.overwrite, statement.replace_where
    table = work.target(work.name_of(statement.target), streaming_too=True)
    fixed = _partition_values(statement, table)
    listed = [column_named(name, table.schema, table.name) for name in statement.columns]
    by_partition = overwrite and work.context.setting(OVERWRITE_MODE) == "dynamic"
    if overwrite and fixed and not by_partition:
        replaced = _in_partition(table, fixed)
    rules = Rules.of(table, work.context.graph.datasets.get(table.name))
    slots = listed or [column for column in table.schema if column.name not in fixed]
    node = _source(statement, work, rules, slots)
    if statement.by_name:
        slots = [column_named(column.name, table.schema, table.name) for column in node.columns]
    elif not listed and len(node.columns) < len(slots):
        slots = [column for column in slots if not rules.fills_itself(column)]
    node, given = _matched(work, table, node, slots, fixed)
    rules = replace(rules, replace_where=replaced)
    cells = (pair for row in statement.rows for pair in zip(row, slots, strict=False))
    defaulted = {slot.name for cell, slot in cells if cell is None}
    by_position = not (statement.by_name or listed)
    rows = new_rows(work, rules, node, given, by_position=by_position, defaulted=defaulted)
    if by_partition and table.partition_columns:
        rows, replaced = _with_partitions(work, table, rows)
    count = _store(work, table, rows, overwrite, replaced)
    counts = {"num_affected_rows": count, "num_inserted_rows": count}
    return Outcome(f"Inserted {counted(count, 'row')} into {table.name}.", counts)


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


def _with_partitions(work: StatementAttempt, table: DeltaSnapshot, rows: Sql) -> tuple[Sql, str]:
    """The rows, read once, and the condition that an old row is in a partition that they fill."""
    rows = sql("SELECT * FROM {}", work.keep(rows))
    new, old = work.offer("written", table.schema, rows), quote_name(table.name.table)
    same = (f"__new.{c} <=> {old}.{c}" for c in map(quote_name, table.partition_columns))
    return rows, f"EXISTS (SELECT 1 FROM {new} AS __new WHERE {' AND '.join(same)})"


def _partition_values(statement: Insert, table: DeltaSnapshot) -> dict[str, str]:
    """The columns of `PARTITION (a = 1, b)` that have a value."""
    values = {column_named(n, table.schema, table.name).name: v for n, v in statement.partition}
    for name in values.keys() - table.partition_columns:
        raise DefinitionError(f'{table.name} is not partitioned by "{name}".', statement.target.at)
    return {name: value for name, value in values.items() if value}


def _in_partition(table: DeltaSnapshot, fixed: Mapping[str, str]) -> str:
    return " AND ".join(
        f"{quote_name(column.name)} <=> {_typed(fixed[column.name], column)}"
        for column in table.schema
        if column.name in fixed
    )


def _source(
    statement: Insert, work: StatementAttempt, rules: Rules, slots: Sequence[Field]
) -> Node:
    def fitted(cells: tuple[str | None, ...]) -> str:
        pairs = zip(cells, slots, strict=True)
        return f"({', '.join(_typed(cell or rules.default(slot), slot) for cell, slot in pairs)})"

    try:
        return work.plan(statement.query, statement.query_origin)
    except DefinitionError:
        # The rows of VALUES may say DEFAULT, and need only fit the table and not each other.
        if {len(cells) for cells in statement.rows} == {len(slots)}:
            with suppress(DefinitionError):
                rows = ", ".join(map(fitted, statement.rows))
                return work.plan(f"VALUES {rows}", statement.query_origin)
        raise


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
        values = list(map(reference, node.columns))
        values += map(work.value, fixed.values())
        pairs = enumerate(zip(names, values, strict=True))
        columns = (Column(sql("given{}", n), name, value.type) for n, (name, value) in pairs)
        node = Projection(tuple(columns), node, tuple(values))
    return node, dict(zip(names, node.columns, strict=True))
