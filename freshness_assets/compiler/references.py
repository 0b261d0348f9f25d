"""What a query names, found from its text alone."""

from collections.abc import Callable, Iterator, Mapping

from freshness_assets.compiler import tree
from freshness_assets.compiler.file_reads import file_read, is_path, is_stream
from freshness_assets.compiler.parser import parse_expression, parse_query, parse_whole
from freshness_assets.compiler.parsing import expressions, queries
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import quote_name, spelled
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, Query
from freshness_assets.problems import SourceLocation

_NAMESPACE = ("CURRENT_CATALOG", "CURRENT_SCHEMA", "CURRENT_DATABASE")

TableResolver = Callable[[tuple[str, ...], SourceLocation], TableName]
"""Given a name's parts in lower case, without `LIVE.`, and where it stands."""
FunctionResolver = Callable[[tuple[str, ...], SourceLocation], TableName | None]
"""Asked about every call; answers None unless the project defines that function."""


def describe_query(
    text: str,
    origin: SourceLocation,
    resolve_table: TableResolver,
    resolve_function: FunctionResolver,
    parameters: Mapping[str, object] | None = None,
) -> Query:
    """Parse a query and resolve its names. Each `:name` becomes a literal from `parameters`."""
    cursor = Cursor(text, origin, parameters)
    return _described(cursor, queries.query, origin, resolve_table, resolve_function)


def describe_expression(
    text: str,
    origin: SourceLocation,
    resolve_table: TableResolver,
    resolve_function: FunctionResolver,
    parameters: Mapping[str, object] | None = None,
) -> Query:
    """Like `describe_query`, for a scalar expression."""
    cursor = Cursor(text, origin, parameters)
    return _described(cursor, expressions.expression, origin, resolve_table, resolve_function)


def calls_in(query: Query, *, is_expression: bool = False) -> list[tree.Call]:
    """Every call that a query's text holds, table functions included."""
    root = (parse_expression if is_expression else parse_query)(query.text, query.origin)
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
    cursor: Cursor,
    read: Callable[[Cursor], tree.Syntax],
    origin: SourceLocation,
    resolve_table: TableResolver,
    resolve_function: FunctionResolver,
) -> Query:
    root = parse_whole(cursor, read)
    _bind_namespace(cursor, resolve_table)
    if cursor.bound:
        cursor = Cursor(_bound_text(cursor), origin)
        root = parse_whole(cursor, read)
    tables: dict[tuple[str, ...], TableName] = {}
    functions: dict[tuple[str, ...], TableName] = {}
    files: dict[FileRead, None] = {}
    streams: set[TableName | FileRead] = set()
    for node, ctes in walk(root):
        if isinstance(node, tree.Call) and (function := resolve_function(node.parts, node.at)):
            functions[node.parts] = function
        if not isinstance(node, tree.TableReference | tree.TableCall):
            continue
        source: TableName | FileRead
        if found := file_read(node):
            source, files[found] = found, None
        elif isinstance(node, tree.TableReference) and not names_cte(node, ctes):
            source = tables[table_key(node)] = _table_name(node, resolve_table)
        else:
            continue
        if is_stream(node):
            streams.add(source)
    return Query(
        cursor.text,
        origin,
        _fingerprint(cursor),
        tables,
        tuple(files),
        frozenset(streams),
        functions,
    )


def names_cte(table: tree.TableReference, ctes: frozenset[str]) -> bool:
    return len(table.parts) == 1 and table.parts[0].lower() in ctes


def _is_delta_path(parts: tuple[str, ...]) -> bool:
    return len(parts) == 2 and parts[0] == "delta" and is_path(parts[1])


def _table_name(table: tree.TableReference, resolve_table: TableResolver) -> TableName:
    parts = table_key(table)
    if _is_delta_path(parts):
        return TableName.of_path(parts[1])
    return resolve_table(parts[1:] if parts[0] == "live" and parts[1:] else parts, table.at)


def _fingerprint(cursor: Cursor) -> str:
    words = []
    for position, token in enumerate(cursor.tokens):
        if token.kind == "end" or token.key == ";":
            break
        if token.kind in ("string", "binary"):
            words.append(token.kind[0] + spelled(token.value))
        else:
            word = token.value if position in cursor.cased else token.value.lower()
            words.append(quote_name(word) if token.kind == "quoted" else word)
    return " ".join(words)


def _bind_namespace(cursor: Cursor, resolve_table: TableResolver) -> None:
    """`current_catalog()` and `current_schema()` depend on the USE statements above the query."""
    tokens = cursor.tokens
    for position, token in enumerate(tokens):
        is_call = token.key in _NAMESPACE and tokens[position + 2].key == ")"
        if is_call and tokens[position + 1].key == "(" and tokens[position - 1].key != ".":
            here = resolve_table((token.key.lower(),), token.at)
            value = here.catalog if token.key == "CURRENT_CATALOG" else here.schema
            cursor.bound[token.start] = tokens[position + 2].end, value


def _bound_text(cursor: Cursor) -> str:
    text = cursor.text
    for start, (end, value) in sorted(cursor.bound.items(), reverse=True):
        text = f"{text[:start]} {spelled(value)} {text[end:]}"
    return text
