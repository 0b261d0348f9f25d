"""Keeps a small project as this release writes it: python -m tests.stored.write_project NAME"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FILES = {
    "freshness.yml": "history_retention: 36500 days\n",
    "job.json": '{"name": "job", "tasks": [{"task_key": "t", "condition_task":'
    ' {"left": "1", "op": "EQUAL_TO", "right": "1"}}]}',
    "shop.sql": """\
CREATE STREAMING TABLE events AS SELECT id, shop FROM STREAM read_files('/Volumes/main/raw/in');
CREATE STREAMING TABLE seen AS SELECT shop, count(*) AS n FROM STREAM(events) GROUP BY shop;
CREATE STREAMING TABLE shops;
CREATE FLOW moves AS AUTO CDC INTO shops FROM STREAM(events) KEYS (shop) SEQUENCE BY id
  STORED AS SCD TYPE 2;
CREATE MATERIALIZED VIEW clean (CONSTRAINT positive EXPECT (amount > 0) ON VIOLATION DROP ROW)
  REFRESH POLICY INCREMENTAL STRICT TBLPROPERTIES ('freshness.keep_dropped_rows' = 'true')
  AS SELECT * FROM orders;
CREATE MATERIALIZED VIEW totals REFRESH POLICY INCREMENTAL STRICT
  AS SELECT shop, sum(amount) AS total, max(amount) AS top FROM clean GROUP BY shop;
CREATE MATERIALIZED VIEW newest REFRESH POLICY INCREMENTAL STRICT AS SELECT id, shop FROM clean
  QUALIFY row_number() OVER (PARTITION BY shop ORDER BY id DESC) = 1 ORDER BY id LIMIT 5;
""",
    "volumes/main/raw/in/1.csv": "id,shop\n1,a\n2,b\n4,a\n",
}
COMMANDS = [
    ["sql", "CREATE TABLE orders (id INT, shop STRING, amount INT)"],
    ["sql", "INSERT INTO orders VALUES (1, 'a', 5), (2, 'a', 9), (3, 'b', 2), (4, 'b', -1)"],
    ["refresh"],
    ["sql", "UPDATE orders SET amount = 3 WHERE id = 3"],
    ["refresh"],
    ["run", "job"],
]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        for words in COMMANDS:
            command = [sys.executable, "-m", "freshness_assets", *words, "--project", folder]
            subprocess.run(command, check=True, env=os.environ | {"FRESHNESS_WORKER": "fixture"})
        shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "zip", folder)
