"""Streams that lean on the ways of the release that stored them go on in this one."""

import json
import os
import shutil
import time
from pathlib import Path

from freshness_assets.refresh.views import overwrite
from tests.stored.write_edges import LATER, STREAMS
from tests.stored.write_streams import rows_of


def test_stored_streams_keep_their_names_queries_and_sources(project, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("format-1-edges.zip"), project.root)
    monkeypatch.setattr(overwrite, "_MOST_ROWS_TO_MATCH", 0)
    shutil.copytree(project.root / "later", project.root, dirs_exist_ok=True)
    for file in project.root.glob("landing/*/*"):
        os.utime(file, (1e9, 1e9))
    # Unpacking made the overwritten file newer than the release's last refresh.
    for path in project.path("mended").glob("_freshness/*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"started_at": time.time()}))
    project.sql(LATER)
    plan = project.run("plan").out
    assert "an earlier release" in plan and "--full" not in plan
    done = project.refresh()
    assert {done[name]["strategy"] for name in STREAMS} == {"incremental"}
    expected = json.loads((project.root / "expected.json").read_text())
    assert {table: rows_of(project.root, table) for table in done} == expected
    project.sql("INSERT INTO src VALUES (5, 'de', 1)")
    assert project.refresh()["tails"]["strategy"] == "incremental"
    assert project.rows("skipping") == [(n,) for n in range(1, 6)]
    project.verify()
