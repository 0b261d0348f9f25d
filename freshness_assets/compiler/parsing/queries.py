"""Lowers queries: WITH, set operations, SELECT and its clauses."""

import typing
from dataclasses import replace
from itertools import chain, combinations, product

from sqlglot import exp

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import calls, expressions, pipes, sources
from freshness_assets.compiler.parsing.adapter import Adapter
from freshness_assets.compiler.parsing.keywords import CLAUSE_ORDER, SET_OPERATORS
from freshness_assets.problems import DefinitionError, SourceLocation

_MAX_GROUPING_SETS = 4096
AROUND = ("with_", "order", "sort", "distribute", "limit", "offset")
_CLAUSES = ("from_", "joins", "distinct", "where", "group", "having", "windows", "qualify")

_Sets = list[tuple[tree.Expression, ...]]


def query(adapter: Adapter, node: exp.Expr) -> tree.Relation:
    match node:
        case exp.Select():
            body: tree.Relation = _select(adapter, node)
        case exp.SetOperation():
            body = _compound(adapter, node)
        case exp.Subquery():
            body = query(adapter, adapter.parts(node, "this", *AROUND)[0])
        case _:
            raise adapter.misplaced(adapter.first(node.args.get("alias") or node))
    return with_ctes(adapter, node, ordered(adapter, node, body))


def with_ctes(adapter: Adapter, node: exp.Expr, body: tree.Relation) -> tree.Relation:
    """sqlglot makes one list of `WITH a AS (…) (WITH b AS (…) …)`, which has two scopes."""
    clause, ctes = node.args.get("with_"), list[tree.Cte]()
    nodes, recursive = adapter.parts(clause, "expressions", "recursive") if clause else ([], False)
    for cte in reversed(nodes):
        definition, alias = adapter.parts(cte, "this", "alias")
        limit = adapter.find(definition, ("MAX RECURSION LEVEL",))
        depth = adapter.cursor.fork(limit.end).integer() if limit else tree.Cte.max_depth
        name, columns = sources.alias_of(adapter, alias)
        found = tree.Cte(
            adapter.at(alias), name.lower(), columns, query(adapter, definition), depth
        )
        ctes.insert(0, found)
        if limit and not recursive:
            raise DefinitionError("MAX RECURSION LEVEL needs WITH RECURSIVE.", adapter.at(limit))
        if start := adapter.find(alias, ("WITH", "WITH RECURSIVE")):
            body, ctes = tree.With(adapter.at(start), tuple(ctes), body, start.phrase != "WITH"), []
    return body


def _compound(adapter: Adapter, node: exp.Expr) -> tree.Relation:
    steps = []
    while isinstance(node, exp.SetOperation):
        steps.append(node)
        node = adapter.parts(node, "this", "expression", "distinct", *AROUND)[0]
    left = query(adapter, node)
    for step in reversed(steps):
        operator = adapter.keyword(step.expression, *SET_OPERATORS, "|>")
        if operator.phrase == "|>":
            left = pipes.piped(adapter, left, step.expression)
            continue
        at = adapter.cursor.origin_of(operator.end)
        kind = typing.cast("typing.Literal['union', 'intersect', 'except']", step.key)
        keep_duplicates, right = not step.args["distinct"], query(adapter, step.expression)
        if isinstance(left, tree.Compound) and (left.kind, left.keep_duplicates) == (
            kind,
            keep_duplicates,
        ):
            left = replace(left, branches=(*left.branches, right))
        else:
            left = tree.Compound(at, kind, keep_duplicates, (left, right))
    return left


def _select(adapter: Adapter, node: exp.Select) -> tree.Select:
    def condition(clause: exp.Expr | None) -> tree.Expression | None:
        return expressions.expression(adapter, clause.this) if clause else None

    parts = adapter.parts(node, "expressions", *_CLAUSES, *AROUND)
    items, table, joins, distinct, where, group, having, windows, qualify = parts[:9]
    if isinstance(items[0], exp.Star):
        at = adapter.at(adapter.find(table, ("TABLE", "VALUES")) or adapter.keyword(table, "FROM"))
        outputs: tuple[tree.Expression, ...] = (tree.Star(at),)
    else:
        at = adapter.at(adapter.keyword(items[0], "SELECT"))
        outputs = tuple([expressions.named(adapter, item) for item in items])
    return tree.Select(
        at,
        outputs,
        sources.joined(adapter, table and sources.source(adapter, table.this), joins),
        bool(distinct),
        condition(where),
        group and _group_by(adapter, group),
        condition(having),
        named_windows(adapter, windows),
        condition(qualify),
    )


