import json
import shutil
from pathlib import Path

import dagster as dg
import pytest

from freshness_assets import load_definitions
from freshness_assets.history.entries import JobRun, PipelineUpdate
from freshness_assets.history.log import History
from freshness_assets.status.pauses import note_server_stopped
from freshness_assets.workflows.repair import plan_reexecution
from freshness_assets.workflows.runner import JobRunner
from tests.servers import dagster_dev

EXAMPLE = Path(__file__).parents[2] / "examples" / "triggers"


def compare(key, left="1", *parents, **more):
    task = {"left": left, "op": "LESS_THAN", "right": "2"}
    return {
        "task_key": key,
        "condition_task": task,
        "depends_on": [{"task_key": p} for p in parents],
        **more,
    }


def define(project, *tasks, **settings):
    project.write("job.json", json.dumps({"name": "the job", "tasks": tasks, **settings}))
    return load_definitions(project.root)


def steps(result, kind):
    return {e.step_key for e in result.all_events if e.event_type_value == kind}


def test_tasks_are_ops_and_refreshes_are_materializations(project):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS n")
    project.write("refresh.sql", "REFRESH MATERIALIZED VIEW v")
    definitions = define(
        project,
        {"task_key": "refresh-it", "sql_task": {"file": {"path": "refresh.sql"}}},
        compare("input", "{{job.parameters.n}}", "refresh-it"),
        parameters=[{"name": "n", "default": "text"}],
    )
    job = definitions.resolve_job_def("the_job")
    result = job.execute_in_process({"resources": {"job_run": {"config": {"n": "1"}}}})
    assert steps(result, "STEP_SUCCESS") == {"refresh_it", "input_"}
    (event,) = result.get_asset_materialization_events()
    assert event.asset_key == dg.AssetKey(["main", "default", "v"])
    assert steps(job.execute_in_process(raise_on_error=False), "STEP_FAILURE") == {"input_"}
    assert job.execute_in_process(op_selection=["refresh_it"]).success


@pytest.mark.parametrize(
    ("run_if", "success"), [("ALL_DONE", True), ("AT_LEAST_ONE_SUCCESS", False)]
)
def test_the_dagster_run_ends_as_the_job_does(project, run_if, success):
    definitions = define(project, compare("a", "text"), compare("b", "1", "a", run_if=run_if))
    result = definitions.resolve_job_def("the_job").execute_in_process(raise_on_error=False)
    (run,) = History.of(project.graph().settings).entries(JobRun)
    assert (result.success, run.result_state == "SUCCEEDED") == (success, success)
    assert run.cause.run_id == result.run_id


def test_excluded_tasks_are_skipped_and_a_join_after_them_runs(project):
    def branch(key, outcome):
        return compare(key) | {"depends_on": [{"task_key": "if", "outcome": outcome}]}

    definitions = define(
        project,
        *(compare("if"), branch("yes", "true"), branch("no", "false"), compare("then", "1", "no")),
        compare("join", "1", "yes", "then"),
        compare("rescue", "1", "yes", "join", run_if="AT_LEAST_ONE_FAILED"),
        compare("off", disabled=True),
    )
    result = definitions.resolve_job_def("the_job").execute_in_process()
    assert steps(result, "STEP_SKIPPED") == {"no", "then", "rescue", "off"}
    assert steps(result, "STEP_SUCCESS") == {"if_", "yes", "join", "start"}
    (run,) = History.of(project.graph().settings).entries(JobRun)
    assert run.result_state == "SUCCEEDED"


def test_a_reexecution_keeps_earlier_values_and_prints_reach_stdout(project, capsys):
    project.write("first.sql", "SELECT 1 AS n, 'printed' AS word")
    definitions = define(
        project,
        {"task_key": "first", "sql_task": {"file": {"path": "first.sql"}}},
        compare("flaky", "{{job.parameters.n}}", "first"),
        compare("last", "{{tasks.first.output.first_row.n}}", "flaky"),
        parameters=[{"name": "n", "default": "{{job.name}}"}],
    )
    job = definitions.resolve_job_def("the_job")
    assert job.resource_defs["job_run"].config_field.default_value == {"n": "{{job.name}}"}
    with dg.DagsterInstance.ephemeral() as instance:
        failed = job.execute_in_process(instance=instance, raise_on_error=False)
        assert "printed" in capsys.readouterr().out
    (run,) = History.of(project.graph().settings).entries(JobRun)
    assert (steps(failed, "STEP_FAILURE"), run.parameters) == ({"flaky"}, {"n": "the job"})
    graph = project.graph()
    repair, only = plan_reexecution(graph, graph.jobs["the job"], failed.run_id, ["last"])
    assert (set(repair.kept), only) == ({"first"}, {"flaky", "last"})
    again = JobRunner(graph, graph.jobs["the job"], parameters={"n": "1"}, only=only, repair=repair)
    assert again.run().tasks["last"].outcome == "true"


