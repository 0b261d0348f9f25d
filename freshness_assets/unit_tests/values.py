"""A test's rows as typed SQL. Each value is text, which is cast to its column's type."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation

from freshness_assets.compiler.library import call
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.padding import padded
from freshness_assets.compiler.scalars.registry import FunctionContext
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.types import cast as typed
from freshness_assets.libraries import DuckConnection
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.refresh.connection import QueryFailed, explaining_errors

_DAY = r"\d{4}-\d\d-\d\d"
_WHOLE = r"[+-]?(0|[1-9]\d{0,17})"
_NUMBER = r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?"
_LOOKS = {
    t.BOOLEAN: "true|false|True|False|TRUE|FALSE",
    t.BIGINT: _WHOLE,
    t.DOUBLE: _NUMBER,
    t.DATE: _DAY,
    t.TIMESTAMP: rf"{_DAY}([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?",
}


def typed_rows(
    connection: DuckConnection, rows: Sequence[ConfigNode], schema: t.Schema, of: str
) -> Sql:
    """A SELECT of `schema`'s columns by name, good for `connection`. `of` is whose they are."""
    cells = [_by_field(row, schema, f"a column of {of}") for row in rows]
    name = identifier(f"rows_{id(cells)}")
    try:
        with explaining_errors(None):
            select = _select(cells, schema)
            connection.execute(sql("CREATE OR REPLACE TEMP TABLE {} AS {}", name, select))
    except QueryFailed:
        for row in cells:
            for cell, field in zip(row, schema, strict=True):
                _require_castable(connection, cell, field)
        raise
    return sql("SELECT * FROM {}", name)


def schema_of_values(rows: Sequence[ConfigNode]) -> t.Schema:
    """The types that the values look like, for an input whose own are not known."""
    names: dict[str, str] = {}
    found: dict[str, list[ConfigNode]] = {}
    for row in rows:
        for name, cell in row.mapping().items():
            found.setdefault(names.setdefault(name.lower(), name), []).append(cell)
    return tuple(t.Field(name, _type_of(cells)) for name, cells in found.items())


def as_json(node: ConfigNode) -> str:
    """Numbers keep their digits, and a value in quotes stays a string."""
    if isinstance(node.value, Mapping):
        members = (f"{json.dumps(key)}: {as_json(each)}" for key, each in node.value.items())
        return f"{{{', '.join(members)}}}"
    if not isinstance(node.value, str | None):
        return f"[{', '.join(map(as_json, node.value))}]"
    is_bare = node.value and not node.quoted and re.fullmatch(f"{_NUMBER}|true|false", node.value)
    return node.text() if is_bare else json.dumps(node.value)


def _type_of(cells: Sequence[ConfigNode]) -> t.DataType:
    cells = [cell for cell in cells if cell]
    if cells and isinstance(cells[0].value, Mapping):
        return t.StructType(fields) if (fields := schema_of_values(cells)) else t.STRING
    if cells and not isinstance(cells[0].value, str):
        return t.ArrayType(_type_of([item for cell in cells for item in cell.sequence()]))
    if cells and not any(cell.quoted for cell in cells):
        for data_type, pattern in _LOOKS.items():
            if all(re.fullmatch(pattern, cell.text()) for cell in cells):
                return data_type
    return t.STRING


def _by_field(node: ConfigNode, fields: t.Schema, what: str) -> list[ConfigNode]:
    """A value for each field, which is null where the mapping has none."""
    names = [field.name for field in fields]
    known, given = {name.lower() for name in names}, dict[str, ConfigNode]()
    for name, cell in node.mapping().items():
        if name.lower() not in known:
            hint = did_you_mean(name[:100], names) or f"\nIt has: {', '.join(names)}."
            raise cell.error(f'"{name[:100]}" is not {what}.{hint}')
        if given.setdefault(name.lower(), cell) is not cell:
            raise cell.error(f'"{name}" is given twice.\nKeep only one.')
    return [given.get(name.lower(), node.holding(None)) for name in names]


def _select(cells: Sequence[Sequence[ConfigNode]], schema: t.Schema) -> Sql:
    names = [sql("v{}", position) for position in range(len(schema))]
    texts = [[_text(c, f.type) for c, f in zip(row, schema, strict=True)] for row in cells]
    values = joined(sql("({})", joined(row)) for row in texts or [[sql("NULL")] * len(schema)])
    outputs = []
    for position, (name, field) in enumerate(zip(names, schema, strict=True)):
        value = sql("NULL")
        if any(row[position] for row in cells):
            text = Scalar(typed(name, _as_text(field.type)), _as_text(field.type))
            is_json = field.type == t.VARIANT
            read = (
                call("parse_json", [text], FunctionContext()) if is_json else cast(text, field.type)
            )
            value = (padded(read, field.width) if field.width else read).sql
        outputs.append(sql("{} AS {}", typed(value, field.type), identifier(field.name)))
    template = "SELECT {} FROM (VALUES {}) AS given({}) LIMIT {}"
    return sql(template, joined(outputs), values, joined(names), len(cells))


def _as_text(data_type: t.DataType) -> t.DataType:
    return t.with_leaves(data_type, lambda _: t.STRING)


def _text(node: ConfigNode, data_type: t.DataType) -> Sql:
    """A constant of the type `_as_text(data_type)`."""
    match data_type:
        case _ if not node:
            value = sql("NULL")
        case t.ArrayType(element):
            value = sql("[{}]", joined(_text(item, element) for item in node.sequence()))
        case t.MapType(_, member):
            members = joined(_text(each, member) for each in node.mapping().values())
            value = sql("MAP({}, [{}])", literal(list(node.mapping())), members)
        case t.StructType(fields):
            pairs = zip(fields, _by_field(node, fields, f'a field of "{node.name}"'), strict=True)
            members = joined(
                sql("{} := {}", identifier(f.name), _text(c, f.type)) for f, c in pairs
            )
            value = sql("struct_pack({})", members)
        case t.VARIANT:
            return literal(as_json(node))
        case _:
            _require_exact(node, data_type)
            return literal(node.text())
    return typed(value, _as_text(data_type))


def _require_exact(node: ConfigNode, data_type: t.DataType) -> None:
    """A cast would round, and then a wrong value could pass."""
    loses = data_type == t.DATE and bool(re.search(r"[T ].*[1-9]", node.text().strip()))
    if isinstance(data_type, t.DecimalType):
        with suppress(InvalidOperation):
            number = Decimal(node.text())
            loses = number.is_finite() and round(number, data_type.scale) != number
    if loses:
        raise _misfit(node, data_type)


def _require_castable(connection: DuckConnection, cell: ConfigNode, field: t.Field) -> None:
    try:
        with explaining_errors(None):
            connection.sql(_select([[cell]], (field,))).to_arrow_table()
    except QueryFailed:
        raise _misfit(cell, field.type) from None


def _misfit(node: ConfigNode, data_type: t.DataType) -> DefinitionError:
    return node.error(
        f'"{node.name}" is of type {data_type}, which cannot hold {as_json(node)[:100]}.\n'
        "Correct the value."
    )
