"""ALTER of a materialized view, a streaming table or a view."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.triggers import DatasetTrigger
from freshness_assets.loading.ddl.columns import refuse_access_rule
from freshness_assets.loading.ddl.datasets import KINDS
from freshness_assets.loading.ddl.properties import (
    read_properties,
    read_property_key,
    with_properties,
)
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.loading.ddl.triggers import describe_trigger, read_trigger
from freshness_assets.problems import DefinitionError, SourceLocation

_ACTIONS = (
    *("ADD SCHEDULE", "ADD TRIGGER", "ALTER SCHEDULE", "ALTER TRIGGER"),
    *("DROP SCHEDULE", "DROP TRIGGER", "SET TBLPROPERTIES", "UNSET TBLPROPERTIES"),
)


@dataclass(frozen=True)
class Alteration:
    name: TableName
    kind: Kind
    origin: SourceLocation
    subject: Literal["trigger", "properties"] = "trigger"
    trigger: DatasetTrigger | None = None
    clause: str = ""
    """The new trigger or schedule, as written."""
    adds: bool = False
    """ADD, which unlike ALTER may not replace another trigger or schedule."""
    properties: Mapping[str, str | None] = field(default_factory=dict)
    """None unsets a property."""

    def apply(self, dataset: Dataset) -> Dataset:
        require_kind(dataset, self.kind, self.origin)
        if self.subject == "properties":
            merged = {**dataset.properties, **self.properties}
            return with_properties(dataset, {k: v for k, v in merged.items() if v is not None})
        if not dataset.stored:
            raise DefinitionError(
                f"{dataset.name} is a plain view: nothing refreshes it.", self.origin
            )
        old, new = describe_trigger(dataset.trigger), describe_trigger(self.trigger)
        if self.adds and dataset.trigger and not dataset.trigger_is_default and old != new:
            raise DefinitionError(
                f"{dataset.name} already has a schedule or trigger ({old}), and takes only one.\n"
                "To replace it, write ALTER in place of ADD.",
                self.origin,
            )
        return replace(dataset, trigger=self.trigger)


def kind_in_words(kind: Kind) -> str:
    return kind.replace("_", " ")


def require_kind(dataset: Dataset, kind: Kind, origin: SourceLocation | None) -> None:
    if dataset.kind is not kind:
        actual = kind_in_words(dataset.kind)
        raise DefinitionError(
            f"{dataset.name} is a {actual}, not a {kind_in_words(kind)}.\n"
            f"Write {actual.upper()} in this statement.",
            origin,
        )


def read_alteration_head(cursor: Cursor, session: SqlSession) -> Alteration:
    origin = cursor.origin
    cursor.expect("ALTER")
    kind = KINDS[cursor.expect("MATERIALIZED VIEW", "STREAMING TABLE", "VIEW")]
    return Alteration(session.read_name(cursor, "the dataset's name"), kind, origin)


def read_alteration(cursor: Cursor, session: SqlSession, head: Alteration) -> Alteration:
    refuse_access_rules(cursor)
    start = cursor.position
    match cursor.expect(*_ACTIONS).split():
        case ["DROP", _]:
            cursor.accept("ON UPDATE")
            alteration = head
        case ["SET", _]:
            alteration = replace(head, subject="properties", properties=read_properties(cursor))
        case ["UNSET", _]:
            cursor.accept("IF EXISTS")
            keys = cursor.bracketed(lambda: read_property_key(cursor))
            alteration = replace(head, subject="properties", properties=dict.fromkeys(keys))
        case [verb, _]:
            cursor.position = start + 1
            clause = cursor.text[cursor.peek().start :]
            trigger = read_trigger(cursor, session)
            alteration = replace(head, trigger=trigger, clause=clause, adds=verb == "ADD")
    cursor.finish()
    return alteration


def refuse_access_rules(cursor: Cursor) -> None:
    """After the name in an ALTER statement."""
    if cursor.at("SET ROW FILTER"):
        raise refuse_access_rule("A ROW FILTER", cursor.origin)
    if any(cursor.peek(n).key == "SET" and cursor.peek(n + 1).key == "MASK" for n in (2, 3)):
        raise refuse_access_rule("A column MASK", cursor.origin)
