"""The names that Spark gives to columns without an alias."""

import math
from collections.abc import Iterable
from decimal import Decimal

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.resolution.scopes import Resolved
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError
from freshness_assets.secrets import redacted

_TEMPLATES = {
    "not": "(NOT {})",
    "negative": "(- {})",
    "positive": "(+ {})",
    "~": "~{}",
    "isnull": "({} IS NULL)",
    "isnotnull": "({} IS NOT NULL)",
    "!=": "(NOT ({} = {}))",
    "like": "{} LIKE {}",
    "ilike": "ilike({}, {})",
    "rlike": "RLIKE({}, {})",
    "between": "between({}, {}, {})",
}
_RANKS = ("row_number", "rank", "dense_rank", "percent_rank", "ntile")
_DEFAULT_ARGUMENTS = {
    "round": ("", "0"),
    "bround": ("", "0"),
    "split": ("", "", "-1"),
    "sort_array": ("", "true"),
    "listagg": ("", "NULL"),
    "percentile": ("", "", "1"),
    "percentile_approx": ("", "", "10000"),
    "substring": ("", "", "2147483647"),
    "regexp_replace": ("", "", "", "1"),
    "regexp_extract": ("", "", "1"),
    "substr": ("", "", "2147483647"),
    "string_agg": ("", "NULL"),
    "position": ("", "", "1"),
}
_IN_CAPITALS = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "cot", "csc"),
    *("sec", "sin", "sinh", "tan", "tanh", "degrees", "radians", "hypot", "e", "pi", "signum"),
    *("cbrt", "sqrt", "exp", "expm1", "log", "log10", "log1p", "log2", "power", "ceil", "floor"),
    *("regexp", "regexp_like"),
)
# Their schemas and options are left out.
_OF_FIRST_ARGUMENT = ("from_json", "to_json", "from_csv", "to_csv")
_TRIMMED_SIDES = {"trim": "BOTH", "ltrim": "LEADING", "rtrim": "TRAILING"}
_VARIABLE = "namedlambdavariable()"


def unaliased(item: tree.Expression) -> tree.Expression:
    return item.value if isinstance(item, tree.Aliased) else item


def column_name(item: tree.Expression) -> str:
    inner = item
    while isinstance(inner, tree.Cast):
        inner = inner.value
    name = own_name(inner)
    return _text(item) if name is None else name


def field_name(item: tree.Expression, position: int) -> str:
    """Of an argument of `struct`."""
    return own_name(item) or f"col{position + 1}"


def ordinal(node: tree.Expression, width: int, clause: str) -> int | None:
    """The position, from 0, of the select list's item that a number stands for."""
    if not (isinstance(node, tree.Literal) and node.type == t.INT and isinstance(node.value, int)):
        return None
    if not 1 <= node.value <= width:
        raise DefinitionError(
            f"{clause} {node.value} names no column: the select list has {width}.", node.at
        )
    return node.value - 1


def own_name(node: tree.Expression) -> str | None:
    match node:
        case tree.Aliased(names=names):
            return names[0]
        case tree.Name(parts=parts):
            is_function = len(parts) == 1 and parts[0].lower() in (
                "current_date",
                "current_timestamp",
            )
            return f"{parts[0].lower()}()" if is_function else parts[-1]
        case Resolved(name=name):
            return name
        case tree.Call(parts=("window",) | ("session_window",)):
            return node.name
        case tree.JsonPath(steps=steps):
            return next((step.key for step in reversed(steps) if isinstance(step.key, str)), None)
    return None


