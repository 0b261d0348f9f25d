"""Each record is loaded once, however its file, its folder, its flow or the project is changed."""

import gzip
import io
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from freshness_assets import Project
from freshness_assets.project import RefreshError
from freshness_assets.storage.local import LocalLocation

FLOW = "CREATE FLOW {} AS INSERT INTO t BY NAME SELECT id FROM STREAM(src) {};"


def table(path="$IN", options="", select="id"):
    path = path if path == "$IN" else f"'{path}'"
    return f"CREATE STREAMING TABLE t AS SELECT {select} FROM STREAM read_files({path}{options})"


def flows(*names_and_filters):
    return "CREATE STREAMING TABLE t;" + "".join(FLOW.format(*pair) for pair in names_and_filters)


def ids(project):
    return [row[0] for row in project.rows("t")]


def test_a_respelt_folder_loads_nothing_again(project, define, land):
    folder = land("0.csv", "id\n0\n").parent
    (project.root / "link").symlink_to(folder)
    (folder / "latest.csv").symlink_to("0.csv")
    spellings = ["link", "dbfs:/Volumes/main/raw/in/", "./volumes/main//raw/in/*.csv", folder]
    for number, spelling in enumerate([*spellings, f"file://{folder}/../in"], 1):
        define(table(spelling))
        land(f"{number}.csv", f"id\n{number}\n")
        project.refresh()
        assert ids(project) == list(range(number + 1))
        if number == 1:
            (project.root / "link").unlink()


@pytest.mark.parametrize("path", ["{root}/in", "../beside"])
def test_a_copied_project_loads_nothing_again(project, tmp_path, path):
    def settled(sandbox, name, content):
        folder = os.path.normpath(sandbox.root / path.format(root=sandbox.root))
        os.utime(sandbox.write(f"{folder}/{name}", content), (1e9, 1e9))
        sandbox.write("t.sql", table(path.format(root=sandbox.root)))

    first = replace(project, root=tmp_path / "a/project")
    settled(first, "a.csv", "id\n1\n")
    first.refresh()
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for file in (tmp_path / "b").rglob("a.csv"):
        os.utime(file, (2e8, 2e8))
    second = replace(project, root=tmp_path / "b/project")
    settled(second, "b.csv", "id\n2\n")
    second.refresh()
    assert ids(second) == [1, 2]


def test_a_link_that_is_pointed_elsewhere_brings_new_files(project, define, land):
    define(table("current"))
    for day in (1, 2):
        (project.root / "current").unlink(missing_ok=True)
        (project.root / "current").symlink_to(land(f"{day}/data.csv", f"id\n{day}\n").parent)
        project.refresh()
    assert ids(project) == [1, 2]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", lambda ids: "id,note\n" + "".join(f'{n},"two\nlines"\n' for n in ids)),
        ("a.csv", lambda ids: "\r\n".join(["id", *map(str, ids)]).encode("utf-16")),
        ("a.json", lambda ids: "".join(f'{{"id": {n}, "tags": ["x"]}}\n' for n in ids)),
        ("a.csv.gz", lambda ids: gzip.compress("\n".join(["id", *map(str, ids), ""]).encode())),
        ("a.json", lambda ids: json.dumps([{"id": n} for n in ids])),
        ("a.json", lambda ids: json.dumps([{"id": n, "pad": "x" * 300} for n in ids], indent=2)),
    ],
)
def test_a_file_that_grew_gives_its_new_rows_once(project, define, land, name, save):
    define(table(select="id, _metadata.file_size"))
    for age, rows in enumerate([[1], [1, 1, 2], [1, 1, 2], [1, 1, 2, 3]], 60):
        land(name, save(rows), age)
        project.refresh()
        assert ids(project) == rows


def test_an_xml_file_grows_inside_its_root_but_a_changed_row_is_no_growth(
    project, define, land, refused
):
    define(table(options=", rowTag => 'row'", select="*"))
    rows = "".join(f"<row><id>{n}</id></row>\n" for n in (1, 2))
    for age, body in enumerate([rows, rows * 2], 60):
        land("a.xml", f"<all>\n{body}</all>\n", age)
        project.refresh()
    land("a.xml", f"<all>\n{(rows * 2)[:-7]}<note>x</note></row>\n</all>\n", 70)
    assert "has since been changed" in refused()
    assert ids(project) == [1, 1, 2, 2]


