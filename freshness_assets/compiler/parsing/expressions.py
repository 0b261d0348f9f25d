"""Lowers operators, predicates and CASE."""

from dataclasses import replace

from sqlglot import exp

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import calls, queries
from freshness_assets.compiler.parsing.adapter import Adapter
from freshness_assets.compiler.parsing.feed import FedPhrase
from freshness_assets.compiler.parsing.keywords import COMPARISONS, PRECEDENCE
from freshness_assets.problems import SourceLocation

_SYNONYMS = {"==": "=", "<>": "!=", "!<": ">=", "!>": "<=", "DIV": "div"}
_SIGNS = {"-": "negative", "+": "positive", "~": "~"}


def expression(adapter: Adapter, node: exp.Expr) -> tree.Expression:
    match node:
        case exp.Column() | exp.Literal():
            if isinstance(leaf := adapter.leaf(node), tree.Expression):
                return leaf
        case exp.Anonymous() | exp.Window() | exp.Filter() | exp.WithinGroup():
            return calls.call(adapter, node)
        case exp.IgnoreNulls() | exp.RespectNulls():
            return calls.call(adapter, node)
        case exp.Add():
            return _arithmetic(adapter, node)
        case exp.EQ():
            return _binary(adapter, node)
        case exp.And() | exp.Or():
            operands = listed(adapter, _chain(adapter, node))
            return tree.Operation(operands[0].at, node.key, operands)
        case exp.Paren() if not isinstance(node.this, exp.Alias | exp.Aliases):
            return expression(adapter, node.this)
        case exp.Paren() | exp.Tuple():
            at = adapter.at(adapter.find(node, ("(",)) or node)
            values = node.expressions or [node.this]
            return tree.Operation(at, "row", tuple(named(adapter, value) for value in values))
        case exp.Subquery():
            at = adapter.at(adapter.find(node, ("(",)) or node)
            return tree.Subquery(at, queries.query(adapter, node), "scalar")
        case exp.Neg():
            sign = adapter.keyword(node, *_SIGNS)
            operand = expression(adapter, node.this)
            return tree.Operation(adapter.at(sign), _SIGNS[sign.phrase], (operand,))
        case exp.Not():
            return _not(expression(adapter, node.this))
        case exp.Bracket() if len(node.expressions) == 1:
            operand, (index,) = adapter.parts(node, "this", "expressions")
            value = expression(adapter, operand)
            if isinstance(index, exp.Column) and callable(suffix := adapter.leaf(index)):
                return suffix(value)
            return tree.Subscript(value.at, value, expression(adapter, index))
        case exp.Case():
            return _case(adapter, node)
        case exp.Predicate() | exp.Escape() | exp.RegexpLike():
            return _predicate(adapter, node)
    extra = node.args.get("alias") or node.args.get("expression")
    raise adapter.misplaced(adapter.first(extra if isinstance(extra, exp.Expr) else node))


def listed(adapter: Adapter, nodes: list[exp.Expr] | None) -> tuple[tree.Expression, ...]:
    return tuple([expression(adapter, node) for node in nodes or ()])


def named(adapter: Adapter, node: exp.Expr) -> tree.Expression:
    """An expression with or without an alias."""
    if not isinstance(node, exp.Alias | exp.Aliases):
        return expression(adapter, node)
    value, names = expression(adapter, node.this), node.expressions or [node.args["alias"]]
    return tree.Aliased(value.at, value, tuple(map(adapter.name, members_of(names))))


def members_of(nodes: list[exp.Expr]) -> list[exp.Expr]:
    """The nodes, with `(a, b)` and `(a)` taken apart."""
    return [
        member
        for node in nodes
        for member in (node.iter_expressions() if type(node) in (exp.Tuple, exp.Paren) else [node])
    ]


def orderings(adapter: Adapter, order: exp.Expr | None) -> tuple[tree.Ordering, ...]:
    found = []
    for node in adapter.parts(order, "expressions")[0] if order else ():
        value, descending, nulls_first = adapter.parts(node, "this", "desc", "nulls_first")
        key = expression(adapter, value)
        found.append(tree.Ordering(key.at, key, bool(descending), nulls_first))
    return tuple(found)


def members(row: tree.Expression) -> tuple[tree.Expression, ...]:
    """The values of `(a, b)`, or else the value itself."""
    return row.operands if isinstance(row, tree.Operation) and row.operator == "row" else (row,)


def _chain(adapter: Adapter, node: exp.Expr) -> list[exp.Expr]:
    """The operands of `a + b + c`, found without recursion because there can be thousands."""
    kind, operands = type(node), []
    while type(node) is kind:
        node, right = adapter.parts(node, "this", "expression")
        operands.append(right)
    return [node, *reversed(operands)]


