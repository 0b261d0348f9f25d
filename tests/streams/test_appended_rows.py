import shutil

import pyarrow as pa
import pytest

COPY = "CREATE STREAMING TABLE t AS SELECT * FROM STREAM(src)"


def ids(*numbers):
    return [{"id": number} for number in numbers]


def test_each_row_is_taken_once_and_compaction_is_no_change(project, define):
    define(COPY)
    project.append("src", ids(1))
    project.refresh()
    project.append("src", ids(2))
    project.append("src", ids(2))
    project.delta("src").optimize.compact()
    project.append("src", ids(3))
    assert project.refresh()["t"]["strategy"] == "incremental"
    project.delta("src").optimize.compact()
    assert project.refresh()["t"]["outcome"] == "unchanged"
    assert project.rows("t") == [(1,), (2,), (2,), (3,)]


def test_a_delete_upstream_stops_the_stream_until_it_is_skipped(project, define, refused):
    define(COPY)
    project.append("src", ids(1, 2))
    project.refresh()
    project.delta("src").delete("id = 1")
    project.append("src", ids(3))
    reason = refused()
    assert "version 1 of main.default.src (DELETE" in reason
    assert "skipChangeCommits" in reason and "--full" in reason
    assert project.rows("t") == [(1,), (2,)]
    define(COPY + " WITH (SKIPCHANGECOMMITS)")
    project.refresh()
    project.refresh()
    assert project.rows("t") == [(1,), (2,), (3,)]


def test_a_skipped_commit_is_consumed(project, define):
    define(COPY + " WITH (SKIPCHANGECOMMITS)")
    project.append("src", ids(1, 2))
    project.refresh()
    project.delta("src").delete("id = 1")
    assert project.refresh()["t"]["outcome"] == "unchanged"
    assert project.refresh()["t"]["strategy"] == "none"


@pytest.mark.parametrize("deletes", [True, False])
@pytest.mark.parametrize("writer", ["freshness sql", "deltalake"])
def test_a_full_refresh_spares_rows_that_a_merge_deleted(project, define, writer, deletes):
    define("CREATE STREAMING TABLE t AS SELECT * FROM STREAM(src) WITH (SKIPCHANGECOMMITS)")
    project.append("src", ids(1, 2))
    project.refresh()
    if writer == "deltalake":
        merge = project.delta("src").merge(
            project.delta("src").to_pyarrow_table(), "s.id = t.id", "s", "t"
        )
        matched = (
            merge.when_matched_delete()
            if deletes
            else merge.when_matched_update({"id": "s.id + 5"})
        )
        matched.execute()
    else:
        action = "DELETE" if deletes else "UPDATE SET id = s.id + 5"
        project.sql(f"MERGE INTO src t USING src s ON s.id = t.id WHEN MATCHED THEN {action}")
    project.refresh()
    project.refresh("--full", status=int(deletes))
    assert project.rows("t") == ([(1,), (2,)] if deletes else [(6,), (7,)])


def test_a_recreated_source_needs_a_full_refresh(project, define, refused):
    define(COPY)
    project.append("src", ids(1))
    project.refresh()
    shutil.rmtree(project.path("src"))
    project.append("src", ids(7))
    assert "dropped and created again" in refused()
    assert project.rows("t") == [(1,)]
    project.refresh("--full", "--allow-data-loss")
    assert project.rows("t") == [(7,)]


def test_lost_history_stops_the_stream(project, define, refused):
    define(COPY)
    project.append("src", ids(1))
    project.refresh()
    project.append("src", ids(2))
    project.delta("src").optimize.compact()
    project.delta("src").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert "history of main.default.src after version 0 is gone" in refused()
    assert project.rows("t") == [(1,)]


def test_a_reset_can_be_forbidden(project, define, refused):
    define(COPY.replace(" AS ", " TBLPROPERTIES (pipelines.reset.allowed = false) AS "))
    project.append("src", ids(1))
    project.refresh()
    project.delta("src").delete()
    assert "pipelines.reset.allowed" in refused("--full")
    assert project.rows("t") == [(1,)]


def test_outside_changes_to_the_table_are_kept(project, define):
    define(COPY)
    project.append("src", ids(1, 2))
    project.refresh()
    project.delta("t").delete("id = 1")
    project.append("t", ids(9))
    project.append("src", ids(3))
    project.refresh()
    assert project.rows("t") == [(2,), (3,), (9,)]


def test_an_edited_query_applies_to_new_rows_only(project, define, refused):
    define("CREATE STREAMING TABLE t AS SELECT id, 'old' AS note FROM STREAM src")
    project.append("src", ids(1))
    project.refresh()
    project.append("src", ids(2, 3))
    define("CREATE STREAMING TABLE t AS SELECT id * 10 AS id FROM STREAM src WHERE id <> 2")
    project.refresh()
    assert project.rows("t") == [(1, "old"), (30, None)]
    define("CREATE STREAMING TABLE t AS SELECT array(id) AS id FROM STREAM src")
    assert 'The column "id" of main.default.t is bigint' in refused()


def test_a_column_added_upstream_flows_on(project, define):
    define(COPY)
    project.append("src", ids(1))
    project.refresh()
    project.append("src", [{"id": 2, "tag": "x"}], schema_mode="merge")
    project.refresh()
    assert project.rows("t") == [(1, None), (2, "x")]


