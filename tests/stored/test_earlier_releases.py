"""What a release stored opens whole in this one. The archives are never written again."""

import json
import os
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from tests.stored import write_state
from tests.stored.write_streams import rows_of, write


@pytest.mark.parametrize(
    ("archive", "outdated"),
    [("format-1.zip", {"clean", "totals", "newest"}), ("format-2.zip", set())],
)
def test_a_stored_project_opens_and_goes_on_incrementally(project, archive, outdated):
    shutil.unpack_archive(Path(__file__).with_name(archive), project.root)
    assert project.sql("SELECT count(*) FROM system.freshness.refreshes") == [[12]]
    assert project.sql("SELECT result_state FROM system.lakeflow.job_run_timeline") == [
        ["SUCCEEDED"]
    ]
    assert project.rows("totals") == [("a", 14, 9), ("b", 3, 3)]
    recomputed = {name for name, done in project.refresh().items() if done["strategy"] == "full"}
    assert recomputed == outdated, "views once, and no streaming table"
    assert {done["strategy"] for done in project.refresh().values()} == {"none"}

    project.sql("DELETE FROM orders WHERE id = 2; INSERT INTO orders VALUES (5, 'b', -2)")
    project.write("volumes/main/raw/in/2.csv", "id,shop\n3,a\n")
    done = project.refresh()
    assert {entry["strategy"] for entry in done.values()} == {"incremental"}
    assert [(count["passed"], count["failed"]) for count in done["clean"]["expectations"]] == [
        (2, 2)
    ]
    assert project.sql("SELECT id FROM clean__dropped ORDER BY id") == [[4], [5]]
    assert project.rows("totals") == [("a", 5, 5), ("b", 3, 3)]
    assert project.rows("newest") == [(1, "a"), (3, "b")]
    assert project.rows("seen") == [("a", 3), ("b", 1)]
    versions = project.sql("SELECT __START_AT, __END_AT FROM shops WHERE shop = 'a' ORDER BY 1")
    assert versions == [[1, 3], [3, 4], [4, None]]
    project.verify()


@pytest.mark.parametrize("archive", ["format-1-streams.zip", "format-2-streams.zip"])
@pytest.mark.parametrize("vectors", [False, True])
def test_stored_streams_go_on_with_no_reload_repeat_or_stop(project, request, archive, vectors):
    shutil.unpack_archive(Path(__file__).with_name(archive), project.root)
    if vectors:
        request.getfixturevalue("as_if_large")
        with (project.root / "freshness.yml").open("a") as settings:
            settings.write("\ndeletion_vectors: true\n")
    later = project.root / "later"
    for file in later.rglob("*"):
        os.utime(file, (1e9, 1e9))
    shutil.copytree(later, project.root, dirs_exist_ok=True)
    done = project.refresh()
    assert {entry["strategy"] for entry in done.values()} == {"incremental"}
    expected = json.loads((project.root / "expected.json").read_text())
    assert {table: rows_of(project.root, table) for table in done} == expected
    assert any(project.path("type2").glob("_freshness/index/*")) == vectors
    assert {entry["strategy"] for entry in project.refresh().values()} == {"none"}


@pytest.mark.usefixtures("as_if_large")
def test_stored_indexes_watermarks_ledgers_and_owners_go_on(project, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("format-2-state.zip"), project.root)
    monkeypatch.setattr("freshness_assets.tables.dropped.KEPT_FOR", timedelta(days=36500))
    assert project.sql("UNDROP TABLE gone; FROM gone") == [[7]]
    assert any(project.path("orders").glob("_freshness/index/*"))
    assert any(project.path("orders").rglob("deletion_vector_*"))
    assert {done["strategy"] for done in project.refresh().values()} == {"none"}
    assert project.run("sql", "--target", "dev", "DELETE FROM orders").status != 0
    assert project.run("sql", "--target", "dev", "DELETE FROM events").status != 0

    write(project.root, write_state.files_of(2))
    project.sql(write_state.COPY)
    assert project.sql("SELECT count(*) FROM events") == [[43]]
    assert {done["strategy"] for done in project.refresh().values()} == {"incremental"}
    assert project.rows("hourly") == [(8, 40), (9, 8)]
    assert project.rows("kinds") == [("a", 2), ("b", 2)]
    assert project.rows("named")[:3] == [(0, 1, "Oslo"), (1, 5, "Bern"), (2, 3, "Oslo")]
    project.verify()


def test_stored_streams_keep_their_keys_now_that_char_is_padded(project):
    shutil.unpack_archive(Path(__file__).with_name("format-1-short-chars.zip"), project.root)
    for number in (2, 3):
        project.sql(f"INSERT INTO codes VALUES ('a', 'x', {number})")
        project.refresh()
    assert project.rows("copied") == [("a",)] * 3
    assert [project.rows(name) for name in ("counted", "recounted", "latest")] == [[("a", 3)]] * 3
    assert project.rows("whole") == [("x ", 3)]
    assert project.rows("named") == [(1, "A"), (2, "A"), (3, "A")]
    project.refresh("--full", "counted")
    assert project.rows("counted") == [("a  ", 3)]
