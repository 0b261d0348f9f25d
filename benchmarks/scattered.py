"""Refreshes after upserts on random keys, against DuckDB recomputing from Parquet to Parquet.

A refresh is timed whole, in a process of its own that has already refreshed, as a server has. Its
rows are compared with the recompute's, as deltalake reads them.

    python -m benchmarks.scattered [--orders 1000000] [--rounds 3] [SECTION ...]
"""

import argparse
import multiprocessing
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, cached_property
from pathlib import Path

import duckdb
import pyarrow
from deltalake import DeltaTable

from benchmarks.changing_orders import Orders
from benchmarks.measuring import (
    DATA,
    Clock,
    at_least,
    at_most,
    peak_megabytes,
    print_table,
    seconds,
)
from benchmarks.view_timing import Timing, print_timings, timed_refresh
from freshness_assets.loading import load_graph
from freshness_assets.refresh.record import read_record
from freshness_assets.tables.warehouse import Warehouse

MEMORY_LIMIT_MB = 4000
_ORDER = "order_id, customer_id, day, amount, status"
_NEWEST = "QUALIFY row_number() OVER (PARTITION BY order_id ORDER BY seq DESC) = 1"
_CDC = """
    CREATE STREAMING TABLE {0};
    CREATE FLOW {0}_changes AS AUTO CDC INTO {0} FROM STREAM(events) KEYS (order_id)
    APPLY AS DELETE WHEN op = 'D' SEQUENCE BY seq COLUMNS * EXCEPT (op, seq) STORED AS SCD TYPE {1};
"""
VIEWS = {
    "newest_event": f"SELECT * FROM events {_NEWEST}",
    "stamped_filter": "SELECT *, current_timestamp AS loaded_at FROM events WHERE op <> 'D'",
    "left_join": """
        SELECT o.*, c.name, c.country, c.tier
        FROM orders o LEFT JOIN customers c ON o.customer_id = c.customer_id""",
    "by_customer": """
        SELECT customer_id, count(*) AS orders, sum(amount) AS total, max(amount) AS largest
        FROM orders GROUP BY customer_id""",
    "by_day": """
        SELECT day, count(DISTINCT customer_id) AS customers, sum(amount) AS total
        FROM orders GROUP BY day""",
    "by_country": """
        SELECT country, tier, sum(amount) AS revenue
        FROM orders o JOIN customers c ON o.customer_id = c.customer_id GROUP BY country, tier""",
}
RECOMPUTES = {
    "orders": f"SELECT {_ORDER} FROM (SELECT * FROM events {_NEWEST}) WHERE op <> 'D'",
    "order_history": f"""
        SELECT {_ORDER}, seq AS __START_AT,
          lead(seq) OVER (PARTITION BY order_id ORDER BY seq) AS __END_AT
        FROM events QUALIFY op <> 'D'""",
    **VIEWS,
}
Row = list[str]
Seconds = dict[str, float]


class Project:
    """The eight datasets. Another process refreshes them, so that its memory is theirs alone."""

    def __init__(self, root: Path, options: argparse.Namespace, orders: int, vectors: bool) -> None:
        self.clock = time.process_time if options.processor_time else time.perf_counter
        self.root, self.tables = root, root / "warehouse" / "main" / "default"
        self.orders = Orders.linked(orders, options.data, self.tables)
        views = (f"CREATE MATERIALIZED VIEW {name} AS {text};" for name, text in VIEWS.items())
        streams = _CDC.format("orders", 1), _CDC.format("order_history", 2)
        (root / "datasets.sql").write_text("\n".join([*streams, *views]))
        settings = f"deletion_vectors: {vectors}\nmemory_limit: {MEMORY_LIMIT_MB}MB\n"
        (root / "freshness.yml").write_text(settings)

    def refresh(self) -> dict[str, tuple[float, str]]:
        return _refresher().submit(_refresh_all, self.root, self.clock).result()

    def after(self, rows: int, rounds: int) -> dict[str, list[tuple[float, str]]]:
        """The seconds and strategy of each refresh, over that many batches of changes."""
        done = []
        for _ in range(rounds):
            self.orders.change(rows)
            done.append(self.refresh())
        return {name: [each[name] for each in done] for name in RECOMPUTES}

    def recompute(self) -> Seconds:
        """DuckDB's seconds for each dataset, which must hold the same rows."""
        taken = {}
        with duckdb.connect(config={"preserve_insertion_order": False}) as connection:
            for source in ("events", "customers"):
                files = DeltaTable(self.tables / source).file_uris()
                connection.read_parquet(files).create_view(source)
            for name, query in RECOMPUTES.items():
                output = self.root / f"{name}.parquet"
                copy = f"COPY ({query}) TO '{output}'"
                taken[name] = seconds(lambda copy=copy: connection.execute(copy), self.clock)
                expected = connection.read_parquet(str(output))
                stream = pyarrow.RecordBatchReader.from_stream(
                    DeltaTable(self.tables / name).scan()
                )
                if _checksum(connection.from_arrow(stream), expected) != _checksum(
                    expected, expected
                ):
                    raise SystemExit(f"{name} differs from its recompute")
                if name == "orders":
                    expected.create_view(name)
                else:
                    output.unlink()
        return taken

    def megabytes(self, name: str) -> tuple[float, float]:
        """Of the table's live files, and of the private files that its last commit names."""
        graph = load_graph(self.root)
        table = Warehouse.of(graph.settings).require(graph.resolve(name))
        private = (self.tables / name / "_freshness" / f for f in read_record(table).private_files)
        return table.size / 1e6, sum(file.stat().st_size for file in private) / 1e6


