import re
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import polars
import pyarrow
import pytest

from freshness_assets.definitions.types import BIGINT, Field
from freshness_assets.duck.text import sql
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.tables import scan
from freshness_assets.tables.errors import MissingFile, UnsupportedFeature, reading_files
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.writing import write_files, write_parquet

MOMENT = datetime(2024, 3, 10, 7, 30, 0, 123456)
SCALARS = [
    ("TINYINT", "-128", -128),
    ("BIGINT", "(SELECT sum(n) FROM (VALUES (1::BIGINT << 60), (1)) t(n))", 2**60 + 1),
    (
        "DECIMAL(38,2)",
        "'123456789012345678901234567.89'",
        Decimal("123456789012345678901234567.89"),
    ),
    ("DOUBLE", "1.5", 1.5),
    ("BOOLEAN", "true", True),
    ("STRING", "'a/b =%20 é''?*[x]#'", "a/b =%20 é'?*[x]#"),
    ("STRING", "'NULL'", "NULL"),
    ("STRING", "NULL", None),
    ("DATE", "'0001-01-01'", date(1, 1, 1)),
    ("TIMESTAMP", f"'{MOMENT}Z'", MOMENT.replace(tzinfo=UTC)),
    ("TIMESTAMP_NTZ", f"'{MOMENT}'", MOMENT),
]
OTHERS = [
    ("BINARY", "'a'", b"a"),
    ("TIMESTAMP", "'9999-12-30 00:00:00Z'", datetime(9999, 12, 30, tzinfo=UTC)),
    ("ARRAY<STRUCT<`a b`: INT>>", "[{'a b': 1}, NULL]", [{"a b": 1}, None]),
    ("VOID", "NULL", None),
    ("STRUCT<a: ARRAY<INT>, b: VOID>", "{a: [NULL], b: NULL}", {"a": [None], "b": None}),
]


@pytest.mark.parametrize(
    ("kind", "value", "expected", "partition_by"),
    [(*case, ()) for case in SCALARS + OTHERS] + [(*case, ["v"]) for case in SCALARS],
)
def test_every_reader_gets_the_value_back(project, table, kind, value, expected, partition_by):
    table = table.reopened(time_zone="America/New_York")
    table.write(f"SELECT 1 AS id, {value} AS v", f"id INT, v {kind}", partition_by)
    assert table.reopened().rows() == project.rows("t") == [(1, expected)]


def test_polars_reads_and_filters_by_our_statistics(table):
    columns = ", ".join(f"c{n} {kind}" for n, (kind, _, _) in enumerate(SCALARS))
    values = ", ".join(f"{value} AS c{n}" for n, (_, value, _) in enumerate(SCALARS))
    table.write(f"SELECT {values}", columns)
    expected = tuple(value for _, _, value in SCALARS)
    filters = [polars.col(f"c{n}") == v for n, v in enumerate(expected) if v is not None]
    assert polars.scan_delta(str(table.path)).filter(filters).collect().rows() == [expected]


def test_a_variant_comes_back_as_its_json(table):
    table.write(
        """SELECT v, [v] AS vs FROM (VALUES ('{"a":[1,null]}'), ('null'), (NULL)) t(v)""",
        "v VARIANT, vs ARRAY<VARIANT>",
    )
    assert set(map(repr, table.rows())) == {
        repr((v, [v])) for v in ('{"a":[1,null]}', "null", None)
    }
    assert table.latest().state.protocol["readerFeatures"] == ["variantType"]


def test_odd_column_names_stay_text(project, table):
    names = ["a.b", 'q"r', "it's {x}", "file_index", "file_row_number", "c0", "filename", "é ü"]
    quoted = [name.replace('"', '""') for name in names]
    table.write(
        "SELECT " + ", ".join(f'{n} AS "{name}"' for n, name in enumerate(quoted)),
        ", ".join(f"`{name}` INT" for name in names),
        ["é ü"],
    )
    assert [field.name for field in project.delta("t").schema().fields] == names
    assert table.rows(positions=True) == [(*range(8), 0, 0)]
    assert table.latest().files[0].stats["maxValues"]['q"r'] == 1


@pytest.mark.parametrize("folder", ["it's", 'a "b"', "[1]", "100%20", "*", "k=9", "{uuid}", "é?#"])
def test_odd_folders_hold_their_own_table(table, folder):
    table.reopened(warehouse="./1").write("SELECT 0 AS k", "k INT")
    odd = table.reopened(warehouse=f"./{folder}")
    odd.write("SELECT 1 AS k", "k INT")
    assert odd.reopened().rows() == [(1,)]


