"""`freshness rewind` and RESTORE: a bad load is undone in every layer, and its fix loads once."""

import os
import shutil
import time

import pytest

from freshness_assets.refresh import upkeep
from freshness_assets.refresh.rewind import runner
from freshness_assets.refresh.runner import Run

BRONZE = "CREATE STREAMING TABLE t AS SELECT id, k FROM STREAM read_files($IN);"
SILVER = "CREATE STREAMING TABLE silver AS SELECT id FROM STREAM(t);"
LAYERS = f"""{BRONZE} {SILVER}
CREATE STREAMING TABLE counts AS SELECT k, count(*) AS n FROM STREAM(t) GROUP BY k;
CREATE STREAMING TABLE latest;
CREATE FLOW f AS AUTO CDC INTO latest FROM STREAM(t) KEYS (k) SEQUENCE BY id;
CREATE MATERIALIZED VIEW total AS SELECT sum(id) AS total FROM silver;
CREATE MATERIALIZED VIEW doubled AS SELECT id * 2 AS id FROM silver;
CREATE STREAMING TABLE last AS SELECT id FROM STREAM(doubled) WITH (SKIPCHANGECOMMITS);
"""
TABLES = ["t", "silver", "counts", "latest", "total", "doubled", "last"]


@pytest.fixture
def load(project, land):
    def load(name, *ids, only=()):
        path = land(name, "id,k\n" + "".join(f"{n},a\n" for n in ids))
        project.refresh(*only)
        return path

    return load


@pytest.fixture
def rewind(project):
    def rewind(to, *more, status=0, name="t"):
        done = project.run("rewind", name, "--to", str(to), *more)
        assert done.status == status, done.err
        return done

    return rewind


def holding(*ids):
    rows = [(n,) for n in ids]
    twice = [(2 * n,) for n in ids]
    kept = [[(n, "a") for n in ids], rows, [("a", len(ids))], [(max(ids), "a")], [(sum(ids),)]]
    return [*kept, twice, twice]


def contents(project):
    return [project.rows(table) for table in TABLES]


def versions(project, tables=TABLES):
    return [project.delta(table).version() for table in tables]


def test_every_layer_goes_back_and_a_corrected_file_loads_once(project, define, load, rewind):
    define(LAYERS)
    load("1.csv", 1).unlink()
    load("2.csv", 2, only=["t"])
    load("3.csv", 999)
    load("4.csv", 4)
    before = versions(project)
    assert "would rewind  main.default.latest" in rewind(1, "--dry-run").out
    assert versions(project) == before

    done = rewind(1, "--json").json
    assert done["rewinds"][0] == {
        "dataset": "main.default.t",
        "from_version": 3,
        "to_version": 1,
        "rows_before": 4,
        "rows_after": 2,
    }
    assert contents(project) == holding(1, 2)
    after = versions(project)
    assert "at that point already" in rewind(1).out
    assert versions(project) == after

    load("3.csv", 3)
    assert contents(project) == holding(1, 2, 3, 4)
    project.verify()


@pytest.mark.parametrize("finish", [("rewind", "t", "--to", "0"), ("refresh",)])
def test_a_rewind_that_was_killed_is_finished_by_either_command(
    project, define, load, rewind, monkeypatch, finish
):
    define(LAYERS)
    load("1.csv", 1)
    load("2.csv", 999).unlink()
    with monkeypatch.context() as patch:
        patch.setattr(runner, "follow_sources", lambda *_: (_ for _ in ()).throw(SystemExit(9)))
        rewind(0, status=9)
    assert project.rows("silver") == [(1,), (999,)]
    assert project.run(*finish).status == 0
    assert contents(project) == holding(1)


def test_a_refresh_that_pinned_the_bad_version_does_not_load_it(
    project, define, land, load, rewind
):
    define(BRONZE + SILVER)
    load("1.csv", 1)
    land("2.csv", "id,k\n999,a\n")
    graph = project.graph()
    run = Run(graph)
    run.refresh(graph.resolve("t"))
    rewind(0)
    run.refresh(graph.resolve("silver"))
    assert project.rows("silver") == [(1,)]


def test_a_rewind_can_be_undone_and_done_again(project, define, load, rewind):
    define(BRONZE)
    load("1.csv", 1)
    load("2.csv", 2).unlink()
    define(BRONZE + SILVER)
    project.refresh()
    for version, ids in [(0, [1]), (1, [1, 2]), (2, [1]), (3, [1, 2])]:
        rewind(version)
        assert project.rows("silver") == [(n,) for n in ids]


