"""The TPC-DS queries as materialized views: which are refreshed incrementally, and how much faster.

Every fact table first lacks some rows, spread evenly over it, which then arrive in batches.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import duckdb
import pyarrow
import sqlglot
from deltalake import DeltaTable, write_deltalake

from benchmarks.measuring import DATA, seconds
from benchmarks.view_timing import Timing, print_timings, timed_refresh
from freshness_assets import Project
from freshness_assets.loading import load_graph
from freshness_assets.refresh.runner import Run
from freshness_assets.refresh.verify import verify

_FACTS = re.compile(r"_sales|_returns|inventory")


def read_queries(folder: Path) -> dict[str, str]:
    """Query 30 has an older name for one of the generator's columns."""
    texts = {path.stem: path.read_text(encoding="utf-8") for path in folder.glob("q*.sql")}
    return {
        name: re.sub(r"c_last_review_date\b", r"\g<0>_sk", texts[name].strip().removesuffix(";"))
        for name in sorted(texts, key=lambda name: (int(re.sub(r"\D", "", name)), name))
    }


class Retailer:
    """A project with a view for each query. A batch is one in `every` rows of each fact table."""

    def __init__(self, root: Path, queries: dict[str, str], every: int, batches: int) -> None:
        self.root, self.queries, self.every, self.batches = root, queries, every, batches
        self.generated, self.tables = root / "generated", root / "warehouse" / "main" / "default"

    def build(self, scale: float) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        self.generated.mkdir(parents=True)
        command = [Path(sys.executable).with_name("tpcgen-cli"), "tpcds", "parquet"]
        command += [f"--scale-factor={scale:g}", f"--output-dir={self.generated}"]
        subprocess.run(command, check=True, capture_output=True)
        for path in self.generated.glob("*.parquet"):
            self._load(path, f">= {self.batches if _FACTS.search(path.stem) else 0}")
        project = Project.load(self.root)
        created = [_definition(project, name, query) for name, query in self.queries.items()]
        (self.root / "views.sql").write_text("\n;\n".join(created), encoding="utf-8")
        graph = load_graph(self.root)
        for name in self.queries:
            result = Run(graph).refresh(graph.resolve(name))
            print(name, "built" if result.succeeded else f"failed: {result.reason}", flush=True)

    @property
    def views(self) -> list[str]:
        """Those that were built. At a small scale factor, query 90 divides by zero."""
        return [name for name in self.queries if (self.tables / name / "_delta_log").exists()]

    def measure(self) -> None:
        graph, recomputes = load_graph(self.root), self._recomputes()
        refreshes: dict[str, list[tuple[float, str]]] = {name: [] for name in self.views}
        for batch in range(self.batches):
            for path in self.generated.glob("*.parquet"):
                if _FACTS.search(path.stem):
                    self._load(path, f"= {batch}")
            for name, done in refreshes.items():
                done.append(timed_refresh(graph, name))
                print(f"{name}: {done[-1][0]:.3f} s against {recomputes[name]:.3f} s", flush=True)
        timings = {}
        for name, done in refreshes.items():
            taken, strategies = zip(*done, strict=True)
            worst = max(strategies, key=("none", "incremental", "partial", "full").index)
            timings[name] = Timing(recomputes[name], statistics.median(taken), worst)
        print_timings({f"1 row in {self.every:,}": timings})
        print("Strategies:", dict(Counter(timing.strategy for timing in timings.values())))
        ratios = [timing.speed_up for timing in timings.values() if timing.strategy != "none"]
        low, median, high = statistics.quantiles(ratios, n=4)
        print(f"Speed-up: median {median:.2f}, quartiles {low:.2f} and {high:.2f}")

    def verify(self) -> None:
        graph = load_graph(self.root)
        verdicts = [verify(graph, graph.resolve(name)) for name in self.views]
        print(f"{sum(bool(v.matches) for v in verdicts)} of {len(verdicts)} equal a recompute")
        if others := [f"{v.name}: {v.reason}" for v in verdicts if not v.matches]:
            raise SystemExit("\n".join(others))

    def _load(self, path: Path, remainder: str) -> None:
        rows = duckdb.read_parquet(str(path), file_row_number=True)
        chosen = rows.filter(f"file_row_number % {self.every} {remainder}")
        table: pyarrow.Table = chosen.project("* EXCLUDE (file_row_number)").to_arrow_table()
        write_deltalake(self.tables / path.stem, table, mode="append")

    def _recomputes(self) -> dict[str, float]:
        """The seconds that DuckDB takes for each query, from Parquet to Parquet."""
        taken, output = {}, self.root / "recomputed.parquet"
        with duckdb.connect(config={"preserve_insertion_order": False}) as connection:
            for path in self.generated.glob("*.parquet"):
                files = DeltaTable(self.tables / path.stem).file_uris()
                connection.read_parquet(files).create_view(path.stem)
            for name in self.views:
                (query,) = sqlglot.transpile(self.queries[name], "spark", "duckdb", identify=True)
                taken[name] = seconds(partial(connection.execute, f"COPY ({query}) TO '{output}'"))
        return taken


def _definition(project: Project, name: str, query: str) -> str:
    """A column list stands in for names that a table cannot have, such as `sum(x)` or repeats."""
    names = project.sql(f"DESCRIBE QUERY SELECT * FROM ({query}\n)")["col_name"]
    plain = names.str.contains(r"^\w+$").all() and names.str.to_lowercase().is_unique().all()
    columns = "" if plain else f"({', '.join(f'c{n}' for n in range(len(names)))})"
    return f"CREATE MATERIALIZED VIEW {name} {columns} REFRESH POLICY INCREMENTAL AS {query}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path, help="a folder with q1.sql to q99.sql")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--every", type=int, default=1000, help="a batch is one row in so many")
    parser.add_argument("--batches", type=int, default=3)
    parser.add_argument("--only", default="", help="a regular expression for the queries' names")
    parser.add_argument("--step", choices=("build", "measure", "verify"), help="default: all")
    parser.add_argument("--data", type=Path, default=DATA)
    given = parser.parse_args()
    queries = {n: q for n, q in read_queries(given.queries).items() if re.search(given.only, n)}
    if not queries:
        parser.error(f"{given.queries} holds no such query")
    retailer = Retailer(given.data / f"tpcds-{given.scale:g}", queries, given.every, given.batches)
    if given.step in (None, "build"):
        retailer.build(given.scale)
    if given.step in (None, "measure"):
        retailer.measure()
    if given.step in (None, "verify"):
        retailer.verify()


if __name__ == "__main__":
    main()
