"""Peak memory of refreshes whose sources, as compressed Parquet, are ten times `memory_limit`.

Each view is refreshed by a process of its own. The idle process has refreshed a one-row view.
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.changing_tpch import Tpch, link
from benchmarks.incremental import VIEWS
from benchmarks.measuring import DATA, at_most, peak_megabytes, print_table
from benchmarks.view_timing import Bench
from freshness_assets import Project

TIMES_THE_LIMIT = 10
SPILLING = {
    "one group to an order": "SELECT l_orderkey, sum(l_quantity) AS n FROM lineitem GROUP BY ALL",
    **{name.replace("_", " "): VIEWS[name] for name in list(VIEWS)[1:]},
}


def refresh(root: Path) -> float:
    Project.load(root).refresh()
    return peak_megabytes()


def peak_of(root: Path, limit: int) -> float:
    (root / "freshness.yml").write_text(f"memory_limit: {limit}MB")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(refresh, root).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=10, help="The TPC-H scale factor.")
    data = Tpch(parser.parse_args().scale)
    size = sum(file.stat().st_size for file in (data.base() / "lineitem").glob("*.parquet")) / 1e6
    limit, rows = int(size / TIMES_THE_LIMIT), []
    with tempfile.TemporaryDirectory(dir=DATA) as scratch:
        idle = peak_of(Bench(Path(scratch, "idle"), {"v": "SELECT 1"}, data.base()).root, limit)
        for name, query in SPILLING.items():
            bench = Bench(Path(scratch, name), {"v": query}, data.base())
            built = peak_of(bench.root, limit)
            link(data.appended(data.thousandth), bench.tables)
            patched = peak_of(bench.root, limit)
            bench.recompute("v")
            bench.remove()
            ratio = (max(built, patched) - idle) / limit
            rows.append([name, f"{built:.0f}", f"{patched:.0f}", *at_most(ratio, 2)])
    print(f"Source {size:,.0f} MB, memory_limit {limit} MB, idle process {idle:.0f} MB\n")
    header = ["View", "First build, MB", "Append, MB", "Above idle, over the limit"]
    print_table([*header, "Target", "Met"], rows)


if __name__ == "__main__":
    main()
