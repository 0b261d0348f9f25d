import queue
import shutil
import threading

import pytest

from freshness_assets.history.entries import PipelineUpdate, RefreshResult
from freshness_assets.history.log import History
from freshness_assets.refresh import runner
from freshness_assets.storage.location import StorageError
from freshness_assets.workflows.runner import JobRunner

LAYERS = """
CREATE MATERIALIZED VIEW gold AS SELECT sum(n) AS n FROM LIVE.silver;
CREATE MATERIALIZED VIEW silver (CONSTRAINT small EXPECT (n < 100) ON VIOLATION FAIL UPDATE)
AS SELECT n FROM main.default.numbers WHERE n > ${least};
CREATE MATERIALIZED VIEW aside AS SELECT count(*) AS n FROM main.default.numbers;
"""


@pytest.fixture
def pipeline(project, define):
    project.write("src/layers.sql", LAYERS)
    project.write("outside.sql", "CREATE MATERIALIZED VIEW outside AS SELECT 1 AS n")
    project.append("numbers", [{"n": 1}, {"n": 5}])
    layers = {
        "catalog": "shop",
        "schema": "etl",
        "configuration": {"least": 1},
        "libraries": [{"glob": {"include": "src/**"}}],
    }

    def pipeline(options=(), **settings):
        task = {"pipeline_id": "${resources.pipelines.layers.id}", **dict(options)}
        define({"task_key": "t", "pipeline_task": task}, pipelines={"layers": layers}, **settings)

    pipeline()
    return pipeline


def updates(project):
    return History.of(project.graph().settings).entries(PipelineUpdate)


def test_a_triggered_update_refreshes_its_own_datasets_in_order(project, pipeline, run):
    run()
    assert project.rows("shop.etl.gold") == [(5,)]
    assert not project.path("outside").exists()
    project.append("numbers", [{"n": 2}])
    assert project.run("run", "layers").status == 0
    assert project.rows("shop.etl.gold") == [(7,)]
    assert [update.result_state for update in updates(project)] == ["COMPLETED"] * 2


def test_a_failure_holds_back_only_what_reads_it(project, pipeline, run):
    project.append("numbers", [{"n": 500}])
    assert "small" in run(status=1)["message"]
    assert project.rows("shop.etl.aside") == [(3,)]
    assert not project.path("shop.etl.gold").exists()
    assert updates(project)[0].result_state == "FAILED"


def test_a_selection_is_all_that_is_refreshed(project, pipeline, run):
    pipeline({"full_refresh_selection": ["aside"]}, timeout_seconds=250)
    assert "shop.etl.aside: refreshed" in run()["log"]
    assert not project.path("shop.etl.silver").exists()


def test_independent_datasets_overlap_and_a_passing_fault_is_retried(pipeline, run, monkeypatch):
    both, faults, refresh_once = threading.Barrier(2), [], runner.refresh_once

    def flaky(graph, dataset, *arguments, **options):
        if dataset.name.table != "gold":
            both.wait(60)
            if dataset.name not in faults:
                faults.append(dataset.name)
                raise StorageError("The store is busy.")
        return refresh_once(graph, dataset, *arguments, **options)

    monkeypatch.setattr(runner, "refresh_once", flaky)
    run()
    assert len(faults) == 2


def test_a_python_file_that_raises_fails_the_update_after_the_sql_ones(project, pipeline, run):
    project.write("src/more.py", "1 / 0")
    assert "src/more.py:1: ZeroDivisionError" in run(status=1)["message"]
    assert project.rows("shop.etl.gold") == [(5,)]


def test_a_continuous_job_keeps_its_pipeline_fresh(project, pipeline):
    pipeline(continuous={})
    graph, events = project.graph(), queue.Queue()
    job = JobRunner(graph, graph.jobs["work"], listener=lambda _, event: events.put(event))
    thread = threading.Thread(target=job.run)
    thread.start()
    try:
        for total in (5, 8, 11):
            seen = [events.get(timeout=60) for _ in range(4 if total == 5 else 3)]
            assert all(e.succeeded for e in seen if isinstance(e, RefreshResult))
            assert project.rows("shop.etl.gold") == [(total,)]
            with pytest.raises(queue.Empty):
                events.get(timeout=0.3)
            project.append("numbers", [{"n": 3}])
    finally:
        job.stop.cancel()
        thread.join()
    assert [update.result_state for update in updates(project)] == ["CANCELED"]


def test_a_continuous_pipeline_waits_for_its_source(project, pipeline):
    pipeline(continuous={})
    shutil.rmtree(project.path("numbers"))
    graph, events = project.graph(), queue.Queue()
    job = JobRunner(graph, graph.jobs["work"], listener=lambda _, event: events.put(event))
    thread = threading.Thread(target=job.run)
    thread.start()
    try:
        assert "now runs continuously" in events.get(timeout=60)
        project.append("numbers", [{"n": 7}])
        assert [events.get(timeout=60).outcome for _ in range(3)] == ["refreshed"] * 3
    finally:
        job.stop.cancel()
        thread.join()
