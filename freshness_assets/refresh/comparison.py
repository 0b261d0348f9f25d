"""Compares two bags of rows, with doubles equal within a relative tolerance at any depth."""

from typing import TYPE_CHECKING

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

TOLERANCE = 1e-9


def count_differences(
    connection: "DuckDBPyConnection", schema: t.Schema, expected: Sql, actual: Sql
) -> tuple[int, int]:
    """How many rows `actual` lacks, and how many too many it has. Columns go by position.

    Exactly equal rows cancel first. The rest pair up, among rows that differ in nothing but their
    doubles, in the order of those doubles.
    """
    names = [sql("v{}", position) for position in range(len(schema))]
    parts = [_split(name, field.type, 0) for name, field in zip(names, schema, strict=True)]
    connection.execute(
        sql(
            """CREATE OR REPLACE TEMP TABLE unmatched AS
            SELECT exact, doubles, sum(sign) AS surplus FROM (
                SELECT {exact} AS exact, {doubles} AS doubles, sign FROM (
                    SELECT *, 1 FROM ({actual}) UNION ALL SELECT *, -1 FROM ({expected})
                ) AS sides({names}sign))
            GROUP BY ALL HAVING surplus <> 0""",
            exact=_record([exact for exact, _ in parts]),
            doubles=_concatenated([doubles for _, doubles in parts]),
            actual=actual,
            expected=expected,
            names=joined((sql("{}, ", name) for name in names), ""),
        )
    )
    counting = sql(
        """WITH ranked AS (
            SELECT exact, doubles, surplus > 0 AS extra, row_number() OVER (
                PARTITION BY exact, surplus > 0
                ORDER BY list_transform(doubles, lambda d: TRY_CAST(d AS FLOAT)), doubles) AS rank
            FROM unmatched, range(CAST(abs(surplus) AS BIGINT))
            WHERE len(doubles) > 0
        ), paired AS (
            SELECT count(*) AS pairs FROM ranked a JOIN ranked b
            ON a.extra AND NOT b.extra AND a.rank = b.rank AND a.exact IS NOT DISTINCT FROM b.exact
            WHERE list_bool_and(list_transform(list_zip(a.doubles, b.doubles), lambda p:
                p[1] IS NOT DISTINCT FROM p[2] OR coalesce(isfinite(p[1] - p[2])
                    AND abs(p[1] - p[2]) <= {} * greatest(abs(p[1]), abs(p[2])), FALSE)))
        )
        SELECT coalesce(-sum(surplus) FILTER (surplus < 0), 0) - (FROM paired),
               coalesce(sum(surplus) FILTER (surplus > 0), 0) - (FROM paired)
        FROM unmatched""",
        literal(TOLERANCE),
    )
    [(missing, extra)] = connection.execute(counting).fetchall()
    return missing, extra


def _split(value: Sql, data_type: t.DataType, depth: int) -> tuple[Sql, Sql | None]:
    """A value as the part that must be equal, and the list of its doubles if it can hold any."""
    match data_type:
        case t.MapType(key, member):
            entry = t.StructType((t.Field("key", key), t.Field("value", member)))
            return _split(sql("list_sort(map_entries({}))", value), t.ArrayType(entry), depth)
        case t.ArrayType(element):
            item = sql("item{}", depth)
            exact, doubles = _split(item, element, depth + 1)
            each = "list_transform({}, lambda {}: {})"
            return (
                sql(each, value, item, exact),
                doubles and sql("flatten({})", sql(each, value, item, doubles)),
            )
        case t.StructType(fields):
            members = ((sql("({}).{}", value, identifier(f.name)), f.type) for f in fields)
            parts = [_split(member, member_type, depth) for member, member_type in members]
            lists = [doubles for _, doubles in parts if doubles]
            exact = _record([sql("{} IS NULL", value), *(exact for exact, _ in parts)])
            return exact, _concatenated([*lists]) if lists else None
    if data_type in t.FLOATING:
        return sql("({} IS NULL)", value), sql("[CAST({} AS DOUBLE)]", value)
    return value, None


def _record(values: list[Sql]) -> Sql:
    members = [sql("f{} := {}", position, value) for position, value in enumerate(values)]
    return sql("struct_pack({})", joined(members)) if members else sql("0")


def _concatenated(lists: list[Sql | None]) -> Sql:
    return sql("list_concat({})", joined([sql("[]::DOUBLE[]"), *filter(None, lists)]))
