"""What a query names, found from its text alone."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

from freshness_assets.compiler import tree
from freshness_assets.compiler.file_reads import file_read, is_path, is_stream
from freshness_assets.compiler.fingerprint import fingerprint
from freshness_assets.compiler.parser import parse_expression, parse_query
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import folded_text, spelled
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, KafkaRead, Query
from freshness_assets.problems import DefinitionError, SourceLocation

_NAMESPACE = ("CURRENT_CATALOG ( )", "CURRENT_SCHEMA ( )", "CURRENT_DATABASE ( )")

TableResolver = Callable[[tuple[str, ...], SourceLocation], TableName]
"""Given a name's parts in lower case, without `LIVE.`, and where it stands."""
FunctionResolver = Callable[[tuple[str, ...], SourceLocation], TableName | None]
"""Asked about every call; answers None unless the project defines that function."""


def describe_query(
    text: str,
    origin: SourceLocation,
    resolve_table: TableResolver,
    resolve_function: FunctionResolver,
) -> Query:
    """Parse a query and resolve its names."""
    text = _with_namespace(text, origin, resolve_table)
    return _described(parse_query(text, origin), text, origin, resolve_table, resolve_function)


def describe_expression(
    text: str,
    origin: SourceLocation,
    resolve_table: TableResolver,
    resolve_function: FunctionResolver,
) -> Query:
    """Like `describe_query`, for a scalar expression."""
    text = _with_namespace(text, origin, resolve_table)
    return _described(parse_expression(text, origin), text, origin, resolve_table, resolve_function)


def describe_syntax(
    root: tree.Syntax,
    text: str,
    digest: str,
    resolve_table: TableResolver,
    resolve_function: FunctionResolver,
) -> Query:
    """For a tree that no parser made. `digest` is its fingerprint."""
    query = _described(root, text, root.at, resolve_table, resolve_function)
    return replace(query, fingerprint=digest, syntax=root)


def syntax_of(query: Query) -> tree.Relation:
    return cast(tree.Relation, query.syntax) or parse_query(query.text, query.origin)


def expression_of(query: Query) -> tree.Expression:
    return cast(tree.Expression, query.syntax) or parse_expression(query.text, query.origin)


def says_stream(query: Query) -> bool:
    """Whether STREAM stands before anything in the query, be it a table or not."""
    nodes = (node for node, _ in walk(syntax_of(query)))
    return any(isinstance(n, tree.TableReference | tree.TableCall) and n.streaming for n in nodes)


def calls_in(query: Query, *, is_expression: bool = False) -> list[tree.Call]:
    """Every call that a query's text holds, table functions included."""
    root = (expression_of if is_expression else syntax_of)(query)
    return [node for node, _ in walk(root) if isinstance(node, tree.Call)]


def table_key(table: tree.TableReference) -> tuple[str, ...]:
    """The key of a reference in `Query.tables`. A path keeps its letter case."""
    parts = tuple(part.lower() for part in table.parts)
    return (parts[0], table.parts[1]) if _is_delta_path(parts) else parts


def walk(root: tree.Syntax) -> Iterator[tuple[tree.Syntax, frozenset[str]]]:
    """Each node in the order of the text, with the names of the CTEs that it can see."""
    pending: list[tuple[tree.Syntax, frozenset[str]]] = [(root, frozenset())]
    while pending:
        node, ctes = pending.pop()
        yield node, ctes
        children: list[tuple[tree.Syntax, frozenset[str]]] = []
        for child in node.children():
            if isinstance(node, tree.With) and isinstance(child, tree.Cte):
                before, ctes = ctes, ctes | {child.name}
                children.append((child, ctes if node.recursive else before))
            else:
                children.append((child, ctes))
        pending += reversed(children)


def _described(
    root: tree.Syntax,
    text: str,
    origin: SourceLocation,
    resolve_table: TableResolver,
    resolve_function: FunctionResolver,
) -> Query:
    tables: dict[tuple[str, ...], TableName] = {}
    functions: dict[tuple[str, ...], TableName] = {}
    files: dict[FileRead, None] = {}
    streams: set[TableName | FileRead] = set()
    for node, ctes in walk(root):
        if isinstance(node, tree.Call) and (function := resolve_function(node.parts, node.at)):
            functions[node.parts] = function
        if not isinstance(node, tree.TableReference | tree.TableCall):
            continue
        if isinstance(node, tree.TableCall) and node.call.name == "table_changes":
            node, ctes = changed_table(node.call), frozenset()
        source: TableName | FileRead
        if found := file_read(node):
            if isinstance(node, tree.TableReference) and node.version:
                raise DefinitionError("Files have no versions: only a Delta table does.", node.at)
            source, files[found] = found, None
        elif isinstance(node, tree.TableReference) and not names_cte(node, ctes):
            source = tables[table_key(node)] = _table_name(node, resolve_table)
        else:
            continue
        if is_stream(node):
            streams.add(source)
    return Query(
        text,
        origin,
        fingerprint(root),
        tables,
        tuple(read for read in files if not isinstance(read, KafkaRead)),
        frozenset(streams),
        functions,
        topics=tuple(read for read in files if isinstance(read, KafkaRead)),
    )


def changed_table(call: tree.Call) -> tree.TableReference:
    """The table that a call of `table_changes` names."""
    name = folded_text(call.arguments[0]) if len(call.arguments) in (2, 3) else None
    if name is None or call.named:
        raise DefinitionError(
            "Write table_changes('name', start) or table_changes('name', start, end), "
            "with versions or timestamps.",
            call.at,
        )
    cursor = Cursor(name, call.at)
    parts = cursor.dotted_name("a table's name")
    cursor.finish()
    return tree.TableReference(call.at, parts)


def names_cte(table: tree.TableReference, ctes: frozenset[str]) -> bool:
    return len(table.parts) == 1 and table.parts[0].lower() in ctes


def _is_delta_path(parts: tuple[str, ...]) -> bool:
    return len(parts) == 2 and parts[0] == "delta" and is_path(parts[1])


def _table_name(table: tree.TableReference, resolve_table: TableResolver) -> TableName:
    parts = table_key(table)
    if _is_delta_path(parts):
        return TableName.of_path(parts[1])
    return resolve_table(parts[1:] if parts[0] == "live" and parts[1:] else parts, table.at)


def _with_namespace(text: str, origin: SourceLocation, resolve_table: TableResolver) -> str:
    """`current_catalog()` and `current_schema()` depend on the USE statements above the query."""
    if "current_" not in text.lower():
        return text
    cursor = Cursor(text, origin)
    for position in reversed(range(cursor.length)):
        call = cursor.fork(position)
        if call.at(*_NAMESPACE) and call.key(-1) != ".":
            here = resolve_table((call.key().lower(),), call.origin)
            value = here.catalog if call.key() == "CURRENT_CATALOG" else here.schema
            text = f"{text[: call.peek().start]} {spelled(value)} {text[call.peek(2).end :]}"
    return text
