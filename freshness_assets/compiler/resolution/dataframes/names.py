"""The names that Spark gives to a DataFrame's columns, where SQL's here are plainer.

SQL's names are those of stored columns, and so cannot follow Spark any closer than they do.
"""

from __future__ import annotations

import math
import re
from dataclasses import replace
from decimal import Decimal
from typing import TypeGuard

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.frame_tree import rewritten, with_children_rewritten
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.compiler.resolution import generation, naming, stars
from freshness_assets.compiler.resolution.expressions import Binder
from freshness_assets.compiler.resolution.scopes import Resolved, Scope
from freshness_assets.definitions import types as t

_VARIABLE = "namedlambdavariable()"
_ASCENDING = (
    "lambdafunction((IF((({0} IS NULL) AND ({0} IS NULL)), 0, (IF(({0} IS NULL), 1, "
    "(IF(({0} IS NULL), -1, (IF(({0} < {0}), -1, (IF(({0} > {0}), 1, 0)))))))))), {0}, {0})"
).replace("{0}", _VARIABLE)
_DEFAULT_ARGUMENTS = {
    **dict.fromkeys(("lag", "lead"), ("", "1", "NULL")),
    **dict.fromkeys(("lpad", "rpad"), ("", "", " ")),
    **dict.fromkeys(("position", "locate", "regexp_extract_all"), ("", "", "1")),
    **dict.fromkeys(
        ("unix_timestamp", "to_unix_timestamp", "from_unixtime"),
        ("current_timestamp()", "yyyy-MM-dd HH:mm:ss"),
    ),
    **dict.fromkeys(
        ("aggregate", "reduce"), ("", "", "", f"lambdafunction({_VARIABLE}, {_VARIABLE})")
    ),
    "approx_percentile": ("", "", "10000"),
    "array_sort": ("", _ASCENDING),
    "mask": ("", "X", "x", "n", "NULL"),
    "months_between": ("", "", "true"),
    "regexp_instr": ("", "", "0"),
    "replace": ("", "", ""),
    "str_to_map": ("", ",", ":"),
    "string_agg": ("", "NULL"),
    "substr": ("", "", "2147483647"),
}
# How many arguments are shown. The others are schemas and options.
_SHOWN_ARGUMENTS = {
    **dict.fromkeys(("from_json", "to_json", "from_csv", "to_csv", "approx_count_distinct"), 1),
    **dict.fromkeys(("variant_get", "try_variant_get"), 2),
}
_IN_CAPITALS = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "cot", "csc"),
    *("sec", "sin", "sinh", "tan", "tanh", "degrees", "radians", "hypot", "e", "pi", "signum"),
    *("cbrt", "sqrt", "exp", "expm1", "log", "log10", "log1p", "log2", "power", "ceil", "floor"),
    *("regexp", "regexp_like", "rank", "dense_rank", "percent_rank"),
)
# By the function and its number of arguments.
_TEMPLATES = {
    ("trim", 2): "TRIM(BOTH {} FROM {})",
    ("ltrim", 2): "TRIM(LEADING {} FROM {})",
    ("rtrim", 2): "TRIM(TRAILING {} FROM {})",
    ("ceil", 2): "ceil({}, {})",
    ("floor", 2): "floor({}, {})",
    ("log", 1): "LOG(E(), {})",
    ("extract", 2): "extract({} FROM {})",
    ("mode", 2): "mode() WITHIN GROUP (ORDER BY {} DESC)",
    ("array_agg", 1): "collect_list({})",
    ("assert_true", 1): "assert_true({0}, '{0}' is not true!)",
    ("raise_error", 1): "raise_error(USER_RAISED_EXCEPTION, map(errorMessage, {}))",
    ("curdate", 0): "current_date()",
    ("current_database", 0): "current_schema()",
    ("current_time", 0): "current_time(6)",
}
_CASTS = (
    *("boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal"),
    *("string", "binary", "date", "timestamp"),
)
_INTERVAL_MAKERS = ("make_interval", "make_dt_interval", "make_ym_interval")