def avro_of(number, _):
    import fastavro

    schema = {"type": "record", "name": "row", "fields": [{"name": "id", "type": "int"}]}
    fastavro.writer(content := io.BytesIO(), schema, [{"id": number}])
    return content.getvalue()


def workbook_of(number, author):
    import openpyxl

    book = openpyxl.Workbook()
    book.properties.creator = author
    for row in (["id"], [number]):
        book.active.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(("name", "save"), [("a.avro", avro_of), ("a.xlsx", workbook_of)])
def test_what_differs_at_every_save_is_no_change(project, define, land, refused, name, save):
    define(table())
    for age, author in enumerate("ab", 60):
        land(name, save(1, author), age)
        project.refresh()
    land(name, save(2, "b"), 70)
    assert "has since been changed" in refused()
    assert ids(project) == [1]


def written_whole(name, rows, **options):
    import fastavro
    import openpyxl
    import pyarrow.orc
    import pyarrow.parquet

    records, content = [{"id": n, "note": f"n{n:.0f}"} for n in rows], io.BytesIO()
    if name.endswith("avro"):
        fields = [{"name": "id", "type": "long"}, {"name": "note", "type": "string"}]
        fastavro.writer(content, {"type": "record", "name": "row", "fields": fields}, records)
    elif name.endswith("xlsx"):
        book = openpyxl.Workbook()
        for row in (["id", "note"], *(list(record.values()) for record in records)):
            book.active.append(row)
        book.save(content)
    else:
        module = pyarrow.orc if name.endswith("orc") else pyarrow.parquet
        module.write_table(pyarrow.Table.from_pylist(records), content, **options)
    return content.getvalue()


@pytest.mark.parametrize("name", ["a.parquet", "a.avro", "a.orc", "a.xlsx"])
def test_a_file_written_again_with_more_rows_gives_those_once(project, define, land, refused, name):
    define(table() + " WHERE id <> 2")
    versions = [1, 2], [1, 2], [1, 2, 1, 3], [4, 1, 2, 1, 3], [1, 4, 5, 6, 3, 2, 1]
    for age, rows in enumerate(versions, 60):
        land(name, written_whole(name, rows), age)
        project.refresh()
        assert ids(project) == sorted(n for n in rows if n != 2)
    land(name, written_whole(name, [1, 4, 5, 6, 3, 7, 1, 8]), 70)
    assert "has since been changed" in refused()
    assert ids(project) == [1, 1, 3, 4, 5, 6]


def test_the_same_rows_in_other_bytes_are_no_change(project, define, land):
    define(table())
    versions = ([1, 2], "snappy"), ([2, 1], "zstd"), ([2, 1, 3], "none")
    for age, (rows, codec) in enumerate(versions, 60):
        land("a.parquet", written_whole("a.parquet", rows, compression=codec), age)
        project.refresh()
        assert ids(project) == sorted(rows)


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ("INSERT INTO t VALUES (7)", [1, 2, 7]),
        ("UPDATE t SET id = 7 WHERE id = 1", [2, 7]),
        ("INSERT INTO t VALUES (7); DELETE FROM t WHERE id = 7", None),
        ("DELETE FROM t WHERE id = 1; OPTIMIZE t", None),
    ],
)
def test_a_full_refresh_keeps_rows_written_by_hand(project, define, land, refused, change, kept):
    define(table())
    land("a.csv", "id\n1\n2\n")
    project.refresh()
    project.sql(change)
    land("b.csv", "id\n9\n")
    project.refresh()
    if kept:
        assert "wrote rows that no flow made" in refused("--full")
        assert ids(project) == [*kept, 9]
        project.refresh("--full", "--allow-data-loss")
        define(table() + " WHERE id > 1")
    project.refresh("--full")
    assert ids(project) == ([2, 9] if kept else [1, 2, 9])


def test_a_folder_that_is_moved_gives_only_what_is_new(project, define, land):
    define(table())
    land("a.csv", "id\n1\n")
    folder = land("b.csv", "id\n2\n").parent
    project.refresh()
    land("b.csv", "id\n3\n")
    folder.rename(folder.with_name("new"))
    define(table("/Volumes/main/raw/new"))
    project.refresh()
    assert ids(project) == [1, 2, 3]


