import json
import shutil
from pathlib import Path

import dagster as dg
import pytest

from freshness_assets import load_definitions
from freshness_assets.history.entries import JobRun
from freshness_assets.history.log import History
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


@pytest.mark.server
def test_each_trigger_type_fires_and_the_ui_pauses(project):
    shutil.copytree(
        EXAMPLE,
        project.root,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns(".*", "warehouse", "volumes"),
    )
    history = History.of(project.graph().settings)

    def fired(state):
        return {
            run.cause.trigger_type for run in history.entries(JobRun) if run.result_state == state
        }

    with dagster_dev(project.root, env={"FRESHNESS_UNPAUSE": "1"}) as server:
        bounded = {"CRON", "FILE_ARRIVAL", "TABLE", "PERIODIC"}
        server.wait_until(lambda: fired("SUCCEEDED") == bounded, "every trigger", 240, interval=1)
        assert "CONTINUOUS" in fired(None)
        found = server.query(
            """{ repositoriesOrError { ... on RepositoryConnection { nodes {
                sensors { name sensorState { id } } } } } }"""
        )["repositoriesOrError"]["nodes"][0]["sensors"]
        (state,) = (s["sensorState"] for s in found if s["name"] == "keep_summary_fresh_trigger")
        server.query(
            "mutation($id: String!) { stopSensor(id: $id) { __typename } }", id=state["id"]
        )
        server.wait_until(lambda: fired("CANCELLED") == {"CONTINUOUS"}, "the pause", interval=1)
    assert project.rows("main.weather.cities")
    assert not fired("FAILED")
