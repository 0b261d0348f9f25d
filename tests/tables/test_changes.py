import random
from collections import Counter

import pyarrow
import pytest

from freshness_assets.tables.changes import changes_in
from freshness_assets.tables.errors import HistoryLost, MissingFile


def change_somehow(project, chance):
    rows = [{"id": chance.randrange(8), "k": chance.choice(["a", "b c", None])} for _ in range(4)]
    batch = pyarrow.Table.from_pylist(rows, pyarrow.schema({"id": "int64", "k": "string"}))
    delta, key = project.delta("t"), chance.randrange(8)
    unique = batch.slice(0, 1)
    chance.choice(
        [
            lambda: project.append("t", batch),
            lambda: project.append("t", batch),
            lambda: project.append("t", batch, mode="overwrite"),
            lambda: delta.delete(f"id = {key}"),
            lambda: delta.delete("k = 'a'"),
            lambda: delta.update({"id": "id + 1"}, predicate=f"id < {key}"),
            lambda: (
                delta.merge(unique, "s.id = t.id", "s", "t")
                .when_matched_update_all("t.k = 'a'")
                .when_matched_delete("t.k IS NULL")
                .when_not_matched_insert_all()
                .execute()
            ),
            lambda: project.append("t", batch, mode="overwrite", predicate="id < 8"),
            lambda: delta.optimize.compact(),
            lambda: delta.version() > 1 and delta.restore(delta.version() - 2),
        ]
    )()


@pytest.mark.parametrize("feed", ["true", "false"])
@pytest.mark.parametrize("partition_by", [None, ["k"]])
def test_changes_equal_the_difference_of_snapshots(project, table, feed, partition_by):
    chance = random.Random(f"{feed}{partition_by}")
    properties = {"delta.enableChangeDataFeed": feed}
    project.append("t", [{"id": 0, "k": "a"}], partition_by=partition_by, configuration=properties)
    states = {}
    for _ in range(14):
        states[table.latest().version] = Counter(table.rows())
        change_somehow(project, chance)
    assert Counter(table.rows()) == Counter(project.rows("t"))
    for version, before in states.items():
        expected = Counter(table.rows())
        expected.subtract(before)
        assert table.net_changes(version) == {row: n for row, n in expected.items() if n}


@pytest.mark.parametrize(("feed", "signed_rows"), [("true", 1), ("false", 199)])
def test_a_feed_keeps_a_small_delete_small(project, table, feed, signed_rows):
    properties = {"delta.enableChangeDataFeed": feed}
    project.append("t", pyarrow.table({"id": range(100)}), configuration=properties)
    project.delta("t").delete("id = 5")
    changes = table.changes_since(0)
    query = changes.rows(table.connection, [])
    assert len(table.connection.execute(query).fetchall()) == signed_rows
    assert (changes.row_count, changes.only_inserts) == (signed_rows, False)


def test_a_feed_that_deltalake_wrote_wrongly_is_not_believed(project, table):
    properties = {"delta.enableChangeDataFeed": "true"}
    project.append("t", pyarrow.table({"id": [3, 4, 4]}), configuration=properties)
    project.delta("t").update({"id": "id + 1"})
    assert table.net_changes(0) == {(3,): -1, (4,): -1, (5,): 2}
    project.delta("t").update({"id": "id + 10"})
    assert table.changes_since(1).feed


def test_compaction_is_no_change_and_appends_are_only_inserts(project, table):
    for value in range(3):
        project.append("t", [{"id": value}])
    project.delta("t").optimize.compact()
    latest = table.latest()
    assert table.changes_since(2).empty and table.net_changes(2) == {}
    changes = table.changes_since(0)
    assert (changes.only_inserts, changes.row_count) == (True, 2)
    assert changes.size == sum(commit.added[0].size for commit in latest.commits_after(0)[:2])


def test_chosen_commits_leave_the_others_out(project, table):
    project.append("t", [{"id": 1}])
    project.delta("t").update({"id": "7"})
    project.append("t", [{"id": 2}])
    appends = [commit for commit in table.latest().commits_after(-1) if not commit.removed]
    query = changes_in(table.latest(), appends).rows(table.connection)
    assert sorted(table.connection.execute(query).fetchall()) == [(1, 1), (2, 1)]


def test_a_vacuumed_file_is_found_missing_before_any_reading(project, table):
    project.append("t", [{"id": 1}])
    project.append("t", [{"id": 2}], mode="overwrite")
    project.delta("t").vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(MissingFile):
        table.changes_since(0)


def test_an_added_column_is_bridged_but_a_retyped_one_is_not(project, table):
    project.append("t", [{"id": 1}])
    project.append("t", [{"id": 2, "v": "x"}], schema_mode="merge")
    assert table.net_changes(-1) == {(1, None): 1, (2, "x"): 1}
    project.append("t", [{"id": "text"}], mode="overwrite", schema_mode="overwrite")
    with pytest.raises(HistoryLost, match="columns"):
        table.changes_since(1)
