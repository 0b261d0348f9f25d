import time
from datetime import datetime

import pytest

from freshness_assets.history.entries import JobRun
from freshness_assets.workflows.triggers import TriggerMonitor
from freshness_assets.workflows.values import DynamicValues
from freshness_assets.workflows.why import explain_job
from tests.status.sensor import Sensor

NOON = datetime.fromisoformat("2026-06-01T12:00Z").timestamp()
HOUR = 3600
LANDING = "volumes/main/raw/in"


@pytest.fixture
def sensor(project):
    return Sensor(project)


def watch(sensor, *tables, **options):
    for table in ("a", "b"):
        sensor.project.append(table, [{"n": 0}])
    sensor.define(trigger={"table_update": {"table_names": tables, **options}})
    assert str(sensor.tick()) == "no watched table has changed"


def test_only_new_rows_fire_a_table_trigger(project, sensor):
    watch(sensor, "a", "b")
    project.append("b", [{"n": 1}])
    request = sensor.tick()
    values = DynamicValues(project.graph().jobs["work"], request, 0)
    text = "{{job.trigger.table_update.updated_tables}} {{job.trigger.type}} {{other}} "
    text += "{{job.trigger.table_update.`main.default.b`.version}}"
    assert values.fill(text) == '["main.default.b"] table {{other}} 1'
    project.delta("b").optimize.compact()
    assert not sensor.fires()


def test_all_updated_waits_for_each_table_through_views(project, sensor):
    project.write("v.sql", "CREATE VIEW over_b AS SELECT * FROM b")
    watch(sensor, "a", "over_b", condition="ALL_UPDATED")
    for first, second in ("ab", "ba"):
        project.append(first, [{"n": 1}])
        assert "ALL_UPDATED waits for" in str(sensor.tick())
        project.append(second, [{"n": 1}])
        assert sorted(sensor.tick().tables) == ["main.default.a", "main.default.over_b"]


def test_each_change_resets_the_wait(project, sensor):
    watch(sensor, "a", wait_after_last_change_seconds=6000)
    for _ in range(3):
        project.append("a", [{"n": 1}])
        assert not sensor.fires(after=4000)
    assert not sensor.fires(after=5000)
    assert sensor.fires(after=1000)
    assert not sensor.fires(after=9000)


def test_a_change_during_a_run_waits_for_it_and_then_for_the_cooldown(project, sensor):
    watch(sensor, "a", min_time_between_triggers_seconds=3000)
    finish = sensor.occupy()
    project.append("a", [{"n": 1}])
    assert str(sensor.tick()) == "main.default.a changed, and a run is active"
    finish()
    waiting = sensor.tick()
    assert "leaves 50 minutes between runs" in str(waiting)
    assert f"Now: {waiting}" in project.run("why", "work").out
    assert sensor.fires(after=3000)


def test_a_request_stands_until_its_run_ends_in_good_order(project, sensor):
    watch(sensor, "a")
    project.append("a", [{"n": 1}])
    request = sensor.tick(run=False)
    assert sensor.tick(run=False) == request
    sensor.occupy(request.run_id, age=-100)
    again = sensor.tick()
    assert (again.tables, again.run_id != request.run_id) == (request.tables, True)
    assert not sensor.fires()


def test_a_change_between_loading_and_the_first_tick_counts(project, sensor):
    sensor.define(trigger={"table_update": {"table_names": ["a"]}})
    graph = project.graph()
    TriggerMonitor(graph, graph.jobs["work"]).arm(time.time() - 1)
    project.append("a", [{"n": 1}])
    assert sensor.fires()


def test_a_new_file_fires_and_an_overwrite_is_explained(project, sensor):
    project.write(f"{LANDING}/a.csv", "1")
    sensor.define(trigger={"file_arrival": {"url": "/Volumes/main/raw/in/"}})
    assert not sensor.fires()
    project.write(f"{LANDING}/a.csv", "22")
    project.write(f"{LANDING}/c.csv.part", "3")
    assert not sensor.fires()
    for command in (["status"], ["why", "work"]):
        assert "/Volumes/main/raw/in/a.csv was overwritten" in project.run(*command).out
    project.write(f"{LANDING}/sub/b.csv", "2")
    assert sensor.tick().reason == "/Volumes/main/raw/in/sub/b.csv arrived"
    assert not sensor.fires()


def test_a_trigger_that_cannot_be_evaluated_names_the_path(project, sensor):
    sensor.define(trigger={"file_arrival": {"url": "/Volumes/main/raw/in/"}})
    assert f"cannot be evaluated: the folder {project.root / LANDING}" in str(sensor.tick())
    project.write(f"{LANDING}/a.csv", "1")
    assert sensor.fires()

    watch(sensor, "a")
    (project.path("a") / "_delta_log" / f"{1:020}.json").write_text("{damaged\n{")
    assert str(project.path("a")) in str(sensor.tick())


def daily(sensor, clock, **settings):
    schedule = {"quartz_cron_expression": f"0 {clock} * * ?", "timezone_id": "UTC"}
    sensor.define(schedule=schedule, **settings)


def test_editing_a_schedule_runs_no_slot_from_the_past(sensor):
    daily(sensor, "15 1")
    assert not sensor.fires(at=NOON - 12 * HOUR)
    assert sensor.fires(at=NOON - 10.7 * HOUR)
    daily(sensor, "15 2")
    assert str(sensor.tick(at=NOON)).endswith("next run at 2026-06-02T02:15:00Z")
    assert not sensor.fires(at=NOON + 14 * HOUR)
    assert sensor.tick(at=NOON + 15 * HOUR).time == NOON + 14.25 * HOUR


def test_asking_why_while_the_server_is_down_queues_nothing(project, sensor):
    daily(sensor, "0 *")
    assert not sensor.fires(at=NOON + 1)
    for hours in (1, 2, 3):
        assert "it is due" in explain_job(project.graph(), "work", NOON + hours * HOUR)[2]
    assert [sensor.fires(at=NOON + 3.5 * HOUR) for _ in range(2)] == [True, False]


@pytest.mark.parametrize("queue", [True, False])
def test_slots_during_a_run_are_queued_or_skipped(sensor, queue):
    daily(sensor, "0 *", **({"queue": {"enabled": True}} if queue else {}))
    finish = sensor.occupy()
    assert not any(sensor.fires(at=NOON + hours * HOUR) for hours in (0.5, 1, 2))
    finish()
    assert [sensor.fires(at=NOON + 2.1 * HOUR) for _ in range(3)] == [queue, queue, False]
    runs = [(r.cause.trigger_type, r.result_state) for r in sensor.history.entries(JobRun)]
    assert runs.count(("CRON", "SUCCEEDED" if queue else "SKIPPED")) == 2


def test_a_periodic_trigger_counts_from_when_it_was_first_seen(sensor):
    sensor.define(trigger={"periodic": {"interval": 4, "unit": "HOURS"}})
    fired = [sensor.fires(at=NOON + 0.1 + hours * HOUR) for hours in range(10)]
    assert [hour for hour in range(10) if fired[hour]] == [4, 8]
