"""The aggregate and window functions that may be called.

A body gets a `ReducedRows` and its arguments, and is written once for GROUP BY and for OVER.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, LiteralString, TypeVar

from freshness_assets.compiler.plan import Scalar, SortKey, Volatility
from freshness_assets.compiler.render import sort_key
from freshness_assets.compiler.scalars.expressions import build, derived, volatile
from freshness_assets.compiler.scalars.registry import FunctionContext
from freshness_assets.compiler.scalars.signatures import Accepted
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, sql

Body = TypeVar("Body", bound=Callable[..., Scalar])
Modifier = Literal["distinct", "nulls", "within_group"]


@dataclass(frozen=True)
class ReducedRows:
    """The rows that a call reduces: a group or a window frame, and the call's modifiers."""

    context: FunctionContext
    distinct: bool = False
    where: Scalar | None = None
    order: tuple[SortKey, ...] = ()
    """From WITHIN GROUP."""
    ignore_nulls: bool | None = None
    over: Scalar | None = None
    """What stands in the parentheses after OVER."""

    def reduce(
        self,
        data_type: t.DataType,
        function: LiteralString,
        *arguments: Scalar,
        depends_on: Volatility = Volatility.NONE,
    ) -> Scalar:
        """A call of DuckDB's `function`, which must return the type that holds `data_type`."""
        inside: list[Sql] = [sql("DISTINCT")] if self.distinct else []
        inside.append(joined(argument.sql for argument in arguments))
        if self.order:
            inside.append(sql("ORDER BY {}", joined(map(sort_key, self.order))))
        if self.ignore_nulls:
            inside.append(sql("IGNORE NULLS"))
        text = sql("{}({})", sql(function), joined(inside, " "))
        if self.where:
            text = sql("{} FILTER (WHERE {})", text, self.where.sql)
        if self.over:
            text = sql("{} OVER ({})", text, self.over.sql)
        parts = [*arguments, *(key.value for key in self.order), self.where, self.over]
        return volatile(derived(sql("({})", text), data_type, filter(None, parts)), depends_on)

    def only(self, condition: Scalar) -> "ReducedRows":
        if self.where:
            condition = build(t.BOOLEAN, "{} AND {}", self.where, condition)
        return replace(self, where=condition)

    def guarded(self, value: Scalar) -> Scalar:
        """DuckDB evaluates arguments before FILTER, where they could fail on rows left out."""
        if self.where is None or value.column or value.constant:
            return value
        return build(value.type, "CASE WHEN {} THEN {} END", self.where, value)

    def having(self, *values: Scalar) -> "ReducedRows":
        """Those rows in which none of the values is NULL."""
        rows = self
        for value in values:
            rows = rows.only(build(t.BOOLEAN, "{} IS NOT NULL", value))
        return rows


@dataclass(frozen=True)
class Reducer:
    name: str
    """The first of the names that it was registered under."""
    parameters: tuple[Accepted, ...]
    body: Callable[..., Scalar]
    family: str
    modifiers: tuple[Modifier, ...]
    window_only: bool
    framed: bool


REDUCERS: dict[str, Reducer] = {}


def aggregate(
    names: str, *accepted: Accepted, modifiers: Sequence[Modifier] = ("distinct",)
) -> Callable[[Body], Body]:
    return _registration(names, accepted, modifiers, window_only=False, framed=True)


def window_function(
    names: str, *accepted: Accepted, modifiers: Sequence[Modifier] = (), framed: bool = False
) -> Callable[[Body], Body]:
    return _registration(names, accepted, modifiers, window_only=True, framed=framed)


def _registration(
    names: str,
    accepted: tuple[Accepted, ...],
    modifiers: Sequence[Modifier],
    *,
    window_only: bool,
    framed: bool,
) -> Callable[[Body], Body]:
    def register(body: Body) -> Body:
        family = body.__module__.rpartition(".")[2]
        spellings = names.split()
        found = Reducer(spellings[0], accepted, body, family, tuple(modifiers), window_only, framed)
        REDUCERS.update(dict.fromkeys(spellings, found))
        return body

    return register
