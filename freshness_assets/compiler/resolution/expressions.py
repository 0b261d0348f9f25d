"""Types an expression, resolving its names in Spark's order of precedence."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import frame_tree, library, tree
from freshness_assets.compiler.functions import json_paths, subscripts, variants
from freshness_assets.compiler.parser import parse_expression
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.resolution import calls, stars, subqueries
from freshness_assets.compiler.resolution.dataframes.values import bind_frame_expression
from freshness_assets.compiler.resolution.environment import Environment, located
from freshness_assets.compiler.resolution.pending import Pending
from freshness_assets.compiler.resolution.scopes import Resolved, Scope
from freshness_assets.compiler.scalars.casts import cast, written_cast
from freshness_assets.compiler.scalars.constants import fold
from freshness_assets.compiler.scalars.intervals import interval
from freshness_assets.compiler.scalars.kinds import is_numeric
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, did_you_mean

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.grouping import Grouping

Aliases = Mapping[str, Sequence[Callable[["Binder"], Scalar]]]
"""The select list's names in lower case, each with what yields the columns so named."""

_WITHOUT_PARENTHESES = ("current_date", "current_timestamp", "current_user", "session_user")


@dataclass(frozen=True)
class Binder:
    """Where an expression stands. What it lacks, such as `windows`, the expression may not use."""

    env: Environment
    scope: Scope
    clause: str
    pending: Pending | None = None
    grouping: Grouping | None = None
    windows: Mapping[str, tree.WindowSpec] | None = None
    aliases: Aliases = field(default_factory=dict)
    aliases_first: bool = False
    variables: Mapping[str, Scalar] = field(default_factory=dict)
    """Those of the enclosing lambda functions."""
    lambdas: int = 0
    in_function: bool = False
    """Whether `scope` holds a function's parameters, and not a query's columns."""

    def bind(self, node: tree.Expression) -> Scalar:
        try:
            return (self.grouping and self.grouping.key_for(node, self)) or self._bind(node)
        except DefinitionError as error:
            raise located(error, node.at) from None

    def condition(self, node: tree.Expression) -> Scalar:
        value = subqueries.bind_logic(node, self, filters=True)
        is_count = self.clause == "HAVING" and is_numeric(value.type)
        if value.type not in (t.BOOLEAN, t.VOID, t.STRING) and not is_count:
            raise DefinitionError(
                f"The condition in {self.clause} is {str(value.type).upper()}, not BOOLEAN."
                "\nCompare it with something.",
                node.at,
            )
        return cast(value, t.BOOLEAN)

    def conditions(self, node: tree.Expression | None) -> list[Scalar]:
        return [self.condition(part) for part in _conjuncts(node)] if node else []

    def whole_number(self, node: tree.Expression) -> int:
        value = self.bind(node)
        known = fold(value, self.env.context.time_zone) if value.type in t.INTEGRAL else None
        if known is None or not isinstance(known.value, int):
            raise DefinitionError(f"{self.clause} takes a constant whole number.", node.at)
        return known.value

    def call(self, name: str, *arguments: Scalar) -> Scalar:
        return library.call(name, arguments, self.env.context)

    def lookup(self, name: tree.Name) -> Scalar | None:
        first, fields = name.parts[0].lower(), name.parts[1:]
        if first in self.variables:
            return _members(self.variables[first], fields)
        if self.aliases_first and first in self.aliases and not self._is_qualified(name):
            return self._alias(name)
        if found := self._column(name):
            return found
        if first in _WITHOUT_PARENTHESES and not fields:
            return self.bind(tree.Call(name.at, (first,)))
        if first == "grouping__id" and self.grouping and not fields:
            return self.bind(tree.Call(name.at, ("grouping_id",)))
        if first in self.aliases:
            return self._alias(name)
        return self.env.outer.lookup(name) if self.env.outer else self._session_variable(name)

    def _session_variable(self, name: tree.Name) -> Scalar | None:
        """`v`, `session.v` or `system.session.v`, and then the fields of a struct."""
        parts, value_of = tuple(part.lower() for part in name.parts), self.env.query.variable
        for place in (("system", "session"), ("session",), ()):
            rest = parts[len(place) :]
            if value_of and rest and parts == (*place, *rest) and (text := value_of(rest[0])):
                value = Binder(self.env, Scope(), self.clause).bind(parse_expression(text, name.at))
                return _members(value, name.parts[len(place) + 1 :])
        return None

    def is_outer(self, name: tree.Name) -> bool:
        """Whether the name is a column of an enclosing query, and of nothing nearer."""
        first, outer = name.parts[0].lower(), self.env.outer
        if outer is None or first in {*self.variables, *self.aliases} or self.scope.find(name):
            return False
        return not outer.in_function if outer.scope.find(name) else outer.is_outer(name)

    def _column(self, name: tree.Name) -> Scalar | None:
        """After the select list, an alias stands in for a column that cannot be read."""
        try:
            found = self.scope.find(name)
            value = found and self._grouped(found[0].value, found[1])
            if found and value is None:
                raise _not_grouped(".".join(name.parts))
        except DefinitionError:
            if self.clause == "SELECT" or name.parts[0].lower() not in self.aliases:
                raise
            return self._alias(name)
        return value

    def _bind(self, node: tree.Expression) -> Scalar:
        match node:
            case tree.Name():
                return self.lookup(node) or self._unknown(node)
            case tree.Literal():
                return constant(node.value, node.type)
            case tree.Call():
                return calls.bind_call(node, self)
            case tree.Operation(operator="row"):
                return calls.bind_call(tree.Call(node.at, ("struct",), node.operands), self)
            case tree.Operation() | tree.Subquery() if subqueries.tests_membership(node):
                return subqueries.bind_logic(node, self, filters=False)
            case tree.Operation():
                return self._operation(node)
            case Resolved():
                if value := self._grouped(node.value, ()):
                    return value
                raise _not_grouped(node.name)
            case tree.Cast():
                return _cast(self.bind(node.value), node.type, node.lenient)
            case tree.Case():
                parts = [*(part for branch in node.branches for part in branch), node.otherwise]
                return self.call("case", *(self.bind(part) for part in parts if part))
            case tree.TypedLiteral():
                return cast(constant(node.text), node.type)
            case tree.Interval():
                return _interval(node)
            case tree.Member():
                return subscripts.member(self.bind(node.value), node.name)
            case tree.Subscript():
                return subscripts.subscript(self.bind(node.value), self.bind(node.index))
            case tree.JsonPath():
                return json_paths.extract(self.bind(node.value), node.steps)
            case tree.Subquery():
                return subqueries.bind_subquery(node, self)
            case frame_tree.FrameExpression():
                return bind_frame_expression(node, self)
        what = {tree.Star: "*", tree.Lambda: "A lambda function"}.get(type(node), "An alias")
        raise DefinitionError(f"{what} cannot stand here in {self.clause}.")

    def _operation(self, node: tree.Operation) -> Scalar:
        name = "concat" if node.operator == "||" else node.operator
        operands = node.operands
        if self.grouping and name == "concat" and len(operands) > 2:
            # `a || b` may be a grouping key within `a || b || c`.
            operands = (replace(node, operands=operands[:-1]), operands[-1])
        if name == "in":
            operands = (operands[0], *stars.expanded(operands[1:], self))
        return self.call(name, *map(self.bind, operands))

    def _is_qualified(self, name: tree.Name) -> bool:
        found = self.scope.find(name) if len(name.parts) > 1 else None
        return found is not None and len(found[1]) < len(name.parts) - 1

    def _alias(self, name: tree.Name) -> Scalar:
        values = [make(self) for make in self.aliases[name.parts[0].lower()]]
        if len({value.sql for value in values}) > 1 or (values[1:] and values[0].constant):
            raise DefinitionError(
                f'The select list has {len(values)} columns named "{name.parts[0]}".'
                "\nGive them different aliases."
            )
        return _members(values[0], name.parts[1:])

    def _grouped(self, value: Scalar, fields: Sequence[str]) -> Scalar | None:
        """A column's nested field, by way of a grouping key if there is a GROUP BY."""
        if self.grouping is None:
            return _members(value, fields)
        if key := self.grouping.key_of(value):
            return _members(key, fields)
        return self._grouped(subscripts.member(value, fields[0]), fields[1:]) if fields else None

    def _unknown(self, name: tree.Name) -> Scalar:
        written, entries = ".".join(name.parts), self.scope.entries
        choices = [*(entry.name for entry in entries), *self.aliases, *self.variables]
        if len(name.parts) > 1:
            choices = [".".join((*entry.qualifier[-1:], entry.name)) for entry in entries]
        visible = dict.fromkeys(entry.name for entry in self.scope.visible)
        names = [column for column in visible if not column.startswith("__freshness")]
        listing = f"\nThe columns are {', '.join(names[:12])}{', …' if names[12:] else '.'}"
        hint = did_you_mean(written, choices) or (listing if names else "")
        raise DefinitionError(f'There is no column "{written}" for {self.clause}.{hint}')

    def over_rows(self, clause: str) -> Binder:
        """For what is evaluated on each input row before grouping."""
        return replace(
            self, clause=clause, grouping=None, windows=None, aliases={}, aliases_first=False
        )


