import json
import os
import subprocess
import sys
import threading
import time

import psutil
import pytest

from freshness_assets.history.entries import JobRun, TaskRun
from freshness_assets.history.log import History
from freshness_assets.workflows.runner import JobRunner


def compare(key, left="1", op="EQUAL_TO", right="1", **more):
    return {"task_key": key, "condition_task": {"left": left, "op": op, "right": right}, **more}


def failing(key, **more):
    return compare(key, "one", "LESS_THAN", "two", **more)


def after(*keys):
    return [{"task_key": key} for key in keys]


def python(key, file, *arguments, **more):
    task = {"python_file": file, "parameters": list(arguments)}
    return {"task_key": key, "spark_python_task": task, **more}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("run_if", "none_failed", "one_failed", "all_failed"),
    [
        ("ALL_SUCCESS", "SUCCEEDED", "UPSTREAM_FAILED", "UPSTREAM_FAILED"),
        ("NONE_FAILED", "SUCCEEDED", "UPSTREAM_FAILED", "UPSTREAM_FAILED"),
        ("AT_LEAST_ONE_SUCCESS", "SUCCEEDED", "SUCCEEDED", "UPSTREAM_FAILED"),
        ("ALL_DONE", "SUCCEEDED", "SUCCEEDED", "SUCCEEDED"),
        ("AT_LEAST_ONE_FAILED", "EXCLUDED", "SUCCEEDED", "SUCCEEDED"),
        ("ALL_FAILED", "EXCLUDED", "EXCLUDED", "SUCCEEDED"),
    ],
)
def test_run_if_and_leaves_decide(define, run, run_if, none_failed, one_failed, all_failed):
    define(
        *(compare("a"), compare("b"), failing("x"), failing("y")),
        compare("none", depends_on=after("a", "b"), run_if=run_if),
        compare("one", depends_on=after("a", "x"), run_if=run_if),
        compare("all", depends_on=after("x", "y"), run_if=run_if),
    )
    states = run(status=int(all_failed == "UPSTREAM_FAILED"))["states"]
    assert [states["none"], states["one"], states["all"]] == [none_failed, one_failed, all_failed]


def test_a_condition_picks_a_branch_and_the_branches_join(define, run):
    define(
        compare("big", "{{job.parameters.n}}", "GREATER_THAN", "9"),
        compare("yes", depends_on=[{"task_key": "big", "outcome": "true"}]),
        compare("no", depends_on=[{"task_key": "big", "outcome": False}]),
        compare("below_no", depends_on=after("no")),
        compare("join", depends_on=after("yes", "no")),
        parameters=[{"name": "n", "default": "10"}],
    )
    excluded = lambda result: {k for k, state in result["states"].items() if state == "EXCLUDED"}  # noqa: E731
    assert excluded(run()) == {"no", "below_no"}
    assert excluded(run("--param", "n=9.0")) == {"yes"}


def test_retries_are_logged_and_see_their_count(project, define, run):
    define(failing("t", max_retries=2))
    result = run(status=1)
    attempts = History.of(project.graph().settings).entries(TaskRun, result["run_id"])
    assert [(a.attempt, a.result_state) for a in attempts] == [(n, "FAILED") for n in (2, 1, 0)]

    project.write("flaky.py", "import sys; sys.exit(sys.argv[1] == '1' and 3)")
    define(python("t", "flaky.py", "{{task.execution_count}}", max_retries=-1))
    assert run()["tasks"][0]["attempts"] == 2


SPAWNER = """
import os, subprocess, sys, time
sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
pids = [os.getpid(), *(subprocess.Popen(sleeper, start_new_session=s).pid for s in (0, 1))]
open("pids.tmp", "w").write(str(pids)); os.rename("pids.tmp", "pids")
time.sleep(600)
"""


def test_stopping_a_task_ends_everything_it_started(project, define):
    project.write("spawn.py", SPAWNER)
    define(python("t", "spawn.py"), compare("later", depends_on=after("t"), run_if="ALL_DONE"))
    runner = JobRunner(project.graph(), project.graph().jobs["work"])
    pids = project.root / "pids"
    threading.Thread(target=lambda: (wait_for(pids.exists), runner.stop.cancel())).start()
    result = runner.run()
    assert {result.run.result_state, *(t.state for t in result.tasks.values())} == {"CANCELLED"}
    wait_for(lambda: all(map(is_gone, json.loads(pids.read_text()))))


