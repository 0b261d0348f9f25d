import json
import shutil
import sys
import time
from datetime import UTC, datetime

import pytest

from freshness_assets.ingest import reader
from freshness_assets.refresh.record import read_record
from freshness_assets.refresh.streams.pending import passed_over, pending_files
from freshness_assets.tables.warehouse import Warehouse


def table(select="id", options=""):
    return f"CREATE STREAMING TABLE t AS SELECT {select} FROM STREAM read_files($IN{options})"


def columns(project):
    return {field.name: field.type.type for field in project.delta("t").schema().fields}


def asking(project, question, *more):
    graph = project.graph()
    name = graph.resolve("t")
    record = read_record(Warehouse.of(graph.settings).latest(name))
    return question(graph, graph.datasets[name], record, *more)


def pending(project):
    return asking(project, pending_files, datetime.now(UTC))


def test_each_file_is_loaded_once(project, define, land):
    define(table())
    land("a.csv", "id\n1\n2\n")
    assert project.refresh()["t"]["outcome"] == "refreshed"
    version = project.delta("t").version()
    assert project.refresh()["t"]["strategy"] == "none"
    assert project.delta("t").version() == version

    land("sub/a.csv", "id\n3\n", age=10_000)
    assert pending(project).count == 1
    shutil.rmtree(project.root / ".freshness")
    assert project.refresh()["t"]["strategy"] == "incremental"
    assert project.rows("t") == [(1,), (2,), (3,)]
    assert pending(project) is None


def test_an_added_column_keeps_the_rows_of_a_deleted_file(project, define, land):
    define(table())
    first = land("a.csv", "id,name\n1,ann\n")
    project.refresh()
    first.unlink()
    define(table("id, name AS who"))
    project.refresh()
    assert project.rows("t") == [(1, None)]
    land("b.csv", "id,name\n2,bob\n")
    project.refresh()
    assert project.rows("t") == [(1, None), (2, "bob")]
    project.refresh("--full", "--allow-data-loss")
    assert project.rows("t") == [(2, "bob")]


def test_a_later_file_adds_a_column_without_a_failed_run(project, define, land):
    define(table("*"))
    land("a.json", '{"id": 1, "at": {"city": "Oslo"}}')
    project.refresh()
    land("b.json", '{"id": 2, "tier": "gold", "at": {"city": "Rome", "zip": 7}}')
    project.refresh()
    assert list(columns(project)) == ["at", "id", "_rescued_data", "tier"]
    assert project.rows("t") == [
        ({"city": "Oslo", "zip": None}, 1, None, None),
        ({"city": "Rome", "zip": 7}, 2, None, "gold"),
    ]


@pytest.mark.parametrize(
    ("mode", "second"),
    [
        ("rescue", (2, '{"note":"x","_file_path":"/Volumes/main/raw/in/b.csv"}')),
        ("none", (2,)),
        ("addNewColumns", (2, None, "x")),
    ],
)
def test_evolution_modes(project, define, land, mode, second):
    define(table("*", f", schemaEvolutionMode => '{mode}'"))
    land("a.csv", "id\n1\n")
    project.refresh()
    land("b.csv", "id,note\n2,x\n")
    project.refresh()
    assert project.rows("t")[1] == second


def test_fail_on_new_columns_until_it_is_hinted(project, define, land, refused):
    define(table("*", ", schemaEvolutionMode => 'failOnNewColumns'"))
    land("a.csv", "id\n1\n")
    project.refresh()
    land("b.csv", "id,note\n2,x\n")
    assert "b.csv has a new column or field in note" in refused()
    define(table("*", ", schemaEvolutionMode => 'failOnNewColumns', schemaHints => 'note STRING'"))
    project.refresh()
    assert project.rows("t") == [(1, None, None), (2, None, "x")]


