"""CREATE TABLE, REPLACE TABLE and DROP TABLE."""

import json
from dataclasses import dataclass, field, replace
from functools import partial

from freshness_assets.commands.dml import grammar
from freshness_assets.commands.dml.clones import CLONES, clone
from freshness_assets.commands.dml.declarations import CLUSTERING, TableDeclaration
from freshness_assets.commands.dml.identity import IdentitySequence
from freshness_assets.commands.dml.new_rows import Rules, new_rows
from freshness_assets.commands.dml.work import Outcome, StatementAttempt
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.keywords import at_query
from freshness_assets.compiler.plan import Column, Node, Volatility
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.types import Field
from freshness_assets.duck.text import sql
from freshness_assets.loading.ddl.properties import read_properties
from freshness_assets.problems import DefinitionError, counted
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.field_metadata import COLUMN_ID, HIGH_WATER_MARK, PHYSICAL_NAME
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.delta.redefinition import layout_after
from freshness_assets.tables.dropped import KEPT_FOR
from freshness_assets.tables.snapshot import DataFile
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.upkeep import writable
from freshness_assets.tables.writing import write_layout

_OF_THE_ROWS = (COLUMN_ID, PHYSICAL_NAME, HIGH_WATER_MARK, "delta.typeChanges")
"""The field metadata that LIKE does not copy."""


@dataclass
class _Table(TableDeclaration):
    partition_columns: list[str] = field(default_factory=list)
    cluster_columns: tuple[str, ...] = ()
    comment: str = ""

    def transaction(self, operation: str) -> Transaction:
        return Transaction(
            operation,
            schema=tuple(self.columns),
            partition_columns=self.partition_columns,
            properties=self.properties,
            comment=self.comment,
            field_metadata=self.field_metadata,
            replaces_table=True,
        )


def create(
    cursor: Cursor, work: StatementAttempt, replacing: bool = False, existing: bool = False
) -> Outcome:
    if_absent = not replacing and cursor.accept("IF NOT EXISTS")
    name = work.table_name(cursor)
    work.require_source(name)
    is_clone, table, query = cursor.at(*CLONES), _declared(cursor, work), None
    if not is_clone:
        cursor.accept("AS")
        at = cursor.origin
        query = cursor.rest("a query")[0] if at_query(cursor) else None
        cursor.finish()
    base = work.target(name) if existing else work.warehouse.own(name)
    if base and if_absent:
        return Outcome(f"{name} exists already.")
    if base and not replacing:
        raise DefinitionError(
            f"The table {name} exists already.\nWrite CREATE OR REPLACE TABLE, or IF NOT EXISTS."
        )
    work.warehouse.require_own(name, may_be_deferred=True)
    base = writable(base) if base else None
    if is_clone:
        return clone(cursor, work, name, base)
    added = _fill(work, name, base, table, work.plan(query, at) if query else None)
    verb = "CREATE OR REPLACE TABLE" if replacing else "CREATE TABLE"
    transaction = table.transaction(verb + " AS SELECT" * bool(query))
    work.commit(name, base, replace(transaction, added=added, removed=base.files if base else ()))
    count = sum(file.row_count or 0 for file in added)
    filled = f" with {counted(count, 'row')}" if query else ""
    done = f"{'Replaced' if base else 'Created'} {name}{filled}."
    return Outcome(table.message(done))


create_or_replace = partial(create, replacing=True)
replace_existing = partial(create, replacing=True, existing=True)


def drop(cursor: Cursor, work: StatementAttempt) -> Outcome:
    if_present = cursor.accept("IF EXISTS")
    name = work.table_name(cursor)
    purge = bool(cursor.accept("PURGE"))
    cursor.finish()
    work.require_managed(name)
    # Asked of the folder and not of the log, so that a damaged table can be dropped.
    if not work.warehouse.exists(name):
        if if_present and (deferred := work.warehouse.latest(name)):
            return Outcome(f"{name} is not built here, and is still read from {deferred.location}.")
        if if_present:
            return Outcome(f"{name} does not exist.")
        work.warehouse.require(name)
    work.warehouse.drop(name, purge)
    kept = "" if purge else f" UNDROP TABLE can bring it back for {KEPT_FOR.days} days."
    return Outcome(f"Dropped {name}.{kept}")


