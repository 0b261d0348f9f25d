"""Columns that expressions need beneath them: subqueries, window functions and aliases."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from freshness_assets.compiler.plan import (
    Apply,
    Column,
    Node,
    Scalar,
    Volatility,
    Window,
    extend,
    reference,
)
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.traversal import outer_reads, reads_of
from freshness_assets.definitions import types as t


@dataclass(frozen=True)
class _PendingStep:
    reads: frozenset[Column]
    value: Scalar | None = None
    partition: tuple[Scalar, ...] | None = None
    subquery: Node | None = None
    kind: Literal["scalar", "exists", "in"] = "scalar"
    probe: tuple[Scalar, ...] = ()


class Pending:
    """Hands out columns at once, and adds the operators for them only where they are read."""

    def __init__(self, env: Environment) -> None:
        self.env = env
        self._steps: dict[Column, _PendingStep] = {}
        self._windows: dict[str, Scalar] = {}

    def computed(self, value: Scalar) -> Scalar:
        """A value that is evaluated once, however often it is read."""
        if value.column or value.constant:
            return value
        return self._add(value.type, _PendingStep(value.reads, value))

    def windowed(self, function: Scalar, partition: tuple[Scalar, ...]) -> Scalar:
        if function.sql not in self._windows:
            step = _PendingStep(function.reads, function, partition)
            self._windows[function.sql] = self._add(function.type, step)
        return self._windows[function.sql]

    def subquery(
        self, node: Node, kind: Literal["scalar", "exists", "in"], probe: tuple[Scalar, ...] = ()
    ) -> Scalar:
        step = _PendingStep(
            outer_reads(node) | reads_of(probe), subquery=node, kind=kind, probe=probe
        )
        return self._add(node.columns[0].type if kind == "scalar" else t.BOOLEAN, step)

    def needs_window(self, values: Iterable[Scalar]) -> bool:
        return any(step.partition is not None for step in self._needed(values).values())

    def is_random(self, value: Scalar) -> bool:
        parts = [value, *(step.value for step in self._needed([value]).values())]
        return any(Volatility.RANDOM in part.volatility for part in parts if part)

    def inputs_of(self, value: Scalar) -> frozenset[Column]:
        """What a value reads, looking through the columns that are still to be made."""
        needed = self._needed([value])
        return value.reads.union(*(step.reads for step in needed.values())).difference(needed)

    def correlation_of(self, awaited: Scalar) -> frozenset[Column]:
        """What a subquery reads inside itself, which leaves out the values before its IN."""
        subquery = self._steps[awaited.column].subquery if awaited.column else None
        return outer_reads(subquery) if subquery else frozenset()

    def awaited_by(self, values: Iterable[Scalar]) -> list[Scalar]:
        return [reference(column) for column in self._needed(values)]

    def provide(self, node: Node, values: Iterable[Scalar]) -> Node:
        """`node` with the columns that `values` still lack."""
        needed = self._needed(values)
        while needed:
            ready = {c: step for c, step in needed.items() if step.reads.isdisjoint(needed)}
            node = _extended(node, ready)
            for column in ready:
                del needed[column], self._steps[column]
        return node

    def _add(self, data_type: t.DataType, step: _PendingStep) -> Scalar:
        column = self.env.column("", data_type)
        self._steps[column] = step
        return reference(column)

    def _needed(self, values: Iterable[Scalar]) -> dict[Column, _PendingStep]:
        if not self._steps:
            return {}
        wanted = set(reads_of(values))
        for column, step in reversed(self._steps.items()):
            if column in wanted:
                wanted |= step.reads
        return {column: step for column, step in self._steps.items() if column in wanted}


def _extended(node: Node, steps: dict[Column, _PendingStep]) -> Node:
    groups: dict[tuple[Scalar, ...] | None, dict[Column, Scalar]] = defaultdict(dict)
    for column, step in steps.items():
        if step.subquery:
            node = Apply((*node.columns, column), node, step.subquery, step.kind, step.probe)
        elif step.value:
            groups[step.partition][column] = step.value
    for partition, values in groups.items():
        if partition is None:
            node = extend(node, values)
        else:
            node = Window((*node.columns, *values), node, partition, tuple(values.values()))
    return node
