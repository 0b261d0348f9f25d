"""A syntax tree as text that changes only when its meaning or its columns' names can."""

from dataclasses import fields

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
            given = [f for f in fields(value) if f.compare and getattr(value, f.name) != f.default]
            words.append(f"{type(value).__name__}({','.join(field.name for field in given)})")
            for field in reversed(given):
                place = type(value), field.name
                names = (
                    place in _OUTPUTS
                    or _makes_struct(value)
                    or (is_output and not isinstance(value, tree.Aliased))
                )
                pending.append(
                    (getattr(value, field.name), names, place in _ANY_CASE and not is_output)
                )
        elif isinstance(value, tuple):
            words.append(f"[{len(value)}]")
            pending += [(item, is_output, any_case) for item in reversed(value)]
        elif isinstance(value, str):
            words.append(repr(value.lower() if any_case and not is_path(value) else value))
        else:
            words.append(repr(value))
    return " ".join(words)


def _makes_struct(node: tree.Syntax) -> bool:
    """Whether the node names fields after its operands."""
    match node:
        case tree.Operation(operator="row") | tree.Call(parts=("struct" | "arrays_zip",)):
            return True
    return False
