"""The grammar of function calls, with their keyword forms and windows."""

from collections.abc import Callable
from dataclasses import replace

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import data_types, expressions, queries
from freshness_assets.compiler.parsing.cursor import Cursor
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
_SEPARATORS = {
    "substring": ("FROM", "FOR"),
    "substr": ("FROM", "FOR"),
    "overlay": ("PLACING", "FROM", "FOR"),
}
_TRIMS = {"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}


def call(cursor: Cursor, parts: tuple[str, ...], at: SourceLocation) -> tree.Expression:
    """What follows a function's name. Keyword forms become plain calls."""
    empty = tree.Call(at, tuple(part.lower() for part in parts))
    found = cursor.enclosed(lambda _: _FORMS.get(empty.name, _arguments)(cursor, empty))
    return _modified(cursor, found) if isinstance(found, tree.Call) else found


def plain_call(cursor: Cursor, parts: tuple[str, ...], at: SourceLocation) -> tree.Call:
    """The arguments of a table function or a generator."""
    empty = tree.Call(at, tuple(part.lower() for part in parts))
    return cursor.enclosed(lambda _: _arguments(cursor, empty))


def window(cursor: Cursor) -> tree.WindowSpec:
    if cursor.sees("("):
        return cursor.enclosed(_window_clauses)
    return tree.WindowSpec(cursor.at, cursor.name().lower())


def _arguments(cursor: Cursor, found: tree.Call) -> tree.Call:
    if cursor.sees(")"):
        return found
    distinct = cursor.ahead().key not in (",", ")") and cursor.take_any("DISTINCT", "ALL")
    positional: list[tree.Expression] = []
    named: dict[str, tree.Expression] = {}
    separators = list(_SEPARATORS.get(found.name, ()))
    while True:
        if name := _argument_name(cursor):
            if name in named:
                raise DefinitionError(f"{found.name}() is given {name} twice.", cursor.at)
            named[name] = expressions.expression(cursor)
        elif named:
            cursor.expected("name => value, as for the argument before,")
        else:
            positional.append(_argument(cursor))
        if not (cursor.take(",") or (separators and cursor.take(separators.pop(0)))):
            break
    return replace(
        found,
        arguments=tuple(positional),
        named=tuple(named.items()),
        distinct=distinct == "DISTINCT",
        ignore_nulls=_null_treatment(cursor),
    )


def _argument_name(cursor: Cursor) -> str | None:
    distance = 1
    while cursor.ahead(distance).key == "." and cursor.sees_name(distance + 1):
        distance += 2
    if cursor.ahead(distance).key != "=>":
        return None
    name = cursor.string() if cursor.token.kind == "string" else ".".join(cursor.dotted_name())
    cursor.expect("=>")
    return name.lower()


def _argument(cursor: Cursor) -> tree.Expression:
    at = cursor.at
    if cursor.sees("TABLE", "("):
        cursor.advance()
        table = tree.TableReference(at, cursor.enclosed(expressions.qualified_name))
        return tree.Subquery(at, table, "table")
    if (cursor.after_parentheses() if cursor.sees("(") else cursor.ahead()).key == "->":
        parameters = cursor.one_or_enclosed(Cursor.name)
        cursor.expect("->")
        return tree.Lambda(at, parameters, expressions.expression(cursor))
    return expressions.expression(cursor)


def _null_treatment(cursor: Cursor) -> bool | None:
    if cursor.take("IGNORE", "NULLS"):
        return True
    return False if cursor.take("RESPECT", "NULLS") else None


def _modified(cursor: Cursor, found: tree.Call) -> tree.Call:
    if cursor.take("WITHIN", "GROUP"):
        cursor.expect("(", "ORDER", "BY")
        found = replace(found, within_group=cursor.listed(expressions.ordering))
        cursor.expect(")")
    if cursor.take("FILTER", "(", "WHERE"):
        found = replace(found, where=expressions.expression(cursor))
        cursor.expect(")")
    if (ignore_nulls := _null_treatment(cursor)) is not None:
        found = replace(found, ignore_nulls=ignore_nulls)
    return replace(found, over=window(cursor)) if cursor.take("OVER") else found


def _window_clauses(cursor: Cursor) -> tree.WindowSpec:
    at = cursor.at
    is_named = cursor.sees_name() and cursor.ahead().key != "BY"
    base = cursor.name().lower() if is_named and cursor.token.key not in ("ROWS", "RANGE") else None
    partition: tuple[tree.Expression, ...] = ()
    order: tuple[tree.Ordering, ...] = ()
    if cursor.take_any("PARTITION", "DISTRIBUTE", "CLUSTER"):
        cursor.expect("BY")
        partition = cursor.listed(expressions.expression)
    if cursor.take_any("ORDER", "SORT"):
        cursor.expect("BY")
        order = cursor.listed(expressions.ordering)
    return tree.WindowSpec(at, base, partition, order, _frame(cursor))


def _frame(cursor: Cursor) -> tree.Frame | None:
    at, unit = cursor.at, cursor.take_any("ROWS", "RANGE")
    if unit is None:
        return None
    between = cursor.take("BETWEEN")
    start, end = _bound(cursor), tree.Bound(at, "current")
    if between:
        cursor.expect("AND")
        end = _bound(cursor)
    return tree.Frame(at, "rows" if unit == "ROWS" else "range", start, end)


def _bound(cursor: Cursor) -> tree.Bound:
    at = cursor.at
    if cursor.take("CURRENT", "ROW"):
        return tree.Bound(at, "current")
    offset = None if cursor.take("UNBOUNDED") else expressions.value(cursor)
    side = cursor.take_any("PRECEDING", "FOLLOWING") or cursor.expected("PRECEDING or FOLLOWING")
    return tree.Bound(at, "preceding" if side == "PRECEDING" else "following", offset)


def _cast(cursor: Cursor, found: tree.Call) -> tree.Expression:
    value = expressions.expression(cursor)
    cursor.expect("AS")
    return tree.Cast(found.at, value, data_types.data_type(cursor), found.name == "try_cast")


def _struct(cursor: Cursor, found: tree.Call) -> tree.Expression:
    return found if cursor.sees(")") else replace(found, arguments=cursor.listed(expressions.named))


def _extract(cursor: Cursor, found: tree.Call) -> tree.Expression:
    field = cursor.string() if cursor.token.kind == "string" else cursor.name()
    if not cursor.take(","):
        cursor.expect("FROM")
    source = expressions.value(cursor)
    return replace(found, arguments=(tree.Literal(found.at, field, t.STRING), source))


def _position(cursor: Cursor, found: tree.Call) -> tree.Expression:
    arguments = [expressions.value(cursor)]
    while cursor.take_any("IN", ","):
        arguments.append(expressions.value(cursor))
    return replace(found, arguments=tuple(arguments))


def _trim(cursor: Cursor, found: tree.Call) -> tree.Expression:
    """Becomes `trim(characters, text)`, which is Spark's order for two arguments."""
    side = None if cursor.ahead().key in (")", ",") else cursor.take_any(*_TRIMS)
    arguments = [] if cursor.sees("FROM") else [expressions.expression(cursor)]
    if cursor.take_any("FROM", ","):
        arguments.append(expressions.expression(cursor))
    return tree.Call(found.at, (_TRIMS[side or "BOTH"],), tuple(arguments))


def _with_unit(cursor: Cursor, found: tree.Call) -> tree.Expression:
    """`dateadd(DAY, 1, x)` becomes `timestampadd('DAY', 1, x)`."""
    first = cursor.token
    found = _arguments(cursor, found)
    if len(found.arguments) != 3:
        return found
    if first.key not in _UNITS:
        raise DefinitionError(
            f"{found.name}() with three arguments starts with a unit, without quotes.\n"
            f"Write one of {', '.join(sorted(_UNITS))}.",
            found.at,
        )
    unit = tree.Literal(found.at, first.key, t.STRING)
    return replace(found, parts=(_TAKE_A_UNIT[found.name],), arguments=(unit, *found.arguments[1:]))


def _array(cursor: Cursor, found: tree.Call) -> tree.Expression:
    if queries.sees_query(cursor):
        cursor.refuse("ARRAY(query)", "Write (SELECT collect_list(…) FROM …).")
    return _arguments(cursor, found)


def _row_id(cursor: Cursor, found: tree.Call) -> tree.Expression:
    """It is written without OVER, and numbers all the rows in whatever order they come."""
    return replace(_arguments(cursor, found), over=tree.WindowSpec(found.at))


_FORMS: dict[str, Callable[[Cursor, tree.Call], tree.Expression]] = {
    "array": _array,
    "cast": _cast,
    "try_cast": _cast,
    "struct": _struct,
    "extract": _extract,
    "position": _position,
    "trim": _trim,
    ROW_ID: _row_id,
    **dict.fromkeys(_TAKE_A_UNIT, _with_unit),
}
