import os
from datetime import timedelta

from freshness_assets.tables.delta.delegated import clean_log
from freshness_assets.tables.upkeep import rewrite, vacuum

NOW, WEEK = timedelta(0), timedelta(days=7)


def age(*paths):
    for path in paths:
        os.utime(path, (1, 1))


def test_a_rewrite_sorts_and_compacts_without_changing_data(project, table):
    for value in (3, 1, 2):
        latest = table.write(f"SELECT {value} AS id")
    latest = table.commit(rewrite(table.connection, latest, latest.files, ["id"]))
    assert table.rows(positions=True) == [(1, 0, 0), (2, 0, 1), (3, 0, 2)]
    assert not latest.commits_after(2)[0].changes_data
    assert project.rows("t") == [(1,), (2,), (3,)]


def test_retention_counts_from_a_files_removal_not_its_writing(table):
    (old,) = table.write("SELECT 1 AS id, 'a%' AS _k", "id INT, _k STRING", ["_k"]).files
    age(table.path / old.path)
    latest = table.write("SELECT 2 AS id, 'b' AS _k", "id INT, _k STRING", ["_k"], overwrite=True)
    assert vacuum(latest, WEEK) == []
    assert vacuum(latest, NOW, dry_run=True) == vacuum(latest, NOW) == [old.path]
    assert not (table.path / old.path).exists()
    assert table.rows() == [(2, "b")]


def test_vacuum_spares_what_is_not_its_own(project, table):
    pinned = table.write("SELECT 1 AS id")
    table.reopened().write("SELECT 2 AS id")
    nested = table.reopened(warehouse=str(table.path / "inner")).write("SELECT 3 AS id")
    for name in ("_freshness/state.parquet", "notes.txt", "orphan.parquet", "in-flight.parquet"):
        (table.location / name).write(b"")
    age(*(path for path in table.path.rglob("*.*") if path.name != "in-flight.parquet"))
    pinned = table.latest().at(pinned.version)
    assert vacuum(pinned, NOW) == ["orphan.parquet"]
    assert project.rows("t") == [(1,), (2,)] and table.rows(nested) == [(3,)]


def test_the_log_is_cleaned_only_up_to_an_old_checkpoint(project, table):
    for value in range(8):
        table.write(f"SELECT {value} AS id", properties={"delta.checkpointInterval": "3"})
    age(*table.path.glob("_delta_log/*0[0-4].*"))
    clean_log(table.latest(), needed_for=10 * WEEK)
    assert table.entry(0).exists()
    clean_log(table.latest(), needed_for=WEEK)
    assert [table.entry(version).exists() for version in range(5)] == [False] * 3 + [True] * 2
    assert table.reopened().latest().at(3).row_count == 4
    assert len(project.rows("t")) == 8
    assert vacuum(table.reopened().latest(), NOW) == []


def test_a_file_logged_by_another_spelling_of_its_path_is_kept(table, foreign, tmp_path):
    (tmp_path / "link").symlink_to(table.path)
    file = foreign.file({"id": [1]})
    age(table.path / file["path"])
    file["path"] = f"file://{tmp_path}/link/{file['path']}"
    foreign.commit(foreign.protocol(), foreign.metadata(foreign.field("id", "long")), {"add": file})
    assert vacuum(table.latest(), NOW) == []
    assert table.rows() == [(1,)]
