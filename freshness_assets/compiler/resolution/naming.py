"""The names of columns without an alias, which are Spark's for common expressions.

Streaming tables hold columns by these names, and queries name them: none may change.
"""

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
}


def unaliased(item: tree.Expression) -> tree.Expression:
    return item.value if isinstance(item, tree.Aliased) else item


def column_name(item: tree.Expression) -> str:
    inner = item
    while isinstance(inner, tree.Cast):
        inner = inner.value
    name = own_name(inner)
    return text_of(item) if name is None else name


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


def text_of(node: tree.Expression) -> str:
    match node:
        case tree.Literal(value=value):
            return _literal(value)
        case tree.TypedLiteral():
            return f"{str(node.type).upper()} '{node.text}'"
        case tree.Interval(parts=parts):
            return "INTERVAL " + " ".join(f"'{amount}' {unit.upper()}" for amount, unit in parts)
        case tree.Operation():
            return _operation(node.operator, [text_of(operand) for operand in node.operands])
        case tree.Call() if own_name(node) is None:
            return _call(node)
        case tree.Cast():
            target = str(node.type).upper()
            return f"{'TRY_' * node.lenient}CAST({text_of(node.value)} AS {target})"
        case tree.Case():
            branches = "".join(f" WHEN {text_of(a)} THEN {text_of(b)}" for a, b in node.branches)
            return (
                f"CASE{branches}{f' ELSE {text_of(node.otherwise)}' if node.otherwise else ''} END"
            )
        case tree.Member():
            return f"{text_of(node.value)}.{node.name}"
        case tree.Subscript():
            return f"{text_of(node.value)}[{text_of(node.index)}]"
        case frame_tree.UdfCall(function=function, arguments=arguments):
            match arguments:
                case (tree.Call(parts=("collect_list",), arguments=(tree.Call() as row,)),):
                    arguments = tuple(map(unaliased, row.arguments))
            return f"{function.name}({_listed(arguments)})"
        case frame_tree.UpdatedStruct(value=value, replacement=new):
            change = f"WithField({text_of(new)})" if new else "dropfield()"
            return f"update_fields({text_of(value)}, {change})"
        case tree.Lambda():
            return f"lambdafunction({text_of(node.body)}, {', '.join(node.parameters)})"
        case tree.Subquery(kind="in"):
            return f"({_listed(node.probe)} IN (listquery()))"
        case tree.Subquery():
            return "exists()" if node.kind == "exists" else "scalarsubquery()"
    return own_name(node) or "1"


def _literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case bytes():
            return f"X'{value.hex().upper()}'"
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
    arguments = [text_of(argument) for argument in call.arguments]
    arguments += _DEFAULT_ARGUMENTS.get(call.name, ())[len(arguments) :]
    text = f"{call.name}({'DISTINCT ' * call.distinct}{', '.join(arguments)})"
    if call.name == "if":
        text = f"(IF{text[2:]})"
    if call.where:
        text += f" FILTER (WHERE {text_of(call.where)})"
    return f"{text} OVER ({window_text(call.over, call.name)})" if call.over else text


def window_text(spec: tree.WindowSpec, function: str) -> str:
    keys = ", ".join(
        f"{text_of(key.value)} {'DESC' if key.descending else 'ASC'} "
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
    return ", ".join(map(text_of, nodes))