def test_a_folder_may_move_after_its_query_but_not_to_a_new_flow(project, define, land, refused):
    define(table())
    folder = land("a.csv", "id\n1\n").parent
    project.refresh()
    define(table("/Volumes/main/raw/new"))
    project.refresh()
    folder = folder.rename(folder.with_name("new"))
    project.refresh()
    assert ids(project) == [1]
    folder.rename(folder.with_name("last"))
    define(
        table("/Volumes/main/raw/last").replace("t AS", "t; CREATE FLOW f AS INSERT INTO t BY NAME")
    )
    assert "would get rows twice" in refused()


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.json", '[{"id":1}]', '[{"id":1},{"id":2}]\n'),
        ("a.json", '[{"id":1}]\n', '[{"id":1},{"id":2}]'),
        ("a.parquet", written_whole("a.parquet", [1]), written_whole("a.parquet", [1.0, 2.0])),
    ],
    ids=["line end added", "line end removed", "integers made floats"],
)
def test_a_file_may_grow_as_its_writer_saves_it(project, define, land, name, before, after):
    define(table())
    for age, content in enumerate([before, after], 60):
        land(name, content, age)
        project.refresh()
    assert ids(project) == [1, 2]


def test_two_reads_of_one_folder_each_keep_their_types(project, define, land):
    as_text = table(options=", inferColumnTypes => false")
    define(f"{as_text} UNION ALL SELECT string(id) FROM STREAM read_files($IN)")
    for name in "12":
        land(f"{name}.csv", f"id\n{name}.50\n")
        project.refresh()
    assert ids(project) == ["1.5", "1.50", "2.5", "2.50"]


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx"])
def test_new_rows_may_stand_apart_if_the_table_shows_which(project, define, land, refused, name):
    define(table(select="id AS n, upper(note) AS note"))
    for age, rows in enumerate([[2, 4], [1, 2, 3, 4, 5]], 60):
        land(name, written_whole(name, rows), age)
        project.refresh()
        assert ids(project) == rows
    land(name, written_whole(name, [0, 1, 2, 4, 5, 6, 7]), 70)
    assert "has since been changed" in refused()


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_other_line_ends_are_no_change(project, define, land, refused, codec):
    define(table())
    excel = 'id,note\r\n1,"a\nb"\r\n2,c\r\n'
    unix = excel.replace("\r", "")
    for age, text in enumerate([excel, unix, unix.replace("\n", "\r\n")[:-2], unix], 60):
        land("a.csv", text.encode(codec), age)
        project.refresh()
        assert ids(project) == [1, 2]
    land("a.csv", f"{excel}3,d\r\n".encode(codec), 70)
    project.refresh()
    assert ids(project) == [1, 2, 3]
    land("a.csv", f"{unix}4,d\n".encode(codec), 71)
    assert "has since been changed" in refused()


def test_a_clone_of_the_source_is_not_read_from_its_start(project, define, refused):
    project.sql("CREATE TABLE src AS SELECT 1 AS id; CREATE TABLE twin DEEP CLONE src")
    define("CREATE STREAMING TABLE t AS SELECT id FROM STREAM(src)")
    project.refresh()
    define("CREATE STREAMING TABLE t AS SELECT id FROM STREAM(twin)")
    assert "would get rows twice" in refused()


def test_a_full_refresh_keeps_the_rows_of_a_file_that_was_damaged(project, define, land, refused):
    define(table(options=", ignoreCorruptFiles => true"))
    land("a.csv", "id\n1\n")
    land("b.csv", "id\n2\n")
    project.refresh()
    land("a.csv", 'id\n1\n"3', 50)
    assert "a.csv can no longer be read" in refused("--full")
    assert ids(project) == [1, 2]


def test_unchanged_files_are_not_opened(project, define, land, monkeypatch):
    define(table())
    for age in (60, 70):
        land("a.csv", "id\n1\n", age)
        project.refresh()
    opened, really_open = [], LocalLocation.open
    monkeypatch.setattr(LocalLocation, "open", lambda at: opened.append(at.name) or really_open(at))
    land("b.csv", "id\n2\n")
    project.refresh()
    assert "b.csv" in opened and "a.csv" not in opened


@pytest.mark.parametrize("other", ["id\n20", "id\n20\n30\n", "id\n1", "id\n105\n"])
def test_other_content_stops_the_refresh_until_it_is_settled(project, define, land, other):
    define(table())
    land("a.csv", "id\n10")
    project.refresh()
    land("a.csv", other, age=70)
    reason = project.refresh(status=1)["t"]["reason"]
    assert "/Volumes/main/raw/in/a.csv" in reason and "allowOverwrites" in reason
    define(table(options=", allowOverwrites => false"))
    assert "a.csv is left out" in project.refresh()["t"]["reason"]
    assert ids(project) == [10]
    define(table(options=", allowOverwrites => true"))
    project.refresh()
    project.refresh()
    assert ids(project) == sorted([10, *map(int, other.split()[1:])])


