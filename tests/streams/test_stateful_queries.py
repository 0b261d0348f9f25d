"""Streaming tables whose rows depend on earlier batches: groups, windows, limits and joins."""

from decimal import Decimal

import pytest

from freshness_assets.refresh.streams import state_signature

COUNTS = "CREATE STREAMING TABLE t {} AS SELECT id, count(*) AS n FROM STREAM(src) GROUP BY id"
DROPPING = "(CONSTRAINT known EXPECT (id < 9) ON VIOLATION DROP ROW)"


def ids(*numbers):
    return [{"id": number} for number in numbers]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT id, count(*) n FROM STREAM(src) GROUP BY id", [(1, 2), (2, 2), (3, 1)]),
        ("SELECT id FROM STREAM(src) LIMIT 9", [(1,), (1,), (2,), (2,), (3,)]),
        ("SELECT count(*) n FROM STREAM(src) GROUP BY current_date() IS NULL", [(5,)]),
        ("SELECT count_if(id < year(now())) n FROM STREAM(src) GROUP BY id", [(1,), (2,), (2,)]),
        (
            "SELECT count(u) n FROM (SELECT id, uuid() u FROM STREAM(src)) GROUP BY id",
            [(1,), (2,), (2,)],
        ),
        ("SELECT count(DISTINCT id) n, count(now()) m FROM STREAM(src)", [(3, 5)]),
        ("SELECT DISTINCT id FROM STREAM(src)", [(1,), (2,), (3,)]),
        ("SELECT count(DISTINCT id) n, max(id) top FROM STREAM(src)", [(3, 3)]),
        ("SELECT id FROM STREAM(src) GROUP BY id HAVING count(*) = 1", [(3,)]),
        ("SELECT a.id FROM STREAM(src) a JOIN STREAM(src) b ON a.id = b.id + 2", [(3,), (3,)]),
    ],
)
def test_state_spans_batches(project, define, query, rows):
    define(f"CREATE STREAMING TABLE t AS {query}")
    for batch in (ids(1, 2), ids(2), ids(1, 3)):
        project.append("src", batch)
        project.refresh()
    assert project.rows("t") == rows


def test_groups_outlive_their_files_and_a_stamp_does_not_repeat_them(project, define, land):
    define("""CREATE STREAMING TABLE t AS SELECT k, sum(n) AS total, current_timestamp() AS at
              FROM STREAM read_files($IN) GROUP BY k""")
    land("a.csv", "k,n\nx,1\ny,5\n")
    project.refresh()
    land("a.csv", "").unlink()
    land("b.csv", "k,n\nx,2\n")
    project.refresh()
    assert [row[:2] for row in project.rows("t")] == [("x", 3), ("y", 5)]


def test_an_aggregate_sees_the_clock_of_each_batch(project, define):
    define("CREATE STREAMING TABLE t AS SELECT id, max(now()) seen FROM STREAM(src) GROUP BY id")
    for batch in (ids(1, 2), ids(2)):
        project.append("src", batch)
        project.refresh()
    [(_, first), (_, second)] = project.rows("t")
    assert first < second


@pytest.mark.parametrize("rules", ["", DROPPING])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("count(*) AS", "count(*) * 9 AS"),
        ("count(*) AS", "count_if(id > 1) AS"),
        ("AS n", "AS m"),
        ("BY id", "BY id HAVING count(*) > 2"),
    ],
)
def test_an_edit_never_leaves_two_rows_for_a_group(project, define, refused, rules, old, new):
    define(COUNTS.format(rules))
    project.append("src", ids(1))
    project.refresh()
    define(COUNTS.format(rules).replace(old, new))
    project.append("src", ids(1))
    assert "--full" in refused()
    assert project.rows("t") == [(1, 1)]


def test_an_edited_filter_applies_to_new_rows(project, define):
    define(COUNTS.format(""))
    project.append("src", [{"id": 1, "ok": False}])
    project.refresh()
    define(COUNTS.format(DROPPING).replace("GROUP", "WHERE ok GROUP"))
    project.append("src", [{"id": 1, "ok": False}, {"id": 1, "ok": True}])
    project.refresh()
    assert project.rows("t") == [(1, 2)]


@pytest.mark.parametrize(
    ("select", "rest", "rows"),
    [
        ("DISTINCT *", "", [(1, 1, None), (1, 2.5, "x"), (2, 1, None)]),
        (
            "*",
            "QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC) = 1",
            [(1, 2.5, "x"), (2, 1, None)],
        ),
    ],
)
def test_stored_state_takes_on_new_and_wider_columns(project, define, land, select, rest, rows):
    files = "read_files($IN, schemaEvolutionMode => 'addNewColumnsWithTypeWidening')"
    define(f"CREATE STREAMING TABLE t AS SELECT {select} FROM STREAM {files} {rest}")
    land("a.csv", "k,v\n1,1\n2,1\n")
    project.refresh()
    land("b.csv", "k,v,z\n1,2.5,x\n2,1,\n")
    project.refresh()
    assert sorted(map(tuple, project.sql("SELECT k, v, z FROM t"))) == rows


@pytest.mark.parametrize("rules", ["", DROPPING])
def test_an_updated_group_stops_the_table_and_a_deleted_one_does_not(
    project, define, refused, rules
):
    define(COUNTS.format(rules))
    project.append("src", ids(1, 2, 3, 9))
    project.refresh()
    project.delta("t").delete("id = 1")
    project.append("src", ids(1))
    project.refresh()
    project.delta("t").update({"n": "50"}, predicate="id = 2")
    project.append("src", ids(3, 9))
    project.refresh()
    project.append("src", ids(2))
    assert "someone else changed a row" in refused()
    project.delta("t").update({"n": "1"}, predicate="id = 2")
    project.refresh()
    assert project.rows("t")[:3] == [(1, 2), (2, 2), (3, 2)]