def test_an_overwrite_can_bring_a_first_zoneless_timestamp(project, table):
    table.write("SELECT 1 AS id", comment="old", properties={"delta.enableChangeDataFeed": "true"})
    table.write(f"SELECT '{MOMENT}' AS at", "at TIMESTAMP_NTZ COMMENT 'when'", overwrite=True)
    assert project.rows("t") == [(MOMENT,)]
    assert "changeDataFeed" in project.delta("t").protocol().writer_features
    assert (table.latest().comment, table.latest().schema[0].comment) == ("old", "when")


def test_an_unchanged_definition_is_not_logged_again(table):
    table.write("SELECT 1 AS id", comment="c", properties={"k": "v"})
    latest = table.write("SELECT 1 AS id WHERE false", comment="c", properties={"k": "v"})
    (commit,) = latest.commits_after(0)
    assert not commit.changes_metadata and not commit.changes_data
    assert len(list(table.path.glob("*.parquet"))) == 1


def test_a_foreign_file_with_an_escaped_path_is_really_removed(project, table):
    project.append("t", [{"id": 1, "k": "a b/c%"}], partition_by=["k"])
    table.commit(Transaction("DELETE", removed=table.latest().files))
    assert project.rows("t") == []


def test_a_downstream_feed_reader_understands_our_removes(project, table):
    table.write("SELECT 1 AS id", properties={"delta.enableChangeDataFeed": "true"})
    table.write("SELECT 2 AS id", overwrite=True)
    feed = pyarrow.table(project.delta("t").load_cdf(1)).to_pylist()
    assert sorted((row["id"], row["_change_type"]) for row in feed) == [
        (1, "delete"),
        (2, "insert"),
    ]


def test_a_large_result_is_split_into_files(table):
    query = sql("SELECT range AS id FROM range(600000)")
    files = write_files(table.connection, table.location, query, (Field("id", BIGINT),), (), 1000)
    assert len(files) > 1 and sum(file.row_count for file in files) == 600_000


@pytest.mark.parametrize(
    ("query", "schema", "partition_by", "complaint"),
    [
        ("SELECT 1 AS a", "a INT, A INT", (), "Two columns"),
        ("SELECT 1 AS a", "a INTERVAL DAY", (), "cannot store"),
        ("SELECT 1 AS a", "a INT", ["a"], "not a partition column"),
        ("SELECT 1 AS a, '' AS k", "a INT, k STRING", ["k"], "empty string"),
        ("SELECT NULL AS a", "a INT NOT NULL", (), "NOT NULL"),
    ],
)
def test_what_cannot_be_stored_leaves_nothing_behind(table, query, schema, partition_by, complaint):
    with pytest.raises((FreshnessError, duckdb.Error), match=complaint):
        table.write(query, schema, partition_by)
    assert table.latest() is None
    assert not list(table.path.rglob("*.parquet"))


def test_a_property_that_we_would_not_honour_is_refused(table):
    with pytest.raises(DefinitionError, match=r"delta\.enableRowTracking"):
        table.write("SELECT 1 AS id", properties={"delta.enableRowTracking": "true"})


def test_an_unknown_writer_feature_makes_a_table_read_only(table, foreign):
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["rowTracking"]}
    foreign.commit({"protocol": protocol}, foreign.metadata(foreign.field("id", "long")))
    assert table.rows() == []
    with pytest.raises(UnsupportedFeature, match="rowTracking"):
        table.write("SELECT 1 AS id")


def test_a_missing_data_file_is_named(table):
    file = table.write("SELECT 1 AS id").files[0]
    (table.path / file.path).unlink()
    with pytest.raises(MissingFile, match=file.path), reading_files():
        table.connection.execute(scan.rows(table.connection, table.latest()))


def test_a_write_that_the_disk_refuses_is_explained_and_leaves_nothing(project):
    script = """
import resource, sys
from freshness_assets.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
statement = "CREATE TABLE t AS SELECT uuid() AS u FROM range(50000)"
sys.exit(main(["sql", "--project", sys.argv[1], statement]))
"""
    command = [sys.executable, "-B", "-c", script, project.root]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(r"Cannot write /\S+\.parquet: file too large", done.stderr)
    assert list(project.path("t").iterdir()) == []


def test_a_private_file_keeps_duckdbs_types(table):
    file = table.warehouse.private(table.name) / "state/a.parquet"
    assert write_parquet(table.connection, file, sql("FROM range(3)")) == 3
    assert table.connection.read_parquet(file.for_duckdb(table.connection)).fetchall()[2] == (2,)