class Suite:
    """Each section gives rows of the summary, and leaves its timings in `details`."""

    def __init__(self, scratch: Path, options: argparse.Namespace) -> None:
        self.scratch, self.options, self.rounds = scratch, options, options.rounds
        self.thousandth = options.orders // 1000
        self.details: dict[str, dict[str, Timing]] = {}
        self.sizes: list[Row] = []
        warm = self._project("warm", 20_000)
        warm.refresh()
        warm.after(100, 1)

    @cached_property
    def built(self) -> Project:
        project = self._project("built", self.options.orders)
        self.first_build = project.refresh()
        return project

    @cached_property
    def hundred_rows(self) -> dict[str, list[tuple[float, str]]]:
        return self.built.after(100, self.rounds)

    @cached_property
    def recomputes(self) -> Seconds:
        """A few batches hardly change them, so sections share them."""
        return self.built.recompute()

    def build(self) -> Iterator[Row]:
        recomputes = self.recomputes
        ratios = self._ratios(
            "First build", recomputes, {n: [t] for n, t in self.first_build.items()}
        )
        yield ["First build, worst", *at_least(min(ratios), 0.3)]

    def changes(self) -> Iterator[Row]:
        few, many = self.hundred_rows, self.built.after(self.thousandth, self.rounds)
        recomputes = self.recomputes
        for case, done, targets in (("0.1%", many, (6, 1.5)), ("100 rows", few, (20, 4))):
            ratios = self._ratios(f"{case} changed", recomputes, done)
            mean = statistics.geometric_mean(ratios)
            yield [f"{case} changed, geometric mean", *at_least(mean, targets[0])]
            yield [f"{case} changed, worst", *at_least(min(ratios), targets[1])]
        self.sizes = [[n, *(f"{mb:,.1f}" for mb in self.built.megabytes(n))] for n in RECOMPUTES]
        peak = _refresher().submit(peak_megabytes).result()
        yield [
            f"Peak memory ({peak:,.0f} MB) against its limit",
            *at_most(peak / MEMORY_LIMIT_MB, 1),
        ]

    def scaling(self) -> Iterator[Row]:
        large = self.hundred_rows
        tenth = self._project("tenth", self.options.orders // 10)
        tenth.refresh()
        small = tenth.after(100, self.rounds)
        ratio = max(_median(large[name]) / _median(small[name]) for name in RECOMPUTES)
        yield ["Time of 100 rows at ten times the table, worst", *at_most(ratio, 2)]

    def ageing(self) -> Iterator[Row]:
        batches = self.options.batches
        done = self.built.after(self.thousandth, batches)
        self.built.recompute()  # It compares the rows.
        times = ([taken for taken, _ in refreshes] for refreshes in done.values())
        ratio = max(statistics.mean(each) / statistics.mean(each[:10]) for each in times)
        yield [f"Mean time of {batches} batches against the first ten, worst", *at_most(ratio, 2)]

    def rewriting(self) -> Iterator[Row]:
        project = self._project("rewriting", self.options.orders, vectors=False)
        project.refresh()
        done = project.after(self.thousandth, self.rounds)
        ratios = self._ratios("0.1% changed, no deletion vectors", project.recompute(), done)
        shutil.rmtree(project.root)
        yield ["0.1% changed without deletion vectors, worst", *at_least(min(ratios), 0.8)]

    def _project(self, name: str, orders: int, vectors: bool = True) -> Project:
        return Project(self.scratch / name, self.options, orders, vectors)

    def _ratios(
        self, case: str, recomputes: Seconds, done: dict[str, list[tuple[float, str]]]
    ) -> list[float]:
        timings = {n: Timing(recomputes[n], _median(done[n]), done[n][-1][1]) for n in RECOMPUTES}
        self.details[case] = timings
        return [timing.speed_up for timing in timings.values()]


SECTIONS = ("changes", "build", "scaling", "ageing", "rewriting")


@cache
def _refresher() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


_graph_of = cache(load_graph)


def _refresh_all(root: Path, clock: Clock) -> dict[str, tuple[float, str]]:
    return {name: timed_refresh(_graph_of(root), name, clock) for name in RECOMPUTES}


def _median(refreshes: list[tuple[float, str]]) -> float:
    return statistics.median(taken for taken, _ in refreshes)


def _checksum(rows: duckdb.DuckDBPyRelation, like: duckdb.DuckDBPyRelation) -> tuple[int, int]:
    """Of all columns but the stamp. DuckDB sums decimals in a wider type than Spark does."""
    columns = zip(like.columns, like.types, strict=True)
    values = ", ".join(f'CAST("{name}" AS {kind})' for name, kind in columns if name != "loaded_at")
    return rows.aggregate(f"count(*), sum(hash({values}))").fetchall()[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--orders", type=int, default=10_000_000, help="The size of the table.")
    parser.add_argument("--rounds", type=int, default=3, help="Batches to take a median of.")
    parser.add_argument("--batches", type=int, default=200, help="How many to age the tables by.")
    parser.add_argument("--data", type=Path, default=DATA, help="Where generated data is kept.")
    parser.add_argument(
        "--processor-time",
        action="store_true",
        help="Count it, not the wall's: for a busy machine.",
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    options.data.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.data) as scratch:
        suite = Suite(Path(scratch), options)
        chosen = [section for section in SECTIONS if section in (options.sections or SECTIONS)]
        summary = [row for section in chosen for row in getattr(suite, section)()]
    print_table(["Measure", "Ratio", "Target", "Met"], summary)
    print_timings(suite.details)
    if suite.sizes:
        print_table(["Dataset", "Table (MB)", "Private state (MB)"], suite.sizes)


if __name__ == "__main__":
    main()
