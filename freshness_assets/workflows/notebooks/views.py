"""The temporary views of a task: those of frames and those of SQL share one set of names.

A frame holds the views and the tables that it named when it was made. SQL's views hold names.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from freshness_assets.commands.context import TEMPORARY
from freshness_assets.compiler import tree
from freshness_assets.compiler.frame_tree import rewritten
from freshness_assets.compiler.references import names_cte, syntax_of, walk
from freshness_assets.dataframes.sql_text import with_session_names
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import SourceLocation

if TYPE_CHECKING:
    from freshness_assets.workflows.notebooks.frame_session import TaskFrames


def of_sql(session: TaskFrames, parts: tuple[str, ...]) -> tree.Relation | None:
    """The query of the view that SQL has made under this name, if there is one."""
    view = session.names.views.get(TableName(*TEMPORARY, ".".join(parts).lower()))
    if view is None:
        return None
    query = view.query
    syntax = with_full_names(syntax_of(query), lambda written, _: query.tables[written])
    columns = tuple(column.name for column in view.columns)
    return tree.Renamed(view.origin, with_session_names(syntax, session), parts[-1], columns)


@contextmanager
def shared(
    session: TaskFrames, text: str, at: SourceLocation, columns: Mapping[str, tree.Expression]
) -> Iterator[None]:
    """Let statements read the frames' views. One that they replace or drop is a frame's no more."""
    in_sql = session.names.views.values()
    read = (name.table for view in in_sql for q in view.queries for name in q.tables.values())
    described = session.described_views(" ".join([text, *read]), at)
    with session.project_spark.task_sql.holding(described, columns):
        held = {n: v for n, v in session.names.views.items() if n.table in described}
        try:
            yield
        finally:
            for name, view in held.items():
                if session.names.views.get(name) is not view:
                    del session.views[name.table]


def with_full_names(
    root: tree.Relation, resolve: Callable[[tuple[str, ...], SourceLocation], TableName]
) -> tree.Relation:
    """So that a later USE does not change which tables it reads. Temporary views stay as named."""
    own = {
        id(node)
        for node, ctes in walk(root)
        if isinstance(node, tree.TableReference) and names_cte(node, ctes)
    }

    def change(node: tree.Syntax) -> tree.Syntax | None:
        if not isinstance(node, tree.TableReference) or id(node) in own or not _is_short(node):
            return None
        name = resolve(tuple(map(str.lower, node.parts)), node.at)
        return node if name.parts[:2] == TEMPORARY else replace(node, parts=name.parts)

    return rewritten(root, change)


def _is_short(table: tree.TableReference) -> bool:
    """Whether it leaves out its catalog. A path, as in csv.`/a/b`, has none."""
    return len(table.parts) < 3 and not any("/" in part or "." in part for part in table.parts)