@pytest.mark.parametrize(
    ("content", "options", "added"),
    [
        ("1,a\n2,b\n4,a\n9,z\n", "", [9]),
        ("6,a\n7,b\n8,a\n9,z\n", "", None),
        ("7,q\n", "", None),
        ("1,a\n2,b\n4,a\n", "", []),
        ("1,a\n2,b\n5,a\n", "", None),
        ("1,a\n2,b\n5,a\n", ", allowOverwrites => false", []),
        ("1,a\n2,b\n4,a\n", ", allowOverwrites => true", []),
        ("6,a\n7,b\n8,a\n", ", allowOverwrites => true", [6, 7, 8]),
    ],
)
def test_a_format_1_ledger_follows_files_that_change(project, land, content, options, added):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.zip", project.root)
    text = (project.root / "shop.sql").read_text()
    project.write("shop.sql", text.replace("raw/in'", f"raw/in'{options}"))
    land("1.csv", f"id,shop\n{content}")
    project.refresh("events", status=int(added is None))
    assert [row[0] for row in project.rows("events")] == [1, 2, 4, *(added or ())]


def test_a_format_1_file_is_not_overwritten_because_a_row_was_deleted(project, land):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.zip", project.root)
    project.delta("events").delete("id = 2")
    land("1.csv", "id,shop\n1,a\n2,b\n4,a\n")
    project.refresh("events")
    assert [row[0] for row in project.rows("events")] == [1, 4]


@pytest.mark.parametrize(
    "edits",
    [
        [flows(("a", "WHERE id > 1"), ("b", "WHERE id <= 1"))],
        ["CREATE STREAMING TABLE t", flows(("b", "WHERE id > 0"))],
    ],
    ids=["split", "removed earlier"],
)
def test_a_new_flow_does_not_repeat_what_an_edited_one_loaded(project, define, refused, edits):
    project.append("src", [{"id": 1}])
    for text in (flows(("a", "")), *edits[:-1]):
        define(text)
        project.refresh()
    define(edits[-1])
    assert "the flow b would read the rows of main.default.src from the start" in refused()
    define(flows(("a", ""), ("b", "WHERE id > 5")))
    project.refresh()
    assert ids(project) == [1]


def test_a_flow_keeps_its_position_under_any_name(project, define):
    inline = "CREATE STREAMING TABLE t AS SELECT id FROM STREAM(src)"
    steps = [inline, flows(("a", "")), flows(), flows(("b", "")), inline.lower()]
    for number, text in enumerate(steps):
        project.append("src", [{"id": number}])
        define(text)
        project.refresh()
    assert ids(project) == [0, 1, 2, 3, 4]


def test_flows_may_swap_names_and_a_new_one_may_join_them(project, define):
    project.append("src", [{"id": 1}])
    project.append("more", [{"id": 2}])
    other = FLOW.replace("src", "more")
    for first, second in ("ab", "ba"):
        define(flows((first, "")) + other.format(second, ""))
        project.refresh()
    define(flows(("b", ""), ("c", "WHERE id = 1")) + other.format("a", ""))
    project.refresh()
    assert ids(project) == [1, 1, 2]


@pytest.mark.parametrize("source", ["STREAM(src)", "STREAM read_files($IN)"])
def test_a_flow_that_is_renamed_and_edited_is_refused(project, define, land, refused, source):
    project.append("src", [{"id": 1}])
    land("a.csv", "id\n1\n")
    define(flows(("old", "")).replace("STREAM(src)", source))
    project.refresh()
    define(flows(("new", "WHERE id > 0")).replace("STREAM(src)", source))
    reason = refused()
    assert "the flow old" in reason and "the flow new" in reason
    assert ids(project) == [1]


@pytest.mark.parametrize(
    ("old", "new"),
    [("read_files($IN)", "(a)"), ("(a)", "read_files($IN)"), ("(a)", "(b)")],
)
def test_the_same_records_by_another_way_are_refused(project, define, land, refused, old, new):
    land("a.csv", "id\n1\n")
    landing = "".join(table().replace(" t ", f" {name} ") + ";" for name in "ab")
    define(f"{landing} CREATE STREAMING TABLE t AS SELECT id FROM STREAM {old}")
    project.refresh()
    define(f"{landing} CREATE STREAMING TABLE t AS SELECT id FROM STREAM {new}")
    assert "would get rows twice" in refused()


