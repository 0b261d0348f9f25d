"""`freshness test` with one test against a hundred, each of a view of its own."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measuring import at_most, print_table, side_by_side

TARGET = 10

VIEW = (
    "CREATE MATERIALIZED VIEW v{n} AS SELECT shop, sum(amount + {n}) AS t FROM paid GROUP BY 1;\n"
)
STREAM = """CREATE STREAMING TABLE v{n};
CREATE FLOW f{n} AS AUTO CDC INTO v{n} FROM STREAM(paid) KEYS (shop) SEQUENCE BY amount;
"""
VIEW_TEST = """  - name: test_{n}
    dataset: v{n}
    given: [{{input: paid, rows: [{{shop: x, amount: 0}}, {{shop: y}}]}}]
    expect: {{rows: [{{shop: x, t: {n}}}, {{shop: y}}]}}
"""
STREAM_TEST = """  - name: test_{n}
    dataset: v{n}
    batches:
      - given: [{{input: paid, rows: [{{shop: x, amount: 0}}]}}]
      - given: [{{input: paid, rows: [{{shop: x, amount: {n}}}]}}]
    expect: {{rows: [{{shop: x, amount: {n}}}]}}
"""


def write_project(root: Path, tests: int) -> None:
    """Every tenth test is of an AUTO CDC table, over two batches."""
    kinds = [(VIEW, VIEW_TEST) if n % 10 else (STREAM, STREAM_TEST) for n in range(1, tests + 1)]
    definitions, cases = (
        "".join(kind[part].format(n=n) for n, kind in enumerate(kinds, 1)) for part in (0, 1)
    )
    root.mkdir()
    (root / "views.sql").write_text(definitions)
    (root / "tests.yml").write_text(f"unit_tests:\n{cases}")


def run(root: Path, tests: int) -> None:
    words = [sys.executable, "-m", "freshness_assets", "test", "--json", "--project", str(root)]
    report = json.loads(subprocess.run(words, capture_output=True, check=True).stdout)
    assert [test["outcome"] for test in report["tests"]] == ["passed"] * tests


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="one test against ten")
    sizes = (1, 10) if parser.parse_args().small else (1, 100)
    with tempfile.TemporaryDirectory() as folder:
        projects = [(Path(folder, str(tests)), tests) for tests in sizes]
        for project in projects:
            write_project(*project)
        one, many = side_by_side(*(partial(run, *project) for project in projects))
    row = ["`freshness test`", f"{one:.2f} s", f"{many:.2f} s", *at_most(many / one, TARGET)]
    print_table(["Measure", "1 test", f"{sizes[1]} tests", "Ratio", "Target", "Met"], [row])


if __name__ == "__main__":
    main()
