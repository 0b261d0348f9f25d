from datetime import timedelta

import pytest

JOB = """
w = WorkspaceClient()
print("not on standard output")
same = ConditionTask(op=ConditionTaskOp.EQUAL_TO, left="a", right="a")
first = w.jobs.create(
    name="four-hour-sync",
    trigger=TriggerSettings(
        pause_status=PauseStatus.UNPAUSED,
        periodic=Periodic(interval=4, unit=PeriodicTriggerConfigurationTimeUnit.HOURS),
    ),
    tasks=[Task(task_key="t", condition_task=same)],
)
call = RunJobTask(job_id=first.job_id)
w.jobs.create(name="second", tasks=[Task(task_key="t", run_job_task=call)])
"""
OURS = "from freshness_assets.jobs import *\n"
THEIRS = """from databricks.sdk.service.jobs import *
from freshness_assets.jobs import Periodic, WorkspaceClient
"""


@pytest.fixture
def python(project):
    project.write("freshness.yml", "python: [defs.py]")
    return lambda text: project.write("defs.py", text)


@pytest.mark.parametrize("imports", [OURS, THEIRS], ids=["ours", "sdk"])
def test_jobs_from_either_set_of_classes(project, python, imports):
    python(imports + JOB)
    job = project.graph().jobs["four-hour-sync"]
    assert (job.triggers[0].rule.interval, job.queue) == (timedelta(hours=4), False)
    assert project.run("run", "second", "--json").json["result_state"] == "SUCCEEDED"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("from databricks.sdk import WorkspaceClient", "from freshness_assets.jobs"),
        ("1 / 0", "ZeroDivisionError"),
        ("def broken(:", "SyntaxError"),
        (
            "WorkspaceClient().jobs.create(name='j', trigger=TriggerSettings(periodc=1))",
            '"periodic"',
        ),
        ("materialized_view('v', inputs=['a', 'b'])(lambda a: a)", "2 inputs"),
    ],
)
def test_a_mistake_gets_its_line(project, python, text, words):
    python(OURS + text)
    (problem,) = (p for p in project.graph().problems if p.severity == "error")
    assert str(problem).startswith("defs.py:2: ")
    assert words in problem.message


VIEW = """
import polars as pl
from rates import RATE

@materialized_view("main.gold.taxed", inputs=["orders"], trigger=OnUpdate())
@expect_or_drop("positive", "n > 0")
def taxed(orders):
    return orders.select(pl.col("n") * RATE)
"""


def test_a_polars_view_is_refreshed_checked_and_traced(project, python):
    python(OURS + VIEW)
    project.write("rates.py", "RATE = 2")
    project.append("orders", [{"n": 3}, {"n": -1}])
    (counts,) = project.refresh()["taxed"]["expectations"]
    assert (counts["passed"], counts["failed"], project.rows("main.gold.taxed")) == (1, 1, [(6,)])
    assert project.run("lineage", "taxed", "--json").json["upstream"] == ["main.default.orders"]
    python(OURS + "# A remark\n" + VIEW.replace(", trigger=OnUpdate()", ""))
    assert project.refresh()["taxed"]["strategy"] == "none"
    project.write("rates.py", "RATE = 3")
    project.refresh()
    assert project.rows("main.gold.taxed") == [(9,)]