def _fill(
    work: StatementAttempt,
    name: TableName,
    base: DeltaSnapshot | None,
    table: _Table,
    node: Node | None,
) -> tuple[DataFile, ...]:
    """Settle the columns, try the table's rules, and write the query's rows."""
    if node and not table.columns:
        table.columns = [Field(c.name, c.type, width=c.width) for c in node.columns]
    if not (table.columns or table.partition_columns or table.cluster_columns):
        return ()  # COPY INTO with mergeSchema will give it columns.
    if not table.columns:
        raise DefinitionError(f"{name} has no columns.\nList them, or add AS and a query.")
    rules = table.rules
    layout = layout_after(base, table.transaction("CREATE TABLE"))
    for column in layout.partition_columns:
        if IdentitySequence.of(table.field_metadata.get(column, {})):
            raise DefinitionError(
                f'A table cannot be partitioned by the identity column "{column}".'
            )
    _require_sound_formulas(work, rules)
    if table.cluster_columns:
        columns = (grammar.column_named(c, rules.schema, name) for c in table.cluster_columns)
        table.properties[CLUSTERING] = json.dumps([column.name for column in columns])
    if node is None:
        new_rows(work, rules, work.plan("SELECT 1 WHERE FALSE"), {})
        return ()
    slots = [column.name for column in rules.schema]
    if len(node.columns) < len(slots):
        slots = [column.name for column in rules.schema if not rules.fills_itself(column)]
    if len(slots) != len(node.columns):
        raise DefinitionError(
            f"{name} lists {len(slots)} columns, and its query gives {len(node.columns)}."
        )
    query = new_rows(work, rules, node, dict(zip(slots, node.columns, strict=True)))
    return write_layout(work.connection, work.warehouse.location(name), query, layout)


def _require_sound_formulas(work: StatementAttempt, rules: Rules) -> None:
    """A generated column follows from the row's other values, and has no further source."""
    columns = {Column(sql("new{}", n), f.name, f.type): f for n, f in enumerate(rules.schema)}
    for column in rules.schema:
        if rules.fills_itself(column) and rules.note(column, protocol.DEFAULT):
            raise DefinitionError(f'"{column.name}" is GENERATED, so it cannot have a DEFAULT.')
        if formula := rules.generation(column):
            value = work.expression(formula, list(columns))
            if read := sorted(c.name for c in value.reads if rules.generation(columns[c])):
                raise DefinitionError(
                    f'The generated column "{column.name}" cannot use "{read[0]}", which is '
                    "generated too.\nWrite that expression in its place."
                )
            if Volatility.RANDOM in value.volatility:
                raise DefinitionError(
                    f'The generated column "{column.name}" cannot be random.\nUse DEFAULT instead.'
                )


def _declared(cursor: Cursor, work: StatementAttempt) -> _Table:
    table = _Table()
    if cursor.accept("LIKE"):
        model = work.catalog.snapshot(work.table_name(cursor), work.origin)
        table.columns = list(model.schema)
        table.partition_columns = list(model.partition_columns)
        table.copy_properties(model.properties)
        if isinstance(model, DeltaSnapshot):
            table.field_metadata = {
                column: {key: value for key, value in noted.items() if key not in _OF_THE_ROWS}
                for column, noted in model.field_metadata.items()
            }
    elif cursor.at("(") and not at_query(cursor, 1):
        cursor.bracketed(lambda: table.read_member(cursor))
    while _read_clause(cursor, table):
        pass
    return table


def _read_clause(cursor: Cursor, table: _Table) -> bool:
    def partition_column() -> str:
        return cursor.identifier() if cursor.key(1) in (",", ")") else table.read_column(cursor)

    if cursor.accept("USING"):
        if not cursor.accept("DELTA"):
            raise cursor.unsupported(f"USING {cursor.peek().text}", "Tables are Delta tables.")
    elif cursor.accept("PARTITIONED BY"):
        table.partition_columns = cursor.bracketed(partition_column)
    elif cursor.accept("CLUSTER BY"):
        if cursor.accept("AUTO", "NONE"):
            table.remarks.append("No clustering columns are chosen: OPTIMIZE will only compact.")
        else:
            table.cluster_columns = cursor.column_names()
    elif cursor.accept("COMMENT"):
        table.comment = cursor.string()
    elif words := cursor.accept("TBLPROPERTIES", "OPTIONS"):
        properties = read_properties(cursor)
        if words == "OPTIONS" and "path" in map(str.lower, properties):
            raise cursor.unsupported("The option path", "Set it under `tables` in freshness.yml.")
        table.set_properties(properties)
    elif cursor.at("LOCATION"):
        raise cursor.unsupported(
            "LOCATION", "Say where the table is under `tables` in freshness.yml."
        )
    else:
        return False
    return True
