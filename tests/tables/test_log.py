import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from deltalake import CommitProperties
from deltalake import Transaction as AppTransaction

from freshness_assets.tables.delta.delegated import write_checkpoint
from freshness_assets.tables.errors import CommitConflict, DamagedLog, HistoryLost, NoSuchTable
from freshness_assets.tables.transaction import Transaction


def append(project, *ids, **options):
    for value in ids:
        project.append("t", [{"id": value}], **options)


def test_an_unchanged_table_gives_the_same_snapshot_and_a_changed_one_the_next(project, table):
    assert table.latest() is None
    append(project, 1)
    first = table.latest()
    assert table.latest() is first
    append(project, 2, 3)
    latest = table.latest()
    assert (latest.id, latest.version, latest.row_count) == (project.delta("t").metadata().id, 2, 3)
    assert table.rows(first) == [(1,)]
    assert table.rows(latest.at(1)) == [(1,), (2,)]


@pytest.mark.parametrize("new_ids", [(7,), (7, 8), (7, 8, 9, 10)])
def test_a_recreated_table_is_never_mixed_with_the_dropped_one(project, table, new_ids):
    append(project, 1, 2)
    old = table.latest()
    shutil.rmtree(table.path)
    append(project, *new_ids)
    assert table.latest().id != old.id
    assert table.rows() == [(value,) for value in new_ids]
    with pytest.raises(HistoryLost):
        old.at(0)
    with pytest.raises(CommitConflict):
        table.warehouse.commit(table.name, old, Transaction("WRITE"))


def test_compaction_and_vacuum_are_commits_that_change_no_data(project, table):
    append(project, 1, 2)
    project.delta("t").optimize.compact()
    project.delta("t").vacuum(0, dry_run=False, enforce_retention_duration=False)
    commits = table.latest().commits_after(0)
    assert [commit.changes_data for commit in commits] == [True, False, False, False]
    assert (commits[1].operation, len(commits[1].moved_out)) == ("OPTIMIZE", 2)


def test_transactions_survive_a_foreign_checkpoint_and_a_cleaned_log(project, table):
    marked = CommitProperties(app_transactions=[AppTransaction("app", 2**62)])
    append(project, 1, commit_properties=marked)
    table.latest()
    append(project, 2, 3)
    project.delta("t").create_checkpoint()
    table.entry(0).unlink()
    table.entry(1).unlink()
    latest = table.latest()
    assert (latest.transactions, table.rows()) == ({"app": 2**62}, [(1,), (2,), (3,)])
    assert [commit.version for commit in latest.history()] == [2]
    with pytest.raises(HistoryLost, match="cleaned up"):
        latest.commits_after(0)


def test_asking_for_a_lost_version_does_not_lose_a_later_one(project, table):
    append(project, 1, 2)
    project.delta("t").create_checkpoint()
    append(project, 3)
    table.entry(0).unlink()
    with pytest.raises(HistoryLost):
        table.latest().at(0)
    assert table.rows(table.latest().at(1)) == [(1,), (2,)]


@pytest.mark.parametrize("damage", [b"", b'{"add": {"pa', b"\0" * 50, b"[1]", b'{"add": {}}', None])
def test_a_damaged_entry_is_named_and_the_table_is_back_once_it_is_mended(project, table, damage):
    append(project, 1, 2, 3)
    content = table.entry(1).read_bytes()
    table.entry(1).unlink() if damage is None else table.entry(1).write_bytes(damage)
    with pytest.raises(DamagedLog, match=table.entry(1).name):
        table.latest()
    table.entry(1).write_bytes(content)
    assert table.latest().row_count == 3


def test_a_damaged_checkpoint_is_passed_over_while_the_log_can_stand_in(project, table):
    append(project, 1, 2)
    project.delta("t").create_checkpoint()
    next(table.path.glob("_delta_log/*.parquet")).write_bytes(b"not parquet")
    assert table.rows() == [(1,), (2,)]


def test_our_checkpoints_hold_all_that_deltalake_needs(project, table):
    every_third = {"delta.checkpointInterval": "3"}
    for number in range(10):
        table.write(
            f"SELECT {number} AS id, 'a b%{number % 2}' AS k",
            "id BIGINT, k STRING",
            ["k"],
            overwrite=number == 4,
            properties=every_third,
            transactions={f"app{number}": number},
        )
    for version in range(9):
        table.entry(version).unlink()
    expected = [(number, f"a b%{number % 2}") for number in range(4, 10)]
    assert project.rows("t") == table.reopened().rows() == expected
    assert project.delta("t").transaction_version("app1") == 1
    assert len(project.delta("t").vacuum(0, enforce_retention_duration=False)) == 4


def test_a_checkpoint_can_follow_a_foreign_one(project, table):
    append(project, 1, 2)
    project.delta("t").create_checkpoint()
    project.delta("t").delete("id = 1")
    write_checkpoint(table.write("SELECT 3 AS id"))
    for version in range(3):
        table.entry(version).unlink()
    assert project.rows("t") == table.reopened().rows() == [(2,), (3,)]


@pytest.mark.parametrize("exists", [False, True])
def test_exactly_one_of_several_racers_commits(table, exists):
    base = table.write("SELECT 1 AS id") if exists else None
    schema = table.reopened(warehouse="./other").write("SELECT 1 AS id").schema

    def race(number):
        racer = table.reopened()
        transaction = Transaction("WRITE", schema=schema, transactions={"winner": number})
        try:
            return racer.warehouse.commit(racer.name, base, transaction).transactions["winner"]
        except CommitConflict:
            return None

    with ThreadPoolExecutor(6) as pool:
        winners = [number for number in pool.map(race, range(6)) if number is not None]
    assert winners == [table.latest().transactions["winner"]]
    assert table.latest().version == int(exists)


def test_a_missing_table_suggests_a_near_name(project, table):
    project.append("tt", [{"id": 1}])
    with pytest.raises(NoSuchTable, match=r'Did you mean "main\.default\.tt"'):
        table.warehouse.require(table.name)


def test_probing_imports_no_heavy_library(project):
    append(project, 1)
    script = """
import pathlib, sys
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.tables.warehouse import Warehouse
latest = Warehouse.of(Settings(pathlib.Path(sys.argv[1]))).latest(TableName.parse("t"))
print(len(latest.commits_after(-1)), {"deltalake", "duckdb", "pyarrow", "boto3"} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", script, project.root], text=True)
    assert output.strip() == "1 set()"


def test_a_table_that_deltalake_cannot_open_goes_without_checkpoints(table):
    table = table.reopened(warehouse="./100%20")
    for value in (1, 2):
        table.write(f"SELECT {value} AS id", properties={"delta.checkpointInterval": "1"})
    assert not list(table.path.glob("_delta_log/*.parquet"))
    assert table.reopened().rows() == [(1,), (2,)]
