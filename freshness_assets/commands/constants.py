"""Computes a value once, and spells it as a constant of SQL that has the same type."""

import pyarrow as pa

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.context import ScriptContext
from freshness_assets.commands.queries import run_query
from freshness_assets.compiler.functions.variants import HELD
from freshness_assets.compiler.parser import parse_expression
from freshness_assets.compiler.parsing.literals import type_text
from freshness_assets.definitions import types as t
from freshness_assets.loading.ddl.parameters import SqlConstant, literal
from freshness_assets.problems import DefinitionError, SourceLocation


def evaluate(
    text: str, origin: SourceLocation, context: ScriptContext, wanted: t.DataType | None = None
) -> tuple[t.DataType, SqlConstant]:
    parse_expression(text, origin)
    value = f"CAST({text}\n AS {type_text(wanted)})" if wanted else text
    query = context.session.query(f"SELECT {value}", origin)
    result = run_query(query, QueryCatalog(context.graph), keep_tags=True)
    data_type = result.schema[0].type
    return data_type, SqlConstant(first_constant(result.rows.column(0), data_type, origin))


def first_constant(values: pa.ChunkedArray, data_type: t.DataType, origin: SourceLocation) -> str:
    """NULL, if there is no value."""
    try:
        return _as_constant(values[0].as_py() if len(values) else None, data_type)
    except (OverflowError, ValueError):
        raise DefinitionError("A variable holds dates from the year 1 to 9999.", origin) from None


def _as_constant(value: object, data_type: t.DataType) -> str:
    """`value` is as Arrow gives it to Python."""
    match value, data_type:
        case None, _:
            text = "NULL"
        case _, t.STRING | t.INT | t.BOOLEAN:
            return literal(value)
        case list(items), t.ArrayType(element):
            text = f"array({', '.join(_as_constant(item, element) for item in items)})"
        case list(pairs), t.MapType(key, item):
            entries = (f"{_as_constant(k, key)}, {_as_constant(v, item)}" for k, v in pairs)
            text = f"map({', '.join(entries)})"
        case dict(members), t.StructType(fields):
            values = map(_as_constant, members.values(), (field.type for field in fields))
            text = f"struct({', '.join(values)})"
        case (int(months), int(days), int(nanoseconds)), t.IntervalType(start):
            seconds = f"{nanoseconds // 1000}BD * 0.000001"
            text = f"make_interval(0, {months}, 0, {days}, 0, 0, {seconds})"
            if start:
                day_time = f"make_dt_interval({days}, 0, 0, {seconds})"
                text = f"make_ym_interval(0, {months})" if start in ("year", "month") else day_time
        case str(), t.VARIANT:
            return f"`{HELD}`({literal(value)})"
        case _:
            text = literal(str(value) if data_type == t.TIMESTAMP_NTZ else value)
    return f"CAST({text} AS {type_text(data_type)})"
