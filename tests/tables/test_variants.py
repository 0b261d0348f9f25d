"""A VARIANT keeps the types that JSON lacks, from any source and through any query."""

import json
import struct
import uuid

import duckdb
import pyarrow
import pyarrow.parquet
import pytest

from freshness_assets.definitions.names import TableName
from freshness_assets.duck.json_numbers import MARK
from freshness_assets.duck.variant_tags import TAG
from freshness_assets.tables.warehouse import Warehouse

LEAVES = {
    "date": b"\x2c" + struct.pack("<i", -3),
    "instant": b"\x30" + struct.pack("<q", 1577836800500000),
    "clock": b"\x34" + struct.pack("<q", 1577836800000000),
    "float": b"\x38" + struct.pack("<f", 1.1),
    "bytes": b"\x3c" + struct.pack("<I", 300) + b"\x00\xff\x22" * 100,
    "text bytes": b"\x3c" + struct.pack("<I", 2) + b"ab",
    "time": b"\x44" + struct.pack("<q", 3_600_000_000),
    "nanoseconds": b"\x4c" + struct.pack("<q", 1577836800123456789),
    "uuid": b"\x50" + uuid.UUID(int=7).bytes,
    "text": b"\x29" + b"2020-01-01",
}
NESTED = (
    "{'at': TIMESTAMPTZ '2020-01-01 00:00:00.5+00', 'in': [{'b': 'ab'::BLOB}], 'day': DATE"
    " '2020-01-02', 'n': -300, 'long': 0.12345678901234567891, 'text': '2020-01-02'}::VARIANT"
)


def declare(foreign, file):
    fields = foreign.field("id", "string"), foreign.field("v", "variant")
    foreign.commit(foreign.protocol("variantType"), foreign.metadata(*fields), {"add": file})


def stored(project, name):
    """The rows of a table's files, in which a variant is a struct of its bytes."""
    table = Warehouse.of(project.graph().settings).latest(TableName("main", "default", name))
    files = (pyarrow.parquet.read_table(project.path(name) / f.path) for f in table.files)
    return [row for file in files for row in file.to_pylist()]


def holds(cell, expected):
    """Whether the bytes are DuckDB's value `expected`, in which a date is not equal to its text."""
    query = f"SELECT variant_bytes_to_variant(?) = ({expected})::VARIANT"
    return duckdb.execute(query, [cell["metadata"] + cell["value"]]).fetchall() == [(True,)]


def test_each_type_is_copied_byte_for_byte(project, foreign):
    cells = [{"metadata": b"\x01\x00\x00", "value": value} for value in LEAVES.values()]
    declare(foreign, foreign.file({"id": list(LEAVES), "v": cells}))
    project.write(
        "a.sql",
        "CREATE MATERIALIZED VIEW m REFRESH POLICY INCREMENTAL STRICT AS SELECT * FROM t;"
        "CREATE STREAMING TABLE s AS SELECT id, array(v) AS v FROM STREAM(t)",
    )
    project.refresh()
    project.sql("CREATE TABLE c AS SELECT * FROM m")
    assert {row["id"]: row["v"]["value"] for row in stored(project, "c")} == LEAVES
    assert {row["id"]: row["v"][0]["value"] for row in stored(project, "s")} == LEAVES

    project.sql("DELETE FROM t WHERE id = 'date'")
    assert project.refresh("m")["m"]["rows_removed"] == 1
    project.verify()
    texts = dict(project.sql("SELECT id, to_json(v) FROM m"))
    assert (texts["float"], texts["text bytes"], texts["time"]) == ("1.1", '"YWI="', '"01:00:00"')


@pytest.fixture
def nested(project, table, foreign):
    table.connection.sql(f"SELECT 'a' AS id, {NESTED} AS v").to_parquet(str(table.path / "a.pq"))
    declare(foreign, {"path": "a.pq", "size": 1, "partitionValues": {}, "dataChange": True})
    project.write("freshness.yml", "time_zone: Asia/Tokyo")
    return project


def test_paths_keep_types_and_casts_start_from_them(nested):
    nested.sql("CREATE TABLE c AS SELECT v, v:`in`[0].b AS b, v:day AS day FROM t")
    [row] = stored(nested, "c")
    assert holds(row["v"], NESTED)
    assert holds(row["b"], "'ab'::BLOB")
    assert holds(row["day"], "DATE '2020-01-02'")

    casts = "v:at::STRING, v:at::BIGINT, v:day::DATE, hex(v:`in`[0].b::BINARY), v:day?::INT"
    expected = ["2020-01-01 09:00:00.5", 1577836800, "2020-01-02", "6162", None]
    assert nested.sql(f"SELECT {casts} FROM t") == [expected]


def test_what_is_shown_is_ordinary_json(nested):
    values = "v, array(v), to_json(v), v::STRING, CAST(array(v) AS STRING), to_json(struct(v))"
    values += ", duckdb_upper(v)"
    [row] = nested.sql(f"SELECT {values} FROM t")
    assert TAG not in json.dumps(row, ensure_ascii=False)
    assert row[2] == (
        '{"at":"2020-01-01 09:00:00.5+09:00","day":"2020-01-02","in":[{"b":"YWI="}],'
        '"long":0.12345678901234567891,"n":-300,"text":"2020-01-02"}'
    )


