"""A syntax tree as text that changes only when its meaning or its columns' names can."""

from dataclasses import fields
from functools import cache

from freshness_assets.compiler import tree
from freshness_assets.compiler.file_reads import is_path

_ANY_CASE = {
    (tree.Name, "parts"),
    (tree.Star, "qualifier"),
    (tree.Member, "name"),
    (tree.Lambda, "parameters"),
    (tree.TableReference, "parts"),
    (tree.Renamed, "name"),
    (tree.JoinClause, "using"),
    (tree.LateralView, "name"),
}
"""The fields that refer to something by name."""
_OUTPUTS = {
    (tree.Select, "items"),
    (tree.PipeStep, "select"),
    (tree.Pivot, "aggregates"),
    (tree.Pivot, "values"),
    (tree.Unpivot, "groups"),
}
"""The fields in which an expression without an alias names a column after itself."""


def fingerprint(root: tree.Syntax) -> str:
    """Fields at their defaults are left out, so that adding one to a node changes nothing."""
    words = []
    pending: list[tuple[object, bool, bool]] = [(root, False, False)]
    while pending:
        value, is_output, any_case = pending.pop()
        if isinstance(value, tree.Syntax):
            inherits = _makes_struct(value) or (is_output and not isinstance(value, tree.Aliased))
            members, given = vars(value), []
            kind: type = type(value)
            for name, default, outputs, refers in _fields_of(kind):
                if members[name] is not default and members[name] != default:
                    given.append(name)
                    pending.append((members[name], inherits or outputs, refers and not is_output))
            words.append(f"{kind.__name__}({','.join(reversed(given))})")
        elif isinstance(value, tuple):
            words.append(f"[{len(value)}]")
            pending += [(item, is_output, any_case) for item in reversed(value)]
        elif isinstance(value, str):
            words.append(repr(value.lower() if any_case and not is_path(value) else value))
        else:
            words.append(repr(value))
    return " ".join(words)


@cache
def _fields_of(kind: type) -> list[tuple[str, object, bool, bool]]:
    """Last first: each name and default, and whether it is in `_OUTPUTS` and in `_ANY_CASE`."""
    found = (field for field in reversed(fields(kind)) if field.compare)
    return [
        (f.name, f.default, (kind, f.name) in _OUTPUTS, (kind, f.name) in _ANY_CASE) for f in found
    ]


def _makes_struct(node: tree.Syntax) -> bool:
    """Whether the node names fields after its operands."""
    match node:
        case tree.Operation(operator="row") | tree.Call(parts=("struct" | "arrays_zip",)):
            return True
    return False
