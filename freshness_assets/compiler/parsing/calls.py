"""Lowers function calls, with their keyword forms and windows."""

from dataclasses import replace

from sqlglot import exp

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import expressions, literals, queries
from freshness_assets.compiler.parsing.adapter import Adapter
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, SourceLocation

ROW_ID = "monotonically_increasing_id"
_TAKE_A_UNIT = {
    "timestampadd": "timestampadd",
    "dateadd": "timestampadd",
    "date_add": "timestampadd",
    "timestampdiff": "timestampdiff",
    "datediff": "timestampdiff",
    "date_diff": "timestampdiff",
    "timediff": "timestampdiff",
}
_UNITS = frozenset(
    {"YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DAYOFYEAR", "HOUR", "MINUTE", "SECOND"}
    | {"MILLISECOND", "MICROSECOND"}
)


def call(adapter: Adapter, node: exp.Expr) -> tree.Expression:
    """A call with its FILTER, OVER and the like. Keyword forms become plain calls."""
    if isinstance(node, exp.Anonymous):
        return _special(adapter, node) or plain_call(adapter, node)
    found = expressions.expression(adapter, node.this)
    if not isinstance(found, tree.Call) or isinstance(node.this, exp.Window | exp.Column):
        raise adapter.misplaced(adapter.first(node))
    match node:
        case exp.Window():
            return replace(found, over=window(adapter, node, found.at))
        case exp.Filter():
            adapter.keyword(node.expression, "WHERE")
            return replace(found, where=expressions.expression(adapter, node.expression.this))
        case exp.WithinGroup() if node.expression:
            return replace(found, within_group=expressions.orderings(adapter, node.expression))
        case exp.IgnoreNulls() | exp.RespectNulls():
            return replace(found, ignore_nulls=isinstance(node, exp.IgnoreNulls))
    raise adapter.misplaced(adapter.first(node))


def plain_call(adapter: Adapter, node: exp.Anonymous) -> tree.Call:
    name, arguments = adapter.leaf(node.this), list(node.expressions)
    if not isinstance(name, tree.Name | tree.TableReference):
        raise adapter.misplaced(adapter.first(node) + 1)
    parts, ignore_nulls = tuple(part.lower() for part in name.parts), None
    if arguments and isinstance(last := arguments[-1], exp.IgnoreNulls | exp.RespectNulls):
        arguments[-1], ignore_nulls = last.this, isinstance(last, exp.IgnoreNulls)
    if distinct := bool(arguments) and isinstance(arguments[0], exp.Distinct):
        arguments[:1] = arguments[0].expressions
    positional: list[tree.Expression] = []
    named: dict[str, tree.Expression] = {}
    for argument in arguments:
        if isinstance(argument, exp.Kwarg):
            key = _argument_name(adapter, argument.this)
            if key in named:
                raise DefinitionError(
                    f"{'.'.join(parts)}() is given {key} twice.", adapter.at(argument)
                )
            named[key] = expressions.expression(adapter, argument.expression)
        elif named:
            raise adapter.unexpected(
                adapter.first(argument), "name => value, as for the argument before,"
            )
        else:
            positional.append(_argument(adapter, argument, parts))
    return tree.Call(
        name.at, parts, tuple(positional), tuple(named.items()), distinct, ignore_nulls=ignore_nulls
    )


def window(adapter: Adapter, node: exp.Expr, at: SourceLocation) -> tree.WindowSpec:
    parts = adapter.parts(node, "alias", "partition_by", "order", "spec", "this", "over")
    base, partition, order, frame = parts[:4]
    if first := base or (partition and partition[0]) or order or frame:
        at = adapter.at(first)
    return tree.WindowSpec(
        at,
        base and adapter.name(base).lower(),
        expressions.listed(adapter, partition),
        expressions.orderings(adapter, order),
        frame and _frame(adapter, frame),
    )


