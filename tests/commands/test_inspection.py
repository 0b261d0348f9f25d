import json
import time

import pytest

from freshness_assets.commands.system_tables import SYSTEM_TABLES
from freshness_assets.history.entries import Cause, JobRun, PipelineUpdate, TaskRun
from freshness_assets.history.log import History

JOBS = """
resources:
  pipelines:
    p: {name: Sales, libraries: [{file: {path: a.sql}}]}
  jobs:
    j:
      name: Job
      trigger: {table_update: {table_names: [main.default.t]}}
      tasks: [{task_key: k, pipeline_task: {pipeline_id: "${resources.pipelines.p.id}"}}]
"""


@pytest.fixture
def built(project):
    project.append("t", [{"id": 1, "n": 5}, {"id": None, "n": 5}, {"id": 3, "n": -1}])
    project.write("databricks.yml", JOBS)
    project.write(
        "a.sql",
        """CREATE VIEW plain AS SELECT id, n * 2 AS twice FROM t;
        CREATE MATERIALIZED VIEW v (
          CONSTRAINT has_id EXPECT (id IS NOT NULL) ON VIOLATION DROP ROW,
          CONSTRAINT positive EXPECT (twice > 0) ON VIOLATION DROP ROW)
        COMMENT 'Clean' TBLPROPERTIES ('freshness.keep_dropped_rows' = 'true')
        TRIGGER ON UPDATE AT MOST EVERY INTERVAL 15 MINUTES AS SELECT * FROM plain""",
    )
    assert project.sql("REFRESH MATERIALIZED VIEW v")[0][:2] == ["main.default.v", "refreshed"]
    return project


def test_describe(built):
    assert built.sql("DESCRIBE plain") == [["id", "bigint", None], ["twice", "bigint", None]]
    facts = {row[0]: row[1] for row in built.sql("DESCRIBE TABLE EXTENDED v")}
    schedule = "TRIGGER ON UPDATE AT MOST EVERY INTERVAL 900 SECOND"
    assert (facts["Type"], facts["Comment"]) == ("MATERIALIZED_VIEW", "Clean")
    assert (facts["Refresh Schedule"], facts["Latest Refresh Status"]) == (schedule, "Succeeded")
    document = json.loads(built.sql("DESC EXTENDED v AS JSON")[0][0])
    assert document["refresh_information"]["refresh_schedule"] == schedule
    assert document["columns"][0]["type"] == {"name": "bigint"}


def test_history_can_be_limited_and_queried(built):
    built.append("t", [{"id": 4, "n": 1}])
    assert [row[0] for row in built.sql("DESCRIBE HISTORY t")] == [1, 0]
    assert built.sql("SELECT version, operation FROM (DESCRIBE HISTORY t LIMIT 1)") == [
        [1, "WRITE"]
    ]


def test_show(built):
    built.sql("CREATE SCHEMA s; CREATE VOLUME s.landing")
    assert [row[1] for row in built.sql("SHOW TABLES")] == ["plain", "t", "v"]
    assert built.sql("SHOW VIEWS IN main.default LIKE 'v*|x'") == [["default", "v", False, True]]
    assert built.sql("SHOW SCHEMAS") == [["default"], ["s"]]
    assert built.sql("SHOW VOLUMES IN s") == [["s", "landing"]]
    assert built.sql("SHOW COLUMNS IN t") == [["id"], ["n"]]


def test_dropped_rows(built):
    rows = built.sql("SELECT id, _dropped_by FROM v__dropped ORDER BY id")
    assert rows == [[None, ["has_id"]], [3, ["positive"]]]


@pytest.mark.parametrize("subject", ["TABLE(v)", "'p'"])
def test_event_log(built, subject):
    (row,) = built.sql(
        f"""SELECT details:flow_progress.data_quality, origin.pipeline_name
        FROM event_log({subject}) WHERE event_type = 'flow_progress'"""
    )
    quality = json.loads(row[0])
    assert (quality["dropped_records"], row[1]) == (2, "Sales")
    assert [(e["passed_records"], e["failed_records"]) for e in quality["expectations"]] == [
        (2, 1)
    ] * 2


def test_lineage_tables(built):
    assert built.sql(
        """SELECT source_table_name, source_type, direct_access FROM system.access.table_lineage
        WHERE target_table_full_name = 'main.default.v' ORDER BY 1"""
    ) == [["plain", "VIEW", True], ["t", "TABLE", False]]
    assert built.sql(
        """SELECT source_table_name, source_column_name FROM system.access.column_lineage
        WHERE target_table_name = 'v' AND target_column_name = 'twice' ORDER BY 1"""
    ) == [["plain", "twice"], ["t", "n"]]


def test_timelines_slice_long_runs_and_join_to_jobs(built):
    history, now = History.of(built.graph().settings), time.time()
    times = {"started_at": now - 5400, "ended_at": now, "result_state": "SUCCEEDED"}
    history.put(JobRun(subject="j", id="run", cause=Cause("TABLE"), **times))
    history.put(TaskRun(subject="run", job="j", task_key="k", **times))
    history.put(PipelineUpdate(subject="p", cause=Cause(job="j", job_run_id="run"), **times))
    assert built.sql(
        """SELECT name, runs.trigger_type, result_state, trigger.table_update.table_names
        FROM system.lakeflow.job_run_timeline runs JOIN system.lakeflow.jobs USING (job_id)
        WHERE period_start_time > current_timestamp() - INTERVAL 7 DAYS
        ORDER BY period_start_time"""
    ) == [["Job", "TABLE", state, ["main.default.t"]] for state in (None, "SUCCEEDED")]
    assert built.sql(
        """SELECT job_run_id, execution_duration_seconds
        FROM system.lakeflow.job_task_run_timeline
        WHERE result_state IS NOT NULL"""
    ) == [["run", 5400]]
    assert built.sql(
        """SELECT trigger_type FROM system.lakeflow.pipeline_update_timeline
        WHERE result_state = 'COMPLETED' ORDER BY 1"""
    ) == [["JOB_TASK"], ["USER_ACTION"]]


@pytest.mark.parametrize("table", SYSTEM_TABLES)
def test_system_tables_of_an_empty_project_are_empty(project, table):
    assert project.sql(f"SELECT * FROM {table}") == []


def test_explain_writes_nothing(built):
    ((plan,),) = built.sql(
        "EXPLAIN CREATE MATERIALIZED VIEW m AS SELECT n, count(*) c FROM t GROUP BY n"
    )
    assert "incremental" in plan.lower()
    assert not built.path("m").exists() and not (built.root / "datasets").exists()
