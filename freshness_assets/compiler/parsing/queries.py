"""The grammar of queries: WITH, set operations, SELECT and its clauses."""

import typing
from dataclasses import replace
from itertools import chain, combinations, product

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import calls, expressions, sources
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.problems import DefinitionError

_MAX_GROUPING_SETS = 4096
_NEVER_ALIASES = frozenset(
    {"FROM", "WHERE", "HAVING", "QUALIFY", "UNION", "INTERSECT", "EXCEPT", "MINUS", "LATERAL"}
    | {"JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "SEMI", "ANTI", "NATURAL", "ON", "USING"}
    | {"FOR", "SELECT", "WITH", "TABLESAMPLE", "PIVOT", "UNPIVOT"}
)
_AFTER_A_QUERY = frozenset(
    {")", "UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "LIMIT", "OFFSET", "SORT"}
)

_Sets = list[tuple[tree.Expression, ...]]


def query(cursor: Cursor) -> tree.Relation:
    at = cursor.at
    if not cursor.take("WITH"):
        return _ordered(cursor, _compound(cursor, ("UNION", "EXCEPT", "MINUS")))
    recursive = cursor.ahead().key not in ("AS", "(") and cursor.take("RECURSIVE")
    ctes = cursor.listed(_cte)
    with cursor.nested():
        return tree.With(at, ctes, query(cursor), recursive)


def sees_query(cursor: Cursor, distance: int = 0) -> bool:
    key, following = cursor.ahead(distance).key, cursor.ahead(distance + 1)
    if key == "(":
        return (
            sees_query(cursor, distance + 1)
            and cursor.after_parentheses(distance).key in _AFTER_A_QUERY
        )
    if key == "VALUES":
        return following.key in ("(", "-", "NULL") or following.kind in ("number", "string")
    if key in ("TABLE", "FROM", "WITH"):
        return following.kind in ("word", "quoted") or (key, following.key) == ("FROM", "(")
    return key == "SELECT"


def sees_enclosed_query(cursor: Cursor, distance: int = 0) -> bool:
    return cursor.ahead(distance).key == "(" and sees_query(cursor, distance + 1)


def sees_alias(cursor: Cursor) -> bool:
    """Whether a name comes next that does not start the next clause."""
    key, following = cursor.token.key, cursor.ahead()
    if not cursor.sees_name() or key in _NEVER_ALIASES or following.key == "BY":
        return False
    if key in ("LIMIT", "OFFSET"):
        return following.kind == "end" or following.key in (",", ")", "FROM")
    if key == "WATERMARK":
        return following.kind == "end" or following.key in (",", ")", *_NEVER_ALIASES)
    return not (key == "WINDOW" and cursor.ahead(2).key == "AS")


def _cte(cursor: Cursor) -> tree.Cte:
    at, name = cursor.at, cursor.name()
    has_columns = cursor.sees("(") and not sees_enclosed_query(cursor)
    columns = cursor.enclosed_list(Cursor.new_name) if has_columns else ()
    depth = cursor.integer() if cursor.take("MAX", "RECURSION", "LEVEL") else tree.Cte.max_depth
    cursor.take("AS")
    return tree.Cte(at, name.lower(), columns, cursor.enclosed(query), depth)


def _compound(cursor: Cursor, words: tuple[str, ...]) -> tree.Relation:
    def operand() -> tree.Relation:
        return _primary(cursor) if "INTERSECT" in words else _compound(cursor, ("INTERSECT",))

    left = operand()
    while word := cursor.take_any(*words):
        kind: typing.Literal["union", "intersect", "except"] = (
            "union" if word == "UNION" else "intersect" if word == "INTERSECT" else "except"
        )
        keep_duplicates = cursor.take_any("ALL", "DISTINCT") == "ALL"
        if cursor.sees("BY", "NAME"):
            cursor.refuse(f"{word} BY NAME", "List the columns in the same order on both sides.")
        at, right = cursor.at, operand()
        shape = kind, keep_duplicates
        if isinstance(left, tree.Compound) and (left.kind, left.keep_duplicates) == shape:
            left = replace(left, branches=(*left.branches, right))
        else:
            left = tree.Compound(at, kind, keep_duplicates, (left, right))
    return left


def _primary(cursor: Cursor) -> tree.Relation:
    at = cursor.at
    if cursor.sees("("):
        return cursor.enclosed(query)
    if cursor.sees("VALUES"):
        return tree.Select(at, (tree.Star(at),), sources.inline_table(cursor))
    if cursor.take("TABLE"):
        return tree.Select(
            at, (tree.Star(at),), tree.TableReference(at, expressions.qualified_name(cursor))
        )
    source = sources.from_clause(cursor) if cursor.take("FROM") else None
    if source and not cursor.sees("SELECT"):
        return tree.Select(at, (tree.Star(at),), source)
    cursor.expect("SELECT")
    distinct = cursor.ahead().key not in (",", "FROM") and cursor.take_any("DISTINCT", "ALL")
    items = cursor.listed(expressions.named)
    if source is None and cursor.take("FROM"):
        source = sources.from_clause(cursor)
    while cursor.sees("LATERAL", "VIEW"):
        source = sources.lateral_view(cursor, source)
    return _clauses(cursor, tree.Select(at, items, source, distinct == "DISTINCT"))


def _clauses(cursor: Cursor, select: tree.Select) -> tree.Select:
    where = expressions.expression(cursor) if cursor.take("WHERE") else None
    group = _group_by(cursor) if cursor.take("GROUP", "BY") else None
    having = expressions.expression(cursor) if cursor.take("HAVING") else None
    windows = _named_windows(cursor)
    qualify = expressions.expression(cursor) if cursor.take("QUALIFY") else None
    windows += _named_windows(cursor)
    return replace(
        select, where=where, group=group, having=having, windows=windows, qualify=qualify
    )


def _named_windows(cursor: Cursor) -> tuple[tuple[str, tree.WindowSpec], ...]:
    def named_window(cursor: Cursor) -> tuple[str, tree.WindowSpec]:
        name = cursor.name().lower()
        cursor.expect("AS")
        return name, calls.window(cursor)

    return cursor.listed(named_window) if cursor.take("WINDOW") else ()


def _ordered(cursor: Cursor, body: tree.Relation) -> tree.Relation:
    found = plain = tree.Ordered(cursor.at, body)
    if cursor.take("ORDER", "BY"):
        found = replace(found, order=cursor.listed(expressions.ordering))
    elif cursor.take("CLUSTER", "BY"):
        keys = cursor.listed(expressions.expression)
        found = replace(found, order=tuple(tree.Ordering(k.at, k, False, True) for k in keys))
    else:
        if cursor.take("DISTRIBUTE", "BY"):
            found = replace(found, layout=cursor.listed(expressions.expression))
        if cursor.take("SORT", "BY"):
            found = replace(found, order=cursor.listed(expressions.ordering))
    if isinstance(body, tree.Select) and (windows := _named_windows(cursor)):
        found = replace(found, input=replace(body, windows=body.windows + windows))
    if cursor.take("LIMIT") and not cursor.take("ALL"):
        found = replace(found, limit=expressions.expression(cursor))
    if cursor.take("OFFSET"):
        found = replace(found, offset=expressions.expression(cursor))
    if cursor.sees("|>"):
        cursor.refuse("The pipe operator |>", "Write the steps as a WITH clause.")
    return body if found is plain else found


def _group_by(cursor: Cursor) -> tree.GroupBy:
    at = cursor.at
    if cursor.ahead().key not in (",", ".") and cursor.take("ALL"):
        return tree.GroupBy(at, everything=True)
    analytic = False
    elements: list[_Sets] = []
    while not elements or cursor.take(","):
        sets = _analytic_sets(cursor)
        analytic |= sets is not None
        elements.append(
            sets or [() if cursor.take("(", ")") else (expressions.expression(cursor),)]
        )
    keys = tuple(chain.from_iterable(chain.from_iterable(elements)))
    if word := cursor.take("WITH") and (
        cursor.take_any("ROLLUP", "CUBE") or cursor.expected("CUBE")
    ):
        elements = [_expanded(cursor, word, [(key,) for key in keys])]
    elif trailing := cursor.sees("GROUPING", "SETS") and _analytic_sets(cursor):
        elements = [trailing]
    elif not analytic:
        return tree.GroupBy(at, keys)
    crossed: _Sets = [()]
    for element in elements:
        _check_size(cursor, len(crossed) * len(element))
        crossed = [left + right for left, right in product(crossed, element)]
    return tree.GroupBy(at, keys, tuple(crossed))


def _analytic_sets(cursor: Cursor) -> _Sets | None:
    if cursor.take("GROUPING", "SETS"):
        members = cursor.enclosed_list(lambda _: _analytic_sets(cursor) or [_grouping_set(cursor)])
        return list(chain.from_iterable(members))
    if cursor.ahead().key == "(" and (word := cursor.take_any("ROLLUP", "CUBE")):
        return _expanded(cursor, word, list(cursor.enclosed_list(_grouping_set)))
    return None


def _grouping_set(cursor: Cursor) -> tuple[tree.Expression, ...]:
    return () if cursor.take("(", ")") else expressions.members(expressions.expression(cursor))


def _expanded(cursor: Cursor, word: str, groups: _Sets) -> _Sets:
    sizes = range(len(groups), -1, -1)
    if word == "ROLLUP":
        return [tuple(chain.from_iterable(groups[:size])) for size in sizes]
    _check_size(cursor, 2 ** len(groups))
    return [tuple(chain(*chosen)) for size in sizes for chosen in combinations(groups, size)]


def _check_size(cursor: Cursor, sets: int) -> None:
    if sets > _MAX_GROUPING_SETS:
        raise DefinitionError(
            f"GROUP BY makes {sets} grouping sets, and the limit is {_MAX_GROUPING_SETS}.\n"
            "List the ones that you need with GROUPING SETS.",
            cursor.at,
        )
