"""`spark.sql`: a query becomes a frame, and any other statement goes to the backend."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pyspark.sql import Column
from pyspark.sql.connect.sql_formatter import SQLStringFormatter

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.frame_tree import rewritten, with_children_rewritten
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import is_code, scan
from freshness_assets.compiler.references import names_cte, syntax_of, walk
from freshness_assets.dataframes.expressions import ColumnLowering
from freshness_assets.definitions import types as t
from freshness_assets.loading.ddl.scripts import Statement
from freshness_assets.problems import DefinitionError, SourceLocation

if TYPE_CHECKING:
    from freshness_assets.dataframes.session import FrameSession

QUERY_STARTS = ("SELECT", "WITH", "VALUES", "TABLE", "FROM", "(")
_TEMPORARY_VIEW = (
    *("CREATE TEMP VIEW", "CREATE OR REPLACE TEMP VIEW"),
    *("CREATE TEMPORARY VIEW", "CREATE OR REPLACE TEMPORARY VIEW"),
)


def run_sql(
    session: FrameSession,
    text: str,
    arguments: Mapping[str, Any] | Sequence[Any] | None,
    formats: Mapping[str, Any],
    at: SourceLocation,
) -> tree.Relation:
    if formats:
        formatter = SQLStringFormatter(session)
        text = formatter.format(text, **formats)
        for frame, name in formatter._temp_views:
            session.create_view(name, session.lower(frame._plan))
    if not isinstance(arguments, Mapping):
        text, arguments = _numbered(text, arguments or (), at)
    # A Column has no text, so a string stands for it until the statement is parsed.
    given = {f"column {name}": v for name, v in arguments.items() if isinstance(v, Column)}
    columns = {marker: ColumnLowering(session).value(column) for marker, column in given.items()}
    values = {k: f"column {k}" if isinstance(v, Column) else v for k, v in arguments.items()}
    names = replace(session.names, parameters={**session.names.parameters, **values})
    text = re.sub(r"[;\s]+\Z", "", text)
    cursor = names.open(Statement(text, at, 0, len(text)))

    def lowered(cursor: Cursor) -> tree.Relation:
        syntax = syntax_of(names.query(*cursor.rest("a query")))
        return frame_tree.with_columns(with_session_names(syntax, session), columns)

    if cursor.at(*QUERY_STARTS):
        return lowered(cursor)
    if cursor.accept(*_TEMPORARY_VIEW):
        name = cursor.identifier("the view's name")
        cursor.expect("AS")
        session.create_view(name, lowered(cursor))
    elif verb := cursor.accept("USE", "SET"):
        (session.names.use if verb == "USE" else session.names.set)(cursor)
    elif found := session.backend.execute(session, cursor.text, at, columns):
        return found
    return no_result(at)


def no_result(at: SourceLocation) -> tree.Relation:
    """What a statement such as USE gives. A relation needs a column, though it has no row."""
    nothing = tree.Select(at, (tree.Literal(at, None, t.VOID),))
    return frame_tree.Chain(at, nothing, (frame_tree.LimitStep(at, 0),))


def with_session_names(root: Any, session: FrameSession) -> Any:
    """Temporary views and registered functions are written out where SQL names them."""
    own = {
        id(node)
        for node, ctes in walk(root)
        if isinstance(node, tree.TableReference) and names_cte(node, ctes)
    }

    def change(node: tree.Syntax) -> tree.Syntax | None:
        if isinstance(node, tree.TableReference) and id(node) not in own:
            view = session.view(node.parts)
            return view and tree.Renamed(node.at, view, node.parts[-1])
        if isinstance(node, tree.Call) and node.name in session.functions:
            return session.registered(with_children_rewritten(node, change))
        return None

    return rewritten(root, change)


def _numbered(text: str, given: Sequence[Any], at: SourceLocation) -> tuple[str, dict[str, Any]]:
    """Each `?` becomes a named parameter."""
    markers = [token for token in scan(text) if is_code(token) and token.text == "?"]
    markers = [token for token in markers if not text.startswith("?::", token.start)]
    if len(markers) > len(given):
        raise DefinitionError(f"The SQL has {len(markers)} markers for {len(given)} values.", at)
    for number, token in reversed(list(enumerate(markers))):
        text = f"{text[: token.start]} :_{number} {text[token.end :]}"
    return text, {f"_{number}": value for number, value in enumerate(given)}
