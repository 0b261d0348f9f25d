"""Loading files: a large CSV file against DuckDB alone, and one new file among many loaded ones."""

import argparse
import multiprocessing
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb

from benchmarks.measuring import DATA, at_most, peak_megabytes, print_table, seconds, side_by_side
from freshness_assets import Project

ROW_BYTES = 100
ORDERS = """
    COPY (
        SELECT i AS id, hash(i) % 100000 AS customer, hash(i + 1) % 50 AS quantity,
            hash(i + 2) % 1000000 / 100 AS amount, hash(i + 3) % 10 / 100 AS discount,
            DATE '2020-01-01' + (hash(i + 4) % 1500)::INT AS due,
            TIMESTAMP '2020-01-01' + to_seconds((hash(i) % 99999999)::INT) AS ordered_at,
            ['open', 'shipped', 'returned'][1 + i % 3] AS status, md5(i::VARCHAR) AS note
        FROM range($rows) AS numbers(i)
    ) TO $path (FORMAT csv)
"""


def orders(megabytes: int) -> tuple[Path, int]:
    """A generated CSV file of about that size, and its number of rows."""
    path, rows = DATA / f"orders-{megabytes}mb.csv", megabytes * 1_000_000 // ROW_BYTES
    if not path.exists():
        DATA.mkdir(exist_ok=True)
        duckdb.execute(ORDERS, {"rows": rows, "path": f"{path}.tmp"})
        os.rename(f"{path}.tmp", path)
        time.sleep(2)
    return path, rows


def project_over(root: Path, source: Path) -> Project:
    root.mkdir()
    (root / "load.sql").write_text(
        "CREATE STREAMING TABLE t TBLPROPERTIES ('freshness.settle_seconds' = '0')\n"
        f"AS SELECT * FROM STREAM read_files('{source}', format => 'csv')"
    )
    return Project.load(root)


def require_ids(project: Project, count: int) -> None:
    found = project.sql("SELECT count(*), sum(id), count(_rescued_data) FROM t").row(0)
    assert found == (count, count * (count - 1) // 2, 0), found


def large_file(scratch: Path, megabytes: int) -> list[str]:
    path, rows = orders(megabytes)
    project = project_over(scratch / "large", path)

    def copy() -> None:
        duckdb.execute(f"COPY (FROM read_csv('{path}')) TO '{scratch}/plain.parquet'")

    plain, ours = side_by_side(copy, lambda: project.refresh(full=True))
    require_ids(project, rows)
    measure = f"Load {megabytes:,} MB of CSV, against DuckDB's copy to Parquet"
    return [measure, f"{ours:.2f} s / {plain:.2f} s", *at_most(ours / plain, 1.5)]


def peak_of_loading(root: Path, path: Path) -> float:
    project_over(root, path).refresh()
    return peak_megabytes()


def memory(scratch: Path, megabytes: int) -> list[str]:
    peaks = []
    for size in (megabytes // 4, megabytes):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            root = scratch / f"memory{size}"
            peaks.append(fresh.submit(peak_of_loading, root, orders(size)[0]).result())
        shutil.rmtree(root)
    small, large = peaks
    measure = f"Peak memory for {megabytes:,} MB, against a quarter of that"
    return [measure, f"{large:.0f} MB / {small:.0f} MB", *at_most(large / small, 1.25)]


def folder_of(scratch: Path, name: str, count: int) -> tuple[Project, Path, Callable[[], None]]:
    """A table that has loaded `count` files, its folder, and a function that drops one more."""
    folder, numbers = scratch / f"{name}-files", iter(range(2**31))
    folder.mkdir()

    def drop() -> None:
        number = next(numbers)
        (folder / f"orders-{number:07}.csv").write_text(f"id,note\n{number},new\n")

    for _ in range(count):
        drop()
    project = project_over(scratch / name, folder)
    project.refresh()
    return project, folder, drop


def one_among_many(scratch: Path, count: int, rounds: int = 9) -> Iterator[list[str]]:
    """A listing finds a new file. To find a changed one takes a `stat` of each."""
    crowded, folder, drop_in_crowded = folder_of(scratch, "crowded", count)
    alone, _, drop_alone = folder_of(scratch, "alone", 1)
    timings = []
    for _ in range(rounds):
        drop_in_crowded()
        drop_alone()
        works = (
            alone.refresh,
            lambda: os.listdir(folder),
            lambda: [entry.stat() for entry in os.scandir(folder)],
            crowded.refresh,
        )
        timings.append([seconds(work) for work in works])
    load, listing, stats, ours = map(statistics.median, zip(*timings, strict=True))
    require_ids(crowded, count + rounds)
    for name, baseline in (("`os.listdir`", listing), ("a `stat` of each", stats)):
        measure = f"One new file among {count:,}, less its own load, against {name}"
        figures = f"({ours * 1e3:.0f} - {load * 1e3:.0f}) ms / {baseline * 1e3:.0f} ms"
        yield [measure, figures, *at_most((ours - load) / baseline, 2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="100 MB and 10,000 files")
    megabytes, count = (100, 10_000) if parser.parse_args().small else (1000, 100_000)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        rows = [
            large_file(scratch, megabytes),
            memory(scratch, megabytes),
            *one_among_many(scratch, count),
        ]
    print_table(["Measure", "Figures", "Ratio", "Target", "Met"], rows)


if __name__ == "__main__":
    main()
