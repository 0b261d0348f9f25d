"""TPC-H as Delta tables, and changes to them: made once with deltalake, applied by hard links."""

import math
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow
from deltalake import DeltaTable, convert_to_deltalake, write_deltalake

from benchmarks import tpch
from benchmarks.measuring import DATA

ORDERS_AT_SCALE_1 = 1_500_000
BATCHES = 3
"""How many batches of new orders an append has, each in a commit of its own."""

_ORDER_KEYS = {"orders": "o_orderkey", "lineitem": "l_orderkey"}
_PRICES = {"orders": "o_totalprice", "lineitem": "l_extendedprice"}
_FILES_AT_SCALE_1 = {"lineitem": 6, "orders": 1.5, "partsupp": 0.8}


@dataclass(frozen=True)
class Tpch:
    """Each method gives a folder of tables. A changed one has its base's history, and more."""

    scale: float
    data: Path = DATA

    @property
    def thousandth(self) -> int:
        """0.1% of the orders."""
        return max(round(ORDERS_AT_SCALE_1 * self.scale / 1000), 1)

    def base(self) -> Path:
        return self._cached("base", self._generate)

    def appended(self, orders: int) -> Path:
        def append(table: Path) -> None:
            for batch in range(BATCHES):
                write_deltalake(table, self.new_rows(table.name, orders, batch), mode="append")

        return self._changed(f"appended-{orders}", append)

    def deleted(self, scattered: bool, feed: bool) -> Path:
        """Without 0.1% of the orders and their lines. A quarter of all keys are in use."""
        first = 4 * self.thousandth * 400
        chosen = "% 1001 = 1" if scattered else f"BETWEEN {first} AND {first + 4 * self.thousandth}"

        def delete(table: Path) -> None:
            if feed:
                DeltaTable(table).alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
            DeltaTable(table).delete(f"{_ORDER_KEYS[table.name]} {chosen}")

        name = ("scattered" if scattered else "clustered") + ("-feed" if feed else "")
        return self._changed(name, delete)

    def new_rows(self, table: str, orders: int, batch: int) -> pyarrow.Table:
        """Copies of the first orders, under keys above all before and at slightly other prices."""
        key, price = _ORDER_KEYS[table], _PRICES[table]
        span = 4 * orders + 32
        shift = round(4 * ORDERS_AT_SCALE_1 * self.scale) + 32 + batch * span
        rows = duckdb.read_parquet(str(self.base() / table / f"{table}.1.parquet"))
        changed = f"{key} + {shift} AS {key}, ({price} + {batch + 1})::DECIMAL(15,2) AS {price}"
        return (
            rows.filter(f"{key} <= {4 * orders}").project(f"* REPLACE ({changed})").to_arrow_table()
        )

    def _generate(self, folder: Path) -> None:
        program = Path(sys.executable).with_name("tpchgen-cli")
        by_parts = defaultdict(list)
        for table in tpch.TABLES:
            by_parts[math.ceil(_FILES_AT_SCALE_1.get(table, 0) * self.scale) or 1].append(table)
        for parts, tables in by_parts.items():
            command = [program, "parquet", f"--scale-factor={self.scale}", f"--parts={parts}"]
            command += [f"--tables={','.join(tables)}", f"--output-dir={folder}"]
            subprocess.run(command, check=True, capture_output=True)
        for table in tpch.TABLES:
            convert_to_deltalake(folder / table)

    def _changed(self, name: str, change: Callable[[Path], None]) -> Path:
        def make(folder: Path) -> None:
            for table in _ORDER_KEYS:
                link(self.base() / table, folder / table)
                change(folder / table)

        return self._cached(name, make)

    def _cached(self, name: str, make: Callable[[Path], None]) -> Path:
        folder = self.data / f"incremental-{self.scale:g}" / name
        if not folder.exists():
            unfinished = folder.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            make(unfinished)
            unfinished.rename(folder)
        return folder


def link(source: Path, target: Path, version: int | None = None) -> None:
    """Give `target` the files it lacks, leaving out commits after `version`."""
    for file in sorted(path for path in source.rglob("*") if path.is_file()):
        copy = target / file.relative_to(source)
        is_commit = file.parent.name == "_delta_log" and file.stem.isdigit()
        if not copy.exists() and not (
            is_commit and version is not None and int(file.stem) > version
        ):
            copy.parent.mkdir(parents=True, exist_ok=True)
            os.link(file, copy)
