"""Lowers the steps of `query |> OPERATOR …`.

sqlglot's own reading of them lacks SET and DROP, and moves a WHERE before a LIMIT. So it is given
each step as a SELECT, and the whole as a UNION.
"""

from sqlglot import exp

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import expressions, queries, sources
from freshness_assets.compiler.parsing.adapter import Adapter
from freshness_assets.compiler.parsing.keywords import PIPE_LISTS
from freshness_assets.problems import DefinitionError, SourceLocation


def piped(adapter: Adapter, rows: tree.Relation, node: exp.Subquery) -> tree.Select:
    """The query `rows`, followed by the step `node`."""
    # `SELECT * FROM t` is `t` itself, whose columns can still be named as `t.a`.
    if isinstance(rows, tree.Select) and rows.source and rows == _everything(rows.source):
        rows = rows.source
    step = node.this
    if "from_" in step.args:
        return _everything(_relational_step(adapter, rows, step))
    mark = adapter.keyword(step, *PIPE_LISTS)
    at, operator = adapter.at(mark), mark.phrase.split()[0]
    nodes, distinct, windows = adapter.parts(step, "expressions", "distinct", "windows")
    if windows and operator != "SELECT":
        raise DefinitionError(f"|> {operator} takes no WINDOW clause.\nWrite OVER (…).", at)
    items: tuple[tree.Expression, ...]
    group = None
    if operator == "SET":
        items = tuple(_assignment(adapter, *nodes[n : n + 2]) for n in range(0, len(nodes), 2))
    elif operator == "DROP":
        items = tuple(tree.Name(adapter.at(name), (adapter.name(name),)) for name in nodes)
    elif operator == "AGGREGATE":
        starts = (n for n, key in enumerate(nodes) if adapter.find(key, ("GROUP BY",)))
        start = 0 if mark.phrase != operator else next(starts, len(nodes))
        items = tuple(expressions.named(adapter, item) for item in nodes[:start])
        group = _keys(adapter, nodes[start:], at)
    else:
        items = tuple(expressions.named(adapter, item) for item in nodes)
    named = queries.named_windows(adapter, windows)
    select = tree.Select(at, items, None, bool(distinct), group=group, windows=named)
    return _everything(tree.PipeStep(at, rows, operator, select))


def _everything(source: tree.Relation) -> tree.Select:
    return tree.Select(source.at, (tree.Star(source.at),), source)


def _relational_step(adapter: Adapter, rows: tree.Relation, step: exp.Select) -> tree.Relation:
    """A step that could follow a table in a FROM clause, where a leaf stands in for `rows`."""
    table, joins = step.args["from_"].this, step.args.get("joins") or []
    position = adapter.first(table)
    adapter.feed.leaves[position] = sources.PipeInput(rows)
    pivots = [*(table.args.get("pivots") or ()), *(j for j in joins if j.args.get("pivots"))]
    found = sources.joined(adapter, sources.source(adapter, table), joins) or rows
    ordered = queries.ordered(adapter, step, _everything(rows))
    adapter.parts(step, "expressions", "from_", "joins", *queries.AROUND)
    is_ordered = isinstance(ordered, tree.Ordered) or step.args.get("limit")
    if len(joins) + len(pivots) + bool(table.args.get("alias")) + bool(is_ordered) != 1:
        raise DefinitionError(
            "One operator follows each |>.\nPut another |> between the two.",
            adapter.cursor.origin_of(position),
        )
    if not isinstance(ordered, tree.Ordered):
        return found
    if (ordered.order or ordered.layout) and (ordered.limit or ordered.offset):
        raise DefinitionError(
            "LIMIT and OFFSET are a step of their own.\nWrite |> LIMIT.", ordered.at
        )
    return tree.PipeOrder(
        ordered.at, rows, ordered.order, ordered.layout, ordered.limit, ordered.offset
    )


def _assignment(adapter: Adapter, column: exp.Expr, value: exp.Expr | None = None) -> tree.Aliased:
    name = adapter.name(column)
    if value is None or not adapter.find(value, ("=",)):
        raise adapter.unexpected(adapter.first(column) + 1, '"="')
    return tree.Aliased(adapter.at(column), expressions.expression(adapter, value), (name,))


def _keys(adapter: Adapter, nodes: list[exp.Expr], at: SourceLocation) -> tree.GroupBy | None:
    for node in nodes:
        if queries.grouping(adapter, node) or adapter.word(node) == "ALL":
            raise DefinitionError(
                "|> AGGREGATE groups by a plain list, without ALL, ROLLUP, CUBE or GROUPING SETS.\n"
                "Write a SELECT with GROUP BY.",
                adapter.at(node),
            )
    keys = tuple(expressions.named(adapter, node) for node in nodes)
    return tree.GroupBy(at, keys) if keys else None
