"""The files that deltalake lists for a large table are those that our own reader finds."""

import json
import subprocess
import sys
from dataclasses import astuple, replace
from datetime import date

import pytest

from freshness_assets.tables.delta import large_tables
from freshness_assets.tables.delta.checkpoint_reader import Checkpoint
from freshness_assets.tables.delta.delegated import write_checkpoint
from freshness_assets.tables.snapshot import DataFile

FILL = """INSERT INTO t VALUES (1, 'a b/%41+é', DATE '2020-01-01'), (2, NULL, NULL), (3, 'x', NULL);
    INSERT INTO t VALUES (4, 'x', NULL), (5, 'x', NULL), (6, 'y:z', DATE '1999-12-31')"""
CREATE = "CREATE TABLE t (id INT, k STRING, d DATE)"
TABLES = {
    "plain": CREATE,
    "partitioned": f"{CREATE} PARTITIONED BY (k, d)",
    "mapped": f"{CREATE} PARTITIONED BY (k) TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
}


def described(snapshot):
    files = sorted((astuple(file), file.row_count) for file in snapshot.files)
    return files, snapshot.metadata, snapshot.protocol, snapshot.transactions, snapshot.timestamp


def opened_as_large(table, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(large_tables, "_FEWEST_FILES", 0)
        return table.reopened().latest()


def went_through_deltalake(snapshot):
    return all(type(file) is not DataFile for file in snapshot.files)


@pytest.mark.parametrize("kind", TABLES)
def test_both_readers_find_the_same_table(project, table, monkeypatch, kind):
    project.sql(f"{TABLES[kind]}; {FILL}")
    for step in (
        lambda: None,
        lambda: write_checkpoint(table.latest()),
        lambda: project.sql("DELETE FROM t WHERE id = 4"),
    ):
        step()
        large, ours = opened_as_large(table, monkeypatch), table.reopened().latest()
        assert went_through_deltalake(large) and not went_through_deltalake(ours)
        assert described(large) == described(ours)
        assert table.rows(large) == table.rows(ours)
        assert large.commits_after(0) == ours.commits_after(0)
        assert described(large.at(1)) == described(ours.at(1))
    assert replace(large.files[0], size=7).stats_json == large.files[0].stats_json


def test_sizes_and_row_counts_need_none_of_our_reader(project, table, monkeypatch):
    project.sql(f"{CREATE}; {FILL}")
    write_checkpoint(ours := table.latest())
    monkeypatch.setattr(Checkpoint, "files", lambda _: pytest.fail("read"))
    large = opened_as_large(table, monkeypatch)
    assert (large.row_count, large.size) == (6, ours.size)


def test_it_follows_later_commits(project, table, monkeypatch):
    project.sql(f"{CREATE}; {FILL}")
    large = opened_as_large(table, monkeypatch)
    assert large.row_count == 6
    project.sql("DELETE FROM t WHERE id < 5")
    assert described(large.log.advance()) == described(table.latest())


def test_statistics_that_exist_only_as_a_struct(project, table, monkeypatch):
    as_struct = {"delta.checkpoint.writeStatsAsJson": "false"}
    as_struct["delta.checkpoint.writeStatsAsStruct"] = "true"
    project.append("t", [{"id": 1, "d": date(2020, 1, 1)}] * 2, configuration=as_struct)
    project.delta("t").create_checkpoint()
    large, ours = opened_as_large(table, monkeypatch), table.reopened().latest()
    assert went_through_deltalake(large) and large.row_count == 2
    assert list(map(astuple, large.files)) == list(map(astuple, ours.files))


def test_deletion_vectors_are_left_to_our_reader(table, foreign, monkeypatch):
    vector = {"storageType": "i", "pathOrInlineDv": "0", "sizeInBytes": 1, "cardinality": 1}
    file = foreign.file({"id": [1, 2]}, stats=json.dumps({"numRecords": 2}))
    definition = foreign.metadata(foreign.field("id", "long"))
    add = {"add": {**file, "deletionVector": vector}}
    foreign.commit(foreign.protocol("deletionVectors"), definition, add)
    large = opened_as_large(table, monkeypatch)
    assert large.row_count == 1 and described(large) == described(table.latest())


def test_a_table_that_deltalake_cannot_find_any_more(project, table, monkeypatch):
    project.sql(f"{CREATE}; {FILL}")
    large, ours = opened_as_large(table, monkeypatch), described(table.latest())
    project.sql(f"DROP TABLE t; {CREATE}; {FILL}")
    assert described(large) == ours


def test_a_small_table_does_not_import_deltalake(project):
    project.sql(f"{CREATE}; {FILL}")
    command = [sys.executable, "-X", "importtime", "-m", "freshness_assets", "sql", "FROM t"]
    done = subprocess.run([*command, "--project", project.root], capture_output=True, text=True)
    assert "y:z" in done.stdout and "deltalake" not in done.stderr
