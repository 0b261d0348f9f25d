"""Runs each flavour of TPC-DI unchanged, and checks its tables against the data and each other."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import print_table
from benchmarks.tpcdi.batches import Totals, write_batches
from benchmarks.tpcdi.checks import Tables, disagreements, faults
from benchmarks.tpcdi.workflows import FLAVOURS, SCALE_FACTOR, write_project


def run(flavour: str, checkout: Path, root: Path) -> Tables:
    schema = write_project(root / flavour, flavour, checkout, root / "data")
    for command in (["check"], ["run", "tpcdi", "--param", "delete_tables_when_finished=FALSE"]):
        program = [sys.executable, "-m", "freshness_assets", *command, "--project", root / flavour]
        done = subprocess.run(program, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        # The job's last tasks run after a failure too, so its own result may be a success.
        if done.returncode or "] FAILED." in done.stdout:
            raise SystemExit(f"{done.stdout}\n{flavour}: `freshness {command[0]}` failed.")
    return Tables.read(root / flavour, schema)


def report(results: dict[str, Tables], totals: Totals) -> Iterator[list[object]]:
    first = next(iter(results.values()))
    for flavour, tables in results.items():
        wrong = [*faults(tables, totals), *disagreements(first, tables)]
        yield [flavour, sum(map(len, tables.frames.values())), "; ".join(wrong)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of shannon-barrow/databricks-tpc-di")
    parser.add_argument("--flavours", nargs="+", choices=FLAVOURS, default=FLAVOURS)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        root, checkout = Path(temporary), given.checkout.resolve()
        totals = write_batches(root / "data" / f"sf={SCALE_FACTOR}", given.seed)
        rows = list(report({f: run(f, checkout, root) for f in given.flavours}, totals))
    print_table(["Flavour", "Rows", "Faults"], rows)
    sys.exit(any(row[-1] for row in rows))


if __name__ == "__main__":
    main()
