"""Changes to random keys: deletion vectors, indexes, and stamps that stay."""

from datetime import UTC, datetime
from hashlib import md5

import polars
import pyarrow
import pytest

from freshness_assets.definitions.names import TableName
from freshness_assets.refresh.incremental import cost
from freshness_assets.refresh.incremental.index_runs import RunLost, RunWriter
from freshness_assets.refresh.record import read_record
from freshness_assets.tables.warehouse import Warehouse

DATASETS = """
CREATE STREAMING TABLE orders;
CREATE FLOW changes AS AUTO CDC INTO orders FROM STREAM(events) KEYS (id)
  APPLY AS DELETE WHEN amount IS NULL SEQUENCE BY seq COLUMNS * EXCEPT (seq);
CREATE MATERIALIZED VIEW named REFRESH POLICY INCREMENTAL STRICT
  AS SELECT o.*, tier, now() AS at FROM orders o LEFT JOIN customers USING (customer);
CREATE MATERIALIZED VIEW latest REFRESH POLICY INCREMENTAL STRICT
  AS SELECT tier, max(at) AS at, count(DISTINCT at) AS stamps FROM named GROUP BY tier;
CREATE MATERIALIZED VIEW newest REFRESH POLICY INCREMENTAL STRICT
  AS SELECT * FROM events QUALIFY row_number() OVER (PARTITION BY id ORDER BY seq DESC) = 1;
"""


def key(number):
    return md5(str(number).encode()).hexdigest()


def send(project, seq, amounts):
    rows = [
        {"id": key(n), "customer": key(n % 20), "amount": amount, "seq": seq}
        for n, amount in amounts.items()
    ]
    types = {"id": "string", "customer": "string", "amount": "int64", "seq": "int64"}
    project.append("events", pyarrow.Table.from_pylist(rows, pyarrow.schema(types)))


def snapshot(project, table):
    graph = project.graph()
    return Warehouse.of(graph.settings).require(TableName.parse(table))


def marked_rows(project, table):
    vectors = (file.deletion_vector for file in snapshot(project, table).files)
    return sum(vector.cardinality for vector in vectors if vector)


@pytest.fixture
def shop(project, as_if_large):
    project.write("freshness.yml", "deletion_vectors: true")
    project.write("datasets.sql", DATASETS)
    customers = [{"customer": key(n), "tier": n % 3} for n in range(20)]
    project.append("customers", customers, configuration={"delta.enableChangeDataFeed": "true"})
    send(project, 0, {n: n for n in range(200)})
    project.refresh()
    return project


def test_scattered_changes_open_no_file_that_was_stored(shop):
    stored = {path: path.read_bytes() for path in shop.root.rglob("*.parquet")}
    stored = {path: content for path, content in stored.items() if "latest" not in path.parts}
    shop.delta("customers").update({"tier": "9"}, predicate=f"customer = '{key(4)}'")
    send(shop, 1, {3: 1000, 150: None, 200: 5})
    rewritten = {shop.path("customers") / file.path for file in snapshot(shop, "customers").files}
    stored |= {path: path.read_bytes() for path in rewritten}
    for path in stored:
        path.write_bytes(b"not Parquet")
    done = shop.refresh("orders", "named", "newest")
    assert {entry["strategy"] for entry in done.values()} == {"incremental"}
    for path, content in stored.items():
        path.write_bytes(content)
    assert [marked_rows(shop, table) for table in ("orders", "named", "newest")] == [2, 12, 2]
    shop.refresh()
    shop.verify()


@pytest.mark.parametrize("columns", ["*", "DISTINCT tier"])
def test_a_view_that_is_written_again_anyway_gets_no_index(
    project, as_if_large, monkeypatch, columns
):
    monkeypatch.setattr(cost, "_NEGLIGIBLE", 0)
    project.write(
        "v.sql",
        "CREATE MATERIALIZED VIEW v REFRESH POLICY INCREMENTAL"
        f" AS SELECT {columns} FROM events JOIN customers USING (customer)",
    )
    project.append("customers", [{"customer": key(n), "tier": n % 3} for n in range(20)])
    send(project, 0, {n: n for n in range(200)})
    project.refresh()
    project.delta("customers").update({"tier": "9"}, predicate=f"customer = '{key(4)}'")
    assert project.refresh()["v"]["strategy"] == "incremental"
    labels = [index["label"] for index in read_record(snapshot(project, "v")).indexes]
    assert any("events" in label for label in labels) == (columns != "*")
    project.verify()


def test_other_readers_leave_the_marked_rows_out(shop):
    send(shop, 1, {3: 1000, 150: None})
    shop.refresh("orders")
    expected = sorted((key(n), key(n % 20), 1000 if n == 3 else n) for n in range(200) if n != 150)
    assert marked_rows(shop, "orders") == 2
    assert shop.rows("orders") == expected
    assert sorted(polars.read_delta(str(shop.path("orders"))).rows()) == expected


def test_rows_that_did_not_change_keep_their_stamps(shop):
    before = set(shop.rows("named"))
    for seq in (1, 2):
        send(shop, seq, {3: 1000 + seq, seq: None})
        shop.refresh()
        shop.verify()
    assert {row[0] for row in before ^ set(shop.rows("named"))} == {key(1), key(2), key(3)}


