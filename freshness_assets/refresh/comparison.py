"""Compares two bags of rows, with doubles equal within a relative tolerance at any depth."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.variant_tags import shown
from freshness_assets.libraries import DuckConnection

TOLERANCE = 1e-9
_LONGEST_SHOWN = 200

ShownRow = Mapping[str, str]


@dataclass(frozen=True)
class RowDifference:
    """How many rows a bag lacks and how many too many it has, with some of each as text."""

    missing: int = 0
    extra: int = 0
    missing_rows: tuple[ShownRow, ...] = ()
    extra_rows: tuple[ShownRow, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.missing or self.extra)

    def lines(self) -> Iterator[str]:
        """A line for each of the rows, in YAML's flow style: "-" if missing, "+" if extra."""
        sides = ("-", self.missing, self.missing_rows), ("+", self.extra, self.extra_rows)
        for sign, count, rows in sides:
            for row in rows:
                yield f"{sign} {{{', '.join(f'{name}: {text}' for name, text in row.items())}}}"
            if count > len(rows):
                yield f"{sign} … and {count - len(rows):,} more"


def count_differences(
    connection: DuckConnection, schema: t.Schema, expected: Sql, actual: Sql
) -> tuple[int, int]:
    """How many rows `actual` lacks, and how many too many it has. Columns go by position.

    Exactly equal rows cancel first. The rest pair up, among rows that differ in nothing but their
    doubles, in the order of those doubles. Those that are left stay in the table `unpaired`.
    """
    connection.execute(
        sql(
            """CREATE OR REPLACE TEMP TABLE unmatched AS
            SELECT exact, doubles, sum(sign) AS surplus FROM (
                SELECT exact, doubles, 1 AS sign FROM ({})
                UNION ALL SELECT exact, doubles, -1 FROM ({}))
            GROUP BY ALL HAVING surplus <> 0""",
            _keyed(schema, actual),
            _keyed(schema, expected),
        )
    )
    if not connection.execute("FROM unmatched LIMIT 1").fetchall():
        return 0, 0
    pairing = sql(
        """CREATE OR REPLACE TEMP TABLE unpaired AS WITH ranked AS (
            SELECT exact, doubles, surplus > 0 AS extra, row_number() OVER (
                PARTITION BY exact, surplus > 0
                ORDER BY list_transform(doubles, lambda d: TRY_CAST(d AS FLOAT)), doubles) AS rank
            FROM unmatched, range(CAST(abs(surplus) AS BIGINT))
            WHERE len(doubles) > 0
        ), paired AS (
            SELECT a.exact, a.doubles AS ours, b.doubles AS theirs FROM ranked a JOIN ranked b
            ON a.extra AND NOT b.extra AND a.rank = b.rank AND a.exact IS NOT DISTINCT FROM b.exact
            WHERE list_bool_and(list_transform(list_zip(a.doubles, b.doubles), lambda p:
                p[1] IS NOT DISTINCT FROM p[2] OR coalesce(isfinite(p[1] - p[2])
                    AND abs(p[1] - p[2]) <= {} * greatest(abs(p[1]), abs(p[2])), FALSE)))
        )
        SELECT exact, doubles, sum(share) AS surplus FROM (
            SELECT exact, doubles, surplus AS share FROM unmatched
            UNION ALL SELECT exact, ours, -1 FROM paired
            UNION ALL SELECT exact, theirs, 1 FROM paired)
        GROUP BY ALL HAVING surplus <> 0""",
        literal(TOLERANCE),
    )
    connection.execute(pairing)
    [(missing, extra)] = connection.execute(
        "SELECT coalesce(-sum(surplus) FILTER (surplus < 0), 0),"
        " coalesce(sum(surplus) FILTER (surplus > 0), 0) FROM unpaired"
    ).fetchall()
    return missing, extra


def differing_rows(
    connection: DuckConnection, schema: t.Schema, expected: Sql, actual: Sql, most: int
) -> RowDifference:
    """The counts of `count_differences`, with the first `most` rows of each kind."""
    missing, extra = count_differences(connection, schema, expected, actual)
    texts = joined(shown(sql("v{}", position), field.type) for position, field in enumerate(schema))

    def first(rows: Sql, sign: int) -> tuple[ShownRow, ...]:
        query = sql(
            """SELECT any_value([{texts}]), any_value(copies) FROM ({rows}) side JOIN (
                SELECT exact, doubles, surplus * {sign} AS copies FROM unpaired WHERE copies > 0
                ORDER BY exact, doubles LIMIT {most}) chosen
            ON side.exact IS NOT DISTINCT FROM chosen.exact
                AND side.doubles IS NOT DISTINCT FROM chosen.doubles
            GROUP BY side.exact, side.doubles ORDER BY side.exact, side.doubles""",
            texts=texts,
            rows=_keyed(schema, rows),
            sign=sign,
            most=most,
        )
        found = connection.execute(query).fetchall()
        repeated = (values for values, copies in found for _ in range(min(copies, most)))
        return tuple(
            {f.name: _shown(text, f.type) for f, text in zip(schema, values, strict=True)}
            for values in islice(repeated, most)
        )

    return RowDifference(
        missing, extra, first(expected, -1) if missing else (), first(actual, 1) if extra else ()
    )


def _shown(text: str | None, data_type: t.DataType) -> str:
    if text is None:
        return "null"
    if len(text) > _LONGEST_SHOWN:
        text = f"{text[:_LONGEST_SHOWN]}…"
    is_plain = text.isidentifier() and text.lower() not in ("null", "true", "false")
    return json.dumps(text, ensure_ascii=False) if data_type == t.STRING and not is_plain else text


def _keyed(schema: t.Schema, rows: Sql) -> Sql:
    """The rows as columns v0, v1…, with the part that must be `exact` and their `doubles`."""
    names = [sql("v{}", position) for position in range(len(schema))]
    parts = [_split(name, field.type, 0) for name, field in zip(names, schema, strict=True)]
    return sql(
        "SELECT *, {} AS exact, {} AS doubles FROM ({}) AS side({})",
        _record([exact for exact, _ in parts]),
        _concatenated([doubles for _, doubles in parts]),
        rows,
        joined(names),
    )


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
