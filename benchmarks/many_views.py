"""`check` and an idle `refresh`, from 100 views to 1,000."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import write_deltalake

from benchmarks.measuring import at_most, print_table, side_by_side

VIEWS_PER_SOURCE = 10
TARGET = 12


def write_project(root: Path, views: int) -> None:
    """Each source feeds a filter, a join with a shared table, and aggregates over that."""
    rows = pa.table({"id": range(100), "shop": [n % 5 for n in range(100)]})
    write_deltalake(
        root / "warehouse/main/raw/shops", pa.table({"shop": range(5), "size": range(5)})
    )
    for source in range(views // VIEWS_PER_SOURCE):
        write_deltalake(root / f"warehouse/main/raw/s{source}", rows)
        queries = [
            f"SELECT * FROM raw.s{source} WHERE id >= 10",
            f"SELECT * FROM v{source}_0 JOIN raw.shops USING (shop)",
            *(
                f"SELECT size, sum(id + {n}) AS total FROM v{source}_1 GROUP BY size"
                for n in range(VIEWS_PER_SOURCE - 2)
            ),
        ]
        for number, query in enumerate(queries):
            name = f"v{source}_{number}"
            definition = f"CREATE MATERIALIZED VIEW {name} TRIGGER ON UPDATE AS {query};\n"
            (root / f"{name}.sql").write_text(definition)


def run(command: str, root: Path) -> Any:
    words = [sys.executable, "-m", "freshness_assets", command, "--json", "--project", str(root)]
    return json.loads(subprocess.run(words, capture_output=True, check=True).stdout)


def check(root: Path, views: int) -> None:
    report = run("check", root)
    assert (len(report["datasets"]), report["problems"]) == (views, [])


def refresh(root: Path, views: int, outcome: str = "unchanged") -> None:
    assert [entry["outcome"] for entry in run("refresh", root)["refreshes"]] == [outcome] * views


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="10 views against 100")
    sizes = (10, 100) if parser.parse_args().small else (100, 1000)
    with tempfile.TemporaryDirectory() as folder:
        projects = [(Path(folder, str(views)), views) for views in sizes]
        for root, views in projects:
            write_project(root, views)
            refresh(root, views, "refreshed")
        rows = []
        for label, work in (("`check`", check), ("An idle `refresh`", refresh)):
            few, many = side_by_side(*(partial(work, *project) for project in projects))
            rows.append([label, f"{few:.2f} s", f"{many:.2f} s", *at_most(many / few, TARGET)])
    print_table(["Measure", *(f"{n:,} views" for n in sizes), "Ratio", "Target", "Met"], rows)


if __name__ == "__main__":
    main()