@pytest.mark.parametrize("of_job", [False, True])
def test_a_time_out_is_not_retried_unless_asked(project, define, run, of_job):
    project.write("slow.py", "import time; time.sleep(600)")
    limit = {"timeout_seconds": 1}
    define(
        python("t", "slow.py", max_retries=3, **({} if of_job else limit)),
        **(limit if of_job else {}),
    )
    result = run(status=1)
    assert result["result_state"] == ("TIMED_OUT" if of_job else "FAILED")
    assert (result["states"], result["tasks"][0]["attempts"]) == ({"t": "TIMED_OUT"}, 1)


def test_a_killed_run_takes_its_tasks_along_and_blocks_nothing(project, define, run):
    project.write("spawn.py", SPAWNER)
    define(python("t", "spawn.py"), queue={"enabled": False})
    command = [sys.executable, "-m", "freshness_assets", "run", "work"]
    with subprocess.Popen(command, cwd=project.root, env=os.environ) as other:
        try:
            wait_for((project.root / "pids").exists)
            assert run(status=1)["result_state"] == "SKIPPED"
        finally:
            other.kill()
    wait_for(lambda: all(map(is_gone, json.loads((project.root / "pids").read_text()))))
    define(compare("t"))
    run()
    runs = History.of(project.graph().settings).entries(JobRun, "work")
    assert [r.result_state for r in runs] == ["SUCCEEDED", "ERROR", "SKIPPED"]


def test_queued_runs_never_overlap(project, define):
    define(failing("t", max_retries=1, min_retry_interval_millis=200))
    graph = project.graph()
    threads = [threading.Thread(target=JobRunner(graph, graph.jobs["work"]).run) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    attempts = sorted(History.of(graph.settings).entries(TaskRun), key=lambda a: a.started_at)
    assert [attempt.attempt for attempt in attempts] == [0, 1] * 3


def test_for_each_and_run_job_pass_values_down(project, define, run):
    project.sql("CREATE TABLE seen (item STRING, via STRING)")
    project.write("note.sql", "INSERT INTO seen VALUES (:item, :via)")
    sql = {"file": {"path": "note.sql"}, "parameters": {"via": "{{job.trigger.type}}"}}
    child = {"job_id": "${resources.jobs.child.id}", "job_parameters": {"item": "{{input.name}}"}}
    names = ["it's", "'); DROP TABLE seen; --", "{{job.id}}"]
    each = {"inputs": "{{job.parameters.all}}", "task": {"task_key": "one", "run_job_task": child}}
    define(
        {"task_key": "each", "for_each_task": {**each, "concurrency": 2}},
        parameters=[{"name": "all", "default": "[]"}],
        jobs={"child": {"tasks": [{"task_key": "note", "sql_task": sql}]}},
    )
    run("--param", "all=" + json.dumps([{"name": name} for name in names]))
    assert project.rows("seen") == [(name, "run_job_task") for name in sorted(names)]
    counts = "SELECT trigger_type, count(*) FROM system.lakeflow.job_run_timeline GROUP BY 1"
    assert sorted(project.sql(counts)) == [["ONETIME", 1], ["RUN_JOB_TASK", 3]]
    assert "not a JSON list" in run("--param", "all=a,b", status=1)["message"]


def test_a_task_after_a_refresh_sees_its_rows(project, define, run):
    project.write("views.sql", "CREATE MATERIALIZED VIEW total AS SELECT sum(n) AS n FROM numbers")
    project.write("refresh.sql", "REFRESH MATERIALIZED VIEW total")
    project.write("read.sql", "SELECT n FROM total")
    define(
        {"task_key": "refresh", "sql_task": {"file": {"path": "refresh.sql"}}},
        {
            "task_key": "read",
            "sql_task": {"file": {"path": "read.sql"}},
            "depends_on": after("refresh"),
        },
        compare(
            "check",
            "{{tasks.read.output.first_row.n}}",
            right="{{job.parameters.n}}",
            depends_on=after("read"),
        ),
        parameters=[{"name": "n", "default": ""}],
    )
    for total in (5, 10):
        project.append("numbers", [{"n": 5}])
        assert run("--param", f"n={total}")["tasks"][-1]["message"] == "The condition is true."


def test_a_task_that_needs_databricks_fails_by_name_and_others_run(define, run):
    define({"task_key": "jar", "spark_jar_task": {"main_class_name": "M"}}, compare("other"))
    result = run(status=1)
    assert result["states"] == {"jar": "FAILED", "other": "SUCCEEDED"}
    assert "spark_jar_task" in result["message"]


def test_an_unknown_job_or_parameter_is_a_usage_error(project, define):
    define(compare("t"), parameters=[{"name": "day", "default": ""}])
    for arguments, hint in ((["wrok"], '"work"'), (["work", "--param", "dya=1"], "parameter")):
        output = project.run("run", *arguments)
        assert (output.status, hint in output.err) == (2, True)
