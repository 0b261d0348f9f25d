"""Times a view's refresh beside the fastest recompute, and checks that both give the same rows."""

import math
import shutil
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
from deltalake import DeltaTable

from benchmarks import tpch
from benchmarks.changing_tpch import link
from benchmarks.measuring import Clock, print_table, seconds
from freshness_assets.definitions.graph import Graph
from freshness_assets.history.entries import RefreshResult
from freshness_assets.loading import load_graph
from freshness_assets.refresh.runner import Run

# Spark rounds the quotients and averages of decimals, which DuckDB gives as doubles.
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Timing:
    recompute: float
    refresh: float
    strategy: str

    @property
    def speed_up(self) -> float:
        return self.recompute / self.refresh


def medians(rounds: Sequence[Mapping[str, Timing]]) -> dict[str, Timing]:
    return {
        view: Timing(
            statistics.median(done[view].recompute for done in rounds),
            statistics.median(done[view].refresh for done in rounds),
            first.strategy,
        )
        for view, first in rounds[0].items()
    }


def timed_refresh(
    graph: Graph, dataset: str, clock: Clock = time.perf_counter
) -> tuple[float, str]:
    """The seconds of everything, upkeep and the event log included, and the strategy."""
    results: list[RefreshResult] = []
    name = graph.resolve(dataset)
    taken = seconds(lambda: results.append(Run(graph).refresh(name)), clock)
    if not results[0].succeeded:
        raise SystemExit(f"{dataset} failed: {results[0].reason}")
    return taken, results[0].strategy


def print_timings(cases: Mapping[str, Mapping[str, Timing]]) -> None:
    print_table(
        ["Case", "Dataset", "Strategy", "Recompute (s)", "Refresh (s)", "Speed-up"],
        (
            [case, name, t.strategy, f"{t.recompute:.3f}", f"{t.refresh:.3f}", f"{t.speed_up:.2f}"]
            for case, timings in cases.items()
            for name, t in timings.items()
        ),
    )


class Bench:
    """A project with `views` over the TPC-H tables in `tables`."""

    def __init__(self, root: Path, views: Mapping[str, str], tables: Path) -> None:
        self.root, self.views = root, views
        self.tables = root / "warehouse" / "main" / "default"
        link(tables, self.tables)
        statements = (f"CREATE MATERIALIZED VIEW {name} AS {text};" for name, text in views.items())
        (root / "views.sql").write_text("\n".join(statements))
        self.graph = load_graph(root)

    def copy(self, name: str) -> "Bench":
        return Bench(self.root.with_name(name), self.views, self.tables)

    def remove(self) -> None:
        shutil.rmtree(self.root)

    def refresh(self, view: str) -> tuple[float, str]:
        return timed_refresh(self.graph, view)

    def measure(self) -> dict[str, Timing]:
        timings = {}
        for view in self.views:
            taken, strategy = self.refresh(view)
            timings[view] = Timing(self.recompute(view), taken, strategy)
        return timings

    def recompute(self, view: str) -> float:
        """The seconds that DuckDB takes from Parquet to Parquet. The view must equal its result."""
        output = self.root / "recomputed.parquet"
        with duckdb.connect(config={"preserve_insertion_order": False}) as connection:
            for table in tpch.TABLES:
                connection.read_parquet(self._files(table)).create_view(table)
            taken = seconds(lambda: connection.execute(f"COPY ({self.views[view]}) TO '{output}'"))
            expected = connection.read_parquet(str(output))
            files = self._files(view)
            actual = connection.read_parquet(files) if files else expected.limit(0)
            wanted, found = (_checksum(rows, expected.types) for rows in (expected, actual))
        close = (math.isclose(a, b, rel_tol=_TOLERANCE) for a, b in zip(wanted, found, strict=True))
        if wanted[:2] != found[:2] or not all(close):
            raise SystemExit(f"{view} differs from its recompute: {found} against {wanted}")
        return taken

    def _files(self, table: str) -> list[str]:
        return DeltaTable(self.tables / table).file_uris()


def _checksum(rows: duckdb.DuckDBPyRelation, types: list) -> tuple[float, ...]:
    """The count, a hash of the exact columns, and the sum of each of the others."""
    columns = [
        (f'CAST("{n}" AS {kind})', kind) for n, kind in zip(rows.columns, types, strict=True)
    ]
    exact = ", ".join(value for value, kind in columns if kind != "DOUBLE") or "0"
    sums = [f"coalesce(sum({value}), 0)" for value, kind in columns if kind == "DOUBLE"]
    measures = ["count(*)", f"coalesce(sum(hash({exact})), 0)", *sums]
    return rows.aggregate(", ".join(measures)).fetchall()[0]
