"""Flows into streaming tables: INSERT, AUTO CDC and APPLY CHANGES."""

from dataclasses import dataclass, replace
from typing import Any

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import Lexeme
from freshness_assets.definitions.datasets import AutoCdc, ColumnChoice, Flow
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import DefinitionError, SourceLocation

_CDC_CLAUSES = {
    "KEYS": "keys",
    "IGNORE NULL UPDATES": "ignore_null_updates",
    "APPLY AS DELETE WHEN": "delete_when",
    "APPLY AS TRUNCATE WHEN": "truncate_when",
    "SEQUENCE BY": "sequence_by",
    "COLUMNS": "columns",
    "STORED AS": "scd_type",
    "TRACK HISTORY ON": "track_history",
}
_AFTER_AN_EXPRESSION = (
    *("KEYS (", "IGNORE NULL", "APPLY AS", "SEQUENCE BY", "SYSTEM SEQUENCE BY", "COLUMNS"),
    *("STORED AS", "TRACK HISTORY"),
)


@dataclass(frozen=True)
class FlowHead:
    """Enough of a flow to say which table fails if the rest is wrong."""

    name: str
    target: TableName
    origin: SourceLocation
    once: bool = False
    changes: bool = False


def read_flow_head(cursor: Cursor, session: SqlSession) -> FlowHead:
    """`CREATE FLOW name AS … INTO table`, or a bare `APPLY CHANGES INTO table`."""
    origin, name = cursor.origin, ""
    if cursor.accept("CREATE"):
        cursor.accept("OR REPLACE", "OR REFRESH")
        cursor.expect("FLOW")
        name = cursor.dotted_name("the flow's name")[-1].lower()
        if cursor.accept("COMMENT"):
            cursor.string()
        cursor.expect("AS")
    verb = cursor.expect("INSERT", "AUTO CDC", "APPLY CHANGES")
    once = cursor.accept("ONCE")
    cursor.expect("INTO")
    if cursor.peek(1).key not in ("BY", ".", "FROM", "SELECT"):
        once = cursor.accept("ONCE") or once
    target = session.read_name(cursor, "the streaming table's name")
    return FlowHead(name, target, origin, bool(once), verb != "INSERT")


def read_inline_flow(cursor: Cursor, session: SqlSession, target: TableName) -> Flow:
    """What follows FLOW in a streaming table's own definition."""
    origin = cursor.origin
    _refuse_replace(cursor)
    verb = cursor.expect("INSERT", "AUTO CDC")
    once = bool(cursor.accept("ONCE"))
    return read_flow(cursor, session, FlowHead("", target, origin, once, verb != "INSERT"))


def read_flow(cursor: Cursor, session: SqlSession, head: FlowHead) -> Flow:
    if head.changes:
        source = _read_source(cursor, session)
        return Flow(head.name, source, head.origin, head.once, _read_cdc(cursor, session, head))
    cursor.accept("BY NAME")
    _refuse_replace(cursor)
    return Flow(head.name, session.query(*cursor.rest("a query")), head.origin, head.once)


def _refuse_replace(cursor: Cursor) -> None:
    if form := cursor.at("REPLACE WHERE", "REPLACE USING"):
        raise cursor.error(
            f"A {form} flow is not supported.\n"
            "Use a materialized view to recompute rows, or AUTO CDC to replace them by key."
        )


def _read_source(cursor: Cursor, session: SqlSession) -> Query:
    cursor.expect("FROM")
    if cursor.at("SNAPSHOT") and cursor.peek(1).key not in ("KEYS", "."):
        raise cursor.error(
            "AUTO CDC FROM SNAPSHOT is not supported.\nRead a feed of changes with STREAM(…)."
        )
    text, origin = cursor.until("the source of the changes", "KEYS (", "SEQUENCE BY")
    return session.query(f"SELECT * FROM {text}", origin)


def _read_cdc(cursor: Cursor, session: SqlSession, head: FlowHead) -> AutoCdc:
    found: dict[str, Any] = {}
    while not cursor.done:
        if form := cursor.at("SYSTEM SEQUENCE BY", "COLUMNS TO UPDATE", "IGNORE NULL UPDATES ON"):
            raise cursor.error(f"{form} is not supported in AUTO CDC.")
        clause = cursor.expect(*_CDC_CLAUSES)
        if _CDC_CLAUSES[clause] in found:
            raise cursor.error(f"{clause} is given twice.\nKeep one.")
        found[_CDC_CLAUSES[clause]] = _read_cdc_clause(clause, cursor, session)
    for clause, purpose in (("KEYS", "identify a row"), ("SEQUENCE BY", "order its changes")):
        if _CDC_CLAUSES[clause] not in found:
            message = f"AUTO CDC needs {clause}.\nAdd it, with the columns that {purpose}."
            raise DefinitionError(message, head.origin)
    cdc = AutoCdc(**found)
    if cdc.scd_type == 2 and cdc.truncate_when:
        raise DefinitionError("APPLY AS TRUNCATE works with SCD TYPE 1 only.", head.origin)
    if cdc.scd_type == 1 and "track_history" in found:
        raise DefinitionError("TRACK HISTORY needs STORED AS SCD TYPE 2.", head.origin)
    return cdc


def _read_cdc_clause(clause: str, cursor: Cursor, session: SqlSession) -> object:
    match clause:
        case "KEYS":
            return cursor.column_names()
        case "IGNORE NULL UPDATES":
            return True
        case "COLUMNS" | "TRACK HISTORY ON":
            return _read_choice(cursor)
        case "STORED AS":
            return int(cursor.expect("SCD TYPE 1", "SCD TYPE 2")[-1])
        case "SEQUENCE BY":
            return _read_sequence(cursor, session)
    return session.expression(*cursor.until("a condition", *_AFTER_AN_EXPRESSION))


def _read_sequence(cursor: Cursor, session: SqlSession) -> Query:
    """Several columns order changes as a struct of them does."""
    terms = cursor.listed(lambda: cursor.until("a column", ",", *_AFTER_AN_EXPRESSION))
    text = ", ".join(text for text, _ in terms)
    return session.expression(text if len(terms) == 1 else f"struct({text})", terms[0][1])


def _read_choice(cursor: Cursor) -> ColumnChoice:
    choice = ColumnChoice(excluded=bool(cursor.accept("*")))
    if choice.excluded and not cursor.accept("EXCEPT"):
        return choice
    if cursor.peek().kind is Lexeme.SYMBOL:
        return replace(choice, names=cursor.column_names())
    return replace(choice, names=tuple(cursor.listed(lambda: cursor.identifier("a column"))))
