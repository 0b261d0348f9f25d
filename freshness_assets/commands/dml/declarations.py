"""The columns, constraints and properties that CREATE TABLE and ALTER TABLE declare."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from freshness_assets.commands.dml import grammar
from freshness_assets.commands.dml.new_rows import DECLARED_TYPE, Rules
from freshness_assets.compiler.parsing import data_types, expressions
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.types import Field
from freshness_assets.problems import DefinitionError
from freshness_assets.tables.delta import protocol

CLUSTERING = "freshness.clusterBy"


@dataclass
class TableDeclaration:
    """Filled in as a statement is read."""

    columns: list[Field] = field(default_factory=list)
    notes: dict[str, dict[str, object]] = field(default_factory=dict)
    properties: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    """What was accepted but has no effect, for the statement's message."""

    @property
    def rules(self) -> Rules:
        return Rules(tuple(self.columns), self.notes, self.properties)

    def message(self, done: str) -> str:
        return "\n".join([done, *dict.fromkeys(self.remarks)])

    def read_member(self, cursor: Cursor) -> None:
        starts_key = cursor.ahead().key == "KEY" or cursor.sees("CHECK", "(")
        if cursor.sees("CONSTRAINT") or starts_key:
            self.read_constraint(cursor)
        else:
            self.read_column(cursor)

    def read_column(self, cursor: Cursor) -> str:
        name = cursor.name()
        notes = self.notes.setdefault(name, {})
        if cursor.token.key in ("VARCHAR", "CHAR") and cursor.ahead().key == "(":
            notes[DECLARED_TYPE] = f"{cursor.token.key.lower()}({cursor.ahead(2).value})"
        kind, nullable, comment = data_types.data_type(cursor), True, None
        while True:
            if cursor.take("NOT", "NULL"):
                nullable = False
            elif cursor.take("COMMENT"):
                comment = cursor.string()
            elif cursor.take("DEFAULT"):
                notes[protocol.DEFAULT] = grammar.text_of(cursor, expressions.value)
            elif cursor.take("GENERATED"):
                notes[protocol.GENERATION] = _generation(cursor)
            elif cursor.token.key in ("CONSTRAINT", "CHECK", "PRIMARY", "FOREIGN", "REFERENCES"):
                self.read_constraint(cursor)
            else:
                self.columns.append(Field(name, kind, nullable, comment))
                return name

    def read_constraint(self, cursor: Cursor) -> None:
        name = cursor.name() if cursor.take("CONSTRAINT") else f"check_{len(self.properties) + 1}"
        if cursor.take("CHECK"):
            key = protocol.CONSTRAINT_PREFIX + name.lower()
            if key in self.properties:
                raise DefinitionError(f"A constraint is already called {name}.", cursor.at)
            self.properties[key] = cursor.enclosed(grammar.expression_text)
            return
        if cursor.take_any("PRIMARY", "FOREIGN"):
            cursor.expect("KEY")
        elif not cursor.sees("REFERENCES"):
            cursor.expected("CHECK, PRIMARY KEY or FOREIGN KEY")
        _key_columns(cursor)
        if cursor.take("REFERENCES"):
            cursor.dotted_name()
            _key_columns(cursor)
        while cursor.take("NOT", "ENFORCED") or cursor.take_any("RELY", "NORELY"):
            pass
        self.remarks.append("Keys are not enforced, as on Databricks, and are not stored.")

    def set_properties(self, properties: Mapping[str, str]) -> None:
        for name, value in properties.items():
            if protocol.is_honoured(name):
                self.unset_property(name)
                self.properties[protocol.canonical(name)] = value
            else:
                self.remarks.append(f"The property {name} has no effect here, and is not stored.")

    def unset_property(self, name: str) -> bool:
        return self.properties.pop(protocol.canonical(name), None) is not None


def _key_columns(cursor: Cursor) -> None:
    if cursor.sees("("):
        cursor.enclosed_list(lambda _: (cursor.name(), cursor.take("TIMESERIES")))


def _generation(cursor: Cursor) -> str:
    if cursor.sees("BY") or cursor.sees("ALWAYS", "AS", "IDENTITY"):
        cursor.refuse(
            "An identity column in a source table", "Declare it as BIGINT and insert the numbers."
        )
    cursor.expect("ALWAYS", "AS")
    return cursor.enclosed(grammar.expression_text)
