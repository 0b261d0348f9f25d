"""Seconds from a source's commit to the gold table's, and idle CPU, beside default Dagster.

Each server runs alone. Commits come at seeded random moments.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
import pyarrow
import pyarrow.compute
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import TableNotFoundError

from benchmarks.measuring import at_least, at_most, print_table
from freshness_assets import Project
from tests.servers import Server, dagster_dev, freshness_dev

FIRST_ROWS = 10_000
ROWS_A_COMMIT = 100
CASCADES_A_SOURCE = 5


@dataclass(frozen=True)
class Measured:
    name: str
    latencies: list[float]
    idle_cpu: float
    idle_runs: int

    @property
    def median(self) -> float:
        return statistics.median(self.latencies)


@dataclass(frozen=True)
class Shape:
    sources: int = 1
    cascades: int = 1
    depth: int = 2

    def write(self, folder: Path) -> None:
        for source in range(self.sources):
            append(folder, source, FIRST_ROWS)
            views = [v for cascade in range(self.cascades) for v in self._views(source, cascade)]
            (folder / f"orders_{source}.sql").write_text("\n".join(views))

    def _views(self, source: int, cascade: int) -> list[str]:
        create, suffix = (
            "CREATE MATERIALIZED VIEW {} TRIGGER ON UPDATE AS {};",
            f"{source}_{cascade}",
        )
        parent, views = f"raw.orders_{source}", []
        for layer in range(self.depth - 1):
            name = f"silver.clean_{suffix}" + "_again" * layer
            views.append(create.format(name, f"SELECT * FROM {parent} WHERE id IS NOT NULL"))
            parent = name
        totals = f"SELECT day, sum(amount) AS total FROM {parent} GROUP BY day"
        return [*views, create.format(f"gold.revenue_{suffix}", totals)]


def table(folder: Path, schema: str, name: str) -> Path:
    return folder / "warehouse" / "main" / schema / name


def append(folder: Path, source: int, count: int) -> None:
    ids = range(count)
    rows = pyarrow.table({"id": ids, "day": [n % 30 for n in ids], "amount": [1] * count})
    write_deltalake(table(folder, "raw", f"orders_{source}"), rows, mode="append")


def total(path: Path, column: str, version: int | None = None) -> int:
    with suppress(TableNotFoundError):
        return pyarrow.compute.sum(pyarrow.table(DeltaTable(path, version).scan())[column]).as_py()
    return 0


def commit_times(path: Path) -> list[float]:
    return [entry.stat().st_mtime for entry in sorted(path.glob("_delta_log/*.json"))]


@dataclass(frozen=True)
class Commit:
    golds: list[Path]
    at: float
    total: int

    @classmethod
    def make(cls, folder: Path, source: int, shape: Shape) -> "Commit":
        raw = table(folder, "raw", f"orders_{source}")
        golds = [table(folder, "gold", f"revenue_{source}_{n}") for n in range(shape.cascades)]
        append(folder, source, ROWS_A_COMMIT)
        times = commit_times(raw)
        return cls(golds, times[-1], FIRST_ROWS + ROWS_A_COMMIT * (len(times) - 1))

    def arrived(self) -> bool:
        return all(total(gold, "total") >= self.total for gold in self.golds)

    def latency(self) -> float:
        """Until the last of its gold tables had it, by the times of their log files."""
        return max(map(self._arrival, self.golds)) - self.at

    def _arrival(self, gold: Path) -> float:
        times = enumerate(commit_times(gold))
        return next(at for version, at in times if total(gold, "total", version) >= self.total)


def deliver(server: Server, commit: Commit, again: Callable[[], Commit]) -> None:
    """Default Dagster drops a commit that it hears of during a run, until another follows."""
    latest = commit
    while not commit.arrived():
        assert server.process.poll() is None and time.time() - commit.at < 400, server.log
        if time.time() - latest.at > 100:
            latest = again()
        time.sleep(1)


def cpu_seconds(server: Server) -> float:
    used = 0.0
    for process in server.processes():
        with suppress(psutil.NoSuchProcess):
            used += sum(process.cpu_times()[:4])
    return used


def measure(
    name: str,
    start: Callable[[Path], AbstractContextManager[Server]],
    shape: Shape,
    count: int,
    gap: float,
    idle_seconds: float,
) -> Measured:
    """Make `count` commits about `gap` seconds apart, then none."""
    print(f"{name}…", file=sys.stderr)
    chance = random.Random(8)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shape.write(folder)
        if start is not default_dagster:
            Project.load(folder).refresh()
        with start(folder) as server:
            first = partial(Commit.make, folder, 0, shape)
            deliver(server, first(), first)
            wait_for_quiet(server)
            commits = []
            for _ in range(count):
                time.sleep(gap * chance.uniform(0.6, 1.4))
                commits.append(Commit.make(folder, chance.randrange(shape.sources), shape))
            for commit in commits:
                deliver(server, commit, first)
            server.wait_for_runs()
            wait_for_quiet(server)
            runs, used = len(server.runs()), cpu_seconds(server)
            time.sleep(idle_seconds)
            idle_cpu = (cpu_seconds(server) - used) / idle_seconds
            idle_runs = len(server.runs()) - runs
        if start is not default_dagster:
            for gold, expected in {g: c.total for c in commits for g in c.golds}.items():
                assert total(gold, "total") == expected, f"{gold.name} has a wrong total"
        return Measured(name, [commit.latency() for commit in commits], idle_cpu, idle_runs)


def wait_for_quiet(server: Server) -> None:
    """Start-up counts neither as latency nor as idling."""
    for _ in range(40):
        used = cpu_seconds(server)
        time.sleep(2)
        if cpu_seconds(server) - used < 0.6:
            return


def default_dagster(folder: Path) -> AbstractContextManager[Server]:
    (home := folder / ".home").mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    return dagster_dev(folder, "-f", str(Path(__file__).with_name("default_dagster.py")), home=home)


def report(
    base: Measured, plain: Measured, small: Measured, chain: Measured, large: Measured
) -> None:
    print_table(
        ["Server", "Commits", "Median, s", "Range, s", "Idle CPU, % of a core", "Idle runs"],
        (
            [
                *(m.name, len(m.latencies), f"{m.median:.2f}"),
                f"{min(m.latencies):.2f} to {max(m.latencies):.2f}",
                *(f"{100 * m.idle_cpu:.1f}", m.idle_runs),
            ]
            for m in (base, plain, small, chain, large)
        ),
    )
    print_table(
        ["Measure", "Ratio", "Target", "Met"],
        [
            [
                "Two layers: times sooner than default Dagster",
                *at_least(base.median / small.median, 20),
            ],
            ["The same under plain `dagster dev`", *at_least(base.median / plain.median, 5)],
            [
                f"{large.name}: times sooner than default Dagster",
                *at_least(base.median / large.median, 15),
            ],
            ["A chain of 10 against a chain of 2", *at_most(chain.median / small.median, 2)],
            ["Idle CPU against default Dagster", *at_most(small.idle_cpu / base.idle_cpu, 2)],
            [
                f"{large.name}: idle CPU against default Dagster",
                *at_most(large.idle_cpu / base.idle_cpu, 5),
            ],
        ],
    )
    assert not any(m.idle_runs for m in (plain, small, chain, large)), "A run started while idle"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="100 views and fewer commits")
    quick = parser.parse_args().small
    count, idle = (3, 10) if quick else (8, 30)
    wide = Shape(10 if quick else 100, CASCADES_A_SOURCE)
    views = f"{wide.sources * wide.cascades * wide.depth:,} views"
    report(
        measure("Default Dagster", default_dagster, Shape(), count, 8, idle),
        measure("Plain `dagster dev`", dagster_dev, Shape(), count, 6, 10),
        measure("`freshness dev`", freshness_dev, Shape(), count, 2, idle),
        measure("A chain of 10", freshness_dev, Shape(depth=10), count, 3, 10),
        measure(views, freshness_dev, wide, count, 4, idle),
    )


if __name__ == "__main__":
    main()
