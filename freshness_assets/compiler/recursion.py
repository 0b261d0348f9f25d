"""A recursive CTE as DuckDB SQL that stops at limits on its depth, its rows and their bytes.

Each row carries the totals so far. They are running sums, which DuckDB streams, so a step that
multiplies its rows a millionfold is stopped partway and not when it has filled the memory.
"""

from freshness_assets.compiler import plan
from freshness_assets.compiler.scalars.expressions import fail
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, sql

MAX_ROWS = 10_000_000
MAX_BYTES = 256 << 20
# One value is made whole before it is counted, so it must be stopped well short of the total.
MAX_ROW_BYTES = 16 << 20

_ADVICE = "End it with a condition, or keep it from visiting a row twice."


def bounded_recursion(node: plan.Recursion, anchor: Sql, step: Sql) -> Sql:
    ids = joined(column.id for column in node.columns)
    size = joined((_bytes(column.id, column.type) for column in node.columns), " + ")
    too_deep = fail(
        f"A recursive CTE went more than {node.max_depth} levels deep. "
        "End it with a condition, or raise the limit with MAX RECURSION LEVEL."
    )
    too_many = fail(f"A recursive CTE made more than {MAX_ROWS:,} rows. {_ADVICE}")
    too_large = fail(f"A recursive CTE made more than {MAX_BYTES >> 20} MB of values. {_ADVICE}")
    too_wide = fail(
        f"A recursive CTE made more than {MAX_ROW_BYTES >> 20} MB in one row. {_ADVICE}"
    )

    def counted(rows: Sql, earlier: Sql) -> Sql:
        return sql(
            "SELECT * FROM (SELECT {ids}, depth + 1 AS depth,"
            " made_rows + row_number() OVER () AS made_rows,"
            " made_bytes + CAST(sum({size}) OVER (ROWS UNBOUNDED PRECEDING) AS BIGINT)"
            " AS made_bytes"
            " FROM ({rows}) AS made({ids}), ({earlier}) AS earlier(depth, made_rows, made_bytes))"
            " WHERE CASE WHEN depth > {max_depth} THEN {too_deep}"
            " WHEN made_rows > {max_rows} THEN {too_many}"
            " WHEN made_bytes > {max_bytes} THEN {too_large}"
            " WHEN {size} > {max_row_bytes} THEN {too_wide} ELSE TRUE END",
            ids=ids,
            size=size,
            rows=rows,
            earlier=earlier,
            max_depth=node.max_depth,
            max_rows=MAX_ROWS,
            max_bytes=MAX_BYTES,
            max_row_bytes=MAX_ROW_BYTES,
            too_wide=too_wide.sql,
            too_deep=too_deep.sql,
            too_many=too_many.sql,
            too_large=too_large.sql,
        )

    totals = sql("SELECT max(depth), max(made_rows), max(made_bytes) FROM {}", node.name)
    return sql(
        "SELECT {ids} FROM (WITH RECURSIVE {name}({ids}, depth, made_rows, made_bytes)"
        " AS ({anchor} UNION ALL {step}) FROM {name})",
        ids=ids,
        name=node.name,
        anchor=counted(anchor, sql("SELECT 0, 0::BIGINT, 0::BIGINT")),
        step=counted(step, totals),
    )


def _bytes(value: Sql, data_type: t.DataType, depth: int = 0) -> Sql:
    """Eight for each value at any depth, plus the length of text and binary values."""
    match data_type:
        case t.STRING | t.VARIANT:
            length = sql("strlen(CAST({} AS VARCHAR))", value)
        case t.BINARY:
            length = sql("octet_length({})", value)
        case t.ArrayType(element):
            member = sql("member_{}", depth)
            each = _bytes(member, element, depth + 1)
            length = sql("list_sum(list_transform({}, lambda {}: {}))", value, member, each)
        case t.MapType(key, item):
            entry = t.StructType((t.Field("key", key), t.Field("value", item)))
            return _bytes(sql("map_entries({})", value), t.ArrayType(entry), depth)
        case t.StructType(fields):
            parts = ((sql("({}).{}", value, identifier(f.name)), f.type) for f in fields)
            return joined((_bytes(*part, depth) for part in parts), " + ")
        case _:
            return sql("8")
    return sql("(8 + coalesce({}, 0))", length)
