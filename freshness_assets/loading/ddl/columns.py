"""A dataset's column list: columns, expectations and informational keys."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from freshness_assets.compiler.parser import parse_type
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.data_types import column_type
from freshness_assets.compiler.parsing.tokens import Lexeme
from freshness_assets.compiler.scalars.kinds import is_collated
from freshness_assets.definitions.datasets import Dataset, DeclaredColumn, Expectation, Identity
from freshness_assets.definitions.types import DataType
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import DefinitionError, SourceLocation

_PROPERTIES = (
    *("NOT NULL", "NULL", "COMMENT", "DEFAULT", "GENERATED", "COLLATE", "MASK"),
    *("CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "REFERENCES", "UNIQUE"),
)
_KEY_OPTIONS = (
    *("NOT ENFORCED", "DEFERRABLE", "INITIALLY DEFERRED", "NORELY", "RELY", "MATCH FULL"),
    *("ENABLE NOVALIDATE", "ON UPDATE NO ACTION", "ON DELETE NO ACTION"),
)
_CONSTRAINTS = ("EXPECT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK")
_Item = DeclaredColumn | Expectation | list[str]


def with_column_list(dataset: Dataset, cursor: Cursor, session: SqlSession) -> Dataset:
    groups = cursor.bracketed(lambda: _read_items(cursor, session))
    items = [item for group in groups for item in group]
    columns = tuple(item for item in items if isinstance(item, DeclaredColumn))
    expectations = tuple(item for item in items if isinstance(item, Expectation))
    require_distinct(columns, "column")
    require_distinct(expectations, "expectation")
    keys = tuple(name for item in items if isinstance(item, list) for name in item)
    return replace(dataset, columns=columns, expectations=expectations, key_columns=keys)


def read_type(cursor: Cursor, *stops: str) -> DataType:
    return parse_type(*cursor.until("a type", *stops, angles=True))


def read_collation(cursor: Cursor) -> None:
    if not cursor.accept("UTF8_BINARY"):
        raise cursor.error(
            f"The collation {cursor.peek().text} is not supported: columns are UTF8_BINARY.\n"
            "Remove it, and use COLLATE in the queries that read the text."
        )


def refuse_access_rule(what: str, origin: SourceLocation) -> DefinitionError:
    return DefinitionError(
        f"{what} is not supported, and ignoring it would expose data: anyone who can read the "
        "warehouse reads every row and column.\nFilter or mask the values in the query itself.",
        origin,
    )


def require_distinct(items: Iterable[DeclaredColumn | Expectation], what: str) -> None:
    seen = set()
    for item in items:
        if item.name.lower() in seen:
            message = f'The {what} "{item.name}" is declared twice.\nRename or remove one.'
            raise DefinitionError(message, item.origin)
        seen.add(item.name.lower())


def _read_items(cursor: Cursor, session: SqlSession) -> list[_Item]:
    """Those up to the next comma. None is needed between a column and an expectation."""
    items = [_read_item(cursor, session)]
    if isinstance(items[0], DeclaredColumn) and _at_expectation(cursor):
        items.append(_read_item(cursor, session))
    return items


def _at_expectation(cursor: Cursor) -> bool:
    return bool(cursor.at("CONSTRAINT")) and cursor.peek(2).key == "EXPECT"


def _read_item(cursor: Cursor, session: SqlSession) -> _Item:
    """A key gives the names of its columns."""
    origin = cursor.origin
    if cursor.at("EXPECT (", "CONSTRAINT EXPECT ("):
        raise cursor.error("An expectation needs a name.\nWrite CONSTRAINT name EXPECT (…).")
    if cursor.accept("CONSTRAINT"):
        name = cursor.identifier("the constraint's name")
    elif cursor.at("PRIMARY KEY", "FOREIGN KEY", "UNIQUE (", "CHECK ("):
        name = ""
    else:
        return _read_column(cursor, session)
    kind = cursor.expect(*_CONSTRAINTS)
    if kind == "CHECK":
        raise DefinitionError(
            "A dataset cannot have a CHECK constraint.\n"
            "Write CONSTRAINT name EXPECT (…) ON VIOLATION FAIL UPDATE.",
            origin,
        )
    if kind == "EXPECT":
        condition = session.expression(*cursor.in_parentheses("a condition"))
        expectation = Expectation(name, condition, _read_action(cursor), origin)
        if cursor.at("CONSTRAINT"):
            raise cursor.error("A comma is missing before this CONSTRAINT.")
        return expectation
    parts = cursor.bracketed(
        lambda: (cursor.identifier("a column's name"), cursor.accept("TIMESERIES"))
    )
    _skip_key(cursor, references=kind == "FOREIGN KEY")
    return [column for column, _ in parts]


def _read_action(cursor: Cursor) -> Literal["warn", "drop", "fail"]:
    if not cursor.at("ON", "DROP", "FAIL"):
        return "warn"
    cursor.expect("ON VIOLATION")
    return "drop" if cursor.expect("DROP ROW", "FAIL UPDATE") == "DROP ROW" else "fail"


def _skip_key(cursor: Cursor, references: bool) -> None:
    """Keys are informational on Databricks too: nothing enforces them."""
    if references:
        cursor.expect("REFERENCES")
        cursor.dotted_name("a table's name")
        if cursor.at("("):
            cursor.column_names()
    while cursor.accept(*_KEY_OPTIONS):
        pass


def _read_column(cursor: Cursor, session: SqlSession) -> DeclaredColumn:
    origin = cursor.origin
    column = DeclaredColumn(cursor.identifier("a column or a constraint"), origin)
    if cursor.peek(1).key == "EXPECT":
        raise cursor.error(f'Expected CONSTRAINT, but found "{column.name}".')
    if not cursor.at(",", ")", *_PROPERTIES):
        cursor.accept(":")
        data_type, width = column_type(cursor)
        if is_collated(data_type):
            message = f"A column cannot be {data_type}.\nUse COLLATE in the queries that read it."
            raise DefinitionError(message, origin)
        column = replace(column, type=data_type, width=width)
    while not (cursor.at(",", ")") or _at_expectation(cursor)):
        column = _read_property(cursor, session, column)
    return column


def _read_property(cursor: Cursor, session: SqlSession, column: DeclaredColumn) -> DeclaredColumn:
    origin = cursor.origin
    if cursor.at("REFERENCES"):
        _skip_key(cursor, references=True)
        return column
    match cursor.accept(*_PROPERTIES):
        case "NOT NULL":
            return replace(column, not_null=True)
        case "COMMENT":
            return replace(column, comment=cursor.string())
        case "DEFAULT":
            stops = [stop for stop in _PROPERTIES if stop != "NULL"]
            return replace(
                column, default=session.expression(*cursor.until("a value", ",", *stops))
            )
        case "GENERATED":
            return _read_generated(cursor, session, column)
        case "MASK":
            raise refuse_access_rule("A column MASK", origin)
        case "COLLATE":
            read_collation(cursor)
        case "CONSTRAINT":
            cursor.identifier("the constraint's name")
        case "PRIMARY KEY" | "UNIQUE" | "FOREIGN KEY":
            _skip_key(cursor, references=False)
        case None:
            raise cursor.unexpected('a comma or ")"', _PROPERTIES)
    return column


def _read_generated(cursor: Cursor, session: SqlSession, column: DeclaredColumn) -> DeclaredColumn:
    always = cursor.expect("ALWAYS AS", "BY DEFAULT AS") == "ALWAYS AS"
    if always and cursor.at("("):
        return replace(column, generated=session.expression(*cursor.in_parentheses("a value")))
    cursor.expect("IDENTITY")
    identity = Identity(always)
    if cursor.accept("("):
        while cursor.peek().kind is Lexeme.WORD:
            if cursor.expect("START WITH", "INCREMENT BY") == "START WITH":
                identity = replace(identity, start=cursor.integer())
            else:
                identity = replace(identity, step=cursor.integer())
        if identity.step == 0:
            raise cursor.error("INCREMENT BY cannot be 0.")
        cursor.expect(")")
    return replace(column, identity=identity)
