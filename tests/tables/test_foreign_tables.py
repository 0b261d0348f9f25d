"""Tables as Spark and Databricks write them."""

import base64
import json
import struct
import uuid
import zlib
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest
from pyroaring import BitMap64

from freshness_assets.problems import FreshnessError
from freshness_assets.tables import scan
from freshness_assets.tables.deletion_vectors import vector_of
from freshness_assets.tables.delta.delegated import write_checkpoint
from freshness_assets.tables.errors import HistoryLost, UnsupportedFeature
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.upkeep import rewrite

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
BASE85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"


def without(foreign, file, *rows):
    """The file under a deletion vector that is stored beside it."""
    content = struct.pack("<I", 1681511377) + BitMap64(rows).serialize()
    name = uuid.uuid4()
    framed = struct.pack(">BI", 1, len(content)) + content + struct.pack(">I", zlib.crc32(content))
    (foreign.path / f"deletion_vector_{name}.bin").write_bytes(framed)
    encoded = base64.b85encode(name.bytes).decode().translate(str.maketrans(BASE85, Z85))
    vector = {"storageType": "u", "pathOrInlineDv": encoded, "offset": 1}
    return file | {
        "deletionVector": vector | {"sizeInBytes": len(content), "cardinality": len(rows)}
    }


@pytest.fixture
def vectored(foreign):
    """Ids 0 to 4; then without 1 and 2; then without 2 and 3."""
    file = foreign.file({"id": range(5)}, stats='{"numRecords": 5}')
    second, third = without(foreign, file, 1, 2), without(foreign, file, 2, 3)
    definition = foreign.protocol("deletionVectors"), foreign.metadata(foreign.field("id", "long"))
    foreign.commit(*definition, {"add": file}, {"add": foreign.file({"id": [9]})})
    foreign.commit({"remove": file}, {"add": second})
    foreign.commit({"add": third}, {"remove": second})
    return third


def test_deletion_vectors_hide_rows(project, table, vectored):
    assert table.rows() == project.rows("t") == [(0,), (1,), (4,), (9,)]


def test_changes_are_the_difference_of_two_vectors(table, vectored):
    assert table.net_changes(1) == {(1,): 1, (3,): -1}
    assert table.net_changes(0) == {(2,): -1, (3,): -1}
    assert table.changes_since(0).row_count == 2


def test_a_file_with_a_vector_is_checkpointed_and_removed(project, table, vectored):
    write_checkpoint(table.latest())
    assert project.rows("t") == table.reopened().rows() == [(0,), (1,), (4,), (9,)]
    table.commit(Transaction("DELETE", removed=table.latest().files))
    assert project.rows("t") == []
    assert table.net_changes(2) == {(0,): -1, (1,): -1, (4,): -1, (9,): -1}


def test_an_inline_vector(project, table, foreign, vectored):
    vector = vector_of(BitMap64([0, 1, 2]))
    inline = {"storageType": "i", "pathOrInlineDv": vector.reference}
    inline |= {"sizeInBytes": vector.size, "cardinality": 3}
    foreign.commit({"remove": vectored}, {"add": vectored | {"deletionVector": inline}})
    assert table.rows() == project.rows("t") == [(3,), (4,), (9,)]


def test_a_damaged_vector_is_refused(table, vectored):
    for path in table.path.glob("*.bin"):
        path.write_bytes(path.read_bytes()[:-6] + b"\7" * 6)
    with pytest.raises(FreshnessError, match="checksum"):
        table.rows()


def numbered(name, kind, number):
    return pyarrow.field(name, kind, metadata={"PARQUET:field_id": str(number)})


def mapped_table(foreign, mode):
    """By id, the names in the file differ from the physical ones."""
    outer, inner = ("col-2", "col-3") if mode == "name" else ("other", "names")
    element = pyarrow.struct([numbered(inner, pyarrow.int64(), 3)])
    schema = pyarrow.schema([numbered(outer, pyarrow.list_(element), 2)])
    item = {"type": "struct", "fields": [foreign.field("unit price", "long", "col-3", 3)]}
    items = {"type": "array", "elementType": item, "containsNull": True}
    foreign.commit(
        foreign.protocol("columnMapping"),
        foreign.metadata(
            foreign.field("Shop Name", "string", "col-1", 1),
            foreign.field("items", items, "col-2", 2),
            partition_by=["Shop Name"],
            properties={"delta.columnMapping.mode": mode},
        ),
        {"add": foreign.file(pyarrow.table([[[{inner: 5}, None]]], schema=schema), {"col-1": "a"})},
    )


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping_is_read_and_written_at_any_depth(project, table, foreign, mode):
    mapped_table(foreign, mode)
    expected = [("a", [{"unit price": 5}, None])]
    assert table.rows() == expected
    table.commit(rewrite(table.connection, table.latest(), table.latest().files))
    assert table.rows() == project.rows("t") == expected


