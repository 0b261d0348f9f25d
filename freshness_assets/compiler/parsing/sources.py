"""Lowers the FROM clause."""

from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import calls, expressions, queries
from freshness_assets.compiler.parsing.adapter import Adapter, lowered
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.keywords import JOINS
from freshness_assets.compiler.parsing.operands import WrittenWatermark

_EXTENSIONS = ("alias", "pivots", "joins")


class PipeInput(NamedTuple):
    """The leaf that stands for the rows before `|>`."""

    rows: tree.Relation


def source(adapter: Adapter, node: exp.Expr) -> tree.Relation:
    """A table, subquery or call, with the alias, pivots and joins that sqlglot hung on it."""
    found = _pivoted(adapter, _primary(adapter, node), node)
    return joined(adapter, found, node.args.get("joins")) or found


def joined(
    adapter: Adapter, left: tree.Relation | None, joins: list[exp.Join] | None
) -> tree.Relation | None:
    """As in Spark, `a, b JOIN c ON …` joins c to both, so the condition may read a."""
    for join in joins or ():
        right, on, using = adapter.parts(join, "this", "on", "using", "kind", "pivots")[:3]
        if isinstance(right, exp.Lateral) and not (on or using):
            left = _pivoted(adapter, _lateral_view(adapter, left, right), join)
            continue
        word = adapter.keyword(right, *JOINS, ",")
        natural, lateral = word.phrase.startswith("NATURAL"), adapter.find(right, ("LATERAL",))
        if not left or ((on or using) and (natural or word.phrase == ",")):
            raise adapter.misplaced(word.start)
        # Without a condition between them, a pivot applies to the join and not to its right side.
        table = (source if on or using else _primary)(adapter, right)
        left = tree.JoinClause(
            adapter.cursor.origin_of(word.start + (word.phrase == ",")),
            left,
            table,
            JOINS.get(word.phrase, "inner"),
            on and expressions.expression(adapter, on),
            tuple(map(adapter.name, using or ())),
            natural,
            bool(lateral),
        )
        left = _pivoted(adapter, left if on or using else _pivoted(adapter, left, right), join)
    return left


def alias_of(adapter: Adapter, alias: exp.TableAlias) -> tuple[str, tuple[str, ...]]:
    """The name, and those of the columns."""
    if not alias.this:
        raise adapter.unexpected(adapter.first(alias) - 1, "a name")
    return adapter.name(alias.this), tuple(map(adapter.name, alias.columns))


def _primary(adapter: Adapter, node: exp.Expr) -> tree.Relation:
    inner = adapter.parts(node, "this", *_EXTENSIONS)[0]
    found: tree.Relation
    if isinstance(node, exp.Subquery) and _is_query(inner):
        at = adapter.at(adapter.find(inner, ("(",)) or inner)
        found = tree.Renamed(at, queries.query(adapter, inner), None)
    elif isinstance(node, exp.Subquery):
        found = source(adapter, inner)
    else:
        found = _table(adapter, inner)
    found, pivots = _renamed(adapter, found, node), node.args.get("pivots")
    while pivots and isinstance(pivots[0].expressions[0], exp.Identifier):
        match adapter.leaf(pivots[0].expressions[0]):
            case tree.Sample() as sample:
                found = replace(sample, input=found)
            case WrittenWatermark(at, text, name, delay):
                time = lowered(Cursor(text, at), "an expression", expressions.expression)
                found = tree.WatermarkClause(at, found, time, name, delay)
            case _:
                break
        found, pivots = _renamed(adapter, found, pivots[0]), pivots[1:]
        node.set("pivots", pivots)
    return found


def _is_query(node: exp.Expr) -> bool:
    if isinstance(node, exp.Subquery):
        return not any(map(node.args.get, _EXTENSIONS)) and _is_query(node.this)
    return isinstance(node, exp.Query)


def _table(adapter: Adapter, node: exp.Expr) -> tree.Relation:
    match adapter.leaf(node.this if isinstance(node, exp.Anonymous) else node), node:
        case PipeInput(rows=piped), _:
            return piped
        case tree.InlineTable(at=at), _:
            rows = expressions.listed(adapter, node.expressions)
            return tree.InlineTable(at, tuple(map(expressions.members, rows)))
        case tree.TableReference(skip_change_commits=False) as name, exp.Anonymous():
            return tree.TableCall(name.at, calls.plain_call(adapter, node), name.streaming)
        case tree.TableReference() as table, exp.Identifier():
            return table
    raise adapter.misplaced(adapter.first(node))


def _renamed(adapter: Adapter, found: tree.Relation, node: exp.Expr) -> tree.Relation:
    alias = node.args.get("alias")
    return tree.Renamed(adapter.at(alias), found, *alias_of(adapter, alias)) if alias else found


def _lateral_view(
    adapter: Adapter, left: tree.Relation | None, node: exp.Lateral
) -> tree.LateralView:
    generator, alias, outer, _ = adapter.parts(node, "this", "alias", "outer", "view")
    if not isinstance(generator, exp.Anonymous):
        raise adapter.unexpected(adapter.first(generator), "a call such as explode(…)")
    call = calls.plain_call(adapter, generator)
    name, columns = alias.this and adapter.name(alias.this), map(adapter.name, alias.columns)
    return tree.LateralView(call.at, left, call, bool(outer), name, tuple(columns))


def _pivoted(adapter: Adapter, found: tree.Relation, node: exp.Expr) -> tree.Relation:
    for pivot in node.args.get("pivots") or ():
        alias = node.args.get("alias")
        if len(pivot.fields) != 1 or (alias and adapter.first(alias) > adapter.first(pivot)):
            raise adapter.misplaced(adapter.first(alias or pivot))
        columns, values = adapter.parts(pivot.fields[0], "this", "expressions")
        at = adapter.at(adapter.keyword(pivot, "("))
        if pivot.unpivot:
            names = tuple(map(adapter.name, expressions.members_of(pivot.expressions)))
            groups = tuple(_unpivot_group(adapter, value) for value in values)
            include_nulls = bool(pivot.args.get("include_nulls"))
            found = tree.Unpivot(at, found, names, adapter.name(columns), groups, include_nulls)
        else:
            aggregates = tuple(expressions.named(adapter, item) for item in pivot.expressions)
            labels = tuple(expressions.named(adapter, value) for value in values)
            found = tree.Pivot(at, found, aggregates, _columns(adapter, columns), labels)
        found = _renamed(adapter, found, pivot)
    return found


def _columns(adapter: Adapter, node: exp.Expr) -> tuple[tree.Name, ...]:
    found = expressions.listed(adapter, expressions.members_of([node]))
    names = tuple(column for column in found if isinstance(column, tree.Name))
    if names != found:
        raise adapter.unexpected(adapter.first(node), "the names of columns")
    return names


def _unpivot_group(adapter: Adapter, node: exp.Expr) -> tuple[tuple[tree.Name, ...], str | None]:
    if not isinstance(node, exp.Alias):
        return _columns(adapter, node), None
    match adapter.leaf(node.args["alias"]):
        case tree.Literal(value=str(label)):
            return _columns(adapter, node.this), label
    return _columns(adapter, node.this), adapter.name(node.args["alias"])
