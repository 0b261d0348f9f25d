"""A table that another engine made stays whole, for it and for us, when we read and change it."""

import errno
import json
import os
import struct
import time
from datetime import date, datetime
from pathlib import Path
from threading import current_thread

import polars
import pyarrow
import pyarrow.parquet
import pytest

from freshness_assets.tables.delta.delegated import write_checkpoint
from freshness_assets.tables.delta.protocol import DeltaProtocol


def versions(reader, writer, *features):
    listed = {"writerFeatures": features} if features else {}
    return {"protocol": {"minReaderVersion": reader, "minWriterVersion": writer, **listed}}


def refusal(project, statement):
    output = project.run("sql", statement)
    assert output.status in (1, 2)
    return " ".join(output.err.split())


def test_a_checkpoint_keeps_statistics_that_exist_only_as_a_struct(project, table):
    as_struct = {"delta.checkpoint.writeStatsAsJson": "false"}
    as_struct["delta.checkpoint.writeStatsAsStruct"] = "true"
    project.append("t", [{"id": 1}, {"id": 2}], configuration=as_struct)
    project.delta("t").create_checkpoint()
    project.sql("INSERT INTO t VALUES (3)")
    write_checkpoint(table.latest())
    files = pyarrow.table(project.delta("t").get_add_actions())
    assert sorted(files["num_records"].to_pylist()) == [1, 2]


@pytest.mark.parametrize("reader", [1, 2])
def test_a_raised_protocol_lists_column_mapping_for_both_sides_or_neither(reader):
    legacy = DeltaProtocol.of(versions(reader, 6)["protocol"])
    for feature in ("timestampNtz", "allowColumnDefaults"):
        raised = DeltaProtocol.of(legacy.supporting({feature}).action())
        assert {feature, "identityColumns"} <= raised.features
        assert ("columnMapping" in raised.features) == (reader == 2)
        assert ("columnMapping" in raised.reader_features) == (reader == 2)


def test_a_collated_column_is_refused_and_the_others_are_read(project, foreign):
    name = foreign.field("name", "string")
    name["metadata"] = {"__COLLATIONS": {"name": "spark.UTF8_LCASE"}}
    file = foreign.file({"id": [1], "name": ["Ann"]})
    definition = foreign.metadata(foreign.field("id", "long"), name)
    foreign.commit(versions(1, 7, "collations"), definition, {"add": file})
    assert "collation spark.UTF8_LCASE" in refusal(project, "SELECT id FROM t WHERE name = 'ann'")
    assert project.sql("SELECT id FROM t") == [[1]]


VARIANTS = [
    b"\x24\x02" + struct.pack("<q", 123456789012345678),  # a decimal
    b"\x2c" + struct.pack("<i", 18262),  # a date
    b"\x30" + struct.pack("<q", 1577836800000000),  # a timestamp
    b"\x3c" + struct.pack("<I", 2) + b"\x00\xff",  # binary
    b"\x00",  # null
]


@pytest.mark.parametrize(
    "statement", ["OPTIMIZE t ZORDER BY (id)", "DELETE FROM t WHERE id = 6", "UPDATE t SET id = id"]
)
def test_rows_that_are_written_again_keep_the_types_in_their_variants(
    project, table, foreign, statement
):
    cells = [{"metadata": b"\x01\x00\x00", "value": value} for value in VARIANTS]
    fields = foreign.field("id", "long"), foreign.field("v", "variant")
    file = foreign.file({"id": range(7), "v": [*cells, None, cells[0]]})
    foreign.commit(foreign.protocol("variantType"), foreign.metadata(*fields), {"add": file})

    def stored():
        paths = [str(table.path / file.path) for file in table.latest().files]
        query = "SELECT (v).value FROM read_parquet(?) WHERE id < 5 ORDER BY id"
        return [value for (value,) in table.connection.execute(query, [paths]).fetchall()]

    for _ in range(2):
        project.sql(statement)
        assert stored() == VARIANTS
        assert project.sql("SELECT id FROM t WHERE v IS NULL") == [[5]]


