"""Puts the operands of `+`, `*`, `=` and their like in one order, so that keys can be matched."""

from dataclasses import replace
from typing import Any, TypeVar

from freshness_assets.compiler import tree
from freshness_assets.compiler.resolution import naming

T = TypeVar("T")

_MIRRORED = {
    **{symbol: symbol for symbol in ("+", "*", "=", "<=>", "!=", "&", "|", "^", "and", "or")},
    "<": ">",
    ">": "<",
    "<=": ">=",
    ">=": "<=",
}


def commutes(node: tree.Syntax) -> bool:
    return isinstance(node, tree.Operation) and node.operator in _MIRRORED


def commuted(node: T) -> T:
    """The node, or the tuple of nodes, with the operands of each such operator sorted by name."""
    result: Any = node
    if isinstance(node, tuple):
        result = tuple(map(commuted, node))
    elif isinstance(node, tree.Syntax):
        result = replace(node, **{name: commuted(part) for name, part in vars(node).items()})
    if isinstance(result, tree.Operation) and commutes(result):
        operands = tuple(sorted(result.operands, key=lambda o: naming.column_name(o).lower()))
        if operands != result.operands:
            result = replace(result, operator=_MIRRORED[result.operator], operands=operands)
    return result
