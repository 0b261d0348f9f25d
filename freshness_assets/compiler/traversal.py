"""Walks over plans."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any, TypeVar

from freshness_assets.compiler.plan import (
    Aggregation,
    Column,
    Node,
    Projection,
    Scalar,
    SortKey,
    Values,
    Volatility,
)

N = TypeVar("N", bound=Node)


def walk(root: Node, left_out: Container[Node] = ()) -> Iterator[Node]:
    """The node and everything below it, parents first, but for the subtrees `left_out`."""
    pending = [root]
    while pending:
        if (node := pending.pop()) not in left_out:
            yield node
            pending += reversed(node.inputs)


def stored_kind(node: Node) -> str:
    """The operator's name in the plan hashes that tables store, which must never change."""
    return "Project" if isinstance(node, Projection) else type(node).__name__


def with_inputs(node: N, inputs: Sequence[Node]) -> N:
    """The same operator over other inputs, given in the order of `node.inputs`."""
    remaining = iter(inputs)
    changes: dict[str, Any] = {}
    for name, value in vars(node).items():
        if isinstance(value, Node):
            changes[name] = next(remaining)
        elif isinstance(value, tuple) and value and isinstance(value[0], Node):
            changes[name] = tuple(next(remaining) for _ in value)
    return replace(node, **changes)


def scalars_of(node: Node) -> list[Scalar]:
    """The expressions that this one operator evaluates."""
    found = []
    for value in vars(node).values():
        for member in value if isinstance(value, tuple) else (value,):
            if isinstance(member, Scalar):
                found.append(member)
            elif isinstance(member, Aggregation | SortKey):
                found.append(member.value)
    return found


def reads_of(scalars: Iterable[Scalar]) -> frozenset[Column]:
    return frozenset().union(*(scalar.reads for scalar in scalars))


def outer_reads(root: Node) -> frozenset[Column]:
    """The columns of enclosing queries that a subquery reads."""
    nodes = list(walk(root))
    read = reads_of(scalar for node in nodes for scalar in scalars_of(node))
    return read.difference(*(node.columns for node in nodes))


def own_volatility(node: Node) -> Volatility:
    """Of the expressions that this one operator evaluates."""
    given = node.volatility if isinstance(node, Values) else Volatility.NONE
    return reduce(or_, (scalar.volatility for scalar in scalars_of(node)), given)


def volatility_of(root: Node) -> Volatility:
    """Of every expression in the plan together."""
    return reduce(or_, map(own_volatility, walk(root)))
