"""The columns, constraints and properties that CREATE TABLE and ALTER TABLE declare."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from freshness_assets.commands.dml import grammar
from freshness_assets.commands.dml.identity import IdentitySequence
from freshness_assets.commands.dml.new_rows import Rules
from freshness_assets.compiler.parsing import data_types
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.definitions.types import BIGINT, DataType, Field, StructType
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.field_metadata import DECLARED_TYPE

CLUSTERING = "freshness.clusterBy"
_CONSTRAINTS = ("CONSTRAINT", "CHECK", "PRIMARY", "FOREIGN", "REFERENCES")
_AFTER_A_DEFAULT = (",", "NOT NULL", "COMMENT", "GENERATED", *_CONSTRAINTS)


@dataclass
class TableDeclaration:
    """Filled in as a statement is read."""

    columns: list[Field] = field(default_factory=list)
    field_metadata: dict[str, dict[str, object]] = field(default_factory=dict)
    properties: dict[str, str] = field(default_factory=dict)
    key_columns: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What was accepted but has no effect, for the statement's message."""

    @property
    def rules(self) -> Rules:
        """Raises if a key constraint names no column."""
        names = {column.name.lower(): column.name for column in self.columns}
        for key in (key for key in self.key_columns if key.lower() not in names):
            hint = did_you_mean(key, names.values())
            raise DefinitionError(f'A key constraint names "{key}", which is not a column.{hint}')
        return Rules(tuple(self.columns), self.field_metadata, self.properties)

    def message(self, done: str) -> str:
        return "\n".join([done, *dict.fromkeys(self.remarks)])

    def read_member(self, cursor: Cursor) -> None:
        starts_key = cursor.key(1) == "KEY" or cursor.at("CHECK (")
        if cursor.at("CONSTRAINT") or starts_key:
            self.read_constraint(cursor)
        else:
            self.read_column(cursor)

    def read_column(self, cursor: Cursor) -> str:
        name = cursor.identifier()
        metadata = self.field_metadata.setdefault(name, {})
        if cursor.at("VARCHAR ("):
            metadata[DECLARED_TYPE] = f"varchar({cursor.peek(2).text})"
        kind, width = data_types.column_type(cursor)
        nullable, comment = True, None
        if width:
            metadata[DECLARED_TYPE] = f"char({width})"
        if required := " AND ".join(_required_fields(quote_name(name), kind)):
            metadata[protocol.INVARIANT] = json.dumps({"expression": {"expression": required}})
        while True:
            if cursor.accept("NOT NULL"):
                nullable = False
            elif cursor.accept("COMMENT"):
                comment = cursor.string()
            elif cursor.accept("DEFAULT"):
                metadata[protocol.DEFAULT] = grammar.expression_text(cursor, *_AFTER_A_DEFAULT)
            elif cursor.accept("GENERATED"):
                metadata |= _generation(cursor, kind)
            elif cursor.at(*_CONSTRAINTS):
                self.read_constraint(cursor)
            else:
                self.columns.append(Field(name, kind, nullable, comment, width))
                return name

    def read_constraint(self, cursor: Cursor) -> None:
        name = (
            cursor.identifier()
            if cursor.accept("CONSTRAINT")
            else f"check_{len(self.properties) + 1}"
        )
        if cursor.accept("CHECK"):
            key = protocol.CONSTRAINT_PREFIX + name.lower()
            if key in self.properties:
                raise DefinitionError(f"A constraint is already called {name}.", cursor.origin)
            self.properties[key] = grammar.enclosed_expression(cursor)
            return
        if cursor.accept("PRIMARY", "FOREIGN"):
            cursor.expect("KEY")
        elif not cursor.at("REFERENCES"):
            raise cursor.unexpected("CHECK, PRIMARY KEY or FOREIGN KEY")
        self.key_columns += _key_columns(cursor)
        if cursor.accept("REFERENCES"):
            cursor.dotted_name()
            _key_columns(cursor)
        while cursor.accept("NOT ENFORCED") or cursor.accept("RELY", "NORELY"):
            pass
        self.remarks.append("Keys are not enforced, as on Databricks, and are not stored.")

    def set_properties(self, properties: Mapping[str, str]) -> None:
        for name, value in properties.items():
            if protocol.is_honoured(name) or protocol.canonical(name) == protocol.MAPPING_MODE:
                self.unset_property(name)
                self.properties[protocol.canonical(name)] = value
            else:
                self.remarks.append(f"The property {name} has no effect here, and is not stored.")

    def copy_properties(self, properties: Mapping[str, str]) -> None:
        """Take another table's, with its CHECK constraints."""
        for name, value in properties.items():
            if name.startswith(protocol.CONSTRAINT_PREFIX):
                self.properties[name] = value
            elif name != protocol.LAST_COLUMN_ID:
                self.set_properties({name: value})

    def unset_property(self, name: str) -> bool:
        return self.properties.pop(protocol.canonical(name), None) is not None


def _key_columns(cursor: Cursor) -> list[str]:
    if not cursor.at("("):
        return []
    parts = cursor.bracketed(lambda: (cursor.identifier(), cursor.accept("TIMESERIES")))
    return [column for column, _ in parts]


def declared_length(cursor: Cursor) -> str:
    """The type that comes next, if it is varchar(n) or char(n); otherwise an empty string."""
    bounded = cursor.at("VARCHAR (", "CHAR (")
    return f"{cursor.key().lower()}({cursor.peek(2).text})" if bounded else ""


def _required_fields(value: str, kind: DataType) -> Iterator[str]:
    """A field's NOT NULL is kept as an invariant: some readers refuse it in a nullable struct."""
    for member in kind.fields if isinstance(kind, StructType) else ():
        inner = f"{value}.{quote_name(member.name)}"
        if not member.nullable:
            yield f"{inner} IS NOT NULL"
        yield from _required_fields(inner, member.type)


def _generation(cursor: Cursor, kind: DataType) -> dict[str, object]:
    """The field metadata for what follows GENERATED."""
    how = cursor.expect("ALWAYS AS IDENTITY", "BY DEFAULT AS IDENTITY", "ALWAYS AS")
    if how == "ALWAYS AS":
        return {protocol.GENERATION: grammar.enclosed_expression(cursor)}
    numbers = {"START WITH": 1, "INCREMENT BY": 1}
    if cursor.accept("("):
        while not cursor.accept(")"):
            option = cursor.expect(*numbers)
            numbers[option] = cursor.integer()
    start, step = numbers.values()
    if kind != BIGINT or step == 0:
        raise cursor.error("An identity column is a BIGINT, with an increment other than 0.")
    return IdentitySequence(start, step, how.startswith("BY")).field_metadata()