def named(item: tree.Expression, binder: Binder) -> tree.Expression:
    """The item of a select list, with an alias if SQL would name it otherwise."""
    spelling = item
    if isinstance(item, frame_tree.Spelt):
        spelling, item = item.spelling, item.value
    if naming.own_name(item) or (isinstance(item, tree.Call) and generation.is_generator(item)):
        return item
    name = _name(_without_stars(spelling, binder), binder.scope)
    return item if name == naming.column_name(item) else tree.Aliased(item.at, item, (name,))


def _without_stars(item: tree.Expression, binder: Binder) -> tree.Expression:
    def written_out(node: tree.Syntax) -> tree.Syntax | None:
        if isinstance(node, tree.Relation):
            return node
        if not isinstance(node, tree.Call) or node.name == "count":
            return None
        call = with_children_rewritten(node, written_out)
        arguments: list[tree.Expression] = []
        for given in call.arguments:
            for found in stars.expanded([given], binder):
                is_field = found is not given and isinstance(found, tree.Name)
                name = naming.own_name(found) or ""
                arguments.append(
                    frame_tree.InnerAlias(found.at, found, name) if is_field else found
                )
        return replace(call, arguments=tuple(arguments))

    return rewritten(item, written_out)


def _name(item: tree.Expression, scope: Scope) -> str:
    inner = item
    while isinstance(inner, tree.Cast) or _is_cast_call(inner):
        inner = inner.arguments[0] if isinstance(inner, tree.Call) else inner.value
    if (name := naming.own_name(inner)) and not _field_path(inner, scope):
        return name
    match item:
        case tree.Call(parts=("from_json",), arguments=(_, tree.Literal(value=str(schema)), *_)):
            if schema.lower().replace(" ", "").startswith("map<"):
                return "entries"
    return _text(item, scope)


def _is_cast_call(node: tree.Expression) -> TypeGuard[tree.Call]:
    return isinstance(node, tree.Call) and node.name in _CASTS and len(node.arguments) == 1


def _text(node: tree.Expression, scope: Scope) -> str:
    def spelt(part: tree.Syntax) -> tree.Syntax | None:
        if isinstance(part, tree.Relation):
            return part
        text = _spelling(part, scope)
        return None if text is None else _verbatim(part, text)

    return naming.text_of(rewritten(node, spelt))


def _spelling(node: tree.Syntax, scope: Scope) -> str | None:
    """None where it is SQL's."""
    match node:
        case tree.Name():
            return _field_path(node, scope)
        case tree.Literal(value=float(number)):
            return _double(number)
        case tree.TypedLiteral(type=t.TIMESTAMP):
            return naming.text_of(replace(node, text=node.text.removesuffix("+00:00")))
        case tree.Interval(parts=((amount, "hour" | "minute" | "second" as unit),)):
            return f"INTERVAL '{amount:0>2}' {unit.upper()}"
        case tree.Aliased(value=value, names=(name,)):
            is_own = name == (naming.own_name(value) or getattr(value, "name", None))
            return _text(value, scope) + ("" if is_own else f" AS {name}")
        case frame_tree.InnerAlias(value=value, name=name):
            is_word = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
            return f"{_text(value, scope)} AS {name if is_word else quote_name(name)}"
        case tree.Call(parts=("monotonically_increasing_id",)):
            return "monotonically_increasing_id()"
        case tree.Member(value=tree.Call(parts=("map",)) as entries):
            return f"{_text(entries, scope)}[{node.name}]"
        case tree.Lambda():
            return _lambda(node, scope)
        case tree.Call(over=tree.WindowSpec() as spec):
            return f"{_text(replace(node, over=None), scope)} OVER ({_window(node, spec, scope)})"
        case tree.Call() if naming.own_name(node) is None:
            return _call(node, scope)
        case tree.Operation(operator="row", operands=members):
            pairs = (f"{naming.field_name(m, n)}, {_text(m, scope)}" for n, m in enumerate(members))
            return f"named_struct({', '.join(pairs)})"
        case tree.Operation(operator="like", operands=(value, pattern, escape)):
            texts = (_text(operand, scope) for operand in (value, pattern, escape))
            return "{} LIKE {} ESCAPE '{}'".format(*texts)
        case tree.Operation(operator="+" | "-" as sign, operands=(left, right)):
            return _shifted_time(left, sign, right, scope)
    return None


def _field_path(node: tree.Expression, scope: Scope) -> str | None:
    found = scope.find(node) if isinstance(node, tree.Name) and node.parts[1:] else None
    return ".".join((found[0].name, *found[1])) if found and found[1] else None


