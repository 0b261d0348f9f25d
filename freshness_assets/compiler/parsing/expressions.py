"""The grammar of operators and of their operands."""

from dataclasses import replace

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import calls, data_types, literals, queries
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, SourceLocation

_LEVELS = ("= == <=> <> != < <= > >= !< !>", "|", "^", "&", "<< >> >>>", "+ - ||", "* / % DIV")
_PRECEDENCE = {key: level for level, keys in enumerate(_LEVELS) for key in keys.split()}
_SYNONYMS = {"==": "=", "<>": "!=", "!<": ">=", "!>": "<=", "DIV": "div"}
_PREFIXES = {"-": "negative", "+": "positive", "~": "~"}
_PREDICATES = ("BETWEEN", "IN", "LIKE", "ILIKE", "RLIKE", "REGEXP")
_NO_OPERANDS = frozenset({"FROM", "WHERE", "SELECT", "THEN", "WHEN", "ELSE", "AND", "OR", "AS"})


def expression(cursor: Cursor) -> tree.Expression:
    at = cursor.at
    alternatives = []
    while True:
        conditions = [_negation(cursor)]
        while cursor.take("AND"):
            conditions.append(_negation(cursor))
        alternatives.append(_connected(conditions[0].at, "and", conditions))
        if not cursor.take("OR"):
            return _connected(at, "or", alternatives)


def value(cursor: Cursor, level: int = 0) -> tree.Expression:
    """An expression without AND, OR, NOT or a predicate at its top."""
    left = _signed(cursor)
    while True:
        at, (key, width) = cursor.at, _operator(cursor)
        if _PRECEDENCE.get(key, -1) < level:
            return left
        cursor.position += width
        if cursor.token.key in ("ANY", "SOME", "ALL") and queries.sees_enclosed_query(cursor, 1):
            cursor.refuse(f"{key} {cursor.token.key} (…)", "Use IN, EXISTS, min() or max().")
        right = value(cursor, _PRECEDENCE[key] + 1)
        if key == "||" and isinstance(left, tree.Operation) and left.operator == key:
            left = replace(left, operands=(*left.operands, right))
        else:
            left = tree.Operation(at, _SYNONYMS.get(key, key), (left, right))


def named(cursor: Cursor) -> tree.Expression:
    """An expression with or without an alias."""
    start = cursor.position
    found = _aliased(cursor)
    if not isinstance(found, tree.Aliased):
        cursor.keep_case(start)
    return found


def ordering(cursor: Cursor) -> tree.Ordering:
    key = expression(cursor)
    descending = cursor.take_any("ASC", "DESC") == "DESC"
    nulls_first = not descending
    if cursor.take("NULLS"):
        nulls_first = (cursor.take_any("FIRST", "LAST") or cursor.expected("FIRST")) == "FIRST"
    return tree.Ordering(key.at, key, descending, nulls_first)


def column_name(cursor: Cursor) -> tree.Name:
    return tree.Name(cursor.at, qualified_name(cursor))


def qualified_name(cursor: Cursor) -> tuple[str, ...]:
    """A dotted name, written out or given by IDENTIFIER()."""
    at = cursor.at
    if not cursor.sees("IDENTIFIER", "("):
        return cursor.dotted_name()
    cursor.advance()
    text = literals.folded_text(cursor.enclosed(expression))
    if text is None:
        raise DefinitionError("IDENTIFIER() takes strings and parameters, joined by ||.", at)
    inner = Cursor(text, at)
    parts = inner.dotted_name()
    if inner.token.kind != "end":
        raise DefinitionError(f'IDENTIFIER() was given "{text}", which is not a name.', at)
    return parts


def members(row: tree.Expression) -> tuple[tree.Expression, ...]:
    """The values of `(a, b)`, or else the value itself."""
    return row.operands if isinstance(row, tree.Operation) and row.operator == "row" else (row,)