def _members(value: Scalar, fields: Sequence[str]) -> Scalar:
    for name in fields:
        value = subscripts.member(value, name)
    return value


def _not_grouped(name: str) -> DefinitionError:
    return DefinitionError(
        f'"{name}" is neither in GROUP BY nor inside an aggregate function.\n'
        f"Add it to GROUP BY, or write any_value({name})."
    )


def _cast(value: Scalar, target: t.DataType, lenient: bool) -> Scalar:
    if value.type == t.VARIANT:
        return variants.from_variant(value, target, lenient)
    if target == t.VARIANT:
        return variants.to_variant(value)
    return written_cast(value, target, lenient)


def _interval(node: tree.Interval) -> Scalar:
    amount, unit = node.parts[0]
    if " to " not in unit and any(re.search("[a-z]", n.lower()) for n, _ in node.parts):
        raise DefinitionError(f"INTERVAL '{amount}' {unit.upper()} needs a number before the unit.")
    if len(node.parts) == 1:
        return interval(amount, *unit.split(" to "))
    return interval(" ".join(word for part in node.parts for word in part))


def _conjuncts(node: tree.Expression) -> list[tree.Expression]:
    """The parts that must all hold: `(a AND b) OR (a AND c)` is `a` and `b OR c`."""
    if not isinstance(node, tree.Operation) or node.operator not in ("and", "or"):
        return [node]
    groups = [_conjuncts(operand) for operand in node.operands]
    if node.operator == "and":
        return [part for group in groups for part in group]
    common = [part for part in groups[0] if all(part in group for group in groups[1:])]
    common = [part for part in common if _is_simple_comparison(part)]
    if not common:
        return [node]
    rests = [tuple(part for part in group if part not in common) for group in groups]
    if not all(rests):
        return common
    options = [
        rest[0] if len(rest) == 1 else tree.Operation(node.at, "and", rest) for rest in rests
    ]
    return [*common, tree.Operation(node.at, "or", tuple(options))]


def _is_simple_comparison(node: tree.Expression) -> bool:
    """Only these move ahead of their neighbours, which may have been guarding against an error."""
    return (
        isinstance(node, tree.Operation)
        and node.operator in ("=", "<=>", "in")
        and all(isinstance(operand, tree.Name | tree.Literal) for operand in node.operands)
    )
