"""How soon a continuous pipeline shows a commit two views down, against the refreshes alone."""

import argparse
import queue
import random
import statistics
import tempfile
import threading
import time
from pathlib import Path

import polars as pl

from benchmarks.measuring import at_most, print_table
from freshness_assets.history.entries import RefreshResult
from freshness_assets.loading import load_graph
from freshness_assets.workflows.events import Event
from freshness_assets.workflows.runner import JobRunner

ALLOWANCE_SECONDS = 0.25
IDLE_SECONDS = 3
BUNDLE = """
resources:
  pipelines:
    layers: {libraries: [file: {path: views.sql}]}
  jobs:
    stream:
      continuous: {}
      tasks: [{task_key: update, pipeline_task: {pipeline_id: layers}}]
"""
VIEWS = """
CREATE MATERIALIZED VIEW silver AS SELECT shop, amount FROM orders WHERE amount > 0;
CREATE MATERIALIZED VIEW gold AS SELECT shop, sum(amount) AS amount FROM silver GROUP BY shop;
"""


def append(tables: Path, rows: int) -> None:
    orders = pl.select(shop=pl.int_range(rows) % 100, amount=pl.lit(1, pl.Int64))
    orders.write_delta(tables / "orders", mode="append")


def until_gold(events: "queue.Queue[Event]") -> list[RefreshResult]:
    refreshes: list[RefreshResult] = []
    while not (refreshes and refreshes[-1].dataset.endswith("gold")):
        if isinstance(event := events.get(timeout=120), RefreshResult):
            assert event.outcome == "refreshed", event.reason
            refreshes.append(event)
    return refreshes


def measure(tables: Path, events: "queue.Queue[Event]", rows: int, commits: int) -> None:
    until_gold(events)
    chance, delays, works = random.Random(1), [], []
    for _ in range(commits):
        time.sleep(chance.uniform(0.2, 0.6))
        append(tables, 100)
        committed = max(f.stat().st_mtime for f in (tables / "orders/_delta_log").glob("*.json"))
        refreshes = until_gold(events)
        delays.append((refreshes[-1].ended_at or 0) - committed)
        works.append(sum(refresh.seconds for refresh in refreshes))
    assert pl.read_delta(tables / "gold")["amount"].sum() == rows + 100 * commits
    used = time.process_time()
    time.sleep(IDLE_SECONDS)
    idle = (time.process_time() - used) / IDLE_SECONDS
    assert events.empty(), "The pipeline worked while its source was idle."

    ratios = [d / (2 * w + ALLOWANCE_SECONDS) for d, w in zip(delays, works, strict=True)]
    name = "Commit to gold, over twice the refreshes plus 0.25 s: {} of {} commits"
    print_table(
        ("Measure", "Ratio", "Target", "Met"),
        [
            (name.format("median", commits), *at_most(statistics.median(ratios), 1)),
            (name.format("worst", commits), *at_most(max(ratios), 1)),
        ],
    )
    print(
        f"Median commit to gold {statistics.median(delays):.3f} s, of which refreshes "
        f"{statistics.median(works):.3f} s. Idle, it takes {idle:.1%} of a core."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="few rows and few commits")
    rows, commits = (1000, 5) if parser.parse_args().small else (1_000_000, 30)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "databricks.yml").write_text(BUNDLE)
        (root / "views.sql").write_text(VIEWS)
        append(tables := root / "warehouse/main/default", rows)
        graph, events = load_graph(root), queue.Queue[Event]()
        runner = JobRunner(graph, graph.jobs["stream"], listener=lambda _, event: events.put(event))
        thread = threading.Thread(target=runner.run)
        thread.start()
        try:
            measure(tables, events, rows, commits)
        finally:
            runner.stop.cancel()
            thread.join()


if __name__ == "__main__":
    main()