def _text(node: tree.Expression) -> str:
    match node:
        case tree.Literal(value=value):
            return _literal(value)
        case tree.TypedLiteral():
            return f"{str(node.type).upper()} '{node.text}'"
        case tree.Interval(parts=parts):
            return "INTERVAL " + " ".join(f"'{amount}' {unit.upper()}" for amount, unit in parts)
        case tree.Operation():
            return _operation(node.operator, [_text(operand) for operand in node.operands])
        case tree.Call() if own_name(node) is None:
            return _call(node)
        case tree.Cast():
            target = str(node.type).upper()
            return f"{'TRY_' * node.lenient}CAST({_text(node.value)} AS {target})"
        case tree.Case():
            branches = "".join(f" WHEN {_text(a)} THEN {_text(b)}" for a, b in node.branches)
            return f"CASE{branches}{f' ELSE {_text(node.otherwise)}' if node.otherwise else ''} END"
        case tree.Member():
            return f"{_text(node.value)}.{node.name}"
        case tree.Subscript():
            return f"{_text(node.value)}[{_text(node.index)}]"
        case frame_tree.UdfCall(function=function, arguments=arguments):
            match arguments:
                case (tree.Call(parts=("collect_list",), arguments=(tree.Call() as row,)),):
                    arguments = tuple(map(unaliased, row.arguments))
            return f"{function.name}({_listed(arguments)})"
        case frame_tree.UpdatedStruct(value=value, replacement=new):
            change = f"WithField({_text(new)})" if new else "dropfield()"
            return f"update_fields({_text(value)}, {change})"
        case tree.Lambda():
            return _lambda(node)
        case tree.Subquery(kind="in"):
            return f"({_listed(node.probe)} IN (listquery()))"
        case tree.Subquery():
            return "exists()" if node.kind == "exists" else "scalarsubquery()"
    return own_name(node) or "1"


def _lambda(function: tree.Lambda) -> str:
    def unnamed(node: tree.Syntax) -> tree.Syntax | None:
        is_variable = isinstance(node, tree.Name) and node.parts[0] in function.parameters
        return tree.Name(node.at, (_VARIABLE,)) if is_variable else None

    body = _text(frame_tree.rewritten(function.body, unnamed))
    return f"lambdafunction({', '.join([body, *(_VARIABLE for _ in function.parameters)])})"


def _literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case bytes():
            return f"X'{value.hex().upper()}'"
        case float() if not math.isfinite(value):
            return str(Decimal(value))
        case float() if value and not 1e-3 <= abs(value) < 1e7:
            digits, _, exponent = f"{Decimal(repr(value)).normalize():E}".partition("E")
            return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"
        case Decimal():
            return f"{value:f}"
    return redacted(str(value))


def _operation(operator: str, operands: list[str]) -> str:
    if operator in _TEMPLATES:
        return _TEMPLATES[operator].format(*operands)
    if operator == "in":
        return f"({operands[0]} IN ({', '.join(operands[1:])}))"
    if operator == "row":
        return f"named_struct({', '.join(operands)})"
    text = operands[0]
    symbol = operator if operator == "div" else operator.upper()
    for operand in operands[1:]:
        text = f"concat({text}, {operand})" if operator == "||" else f"({text} {symbol} {operand})"
    return text


def _call(call: tree.Call) -> str:
    arguments = [_text(argument) for argument in call.arguments]
    arguments += _DEFAULT_ARGUMENTS.get(call.name, ())[len(arguments) :]
    if call.name in _TRIMMED_SIDES and len(arguments) == 2:
        return f"TRIM({_TRIMMED_SIDES[call.name]} {arguments[0]} FROM {arguments[1]})"
    if call.name in _OF_FIRST_ARGUMENT:
        arguments = arguments[:1]
    is_scaled = call.name in ("ceil", "floor") and len(arguments) == 2
    name = call.name.upper() if call.name in _IN_CAPITALS and not is_scaled else call.name
    text = f"{name}({'DISTINCT ' * call.distinct}{', '.join(arguments)})"
    if call.name == "if":
        text = f"(IF{text[2:]})"
    if call.where:
        text += f" FILTER (WHERE {_text(call.where)})"
    return f"{text} OVER ({_window(call.over, call.name)})" if call.over else text


def _window(spec: tree.WindowSpec, function: str) -> str:
    keys = ", ".join(
        f"{_text(key.value)} {'DESC' if key.descending else 'ASC'} "
        f"NULLS {'FIRST' if key.nulls_first else 'LAST'}"
        for key in spec.order
    )
    clauses = [spec.base, spec.partition and f"PARTITION BY {_listed(spec.partition)}"]
    unit = "RANGE" if keys and function not in _RANKS else "ROWS"
    end = "CURRENT ROW" if keys else "UNBOUNDED FOLLOWING"
    frame = f"{unit} BETWEEN UNBOUNDED PRECEDING AND {end}"
    clauses += [keys and f"ORDER BY {keys}", None if spec.frame else frame]
    return " ".join(clause for clause in clauses if clause)


def _listed(nodes: Iterable[tree.Expression]) -> str:
    return ", ".join(map(_text, nodes))