def _aliased(cursor: Cursor) -> tree.Expression:
    found = expression(cursor)
    if cursor.take("AS") or queries.sees_alias(cursor):
        return tree.Aliased(found.at, found, cursor.one_or_enclosed(Cursor.new_name))
    return found


def _connected(at: SourceLocation, word: str, parts: list[tree.Expression]) -> tree.Expression:
    return parts[0] if len(parts) == 1 else tree.Operation(at, word, tuple(parts))


def _not(operand: tree.Expression, negated: bool = True) -> tree.Expression:
    return tree.Operation(operand.at, "not", (operand,)) if negated else operand


def _negation(cursor: Cursor) -> tree.Expression:
    if cursor.take_any("NOT", "!"):
        with cursor.nested():
            return _not(_negation(cursor))
    left = value(cursor)
    if cursor.take("IS"):
        return _is(cursor, left)
    negated = cursor.token.key in ("NOT", "!") and cursor.ahead().key in _PREDICATES
    cursor.position += negated
    match cursor.take_any(*_PREDICATES):
        case None:
            return left
        case "BETWEEN":
            low = value(cursor)
            cursor.expect("AND")
            return _not(tree.Operation(left.at, "between", (left, low, value(cursor))), negated)
        case "IN":
            return _not(_in(cursor, left), negated)
        case "RLIKE" | "REGEXP":
            return _not(tree.Operation(left.at, "rlike", (left, value(cursor))), negated)
        case word:
            return _like(cursor, left, word.lower(), negated)


def _is(cursor: Cursor, left: tree.Expression) -> tree.Expression:
    at, negated = left.at, cursor.take("NOT")
    if cursor.take_any("NULL", "UNKNOWN"):
        return tree.Operation(at, "isnotnull" if negated else "isnull", (left,))
    if cursor.token.key in ("TRUE", "FALSE"):
        return _not(tree.Operation(at, "<=>", (left, _primary(cursor))), negated)
    if not cursor.take("DISTINCT", "FROM"):
        cursor.expected("NULL, TRUE, FALSE or DISTINCT FROM")
    return _not(tree.Operation(at, "<=>", (left, value(cursor))), not negated)


def _in(cursor: Cursor, left: tree.Expression) -> tree.Expression:
    if queries.sees_enclosed_query(cursor):
        return tree.Subquery(left.at, cursor.enclosed(queries.query), "in", members(left))
    return tree.Operation(left.at, "in", (left, *cursor.enclosed_list(expression)))


def _like(cursor: Cursor, left: tree.Expression, word: str, negated: bool) -> tree.Expression:
    at = left.at
    if cursor.ahead().key == "(" and (quantifier := cursor.take_any("ANY", "SOME", "ALL")):
        patterns = cursor.enclosed_list(expression)
        tests = [_not(tree.Operation(at, word, (left, p)), negated) for p in patterns]
        return _connected(at, "and" if quantifier == "ALL" else "or", tests)
    operands = [left, value(cursor)]
    if cursor.take("ESCAPE"):
        operands.append(tree.Literal(at, cursor.string(), t.STRING))
    return _not(tree.Operation(at, word, tuple(operands)), negated)


def _operator(cursor: Cursor) -> tuple[str, int]:
    """The next operator and its length in tokens: a shift has several, as `array<map<…>>` does."""
    key, width = cursor.token.key, 1
    while (
        key in ("<", ">")
        and cursor.ahead(width).key == key
        and cursor.ahead(width).start == cursor.token.start + width
    ):
        width += 1
    return key * width, width


def _signed(cursor: Cursor) -> tree.Expression:
    at = cursor.at
    if cursor.sees("-") and cursor.ahead().kind == "number":
        cursor.advance()
        return _suffixed(cursor, literals.number("-" + cursor.advance().value, at))
    if sign := cursor.take_any(*_PREFIXES):
        with cursor.nested():
            return tree.Operation(at, _PREFIXES[sign], (_signed(cursor),))
    return _suffixed(cursor, _primary(cursor))


