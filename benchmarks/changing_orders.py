"""Orders and customers under md5 keys, as Delta tables, and batches of changes to random ones."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import duckdb
from deltalake import DeltaTable, write_deltalake

from benchmarks.changing_tpch import link

_ORDERS_TO_A_FILE = 1_000_000
_DAYS = 730


@dataclass(frozen=True)
class Orders:
    """The tables `events` and `customers` in `folder`. Every value follows from a row's number."""

    count: int
    folder: Path

    @classmethod
    def linked(cls, count: int, cache: Path, folder: Path) -> "Orders":
        """They are generated once, into `cache`."""
        base = cache / f"scattered-{count}"
        if not base.exists():
            unfinished = base.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            cls(count, unfinished)._generate()
            unfinished.rename(base)
        link(base, folder)
        return cls(count, folder)

    def change(self, rows: int) -> None:
        """50% new orders, 45% updates and 5% deletes, and a tenth as many changed customers."""
        events = DeltaTable(self.folder / "events")
        first = events.count()
        numbered = f"""
            SELECT seq, CASE WHEN seq % 20 < 10 THEN 'I' WHEN seq % 20 < 19 THEN 'U' ELSE 'D' END
              AS op, CASE WHEN op = 'I' THEN seq ELSE hash(seq, 1) % {self.count} END::BIGINT AS n
            FROM range({first}, {first + rows}) AS numbers(seq)"""
        batch = duckdb.sql(self._events(numbered)).to_arrow_table()
        write_deltalake(events, batch, mode="append")
        chosen = f"""
            SELECT DISTINCT (hash(seq, 2) % {self.count // 10})::BIGINT AS n
            FROM range({first}, {first + rows // 10}) AS numbers(seq)"""
        changed = duckdb.sql(_customers(chosen, first)).to_arrow_table()
        merge = DeltaTable(self.folder / "customers").merge(
            changed, "s.customer_id = t.customer_id", "s", "t"
        )
        merge.when_matched_update_all().execute()

    def _generate(self) -> None:
        events = self.folder / "events"
        for first in range(0, self.count, _ORDERS_TO_A_FILE):
            last = min(first + _ORDERS_TO_A_FILE, self.count)
            numbered = f"SELECT n AS seq, 'I' AS op, n FROM range({first}, {last}) AS numbers(n)"
            rows = duckdb.sql(self._events(numbered)).to_arrow_table()
            write_deltalake(events, rows, mode="append")
        numbers = f"FROM range({self.count // 10}) AS numbers(n)"
        write_deltalake(
            self.folder / "customers",
            duckdb.sql(_customers(numbers, 0)).to_arrow_table(),
            configuration={"delta.enableChangeDataFeed": "true"},
        )

    def _events(self, numbered: str) -> str:
        """An order keeps its customer and its day. The days grow with the first orders' numbers.

        No amount comes twice: SCD type 2 starts no version for an update that changes nothing.
        """
        return f"""
            SELECT md5('order' || n) AS order_id,
              md5('customer' || hash(n, 3) % {self.count // 10}) AS customer_id,
              DATE '2024-01-01' + least(n * {_DAYS} // {self.count}, {_DAYS - 1})::INT AS day,
              (seq * 7919 % 100000007 / 100)::DECIMAL(10, 2) AS amount,
              ['placed', 'paid', 'shipped', 'returned'][1 + (hash(seq, 5) % 4)::INT] AS status,
              op, seq
            FROM ({numbered})"""


def _customers(numbers: str, revision: int) -> str:
    return f"""
        SELECT md5('customer' || n) AS customer_id, 'Customer ' || n AS name,
          'country ' || hash(n, 6) % 50 AS country, (hash(n, {revision}) % 5)::INT AS tier
        FROM ({numbers})"""