def _frame(adapter: Adapter, node: exp.WindowSpec) -> tree.Frame:
    parts = adapter.parts(node, "start", "start_side", "end", "end_side", "kind")
    start, start_side, end, end_side, unit = parts
    opening = adapter.keyword(start, unit, f"{unit} BETWEEN")
    if bool(end) == (opening.phrase == unit):
        raise adapter.unexpected(opening.end, "BETWEEN … AND …, or a single bound,")
    at = adapter.at(opening)
    last = _bound(adapter, end, end_side) if end else tree.Bound(at, "current")
    return tree.Frame(at, unit.lower(), _bound(adapter, start, start_side), last)


def _bound(adapter: Adapter, node: exp.Expr, side: str | None) -> tree.Bound:
    offset, word = expressions.expression(adapter, node), adapter.word(node)
    if side:
        offset_or_none = None if word == "UNBOUNDED" else offset
        return tree.Bound(
            adapter.at(node), "preceding" if side == "PRECEDING" else "following", offset_or_none
        )
    if (word, adapter.cursor.key(adapter.first(node) + 1)) != ("CURRENT", "ROW"):
        raise adapter.unexpected(adapter.first(node) + 1, "PRECEDING or FOLLOWING")
    return tree.Bound(offset.at, "current")


def _argument_name(adapter: Adapter, node: exp.Expr) -> str:
    match adapter.leaf(node):
        case tree.Name(parts=parts):
            return ".".join(parts).lower()
        case tree.Literal(value=str(name)):
            return name.lower()
    raise adapter.unexpected(adapter.first(node), "a name")


def _argument(adapter: Adapter, node: exp.Expr, function: tuple[str, ...]) -> tree.Expression:
    if isinstance(node, exp.Lambda):
        parameters = tuple(map(adapter.name, node.expressions))
        return tree.Lambda(adapter.at(node), parameters, expressions.expression(adapter, node.this))
    found = (expressions.named if function == ("struct",) else expressions.expression)(
        adapter, node
    )
    match found:
        case tree.Call(parts=("table",), arguments=(tree.Name(parts=parts),)):
            return tree.Subquery(found.at, tree.TableReference(found.at, parts), "table")
    return found


def _special(adapter: Adapter, node: exp.Anonymous) -> tree.Expression | None:
    """The calls whose arguments are not all expressions."""
    name, arguments = adapter.leaf(node.this), node.expressions
    if not isinstance(name, tree.Name):
        return None
    at, function = name.at, ".".join(name.parts).lower()
    if function in ("cast", "try_cast"):
        if len(arguments) != 1 or not isinstance(arguments[0], exp.Alias):
            start = adapter.cursor.fork(adapter.first(node) + 1)
            raise adapter.unexpected(start.position + start.after_parentheses() - 1, "AS")
        wanted = adapter.leaf(arguments[0].args["alias"])
        assert isinstance(wanted, t.DataType)
        return tree.Cast(
            at, expressions.expression(adapter, arguments[0].this), wanted, function != "cast"
        )
    if function == "exists" and len(arguments) == 1 and isinstance(arguments[0], exp.Query):
        return tree.Subquery(at, queries.query(adapter, arguments[0]), "exists")
    if function == ROW_ID:
        # It is written without OVER, and numbers all the rows in whatever order they come.
        return replace(plain_call(adapter, node), over=tree.WindowSpec(at))
    if function == "extract" and len(arguments) == 2:
        field, source = expressions.listed(adapter, arguments)
        text = literals.folded_text(field) or adapter.name(arguments[0])
        return tree.Call(at, (function,), (tree.Literal(at, text, t.STRING), source))
    if function in _TAKE_A_UNIT and len(arguments) == 3:
        if (unit := adapter.word(arguments[0])) not in _UNITS:
            raise DefinitionError(
                f"{function}() with three arguments starts with a unit, without quotes.\n"
                f"Write one of {', '.join(sorted(_UNITS))}.",
                at,
            )
        values = expressions.listed(adapter, arguments)[1:]
        return tree.Call(at, (_TAKE_A_UNIT[function],), (tree.Literal(at, unit, t.STRING), *values))
    return None