def test_a_time_names_the_version_of_then_and_columns_go_back(project, define, land, load, rewind):
    define(BRONZE.replace("id, k", "*") + SILVER)
    load("1.csv", 1)
    load("2.csv", 2, only=["t"])
    [(then,)] = project.sql("SELECT CAST(current_timestamp() AS STRING)")
    time.sleep(0.01)
    bad = land("3.csv", "id,junk\n999,x\n")
    project.refresh("t")
    bad.unlink()
    rewind(then)
    assert project.rows("t") == [(1, "a", None), (2, "a", None)]
    assert project.rows("silver") == [(1,), (2,)]


def test_a_source_table_and_a_stream_that_joins_it_go_back(project, define, rewind):
    define("""CREATE STREAMING TABLE t (n BIGINT GENERATED ALWAYS AS IDENTITY, id INT, v INT)
              AS SELECT id, v FROM STREAM(src) CROSS JOIN rates""")
    project.sql("CREATE TABLE src AS SELECT 1 AS id; CREATE TABLE rates AS SELECT 5 AS v")
    project.refresh()
    project.sql("UPDATE rates SET v = 999; INSERT INTO src VALUES (2)")
    project.refresh()
    rewind(0, name="rates")
    assert project.rows("t") == [(1, 1, 5), (3, 2, 5)]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda p: p.sql("VACUUM counts RETAIN 0 HOURS"), "counts cannot go back"),
        (lambda p: shutil.rmtree(p.path("latest") / "_freshness/state"), "private state"),
        (lambda p: (p.root / "other/2.csv").unlink(), "other/2.csv is gone"),
    ],
)
def test_lost_history_is_refused_before_anything_changes(
    project, define, load, rewind, damage, cause
):
    other = "CREATE FLOW g AS INSERT INTO silver BY NAME SELECT id FROM STREAM read_files('other')"
    define(LAYERS + other)
    for n in (1, 2):
        os.utime(project.write(f"other/{n}.csv", f"id\n{10 * n}\n"), (1e9, 1e9))
        load(f"{n}.csv", n)
    damage(project)
    before = versions(project)
    assert cause in rewind(0, status=1).err
    assert versions(project) == before


def test_what_names_no_point_or_no_stream_is_explained(project, define, load, rewind):
    define(BRONZE + "CREATE MATERIALIZED VIEW v AS SELECT * FROM t")
    load("1.csv", 1)
    assert "has no version 7" in rewind(7, status=2).err
    assert "Give a version" in rewind("yesterday", status=2).err
    assert "does not reach back" in rewind("2001-01-01", status=1).err
    assert "follows its sources" in rewind(0, name="v", status=2).err


def test_restore_takes_the_position_and_the_streams_downstream_back(project, define, load):
    define(BRONZE + SILVER)
    load("1.csv", 1)
    load("2.csv", 999)
    project.sql("RESTORE TABLE t TO VERSION AS OF 0")
    assert project.rows("silver") == [(1,)]
    load("2.csv", 2)
    assert project.rows("silver") == [(1,), (2,)]


def test_upkeep_keeps_the_state_of_every_version_that_can_be_read(
    project, define, load, rewind, monkeypatch
):
    monkeypatch.setattr(upkeep, "_is_time_to_sweep", lambda *_: True)
    define(LAYERS)
    for n in (1, 2):
        load(f"{n}.csv", n)
        for file in project.root.glob("warehouse/*/*/*/_freshness/**/*"):
            os.utime(file, (file.stat().st_mtime - 10 * 86_400,) * 2)
    load("3.csv", 3)
    rewind(0)
    assert contents(project) == holding(1)


def test_a_renamed_source_and_a_table_that_nothing_reads_go_back(project, define):
    project.sql("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE alone AS SELECT 1 AS id")
    define("CREATE STREAMING TABLE t AS SELECT id FROM STREAM a")
    project.refresh()
    project.sql("INSERT INTO a VALUES (2); INSERT INTO alone VALUES (2)")
    project.refresh()
    project.sql("ALTER TABLE a RENAME TO b; INSERT INTO b VALUES (3)")
    define("CREATE STREAMING TABLE t AS SELECT id FROM STREAM b")
    project.refresh()
    assert [project.run("rewind", name, "--to", "0").status for name in ("b", "alone")] == [0, 0]
    assert project.rows("t") == project.rows("alone") == [(1,)]


def flow(name, query, how=""):
    return f"CREATE FLOW {name} AS INSERT INTO {how} t BY NAME {query};"