def test_a_join_sees_the_static_table_as_of_each_batch(project, define):
    define(
        "CREATE STREAMING TABLE t AS SELECT id, name FROM STREAM(src) LEFT JOIN names USING (id)"
    )
    project.append("src", ids(1))
    project.append("names", [{"id": 1, "name": "old"}])
    project.refresh()
    project.append("names", [{"id": 1, "name": "new"}], mode="overwrite")
    assert project.refresh()["t"]["outcome"] == "unchanged"
    project.append("src", ids(1))
    project.refresh()
    assert project.rows("t") == [(1, "new"), (1, "old")]


def test_flows_keep_their_own_positions_and_once_runs_once(project, define):
    flows = """
        CREATE STREAMING TABLE t;
        CREATE FLOW live AS INSERT INTO t BY NAME SELECT id FROM STREAM(src);
        CREATE FLOW old AS INSERT INTO ONCE t BY NAME SELECT 'old' AS age, id FROM archive;"""
    define(flows)
    project.append("src", ids(1))
    project.append("archive", ids(100))
    project.refresh()
    project.append("src", ids(2))
    project.append("archive", ids(200))
    define(flows + "CREATE FLOW neg AS INSERT INTO t BY NAME SELECT -id AS id FROM STREAM(src)")
    project.refresh()
    assert project.rows("t") == [(-2, None), (-1, None), (1, None), (2, None), (100, "old")]
    project.refresh("--full")
    assert len(project.rows("t")) == 6


def test_expectations_cover_the_batch_and_a_failed_one_is_tried_again(project, define, refused):
    rules = """(CONSTRAINT even EXPECT (id % 2 = 0) ON VIOLATION DROP ROW,
                CONSTRAINT small EXPECT (id < 100) ON VIOLATION FAIL UPDATE)"""
    define(COPY.replace(" AS ", f" {rules} AS "))
    project.append("src", ids(1, 2, 3))
    project.refresh()
    project.append("src", ids(4))
    counts = project.refresh()["t"]["expectations"][0]
    assert (counts["passed"], counts["failed"]) == (1, 0)
    project.append("src", ids(6, 100))
    assert "expectation small" in refused()
    assert project.rows("t") == [(2,), (4,)]
    define(COPY)
    project.refresh()
    assert project.rows("t") == [(2,), (4,), (6,), (100,)]


def test_declared_columns_are_numbered_defaulted_and_generated(project, define):
    define("""
        CREATE STREAMING TABLE t (
          n BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 10 INCREMENT BY 5),
          id INT NOT NULL, kind STRING DEFAULT 'new', twice INT GENERATED ALWAYS AS (id * 2))
        PARTITIONED BY (kind) AS SELECT id FROM STREAM(src)""")
    project.append("src", ids(1, 2))
    project.refresh()
    project.append("src", ids(3))
    project.refresh()
    assert project.sql("SELECT * FROM t ORDER BY n") == [
        [10, 1, "new", 2],
        [15, 2, "new", 4],
        [20, 3, "new", 6],
    ]


@pytest.mark.parametrize("option", ["", "WITH (SKIPCHANGECOMMITS)"])
@pytest.mark.parametrize(
    "edited",
    [
        "AS SELECT CAST(id AS DOUBLE) id, id % 2 odd",
        "PARTITIONED BY (odd) AS SELECT CAST(id AS INT) id, id % 2 odd",
    ],
)
def test_readers_go_on_when_a_table_rewrites_its_files(project, define, option, edited):
    readers = f"""FROM STREAM(src);
        CREATE STREAMING TABLE t AS SELECT * FROM STREAM(first) {option};
        CREATE MATERIALIZED VIEW v REFRESH POLICY INCREMENTAL AS SELECT odd, sum(id) s
        FROM first GROUP BY odd"""
    define(f"CREATE STREAMING TABLE first AS SELECT CAST(id AS INT) id, id % 2 odd {readers}")
    project.append("src", ids(1))
    project.refresh()
    define(f"CREATE STREAMING TABLE first {edited} {readers}")
    for number in (2, 3):
        project.append("src", ids(number))
        project.refresh()
    assert project.rows("first") == project.rows("t") == [(1, 1), (2, 0), (3, 1)]
    assert project.rows("v") == [(0, 2), (1, 4)]


def test_a_merge_that_adds_a_column_is_an_append(project, define):
    define(COPY)
    project.append("src", ids(1))
    project.refresh()
    new = pa.table({"id": [2], "tag": ["x"]})
    merge = project.delta("src").merge(new, "s.id = t.id", "s", "t", merge_schema=True)
    merge.when_not_matched_insert_all().execute()
    project.refresh()
    assert project.rows("t") == [(1, None), (2, "x")]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT a.id FROM src a LEFT JOIN STREAM(src) b USING (id)", "outer, semi or anti join"),
        ("SELECT id FROM STREAM(src) UNION ALL SELECT 1", "UNION of a stream"),
        ("SELECT id FROM STREAM(src) EXCEPT SELECT 1", "EXCEPT over a stream"),
    ],
)
def test_what_a_stream_cannot_keep_up_is_refused(project, define, refused, query, message):
    define(f"CREATE STREAMING TABLE t AS {query}")
    project.append("src", ids(1))
    assert message in refused()