@pytest.mark.parametrize("fault", ["deleted", "cut short", "half zeroed"])
def test_a_lost_index_is_built_again(shop, fault):
    damaged = set(shop.root.rglob("*.run"))
    for run in damaged:
        content = run.read_bytes()
        half = content[: len(content) // 2]
        run.write_bytes(half.ljust(len(content), b"\0") if fault == "half zeroed" else half)
        if fault == "deleted":
            run.unlink()
    send(shop, 1, {3: 1000, 150: None})
    assert {entry["strategy"] for entry in shop.refresh().values()} == {"incremental"}
    shop.verify()
    runs = read_record(snapshot(shop, "orders")).index_files
    assert len(runs) == 2
    assert damaged.isdisjoint(shop.path("orders") / "_freshness" / run for run in runs)


def test_a_run_with_a_hole_in_its_entries_is_lost_rather_than_short_of_rows(tmp_path):
    hashes = pyarrow.array([n << 32 for n in range(1, 101)], pyarrow.uint64())
    with RunWriter.open(tmp_path) as writer:
        writer.add(pyarrow.record_batch([hashes], ["hash"]))
        run = writer.finish([])
    assert len(run.take(tmp_path, hashes.to_numpy(), 100)) == 100
    content = (tmp_path / run.path).read_bytes()
    (tmp_path / run.path).write_bytes(content[:-604] + bytes(600) + content[-4:])
    with pytest.raises(RunLost):
        run.take(tmp_path, hashes.to_numpy()[-1:], 100)


def test_an_index_outlasts_a_change_of_time_zone(project, as_if_large):
    project.write(
        "datasets.sql",
        "CREATE STREAMING TABLE t;"
        "CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(feed) KEYS (id) SEQUENCE BY at",
    )
    days = [datetime(2026, 1, day, tzinfo=UTC) for day in range(1, 6)]
    for day, zone, count in zip(days, ["UTC", *["Asia/Tokyo"] * 4], [400, 9, 4, 2, 1], strict=True):
        project.write("freshness.yml", f"deletion_vectors: true\ntime_zone: {zone}")
        project.append("feed", [{"id": key(n), "at": day} for n in range(count)])
        project.refresh()
    found = dict(project.rows("t"))
    assert [found[key(n)] for n in (399, 8, 3, 1, 0)] == days


def test_an_index_follows_another_writers_delete_and_purge(shop):
    shop.sql(f"DELETE FROM orders WHERE id = '{key(3)}'")
    send(shop, 1, {3: 1000})
    assert shop.refresh()["orders"]["rows_removed"] == 0
    shop.sql("REORG TABLE orders APPLY (PURGE)")
    assert marked_rows(shop, "orders") == 0
    send(shop, 2, {3: 1001, 4: 1002})
    assert shop.refresh()["orders"]["rows_removed"] == 2
    assert len(shop.rows("orders")) == 200
    shop.verify()


def test_upkeep_purges_a_file_of_which_a_fifth_is_deleted(shop):
    send(shop, 1, dict.fromkeys(range(39)))
    shop.refresh()
    assert marked_rows(shop, "orders") == 39
    send(shop, 2, {39: None})
    shop.refresh()
    assert marked_rows(shop, "orders") == 0
    assert len(shop.rows("orders")) == 160
    shop.verify()


@pytest.mark.parametrize(
    ("setting", "properties", "marked"),
    [
        ("false", "", 0),
        ("true", "", 4),
        ("false", "TBLPROPERTIES ('delta.enableDeletionVectors' = true)", 4),
        ("true", "TBLPROPERTIES ('delta.enableDeletionVectors' = false)", 0),
    ],
)
def test_statements_mark_rows_where_it_is_asked_for(project, setting, properties, marked):
    project.write("freshness.yml", f"deletion_vectors: {setting}")
    project.sql(
        f"""CREATE TABLE t {properties} AS SELECT id, 0 AS x FROM range(6);
        DELETE FROM t WHERE id = 0;
        UPDATE t SET x = 1 WHERE id = 1;
        MERGE INTO t USING VALUES (2), (3), (9) AS s(id) ON t.id = s.id
        WHEN MATCHED AND s.id = 2 THEN DELETE WHEN MATCHED THEN UPDATE SET x = 3
        WHEN NOT MATCHED THEN INSERT (id, x) VALUES (s.id, 9)"""
    )
    expected = [(1, 1), (3, 3), (4, 0), (5, 0), (9, 9)]
    assert (marked_rows(project, "t"), project.rows("t")) == (marked, expected)
    features = project.delta("t").protocol().reader_features or ()
    assert ("deletionVectors" in features) == bool(marked)
    project.sql("VACUUM t RETAIN 0 HOURS")
    assert project.rows("t") == expected
    project.sql("REORG TABLE t WHERE id > 0 APPLY (PURGE); VACUUM t RETAIN 0 HOURS")
    assert (marked_rows(project, "t"), project.rows("t")) == (0, expected)
    assert not list(project.path("t").glob("*.bin"))
