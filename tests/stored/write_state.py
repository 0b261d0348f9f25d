"""Keeps the kinds of state that came with format 2: python -m tests.stored.write_state NAME

They are deletion vectors, key indexes, a watermark with an open window, COPY INTO's ledger, a
dropped table, and the target that owns each table.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from freshness_assets import Project
from freshness_assets.refresh.incremental import sizes
from tests.stored.write_streams import write

FILES = {
    "freshness.yml": b"deletion_vectors: true\ntargets: {prod: {default: true}, dev: {}}\n",
    "shop.sql": b"""\
CREATE STREAMING TABLE hourly AS SELECT hour(window.start) AS hour, sum(amount) AS total
  FROM STREAM(events) WATERMARK at DELAY OF INTERVAL 10 MINUTES GROUP BY window(at, '1 hour');
CREATE STREAMING TABLE orders;
CREATE FLOW upserts AS AUTO CDC INTO orders FROM STREAM(events) KEYS (id) SEQUENCE BY at;
CREATE MATERIALIZED VIEW named REFRESH POLICY INCREMENTAL STRICT
  AS SELECT id, amount, town FROM orders LEFT JOIN shops USING (shop);
CREATE MATERIALIZED VIEW kinds REFRESH POLICY INCREMENTAL STRICT
  AS SELECT shop, count(DISTINCT amount) AS n FROM orders GROUP BY shop;
""",
}
TABLES = """
CREATE TABLE events (id INT, shop STRING, amount INT, at TIMESTAMP);
CREATE TABLE shops AS SELECT * FROM VALUES ('a', 'Oslo'), ('b', 'Bern') AS t(shop, town);
CREATE TABLE gone AS SELECT 7 AS n;
DROP TABLE gone
"""
COPY = """
COPY INTO events FROM '/Volumes/main/raw/in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')
"""
BATCHES = [
    [(number, "ab"[number % 2], 1, "08:00") for number in range(40)],
    [(1, "b", 5, "09:30")],
    [(2, "a", 3, "09:40"), (40, "a", 1, "10:30")],
]


def files_of(number):
    rows = "".join(f"{i},{shop},{n},2026-03-01 {at}:00\n" for i, shop, n, at in BATCHES[number])
    return {f"volumes/main/raw/in/{number}.csv": f"id,shop,amount,at\n{rows}".encode()}


if __name__ == "__main__":
    os.environ["FRESHNESS_WORKER"] = "fixture"
    # Only large tables get an index.
    sizes.FEW_ROWS, sizes.scanned_to_a_looked_up_row = 0, lambda is_text: 1
    with tempfile.TemporaryDirectory() as folder:
        write(folder, FILES)
        Project.load(folder).sql(TABLES)
        for number in (0, 1):
            write(folder, files_of(number))
            Project.load(folder).sql(COPY)
            Project.load(folder).refresh()
        shutil.rmtree(Path(folder, ".freshness"))
        shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "zip", folder)
