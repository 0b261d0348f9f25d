"""A Column as an expression of our tree."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pyspark.sql.connect import expressions as client
from pyspark.sql.connect.window import WindowSpec

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.resolution.environment import located
from freshness_assets.dataframes import calls, constants, udf_calls
from freshness_assets.dataframes.data_types import read_type
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, SourceLocation

if TYPE_CHECKING:
    from freshness_assets.dataframes.session import FrameSession

_NAME_PART = re.compile(r"`((?:[^`]|``)*)`|([^.`]+)")
_UNBOUNDED = 2**63 - 1


def name_parts(text: str, at: SourceLocation) -> tuple[str, ...]:
    """A name as `col` takes it: any characters, with dots between its parts."""
    found = list(_NAME_PART.finditer(text))
    if not found or ".".join(part[0] for part in found) != text:
        raise DefinitionError(
            f'"{text}" is not a name.\nPut backticks around a part that holds a dot.', at
        )
    return tuple(part[2] or part[1].replace("``", "`") for part in found)


@dataclass(frozen=True)
class ColumnLowering:
    session: FrameSession
    variables: Mapping[str, str] = field(default_factory=dict)
    """The client numbers lambdas' variables across a process. Ours go by their depth."""
    spells: bool = False
    """It gives what Spark names a column after: aliases stay, and a frame's bounds have signs."""

    def items(self, columns: Iterable[Any]) -> tuple[tree.Expression, ...]:
        return tuple(map(self._named_item, columns))

    def _named_item(self, column: Any) -> tree.Expression:
        item = self.item(column)
        if isinstance(item, tree.Aliased | tree.Name):
            return item
        spelling = replace(self, spells=True).item(column)
        return item if spelling == item else frame_tree.Spelt(item.at, item, spelling)

    def item(self, column: Any) -> tree.Expression:
        """For a select list, where an alias counts."""
        node = _expression(column)
        named = node
        while isinstance(named, client.CastExpression):
            named = named._expr
        if isinstance(named, client.ColumnAlias):
            return tree.Aliased(self.session.origin(node), self.value(node), tuple(named._alias))
        if isinstance(node, client.SQLExpression):
            return self.session.sql_item(node._expr, self.session.origin(node))
        return self.value(node)

    def values(self, columns: Iterable[Any]) -> tuple[tree.Expression, ...]:
        return tuple(map(self.value, columns))

    def value(self, column: Any) -> tree.Expression:
        node = _expression(column)
        at = self.session.origin(node)
        try:
            return self._value(node, at)
        except DefinitionError as error:
            raise located(error, at) from None

    def ordering(self, column: Any) -> tree.Ordering:
        node: Any = _expression(column)
        value = self.value(node._child)
        return tree.Ordering(value.at, value, not node._ascending, node._nullsFirst)

    def _value(self, node: client.Expression, at: SourceLocation) -> tree.Expression:
        match node:
            case client.ColumnReference():
                parts = name_parts(node._unparsed_identifier, at)
                if node._plan_id is None or node._is_metadata_column:
                    return tree.Name(at, parts)
                return frame_tree.FrameName(at, parts, node._plan_id)
            case client.LiteralExpression():
                return constants.of_literal(node, at)
            case client.UnresolvedFunction() | client.CallFunction():
                return self._call(node, at)
            case client.ColumnAlias():
                return self._without_alias(self.value(node._child), node._alias[0])
            case client.SQLExpression():
                found = self.session.sql_item(node._expr, at)
                if isinstance(found, tree.Aliased):
                    return self._without_alias(found.value, found.names[0])
                return found
            case client.CastExpression():
                target = read_type(node._data_type)
                return tree.Cast(at, self.value(node._expr), target, node._eval_mode == "try")
            case client.CaseWhen():
                branches = tuple((self.value(a), self.value(b)) for a, b in node._branches)
                otherwise = self.value(node._else_value) if node._else_value else None
                return tree.Case(at, branches, otherwise)
            case client.UnresolvedExtractValue():
                base, key = self.values((node._child, node._extraction))
                if isinstance(key, tree.Literal) and isinstance(key.value, str):
                    return tree.Member(at, base, key.value)
                return tree.Subscript(at, base, key)
            case client.UnresolvedStar():
                if node._plan_id is not None:
                    return frame_tree.FrameStar(at, frame=node._plan_id)
                written = node._unparsed_target
                return tree.Star(at, name_parts(written[:-2], at) if written else ())
            case client.UnresolvedRegex():
                return _matching(node.col_name, at)
            case client.WindowExpression():
                return self._over(self.value(node._windowFunction), node._windowSpec, at)
            case client.LambdaFunction():
                given = [variable._name_parts[0] for variable in node._arguments]
                names = {old: f"lambda {len(self.variables) + n}" for n, old in enumerate(given)}
                inner = replace(self, variables={**self.variables, **names})
                return tree.Lambda(at, tuple(names.values()), inner.value(node._function))
            case client.UnresolvedNamedLambdaVariable():
                return tree.Name(at, (self.variables[node._name_parts[0]],))
            case client.WithField() | client.DropField():
                new = self.value(node._valueExpr) if isinstance(node, client.WithField) else None
                path = name_parts(node._fieldName, at)
                return frame_tree.UpdatedStruct(at, self.value(node._structExpr), path, new)
            case client.SubqueryExpression() if node._subquery_type != "table_arg":
                kind: Any = node._subquery_type
                probe = self.values(node._in_subquery_values)
                return tree.Subquery(at, self.session.lower(node._plan), kind, probe)
            case client.CommonInlineUserDefinedFunction():
                given = [(getattr(a, "_key", None), a) for a in node._arguments]
                arguments = self.values(a._value if key else a for key, a in given)
                keywords = tuple(key for key, _ in given if key)
                return udf_calls.call(
                    self.session, udf_calls.of_node(node), arguments, keywords, at
                )
            case client.SortOrder():
                raise DefinitionError("asc and desc belong in sort, or in a window's orderBy.")
        raise DefinitionError(f"A column of the kind {type(node).__name__} is not supported.")

    def _without_alias(self, value: tree.Expression, name: str) -> tree.Expression:
        return frame_tree.InnerAlias(value.at, value, name) if self.spells else value

    def _call(self, node: Any, at: SourceLocation) -> tree.Expression:
        name, given = node._name.lower(), node._args
        if name in ("and", "or"):
            # `reduce` makes chains that are too deep to recurse into.
            while getattr(given[0], "_name", None) == name and len(given[0]._args) == 2:
                given = [*given[0]._args, *given[1:]]
        if name == "in" and len(given) == 1:
            return tree.Literal(at, False, t.BOOLEAN)
        arguments = tuple(
            map(self._field if name in ("struct", "arrays_zip") else self.value, given)
        )
        call = tree.Call(at, name_parts(name, at), arguments, distinct=_is_distinct(node))
        return self.session.registered(call) or calls.in_sql_form(call)

    def _field(self, node: client.Expression) -> tree.Expression:
        is_value = self.spells or isinstance(node, client.CastExpression)
        item = self.value(node) if is_value else self.item(node)
        return tree.Aliased(item.at, item, (item.name,)) if isinstance(item, tree.Member) else item

    def _over(
        self, call: tree.Expression, window: WindowSpec, at: SourceLocation
    ) -> tree.Expression:
        frame = None
        if given := window._frame:
            ends = (_bound(offset, at, self.spells) for offset in (given._start, given._end))
            frame = tree.Frame(at, "rows" if given._isRowFrame else "range", *ends)
        order = tuple(map(self.ordering, window._orderSpec))
        spec = tree.WindowSpec(at, None, self.values(window._partitionSpec), order, frame)
        match call:
            case tree.Call():
                return replace(call, over=spec)
            case frame_tree.UdfCall(arguments=(tree.Call(parts=("collect_list",)) as rows,)):
                return replace(call, arguments=(replace(rows, over=spec),))
        raise DefinitionError("over follows an aggregate or a window function.")


def _expression(column: Any) -> client.Expression:
    return column if isinstance(column, client.Expression) else column._expr


def _is_distinct(node: client.Expression) -> bool:
    return isinstance(node, client.UnresolvedFunction) and node._is_distinct


def _bound(offset: int, at: SourceLocation, signed: bool) -> tree.Bound:
    if offset == 0:
        return tree.Bound(at, "current")
    amount = tree.Literal(at, abs(offset), t.INT if abs(offset) < 2**31 else t.BIGINT)
    is_bounded = abs(offset) < _UNBOUNDED
    if signed and is_bounded:
        return tree.Bound(at, "following", replace(amount, value=offset))
    return tree.Bound(
        at, "preceding" if offset < 0 else "following", amount if is_bounded else None
    )


def _matching(text: str, at: SourceLocation) -> tree.Expression:
    """Without backticks it is a plain name."""
    if not re.fullmatch("`.+`", text):
        return tree.Name(at, name_parts(text, at))
    try:
        re.compile(text[1:-1])
    except re.error as error:
        raise DefinitionError(f"colRegex cannot read {text}: {error}.") from None
    return frame_tree.MatchingColumns(at, text[1:-1])