def _arithmetic(adapter: Adapter, node: exp.Add) -> tree.Expression:
    """sqlglot has read every operator as `+`. This groups them by Spark's precedence."""
    first, *others = _chain(adapter, node)
    values, pending = [expression(adapter, first)], list[FedPhrase]()

    def reduce(level: int) -> None:
        while pending and PRECEDENCE[pending[-1].phrase] >= level:
            right = values.pop()
            values.append(_operation(adapter, pending.pop(), values.pop(), right))

    for operand in others:
        operator = adapter.keyword(operand, *PRECEDENCE)
        reduce(PRECEDENCE[operator.phrase])
        pending.append(operator)
        values.append(expression(adapter, operand))
    reduce(0)
    return values[0]


def _binary(adapter: Adapter, node: exp.EQ) -> tree.Expression:
    left, right = adapter.parts(node, "this", "expression")
    operator = adapter.keyword(right, *COMPARISONS)
    return _operation(adapter, operator, expression(adapter, left), expression(adapter, right))


def _operation(
    adapter: Adapter, operator: FedPhrase, left: tree.Expression, right: tree.Expression
) -> tree.Expression:
    key = operator.phrase.replace(" ", "")
    if key == "||" and isinstance(left, tree.Operation) and left.operator == key:
        return replace(left, operands=(*left.operands, right))
    return tree.Operation(adapter.at(operator), _SYNONYMS.get(key, key), (left, right))


def _not(operand: tree.Expression, negated: bool = True) -> tree.Expression:
    return tree.Operation(operand.at, "not", (operand,)) if negated else operand


def _connected(at: SourceLocation, word: str, parts: list[tree.Expression]) -> tree.Expression:
    return parts[0] if len(parts) == 1 else tree.Operation(at, word, tuple(parts))


def _predicate(adapter: Adapter, node: exp.Expr) -> tree.Expression:
    escape: tuple[tree.Expression, ...] = ()
    if isinstance(node, exp.Escape) and isinstance(node.this, exp.Like | exp.ILike):
        node, escape = node.this, (expression(adapter, node.expression),)
    left = expression(adapter, node.this)
    at, right = left.at, node.args.get("expression")

    def test(operator: str, *operands: exp.Expr) -> tree.Expression:
        return tree.Operation(at, operator, (left, *listed(adapter, [*operands]), *escape))

    match node:
        case exp.Is():
            negated, word = (
                adapter.keyword(node.expression, "IS", "IS NOT", "IS !").phrase != "IS",
                adapter.word(right),
            )
            if word in ("TRUE", "FALSE"):
                return _not(test("<=>", node.expression), negated)
            if word not in ("NULL", "UNKNOWN"):
                wanted = "NULL, TRUE, FALSE or DISTINCT FROM"
                raise adapter.unexpected(adapter.first(node.expression), wanted)
            adapter.leaf(node.expression)
            return test("isnotnull" if negated else "isnull")
        case exp.NullSafeEQ() | exp.NullSafeNEQ():
            return _not(test("<=>", node.expression), isinstance(node, exp.NullSafeNEQ))
        case exp.Between():
            _, low, high = adapter.parts(node, "this", "low", "high")
            adapter.keyword(high, "AND")
            return test("between", low, high)
        case exp.In():
            _, values, query = adapter.parts(node, "this", "expressions", "query")
            if query:
                return tree.Subquery(at, queries.query(adapter, query), "in", members(left))
            return test("in", *values)
        case exp.RegexpLike():
            return test("rlike", node.expression)
        case exp.Like() | exp.ILike():
            quantifier = adapter.find(node.expression, ("ANY", "SOME", "ALL"))
            patterns = members_of([node.expression]) if quantifier else [node.expression]
            tests = [_not(test(node.key, p), bool(node.args.get("negate"))) for p in patterns]
            return _connected(
                at, "and" if quantifier and quantifier.phrase == "ALL" else "or", tests
            )
    raise adapter.misplaced(adapter.first(node))


def _case(adapter: Adapter, node: exp.Case) -> tree.Case:
    start = adapter.keyword(node, "CASE")
    subject, whens, otherwise = adapter.parts(node, "this", "ifs", "default")
    subject = subject and expression(adapter, subject)
    branches = []
    for when in whens:
        test = expression(adapter, when.this)
        adapter.keyword(when.args["true"], "THEN")
        condition = tree.Operation(test.at, "=", (subject, test)) if subject else test
        branches.append((condition, expression(adapter, when.args["true"])))
    at = adapter.cursor.origin_of(start.end)
    return tree.Case(at, tuple(branches), otherwise and expression(adapter, otherwise))