def test_a_wider_value_is_rescued_unless_widening_is_on(project, define, land):
    widening = table("id", ", schemaEvolutionMode => 'addNewColumnsWithTypeWidening'")
    define(widening + ";" + table("id, _rescued_data").replace(" t ", " narrow "))
    land("a.csv", "id\n1\n")
    project.refresh()
    land("b.csv", "id\n1.5\n")
    project.refresh()
    assert columns(project) == {"id": "double"}
    assert project.rows("t") == [(1.0,), (1.5,)]
    assert json.loads(project.rows("narrow")[0][1])["id"] == "1.5"


def test_later_files_saved_differently_join_the_same_columns(project, define, land):
    define(table("*"))
    land("a.csv", "order_id,amount\n1,2.5\n")
    project.refresh()
    land("b.csv", "Sales\r\n\r\n AMOUNT ;Order ID\r\n1.234,5;2\r\n".encode("utf-16"))
    project.refresh()
    assert project.rows("t") == [(1, 2.5, None), (2, 1234.5, None)]


def test_a_first_file_with_only_a_header_fixes_no_types(project, define, land):
    define(table())
    land("a.csv", "id,name\n")
    project.refresh()
    land("b.csv", "id,name\n1,x\n")
    project.refresh()
    assert columns(project) == {"id": "integer"}


def test_a_large_file_is_typed_by_all_of_its_rows(project, define, land, monkeypatch):
    monkeypatch.setattr(reader, "SAMPLE_ABOVE_BYTES", 0)
    define(table("*"))
    land("a.csv", "id,n,late\n" + "1,2,\n" * 20_000 + "2,2.5,7\n3\n")
    project.refresh()
    assert project.rows("t")[-2:] == [(2, 2.5, 7, None), (3, None, None, None)]


def test_an_unreadable_file_stops_the_batch_until_it_is_mended(project, define, land, refused):
    define(table())
    land("a.json", '{"id": 1}\n')
    project.refresh()
    land("b.json", '{"id": 2}\n')
    land("c.json", '{"id": 3}\n{"id": \n')
    assert "/Volumes/main/raw/in/c.json cannot be read: line 2" in refused()
    assert project.rows("t") == [(1,)]
    land("c.json", '{"id": 3}\n{"id": 4}\n')
    project.refresh()
    assert project.rows("t") == [(1,), (2,), (3,), (4,)]


def test_ignore_corrupt_files_lets_the_others_go_on(project, define, land):
    define(table("id", ", ignoreCorruptFiles => true"))
    land("a.csv", "id,name\n1,a\n")
    land("b.csv", 'id,name\n2,b\n3,"open\n')
    assert "b.csv is left out: a quoted value" in project.refresh()["t"]["reason"]
    assert project.rows("t") == [(1,)]
    assert pending(project) is None
    assert "b.csv is left out" in asking(project, passed_over)[0]
    land("b.csv", "id,name\n2,b\n3,c\n")
    project.refresh()
    assert project.rows("t") == [(1,), (2,), (3,)]
    assert asking(project, passed_over) == []


def test_an_overwritten_file_is_loaded_again_only_if_allowed(project, define, land):
    again = table("id", ", allowOverwrites => true").replace(" t ", " again ")
    define(table("id", ", allowOverwrites => false") + ";" + again)
    land("a.csv", "id\n1\n")
    project.refresh()
    land("a.csv", "id\n22\n")
    project.refresh()
    project.refresh()
    assert project.rows("t") == [(1,)]
    assert project.rows("again") == [(1,), (22,)]
    assert "allowOverwrites" in asking(project, passed_over)[0]


def test_existing_files_can_be_passed_over(project, define, land):
    define(table("id", ", includeExistingFiles => false"))
    land("old.csv", "id\n1\n")
    project.refresh()
    assert project.rows("t") == []
    land("new.csv", "id\n2\n")
    project.refresh()
    assert project.rows("t") == [(2,)]


def test_the_first_file_after_an_empty_start_is_not_an_existing_one(project, define, land):
    define(table("id", ", includeExistingFiles => false"))
    assert "no file to take the columns from" in project.run("refresh", "--json").out
    land("new.csv", "id\n2\n")
    project.refresh()
    assert project.rows("t") == [(2,)]


