"""Random joins and subqueries over integers, where Spark's SQL and DuckDB's mean the same."""

import random
from collections import Counter
from itertools import count
from types import SimpleNamespace

import duckdb
import pytest

from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.parser import parse_schema
from freshness_assets.compiler.references import describe_query
from freshness_assets.compiler.render import render
from freshness_assets.definitions.names import TableName
from freshness_assets.duck.text import identifier, sql
from freshness_assets.problems import SourceLocation

CATALOG = SimpleNamespace(
    time_zone="UTC", schema=lambda *_: parse_schema("a INT, b INT"), view=lambda _: None
)


class Queries:
    """Every query and table has the columns a and b."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.numbers = count()

    def table(self, depth):
        alias = f"r{next(self.numbers)}"
        source = (
            f"({self.query(depth - 1)})" if depth and self.pick([0, 0, 1]) else self.pick("pqw")
        )
        return f"{source} AS {alias}", [f"{alias}.a", f"{alias}.b"]

    def comparison(self, columns):
        a, b = self.pick(columns), self.pick(columns)
        return self.pick([f"{a} = {b}", f"{a} <= {b}", f"{a} IS NULL", f"{a} <> 1", f"{a} > 0"])

    def condition(self, columns, depth):
        if not depth or self.pick([0, 1]):
            common, x, y = (self.comparison(columns) for _ in range(3))
            return self.pick([x, f"({x} OR {y})", f"({common} AND {x} OR {y} AND {common})"])
        table, inner = self.table(0)
        tie = f"{inner[0]} = {self.pick(columns)} AND {self.comparison(inner + columns)}"
        rows, value = f"FROM {table} WHERE {self.pick([tie, tie, 'true'])}", self.pick(columns)
        negation = self.pick(["", "NOT "])
        tests = [
            f"EXISTS (SELECT 1 {rows})",
            f"{value} IN (SELECT {inner[1]} {rows})",
            f"{value} <= (SELECT count(*) {rows})",
        ]
        return negation + self.pick(tests)

    def query(self, depth):
        source, columns = self.table(depth)
        for _ in range(self.random.randrange(3)):
            table, theirs = self.table(depth)
            kind = self.pick(["CROSS", "INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
            on = f"ON {self.pick(columns)} = {theirs[0]} AND {self.comparison(columns + theirs)}"
            source += f" {kind} JOIN {table} {'' if kind == 'CROSS' else on}"
            columns = columns if kind in ("SEMI", "ANTI") else columns + theirs
        where = " AND ".join(self.condition(columns, depth) for _ in range(self.pick([1, 1, 2])))
        a, b, rows = self.pick(columns), self.pick(columns), f"FROM {source} WHERE {where}"
        return self.pick(
            [
                f"SELECT {a} AS a, {b} AS b {rows}",
                f"SELECT DISTINCT {a} AS a, {b} AS b {rows}",
                f"SELECT {a} AS a, max({b}) AS b {rows} GROUP BY {a}",
                f"SELECT {a} AS a, max({b}) OVER (PARTITION BY {a}) AS b {rows}",
                f"SELECT {a} AS a, {b} AS b {rows} {self.pick(['UNION ALL', 'EXCEPT'])} FROM p",
            ]
        )


@pytest.mark.parametrize("seed", range(2))
def test_a_plan_gives_the_rows_of_its_query(seed):
    queries, connection = Queries(seed), duckdb.connect(config={"threads": 1})
    for table in "pq":
        rows = [[queries.pick([None, 0, 1, 1, 2, 3]) for _ in "ab"] for _ in range(8)]
        connection.execute(f"CREATE TABLE {table} (a INT, b INT)")
        connection.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)
    for _ in range(25):
        text = f"WITH w AS (SELECT a, max(b) AS b FROM q GROUP BY a) {queries.query(2)}"
        query = describe_query(
            text, SourceLocation("q.sql"), lambda p, _: TableName("m", "d", p[0]), lambda *_: None
        )
        select = render(
            analyze(query, CATALOG), lambda s: sql("FROM {}", identifier(s.source.table))
        )
        ours, theirs = (Counter(connection.execute(q).fetchall()) for q in (select, text))
        assert ours == theirs, text


@pytest.mark.parametrize(("kept", "sorts"), [("n = 1", False), ("n = 2", True)])
def test_the_first_row_of_each_key_is_found_without_sorting(kept, sorts):
    numbered = "SELECT *, row_number() OVER (PARTITION BY a ORDER BY b DESC) AS n FROM p"
    query = describe_query(
        f"WITH numbered AS ({numbered}) SELECT a, b FROM numbered WHERE {kept}",
        SourceLocation("q.sql"),
        lambda parts, _: TableName("main", "default", parts[0]),
        lambda *_: None,
    )
    rows = sql("SELECT range::INT % 9 AS a, range::INT AS b FROM range(99)")
    [(_, plan)] = duckdb.sql(
        f"EXPLAIN {render(analyze(query, CATALOG), lambda _: rows)}"
    ).fetchall()
    assert ("window" in plan.lower()) == sorts
