"""The calls that the client spells otherwise than SQL does."""

from dataclasses import replace

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing.literals import type_text
from freshness_assets.dataframes.data_types import read_type
from freshness_assets.definitions import types as t

_OPERATORS = {
    **{symbol: symbol for symbol in ("+", "-", "*", "/", "%", "&", "|", "^", "~")},
    **{symbol: symbol for symbol in ("=", "<", "<=", ">", ">=", "<=>")},
    **{word: word for word in ("and", "or", "not", "in", "like", "ilike", "rlike")},
    **{word: word for word in ("positive", "isnull", "isnotnull")},
    "==": "=",
}
_SYNONYMS = {"mean": "avg", "average": "avg", "dateadd": "date_add"}
# These take IGNORE NULLS as the argument at that position.
_IGNORING_NULLS = {
    **dict.fromkeys(("first", "last", "first_value", "last_value", "any_value"), 1),
    "nth_value": 2,
}
_SEEDED = ("rand", "randn", "uuid", "shuffle", "uniform", "randstr")
# The client makes up a 63-bit seed where the user gave none.
LARGEST_CHOSEN_SEED = 2**32


def in_sql_form(call: tree.Call) -> tree.Expression:
    at, name, arguments = call.at, call.name, call.arguments
    if name in _OPERATORS:
        return tree.Operation(at, _OPERATORS[name], arguments) if arguments else call
    match name, arguments:
        case "input_file_name", ():
            return tree.Name(at, ("_metadata", "file_path"))
        case "monotonically_increasing_id", ():
            return replace(call, over=tree.WindowSpec(at))
        case "distributed_sequence_id", ():
            return in_sql_form(tree.Call(at, ("monotonically_increasing_id",)))
        case "from_json", (text, tree.Literal(value=str(schema)), *options) if schema[:1] == "{":
            written = tree.Literal(at, type_text(read_type(schema)), t.STRING)
            return replace(call, arguments=(text, written, *options))
        case "regexp_instr", (text, pattern, _):
            return replace(call, arguments=(text, pattern))  # Spark does not use the group.
        case "mode", (value, tree.Literal(value=False)):
            return replace(call, arguments=(value,))
        case _, (*others, tree.Literal(value=int(seed))) if name in _SEEDED:
            return replace(call, arguments=tuple(others)) if seed > LARGEST_CHOSEN_SEED else call
        case _, (*others, tree.Literal(value=bool(flag))) if _IGNORING_NULLS.get(name) == len(
            others
        ):
            return replace(call, arguments=tuple(others), ignore_nulls=flag or None)
    return replace(call, parts=(_SYNONYMS[name],)) if name in _SYNONYMS else call
