"""Landed files, triggers and engines whose project is on S3."""

import subprocess
import sys

import boto3
import pytest

from examples.cluster import services
from freshness_assets.status.monitor import Monitor
from tests.sail_server import running_sail
from tests.status.sensor import Sensor

LANDING = "/Volumes/main/raw/in"
PIPELINE = f"""
CREATE STREAMING TABLE s TRIGGER ON UPDATE AS SELECT n FROM STREAM read_files('{LANDING}');
CREATE MATERIALIZED VIEW v TRIGGER ON UPDATE AS SELECT count(*) AS files, sum(n) AS n FROM s;
"""


def move_to(project, url):
    project.write("freshness.yml", f"warehouse: {url}/w\nvolumes: {url}/v\n")


def drop(bucket, *numbers):
    for n in numbers:
        (bucket / f"v/main/raw/in/day={n % 2}/{n}.csv").write(f"n\n{n}\n".encode())


def test_files_land_once_through_paging_throttling_and_dropped_connections(s3, bucket, project):
    move_to(project, bucket)
    project.write("p.sql", PIPELINE)
    s3.page_size = 2
    for batch in (range(5), range(5, 8)):
        drop(bucket, *batch)
        s3.faults += [("GET", "SlowDown"), ("GET", "cut body"), ("PUT", "lose answer")]
        project.refresh()
        assert not s3.faults
    assert project.sql("SELECT * FROM v") == [[8, 28]]
    assert {done["strategy"] for done in project.refresh().values()} == {"none"}

    (bucket / "v/main/raw/in/day=0/0.csv").write(b"n\n0\n100\n")
    stored = set(bucket.entries(recursive=True))
    planned = project.run("plan", "--diff", "--json").json["datasets"]
    assert [(each["rows_added"], each["rows_removed"]) for each in planned] == [(1, 0), (1, 1)]
    assert set(bucket.entries(recursive=True)) == stored
    project.refresh()
    assert project.sql("SELECT * FROM v") == [[9, 128]]
    assert project.run("rewind", "s", "--to", "0").status == 0
    assert project.sql("SELECT * FROM v") == [[5, 10]]


def test_an_idle_tick_costs_the_same_after_many_refreshes(s3, bucket, project):
    def idle_requests():
        monitor = Monitor(project.graph())
        monitor.survey()
        s3.requests.clear()
        assert not monitor.has_news()
        return len(s3.requests)

    move_to(project, bucket)
    project.write("p.sql", PIPELINE + "CREATE MATERIALIZED VIEW copy AS FROM t")
    project.sql("CREATE TABLE t (n INT)")
    counts = []
    for n in range(0, 22, 2):
        drop(bucket, n)
        project.sql(f"INSERT INTO t VALUES ({n})")
        project.refresh()
        counts.append(idle_requests())
    assert set(counts) == {4}


def test_a_new_object_fires_a_file_arrival_trigger(s3, bucket, project):
    move_to(project, bucket)
    drop(bucket, 0)
    sensor = Sensor(project)
    sensor.define(trigger={"file_arrival": {"url": f"{bucket}/v/main/raw/in/"}})
    assert not sensor.fires()
    drop(bucket, 0)
    assert not sensor.fires()
    drop(bucket, 1)
    assert any(sensor.fires() for _ in range(2))
    assert not sensor.fires()


def test_an_engine_reads_and_writes_there(s3, bucket, project):
    move_to(project, bucket)
    project.sql("CREATE TABLE t AS SELECT id FROM range(10)")
    with running_sail() as url:
        engine = f"TBLPROPERTIES ('freshness.engine' = '{url}')"
        project.write("v.sql", f"CREATE MATERIALIZED VIEW v {engine} AS SELECT sum(id) AS n FROM t")
        project.refresh()
    assert project.sql("SELECT * FROM v") == [[45]]
    project.verify()


@pytest.mark.services
def test_racing_processes_commit_once_on_a_real_server(project, monkeypatch):
    move_to(project, "s3://race")
    project.write("p.sql", PIPELINE)
    command = [sys.executable, "-m", "freshness_assets", "refresh", "--project", project.root]
    with services.s3("race") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        for n in (1, 2):
            key = f"v/main/raw/in/{n}.csv"
            boto3.client("s3").put_object(Bucket="race", Key=key, Body=f"n\n{n}\n".encode())
            racers = [subprocess.Popen(command) for _ in range(4)]
            assert [racer.wait() for racer in racers] == [0] * 4
        assert project.sql("SELECT * FROM v") == [[2, 3]]
        assert project.sql("SELECT max(version) FROM (DESCRIBE HISTORY s)") == [[1]]
