"""Statements that govern or tune Databricks and have no counterpart here. They run, and say so."""

from freshness_assets.commands.context import ScriptContext
from freshness_assets.commands.describe import find_subject
from freshness_assets.commands.dml.grammar import column_named
from freshness_assets.commands.results import Result
from freshness_assets.compiler.parsing.cursor import Cursor

_ACCESS = "access is whatever the warehouse's folder or bucket allows"
_TAGS = "tags are not kept"
_UPKEEP = "datasets are compacted and vacuumed as they refresh, and other tables when you ask"
_CACHE = "there is no cache to manage"
_STATEMENTS = {
    **dict.fromkeys(("GRANT", "REVOKE", "DENY", "SHOW GRANTS", "SHOW GRANT"), _ACCESS),
    **dict.fromkeys(("SET TAG ON", "UNSET TAG ON"), _TAGS),
    **dict.fromkeys(("CACHE SELECT", "UNCACHE TABLE", "CLEAR CACHE"), _CACHE),
    "ANALYZE": "each write records its files' statistics",
}
ALTERATIONS = {
    **dict.fromkeys(("SET OWNER TO", "OWNER TO"), _ACCESS),
    **dict.fromkeys(("SET TAGS", "UNSET TAGS"), _TAGS),
    **{f"{how} PREDICTIVE OPTIMIZATION": _UPKEEP for how in ("ENABLE", "DISABLE", "INHERIT")},
    **dict.fromkeys(("SET DBPROPERTIES", "UNSET DBPROPERTIES"), "a schema is only a folder"),
}
_ALTERED = (
    *("CATALOG", "SCHEMA", "DATABASE", "VOLUME", "TABLE", "VIEW", "FUNCTION"),
    *("MATERIALIZED VIEW", "STREAMING TABLE"),
)


def why_inert(cursor: Cursor) -> str | None:
    """The warning for the statement at the cursor, if it is one of these."""
    ahead = cursor.fork()
    if words := ahead.at(*_STATEMENTS):
        return f"{words} does nothing here: {_STATEMENTS[words]}."
    if ahead.accept("CACHE TABLE", "CACHE LAZY TABLE"):
        ahead.dotted_name()
        return f"CACHE TABLE does nothing here: {_CACHE}." if ahead.done else None
    if not (ahead.accept("ALTER") and (what := ahead.accept(*_ALTERED))):
        return None
    if not (what == "CATALOG" and ahead.at(*ALTERATIONS)):
        ahead.dotted_name()
    if ahead.accept("ALTER COLUMN"):
        ahead.dotted_name()
    words = ahead.at(*ALTERATIONS)
    return words and f"ALTER {what} … {words} does nothing here: {ALTERATIONS[words]}."


def run_analyze(cursor: Cursor, context: ScriptContext) -> Result:
    """What it names must exist all the same."""
    origin, name, columns = cursor.origin, None, []
    cursor.expect("ANALYZE")
    if cursor.expect("TABLES", "TABLE") == "TABLE":
        name = context.session.read_name(cursor, "a table's name")
        if cursor.accept("PARTITION"):
            cursor.in_parentheses("a partition")
    elif cursor.accept("IN", "FROM"):
        cursor.dotted_name("a schema")
    cursor.expect("COMPUTE STATISTICS", "COMPUTE DELTA STATISTICS")
    if not cursor.accept("NOSCAN", "FOR ALL COLUMNS") and cursor.accept("FOR COLUMNS"):
        columns = cursor.listed(cursor.identifier)
    cursor.finish()
    if name:
        schema = find_subject(context, name, origin).schema
        for column in columns:
            column_named(column, schema, name)
    return Result()