def test_an_edited_glob_loads_nothing_twice(project, define, land):
    define(table().replace("$IN", "'/Volumes/main/raw/in/a*.csv'"))
    land("a.csv", "id\n1\n")
    land("b.csv", "id\n2\n")
    project.refresh()
    define(table().replace("$IN", "'/Volumes/main/raw/in/'"))
    project.refresh()
    assert project.rows("t") == [(1,), (2,)]


def test_cloud_files_through_a_view_gives_strings_and_metadata(project, define, land):
    define("""
        CREATE TEMPORARY VIEW v AS
        SELECT id, day, _metadata.file_name FROM cloud_files($IN, 'csv');
        CREATE STREAMING LIVE TABLE t AS SELECT * FROM STREAM(LIVE.v)""")
    land("day=mon/a.csv", "id\n1\n")
    project.refresh()
    land("day=tue/b.csv", "id\n2\n")
    project.refresh()
    assert project.rows("t") == [("1", "mon", "a.csv"), ("2", "tue", "b.csv")]


def test_refresh_waits_for_a_file_that_has_just_landed(project, define, land):
    define(table().replace(" AS ", " TBLPROPERTIES ('freshness.settle_seconds' = '0.2') AS "))
    land("a.csv", "id\n1\n", age=0)
    assert pending(project).ready_at == pytest.approx(pending(project).oldest + 0.2)
    project.refresh()
    assert project.rows("t") == [(1,)]


def test_a_file_that_grows_while_it_settles_is_left_for_later(project, define, land, monkeypatch):
    define(table())
    land("a.csv", "id\n1\n")
    land("b.csv", "id\n2\n", age=0)
    with monkeypatch.context() as patch:
        patch.setattr(time, "sleep", lambda _: land("b.csv", "id\n2\n3\n"))
        project.refresh()
    assert project.rows("t") == [(1,)]
    project.refresh()
    assert project.rows("t") == [(1,), (2,), (3,)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")
def test_a_file_whose_writer_has_stalled_is_not_loaded(project, define, land):
    define(table())
    land("a.csv", "id\n1\n")
    with land("b.csv", "id\n2\n").open("a"):
        project.refresh()
        assert project.rows("t") == [(1,)]
    project.refresh()
    assert project.rows("t") == [(1,), (2,)]


def test_an_empty_file_is_loaded_once_it_has_content(project, define, land):
    define(table())
    land("a.csv", "id\n1\n")
    land("b.csv", "")
    project.refresh()
    land("b.csv", "id\n2\n")
    project.refresh()
    assert project.rows("t") == [(1,), (2,)]


def test_a_view_over_a_folder_follows_its_files(project, define, land):
    define("CREATE MATERIALIZED VIEW t AS SELECT sum(id) AS total FROM read_files($IN)")
    first = land("a.csv", "id\n1\n")
    project.refresh()
    land("b.csv", "id\n20\n")
    first.unlink()
    project.refresh()
    assert project.rows("t") == [(20,)]
    assert project.refresh()["t"]["strategy"] == "none"


def test_a_lost_ledger_stops_the_table_until_a_full_refresh(project, define, land, refused):
    define(table())
    land("a.csv", "id\n1\n")
    project.refresh()
    [segment] = project.path("t").glob("_freshness/ledger-*")
    segment.unlink()
    assert "lists the files already loaded, is missing" in refused()
    project.refresh("--full")
    assert project.rows("t") == [(1,)]


def test_the_reason_for_a_refresh_names_the_file(project, define, land):
    define("CREATE STREAMING TABLE t AS FROM STREAM read_files($IN)")
    land("1.csv", "n\n1\n")
    project.refresh()
    land("2.csv", "n\n2\n")
    assert "1 new file landed (/Volumes/main/raw/in/2.csv)" in project.run("why", "t").out