@pytest.mark.parametrize(
    ("edits", "last", "expected"),
    [
        (["b id", "b -id"], "b -id", -2),
        (["a -id", "b -id", "c -id"], "c 10*id", 20),
        (["b id", "b -id"], "a id", 2),
        (["a -id"], "b -id", -2),
    ],
)
def test_a_flow_keeps_its_position_across_renames_and_edits(
    project, define, load, rewind, edits, last, expected
):
    def edit(text):
        name, value = text.split()
        query = f"SELECT {value} AS id FROM STREAM read_files($IN)"
        define("CREATE STREAMING TABLE t;" + flow(name, query))

    edit("a id")
    load("1.csv", 1)
    for text in edits:
        edit(text)
        load("2.csv", 2)
    edit(last)
    rewind(0)
    project.refresh()
    assert project.rows("t") == sorted([(1,), (expected,)])


@pytest.mark.parametrize(
    ("other", "later", "statement", "cause"),
    [
        (flow("b", "FROM o", "ONCE"), "", "SELECT 1", "no longer reads"),
        (flow("b", "FROM o", "ONCE"), None, "DELETE FROM o", "removed rows"),
        (flow("b", "FROM STREAM o"), flow("b", "FROM STREAM n"), "SELECT 1", "no longer reads"),
        (flow("b", "SELECT id FROM STREAM read_files($IN)"), "", "SELECT 1", "1.csv, which"),
    ],
)
def test_rows_of_another_source_that_would_not_come_back_are_not_given_up(
    project, define, land, rewind, other, later, statement, cause
):
    land("1.csv", "id\n7\n")
    project.sql(";".join(f"CREATE TABLE {name} AS SELECT 1 AS id" for name in "son"))
    project.sql("INSERT INTO s VALUES (999)")
    main = "CREATE STREAMING TABLE t;" + flow("a", "FROM STREAM s")
    for flows in (other, other if later is None else later):
        define(main + flows)
        project.refresh()
    project.sql(statement)
    before = versions(project, ["s", "t"])
    assert cause in rewind(0, name="s", status=1).err
    assert versions(project, ["s", "t"]) == before


@pytest.mark.parametrize("streamed", ["united", "copied"])
@pytest.mark.parametrize("deletes", [False, True])
def test_a_stream_of_a_view_loses_no_row_of_the_views_other_source(
    project, define, rewind, streamed, deletes
):
    define(f"""CREATE MATERIALIZED VIEW united AS SELECT id FROM s UNION ALL SELECT id FROM o;
               CREATE MATERIALIZED VIEW copied AS SELECT id FROM united;
               CREATE STREAMING TABLE t AS FROM STREAM({streamed}) WITH (SKIPCHANGECOMMITS)""")
    project.sql("CREATE TABLE s AS SELECT 1 AS id; CREATE TABLE o AS SELECT 2 AS id")
    project.refresh()
    project.sql("INSERT INTO s VALUES (999); INSERT INTO o VALUES (3)")
    project.refresh()
    if deletes:
        project.sql("DELETE FROM o WHERE id = 3")
        project.refresh()
        assert "version 2 of main.default.o (DELETE)" in rewind(0, name="s", status=1).err
    else:
        rewind(0, name="s")
    assert project.rows("t") == [(1,), (2,), (3,), *[(999,)] * deletes]


def test_a_stream_that_joins_a_view_of_the_table_goes_back(project, define, rewind):
    define("""CREATE MATERIALIZED VIEW rate AS SELECT max(v) AS v FROM rates;
              CREATE STREAMING TABLE t AS SELECT id, v FROM STREAM(src) CROSS JOIN rate""")
    project.sql("CREATE TABLE src AS SELECT 1 AS id; CREATE TABLE rates AS SELECT 5 AS v")
    project.refresh()
    project.sql("UPDATE rates SET v = 999; INSERT INTO src VALUES (2)")
    project.refresh()
    rewind(0, name="rates")
    assert project.rows("t") == [(1, 5), (2, 5)]


def test_restore_takes_the_position_back_while_the_definition_is_away(project, define, load):
    define(BRONZE)
    load("1.csv", 1)
    load("2.csv", 2)
    define("")
    project.sql("RESTORE TABLE t TO VERSION AS OF 0")
    define(BRONZE)
    project.refresh()
    assert project.rows("t") == [(1, "a"), (2, "a")]


@pytest.mark.parametrize(
    ("query", "warning"), [("FROM STREAM n", "t keeps undone rows"), ("SELEC", "t is broken")]
)
def test_a_stream_that_cannot_be_taken_along_is_named(project, define, rewind, query, warning):
    project.sql(";".join(f"CREATE TABLE {name} AS SELECT 1 AS id" for name in "sn"))
    project.sql("INSERT INTO s VALUES (999)")
    for text in ("FROM STREAM s", query):
        define(f"CREATE STREAMING TABLE t AS {text}; CREATE STREAMING TABLE u AS FROM STREAM s")
        project.run("refresh")
    warnings = [line for line in rewind(0, name="s").err.splitlines() if "warning" in line]
    assert [warning in line for line in warnings] == [True]
