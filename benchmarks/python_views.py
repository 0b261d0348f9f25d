"""Views written with DataFrames beside their SQL twins: refresh time, and commit to gold."""

import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import duckdb
from deltalake import write_deltalake

from benchmarks import latency
from benchmarks.measuring import at_most, print_table
from benchmarks.view_timing import timed_refresh
from freshness_assets.commands.execute import execute
from freshness_assets.loading import load_graph
from tests.servers import Server, freshness_dev

BUNDLE = "resources: {pipelines: {p: {libraries: [{file: {path: views.py}}]}}}\n"
PRELUDE = "import dlt\nfrom pyspark.sql import Window, functions as F\n"
CUSTOMERS = 50_000
ORDERS = 1_000_000
ROUNDS = 8
TWINS = {
    "aggregate": (
        "SELECT day, sum(amount * 2) AS total FROM orders WHERE amount > 3 GROUP BY day",
        'spark.table("orders").where(F.col("amount") > 3).withColumn("due", F.col("amount") * 2)'
        '.groupBy("day").agg(F.sum("due").alias("total"))',
    ),
    "joined": (
        "SELECT region, day, count(*) AS count FROM orders JOIN customers USING (customer)"
        " GROUP BY region, day",
        'spark.table("orders").join(spark.table("customers"), "customer")'
        '.groupBy("region", "day").count()',
    ),
    "latest": (
        "SELECT * FROM orders"
        " QUALIFY row_number() OVER (PARTITION BY customer ORDER BY id DESC) = 1",
        'spark.table("orders").withColumn("n", F.row_number().over('
        'Window.partitionBy("customer").orderBy(F.desc("id")))).where("n = 1").drop("n")',
    ),
}
CASCADE = """
triggered = {"freshness.trigger": "ON UPDATE"}
@dlt.table(name="silver.clean_0_0", table_properties=triggered)
def clean():
    return spark.table("raw.orders_0").where(F.col("id").isNotNull())
@dlt.table(name="gold.revenue_0_0", table_properties=triggered)
def revenue():
    return spark.table("silver.clean_0_0").groupBy("day").agg(F.sum("amount").alias("total"))
"""


class PythonCascade(latency.Shape):
    def write(self, folder: Path) -> None:
        latency.append(folder, 0, latency.FIRST_ROWS)
        write_pipeline(folder, CASCADE)


def write_pipeline(folder: Path, code: str) -> None:
    (folder / "databricks.yml").write_text(BUNDLE)
    (folder / "views.py").write_text(PRELUDE + code)


def write_twins(folder: Path) -> None:
    """The policy is fixed, since the cost model goes by timings and would choose by chance."""
    view = "CREATE MATERIALIZED VIEW {}_sql REFRESH POLICY INCREMENTAL STRICT AS {};\n"
    frame = "dlt.table(lambda: {1}, name='{0}_python', refresh_policy='incremental_strict')\n"
    (folder / "views.sql").write_text("".join(view.format(n, q) for n, (q, _) in TWINS.items()))
    write_pipeline(folder, "".join(frame.format(n, code) for n, (_, code) in TWINS.items()))


def append(folder: Path, table: str, columns: str, start: int, count: int) -> None:
    rows = duckdb.sql(f"SELECT {columns} FROM range({start}, {start + count}) AS numbers(id)")
    write_deltalake(latency.table(folder, "default", table), rows.arrow(), mode="append")


def append_orders(folder: Path, start: int, count: int) -> None:
    customer = f"CAST(hash(id) % {CUSTOMERS} AS BIGINT) AS customer"
    append(folder, "orders", f"id, {customer}, id % 365 AS day, id % 97 AS amount", start, count)


def compare_refreshes(folder: Path, size: int) -> list[list[str]]:
    """The twins take turns at going first."""
    append(folder, "customers", "id AS customer, id % 20 AS region", 0, CUSTOMERS)
    append_orders(folder, 0, size)
    write_twins(folder)
    graph = load_graph(folder)
    names = [f"{name}_{language}" for name in TWINS for language in ("sql", "python")]
    for name in names:
        timed_refresh(graph, name)
    rounds = []
    for number in range(ROUNDS):
        append_orders(folder, size + number * (size // 1000), size // 1000)
        rounds.append({name: timed_refresh(graph, name) for name in names[:: (-1) ** number]})
    rows = []
    for name in TWINS:
        pair = f"{name}_sql", f"{name}_python"
        for first, second in (pair, pair[::-1]):
            extra = execute(graph, f"SELECT * FROM {first} EXCEPT ALL SELECT * FROM {second}")
            assert not extra.rows.num_rows, f"{first} has rows that {second} lacks"
        assert all(done[pair[0]][1] == done[pair[1]][1] for done in rounds), "Strategies differ"
        sql, python = (statistics.median(done[twin][0] for done in rounds) for twin in pair)
        label = f"{name}, {rounds[-1][pair[0]][1]}"
        rows.append([label, f"{sql:.3f}", f"{python:.3f}", *at_most(python / sql, 1.2)])
    return rows


def compare_latencies(folder: Path, commits: int) -> list[str]:
    """A server for each language, side by side. They take turns, after two commits to warm up."""
    shapes = {folder / "sql": latency.Shape(), folder / "python": PythonCascade()}
    chance = random.Random(16)

    def start(root: Path) -> Server:
        root.mkdir()
        shapes[root].write(root)
        return running.enter_context(freshness_dev(root))

    def deliver(root: Path, server: Server) -> float:
        time.sleep(chance.uniform(0.2, 0.6))
        commit = latency.Commit.make(root, 0, shapes[root])
        server.wait_until(commit.arrived, "the commit")
        server.wait_for_runs()
        print(f"{root.name}: {commit.latency():.3f} s", file=sys.stderr)
        return commit.latency()

    with ExitStack() as running, ThreadPoolExecutor() as threads:
        servers = list(threads.map(start, shapes))
        rounds = [list(map(deliver, shapes, servers)) for _ in range(2 + commits)]
    sql, python = map(statistics.median, zip(*rounds[2:], strict=True))
    return ["commit to gold", f"{sql:.3f}", f"{python:.3f}", *at_most(python / sql, 2)]


def main() -> None:
    with tempfile.TemporaryDirectory() as refreshed, tempfile.TemporaryDirectory() as served:
        rows = [*compare_refreshes(Path(refreshed), ORDERS), compare_latencies(Path(served), 8)]
    print_table(["Measure", "SQL, s", "Python, s", "Ratio", "Target", "Met"], rows)


if __name__ == "__main__":
    main()