def test_a_variant_made_in_sql_keeps_types_also_in_a_variable(project):
    project.sql(
        "DECLARE a = to_variant_object(named_struct('d', array(DATE '2020-01-02'), 'b', X'FF'));"
        "DECLARE b VARIANT; EXECUTE IMMEDIATE 'SELECT a' INTO b;"
        "CREATE TABLE c AS SELECT b, CAST(CAST(NULL AS DATE) AS VARIANT) AS missing"
    )
    [row] = stored(project, "c")
    assert holds(row["b"], "{'d': [DATE '2020-01-02'], 'b': unhex('FF')}")
    assert row["missing"] is None


def test_landed_parquet_keeps_types(project):
    parts = f"variant_to_parquet_variant({NESTED})::STRUCT(metadata BLOB, value BLOB)"
    query = f"SELECT {NESTED} AS v, {parts} AS bare, {{'d': DATE '2020-01-02'}} AS members"
    folder = project.write("volumes/main/raw/in/.keep", "").parent
    duckdb.sql(query).to_parquet(str(folder / "a.parquet"))
    project.sql(
        "CREATE TABLE c AS SELECT * FROM read_files('/Volumes/main/raw/in',"
        " schemaHints => 'bare VARIANT, members VARIANT')"
    )
    [row] = stored(project, "c")
    assert holds(row["v"], NESTED)
    assert holds(row["bare"], NESTED)
    assert holds(row["members"], "{'d': DATE '2020-01-02'}")
    assert row["_rescued_data"] is None


def test_a_hint_on_one_part_of_a_parquet_value_keeps_the_others(project):
    day, inside = "DATE '2020-01-02'", "{'d': DATE '2020-01-02', 'b': unhex('FF')}"
    query = (
        f"SELECT {{'d': {day}, 'b': unhex('FF00')}} AS s, [{day}] AS a,"
        f" {inside}::VARIANT AS v, {inside} AS m"
    )
    folder = project.write("volumes/main/raw/in/.keep", "").parent
    duckdb.sql(query).to_parquet(str(folder / "a.parquet"))
    hints = "s.d VARIANT, a.element VARIANT, v STRUCT<d STRING, b BINARY>"
    project.sql(
        "CREATE TABLE c AS SELECT s.d, hex(s.b) AS b, a[0] AS a, m['d'] AS m,"
        " v.d || hex(v.b) AS parts, _rescued_data FROM read_files('/Volumes/main/raw/in',"
        f" schemaHints => '{hints}, m MAP<STRING, VARIANT>')"
    )
    [row] = stored(project, "c")
    assert all(holds(row[name], day) for name in "dam")
    assert (row["b"], row["parts"], row["_rescued_data"]) == ("FF00", "2020-01-02FF", None)


@pytest.mark.parametrize("text", [f"{TAG}2C01000000", f'a"{TAG}FF', TAG * 2])
def test_text_that_looks_like_a_tag_stays_text(project, text):
    project.write("volumes/main/raw/in/a.json", json.dumps({"v": {"k": text}, "s": text}))
    project.sql(
        "CREATE TABLE c AS SELECT v, parse_json(to_json(named_struct('k', s))) AS parsed,"
        " to_variant_object(named_struct('k', s)) AS made, s::VARIANT AS whole,"
        " from_json(to_json(named_struct('k', s)), 'k VARIANT').k AS member"
        " FROM read_files('/Volumes/main/raw/in', schemaHints => 'v VARIANT')"
    )
    query = "SELECT v:k::STRING, parsed:k::STRING, made:k::STRING, whole::STRING, member::STRING"
    assert project.sql(f"{query}, to_json(v):k FROM c") == [[text] * 6]
    assert holds(stored(project, "c")[0]["whole"], f"'{text}'")


def test_a_key_that_looks_like_a_tag_stays_a_key(project):
    text = f'{{"{TAG}2C01000000":1}}'
    assert project.sql(f"SELECT to_json(parse_json('{text}'))") == [[text]]


def test_a_path_gives_a_string_that_looks_like_a_masked_number_whole(project):
    assert project.sql(f"""SELECT parse_json('{{"k":"{MARK}1"}}'):k::STRING""") == [[f"{MARK}1"]]


def test_a_dot_inside_backticks_separates_keys_as_in_spark(project):
    document = """'{"a.b": 1, "a": {"b": 2}}'"""
    for value in (document, f"parse_json({document})"):
        query = f"SELECT v:`a.b`::INT, v:['a.b']::INT FROM (SELECT {value} AS v)"
        assert project.sql(f"SELECT b, `a.b` FROM ({query})") == [[2, 1]]
    assert "['a[0]']" in project.run("sql", f"SELECT {document}:`a[0]`").err
