"""SHOW TABLES and its kin."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from freshness_assets.commands.context import TEMPORARY, ScriptContext
from freshness_assets.commands.create_statement import create_statement
from freshness_assets.commands.describe import find_subject
from freshness_assets.commands.metastore import all_schemas, all_tables, volumes_in
from freshness_assets.commands.results import Result, tabulate
from freshness_assets.commands.undrop import show_dropped
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import Lexeme
from freshness_assets.definitions.names import TableName

_LISTS = (
    *("TABLES", "VIEWS", "SCHEMAS", "DATABASES", "CATALOGS", "VOLUMES"),
    *("FUNCTIONS", "USER FUNCTIONS"),
)
_OF_A_TABLE = ("COLUMNS", "TBLPROPERTIES", "CREATE TABLE", "CREATE MATERIALIZED VIEW")


def run_show(cursor: Cursor, context: ScriptContext) -> Result:
    cursor.expect("SHOW")
    if cursor.accept("TABLES DROPPED"):
        return show_dropped(cursor, context)
    what = cursor.expect(*_LISTS, *_OF_A_TABLE)
    if what in _OF_A_TABLE:
        return _show_table(what, cursor, context)
    scoped = cursor.accept("IN", "FROM")
    session = context.session
    if what in ("CATALOGS", "SCHEMAS", "DATABASES"):
        catalog = cursor.identifier("a catalog").lower() if scoped else session.catalog
        return _show_namespaces(what, catalog, _read_pattern(cursor), context)
    place = session.complete(
        (*(cursor.dotted_name("a schema") if scoped else ()), "_"), cursor.origin
    )
    if place.parts[:2] not in _schemas(context):
        raise cursor.error(
            f"The schema {place.catalog}.{place.schema} does not exist.\n"
            f"SHOW SCHEMAS IN {place.catalog} lists those that do."
        )
    return _show_members(what, place, _read_pattern(cursor), context)


def _read_pattern(cursor: Cursor) -> Callable[[str], bool]:
    """Spark's patterns: `*` for any text, and `|` between alternatives."""
    given = cursor.accept("LIKE") or cursor.peek().kind is Lexeme.STRING
    pattern = cursor.string("a pattern in quotes") if given else "*"
    cursor.finish(("LIKE",))
    choices = [re.sub(r"\.?\*|%", "*", choice.strip()) for choice in pattern.lower().split("|")]
    return lambda name: any(fnmatchcase(name, choice) for choice in choices)


def _schemas(context: ScriptContext) -> set[tuple[str, str]]:
    return all_schemas(context.graph) | {(context.session.catalog, context.session.schema)}


def _show_namespaces(
    what: str, catalog: str, matches: Callable[[str], bool], context: ScriptContext
) -> Result:
    if what == "CATALOGS":
        column, names = "catalog", {owner for owner, _ in _schemas(context)}
    else:
        column, names = "databaseName", {s for owner, s in _schemas(context) if owner == catalog}
    return tabulate(f"{column} STRING", [(name,) for name in sorted(names) if matches(name)])


def _show_members(
    what: str, place: TableName, matches: Callable[[str], bool], context: ScriptContext
) -> Result:
    def here(names: Iterable[TableName]) -> list[TableName]:
        places = (place.parts[:2], TEMPORARY)
        return sorted(name for name in names if name.parts[:2] in places and matches(name.table))

    def listed(name: TableName) -> tuple[str, str, bool]:
        temporary = name.parts[:2] == TEMPORARY
        return "" if temporary else name.schema, name.table, temporary

    graph = context.graph
    if what == "TABLES":
        columns = "database STRING, tableName STRING, isTemporary BOOLEAN"
        return tabulate(columns, map(listed, here(all_tables(graph))))
    if what == "VIEWS":
        columns = "namespace STRING, viewName STRING, isTemporary BOOLEAN, isMaterialized BOOLEAN"
        views = here(name for name, found in graph.datasets.items() if found.query or found.python)
        return tabulate(columns, [(*listed(name), graph.datasets[name].stored) for name in views])
    if what == "VOLUMES":
        volumes = filter(matches, volumes_in(graph, place.catalog, place.schema))
        return tabulate("database STRING, volume_name STRING", [(place.schema, v) for v in volumes])
    names = [str(name) for name in here(graph.functions)]
    if what == "FUNCTIONS":
        from freshness_assets.compiler.inventory import built_ins

        names += sorted({n for family in built_ins().values() for n in family if matches(n)})
    return tabulate("function STRING", [(name,) for name in names])


def _show_table(what: str, cursor: Cursor, context: ScriptContext) -> Result:
    origin = cursor.origin
    if what == "COLUMNS":
        cursor.expect("IN", "FROM")
    name = context.session.read_name(cursor, "a table's name")
    key = cursor.bracketed(cursor.string) if what == "TBLPROPERTIES" and cursor.at("(") else None
    cursor.finish()
    subject = find_subject(context, name, origin)
    if what == "COLUMNS":
        return tabulate("col_name STRING", [(column.name,) for column in subject.schema])
    if what == "TBLPROPERTIES":
        pairs = sorted(pair for pair in subject.properties.items() if not key or pair[0] in key)
        return tabulate("key STRING, value STRING", pairs)
    if subject.dataset:
        return tabulate("createtab_stmt STRING", [(subject.dataset.statement,)])
    statement = create_statement(name, subject.schema, subject.table)
    return tabulate("createtab_stmt STRING", [(statement,)])
