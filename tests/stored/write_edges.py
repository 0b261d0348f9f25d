"""Keeps streams that lean on a release's own ways: python -m tests.stored.write_edges ARCHIVE

They have columns without an alias, queries that Spark refuses, and views for sources. The archive
is laid out as that of `write_streams`. `LATER` is run after the files of `later/` have landed.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.stored.write_streams import rows_of, run, write

STREAMS = {
    "unnamed": "SELECT ceil(x), substr(s, 2), transform(array(id), v -> v + 1), x * 1e10,"
    " trim(BOTH 'a' FROM s), position('a', s), from_json(s, 'a INT') FROM STREAM(src)",
    "by_name": "SELECT `substr(s, 2)` AS tail FROM STREAM(unnamed)",
    "grouped": "SELECT substr(s, 2), max(substr(s, 1)) FROM STREAM(src) GROUP BY ALL",
    "lenient": "SELECT s, sum(x + 0 * rand()) AS total FROM STREAM(src)"
    " JOIN VALUES (1) AS one(n) ON rand() < 2 GROUP BY s",
    "running": "SELECT id, median(x) OVER (ORDER BY id) AS middle FROM STREAM(src)",
    "starred": "SELECT *, count(*) AS n FROM (SELECT s FROM STREAM(src)) GROUP BY 1",
    "of_view": "SELECT id, `substr(s, 2)` AS tail FROM STREAM(tails)",
    "skipping": "SELECT id FROM STREAM(tails) WITH (SKIPCHANGECOMMITS)",
    "titled": "SELECT id FROM STREAM read_files('landing/titled', header => true)",
    "mended": "SELECT id FROM STREAM read_files('landing/mended')",
}
VIEW = (
    "CREATE MATERIALIZED VIEW tails REFRESH POLICY INCREMENTAL AS SELECT id, substr(s, 2) FROM src"
)
FIRST = """CREATE TABLE src (id INT, s STRING, x DOUBLE);
INSERT INTO src VALUES (1, 'ab', 1.5), (2, 'bc', 2.5)"""
LATER = "INSERT INTO src VALUES (3, 'ab', 4.5), (4, 'cd', 0.5)"


def files_of(number):
    return {
        f"landing/titled/{number}.csv": f"Report\n\nid,n\n{number},1\n".encode(),
        f"landing/mended/{number}.csv": f"id\n{number}\n".encode(),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kept, continued = Path(scratch, "kept"), Path(scratch, "continued")
        tables = "".join(f"CREATE STREAMING TABLE {n} AS {q};\n" for n, q in STREAMS.items())
        write(kept, {"streams.sql": (tables + VIEW).encode(), **files_of(0)})
        run(kept, "sql", FIRST)
        run(kept, "refresh")
        write(kept, {"landing/mended/0.csv": b"id\n77\n"})
        shutil.rmtree(kept / ".freshness")
        shutil.copytree(kept, continued)
        write(continued, files_of(1))
        run(continued, "sql", LATER)
        run(continued, "refresh")
        write(kept / "later", files_of(1))
        expected = {table: rows_of(continued, table) for table in (*STREAMS, "tails")}
        (kept / "expected.json").write_text(json.dumps(expected))
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", kept)