def named_windows(
    adapter: Adapter, nodes: list[exp.Window] | None
) -> tuple[tuple[str, tree.WindowSpec], ...]:
    return tuple(
        (adapter.name(node.this).lower(), calls.window(adapter, node, adapter.at(node)))
        for node in nodes or ()
    )


def ordered(adapter: Adapter, node: exp.Expr, body: tree.Relation) -> tree.Relation:
    def amount(clause: exp.Expr | None) -> tree.Expression | None:
        if clause is None:
            return None
        (value,) = adapter.parts(clause, "expression")
        found = expressions.expression(adapter, value)
        return None if isinstance(clause, exp.Limit) and adapter.word(value) == "ALL" else found

    order, sort, layout, limit, offset = map(node.args.get, AROUND[1:])
    if not (first := order or layout or sort or limit or offset):
        return body
    if order and (other := sort or layout):
        raise DefinitionError(
            "ORDER BY and CLUSTER BY cannot go with SORT BY or DISTRIBUTE BY.\nKeep one of them.",
            adapter.at(other),
        )
    found = tree.Ordered(
        adapter.at(adapter.find(first, CLAUSE_ORDER) or first),
        body,
        expressions.orderings(adapter, order or sort),
        tuple(key.value for key in expressions.orderings(adapter, layout)),
        amount(limit),
        amount(offset),
    )
    return found if found.order or found.layout or found.limit or found.offset else body


def _group_by(adapter: Adapter, node: exp.Group) -> tree.GroupBy:
    at = adapter.at(adapter.keyword(node, "GROUP BY"))
    nodes, rollup, cube = adapter.parts(node, "expressions", "rollup", "cube")
    elements = [_grouping_sets(adapter, element, at, inside=False) for element in nodes]
    is_trailing = (
        grouping(adapter, nodes[-1]) == "sets" and nodes[1:] and not adapter.find(nodes[-1], (",",))
    )
    trailing = elements.pop() if is_trailing else None
    keys = tuple(chain.from_iterable(chain.from_iterable(elements)))
    if rollup and cube:
        raise DefinitionError("GROUP BY takes only one of WITH ROLLUP and WITH CUBE.", at)
    if trailing or rollup or cube:
        elements = [trailing or _expanded(at, "cube" if cube else "rollup", [(k,) for k in keys])]
    elif len(nodes) == 1 and adapter.word(nodes[0]) == "ALL":
        return tree.GroupBy(at, everything=True)
    elif not any(grouping(adapter, element) for element in nodes):
        return tree.GroupBy(at, keys)
    crossed: _Sets = [()]
    for element in elements:
        _check_size(at, len(crossed) * len(element))
        crossed = [left + right for left, right in product(crossed, element)]
    return tree.GroupBy(at, keys, tuple(crossed))


def grouping(adapter: Adapter, node: exp.Expr) -> str:
    """Which of rollup, cube and sets the node is. As calls, they take any expression in sqlglot."""
    word = adapter.word(node.this) if isinstance(node, exp.Anonymous) else ""
    is_sets = word == "SETS" and adapter.cursor.key(adapter.first(node) - 1) == "GROUPING"
    return word.lower() if is_sets or word in ("ROLLUP", "CUBE") else ""


def _grouping_sets(
    adapter: Adapter, node: exp.Expr, at: SourceLocation, inside: bool = True
) -> _Sets:
    """`(a, b)` is two keys `inside` ROLLUP and its like, and one struct elsewhere."""
    if (word := grouping(adapter, node)) and node.expressions:
        adapter.leaf(node.this)
        sets = [s for member in node.expressions for s in _grouping_sets(adapter, member, at)]
        if word != "sets" and not all(sets):
            raise DefinitionError(f"{word.upper()} cannot hold ().\nUse GROUPING SETS.", at)
        if word != "sets" and not all(sets):
            raise DefinitionError(f"{word.upper()} takes no empty set.\nUse GROUPING SETS.", at)
        return sets if word == "sets" else _expanded(at, word, sets)
    key = expressions.expression(adapter, node)
    return [expressions.members(key) if inside or not expressions.members(key) else (key,)]


def _expanded(at: SourceLocation, word: str, groups: _Sets) -> _Sets:
    sizes = range(len(groups), -1, -1)
    if word == "rollup":
        return [tuple(chain.from_iterable(groups[:size])) for size in sizes]
    _check_size(at, 2 ** len(groups))
    return [tuple(chain(*chosen)) for size in sizes for chosen in combinations(groups, size)]


def _check_size(at: SourceLocation, sets: int) -> None:
    if sets > _MAX_GROUPING_SETS:
        raise DefinitionError(
            f"GROUP BY makes {sets} grouping sets, and the limit is {_MAX_GROUPING_SETS}.\n"
            "List the ones that you need with GROUPING SETS.",
            at,
        )