def test_a_restored_table_stops_until_it_is_restored_back(project, define, refused):
    define(COUNTS.format(""))
    for _ in range(2):
        project.append("src", ids(1))
        project.refresh()
    project.delta("t").restore(0)
    project.append("src", ids(1))
    assert "Restore it to version 1" in refused()
    project.delta("t").restore(1)
    project.refresh()
    assert project.rows("t") == [(1, 3)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("id, k FROM STREAM(src)", "id, sum(k) AS k FROM STREAM(src) GROUP BY id"),
        ("id, sum(k) AS k FROM STREAM(src) GROUP BY id", "id, k FROM STREAM(src)"),
        ("id FROM STREAM(src)", "DISTINCT id FROM STREAM(src)"),
        ("DISTINCT id FROM STREAM(src)", "id FROM STREAM(src)"),
        ("DISTINCT id FROM STREAM(src)", "DISTINCT k AS id FROM STREAM(src)"),
        (
            "id, count(*) n FROM (SELECT id FROM STREAM(src)) GROUP BY id",
            "id, count(*) n FROM (SELECT k + 1 AS id FROM STREAM(src)) GROUP BY id",
        ),
    ],
)
def test_an_edit_that_would_mix_two_meanings_waits_for_a_full_refresh(
    project, define, refused, old, new
):
    project.append("src", [{"id": 1, "k": 5}, {"id": 1, "k": 6}])
    define(f"CREATE STREAMING TABLE t AS SELECT {old}")
    project.refresh()
    before = project.rows("t")
    define(f"CREATE STREAMING TABLE t AS SELECT {new}")
    assert "--full" in refused()
    assert project.rows("t") == before
    project.refresh("--full")
    assert project.rows("t") != before


def test_another_translation_of_the_same_query_is_no_edit(project, define, refused, monkeypatch):
    def release(number):
        monkeypatch.setattr(state_signature, "stored_kind", lambda _: f"release {number}")
        project.append("src", [{"id": 1, "ok": True}, {"id": 2, "ok": False}])

    for number, where in enumerate(["", "", "WHERE ok", "WHERE id > 1"]):
        release(number)
        define(COUNTS.format("").replace("GROUP", f"{where} GROUP"))
        project.refresh()
    assert project.rows("t") == [(1, 3), (2, 3)]
    release(9)
    define(COUNTS.format("").replace("count(*)", "count_if(ok)"))
    assert "--full" in refused()


@pytest.mark.parametrize(("key", "status"), [("to_date(at)", 2), ("id", 0)])
def test_groups_by_day_do_not_outlast_their_time_zone(project, define, key, status):
    project.sql("CREATE TABLE src AS SELECT 1 AS id, TIMESTAMP '2026-01-01 23:00:00' AS at")
    define(f"CREATE STREAMING TABLE t AS SELECT {key} k, max(at) m FROM STREAM(src) GROUP BY k")
    project.refresh()
    project.write("freshness.yml", "time_zone: Asia/Tokyo")
    project.refresh(status=status)


@pytest.mark.parametrize(
    ("changes", "row"),
    [
        (["k TYPE BIGINT", "a TYPE DOUBLE"], (1, 5.0, 2.0, Decimal("2.25"))),
        (["a TYPE DECIMAL(14,2)", "c TYPE DECIMAL(12,3)"], (1, 5, 2, Decimal("2.25"))),
    ],
)
def test_groups_go_on_when_their_sources_columns_are_widened(project, changes, row):
    project.sql("CREATE TABLE e (k INT, a INT, c DECIMAL(8,2)); INSERT INTO e VALUES (1, 2, 1.25)")
    query = "SELECT k, sum(a) AS s, min(a) AS m, sum(c) AS t FROM STREAM e GROUP BY k"
    project.write("s.sql", f"CREATE STREAMING TABLE s AS {query}")
    project.refresh()
    for change in changes:
        project.sql(f"ALTER TABLE e ALTER COLUMN {change}")
    project.sql("INSERT INTO e VALUES (1, 3, 1)")
    project.refresh()
    assert project.rows("s") == [row]


def test_a_group_whose_average_gains_digits_never_gets_a_second_row(project):
    project.sql("CREATE TABLE e (c INT); INSERT INTO e VALUES (0), (0), (1)")
    project.write("s.sql", "CREATE STREAMING TABLE s AS SELECT avg(c) AS v FROM STREAM e")
    project.refresh()
    project.sql("ALTER TABLE e ALTER COLUMN c TYPE DECIMAL(14,3); INSERT INTO e VALUES (1)")
    assert "a source's wider type" in project.run("refresh").err
    assert project.rows("s") == [(1 / 3,)]


def test_an_edit_may_reorder_the_rows_that_are_kept_but_not_swap_results(project):
    def define(inner, outer="n, m"):
        rows = f"(SELECT {inner} FROM STREAM e)"
        groups = f"(SELECT count(DISTINCT a) AS n, sum(b) AS m FROM {rows})"
        project.write("s.sql", f"CREATE STREAMING TABLE s AS SELECT {outer} FROM {groups}")

    project.sql("CREATE TABLE e (a INT, b INT); INSERT INTO e VALUES (1, 10), (1, 20)")
    define("a + 0 AS a, b + 0 AS b")
    project.refresh()
    define("b + 0 AS b, a + 0 AS a")
    project.sql("INSERT INTO e VALUES (2, 30)")
    project.refresh()
    assert project.rows("s") == [(2, 60)]
    define("b + 0 AS b, a + 0 AS a", "m AS n, n AS m")
    assert "cannot carry" in project.run("refresh").err