@pytest.mark.parametrize(
    ("marks", "int96", "dates", "timestamps"),
    [
        ({"version": "3.5.0"}, False, False, False),
        ({"version": "3.5.0", "legacyDateTime": ""}, False, True, True),
        ({"version": "3.5.0", "legacyDateTime": ""}, True, True, False),
        ({"version": "3.5.0", "legacyINT96": ""}, True, False, True),
        ({"version": "2.4.8"}, True, True, True),
    ],
)
def test_sparks_legacy_calendar_is_rebased(project, foreign, marks, int96, dates, timestamps):
    # Each Julian date, and the Gregorian name of the same day.
    days = {
        "1000-01-01": date(1000, 1, 6),
        "1500-02-28": date(1500, 3, 9),
        "1500-03-01": date(1500, 3, 11),
        "1582-10-04": date(1582, 10, 14),
        "1582-10-15": date(1582, 10, 15),
    }
    moments = [[datetime(day.year, day.month, day.day, 12)] for day in days.values()]
    rows = pyarrow.table({"d": list(days.values()), "at": moments}).replace_schema_metadata(
        {f"org.apache.spark.{key}": value for key, value in (marks | {"timeZone": "UTC"}).items()}
    )
    array = {"type": "array", "elementType": "timestamp", "containsNull": True}
    definition = foreign.metadata(foreign.field("d", "date"), foreign.field("at", array))
    file = foreign.file(rows, use_deprecated_int96_timestamps=int96)
    foreign.commit(versions(1, 2), definition, {"add": file})
    expected = [
        [julian if dates else str(day), f"{julian if timestamps else day} 12:00:00"]
        for julian, day in days.items()
    ]
    for _ in range(2):
        assert project.sql("SELECT string(d), string(at[0]) FROM t ORDER BY d") == expected
        project.sql("OPTIMIZE t ZORDER BY (d)")


def test_not_null_holds_at_any_depth(project):
    number = pyarrow.field("zip", pyarrow.int64(), nullable=False)
    kinds = {"s": pyarrow.struct([number]), "a": pyarrow.list_(number)}
    kinds["m"] = pyarrow.map_(pyarrow.string(), pyarrow.struct([number]))
    row = {"s": {"zip": 1}, "a": [1], "m": [("k", {"zip": 1})]}
    project.append("t", pyarrow.Table.from_pylist([row], pyarrow.schema(kinds)))
    project.sql("ALTER TABLE t ADD COLUMN n INT")
    empty = "named_struct('zip', NULL)"
    for column, value, path in [
        ("s", empty, "s.zip"),
        ("a", "array(1, NULL)", "a.element"),
        ("m", f"map('k', {empty})", "m.value.zip"),
    ]:
        assert f'"{path}" is NOT NULL' in refusal(project, f"UPDATE t SET {column} = {value}")
    project.sql("INSERT INTO t (a) VALUES (array())")
    assert len(project.rows("t")) == 2


@pytest.mark.parametrize(
    "statement", ["CREATE OR REPLACE TABLE t AS SELECT 2 AS id", "RESTORE t TO VERSION AS OF 0"]
)
def test_nothing_takes_rows_from_an_append_only_table(project, statement):
    project.sql("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)")
    project.sql("ALTER TABLE t SET TBLPROPERTIES (delta.appendOnly = true)")
    assert "append-only" in refusal(project, statement)
    assert project.rows("t") == [(1,)]


def test_clustering_columns_go_with_a_replaced_table_and_return_with_it(project, table, foreign):
    def clustered():
        domains = table.reopened().latest().state.domains
        return json.loads(domains["delta.clustering"])["clusteringColumns"]

    domain = {"domain": "delta.clustering", "configuration": '{"clusteringColumns": [["id"]]}'}
    foreign.commit(
        versions(1, 7, "domainMetadata", "clustering"),
        foreign.metadata(foreign.field("id", "long")),
        {"domainMetadata": domain | {"removed": False}},
    )
    write_checkpoint(table.latest())
    assert clustered() == [["id"]]
    project.sql("CREATE OR REPLACE TABLE t AS SELECT 1 AS a")
    assert clustered() == []
    project.sql("RESTORE t TO VERSION AS OF 0")
    assert clustered() == [["id"]]


