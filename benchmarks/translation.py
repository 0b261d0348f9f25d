"""What translation costs: TPC-H as Databricks SQL, against the same text run by DuckDB itself.

Our time includes parsing and analysis. Both sides read the same Parquet files.
"""

import argparse
import math
import statistics
from decimal import Decimal
from functools import partial

import duckdb

from benchmarks import tpch
from benchmarks.measuring import at_most, print_table, side_by_side
from benchmarks.tpch.translating import ParquetTables
from freshness_assets.compiler.parser import parse_query

TARGET = 1.2


def translated(tables: ParquetTables, text: str) -> list[tuple]:
    parse_query.cache_clear()
    return tables.rows(tables.plan(text))


def native(connection: duckdb.DuckDBPyConnection, text: str) -> list[tuple]:
    return connection.execute(text).fetchall()


def check(name: str, ours: list[tuple], theirs: list[tuple]) -> None:
    """Spark rounds a decimal quotient or average to six places, where DuckDB gives a double."""
    pairs = zip(sorted(ours), sorted(theirs), strict=True)
    for a, b in (pair for rows in pairs for pair in zip(*rows, strict=True)):
        if not (math.isclose(a, b, abs_tol=1e-6) if isinstance(a, Decimal) else a == b):
            raise SystemExit(f"{name}: {a} is not DuckDB's {b}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=3, help="TPC-H scale factor")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    tables = ParquetTables(tpch.generate(options.scale))
    timings = {}
    for name, text in tpch.queries().items():
        works = partial(translated, tables, text), partial(native, tables.connection, text)
        check(name, *(work() for work in works))
        timings[name] = side_by_side(*works, rounds=options.rounds)
    ratios = {name: ours / theirs for name, (ours, theirs) in timings.items()}
    total = sum(ours for ours, _ in timings.values()) / sum(t for _, t in timings.values())
    mean = statistics.geometric_mean(ratios.values())
    print_table(
        [f"TPC-H at scale factor {options.scale:g}", "Time against DuckDB's", "Target", "Met"],
        [
            ["All 22 queries, total", *at_most(total, TARGET)],
            ["All 22 queries, geometric mean", *at_most(mean, TARGET)],
            *([name, f"{ratio:.2f}", "", ""] for name, ratio in ratios.items()),
        ],
    )


if __name__ == "__main__":
    main()