def _suffixed(cursor: Cursor, found: tree.Expression) -> tree.Expression:
    while key := cursor.take_any("[", ".", "::", "?::", ":", "COLLATE"):
        if key == "[":
            with cursor.nested():
                found = tree.Subscript(found.at, found, expression(cursor))
            cursor.expect("]")
        elif key == ".":
            found = tree.Member(found.at, found, cursor.name())
        elif key == ":":
            found = tree.JsonPath(found.at, found, _json_path(cursor))
        elif key == "COLLATE":
            data_types.collation(cursor)
        else:
            found = tree.Cast(found.at, found, data_types.data_type(cursor), key == "?::")
    return found


def _json_path(cursor: Cursor) -> tuple[tree.PathStep, ...]:
    steps = [] if cursor.sees("[") else [tree.PathStep(cursor.new_name())]
    while key := cursor.take_any(".", "["):
        if key == ".":
            steps.append(tree.PathStep(cursor.new_name()))
            continue
        if cursor.token.kind == "string":
            steps.append(tree.PathStep(cursor.string(), exact=True))
        else:
            steps.append(tree.PathStep(None if cursor.take("*") else cursor.integer()))
        cursor.expect("]")
    return tuple(steps)


def _primary(cursor: Cursor) -> tree.Expression:
    at = cursor.at
    if constant := literals.constant(cursor):
        return constant
    if cursor.sees("("):
        return _parenthesized(cursor)
    if cursor.take("*"):
        return _star(cursor, ())
    if cursor.take("CASE"):
        with cursor.nested():
            return _case(cursor)
    if cursor.sees("EXISTS") and queries.sees_enclosed_query(cursor, 1):
        cursor.advance()
        return tree.Subquery(at, cursor.enclosed(queries.query), "exists")
    if cursor.sees("?"):
        cursor.refuse("The parameter marker ?", "Name the parameter, as in :day.")
    if not cursor.sees_name() or (cursor.token.key in _NO_OPERANDS and not _ends_operand(cursor)):
        cursor.expected("an expression")
    parts = qualified_name(cursor)
    if cursor.sees("("):
        return calls.call(cursor, parts, at)
    return _star(cursor, parts) if cursor.take(".", "*") else tree.Name(at, parts)


def _ends_operand(cursor: Cursor) -> bool:
    """Whether the keyword that comes next can only be a column's name."""
    return cursor.ahead().key in (",", ")", ".", "=", "AS", "FROM", "IS")


def _parenthesized(cursor: Cursor) -> tree.Expression:
    at = cursor.at
    if queries.sees_enclosed_query(cursor):
        return tree.Subquery(at, cursor.enclosed(queries.query), "scalar")
    start = cursor.position
    values = cursor.enclosed_list(_aliased)
    if len(values) == 1 and not isinstance(values[0], tree.Aliased):
        return values[0]
    cursor.keep_case(start)
    return tree.Operation(at, "row", values)


def _star(cursor: Cursor, qualifier: tuple[str, ...]) -> tree.Star:
    at = cursor.at
    if cursor.sees("EXCEPT", "(") and not queries.sees_enclosed_query(cursor, 1):
        cursor.advance()
        return tree.Star(at, qualifier, cursor.enclosed_list(column_name))
    return tree.Star(at, qualifier)


def _case(cursor: Cursor) -> tree.Case:
    at = cursor.at
    subject = None if cursor.sees("WHEN") else expression(cursor)
    branches: list[tuple[tree.Expression, tree.Expression]] = []
    while not branches or cursor.sees("WHEN"):
        cursor.expect("WHEN")
        test = expression(cursor)
        cursor.expect("THEN")
        condition = tree.Operation(test.at, "=", (subject, test)) if subject else test
        branches.append((condition, expression(cursor)))
    otherwise = expression(cursor) if cursor.take("ELSE") else None
    cursor.expect("END")
    return tree.Case(at, tuple(branches), otherwise)
