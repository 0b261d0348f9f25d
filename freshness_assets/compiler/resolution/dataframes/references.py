"""Points the names in a step's expressions at columns, where SQL's rules would not find them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import TypeVar

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.frame_tree import FrameName, rewritten, with_children_rewritten
from freshness_assets.compiler.functions import subscripts
from freshness_assets.compiler.references import walk
from freshness_assets.compiler.resolution.dataframes.state import PlannedFrame
from freshness_assets.compiler.resolution.scopes import Resolved, Scope
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

T = TypeVar("T")


def settled(syntax: T, frame: PlannedFrame, *, looks_back: bool = False) -> T:
    """With `looks_back`, a name may also mean a column that an earlier step left out."""
    scope = frame.scope

    def change(node: tree.Syntax) -> tree.Syntax | None:
        match node:
            case tree.Relation():
                return with_outer_names(node, frame)
            case FrameName() if node.frame in frame.marks:
                return _of_frame(node, frame)
            case tree.Name(parts=(word,)) if word.lower().startswith("current_") and scope.find(
                node
            ):
                return resolved(node, scope)  # It would be named as the function is.
            case tree.Name() if looks_back and not scope.find(node):
                earlier = (resolved(node, Scope(group)) for group in frame.dropped)
                return next(filter(None, earlier), node)
            case tree.Member(value=tree.Name() as name) if _is_map(name, scope):
                key = tree.Literal(node.at, node.name, t.STRING)
                return tree.Subscript(node.at, rewritten(name, change), key)
            case tree.Call(parts=("monotonically_increasing_id",)):
                return replace(node, over=tree.WindowSpec(node.at, order=frame.orderings(node.at)))
            case tree.Call() if node.name != "count" and any(map(_is_every_column, node.arguments)):
                bare = with_children_rewritten(replace(node, arguments=()), change)
                return replace(bare, arguments=tuple(select_list(node.arguments, frame)))
        return None

    return rewritten(syntax, change)


def select_list(items: Iterable[tree.Expression], frame: PlannedFrame) -> list[tree.Expression]:
    """The settled items, with `*` and `colRegex` written out."""
    found: list[tree.Expression] = []
    for item in items:
        if isinstance(item, frame_tree.FrameStar) and item.frame in frame.marks:
            seen = frame.as_seen_in(item.frame).visible
            found += [Resolved(item.at, entry.name, entry.value) for entry in seen]
        elif _is_every_column(item):
            found += [entry.syntax(item.at) for entry in frame.visible]
        elif isinstance(item, frame_tree.MatchingColumns):
            pattern = re.compile(item.pattern, re.IGNORECASE)
            found += [e.syntax(item.at) for e in frame.visible if pattern.fullmatch(e.name)]
        else:
            found.append(settled(item, frame))
    return found


def with_outer_names(inner: T, frame: PlannedFrame) -> T:
    """In a subquery, `df["a"]` of a frame that is not part of it reads the enclosing row."""
    assert isinstance(inner, tree.Syntax)
    own = {node.frame for node, _ in walk(inner) if isinstance(node, frame_tree.Mark)}
    outer = frame.marks - own

    def change(node: tree.Syntax) -> tree.Syntax | None:
        is_outer = isinstance(node, FrameName) and node.frame in outer
        return _of_frame(node, frame) if is_outer and isinstance(node, FrameName) else None

    return rewritten(inner, change) if outer else inner


def resolved(name: tree.Name, scope: Scope) -> tree.Expression | None:
    found = scope.find(name)
    if found is None:
        return None
    entry, fields = found
    return Resolved(name.at, name.parts[-1], reduce(subscripts.member, fields, entry.value))


def _of_frame(name: FrameName, frame: PlannedFrame) -> tree.Expression:
    written = ".".join(name.parts)
    scope = frame.as_seen_in(name.frame, [part.lower() for part in name.parts])
    try:
        found = scope.find(name)
    except DefinitionError:
        raise DefinitionError(
            f'"{written}" of that DataFrame could be a column of either side of a join.\n'
            f'Give each side an alias, and write col("alias.{written}").',
            name.at,
        ) from None
    if found is None:
        raise DefinitionError(
            f'That DataFrame has no column "{written}", or it is gone by this step.\n'
            f'For the column that has the name now, write col("{written}").',
            name.at,
        )
    return resolved(name, scope) or name


def _is_every_column(node: tree.Expression) -> bool:
    return isinstance(node, tree.Star) and not node.qualifier and not node.excluded


def _is_map(name: tree.Name, scope: Scope) -> bool:
    if len(name.parts) > 1:
        return False
    same = (entry for entry in scope.visible if entry.name.lower() == name.parts[0].lower())
    return {isinstance(entry.value.type, t.MapType) for entry in same} == {True}