def test_the_launchpad_offers_a_pipelines_full_refresh(project):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS n")
    project.write("p.yml", "resources: {pipelines: {p: {libraries: [{file: {path: v.sql}}]}}}")
    job = load_definitions(project.root).resolve_job_def("p")
    job.execute_in_process({"resources": {"freshness": {"config": {"full_refresh": True}}}})
    (update,) = History.of(project.graph().settings).entries(PipelineUpdate)
    assert update.full_refresh


def test_commands_know_of_a_server_that_was_started_with_unpause(project, deploy, monkeypatch):
    job = {"tasks": [compare("t")], "trigger": {"periodic": {"interval": 1, "unit": "DAYS"}}}
    bundle = {"targets": {"dev": {"mode": "development"}}, "resources": {"jobs": {"j": job}}}
    project.write("databricks.yml", json.dumps({"bundle": {"name": "b"}, **bundle}))
    with monkeypatch.context() as server:
        server.setenv("FRESHNESS_UNPAUSE", "1")
        deploy().tick()
    assert not project.run("jobs", "--json").json["jobs"][0]["paused"]
    assert "it is paused" not in project.run("why", "j").out
    note_server_stopped(project.graph().settings)
    assert project.run("jobs", "--json").json["jobs"][0]["paused"]


def test_a_sensor_asks_once_and_says_what_why_says(project):
    project.append("a", [{"n": 1}])
    definitions = define(project, compare("t"), trigger={"table_update": {"table_names": ["a"]}})
    sensor, job = (
        definitions.resolve_sensor_def("the_job_trigger"),
        definitions.resolve_job_def("the_job"),
    )
    with dg.DagsterInstance.ephemeral() as instance:

        def tick():
            return sensor.evaluate_tick(
                dg.build_sensor_context(instance=instance, definitions=definitions)
            )

        assert f"Now: {tick().skip_message}" in project.run("why", "the job").out
        project.append("a", [{"n": 2}])
        (request,) = tick().run_requests
        job.execute_in_process(instance=instance, tags=request.tags)
        assert not tick().run_requests
    (run,) = History.of(project.graph().settings).entries(JobRun)
    assert (run.cause.trigger_type, run.result_state) == ("TABLE", "SUCCEEDED")


def test_the_example_runs_from_file_to_warning(project):
    generated = shutil.ignore_patterns(".*", "warehouse", "volumes")
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True, ignore=generated)
    for job in ("take_reading", "load_readings", "summarise", "warn_of_heat", "count_runs"):
        assert project.run("run", job).status == 0
    assert [readings for _, _, readings in project.rows("main.weather.cities")] == [1]


TRIGGERS = {
    "cron": {"schedule": {"quartz_cron_expression": "0 * * * * ?", "timezone_id": "UTC"}},
    "periodic": {"trigger": {"periodic": {"interval": 1, "unit": "MINUTES"}}},
    "table": {"trigger": {"table_update": {"table_names": ["a"]}}},
    "files": {"trigger": {"file_arrival": {"url": "/Volumes/main/raw/in"}}},
}
SENSORS = """{ repositoriesOrError { ... on RepositoryConnection { nodes {
    sensors { name sensorState { id } } } } } }"""
STOP = "mutation($id: String!) { stopSensor(id: $id) { __typename } }"


@pytest.mark.server
@pytest.mark.timeout(900)
def test_each_trigger_type_fires_and_the_ui_pauses(project):
    jobs = {key: {"tasks": [compare("t")], **trigger} for key, trigger in TRIGGERS.items()}
    forever = {"task_key": "t", "spark_python_task": {"python_file": "forever.py"}}
    jobs["stream"] = {"continuous": {}, "tasks": [forever]}
    project.write("jobs.json", json.dumps({"resources": {"jobs": jobs}}))
    project.write("forever.py", "import time; time.sleep(900)")
    project.append("a", [{"n": 1}])
    history = History.of(project.graph().settings)

    def fired(state):
        return {r.cause.trigger_type for r in history.entries(JobRun) if r.result_state == state}

    with dagster_dev(project.root) as server:
        (repository,) = server.query(SENSORS)["repositoriesOrError"]["nodes"]
        ids = {sensor["name"]: sensor["sensorState"]["id"] for sensor in repository["sensors"]}
        project.append("a", [{"n": 2}])
        project.write("volumes/main/raw/in/a.csv", "1")
        server.wait_until(lambda: fired(None) >= {"CONTINUOUS"}, "the continuous job", 400)
        server.query(STOP, id=ids["stream_trigger"])
        server.wait_until(lambda: fired("CANCELLED") == {"CONTINUOUS"}, "the pause")
        server.wait_until(lambda: "off in the UI" in project.run("why", "stream").out, "why")
        assert "continuous (paused)" in project.run("jobs").out
        server.wait_until(
            lambda: [r["status"] for r in server.runs() if r["jobName"] == "stream"] == ["CANCELED"]
        )
        bounded = {"CRON", "FILE_ARRIVAL", "TABLE", "PERIODIC"}
        server.wait_until(lambda: fired("SUCCEEDED") == bounded, "every trigger", 400)
    assert [len(history.entries(JobRun, key)) for key in ("table", "files", "stream")] == [1, 1, 1]