def test_a_column_dropped_and_added_again_is_a_new_column(table, foreign):
    def definition(physical, number):
        fields = foreign.field("id", "long", "a", 1), foreign.field("v", "long", physical, number)
        return foreign.metadata(*fields, properties={"delta.columnMapping.mode": "name"})

    file = foreign.file({"a": [1], "b": [2]})
    foreign.commit(foreign.protocol("columnMapping"), definition("b", 2), {"add": file})
    before = table.latest()
    foreign.commit(definition("c", 3))
    assert table.rows() == [(1, None)]
    assert table.latest().schema_fingerprint != before.schema_fingerprint
    with pytest.raises(HistoryLost):
        table.changes_since(0)


def test_widened_and_added_columns(table, foreign):
    narrow = {"n": pyarrow.array([1], pyarrow.int16()), "d": [date(2024, 1, 2)], "stray": [0]}
    foreign.commit(
        foreign.protocol("typeWidening", "timestampNtz"),
        foreign.metadata(
            foreign.field("n", "decimal(20,1)"),
            foreign.field("d", "timestamp_ntz"),
            foreign.field("added", "string"),
        ),
        {"add": foreign.file(narrow)},
        {"add": foreign.file({"n": [2**40], "d": [datetime(2024, 1, 2, 3)]})},
    )
    assert table.rows() == [
        (Decimal(1), datetime(2024, 1, 2), None),
        (Decimal(2**40), datetime(2024, 1, 2, 3), None),
    ]


def test_timestamps_without_a_zone_are_utc_in_any_project(table, foreign):
    moment = datetime(2024, 3, 10, 2, 30, tzinfo=UTC)
    columns, partition = {"at": [moment], "all": [[moment]]}, {"p": "2024-03-10 02:30:00"}
    array = {"type": "array", "elementType": "timestamp", "containsNull": True}
    fields = map(foreign.field, ["at", "all", "p"], ["timestamp", array, "timestamp"])
    foreign.commit(
        foreign.protocol(),
        foreign.metadata(*fields, partition_by=["p"]),
        {"add": foreign.file(columns, partition)},
        {"add": foreign.file(columns, partition, use_deprecated_int96_timestamps=True)},
    )
    rows = table.reopened(time_zone="America/New_York").rows(positions=True)
    assert rows == [(moment, [moment], moment, index, 0) for index in (0, 1)]


def test_empty_and_missing_partition_values_are_null(table, foreign):
    fields = foreign.field("id", "long"), foreign.field("p", "integer")
    files = [foreign.file({"id": [1]}, values) for values in ({"p": ""}, {"p": None}, {"P": "-7"})]
    definition = foreign.protocol(), foreign.metadata(*fields, partition_by=["p"])
    foreign.commit(*definition, *({"add": file} for file in files))
    assert table.rows(columns=["p"]) == [(-7,), (None,), (None,)]
    assert len(table.rows(columns=[])) == 3


def test_a_filter_keeps_nan(project, table):
    project.append("t", [{"x": 1.0}, {"x": float("nan")}])
    query = scan.rows(table.connection, table.latest())
    assert len(table.connection.execute(f"FROM ({query}) WHERE x > 5").fetchall()) == 1


def test_a_v2_checkpoint_with_a_sidecar(table, foreign):
    log = foreign.path / "_delta_log"
    file = foreign.file({"id": [1]})
    del file["partitionValues"]
    (log / "_sidecars").mkdir()
    pyarrow.parquet.write_table(pyarrow.table({"add": [file]}), log / "_sidecars/s.parquet")
    actions = [
        {"checkpointMetadata": {"version": 5}},
        foreign.protocol("v2Checkpoint"),
        foreign.metadata(foreign.field("id", "long")),
        {"sidecar": {"path": "s.parquet"}},
    ]
    (log / f"{5:020d}.checkpoint.{uuid.uuid4()}.json").write_text(
        "\n".join(map(json.dumps, actions))
    )
    foreign.version = 5
    foreign.commit({"add": foreign.file({"id": [2]})})
    assert table.rows() == [(1,), (2,)]


def test_an_incomplete_multi_part_checkpoint_is_ignored(project, table):
    project.append("t", [{"id": 1}])
    part = table.path / f"_delta_log/{0:020d}.checkpoint.{1:010d}.{2:010d}.parquet"
    project.delta("t").create_checkpoint()
    whole = next(table.path.glob("_delta_log/*.checkpoint.parquet"))
    actions = pyarrow.parquet.read_table(whole)
    pyarrow.parquet.write_table(actions.filter(actions["add"].is_null()), part)
    whole.unlink()
    assert table.rows() == [(1,)]


def test_an_unknown_reader_feature_is_refused_by_name(table, foreign):
    foreign.commit(foreign.protocol("teleportation"), foreign.metadata(foreign.field("id", "long")))
    with pytest.raises(UnsupportedFeature, match=r"main\.default\.t uses .* teleportation"):
        table.latest()


def test_a_file_added_or_removed_twice_counts_once(table, foreign):
    one, two = foreign.file({"id": [1]}), foreign.file({"id": [2]})
    definition = foreign.protocol(), foreign.metadata(foreign.field("id", "long"))
    foreign.commit(*definition, {"add": one}, {"add": two})
    for _ in range(2):
        foreign.commit({"add": one}, {"remove": {"path": two["path"], "dataChange": True}})
    assert table.net_changes(0) == {(2,): -1}
