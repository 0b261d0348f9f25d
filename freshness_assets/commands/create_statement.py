"""The statement that would create an empty table like a stored one, for SHOW CREATE TABLE."""

import json
from collections.abc import Iterator

from freshness_assets.commands.dml.declarations import CLUSTERING
from freshness_assets.commands.dml.new_rows import Rules
from freshness_assets.compiler.parsing.literals import quote_name, spelled, type_text
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.types import Field, Schema
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.field_metadata import DECLARED_TYPE
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.snapshot import Snapshot


def create_statement(name: TableName, schema: Schema, table: Snapshot | None) -> str:
    rules = Rules.of(table) if isinstance(table, DeltaSnapshot) else Rules(schema, {}, {})
    members = [" ".join(_column_words(column, rules)) for column in schema]
    properties = []
    for key, value in sorted(rules.properties.items()):
        if key.startswith(protocol.CONSTRAINT_PREFIX):
            constraint = quote_name(key.removeprefix(protocol.CONSTRAINT_PREFIX))
            members.append(f"CONSTRAINT {constraint} CHECK ({value})")
        elif key not in (CLUSTERING, protocol.LAST_COLUMN_ID):
            properties.append(f"{spelled(key)} = {spelled(value)}")
    lines = [f"CREATE TABLE {name} (\n  " + ",\n  ".join(members) + ")", "USING delta"]
    if table and table.partition_columns:
        lines.append(f"PARTITIONED BY ({', '.join(map(quote_name, table.partition_columns))})")
    if clustered := json.loads(rules.properties.get(CLUSTERING, "[]")):
        lines.append(f"CLUSTER BY ({', '.join(map(quote_name, clustered))})")
    if table and table.comment:
        lines.append(f"COMMENT {spelled(table.comment)}")
    if properties:
        lines.append("TBLPROPERTIES (\n  " + ",\n  ".join(properties) + ")")
    return "\n".join(lines)


def _column_words(column: Field, rules: Rules) -> Iterator[str]:
    yield quote_name(column.name)
    yield rules.note(column, DECLARED_TYPE) or type_text(column.type)
    if not column.nullable:
        yield "NOT NULL"
    if identity := rules.identity(column):
        yield f"GENERATED {'BY DEFAULT' if identity.allows_explicit else 'ALWAYS'} AS IDENTITY"
        yield f"(START WITH {identity.start} INCREMENT BY {identity.step})"
    if formula := rules.generation(column):
        yield f"GENERATED ALWAYS AS ({formula})"
    if default := rules.note(column, protocol.DEFAULT):
        yield f"DEFAULT {default}"
    if column.comment:
        yield f"COMMENT {spelled(column.comment)}"
