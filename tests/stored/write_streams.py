"""Keeps varied streaming tables as a release writes them: python write_streams.py ARCHIVE

The archive also holds `later/`, files that have yet to land, and `expected.json`, each table's
rows once the same release has loaded those.
"""

import gzip
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow
import pyarrow.parquet

QUERIES = {
    "events": "SELECT id, shop, amount, price, day FROM STREAM read_files('/Volumes/main/raw/in')",
    "nested": "SELECT id, who.name, tag FROM STREAM read_files('landing/json/', format => 'json')"
    " LATERAL VIEW explode(tags) AS tag",
    "packed": "SELECT id, note FROM STREAM read_files('./landing/packed/*.csv.gz')",
    "columnar": "SELECT id, zone FROM STREAM read_files('landing/parquet', format => 'parquet')",
    "lines": "SELECT value FROM STREAM read_files('landing/text', format => 'text')",
    "sums": "SELECT shop, count(*) AS n, sum(amount) AS total, avg(price) AS mean, min(day) AS"
    " first, max(upper(shop)) AS top, count_if(amount > 2) AS big, bool_or(amount < 0) AS lost,"
    " sum(CAST(price AS DECIMAL(9, 2))) FILTER (WHERE id > 1) AS paid"
    " FROM STREAM(events) GROUP BY shop HAVING count(*) > 1",
    "months": "SELECT date_format(day, 'yyyy-MM') AS month, amount % 2 AS odd, sum(amount * 2)"
    " AS twice FROM STREAM(events) WHERE id > 0 GROUP BY ALL",
    "holistic": "SELECT shop, count(DISTINCT amount) AS kinds, median(amount) AS middle,"
    " max_by(id, amount) AS best, sort_array(collect_set(id)) AS ids FROM STREAM(events)"
    " GROUP BY shop",
    "rolled": "SELECT shop, sum(amount) AS total FROM STREAM(events) GROUP BY ROLLUP (shop)",
    "counted": "SELECT count(*) AS n FROM STREAM read_files('/Volumes/main/raw/in')",
    "shops": "SELECT DISTINCT lower(shop) AS shop FROM STREAM(events)",
    "latest": "SELECT id, shop FROM STREAM(events)"
    " QUALIFY row_number() OVER (PARTITION BY shop ORDER BY id DESC) = 1",
    "largest": "SELECT id, amount FROM STREAM(events) ORDER BY amount DESC, id LIMIT 2",
    "paired": "SELECT e.id, e.shop, p.note FROM STREAM(events) e JOIN STREAM(packed) p"
    " ON e.id = p.id",
    "towns": "SELECT t.town, sum(e.amount) AS total FROM STREAM(events) e"
    " LEFT JOIN places t USING (shop) GROUP BY t.town",
}
FLOWS = """\
CREATE STREAMING TABLE gathered;
CREATE FLOW from_files AS INSERT INTO gathered BY NAME
  SELECT id, 'file' AS via FROM STREAM read_files('/Volumes/main/raw/in/', format => 'csv');
CREATE FLOW from_table AS INSERT INTO gathered BY NAME
  SELECT id, 'table' AS via FROM STREAM(columnar);
CREATE FLOW backfill AS INSERT INTO ONCE gathered BY NAME
  SELECT length(town)::BIGINT AS id, 'once' AS via FROM places;
CREATE STREAMING TABLE type1;
CREATE FLOW current AS AUTO CDC INTO type1 FROM STREAM(events) KEYS (shop)
  APPLY AS DELETE WHEN amount < 0 SEQUENCE BY id COLUMNS shop, amount;
CREATE STREAMING TABLE type2;
CREATE FLOW versions AS AUTO CDC INTO type2 FROM STREAM(events) KEYS (shop) SEQUENCE BY id
  COLUMNS shop, amount STORED AS SCD TYPE 2;
"""
TABLES = [*QUERIES, "gathered", "type1", "type2"]
BATCHES = [
    [(1, "a", 5), (2, "b", 3), (4, "a", 2)],
    [(5, "c", 7), (6, "b", 8)],
    [(3, "a", 9), (7, "c", -1), (8, "d", 1), (9, "b", 4)],
]


def files_of(number):
    rows, parquet = BATCHES[number], io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"id": [row[0] for row in rows]}), parquet)
    csv = "".join(f"{i},{shop},{n},{n}.5,2026-0{1 + i % 2}-0{i}\n" for i, shop, n in rows)
    records = ({"id": i, "who": {"name": shop}, "tags": ["x", shop]} for i, shop, _ in rows)
    notes = "".join(f"{(i + 3) % 9},note {i}\n" for i, _, _ in rows)
    return {
        f"volumes/main/raw/in/{number}.csv": f"id,shop,amount,price,day\n{csv}".encode(),
        f"landing/json/{number}.json": "".join(json.dumps(r) + "\n" for r in records).encode(),
        f"landing/packed/{number}.csv.gz": gzip.compress(f"id,note\n{notes}".encode(), mtime=0),
        f"landing/parquet/zone=z{number}/part.parquet": parquet.getvalue(),
        f"landing/text/{number}.txt": f"line {number}\n".encode(),
    }


def write(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)


def run(folder, *words):
    command = [sys.executable, "-m", "freshness_assets", *words, "--project", str(folder)]
    environment = os.environ | {"FRESHNESS_WORKER": "fixture"}
    return subprocess.run(command, check=True, env=environment, stdout=subprocess.PIPE).stdout


def rows_of(folder, table):
    from deltalake import DeltaTable

    found = pyarrow.table(DeltaTable(Path(folder, "warehouse/main/default", table)).scan())
    return sorted(json.dumps(row, default=str) for row in found.to_pylist())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kept, continued = Path(scratch, "kept"), Path(scratch, "continued")
        tables = "".join(f"CREATE STREAMING TABLE {n} AS {q};\n" for n, q in QUERIES.items())
        write(kept, {"streams.sql": (tables + FLOWS).encode()})
        run(
            kept,
            "sql",
            "CREATE TABLE places AS SELECT * FROM VALUES ('a', 'Oslo') AS t(shop, town)",
        )
        for number in (0, 1):
            write(kept, files_of(number))
            run(kept, "refresh")
        shutil.rmtree(kept / ".freshness")
        shutil.copytree(kept, continued)
        write(continued, files_of(2))
        run(continued, "refresh")
        write(kept / "later", files_of(2))
        expected = {table: rows_of(continued, table) for table in TABLES}
        (kept / "expected.json").write_text(json.dumps(expected))
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", kept)
