"""Incremental refresh of TPC-H views against the fastest recompute.

The recompute is DuckDB reading the Parquet files and writing Parquet. A refresh is timed whole, in
a process that has already refreshed, as a server has. Every result is compared with the recompute.

    python -m benchmarks.incremental [--scale 0.1] [CASE ...]
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from deltalake import write_deltalake

from benchmarks import tpch
from benchmarks.changing_tpch import BATCHES, Tpch, link
from benchmarks.measuring import DATA, at_least, at_most, print_table
from benchmarks.view_timing import Bench, Timing, medians, print_timings

CHART = Path(__file__).parents[1] / "docs" / "images" / "incremental.svg"
VIEWS = {
    "aggregate": """
        SELECT l_returnflag, l_linestatus, sum(l_quantity) AS quantity,
          sum(l_extendedprice * (1 - l_discount)) AS revenue,
          sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS charge,
          avg(l_quantity) AS mean_quantity, avg(l_discount) AS mean_discount, count(*) AS lines
        FROM lineitem WHERE l_shipdate <= DATE '1998-09-02' GROUP BY l_returnflag, l_linestatus""",
    "three_way_join": """
        SELECT c_nationkey, o_orderpriority, sum(l_extendedprice * (1 - l_discount)) AS revenue
        FROM customer JOIN orders ON c_custkey = o_custkey JOIN lineitem ON l_orderkey = o_orderkey
        GROUP BY c_nationkey, o_orderpriority""",
    "join_with_max": """
        SELECT o_orderdate, l_shipmode, max(l_extendedprice) AS dearest
        FROM orders JOIN lineitem ON l_orderkey = o_orderkey GROUP BY o_orderdate, l_shipmode""",
    "large_filter": """
        SELECT l_orderkey, l_linenumber, l_partkey, l_quantity, l_extendedprice, l_shipdate
        FROM lineitem WHERE l_quantity <= 25""",
    "deduplication": """
        SELECT l_orderkey, l_linenumber, l_partkey, l_extendedprice, l_shipdate FROM lineitem
        QUALIFY row_number() OVER (
          PARTITION BY l_orderkey ORDER BY l_shipdate, l_linenumber) = 1""",
}
ROUNDS = 3
APPENDED = "0.1% new orders appended"
CLUSTERED = "0.1% deleted, clustered by key"

Row = list[str]


class Suite:
    """Each case gives rows of the summary, and leaves its timings in `details`."""

    def __init__(self, scratch: Path, scale: float, refreshes: int) -> None:
        self.scratch, self.data, self.refreshes = scratch, Tpch(scale), refreshes
        self.small = Tpch(scale / 10)
        self.details: dict[str, dict[str, Timing]] = {}

    @cached_property
    def built(self) -> Bench:
        self._built("warm", VIEWS, Tpch(0.01))
        benches = [
            Bench(self.scratch / f"built{n}", VIEWS, self.data.base()) for n in range(ROUNDS)
        ]
        self.details["First build"] = medians([bench.measure() for bench in benches])
        for spare in benches[1:]:
            spare.remove()
        return benches[0]

    def build(self) -> Iterator[Row]:
        assert self.built
        yield ["First build, slowest view", *at_least(min(self._ratios("First build")), 0.5)]

    def append(self) -> Iterator[Row]:
        self.details[APPENDED] = self._appending(self.built, self.data, self.data.thousandth)
        mean = statistics.geometric_mean(self._ratios(APPENDED))
        yield [f"{APPENDED}, geometric mean", *at_least(mean, 20)]

    def clustered(self) -> Iterator[Row]:
        for case, feed in ((CLUSTERED, True), (f"{CLUSTERED}, no change feed", False)):
            self._deleting(case, self.data.deleted(scattered=False, feed=feed))
            mean = statistics.geometric_mean(self._ratios(case))
            yield [f"{case}, geometric mean", *at_least(mean, 8)]

    def scattered(self) -> Iterator[Row]:
        case = "0.1% deleted, scattered, no change feed"
        self._deleting(case, self.data.deleted(scattered=True, feed=False))
        yield [f"{case}, slowest view", *at_least(min(self._ratios(case)), 0.7)]

    def scaling(self) -> Iterator[Row]:
        orders = self.small.thousandth
        large = self._appending(self.built, self.data, orders)
        small = self._appending(self._built("small", VIEWS, self.small), self.small, orders)
        ratio = max(large[view].refresh / small[view].refresh for view in VIEWS)
        scales = f"scale factor {self.data.scale:g} against {self.small.scale:g}"
        self.details[f"{orders:,} new orders at scale factor {self.data.scale:g}"] = large
        self.details[f"{orders:,} new orders at scale factor {self.small.scale:g}"] = small
        yield [f"Time of the same change at {scales}, worst view", *at_most(ratio, 2)]

    def ageing(self) -> Iterator[Row]:
        """Each figure is the median of the refreshes around it, timed in turns with the other's."""
        views = {name: VIEWS[name] for name in ("aggregate", "deduplication")}
        old = self._built("old", views, self.small)
        young = old.copy("young")
        for batch in range(self.refreshes - 6):
            self._trickle(old, batch)
        for batch in range(4):
            self._trickle(young, batch)
        turns = [
            (self._trickle(young, 4 + n), self._trickle(old, self.refreshes - 6 + n))
            for n in range(11)
        ]
        ratios = []
        for view in views:
            old.recompute(view)
            early, late = (statistics.median(turn[n][view] for turn in turns) for n in (0, 1))
            ratios.append(late / early)
        case = f"Time of small refresh {self.refreshes:,} against the 10th, worst view"
        yield [case, *at_most(max(ratios), 1.5)]

    def queries(self) -> Iterator[Row]:
        case = "The 22 TPC-H queries, 0.1% new orders"
        bench = self._built("queries", tpch.queries(), self.data)
        timings = self.details[case] = self._appending(bench, self.data, self.data.thousandth)
        # A query that reads neither orders nor their lines has nothing to do, at no cost.
        ratios = [timing.speed_up for timing in timings.values() if timing.strategy != "none"]
        yield [f"{case}, median of all", *at_least(statistics.median(self._ratios(case)), 5)]
        yield [
            f"{case}, median of the {len(ratios)} affected",
            *at_least(statistics.median(ratios), 5),
        ]

    def _built(self, name: str, views: Mapping[str, str], data: Tpch) -> Bench:
        bench = Bench(self.scratch / name, views, data.base())
        for view in views:
            bench.refresh(view)
        return bench

    def _appending(self, built: Bench, data: Tpch, orders: int) -> dict[str, Timing]:
        """The median of a few appends."""
        bench = built.copy(f"{built.root.name}-appended-{orders}")
        rounds = []
        for version in range(1, BATCHES + 1):
            link(data.appended(orders), bench.tables, version)
            rounds.append({view: bench.refresh(view) for view in bench.views})
        middle = {view: sorted(done[view] for done in rounds)[BATCHES // 2] for view in bench.views}
        timings = {view: Timing(bench.recompute(view), *middle[view]) for view in bench.views}
        bench.remove()
        return timings

    def _deleting(self, case: str, changed: Path) -> None:
        rounds = []
        for number in range(ROUNDS):
            bench = self.built.copy(f"{changed.name}{number}")
            link(changed, bench.tables)
            rounds.append(bench.measure())
            bench.remove()
        self.details[case] = medians(rounds)

    def _trickle(self, bench: Bench, batch: int) -> dict[str, float]:
        rows = self.small.new_rows("lineitem", 10, batch)
        write_deltalake(bench.tables / "lineitem", rows, mode="append")
        return {view: bench.refresh(view)[0] for view in bench.views}

    def _ratios(self, case: str) -> list[float]:
        return [timing.speed_up for timing in self.details[case].values()]


CASES = ("build", "append", "clustered", "scattered", "scaling", "ageing", "queries")


def draw_chart(details: Mapping[str, Mapping[str, Timing]], scale: float) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    series = {
        "Fastest recompute (DuckDB)": ("#9aa3ad", APPENDED, "recompute"),
        f"Refresh, {APPENDED}": ("#1f6feb", APPENDED, "refresh"),
        f"Refresh, {CLUSTERED}": ("#e08a1e", CLUSTERED, "refresh"),
    }
    for row, (label, (colour, case, measure)) in enumerate(series.items()):
        timings = details[case].values()
        values = [getattr(timing, measure) for timing in timings]
        places = [n + 0.27 * (row - 1) for n in range(len(values))]
        bars = axes.barh(places, values, 0.25, color=colour, label=label)
        faster = [f", {t.speed_up:.0f} times faster" * (measure == "refresh") for t in timings]
        texts = [f"{value:.2f} s{note}" for value, note in zip(values, faster, strict=True)]
        axes.bar_label(bars, texts, padding=3, fontsize=8)
    axes.set_yticks(range(len(VIEWS)), [name.replace("_", " ") for name in VIEWS])
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel(f"Seconds, TPC-H at scale factor {scale:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=8, loc="upper right")
    CHART.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(CHART, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Any of: {', '.join(CASES)}.")
    parser.add_argument("--scale", type=float, default=10, help="The TPC-H scale factor.")
    parser.add_argument("--refreshes", type=int, default=1000, help="How many to age a view by.")
    parser.add_argument("--chart", action="store_true", help="Draw it at any scale, not just 10.")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    DATA.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DATA) as scratch:
        suite = Suite(Path(scratch), options.scale, options.refreshes)
        summary = [row for case in options.cases or CASES for row in getattr(suite, case)()]
    print_table(["Measure", "Ratio", "Target", "Met"], summary)
    print_timings(suite.details)
    if (options.chart or options.scale == 10) and {APPENDED, CLUSTERED} <= suite.details.keys():
        draw_chart(suite.details, options.scale)


if __name__ == "__main__":
    main()