def test_a_source_named_by_its_path_and_a_backfill_made_a_stream_go_on(project, define):
    project.append("src", [{"id": 0}])
    path = f"STREAM(delta.`{project.path('src')}`)"
    define(flows(("f", "")).replace("INTO", "INTO ONCE").replace("STREAM(src)", "src"))
    project.refresh()
    for number, source in enumerate(["STREAM(src)", path], 1):
        project.append("src", [{"id": number}])
        define(flows(("f", "")).replace("STREAM(src)", source))
        project.refresh()
    assert ids(project) == [0, 1, 2]


@pytest.mark.parametrize(
    ("stored", "later"),
    [
        ("9007199254740993", "1.5D"),
        ("array(named_struct('a', 9007199254740993))", "array(named_struct('a', 1.5D, 'b', 1))"),
        ("1.00000000000000000001", "1.5D"),
        ("1.5D", "9007199254740993"),
    ],
)
def test_no_change_of_type_rounds_a_value(project, define, stored, later):
    query = "CREATE STREAMING TABLE t AS SELECT {} AS v FROM STREAM(src)"
    project.append("src", [{"id": 1}])
    define(query.format(stored))
    project.refresh()
    before = project.rows("t")
    project.append("src", [{"id": 2}])
    define(query.format(later))
    assert 'The column "v" cannot go from' in project.refresh(status=1)["t"]["reason"]
    assert project.rows("t") == before


@pytest.mark.parametrize(
    "allowed",
    [
        lambda project: project.refresh("--full", "--allow-data-loss"),
        lambda project: project.sql("REFRESH STREAMING TABLE t FULL ALLOW DATA LOSS"),
        lambda project: Project.load(project.root).refresh(full=True, allow_data_loss=True),
        lambda project: project.run("run", "again", "--param", "allow_data_loss=true"),
    ],
)
def test_a_full_refresh_keeps_rows_whose_files_are_gone(project, define, land, refused, allowed):
    define(table())
    project.write(
        "again.yml",
        """resources:
  pipelines: {p: {libraries: [{file: {path: tables.sql}}]}}
  jobs:
    again:
      parameters: [{name: allow_data_loss, default: 'false'}]
      tasks: [{task_key: t, pipeline_task: {pipeline_id: p, full_refresh: true}}]
""",
    )
    gone, _ = land("a.csv", "id\n1\n"), land("b.csv", "id\n2\n")
    project.refresh()
    gone.unlink()
    assert "a.csv is gone" in refused("--full")
    assert project.run("sql", "REFRESH STREAMING TABLE t FULL").status == 1
    assert project.run("run", "again").status == 1
    with pytest.raises(RefreshError, match="would drop 1 row of"):
        Project.load(project.root).refresh(full=True)
    assert ids(project) == [1, 2]
    allowed(project)
    assert ids(project) == [2]


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ("DELETE FROM src WHERE id = 1", True),
        ("DELETE FROM src WHERE id = 1; REFRESH STREAMING TABLE t", True),
        ("DROP TABLE src; CREATE TABLE src AS SELECT 2 AS id", True),
        ("DROP TABLE src; CREATE TABLE src AS SELECT explode(array(1, 2, 3)) AS id", False),
        ("UPDATE src SET id = 3 WHERE id = 1", False),
    ],
)
def test_a_full_refresh_keeps_rows_that_left_the_source(project, define, change, kept):
    project.sql("CREATE TABLE src AS SELECT explode(array(1, 2)) AS id")
    define("CREATE STREAMING TABLE t AS SELECT id FROM STREAM(src) WITH (SKIPCHANGECOMMITS)")
    project.refresh()
    project.sql(change)
    project.refresh("--full", status=int(kept))
    assert project.rows("t") == ([(1,), (2,)] if kept else project.rows("src"))


def test_rows_that_were_given_up_upstream_are_kept_downstream(project, define, land, refused):
    bronze = table().replace(" t ", " bronze ")
    define(f"{bronze}; CREATE STREAMING TABLE t AS SELECT id FROM STREAM(bronze)")
    gone, _ = land("a.csv", "id\n1\n"), land("b.csv", "id\n2\n")
    project.refresh()
    gone.unlink()
    project.refresh("--full", "--allow-data-loss", "bronze")
    assert "dropped rows for good" in refused("--full")
    assert ids(project) == [1, 2]