@pytest.mark.parametrize("step", [1, -1])
def test_restore_lowers_no_high_water_mark(project, table, foreign, step):
    def definition(mark, *names):
        fields = [foreign.field(name, "long", name, n) for n, name in enumerate(names, 1)]
        identity = {"start": step, "step": step, "highWaterMark": mark * step}
        fields[0]["metadata"] |= {f"delta.identity.{k}": v for k, v in identity.items()}
        mapping = {"mode": "name", "maxColumnId": str(len(names))}
        return foreign.metadata(
            *fields, properties={f"delta.columnMapping.{k}": v for k, v in mapping.items()}
        )

    foreign.commit(versions(2, 6), definition(1, "id"))
    foreign.commit(definition(3, "id", "x"))
    project.sql("RESTORE t TO VERSION AS OF 0")
    latest = table.latest()
    assert list(latest.field_metadata) == ["id"]
    assert latest.field_metadata["id"]["delta.identity.highWaterMark"] == 3 * step
    assert latest.properties["delta.columnMapping.maxColumnId"] == "2"


def test_a_partition_value_that_no_folder_can_have_is_explained(project):
    output = project.run("sql", "CREATE TABLE c PARTITIONED BY (k) AS SELECT 1, repeat('é', 99) k")
    assert "A value of k is too long" in output.err


def test_void_fields_are_left_out_of_the_files(project, table):
    project.sql("CREATE TABLE t AS SELECT 1 AS id, NULL AS note, struct(1 AS a, NULL AS b) AS s")
    stored = pyarrow.parquet.read_schema(table.path / table.latest().files[0].path)
    assert stored.names == ["id", "s"] and [field.name for field in stored[1].type] == ["a"]
    assert polars.read_delta(str(table.path)).rows() == [(1, None, {"a": 1, "b": None})]
    assert project.sql("FROM t") == [[1, None, {"a": 1, "b": None}]]


def test_files_and_folders_reach_the_disk_before_the_commit(project, monkeypatch):
    flushed = []

    def fsync(descriptor):
        if current_thread().name.startswith("flush"):
            time.sleep(0.05)
        flushed.append(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", fsync)
    project.write("v.sql", "CREATE MATERIALIZED VIEW v PARTITIONED BY (k) AS SELECT 1 n, 'a' k")
    project.refresh()
    root = project.path("v")

    def last_flush(path: Path):
        return len(flushed) - flushed[::-1].index(path.stat().st_ino)

    commit = last_flush(next(root.glob("_delta_log/*.json")))
    for file in (*root.glob("k=a/*.parquet"), *root.glob("_freshness/*.json")):
        assert {file.stat().st_ino, file.parent.stat().st_ino} <= set(flushed[:commit])
    assert max(map(last_flush, (root, root.parent))) < commit < last_flush(root / "_delta_log")


def test_a_flush_that_fails_in_the_background_stops_the_commit(project, monkeypatch):
    def fsync(descriptor):
        if current_thread().name.startswith("flush"):
            raise OSError(errno.ENOSPC, "")

    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 n")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "no space left" in project.refresh(status=1)["v"]["reason"]
    assert not list(project.path("v").glob("_delta_log/*.json"))
    assert project.refresh()["v"]["outcome"] == "refreshed"


def test_a_variant_with_parquets_annotation_is_written_again_with_its_types(
    project, table, foreign
):
    query = "SELECT {'d': DATE '2020-01-01'}::VARIANT AS v"
    table.connection.sql(query).to_parquet(str(table.path / "a.parquet"))
    file = {"path": "a.parquet", "size": 1, "partitionValues": {}, "dataChange": True}
    fields = foreign.field("id", "long"), foreign.field("v", "variant")
    foreign.commit(foreign.protocol("variantType"), foreign.metadata(*fields), {"add": file})
    project.sql("OPTIMIZE t ZORDER BY (id)")
    written = pyarrow.parquet.read_table(table.path / table.latest().files[0].path)
    assert written["v"][0]["value"].as_py().endswith(VARIANTS[1])


def test_a_collection_of_voids_is_refused_unless_the_table_has_it(project, foreign):
    assert "of type map<int,void>" in refusal(project, "CREATE TABLE u AS SELECT map(1, NULL) m")
    voids = {"type": "array", "elementType": "void", "containsNull": True}
    foreign.commit(versions(1, 2), foreign.metadata(foreign.field("a", voids)))
    project.sql("ALTER TABLE t ADD COLUMN n INT; INSERT INTO t SELECT array(NULL), 1")
    assert project.rows("t") == [([None], 1)]