def _double(number: float) -> str:
    """As Java prints it."""
    if not math.isfinite(number):
        return str(Decimal(number))
    if not number or 1e-3 <= abs(number) < 1e7:
        return str(number)
    digits, _, exponent = f"{Decimal(repr(number)).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


def _lambda(function: tree.Lambda, scope: Scope) -> str:
    def unnamed(node: tree.Syntax) -> tree.Syntax | None:
        is_variable = isinstance(node, tree.Name) and node.parts[0] in function.parameters
        return tree.Name(node.at, (_VARIABLE,)) if is_variable else None

    body = _text(rewritten(function.body, unnamed), scope)
    return f"lambdafunction({', '.join([body, *(_VARIABLE for _ in function.parameters)])})"


def _call(call: tree.Call, scope: Scope) -> str:
    texts = [_text(argument, scope) for argument in call.arguments]
    texts = texts[: _SHOWN_ARGUMENTS.get(call.name)]
    texts += _DEFAULT_ARGUMENTS.get(call.name, ())[len(texts) :]
    if template := _TEMPLATES.get((call.name, len(texts))):
        return template.format(*texts)
    where = call.where and _verbatim(call, _text(call.where, scope))
    arguments = tuple(_verbatim(call, text) for text in texts)
    text = naming.text_of(replace(call, arguments=arguments, where=where))
    if call.name in _IN_CAPITALS:
        return call.name.upper() + text.removeprefix(call.name)
    return f"{text} ignore nulls" if call.name == "nth_value" and call.ignore_nulls else text


def _verbatim(node: tree.Syntax, text: str) -> tree.Expression:
    return tree.Literal(node.at, text, t.STRING)


def _window(call: tree.Call, spec: tree.WindowSpec, scope: Scope) -> str:
    def spelt(node: tree.Syntax) -> tree.Syntax | None:
        return _verbatim(node, _text(node, scope)) if isinstance(node, tree.Expression) else None

    frame = spec.frame
    if call.name in ("lag", "lead"):
        offset = call.arguments[1] if call.arguments[1:] else tree.Literal(call.at, 1, t.INT)
        rows = naming.text_of(offset)
        if call.name == "lag" and rows != "0":
            rows = rows[1:] if rows.startswith("-") else f"-{rows}"
        row = tree.Bound(call.at, "following", _verbatim(offset, rows))
        frame = tree.Frame(call.at, "rows", row, row)
    text = naming.window_text(with_children_rewritten(replace(spec, frame=frame), spelt), call.name)
    if frame is None:
        return text
    return f"{text} {frame.unit.upper()} BETWEEN {_bound(frame.start)} AND {_bound(frame.end)}"


def _bound(bound: tree.Bound) -> str:
    if bound.side == "current":
        return "CURRENT ROW"
    if bound.offset is None:
        return f"UNBOUNDED {bound.side.upper()}"
    return f"{naming.text_of(bound.offset)} {bound.side.upper()}"


def _shifted_time(
    left: tree.Expression, sign: str, right: tree.Expression, scope: Scope
) -> str | None:
    is_date = _plain_type(left, scope) == t.DATE
    units = [unit for _, unit in right.parts] if isinstance(right, tree.Interval) else []
    if is_date and sign == "+" and units == ["day"]:
        return f"date_add({_text(left, scope)}, extractansiintervaldays({_text(right, scope)}))"
    is_made = isinstance(right, tree.Call) and right.name in _INTERVAL_MAKERS
    if is_made or units:
        return f"{_text(left, scope)} {sign} {_text(right, scope)}"
    if is_date and _plain_type(right, scope) in t.INTEGRAL:
        function = "date_add" if sign == "+" else "date_sub"
        return f"{function}({_text(left, scope)}, {_text(right, scope)})"
    return None


def _plain_type(node: tree.Expression, scope: Scope) -> t.DataType | None:
    """That of a column, a constant or a cast."""
    match node:
        case tree.Name():
            found = scope.find(node)
            return found[0].value.type if found and not found[1] else None
        case Resolved():
            return node.value.type
        case frame_tree.InnerAlias():
            return _plain_type(node.value, scope)
        case tree.Literal() | tree.TypedLiteral() | tree.Cast():
            return node.type
    return None
