"""Keeps streams over CHAR(n) values that are short: python write_short_chars.py ARCHIVE"""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.stored.write_streams import run, write

STREAMS = b"""\
CREATE STREAMING TABLE copied AS SELECT c FROM STREAM(codes);
CREATE STREAMING TABLE counted AS SELECT c, count(*) AS n FROM STREAM(codes) GROUP BY c;
CREATE STREAMING TABLE recounted AS SELECT c, count(*) AS n FROM STREAM(copied) GROUP BY c;
CREATE STREAMING TABLE whole AS SELECT padded, count(*) AS n FROM STREAM(codes) GROUP BY padded;
CREATE STREAMING TABLE named AS SELECT n, name FROM STREAM(codes) JOIN names USING (c);
CREATE STREAMING TABLE latest;
CREATE FLOW f AS AUTO CDC INTO latest FROM STREAM(codes) KEYS (c) SEQUENCE BY n COLUMNS c, n;
CREATE MATERIALIZED VIEW names AS SELECT DISTINCT c, upper(trim(c)) AS name FROM codes;
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(folder, {"streams.sql": STREAMS})
        create = "CREATE TABLE codes (c CHAR(3), padded CHAR(2), n INT)"
        run(folder, "sql", f"{create}; INSERT INTO codes VALUES ('a', 'x ', 1)")
        run(folder, "refresh")
        shutil.rmtree(Path(folder, ".freshness"))
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", folder)
